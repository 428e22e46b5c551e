"""Go through a chat in volumes, so that a new process can read back what the last one worked out for each."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, TypeVar

T = TypeVar("T")

# Given a name for the work, a volume's start and texts, and how to do the work: its result, which must suit JSON.
VolumeCache = Callable[[str, int, Sequence[str], Callable[[], Any]], Any]

VOLUME_MESSAGES = 200


def by_volume(
    volume_cache: VolumeCache, name: str, start: int, texts: Sequence[str], work: Callable[[int, Sequence[str]], T]
) -> Iterator[T]:
    """The results of `work` on each stretch of the texts, whose first is message `start`. Whole volumes are shelved."""
    first = start
    while first < start + len(texts):
        stop = first - first % VOLUME_MESSAGES + VOLUME_MESSAGES
        some = texts[first - start : stop - start]
        whole = len(some) == VOLUME_MESSAGES
        yield volume_cache(name, first, some, partial(work, first, some)) if whole else work(first, some)
        first = stop
