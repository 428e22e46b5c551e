"""Find the words in a sentence of narration that stand for a person. Which person is left to `stage`.

Then the old steward bows to Petra.    ->    "steward", a definite noun and the subject; "Petra", a name
"""

import re
from collections.abc import Sequence
from functools import cache
from typing import Literal

from chatcompact.text.clues import NAME, UPPER, without_opener
from chatcompact.text.patterns import by_first_letter, regex
from chatcompact.text.person_words import GESTURES, ROLES, SAYS, STRANGERS, SURNAMES

Kind = Literal["name", "definite", "indefinite", "he", "she", "I", "crowd"]
Mention = tuple[Kind, str, bool]  # With its name or noun, and whether it is the subject of its clause.

_NOUNS = ROLES | STRANGERS
_PRONOUNS: dict[str, Kind] = {
    "he": "he", "his": "he", "他": "he", "she": "she", "her": "she", "她": "she", "i": "I", "我": "I",
    "someone": "indefinite", "somebody": "indefinite",
}  # fmt: skip

_CONJUNCTIONS = frozenset(["and", "but", "then", *SAYS.split("|")])
_ADVERBS = frozenset("And But Then Now Only Even So".split())
_FIRST_WORDS = regex(r" (?:\w+ly|At last|[a-z]+(?: on| in)?)")  # "Slowly" or "goes on", before their subject.

_MAY_BE_A_NAME = regex(f"[{SURNAMES}阿A-Z](?=[^的])|[^ぁ-ゟ，、]{{1,6}}(?=[はが])")  # Of somebody new.
_HAN_INDEFINITE = regex("[^那]*[个位名][^，那这]*")
_OPENS_HAN_CLAUSE = regex(
    r"(?:可是?|但是?|而|倒是|还是|只有|只见|只听|却见|这时|随后|最后|于是|连|[那这一][个位名]?|[^你着是了]{1,12}的)?"
    r"[老小女男]?"
)
_HAN_CLAUSE_GAP = regex("[，；：—]")


def english_mentions(narration: str) -> list[Mention]:
    narration = f" {narration}"
    found: list[Mention] = []
    for match in _english().finditer(narration):
        start, group = match.start(), match.lastgroup or ""
        words = match[group]
        is_subject = not start or _opens_clause(narration[:start])
        if group == "pronoun":
            found.append((_PRONOUNS.get(words.lower(), "crowd"), "", is_subject))
        elif group == "name":
            name = without_opener(words)
            if name:  # It is no subject in "Before Petra can answer".
                found.append(("name", name, is_subject if name == words else _opens_clause(f" {words.split()[0]}")))
        elif group == "called":
            before = narration[start : match.start(group)].split()
            is_described = len(before) == 1 or before[-1] in _NOUNS  # "Her brother Odo", but not "Her eyes find Odo".
            if not is_described and before[0] in ("His", "Her"):
                found.append((_PRONOUNS[before[0].lower()], "", is_subject))
            found.append(("name", words, is_subject and is_described))
        elif group in ("tagged", "gesturing") or match["article"] in ("the", "The"):
            found.append(("definite", words, is_subject))
        else:
            found.append(("indefinite", words, is_subject))
    return found


def _opens_clause(before: str) -> bool:
    if before[-1] in ",;:" or before[1:] in _ADVERBS:
        return True
    return before.rpartition(" ")[2] in _CONJUNCTIONS or bool(_FIRST_WORDS.fullmatch(before))


def han_mentions(narration: str, names: Sequence[str]) -> list[Mention]:
    """Chinese has no capitals, so its names must be given."""
    spans = [match.span() for match in _han_words().finditer(narration)]
    for name in names:
        if name in narration:
            start = narration.index(name)
            spans.append((start, start + len(name)))
    opening = _MAY_BE_A_NAME.match(narration)
    if opening:
        spans.append(opening.span())
    if len(spans) > 1:
        spans.sort(key=lambda span: (span[0], -span[1]))
    found: list[Mention] = []
    reached = 0
    for start, stop in spans:
        if start < reached:
            continue
        words = narration[start:stop]
        before = narration[max(0, start - 16) : start] if start else ""
        is_subject = not start or bool(_OPENS_HAN_CLAUSE.fullmatch(_HAN_CLAUSE_GAP.split(before)[-1]))
        kind = _han_kind(words, before, names)
        if found and kind in ("definite", "indefinite") and narration[reached:start] == "的":
            kind, is_subject = "indefinite", found.pop()[2]  # 苏禾的妹妹 is not 苏禾.
        found.append((kind, words, is_subject))
        reached = stop
    return found


def _han_kind(words: str, before: str, names: Sequence[str]) -> Kind:
    if words in _PRONOUNS:
        return _PRONOUNS[words]
    if words in names:
        return "name"
    if words in _NOUNS:
        return "indefinite" if _HAN_INDEFINITE.fullmatch(before) else "definite"
    return "crowd"


@cache
def _english() -> re.Pattern[str]:
    article = "[Tt]he|[Aa]n?|[Oo]ne|[Aa]nother|[Yy]our|My|His|Her|Our"
    adjectives = r"(?:(?!(?:of|in|on|at|to|with|and|that|who|is|was|has|had|for|from|by|as|the|an?) )[a-z-]++,? ){0,3}?"
    listed = by_first_letter(filter(str.isascii, _NOUNS))
    noun = rf"(?:{listed})\b|[a-z]++(?:(?<=man)(?<!human)|(?<=master|keeper)|(?<=smith)|(?<=maid))"
    # Starting with the space lets the engine skip ahead to it.
    # Any noun is somebody if it does what only people do: "says the assessor", "The elf nods".
    return regex(
        rf" (?:(?=[{UPPER}ao]|the |s?he\b|some|your)|(?<=^ ))"
        rf"(?:(?P<article>{article}|{NAME}['’]s) (?!voice){adjectives}"
        rf"(?:(?P<noun>{noun})(?! [A-Z][a-z])|(?P<called>{NAME}))"
        rf"|(?<=^ )The (?:[a-z]++ )??(?P<gesturing>[a-z]++) (?:{GESTURES}|(?<=er )[a-z]++ h(?:is|im|er))\b"
        r"|(?P<pronoun>[Ss]?[Hh]e|His|Her|I|[Ss]ome(?:one|body)|They|Everyone)\b(?! [A-Z])"
        rf"|(?P<name>{NAME})"
        rf"|(?<=^ )(?:(?=[a-z]++ (?:the |[A-Z]{{3}}))(?:{SAYS}) |(?=(?:the [a-z]++|[A-Z]++) (?:{SAYS})\b))"
        rf"(?:the )?(?P<tagged>[a-z]++(?=[.,]| (?:{SAYS})\b)|[A-Z]{{3,}}+\b))"
    )


@cache
def _han_words() -> re.Pattern[str]:
    nouns = [noun for noun in _NOUNS if not noun.isascii()]
    return regex(by_first_letter([*nouns, *"他 她 我 他们 她们 我们 众人 大家 两人 二人 其他".split()]))
