"""Choose which scenes a model should merge into arcs, so that a block fills its allowance.

Groups end where a hash says, like chapters, and the size of every arc but the last follows from its group alone. So
an edit or a new budget finds most of its arcs already paid for.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple
from zlib import crc32

from chatcompact.memory.lines import render
from chatcompact.memory.notes import Scene
from chatcompact.tokens import Count, rough_tokens

_GROUP_SIZES = (3, 7)
_SHRINK = 0.4
_ARC_TOKENS = (120, 1200)
_TOLERANCE = 1.1  # A block this little over its allowance drops a few notes instead, which is free.


class Merge(NamedTuple):
    start: int
    stop: int
    allowance_tokens: int  # As `rough_tokens` counts, so that every chat model shares the arc.


def next_merges(scenes: Sequence[Scene], allowance_tokens: int, count: Count) -> list[Merge]:
    """The oldest groups, as many as it takes to fit. None if the block fits or cannot shrink."""
    size = _size(scenes, rough_tokens)
    allowance = allowance_tokens * size // max(1, _size(scenes, count))
    least, most = _ARC_TOKENS
    merges = []
    for start, stop in _groups(scenes):
        if size <= allowance * _TOLERANCE:
            break
        before = _size(scenes[start:stop], rough_tokens)
        to_measure = round(before - (size - allowance), -1)  # What would just make the block fit.
        after = to_measure if stop - start == len(scenes) else min(most, int(before * _SHRINK))
        if to_measure > after + allowance * (_TOLERANCE - 1):
            after = to_measure
        after = max(least, after)
        if stop - start > 1 and after < before:
            merges.append(Merge(start, stop, after))
            size -= before - after
    return merges


def refilled(
    scenes: Sequence[Scene], groups: dict[Scene, list[Scene]], allowance_tokens: int, count: Count
) -> list[Scene]:
    """Undo the newest merges where the model wrote so little that their `groups` come nearer to the allowance."""
    filled = list(scenes)
    size = _size(scenes, count)
    for place in reversed(range(len(scenes))):
        if scenes[place] in groups:
            group = groups[scenes[place]]
            undone = size + _size(group, count) - _size([scenes[place]], count)
            # Room left empty loses all that it could hold, while an excess loses only the least useful notes.
            if undone - allowance_tokens < 2 * (allowance_tokens - size):
                filled[place : place + 1], size = group, undone
    return filled


def _groups(scenes: Sequence[Scene]) -> Iterator[tuple[int, int]]:
    smallest, largest = _GROUP_SIZES
    start = 0
    for stop, last in enumerate(scenes, 1):
        ends_group = stop - start >= smallest and crc32("".join(last.sources).encode()) % 3 == 0
        if ends_group or stop - start == largest or stop == len(scenes):
            yield start, stop
            start = stop


def _size(scenes: Sequence[Scene], count: Count) -> int:
    return sum(count(render(scene.notes)) for scene in scenes)
