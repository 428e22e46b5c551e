"""Notes as lines of text. A line that starts with "Name:" claims its words for that name."""

import re
from collections.abc import Iterable
from itertools import groupby

from chatcompact.memory.notes import Note


def render(notes: Iterable[Note]) -> str:
    """A written note has a line to itself. A speaker is named once for all that is kept of one message."""
    lines: list[str] = []
    for (speaker, message), group in groupby(notes, lambda note: (note.speaker, note.message)):
        if message is None:
            lines += (note.text for note in group)
        else:
            text = join_sentences(note.text for note in group)
            lines.append(f"{speaker}: {text}" if speaker else text)
    return "\n".join(lines)


def join_sentences(sentences: Iterable[str]) -> str:
    return re.sub("(?<=[。！？]) ", "", " ".join(sentences).replace("* *", " "))
