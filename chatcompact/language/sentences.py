"""Cut story text into sentences, and tell speech from narration in the ways that role-players mark them."""

import re
from collections.abc import Iterator
from typing import NamedTuple

_LONGEST_SENTENCE = 400  # Characters. Anything longer has no punctuation to speak of, and is cut at a space.

_SCRIPT_LINE = re.compile(r"\**([A-Z][\w'.-]*(?: [A-Z][\w'.-]*){0,2})\**:\** (?=[\"“*])|(\w{2,4})：(?=[“「])")
# A quotation is speech if it ends as speech does; a title or a quoted word is part of its sentence.
_SPEECH = re.compile(r'["“「]([^"“”「」]*+(?<=[,.!?…—~\-*)，。！？～]))["”」]')
# Stars or brackets mark an action if they open between sentences; within one they are emphasis or an aside.
_ACTION = re.compile(
    r"(?:^|(?<=[.!?…~] )|(?<=[.。！？…～])|(?=\*(?:I |我)))"
    r"(?:\*++([^*]{16,}+(?=\*)|(?:I |我)[^*]*+|[^*]++(?=\*++(?: [^a-z]|$)))\*++|（([^（）]++)）)"
)
_SENTENCE_END = re.compile(
    r"(?<=[.!?])(?<!\b[A-Z]\.)(?<!\b[MD]r\.)(?<!\bMrs\.)(?<!\b[MS][st]\.)(?<!\.\.) ++(?![a-z])"
    r"|(?<=[。！？।])(?![。！？”」』）])"
)


class Sentence(NamedTuple):
    text: str
    spoken: bool
    paragraph: int
    speaker: str


def sentences(text: str, author: str) -> Iterator[Sentence]:
    """The speaker is the author, unless the text is a script that names its own."""
    quoted = bool(_SPEECH.search(text))
    for number, paragraph in enumerate(text.split("\n")):
        speaker = author
        if label := _SCRIPT_LINE.match(paragraph):
            speaker, paragraph = label[1] or label[2], paragraph[label.end() :]
        for span, spoken in _quoted_spans(paragraph) if quoted else _starred_spans(paragraph):
            for piece in _SENTENCE_END.split(span.replace("*", "").strip(" （）")):
                for part in [piece] if len(piece) <= _LONGEST_SENTENCE else _wrapped(piece):
                    if part := part.strip():
                        yield Sentence(part, spoken, number, speaker)


def _quoted_spans(paragraph: str) -> list[tuple[str, bool]]:
    """In "Pay," he says, "or walk." the two halves of the speech are one sentence."""
    spans: list[tuple[str, bool]] = []
    for index, span in enumerate(_SPEECH.split(paragraph)):
        spoken = index % 2 == 1
        if spoken and index > 1 and span[:1].islower() and spans[-2][0].endswith(","):
            spans[-2] = (f"{spans[-2][0]} {span}", True)
            spans.append(spans.pop(-2))
        else:
            spans.append((span, spoken))
    return spans


def _starred_spans(paragraph: str) -> list[tuple[str, bool]]:
    if "*" not in paragraph and "（" not in paragraph:
        return [(paragraph, True)]
    return [(span, index % 3 == 0) for index, span in enumerate(_ACTION.split(paragraph)) if span]


def _wrapped(text: str) -> list[str]:
    return re.findall(rf".{{1,{_LONGEST_SENTENCE}}}(?:[\s，、；]|$)|.{{{_LONGEST_SENTENCE}}}", text)
