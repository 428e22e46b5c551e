"""Threads and processes for a batch or a long chat. However the command ends, no worker holds it up or outlives it."""

import os
import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Self, TypeVar

from chatcompact.errors import ChatCompactError

if TYPE_CHECKING:
    from concurrent.futures import ProcessPoolExecutor

Item = TypeVar("Item")
Result = TypeVar("Result")

_MOST_PROCESSES = 32
_LEAST_PIECES = 4  # Fewer pieces of one chat are done about as soon as processes could start.


def in_threads(run: Callable[[Item], Result], items: Sequence[Item], threads: int) -> Iterator[Result]:
    from concurrent.futures import ThreadPoolExecutor

    pool = ThreadPoolExecutor(threads)
    try:
        yield from pool.map(run, items)
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


class Cores:
    """A process for each core, started when there is first enough to do."""

    def __init__(self) -> None:
        self._pool: ProcessPoolExecutor | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._pool:
            import multiprocessing

            for worker in multiprocessing.active_children():
                worker.terminate()
            self._pool.shutdown()

    def spread(self, run: Callable[[Item], Result], pieces: Sequence[Item]) -> Iterator[Result]:
        """For the pieces of one chat."""
        if len(pieces) < _LEAST_PIECES or os.cpu_count() == 1:
            return map(run, pieces)
        return self.map(run, pieces)

    def map(self, run: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
        from concurrent.futures import BrokenExecutor, ProcessPoolExecutor

        processes = min(len(items), os.cpu_count() or 1, _MOST_PROCESSES)
        self._pool = self._pool or ProcessPoolExecutor(processes, initializer=_start_worker)
        try:
            # Workers inherit this, so Ctrl-C prints no traceback from one that is still starting.
            on_interrupt = signal.signal(signal.SIGINT, signal.SIG_IGN)
            try:
                # Not `map`, which cancels on the way out: Python 3.11 cannot stop a pool that holds cancelled work.
                futures = [self._pool.submit(run, item) for item in items][::-1]
            finally:
                signal.signal(signal.SIGINT, on_interrupt)
            while futures:
                yield futures.pop().result()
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
