"""Choose which notes a model should merge into arcs, so that a block fits its allowance.

Groups end where a hash says, like chapters, so an edit or a new budget finds most of its arcs already paid for.
"""

from collections.abc import Sequence
from zlib import crc32

from chatcompact.memory.lines import render
from chatcompact.memory.notes import Scene
from chatcompact.tokens import Count, rough_tokens

_GROUP_SIZES = (3, 7)
_SHRINK = 0.4
_ARC_TOKENS = (120, 800)
_TOLERANCE = 1.25  # A block this little over its allowance sheds a few lines, which is free.


def next_merges(notes: Sequence[Scene], allowance_tokens: int, count: Count) -> list[range]:
    """The oldest groups, as many as it takes to fit. No group if the block fits or cannot shrink."""
    # Arcs are sized without a tokenizer, so that every budget and chat model shares them.
    excess = _size(notes) * (
        1 - allowance_tokens * _TOLERANCE / max(1, sum(count(render(some.notes)) for some in notes))
    )
    merges = []
    start = 0
    smallest, largest = _GROUP_SIZES
    for stop, last in enumerate(notes, 1):
        length = stop - start
        if length == largest or stop == len(notes) or (length >= smallest and _ends_group(last)):
            group = notes[start:stop]
            saving = _size(group) - arc_allowance(group)
            if excess > 0 and length > 1 and saving > 0:
                merges.append(range(start, stop))
                excess -= saving
            start = stop
    return merges


def arc_allowance(group: Sequence[Scene]) -> int:
    least, most = _ARC_TOKENS
    return min(most, max(least, int(_size(group) * _SHRINK)))


def _ends_group(notes: Scene) -> bool:
    return crc32("".join(notes.sources).encode()) % 3 == 0


def _size(notes: Sequence[Scene]) -> int:
    return sum(rough_tokens(render(some.notes)) for some in notes)
