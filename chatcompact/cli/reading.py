"""A summary as it looks in a terminal: wrapped, with headings, names and narration set apart. Piped, it is plain."""

import re

from rich.console import Console
from rich.table import Table
from rich.text import Text

from chatcompact.cli.terminal import harmless

_WIDEST = 100  # Longer lines are tiring to read.
_HEADING = re.compile(r"#(?:\d+-\d+|earlier)\b.*|== .* ==|[^*\"“]{1,20}[:：]")
_LABEL = re.compile(r"^[^*\"“:：.。]{1,40}(?:: |：)")
_SECTIONS = ("Cast: ", "人物：", "Now: ", "现在：")


def show_summary(text: str) -> None:
    console = Console(highlight=False)
    for number, block in enumerate(harmless(text).split("\n\n")):
        lines = block.split("\n")
        if number:
            console.print()
        if _HEADING.fullmatch(lines[0]) or lines[0].startswith(_SECTIONS):
            console.print(_heading(lines.pop(0)), width=_WIDEST)
        notes = Table.grid(padding=(0, 1))
        notes.add_column(style="dim")
        notes.add_column(overflow="fold")
        for line in lines:
            notes.add_row(" •", _note(line))
        console.print(notes, width=_WIDEST)


def _heading(line: str) -> Text:
    if not line.startswith(_SECTIONS):
        return Text(line, style="bold")
    heading = Text(line)
    heading.highlight_regex(_LABEL, "bold")
    return heading


def _note(line: str) -> Text:
    note = Text()
    for place, piece in enumerate(re.split(r"\*([^*]+)\*", line)):
        note.append(piece, style="italic" if place % 2 else "")
    label = _LABEL.match(line)
    if label:
        note.stylize("cyan", 0, label.end())
    return note
