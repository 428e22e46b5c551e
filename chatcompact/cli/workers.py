"""Threads and processes for a batch or a long chat. However the command ends, no worker holds it up or outlives it."""

import os
import signal
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from functools import partial
from itertools import chain, pairwise
from typing import TYPE_CHECKING, Any

from chatcompact.errors import ChatCompactError
from chatcompact.pipeline.cores import ONE_CORE, Cores, Item, Result

if TYPE_CHECKING:
    from concurrent.futures import Future, ProcessPoolExecutor

_MOST_PROCESSES = 32
_MOST_CORES_FOR_A_CHAT = 8  # Each loads its own patterns and vocabulary, so more gain nothing.


def in_threads(run: Callable[[Item], Result], items: Sequence[Item], threads: int) -> Iterator[Result]:
    from concurrent.futures import ThreadPoolExecutor

    pool = ThreadPoolExecutor(threads)
    try:
        yield from pool.map(run, items)
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def in_processes(run: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
    with closing(_Pool(min(len(items), os.cpu_count() or 1, _MOST_PROCESSES))) as pool:
        yield from pool.map(run, items)


@contextmanager
def cores_for(chats: int) -> Iterator[Cores]:
    """Those that one chat may use. In a batch, each core has chats of its own."""
    count = min(os.cpu_count() or 1, _MOST_CORES_FOR_A_CHAT)
    if chats > 1 or count == 1:
        yield ONE_CORE
        return
    with closing(_Pool(count - 1)) as pool:
        yield _AllCores(pool, count)


class _Pool:
    """Processes that start when they are first given work."""

    def __init__(self, processes: int) -> None:
        self._processes = processes
        self._executor: ProcessPoolExecutor | None = None
        self._awaited: deque[Future[Any]] = deque()

    @property
    def is_busy(self) -> bool:
        return not all(future.done() for future in self._awaited)

    def map(self, run: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
        """The work starts at once."""
        from concurrent.futures import ProcessPoolExecutor

        self._executor = self._executor or ProcessPoolExecutor(self._processes, initializer=_start_worker)
        # Workers inherit this, so Ctrl-C prints no traceback from one that is still starting.
        on_interrupt = signal.signal(signal.SIGINT, signal.SIG_IGN)
        try:
            with _reporting_deaths():
                # Not `map`, which cancels on the way out: Python 3.11 cannot stop a pool that holds cancelled work.
                self._awaited = deque(self._executor.submit(run, item) for item in items)
        finally:
            signal.signal(signal.SIGINT, on_interrupt)
        return _results(self._awaited)

    def close(self) -> None:
        if self._executor:
            import multiprocessing

            for worker in multiprocessing.active_children():
                worker.terminate()
            self._executor.shutdown()


class _AllCores(Cores):
    """Each gets its part in one lot. A busy caller would be slow to hand out more, since that takes a thread."""

    def __init__(self, pool: _Pool, count: int) -> None:
        self._pool = pool
        self.count = count

    def share(self, work: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
        if self._pool.is_busy:
            return map(work, items)
        own, *others = _lots(items, self.count)
        return chain(map(work, own), chain.from_iterable(self._pool.map(partial(_each, work), others)))

    def hand_off(self, work: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
        return chain.from_iterable(self._pool.map(partial(_each, work), _lots(items, self.count - 1)))


def _lots(items: Sequence[Item], most: int) -> list[Sequence[Item]]:
    count = max(1, min(most, len(items)))
    ends = [number * len(items) // count for number in range(count + 1)]
    return [items[start:stop] for start, stop in pairwise(ends)]


def _each(run: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    return list(map(run, items))


def _results(futures: "deque[Future[Result]]") -> Iterator[Result]:
    with _reporting_deaths():
        while futures:
            yield futures.popleft().result()


@contextmanager
def _reporting_deaths() -> Iterator[None]:
    from concurrent.futures import BrokenExecutor

    try:
        yield
    except BrokenExecutor:
        raise ChatCompactError("a worker was killed, perhaps for lack of memory") from None


def _start_worker() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    import multiprocessing

    parent = multiprocessing.parent_process()
    if parent:
        parent.join()
        os._exit(1)
