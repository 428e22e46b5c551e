"""What is remembered, as data: notes, the scenes that hold them, and memory. `rendering` turns it into text."""

import re
from dataclasses import dataclass, field
from typing import NamedTuple

CARRIED = -1  # Stands for the whole of an earlier chat, as if that were one message before the first.
KEY_MARK = "!"  # A model puts it before the notes that matter most.
_KEY_WEIGHT = 4
NOW_LABEL = re.compile(r"^\**(?:now|现在|現在|当前)\**\s*[:：]\**\s*", re.IGNORECASE)


class Note(NamedTuple):
    text: str
    weight: float  # How much it seems to matter, judged from its own chapter alone.
    speaker: str = ""  # Whose words these are, if that is known. Written notes say it for themselves.
    message: int | None = None  # The index of the message that it is quoted from. None if it was written.


class Scene(NamedTuple):
    """The notes on a run of messages."""

    start: int
    stop: int
    sources: tuple[str, ...]  # The chapters that they come from. The user's own notes have none.
    notes: tuple[Note, ...]
    now: str = ""  # Who is there at the end, where, and wanting what.
    stand_in: bool = False  # Whether the offline summariser did any of this in a model's place.
    cast: tuple[str, ...] = ()  # Who is there, the most prominent first.
    numbers: tuple[int, int] | None = None  # Its first and last message as SillyTavern numbers them, unless carried.

    @property
    def is_correction(self) -> bool:
        return not self.sources


@dataclass(frozen=True, kw_only=True)
class Memory:
    pins: dict[str, str] = field(default_factory=dict)  # By id.
    carried: tuple[Scene, ...] = ()  # From the chat that this one continues.
    scenes: tuple[Scene, ...] = ()
    now: str = ""


def written_notes(text: str, weight: float, *, has_marks: bool = False) -> tuple[tuple[Note, ...], str]:
    """Split what a model or a user wrote into its facts and its closing "Now:" line."""
    lines = [line.strip() for line in text.split("\n") if line.strip()]
    now = ""
    label = NOW_LABEL.match(lines[-1]) if len(lines) > 1 else None
    if label:
        now = lines.pop()[label.end() :]
    notes = []
    for line in lines:
        fact = line.removeprefix(KEY_MARK).removeprefix("！").lstrip() if has_marks else line
        if fact:
            notes.append(Note(fact, weight if fact == line else weight + _KEY_WEIGHT))
    return tuple(notes), now
