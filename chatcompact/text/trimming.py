"""Cut the padding from a sentence, in whole clauses only, so that no "not" is parted from its verb.

"Well, the toll is nine marks, like a bad joke."  ->  "The toll is nine marks."
"""

import re

from chatcompact.text.lexicon import PLEASANTRIES
from chatcompact.text.salience import wording_weight
from chatcompact.text.words import words

_OPENER = re.compile(
    r"(?:(?:oh|ah|um|uh|well|hey|hi|wow|ha|haha|lol|ok|okay|so|now|anyway|honestly|actually|besides|by the way|"
    r"of course|look|listen|thanks|yeah|yep|all right|you know|i mean)(?-i: [A-Z][a-z]{2,})?[,!.]++ ++"
    r"|(?:and|so) (?=(?:i|we|you|he|she|it|they|the)\b))++",
    re.IGNORECASE,
)
_LIKENESS = re.compile(r", (?:like an?|as if|as though) [^,;:]*+$|，(?:像|仿佛|好似|好像|如同)[^，；]*+$")
_CLAUSE_BREAK = re.compile(r"(?<=[;，；])|(?<=,)(?= (?:and|so|which) | [a-z]+ing )|(?= [-–—] )")
# Where a word denies, limits or turns a statement, any clause may matter to its sense.
_QUALIFIES = re.compile(
    r"\b(?:not|no|never|none|nothing|nobody|neither|nor|cannot|without|but|if|unless|except|only|or|pretend\w*|lie[sd]?)\b"
    r"|n['’]t\b|[不没别无未非否莫勿却但若假骗]|可是|如果|要是|只|才怪|以为|因为|虽",
    re.IGNORECASE,
)
_PLEASANTRIES = frozenset(PLEASANTRIES.english.split())
_SHORT_CLAUSE_WORDS = 9
_CLOSERS = tuple(".!?…。！？～~)）")


def trimmed(line: str) -> str:
    """Takes and gives a `Sentence.line`."""
    text, spoken = line.strip("*"), not line.startswith("*")
    if (likeness := _LIKENESS.search(text)) and not _QUALIFIES.search(likeness[0].replace("as if", "")):
        text = text[: likeness.start()]
    # Chinese speech strings its facts together with commas, so its last clause is as likely to matter as any.
    clauses = [text] if (spoken and "，" in text) or _QUALIFIES.search(text) else _CLAUSE_BREAK.split(text)
    while len(clauses) > 1 and _is_padding(clauses[-1], spoken=spoken):
        clauses.pop()
    text = "".join(clauses) or line.strip("*")
    return tidied(text if spoken else f"*{text}*")


def tidied(line: str) -> str:
    """The line whole, but for a "Well," at its start, and closed with a stop."""
    text = line.strip("*")
    if (opener := _OPENER.match(text)) and (rest := text[opener.end() :]):
        text = rest[0].upper() + rest[1:]
    text = text.strip(" ,;:，；：、") or text
    if not text.endswith(_CLOSERS):
        text += "." if text[-1] < "\u3000" else "。"
    return f"*{text}*" if line.startswith("*") else text


def _is_padding(clause: str, *, spoken: bool) -> bool:
    """In narration, gesture and scenery. In speech, only a short pleasantry."""
    found = words(clause)
    is_pleasantry = len(found) <= _SHORT_CLAUSE_WORDS and not _PLEASANTRIES.isdisjoint(found)
    return (is_pleasantry or not spoken) and wording_weight(clause) < 0
