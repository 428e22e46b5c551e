"""Fit notes into an allowance by shedding their least useful lines. This is how the embedded summariser merges."""

from collections.abc import Sequence

from chatcompact.memory.notes import Notes, render
from chatcompact.tokens import Count

VERSION = 1  # Part of every key: raise it when the choice of lines changes.
WRITTEN_WEIGHT = 1.0


def shed(notes: Sequence[Notes], allowance_tokens: int, count: Count) -> list[Notes]:
    """What is left of each of the notes. Together, a line break after each, they fit the allowance."""
    ranked = sorted(((-line.weight, i, j) for i, some in enumerate(notes) for j, line in enumerate(some.lines)))
    kept = set()
    for _, i, j in ranked[:2000]:
        size = count(render([notes[i].lines[j]])) + 1
        if size <= allowance_tokens:
            allowance_tokens -= size
            kept.add((i, j))
    return [
        some._replace(lines=tuple(line for j, line in enumerate(some.lines) if (i, j) in kept))
        for i, some in enumerate(notes)
    ]
