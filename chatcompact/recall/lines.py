"""What recall brings back, as data, and as the text that stands in front of the user's message.

[Recalled from earlier messages:
#8-15 Lucan Pell gave Ansel his spare goggles.
#10 Teshka: "Wear those whenever the sun is up."
#12 "We leave at the second bell."]
"""

from collections.abc import Sequence
from datetime import date
from itertools import groupby
from typing import NamedTuple

from chatcompact.memory.lines import render
from chatcompact.memory.notes import Note


class RecalledLine(NamedTuple):
    text: str  # A note, or a quotation with its marks.
    speaker: str  # "" unless the chat shows whose words they are.
    numbers: tuple[int, int] | None  # Its first and last message as SillyTavern numbers them. None if it is carried.
    sent: date | None = None  # Only in a chat about real life, and for a question about time.


class Recalled(NamedTuple):
    text: str  # What goes in front of the user's message.
    tokens: int
    lines: tuple[RecalledLine, ...] = ()  # In the story's order.


def recall_text(lines: Sequence[RecalledLine], *, in_chinese: bool) -> str:
    heading = "回忆前文：" if in_chinese else "Recalled from earlier messages:"
    return f"[{heading}{rows(lines)}]\n\n"


def rows(lines: Sequence[RecalledLine]) -> str:
    """Each after a line break. As in memory, what one named speaker says in one message shares a row."""
    text = ""
    for label, group in groupby(lines, _label):
        said = render(Note(line.text, 0, line.speaker, message=0) for line in group)
        text += "".join(f"\n{label} {row}" for row in said.split("\n"))
    return text


def _label(line: RecalledLine) -> str:
    if not line.numbers:
        return "#earlier"
    first, last = line.numbers
    if line.sent:
        return f"(sent {line.sent})"
    return f"#{first}" if first == last else f"#{first}-{last}"
