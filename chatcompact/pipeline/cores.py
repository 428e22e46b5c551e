"""Where independent pieces of work are done. The library starts no process; the commands bring `cli.workers`."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

Spread = Callable[[Callable[[Any], Any], Sequence[Any], int], Iterator[Any]]  # Either method of `Cores`.


class Cores:
    """Both methods give what `map` would. Where there are more cores, the work and its results must pickle.

    Fewer items than `least` are done by the caller alone, about as soon as another core could start on them.
    """

    count = 1

    def share(self, work: Callable[[Item], Result], items: Sequence[Item], least: int) -> Iterator[Result]:
        """The caller does its part, which is the first."""
        return map(work, items)

    def hand_off(self, work: Callable[[Item], Result], items: Sequence[Item], least: int) -> Iterator[Result]:
        """The others start at once, and leave the caller free for other work."""
        return map(work, items)


ONE_CORE = Cores()
