"""Cut story text into sentences, and tell speech from narration in the ways that writers mark them.

    "Pay," he says, "or walk." The gate shuts.    ->    he says, | "Pay, or walk." | The gate shuts.

Who speaks is left to `voices`, unless the text is a script that says so itself. Time is linear in the text.
"""

import re
from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

from chatcompact.text.patterns import regex
from chatcompact.text.person_words import SAYS

_LONGEST_SENTENCE = 400  # Characters. Anything longer has no punctuation to speak of, and is cut at a space.
_LONGEST_SPEECH = 10_000  # Joining copies it, so an endless one would take quadratic time.

_SCRIPT_LABEL = regex(r"\**+([^\W\d_a-z][\w'.-]{0,30}+(?: [^\W\d_a-z][\w'.-]{0,30}+){0,3}+)\**+:\**+ (?=[\"“「『«*])")
_ALL_QUOTED = regex(r'"[^"]*+(?:(?<=[ "])"\S.*)?"')  # The speaker may quote somebody in turn.
# Speech that goes on in the next paragraph is left open. An apostrophe closes nothing.
_QUOTATION = regex(
    r'"[^"”]*+(?:["”]|$)|“[^“”"]*+(?:[”"]|$)|「[^「」]*+(?:」|$)|『[^『』]*+』|«[^«»]*+»|»[^«»]*+«|„[^„“”]*+[“”]'
    r"|‘(?:[^‘’]++|(?<=[a-zA-Z])’|’(?=[a-z]))*+’|'(?<!\w')(?:[^']++|(?<=\w)')*+'"
)
_CLOSERS = "\"”」』»«“’'"
_STOPS = tuple(",.!?…—~-*)，。！？～")
_BEFORE_SPEECH = (*_STOPS, *":：）>]", *_CLOSERS)
_TAG_FOLLOWS = regex(rf"[,.，。]?(?: ?[*（]|\s*$| (?:\w+ )?(?:{SAYS})\b|\w{{1,8}}[说說道问問])|, ")
_DASH_LINE = regex(r"[—–―] ?(\w.*[.!?…])\s*$")
_DASH_TAG = regex(
    r"(?:(?<=[,.!?…]) [—–―] ?| [—–―](?=\w))([^—–―]++)(?:[—–―][.,]?|$)"
    rf"|(?<=[,!?]) ((?:(?:he|she|[A-Z]\w+) (?:{SAYS})|(?:{SAYS}) [A-Z]\w+)\b[^.,]*+[.,])"
)
# Stars or brackets mark an action if they open between sentences; within one they are emphasis or an aside.
_ACTION = regex(
    r"(?:^|(?<=[.!?…~] )|(?<=[.。！？…～])|(?=\*(?:I |我)))"
    r"(?:\*++([^*]{16,}+(?=\*)|(?:I |我)[^*]*+|"
    r"(?!(?i:not?|never|\w+n't)\*)[^*]++(?=\*++(?: [^a-z]|$)))\*++|（([^（）]++)）)"
)
# Starting with the space, not the stop, lets the engine skip ahead to it.
_SENTENCE_GAP = regex(
    r" (?<=[.!?] )(?<!\b[A-Z]\. )(?<!\b[MD]r\. )(?<!\bMrs\. )(?<!\b[MS][st]\. )(?<!\.\. ) *+(?![a-z])"
)
_UNSPACED_SENTENCE = regex(r"(?:[^。！？।]++|(?<![。！？])[。！？]++[”」』）])++[。！？।]*+")
_BARE_TAG = regex(rf"(?:\S+ ){{0,3}}(?:{SAYS})(?: \S+){{0,2}}[.,:]|.{{1,8}}(?:：|[说說道问問][。，])")
_POINTS_BACK = regex(
    r"(?i:(?:(?:and|but|then|so) )?(?:s?he|his|her|its?|they|their)\b)|(?:That|Those)(?: is| was| are|['’]s) [a-z]"
    r"|[他她它]|那是"
)

_Span = tuple[str, bool]  # Some text, and whether it is spoken.


class Sentence(NamedTuple):
    text: str
    spoken: bool
    paragraph: int
    speaker: str  # Who says it, or tells it in the first person. "" if that is not known.

    @property
    def is_tag(self) -> bool:
        """Whether it is a bare "she says abruptly", which means nothing without its speech."""
        if self.spoken:
            return False
        return (self.text[0].islower() and self.text.count(" ") < 4) or bool(_BARE_TAG.fullmatch(self.text))

    @property
    def line(self) -> str:
        """As it stands in notes: speech as it is, and narration between stars."""
        return self.text if self.spoken else f"*{self.text}*"


def sentences(text: str, author: str = "") -> list[Sentence]:
    """Where a text marks its speech, the rest is narration. Where it does not, all but its actions is speech."""
    spans_of: Callable[[str], list[_Span]] = _marked_spans if marks_speech(text) else _unmarked_spans
    found: list[Sentence] = []
    for number, paragraph in enumerate(text.split("\n")):
        if not paragraph:
            continue
        label = _SCRIPT_LABEL.match(paragraph)
        spans = _script_spans(paragraph[label.end() :]) if label else spans_of(paragraph)
        speaker = label[1] if label else author
        for span, spoken in spans:
            for piece in _pieces(span):
                if piece := piece.strip():
                    found.append(Sentence(piece, spoken, number, speaker))
    return found


@lru_cache(maxsize=64)  # Several steps ask it of each message in a chapter.
def marks_speech(text: str) -> bool:
    """Whether a text sets any speech apart, with quotation marks or dashes."""
    for paragraph in text.split("\n"):
        if _DASH_LINE.match(paragraph) or any(map(_is_speech, _QUOTATION.finditer(paragraph))):
            return True
    return False


def leans_back(text: str) -> bool:
    """Whether it opens with a pronoun that only the text before it explains."""
    return bool(_POINTS_BACK.match(text))


def _script_spans(line: str) -> list[_Span]:
    if _ALL_QUOTED.fullmatch(line):
        speech = line[1:-1]
        return [(speech[1:-1] if _ALL_QUOTED.fullmatch(speech) else speech, True)]
    return _marked_spans(line) if marks_speech(line) else _unmarked_spans(line)


def _marked_spans(paragraph: str) -> list[_Span]:
    spans: list[_Span] = []
    if dashed := _DASH_LINE.match(paragraph):
        for index, span in enumerate(_DASH_TAG.split(dashed[1])):
            if span:
                spans.append((span, index % 3 == 0))
        return spans
    end = 0
    for quotation in filter(_is_speech, _QUOTATION.finditer(paragraph)):
        between, speech = paragraph[end : quotation.start()].lstrip(",.，。"), _words_of(quotation)
        if spans and speech[0].islower() and spans[-1][0].endswith(",") and len(spans[-1][0]) < _LONGEST_SPEECH:
            speech = f"{spans.pop()[0]} {speech}"  # Its tag only interrupts it.
        if between:
            spans.append((between, False))
        spans.append((speech, True))
        end = quotation.end()
    if end < len(paragraph):
        spans.append((paragraph[end:].lstrip(",.，。") if end else paragraph, False))
    return spans


def _is_speech(quotation: re.Match[str]) -> bool:
    """A title, a quoted word or the text of a sign is part of the sentence that it stands in."""
    paragraph, start = quotation.string, quotation.start()
    before, words = paragraph[max(0, start - 3) : start].rstrip(), _words_of(quotation)
    if not words or (before and not before.endswith(_BEFORE_SPEECH)):
        return False
    if words.endswith(_STOPS):
        return True
    return not words[0].islower() and bool(_TAG_FOLLOWS.match(paragraph, quotation.end()))


def _words_of(quotation: re.Match[str]) -> str:
    marked = quotation[0]
    return marked[1 : -1 if marked[-1] in _CLOSERS else None].strip()


def _unmarked_spans(paragraph: str) -> list[_Span]:
    if "*" not in paragraph and "（" not in paragraph:
        return [(paragraph, True)]
    return [(span, index % 3 == 0) for index, span in enumerate(_ACTION.split(paragraph)) if span]


def _pieces(span: str) -> list[str]:
    pieces = _SENTENCE_GAP.split(span.replace("*", "").strip(" （）"))
    if not span.isascii():
        pieces = [sentence for piece in pieces for sentence in _UNSPACED_SENTENCE.findall(piece)]
    if len(span) > _LONGEST_SENTENCE:
        pieces = [part for piece in pieces for part in _wrapped(piece)]
    return pieces


def _wrapped(text: str) -> list[str]:
    if len(text) <= _LONGEST_SENTENCE:
        return [text]
    return re.findall(rf".{{1,{_LONGEST_SENTENCE}}}(?:[\s，、；]|$)|.{{{_LONGEST_SENTENCE}}}", text)
