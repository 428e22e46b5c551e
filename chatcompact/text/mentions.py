"""Find the words in a sentence of narration that stand for a person. Which person is left to `stage`.

Then the old steward bows to Petra.    ->    "steward", a definite noun and the subject; "Petra", a name
"""

import re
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

_PRONOUN = "[Ss]?[Hh]e|His|Her|I|[Ss]ome(?:one|body)|They|Everyone"
_ADJECTIVES = r"(?:(?!(?:of|in|on|at|to|with|and|that|who|is|was|has|had|for|from|by|as|the|an?) )[a-z-]++,? ){0,3}?"
_NOUN = any_of(" ".join(filter(str.isascii, _NOUNS))) + "|[a-z]+(?:(?<!hu)man|master|mistress|keeper|smith|maid)"
# Starting with the space lets the engine skip ahead to it. In a tag, any noun is somebody: "says the assessor".
_ENGLISH = re.compile(
    rf" (?:(?P<pronoun>{_PRONOUN})\b(?! [A-Z])"
    rf"|(?P<article>[Tt]he|[Aa]n?|[Oo]ne|[Aa]nother|[Yy]our) {_ADJECTIVES}(?:(?P<noun>{_NOUN})\b|(?P<titled>{NAME}))"
    rf"|(?<=^ )(?:(?:{SAYS}) the (?P<tagged>[a-z]++)[.,]|the (?P<tagging>[a-z]++) (?:{SAYS})\b)"
    rf"|(?P<name>{NAME}))"
)
_OPENS_CLAUSE = re.compile(
    rf"(?:[,;:]| (?:and|but|then)|^ (?:\w+ly|And|But|Then|Now|Only|Even|At last|So|[a-z]+(?: on| in)?)| (?:{SAYS}))$"
)
_VERB_FOLLOWS = re.compile(r" (?:is|was|has|had|does|did|(?!as |his |this |its )[a-z]+(?:s|ed))\b")
_NO_SUBJECT_FOLLOWS = tuple(
    f" {word}" for word in "of to at with for from by on in behind beside that where what if".split()
)

_HAN_TRADE = "^[^，他她你我的]{1,2}[主员匠官]"
_HAN_INDEFINITE = re.compile("[^那]*[个位名][^，那这]*")
_OPENS_HAN_CLAUSE = re.compile(
    r"(?:^|[，；：—])(?:可是?|但是?|而|倒是|还是|只有|只见|只听|却见|这时|随后|最后|于是|连|[那这一][个位名]?"
    r"|[^，；你着是了]{1,12}的)?[老小女男]?$"
)


class Mention(NamedTuple):
    start: int
    kind: Kind
    words: str
    is_subject: bool  # Of its clause.


def mentions(narration: str, han_names: tuple[str, ...]) -> list[Mention]:
    """In order. Chinese has no capitals, so its names must be given."""
    if narration.isascii() or max(narration) < "\u3040":
        return _english_mentions(f" {narration}")
    return _han_mentions(narration, han_names)


def _english_mentions(narration: str) -> list[Mention]:
    found = []
    for match in _ENGLISH.finditer(narration):
        start, group = match.start(), match.lastgroup or ""
        words = match[group]
        kind: Kind
        if group == "pronoun":
            kind, words = _PRONOUNS.get(words.lower(), "crowd"), ""
        elif group in ("name", "titled"):
            kind, words = "name", without_opener(words)
            if not words:
                continue
        else:
            kind = "definite" if match["article"] in ("the", "The", None) else "indefinite"
        is_subject = not start or bool(_OPENS_CLAUSE.search(narration, max(0, start - 12), start))
        if kind == "name" and not is_subject and _VERB_FOLLOWS.match(narration, match.end()):
            is_subject = not narration.endswith(_NO_SUBJECT_FOLLOWS, 0, start)
        found.append(Mention(start, kind, words, is_subject))
    return found


def _han_mentions(narration: str, names: tuple[str, ...]) -> list[Mention]:
    matches = [*_any_name(names).finditer(narration), *_han_words().finditer(narration)]
    found = []
    reached = 0
    for match in sorted(matches, key=lambda match: (match.start(), -match.end())):
        start, words = match.start(), match[0]
        if start < reached:
            continue
        reached = match.end()
        before = narration[max(0, start - 16) : start]
        kind: Kind
        if words in names:
            kind = "name"
        elif match.lastgroup == "noun":
            kind = "indefinite" if _HAN_INDEFINITE.fullmatch(before) else "definite"
        else:
            kind = _PRONOUNS.get(words, "crowd")
        found.append(Mention(start, kind, words, not start or bool(_OPENS_HAN_CLAUSE.search(before))))
    return found


@lru_cache(maxsize=256)
def _any_name(names: tuple[str, ...]) -> re.Pattern[str]:
    return re.compile("|".join(map(re.escape, sorted(names, key=len, reverse=True))) or "(?!)")


@cache
def _han_words() -> re.Pattern[str]:
    nouns = [noun for noun in _NOUNS if not noun.isascii()]
    return re.compile(f"[他她我]们?|众人|大家|[两二]人|其他|(?P<noun>{any_of(' '.join(nouns))}|{_HAN_TRADE})")
