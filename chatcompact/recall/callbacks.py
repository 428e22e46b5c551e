"""Read a user's message for signs that it calls back to something earlier. This takes its wording alone, and no index.

A question asks for what the player no longer has:     "What did we owe the ferryman?"
An allusion speaks of it in passing:                   "I get out the lens that Strake gave me."

A question shows in its wording. Many an ordinary turn is worded like an allusion, so that takes a close match too.
"""

import re
from collections.abc import Mapping, Sequence
from functools import cache
from math import exp, log, log1p
from typing import NamedTuple

from chatcompact.memory.chapters import Passage
from chatcompact.text import lexicon
from chatcompact.text.languages import is_english, language_of
from chatcompact.text.patterns import regex
from chatcompact.text.sentences import sentences
from chatcompact.text.words import PAST_FORMS, has_han, is_chinese, keys, terms
from chatcompact.tokens import rough_tokens

# Log-odds, for each sentence. The likeliest speaks for the message.
QUESTION_WEIGHTS = {
    "base": -7.4,
    "asks": 1.5,
    "asks what": 3.8,
    "asks to recall": 3.0,
    "asks a fact": 1.5,
    "asks the latest": 1.5,
    "remembers": 1.8,
    "describes": 2.3,
    "past": 2.0,
    "definite": 1.0,
    "present": -1.6,
    "stages": -2.5,
    "exclaims": -2.0,
    "echo": -1.0,  # For the share of its words that have just been said.
    "fresh words": 2.2,  # For the logarithm of their number.
    "sentences": -4.6,  # Likewise. Among several, one is likelier to look like a callback by chance.
    "lead-in": -3.0,  # In place of that, for a short question that is read together with one sentence before it.
}
# Log-odds, for that sentence and its neighbours.
ALLUSION_WEIGHTS = {
    "base": -9.8,
    "remembers": 2.0,
    "describes": 1.6,
    "owns": 1.6,
    "definite": 0.8,
    "match": 2.5,  # For the logarithm of the weight of the words that one earlier message shares with it,
    "age": 0.35,  # of how many messages ago that was,
    "length": -3.0,  # and of how many short messages the whole would make.
}

_LONGEST_QUERY = 2000  # Characters, from the message's end.
_LONGEST_ECHO = 4000
_SHORT_MESSAGE_TOKENS = 40
_LEAST_SIGNS = 1.0  # With less, hardly any match is close enough to be worth looking for.
_SAMPLE_CHARACTERS = 500  # Of each recent message, to tell the language by.
_ENOUGH_WORDS = 6
_JUST_SAID_MESSAGES = 4
_SPEAKER_MESSAGES = 30

_WH_WORD = regex(
    r"\b(?:what|who|whom|whose|which|where|when|why|how)\b|什么|啥|谁|哪|多[少久长大远]|几|怎么|为何", re.I
)
# A question about those who are here, or about what comes next.
_PRESENT = regex(
    r"\b(?:you|we|this|here|it|s?he|him|they|everyone|can|could|shall|should|will|would|next)\b"
    r"|[你您咱这吧]|我们|怎么[办样了]",
    re.I,
)
_SIGNS = {
    "asks": regex(r"[?？]$"),
    "asks to recall": regex(r"\bremind me\b|\b(?:remember|recall)\b.*\?|记得.*[吗？]|来着", re.I),
    "asks a fact": regex(r"\b(?:names?|called|how (?:much|many|old))\b.*\?|(?:叫[什啥]|名字|多少).*？", re.I),
    # Memory may hold an older answer, so silence would mislead.
    "asks the latest": regex(r"\b(?:now|these days|nowadays|current\w*)\b.*\?|(?:现在|如今|目前).*？", re.I),
    "exclaims": regex(r"[!！]"),
    "remembers": regex(
        r"\b(?:remember|remind|recall|forg[eo]t|original|earlier|told|mention|promised|swore|owe[sd]?\b|agreed|used to"
        r"|ago\b|the same|back (?:when|then|in|at)\b|(?:last|first|that) (?:time|night|day))"
        r"|记得|记不|忘|想起|回想|提醒|当初|当时|当年|那[天晚次回]|上[次回]|[之先从以]前|原先|最早|来着|说[过好]|答应|欠"
        r"|小时候",
        re.I,
    ),
    # "The ring that she lost", "about where we hid it".
    "describes": regex(
        r"\bthe (?:(?!(?:to|and|with|for|[io]n|at|of|from) )\w+ ){1,3}"
        r"(?:that|which|who|where|I|you|he|she|we|they|[A-Z]\w+) \w"
        r"|\b(?:about|of) (?:what|where|how)\b|的那"
    ),
    "past": regex(
        rf"\w[^\We]ed\b|\b(?:was|were|had|did|{'|'.join(PAST_FORMS)})\b|是.{{1,12}}的|[^不难]过(?![来去])",
        re.I,
    ),
    "definite": regex(r"\b[Tt]he\b|那|的."),
    # "Groat's punch", "your ticket".
    "owns": regex(
        r"\b(?!(?:it|s?he|that|what|who|t?here|let|how|where)['’])\w+['’]s \w|\b(?:your|his|her|our|their) \w"
        r"|那[^么儿里就]|\w的\w",
        re.I,
    ),
    # Chinese joins an action or a call to the words that follow: "我走过去：……", "三姑，……".
    "stages": regex(r"^我.{2,}：|(?:^|，)\w{2,3}，"),
}
_ASKS_WHEN = regex(
    r"\b(?:when (?:did|do|does|is|was|were|are|will|has|have)|how long|(?:what|which) (?:day|date|year|month))\b"
    r"|什么时候|多久|哪一?[天年]|几[月号]",
    re.I,
)
_EARLY = regex(
    r"\b(?:first|original|at the start|early)|最早|最初|起初|原[先本]|本来|当初|头一?[回次天]|第一|一开始", re.I
)
_LATE = regex(
    r"\b(?:now|these days|current|in the end|end(?:ed)? up|final|latest|recent)|如今|现在|最[后终]|后来", re.I
)
# Words that say nothing of what a message is about.
_ASKING = lexicon.WordClass(
    "remember remind recall forget originally earlier tell mention ask name call kind exactly actually wait happen "
    "use end back first time",
    "记得 来着 当初 当时 时候 多少 哪儿 为什 到底 最后 后来 现在 名字 什 哪 怎 谁 啥",
)
_WEAK_CLASSES = (_ASKING, lexicon.GESTURES, lexicon.PLEASANTRIES, lexicon.FILLERS, lexicon.VAGUENESS)


@cache
def weak_terms() -> set[str]:
    found: set[str] = set()
    for kind in _WEAK_CLASSES:
        found.update(terms(kind.english), kind.chinese.split())
    return found


class Callback(NamedTuple):
    text: str
    language: str  # The chat's, as Snowball names it.
    terms: set[str]
    just_said: set[str]  # Those of its terms that the last messages have too.
    speakers: set[str]  # The authors whom it names.
    question_odds: float
    allusion_signs: float  # What its wording adds to the odds of an allusion.

    @property
    def asks_when(self) -> bool:
        return bool(_ASKS_WHEN.search(self.text))

    @property
    def lateness(self) -> int:
        """1 if it asks how things stand now, -1 if how they began, and otherwise 0."""
        return bool(_LATE.search(self.text)) - bool(_EARLY.search(self.text))

    @property
    def is_question(self) -> bool:
        return self.question_odds > 0

    @property
    def may_call_back(self) -> bool:
        return self.is_question or (self.allusion_signs > _LEAST_SIGNS and len(self.terms - self.just_said) > 1)

    def chance(self, match: float, age: int) -> float:
        """That it calls back, given its closest match with something that was said `age` messages ago."""
        weights = ALLUSION_WEIGHTS
        allusion_odds = weights["base"] + self.allusion_signs + weights["match"] * log1p(match)
        allusion_odds += weights["age"] * log(age)
        return 1 / (1 + exp(-max(self.question_odds, allusion_odds)))


def read_callback(passages: Sequence[Passage], index: int) -> Callback:
    earlier = passages[max(0, index - _SPEAKER_MESSAGES) : index]
    just_said = " ".join(passage.text[-_LONGEST_ECHO:] for passage in earlier[-_JUST_SAID_MESSAGES:]).lower()
    found = sentences(passages[index].text[-_LONGEST_QUERY:])
    own = [sentence.text for sentence in found] or [""]
    spoken = sum(sentence.spoken for sentence in found) or len(own)  # An action beside a question is only its setting.
    sample = " ".join(passage.text[:_SAMPLE_CHARACTERS] for passage in reversed(earlier))
    knows_wording = is_english(sample) or is_chinese(sample) or not sample
    language = "english" if knows_wording else language_of(sample)
    odds = [_question_odds(sentence, just_said, knows_wording) for sentence in own]
    text = _around(own, odds.index(max(odds)))
    speakers = {passage.speaker for passage in earlier if passage.speaker in text}
    names = " ".join(speakers)
    wanted = (terms(text, language) | keys(text, language)) - terms(names, language) - keys(names, language)
    length = log(max(1, rough_tokens(" ".join(own)) / _SHORT_MESSAGE_TOKENS))
    question_odds = max(odds) + QUESTION_WEIGHTS["sentences"] * log(spoken)
    if len(own) == 2 and not length and _SIGNS["asks"].search(text):  # "I lent him a mule. Where is it now?"
        question_odds = max(question_odds, _question_odds(text, just_said, knows_wording) + QUESTION_WEIGHTS["lead-in"])
    return Callback(
        text=text,
        language=language,
        terms=wanted,
        just_said={term for term in wanted if term in just_said},
        speakers=speakers,
        question_odds=question_odds,
        allusion_signs=_signs(text, ALLUSION_WEIGHTS) + ALLUSION_WEIGHTS["length"] * length,
    )


def _around(own: Sequence[str], place: int) -> str:
    """A sentence, with as many of its neighbours as a short message would have."""
    start, stop = place, place + 1
    while start > 0 and rough_tokens(" ".join(own[start - 1 : stop])) <= _SHORT_MESSAGE_TOKENS:
        start -= 1
    while stop < len(own) and rough_tokens(" ".join(own[start : stop + 1])) <= _SHORT_MESSAGE_TOKENS:
        stop += 1
    return " ".join(own[start:stop])


def _question_odds(sentence: str, just_said: str, knows_wording: bool) -> float:
    """In a language whose wording we do not know, any question may be asking what."""
    weights = QUESTION_WEIGHTS
    own = terms(sentence) - weak_terms()
    fresh = sum(term not in just_said for term in own)
    odds = weights["base"] + _signs(sentence, weights)
    if _SIGNS["asks"].search(sentence) and (not knows_wording or _WH_WORD.search(sentence)):
        odds += weights["asks what"]
    if knows_wording and _PRESENT.search(sentence) and not _SIGNS["past"].search(sentence):
        odds += weights["present"]
    fresh_words = fresh / 2 if has_han(sentence) else fresh  # A pair of characters is about half a word.
    odds += weights["fresh words"] * log1p(min(fresh_words, _ENOUGH_WORDS))
    return odds + weights["echo"] * (len(own) - fresh) / (len(own) + 1)


def _signs(text: str, weights: Mapping[str, float]) -> float:
    return sum(weights[name] for name, sign in _SIGNS.items() if name in weights and sign.search(text))
