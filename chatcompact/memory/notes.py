"""Notes: what is remembered of a stretch of the chat, one fact a line, whoever wrote them."""

import re
from typing import NamedTuple

NOW_LABEL = re.compile(r"^\**(?:now|现在|現在|当前)\**\s*[:：]\**\s*", re.IGNORECASE)


class Note(NamedTuple):
    text: str
    weight: float  # How much it seems to matter, judged from its own chapter alone.
    speaker: str = ""  # Whose words these are, if that is known. Written notes say it for themselves.
    message: int | None = None  # The index of the message that it is quoted from. None if it was written.


class Scene(NamedTuple):
    start: int
    stop: int
    sources: tuple[str, ...]  # The chapters that they come from.
    notes: tuple[Note, ...]
    now: str = ""  # Who is there at the end, where, and wanting what.
    stand_in: bool = False  # Whether the embedded summariser did any of this in a model's place.
    cast: tuple[str, ...] = ()  # Who is there, the most prominent first.


def read_lines(text: str, weight: float) -> tuple[tuple[Note, ...], str]:
    """Split written notes into their facts and their closing "Now:" line."""
    lines = [line.strip() for line in text.split("\n") if line.strip()]
    now = ""
    if len(lines) > 1 and (label := NOW_LABEL.match(lines[-1])):
        now = lines.pop()[label.end() :]
    return tuple(Note(line, weight) for line in lines), now
