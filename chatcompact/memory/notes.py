"""Notes: what is remembered of a stretch of the chat, one fact a line, whoever wrote them."""

import re
from collections.abc import Iterable
from itertools import groupby
from typing import NamedTuple

NOW_LABEL = re.compile(r"^\**(?:now|现在|現在|当前)\**\s*[:：]\**\s*", re.IGNORECASE)


class Line(NamedTuple):
    text: str
    weight: float  # How much it seems to matter, judged from its own chapter alone.
    speaker: str = ""  # Whose words these are. Written notes say that for themselves.
    turn: int = 0  # Lines from one message share a number, and read as one.


class Notes(NamedTuple):
    start: int
    stop: int
    sources: tuple[str, ...]  # The chapters that they come from.
    lines: tuple[Line, ...]
    now: str = ""  # Who is there at the end, where, and wanting what.
    stand_in: bool = False  # Whether the embedded summariser did any of this in a model's place.


def read_lines(text: str, weight: float) -> tuple[tuple[Line, ...], str]:
    """Split written notes into their facts and their closing "Now:" line."""
    lines = [line.strip() for line in text.split("\n") if line.strip()]
    now = ""
    if len(lines) > 1 and (label := NOW_LABEL.match(lines[-1])):
        now = lines.pop()[label.end() :]
    return tuple(Line(line, weight, turn=turn) for turn, line in enumerate(lines)), now


def render(lines: Iterable[Line]) -> str:
    """Name a speaker once for all that is kept of one message."""
    rows = []
    for (speaker, _), group in groupby(lines, lambda line: (line.speaker, line.turn)):
        text = join_sentences(line.text for line in group)
        rows.append(f"{speaker}: {text}" if speaker else text)
    return "\n".join(rows)


def join_sentences(sentences: Iterable[str]) -> str:
    return re.sub("(?<=[。！？]) ", "", " ".join(sentences).replace("* *", " "))
