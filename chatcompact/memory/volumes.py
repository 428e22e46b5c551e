"""Go through a chat in volumes, which other cores can share, and whose results the next run can read back."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, TypeVar

T = TypeVar("T")

VOLUME_MESSAGES = 200


class Volume(NamedTuple):
    start: int
    texts: Sequence[str]


# Like `map`, though it may use other processes: the work and its results must pickle.
Spread = Callable[[Callable[[Any], Any], Sequence[Any]], Iterator[Any]]

# Given a name for the work, volumes, and how to do the work on one: its results, which must suit JSON.
VolumeCache = Callable[[str, Sequence[Volume], Callable[[int, Sequence[str]], Any]], Iterator[Any]]


def by_volume(
    volume_cache: VolumeCache, name: str, start: int, texts: Sequence[str], work: Callable[[int, Sequence[str]], T]
) -> Iterator[T]:
    """The results of `work` on each stretch of the texts, whose first is message `start`."""
    volumes = []
    first = start
    while first < start + len(texts):
        stop = first - first % VOLUME_MESSAGES + VOLUME_MESSAGES
        volumes.append(Volume(first, texts[first - start : stop - start]))
        first = stop
    return volume_cache(name, volumes, work)
