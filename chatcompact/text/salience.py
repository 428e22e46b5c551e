"""How likely a sentence is to hold a fact that the story will need again, as log-odds.

The score is a plain sum of weights. benchmarks/train_salience.py fits them to the project's own stories.
"""

import re
from collections.abc import Mapping, Sequence
from functools import cache, cached_property
from math import fsum, log, log1p

from chatcompact.text.lexicon import ADVERTS, DICE, WORD_CLASSES
from chatcompact.text.sentences import Sentence
from chatcompact.text.words import PAST_FORMS, SMALL_CHARACTERS, SMALL_WORDS, has_han, names, stem, words

TRAINED_WEIGHTS = {
    "base": -9.25,
    "spoken": 2.02,
    "question": -1.25,
    "before a tag": 0.94,
    "first paragraph": -1.10,
    "last paragraph": -1.41,
    "last words": -0.73,
    "first gesture": -0.55,
    "words heard": 0.37,
    "fresh words": 1.74,
    "new name": 1.42,
    "more names": 1.08,
    "title": 0.41,
    "digits": 0.71,
    "numbers": 0.81,
    "times": 0.40,
    "kin": 0.30,
    "naming": 0.85,
    "bonds": 0.21,
    "changes": 0.23,
    "particulars": 0.32,
    "gestures": -0.37,
    "pleasantries": -0.25,
    "fillers": -0.43,
    "likenesses": -0.20,
    "vagueness": -0.37,
    "being": 0.36,
    "owning": 0.61,
    "revisions": 0.69,
}
# The stories that we train on have no table talk, so these are set by judgement.
TABLE_TALK_WEIGHTS = {
    "move": -0.7,  # A player's "I open the door.", which only looks like speech.
    "cue": -1.0,  # A short message among long ones, which mostly prompts the next.
    "dice": -1.0,
    "adverts": -1.5,
    "amid table talk": -0.3,  # For each such word in the messages around, beyond what chance would put there.
}

SLIGHT = -20.0  # The weight of a sentence that was not worth weighing.

_SLIGHT_BYTES = 24  # Among many sentences, one this short ("Oh, come on.") is passed over.
_CUE_RATIO = 6
_FEW_WORDS = 30
_MANY_SENTENCES = 6
_MANY_PARAGRAPHS = 4
_MOST_FOR_WORDS = 3.0  # A string of numbers is not ten times a fact.
_TABLE_TALK = frozenset(f"{DICE.english} {ADVERTS.english}".split())
_CHANCE_SIGNS = 3
_MOST_SIGNS = 9
_MOST_KNOWN_WORDS = 100_000
_MOVE = re.compile(
    r"I (?!(?:am|was|have|had|can|do|will|owe|promise|swear|love|like|hate|want|need|[a-z]+ed|[a-z]+n['’]t)\b"
    rf"|(?:{'|'.join(PAST_FORMS)}|just|also|never|recently)\b)|I'm (?:gonna|going to) |我(?![的们是叫姓家有爹娘爸妈])"
)
_TITLE = re.compile('["“《‘「『](?<=[ \\w].)')
_SMALL = SMALL_WORDS.union(SMALL_CHARACTERS, "，。！？、：；…")


class _WordWeights(dict[str, float]):
    """Each English word's weight, worked out when it is first met."""

    def __init__(self, weights: Mapping[str, float]) -> None:
        self._digits = weights["digits"]
        self._by_stem = {}
        for name, kind in WORD_CLASSES.items():
            for word in kind.english.split():
                self._by_stem[stem(word) or word] = weights[name]

    def __missing__(self, word: str) -> float:
        if len(self) > _MOST_KNOWN_WORDS:
            self.clear()
        weight = self._digits if word[0].isdigit() else self._by_stem.get(stem(word) or word, 0.0)
        self[word] = weight
        return weight


class Scorer:
    def __init__(self, weights: Mapping[str, float]) -> None:
        self._weights = weights
        self._word_weight = _WordWeights(weights).__getitem__

    def weigh(self, messages: Sequence[Sequence[Sentence]]) -> list[list[float]]:
        """A weight for each sentence of a run of messages, from its wording and its place."""
        heard = set(_SMALL)
        longest = max(map(len, messages), default=0)
        weighed = [self._weigh_message(message, heard, longest) for message in messages]
        signs = min(len(heard & _TABLE_TALK), _MOST_SIGNS) - _CHANCE_SIGNS
        if signs <= 0:
            return weighed
        for_table_talk = signs * self._weights["amid table talk"]
        return [[weight + for_table_talk for weight in some] for some in weighed]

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
            return self._weights["last words"] * (message[place + 1].paragraph != paragraph)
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
            weight += weights["new name"] * (not heard.issuperset(named))
            weight += weights["more names"] * (len(named) > 1)
        before = len(heard)
        heard |= found
        weight += weights["fresh words"] * log1p(len(heard) - before)
        weight += for_words if for_words < _MOST_FOR_WORDS else _MOST_FOR_WORDS
        if sentence.spoken:
            weight += weights["spoken"]
            if text[0] in "I我" and _MOVE.match(text):
                weight += weights["move"]
        if text[-1] in "?？":
            weight += weights["question"]
        elif text[-1] == ",":
            weight += weights["before a tag"]
        if (not is_ascii or '"' in text) and _TITLE.search(text):
            weight += weights["title"]
        return weight

    @cached_property
    def _chinese_weights(self) -> dict[str, float]:
        return {word: self._weights[name] for name, kind in WORD_CLASSES.items() for word in kind.chinese.split()}


@cache
def scorer() -> Scorer:
    return Scorer(TRAINED_WEIGHTS | TABLE_TALK_WEIGHTS)


def weight_of(sentence: Sentence) -> float:
    """From its wording alone."""
    return scorer().wording(sentence, set(_SMALL))


@cache
def _chinese_word() -> re.Pattern[str]:
    listed = [word for kind in WORD_CLASSES.values() for word in kind.chinese.split()]
    # Alternatives that all start with a plain character let the engine skip the characters that start none.
    return re.compile("|".join(sorted(listed, key=len, reverse=True)))
