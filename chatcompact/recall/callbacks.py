"""Read a user's message for signs that it calls back to what was folded, and for the kind of answer that it wants."""

import re
from collections.abc import Callable
from functools import cache
from math import exp, fsum, log1p
from typing import NamedTuple

from chatcompact.recall.index import Index
from chatcompact.recall.search import rarity
from chatcompact.text import lexicon
from chatcompact.text.sentences import sentences
from chatcompact.text.words import keys, terms, words

_LONGEST_QUERY = 8000  # Characters, from the message's end.
_MOST_SENTENCES = 60

_REMEMBERS = re.compile(
    r"\b(?:remember|remind|recall|forg[eo]t|original|earlier|first|told|mention|promis|owe|agreed|used to|the same"
    r"|back (?:when|then|in|at)\b|(?:last|that) (?:time|night|day))"
    r"|记得|记不|忘|想起|回想|提醒|当初|当时|当年|那[天晚次回]|上[次回]|[之先从以]前|原先|最早|来着|说过|答应|欠"
    r"|头一|第一|小时候",
    re.IGNORECASE,
)
_WH_WORD = re.compile(
    r"\b(?:what|who|whom|whose|which|where|when|why|how)\b|什么|啥|谁|哪|多[少久长大远]|几|怎么|为何", re.I
)
_PAST = re.compile(
    r"\w\wed\b|\b(?:was|were|had|did|has|gave|said|took|left|found|made|lost|got)\b|是.{1,12}的|过", re.I
)
_DEFINITE = re.compile(r"\b[Tt]he\b|那|的.")
# Something described rather than named: "the ring that she lost", "about where we hid it".
_DESCRIBED = re.compile(
    r"\bthe (?:\w+ ){1,3}(?:that|which|who|I|you|he|she|we|they|[A-Z]\w+) \w|\b(?:about|of) (?:what|where|how)\b|的那"
)

ASKS_WHEN = re.compile(
    r"\b(?:when|how (?:long|old)|(?:what|which) (?:day|date|time|year|month))\b|时候|多久|哪一?[天年]|几[时点月号]",
    re.I,
)
_MONTHS = "January February March April May June July August September October November December".split()
_MONTH = re.compile(rf"(?<=\w )({'|'.join(_MONTHS)})\b|(\d\d?)月")
_ANSWER_KINDS = (
    (ASKS_WHEN.pattern, (lexicon.TIMES, lexicon.NUMBERS), r"\d"),
    (r"\b(?:how (?:many|much|far)|number|amount|price|sum|fee|cost)\b|多少|几|数|价", (lexicon.NUMBERS,), r"\d|两"),
    (
        r"\b(?:who|names?|called|nickname|where|title)\b|谁|叫|名|姓|外号",
        (lexicon.NAMING,),
        r" (?<=[a-z] )[A-Z][a-z]|《",
    ),
    (r"\b(?:colou?r|made of|material)\b|颜色|材|料子", (lexicon.PARTICULARS,), "色"),
    (r"\b(?:relatives?|family)\b|家里|亲戚|家人", (lexicon.KIN,), "亲"),
)


class Callback(NamedTuple):
    chance: float  # That the message calls back at all.
    text: str  # The sentences that do.
    terms: set[str]
    speakers: frozenset[str]  # Whom it names.


def read_callback(index: Index, number: int, cut: int) -> Callback:
    """A callback is worded as one, and uses rare words that were folded away and have not just been said."""
    text = index.passages[number].text[-_LONGEST_QUERY:]
    earlier = index.passages[max(0, number - 30) : number]
    speakers = frozenset(passage.speaker for passage in earlier if passage.speaker in text)
    names = {term for name in speakers for term in terms(name) | keys(name)}
    recent = [passage.text[-4000:] for passage in earlier[-4:]]
    just_said, lately_said = " ".join(recent[-2:]).lower(), " ".join(recent[:-2]).lower()
    odds = {}
    for sentence in sentences(text, "")[-_MOST_SENTENCES:]:
        if own := terms(sentence.text) - names:
            new = [term for term in own if term not in just_said]
            spreads = {term: len(index.holders(term, cut)) for term in new if term not in lately_said}
            folded = fsum([rarity(term, spread, cut) for term, spread in spreads.items() if spread])
            echo = (len(own) - len(new)) / (len(own) + 1)
            odds[sentence.text] = _wording_odds(sentence.text) + 1.1 * log1p(folded) - 3 * echo
    best = max(odds.values(), default=-9)
    about = " ".join(sentence for sentence, each in odds.items() if each > best - 2)
    # Among several sentences, one is likelier to look like a callback by chance.
    chance = 1 / (1 + exp(3.3 + 1.1 * min(2, len(odds) - 1) - best))
    return Callback(chance, about, (terms(about) | keys(about)) - names, speakers)


def _wording_odds(sentence: str) -> float:
    """Log-odds that a sentence calls back, from its wording alone."""
    asks, wh_word = sentence.endswith(("?", "？")), bool(_WH_WORD.search(sentence))
    return (
        1.5 * bool(_REMEMBERS.search(sentence))
        + (3.0 if asks and wh_word else 1.2 if asks or wh_word else 0)
        + 0.7 * bool(_PAST.search(sentence))
        + 0.7 * bool(_DEFINITE.search(sentence))
        + 1.0 * bool(_DESCRIBED.search(sentence))
        - 1.2 * sentence.endswith(("!", "！"))
    )


def months_named(text: str) -> set[int]:
    """January is 1. Chinese stories keep their own calendar, so only digits are taken for the real one."""
    return {_MONTHS.index(name) + 1 if name else int(number) for name, number in _MONTH.findall(text)}


def answer_test(text: str) -> Callable[[str], bool] | None:
    """What an answer would look like: "how much" wants a number."""
    for number, (question, _, _) in enumerate(_ANSWER_KINDS):
        if re.search(question, text, re.IGNORECASE):
            return _answer_test(number)
    return None


@cache
def _answer_test(number: int) -> Callable[[str], bool]:
    _, classes, more = _ANSWER_KINDS[number]
    english = {word + plural for each in classes for word in each.english.split() for plural in ("", "s")}
    others = re.compile("|".join([more, *(word for each in classes for word in each.chinese.split())]))
    return lambda sentence: not english.isdisjoint(words(sentence)) or bool(others.search(sentence))
