"""How likely a sentence is to hold a fact that the story will need again, as log-odds.

The score is a plain sum of weights. benchmarks/train_salience.py fits them to the project's own stories.
"""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cache, cached_property
from itertools import chain
from math import fsum, log, log1p
from operator import attrgetter

from chatcompact.text.lexicon import ADVERTS, LASTING_CHANGE, WORD_CLASSES
from chatcompact.text.patterns import by_first_letter, regex
from chatcompact.text.sentences import Sentence
from chatcompact.text.words import PAST_FORMS, SMALL_CHARACTERS, SMALL_WORDS, has_han, names, stem, words

TRAINED_WEIGHTS = {
    "base": -9.40,
    "spoken": 1.89,
    "question": -1.10,
    "before a tag": 1.08,
    "first paragraph": -0.98,
    "last paragraph": -1.26,
    "last words": -0.53,
    "first gesture": -0.50,
    "words heard": 0.38,
    "fresh words": 1.74,
    "speech goes on": 0.37,
    "compound": 1.28,
    "newcomers": 0.24,
    "new name": 1.37,
    "more names": 1.07,
    "title": 0.51,
    "digits": 0.80,
    "numbers": 0.77,
    "times": 0.38,
    "kin": 0.32,
    "naming": 0.74,
    "bonds": 0.22,
    "changes": 0.22,
    "particulars": 0.33,
    "gestures": -0.38,
    "pleasantries": -0.29,
    "fillers": -0.56,
    "likenesses": -0.25,
    "vagueness": -0.35,
    "being": 0.36,
    "owning": 0.61,
    "revisions": 0.71,
}
# The stories that we train on are role-play with no table talk and few changes of fact, so these are set by judgement.
JUDGED_WEIGHTS = {
    "lasting change": 1.8,  # Losing it may leave an old fact standing, which is worse than a gap.
    "cue": -1.0,  # A short message among long ones, which mostly prompts the next.
    "dice": -1.5,
    "adverts": -1.5,
    "amid adverts": -0.8,  # For each such word in the messages around, beyond what chance would put there.
}
# What is added where nobody narrates.
REGISTERS: dict[str, dict[str, float]] = {
    "role-play": {},
    # A few people tell each other their news, and answer it with kind words.
    "plain talk": {
        "name": 0.8,
        "fresh words": -0.4,
        "times": 0.5,
        "changes": 0.3,
        "past tense": 0.3,
        "newcomers": 0.3,
        "listener": -0.8,
    },
    # One of a crowd tells the story, and the rest call their moves, count points and joke.
    "table talk": {
        "teller": -1.5,
        "digits": -1.5,
        "numbers": -0.8,
        "compound": -1.2,
        "new name": -0.7,
        "stakes": 0.8,
        "past tense": 0.3,
        "changes": 0.3,
    },
}

SLIGHT = -20.0  # The weight of a sentence that was not worth weighing.

_SLIGHT_BYTES = 24  # Among many sentences, one this short ("Oh, come on.") is passed over.
_CUE_RATIO = 6
_FEW_WORDS = 30
_MANY_SENTENCES = 6
_MANY_PARAGRAPHS = 4
_MOST_FOR_WORDS = 3.0  # A string of numbers is not ten times a fact.
_TALK_SHARE = 0.8
_CROWD = 4
_ADVERTS = frozenset(ADVERTS.english.split())
_CHANCE_SIGNS = 1
_MOST_SIGNS = 6
_MOST_KNOWN_WORDS = 100_000
_COMPOUND = regex("-(?<=[a-z]-)[a-z]")
_TITLE = regex('["“《‘「『](?<=[ \\w].)')
_SMALL = SMALL_WORDS.union(SMALL_CHARACTERS, "，。！？、：；…")


class _WordWeights(dict[str, float]):
    """Each English word's weight, worked out when it is first met."""

    def __init__(self, weights: Mapping[str, float]) -> None:
        self._weights = weights
        self._by_stem: defaultdict[str, float] = defaultdict(float)
        for name, kind in WORD_CLASSES.items():
            for root in {stem(word) or word for word in kind.english.split()}:
                self._by_stem[root] += weights[name]

    def __missing__(self, word: str) -> float:
        if len(self) > _MOST_KNOWN_WORDS:
            self.clear()
        weight = self._by_stem.get(stem(word) or word, 0.0)
        if word[0].isdigit():
            weight = self._weights["digits"]
        elif word in PAST_FORMS or (word.endswith("ed") and len(word) > 4):
            weight += self._weights["past tense"]
        self[word] = weight
        return weight


class Scorer:
    def __init__(self, weights: Mapping[str, float]) -> None:
        self._weights = defaultdict(float, weights)  # What has no weight counts for nothing.
        self._word_weight = _WordWeights(self._weights).__getitem__

    def weigh(self, messages: Sequence[Sequence[Sentence]]) -> list[list[float]]:
        """A weight for each sentence of a run of messages, from its wording and its place."""
        heard = set(_SMALL)
        longest = max(map(len, messages), default=0)
        weighed = [self._weigh_message(message, heard, longest) for message in messages]
        signs = min(len(heard & _ADVERTS), _MOST_SIGNS) - _CHANCE_SIGNS
        if signs <= 0:
            return weighed
        for_adverts = signs * self._weights["amid adverts"]
        return [[weight + for_adverts for weight in some] for some in weighed]

    def _weigh_message(self, message: Sequence[Sentence], heard: set[str], longest: int) -> list[float]:
        least_bytes = _SLIGHT_BYTES if len(message) >= _MANY_SENTENCES else 0
        # Early in a chapter every word is fresh, which says little.
        for_message = self._weights["words heard"] * log(len(heard) - len(_SMALL) + _FEW_WORDS)
        if _CUE_RATIO * len(message) <= longest:
            for_message += self._weights["cue"]
        found = []
        for place, sentence in enumerate(message):
            if len(sentence.text.encode()) < least_bytes:
                found.append(SLIGHT)
            else:
                found.append(self.wording(sentence, heard) + self._place(message, place) + for_message)
        return found

    def _place(self, message: Sequence[Sentence], place: int) -> float:
        """A reply opens with a reaction and closes with a cue. A paragraph opens with a gesture or ends in a quip."""
        _, spoken, paragraph, _ = message[place]
        last = message[-1].paragraph
        if last < _MANY_PARAGRAPHS:
            return 0.0
        if paragraph == 0:
            return self._weights["first paragraph"]
        if paragraph == last:
            return self._weights["last paragraph"]
        if spoken:
            following = message[place + 1]
            if following.paragraph != paragraph:
                return self._weights["last words"]
            return self._weights["speech goes on"] * following.spoken
        return self._weights["first gesture"] * (message[place - 1].paragraph != paragraph)

    def wording(self, sentence: Sentence, heard: set[str]) -> float:
        """`heard` holds the words and Chinese characters that are no longer fresh, and gains this sentence's."""
        text, weights = sentence.text, self._weights
        found = set(words(text))
        for_words = fsum(map(self._word_weight, found))
        weight = weights["base"]
        is_ascii = text.isascii()
        if not is_ascii and has_han(text):
            for_words += fsum(map(self._chinese_weights.__getitem__, set(_chinese_word().findall(text))))
            found = set(text)
        elif named := names(text):
            weight += weights["name"]
            weight += weights["new name"] * (not heard.issuperset(named))
            weight += weights["more names"] * (len(named) > 1)
        before = len(heard)
        heard |= found
        weight += weights["fresh words"] * log1p(len(heard) - before)
        weight += for_words if for_words < _MOST_FOR_WORDS else _MOST_FOR_WORDS
        if sentence.spoken:
            weight += weights["spoken"]
        if LASTING_CHANGE.search(text):
            weight += weights["lasting change"]
        if "-" in text and _COMPOUND.search(text):
            weight += weights["compound"]
        if text[-1] in "?？":
            weight += weights["question"]
        elif text[-1] == ",":
            weight += weights["before a tag"]
        if (not is_ascii or '"' in text) and _TITLE.search(text):
            weight += weights["title"]
        return weight

    @cached_property
    def _chinese_weights(self) -> dict[str, float]:
        weights: defaultdict[str, float] = defaultdict(float)
        for name, kind in WORD_CLASSES.items():
            for word in kind.chinese.split():
                weights[word] += self._weights[name]
        return weights


def weigh(messages: Sequence[Sequence[Sentence]]) -> list[list[float]]:
    """A weight for each sentence of a chapter's messages."""
    return _scorer(_register(list(chain.from_iterable(messages)))).weigh(messages)


def weight_of(sentence: Sentence) -> float:
    """From its wording alone."""
    return _scorer("role-play").wording(sentence, set(_SMALL))


def _register(sentences: Sequence[Sentence]) -> str:
    if sum(map(attrgetter("spoken"), sentences)) <= _TALK_SHARE * len(sentences):
        return "role-play"
    speakers = set(map(attrgetter("speaker"), sentences)) - {""}
    return "table talk" if len(speakers) >= _CROWD else "plain talk"


@cache
def _scorer(register: str) -> Scorer:
    weights = TRAINED_WEIGHTS | JUDGED_WEIGHTS
    for name, extra in REGISTERS[register].items():
        weights[name] = weights.get(name, 0) + extra
    return Scorer(weights)


@cache
def _chinese_word() -> re.Pattern[str]:
    return regex(by_first_letter(word for kind in WORD_CLASSES.values() for word in kind.chinese.split()))
