"""Cut the padding from a sentence, in whole clauses only, so that no "not" is parted from its verb.

"Well, Ansel, the toll is nine marks, like a bad joke."  ->  "The toll is nine marks."
"""

import re

from chatcompact.language.salience import wording_weight
from chatcompact.language.sentences import Sentence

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
_CLOSERS = tuple(".!?…。！？～~")


def trimmed(sentence: Sentence) -> str:
    """The sentence as a note: speech as it is, and narration between stars."""
    text = sentence.text
    text = text[opener.end() :] if (opener := _OPENER.match(text)) else text
    if (likeness := _LIKENESS.search(text)) and not _QUALIFIES.search(likeness[0].replace("as if", "")):
        text = text[: likeness.start()]
    clauses = [text] if sentence.spoken or _QUALIFIES.search(text) else _CLAUSE_BREAK.split(text)
    while len(clauses) > 1 and wording_weight(clauses[-1]) < 0:
        clauses.pop()
    text = "".join(clauses).strip(" ,;:，；：、") or sentence.text
    if not text.endswith(_CLOSERS):
        text += "." if text[-1] < "\u3000" else "。"
    text = text[0].upper() + text[1:] if opener else text
    return text if sentence.spoken else f"*{text}*"
