"""Go through a chat in volumes, which other cores can share, and whose results the next run can read back."""

from collections.abc import Callable, Iterator, Mapping
from itertools import pairwise
from typing import Any

VOLUME_MESSAGES = 100

# Given a name for some work, the work, and what it takes for each volume: its results, which must suit JSON.
VolumeCache = Callable[[str, Callable[[Any], Any], Mapping[range, Any]], Iterator[Any]]


def volumes(start: int, stop: int) -> list[range]:
    """volumes(170, 320) -> 170-200, 200-300, 300-320"""
    ends = [start, *range(start - start % VOLUME_MESSAGES + VOLUME_MESSAGES, stop, VOLUME_MESSAGES), stop]
    return [range(first, end) for first, end in pairwise(ends) if first < end]
