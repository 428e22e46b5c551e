"""Find the words in a sentence of narration that stand for a person. Which person is left to `stage`.

Then the old steward bows to Petra.    ->    "steward", a definite noun and the subject; "Petra", a name
"""

import re
from collections.abc import Iterator
from functools import cache, lru_cache
from typing import Literal, NamedTuple

from chatcompact.text.clues import NAME, without_opener
from chatcompact.text.person_words import ROLES, SAYS, STRANGERS, any_of

Kind = Literal["name", "definite", "indefinite", "he", "she", "I", "crowd"]

_NOUNS = ROLES | STRANGERS
_PRONOUNS: dict[str, Kind] = {
    "he": "he", "his": "he", "他": "he", "she": "she", "her": "she", "她": "she", "i": "I", "我": "I",
    "someone": "indefinite", "somebody": "indefinite",
}  # fmt: skip
_ENGLISH = re.compile(
    r"(?<![A-Za-z])(?:(?P<pronoun>[Ss]?[Hh]e|His|Her|I|[Ss]ome(?:one|body)|They|Everyone)\b(?! [A-Z])"
    rf"|(?P<article>[Tt]he|[Aa]n?|[Oo]ne|[Aa]nother|[Yy]our|[Ii]ts) (?P<phrase>(?=(?P<rest>(?:[\w-]++,? ?){{1,4}})))"
    rf"|(?P<name>{NAME}))"
)
_LINKS = frozenset("of in on at to with and that who is was has had for from by as the a an".split())
_OPENS_CLAUSE = re.compile(
    rf"(?:^|[,;:] |^(?:\w+ly|And|But|Then|Now|Only|Even|At last|Finally|So) "
    rf"|\b(?:{SAYS}|and|but|then) |^[a-z]+ (?:on |in )?)$"
)
_VERB_FOLLOWS = re.compile(r" (?:is|was|has|had|does|did|(?!as |his |this |its )[a-z]+(?:s|ed))\b")
_AFTER_PREPOSITION = re.compile(r"\b(?:of|to|at|with|for|from|by|on|in|behind|beside|that|where|what|as if|the) $")
_OPENS_HAN_CLAUSE = re.compile(
    r"(?:^|[，；：—])(?:可是?|但是?|而|倒是|还是|只有|只见|只听|却见|这时|随后|最后|于是|连|(?:那|这|一)[个位名]?|[^，；你着是了]{1,12}的)?(?:[老小女男])?$"
)


class Mention(NamedTuple):
    start: int
    kind: Kind
    words: str
    is_subject: bool


def mentions(narration: str, han_names: tuple[str, ...]) -> list[Mention]:
    """In order. Chinese has no capitals, so its names must be given."""
    if narration.isascii() or not _han_pattern().search(narration):
        return list(_english_mentions(narration))
    return list(_han_mentions(narration, han_names))


def _english_mentions(narration: str) -> Iterator[Mention]:
    kind: Kind
    end = 0
    for found in _ENGLISH.finditer(narration):
        start = found.start()
        if start < end:
            continue
        if found["pronoun"]:
            kind, words = _PRONOUNS.get(found["pronoun"].lower(), "crowd"), ""
        elif found["name"]:
            kind, words = "name", without_opener(found["name"])
            if not words:
                continue
            start = found.end() - len(words)
        else:
            words = _person_noun(found["rest"])
            if not words:
                continue
            kind = "definite" if found["article"].lower() == "the" else "indefinite"
            if words[0].isupper():
                kind, words = "name", re.match(f"{NAME}|", found["rest"][found["rest"].index(words) :])[0]  # type: ignore[index]
            end = found.end() + found["rest"].index(words) + len(words)
        is_subject = not start or bool(_OPENS_CLAUSE.search(narration, max(0, start - 14), start))
        if kind == "name" and not is_subject and _VERB_FOLLOWS.match(narration, start + len(words)):
            is_subject = not _AFTER_PREPOSITION.search(narration, max(0, start - 9), start)
        yield Mention(start, kind, words, is_subject)


def _person_noun(phrase: str) -> str:
    """ "old steward bows" -> "steward", but "head of steam" -> ""."""
    for word in phrase.replace(",", "").split():
        if word in _NOUNS or word[0].isupper():
            return word
        if word in _LINKS:
            break
    return ""


def _han_mentions(narration: str, names: tuple[str, ...]) -> Iterator[Mention]:
    named = [(each.start(), each.end(), each[0]) for each in _names_pattern(names).finditer(narration)]
    others = [(each.start(), each.end(), each[0]) for each in _han_words().finditer(narration)]
    kind: Kind
    reached = 0
    for start, end, words in sorted(named + others, key=lambda each: (each[0], -each[1])):
        if start < reached:
            continue
        reached = end
        before = narration[max(0, start - 16) : start]
        if words in names:
            kind = "name"
        elif words in _NOUNS:
            kind = "indefinite" if re.search("[个位名][^，那这]*$", before) and "那" not in before else "definite"
        else:
            kind = _PRONOUNS.get(words, "crowd")
        yield Mention(start, kind, words, not start or bool(_OPENS_HAN_CLAUSE.search(before)))


@lru_cache(maxsize=256)
def _names_pattern(names: tuple[str, ...]) -> re.Pattern[str]:
    return re.compile("|".join(map(re.escape, sorted(names, key=len, reverse=True))) or "(?!)")


@cache
def _han_words() -> re.Pattern[str]:
    nouns = any_of(" ".join(noun for noun in _NOUNS if not noun.isascii()))
    return re.compile(f"{nouns}|他们|她们|我们|众人|大家|两人|二人|其他|他|她|我")


@cache
def _han_pattern() -> re.Pattern[str]:
    return re.compile("[\u3040-\u9fff]")
