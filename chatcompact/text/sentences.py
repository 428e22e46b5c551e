"""Cut story text into sentences, and tell speech from narration in the ways that role-players mark them."""

import re
from typing import NamedTuple

_LONGEST_SENTENCE = 400  # Characters. Anything longer has no punctuation to speak of, and is cut at a space.
_LONGEST_SPEECH = 10_000  # Joining copies it, so an endless one would take quadratic time.

# A line of a script: a name, then a quotation that is the whole line, or else the start of one or of an action.
_SCRIPT_LINE = re.compile(
    r"\**+([A-Z][\w'.-]*+(?: [A-Z][\w'.-]*+){0,2}+|\w{2,4}(?=：))\**+(?::\**+ |：)(?:\"([^\"]*+)\"$|(?=[\"“「*]))"
)
# A quotation is speech if it ends as speech does; a title or a quoted word is part of its sentence.
_SPEECH = re.compile(r'["“「]([^"“”「」]*+(?<=[,.!?…—~\-*)，。！？～]))["”」]')
# Stars or brackets mark an action if they open between sentences; within one they are emphasis or an aside.
_ACTION = re.compile(
    r"(?:^|(?<=[.!?…~] )|(?<=[.。！？…～])|(?=\*(?:I |我)))"
    r"(?:\*++([^*]{16,}+(?=\*)|(?:I |我)[^*]*+|"
    r"(?!(?i:not?|never|\w+n't)\*)[^*]++(?=\*++(?: [^a-z]|$)))\*++|（([^（）]++)）)"
)
# Starting with the space, not the stop, lets the engine skip ahead to it.
_SENTENCE_GAP = re.compile(
    r" (?<=[.!?] )(?<!\b[A-Z]\. )(?<!\b[MD]r\. )(?<!\bMrs\. )(?<!\b[MS][st]\. )(?<!\.\. ) *+(?![a-z])"
)
_UNSPACED_SENTENCE = re.compile(r"(?:[^。！？।]++|(?<![。！？])[。！？]++[”」』）])++[。！？।]*+")


class Sentence(NamedTuple):
    text: str
    spoken: bool
    paragraph: int
    speaker: str

    @property
    def is_tag(self) -> bool:
        """Whether it is a bare "she says abruptly", which means nothing without its speech."""
        return not self.spoken and self.text[0].islower() and self.text.count(" ") < 4

    @property
    def line(self) -> str:
        """As it stands in notes: speech as it is, and narration between stars."""
        return self.text if self.spoken else f"*{self.text}*"


def sentences(text: str, author: str = "") -> list[Sentence]:
    """The speaker is the author, unless the text is a script that names its own."""
    spans_of = _quoted_spans if _SPEECH.search(text) else _starred_spans
    found: list[Sentence] = []
    for number, paragraph in enumerate(text.split("\n")):
        if label := _SCRIPT_LINE.match(paragraph):
            speaker, spans = label[1], [(label[2], True)] if label[2] else spans_of(paragraph[label.end() :])
        else:
            speaker, spans = author, spans_of(paragraph) if paragraph else []
        for span, spoken in spans:
            for piece in _pieces(span):
                if piece := piece.strip():
                    found.append(Sentence(piece, spoken, number, speaker))
    return found


def without_speech(text: str) -> str:
    return _SPEECH.sub("\n", text)


def _pieces(span: str) -> list[str]:
    pieces = _SENTENCE_GAP.split(span.replace("*", "").strip(" （）"))
    if not span.isascii():
        pieces = [sentence for piece in pieces for sentence in _UNSPACED_SENTENCE.findall(piece)]
    if len(span) > _LONGEST_SENTENCE:
        pieces = [part for piece in pieces for part in (_wrapped(piece) if len(piece) > _LONGEST_SENTENCE else [piece])]
    return pieces


def _quoted_spans(paragraph: str) -> list[tuple[str, bool]]:
    """In "Pay," he says, "or walk." the two halves of the speech are one sentence."""
    spans: list[tuple[str, bool]] = []
    for index, span in enumerate(_SPEECH.split(paragraph)):
        spoken = index % 2 == 1
        if spoken and index > 1 and span[:1].islower() and _runs_on(spans[-2][0]):
            spans[-2] = (f"{spans[-2][0]} {span}", True)
            spans.append(spans.pop(-2))
        else:
            spans.append((span, spoken))
    return spans


def _runs_on(speech: str) -> bool:
    return speech.endswith(",") and len(speech) < _LONGEST_SPEECH


def _starred_spans(paragraph: str) -> list[tuple[str, bool]]:
    if "*" not in paragraph and "（" not in paragraph:
        return [(paragraph, True)]
    return [(span, index % 3 == 0) for index, span in enumerate(_ACTION.split(paragraph)) if span]


def _wrapped(text: str) -> list[str]:
    return re.findall(rf".{{1,{_LONGEST_SENTENCE}}}(?:[\s，、；]|$)|.{{{_LONGEST_SENTENCE}}}", text)
