"""Threads and processes for a batch or a long chat. However the command ends, no worker holds it up or outlives it.

Other processes only save time: whatever fails in one is done again here, where any error is raised as usual. That is
why this is no `ProcessPoolExecutor`, which waits for ever for a worker that is killed while it sends a result.
"""

import os
import signal
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from functools import partial
from itertools import chain, pairwise
from queue import SimpleQueue
from typing import TYPE_CHECKING, Any

from chatcompact.pipeline.cores import ONE_CORE, Cores, Item, Result

if TYPE_CHECKING:
    from multiprocessing import Process
    from multiprocessing.connection import Connection

_MOST_PROCESSES = 32
_MOST_CORES_FOR_A_CHAT = 8  # Each loads its own patterns and vocabulary, so more gain little.


def in_threads(run: Callable[[Item], Result], items: Sequence[Item], threads: int) -> Iterator[Result]:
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
    """Processes that start when they are first given work. A thread talks to each."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._processes: list[Process] = []
        self._idle: SimpleQueue[Connection] = SimpleQueue()
        self._threads = ThreadPoolExecutor(size)

    @property
    def is_busy(self) -> bool:
        return self._idle.qsize() < len(self._processes)

    def map(self, run: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
        """The work starts at once."""
        if not self._processes:
            self._start()
        if not self._processes:
            return map(run, items)
        return _results(run, deque((item, self._threads.submit(self._ask, run, item)) for item in items))

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        for process in self._processes:
            process.terminate()

    def _start(self) -> None:
        from multiprocessing import Pipe, Process

        # Workers inherit this, so Ctrl-C prints no traceback from one that is still starting.
        on_interrupt = signal.signal(signal.SIGINT, signal.SIG_IGN)
        try:
            with suppress(OSError):  # The machine allows no more processes.
                for _ in range(self._size):
                    ours, theirs = Pipe()
                    with theirs:  # So that its death ends the pipe.
                        process = Process(target=_serve, args=(theirs,), daemon=True)
                        process.start()
                    self._processes.append(process)
                    self._idle.put(ours)
        finally:
            signal.signal(signal.SIGINT, on_interrupt)

    def _ask(self, run: Callable[[Item], Result], item: Item) -> list[Result]:
        """The result, or nothing."""
        pipe = self._idle.get()
        try:
            pipe.send((run, item))
            return list(pipe.recv())
        except (EOFError, OSError):
            return []
        finally:
            self._idle.put(pipe)


class _AllCores(Cores):
    """Each gets its part in one lot. A busy caller would be slow to hand out more, since that takes a thread."""

    def __init__(self, pool: _Pool, count: int) -> None:
        self._pool = pool
        self.count = count

    def share(self, work: Callable[[Item], Result], items: Sequence[Item], least: int) -> Iterator[Result]:
        if len(items) < least or self._pool.is_busy:  # With what was handed off, which may take long.
            return map(work, items)
        own, *others = _lots(items, self.count)
        return chain(map(work, own), self._lot_by_lot(work, others))

    def hand_off(self, work: Callable[[Item], Result], items: Sequence[Item], least: int) -> Iterator[Result]:
        if len(items) < least:
            return map(work, items)
        return self._lot_by_lot(work, _lots(items, self.count - 1))

    def _lot_by_lot(self, work: Callable[[Item], Result], lots: Sequence[Sequence[Item]]) -> Iterator[Result]:
        return chain.from_iterable(self._pool.map(partial(_each, work), lots))


def _lots(items: Sequence[Item], most: int) -> list[Sequence[Item]]:
    count = min(most, len(items))
    ends = [number * len(items) // count for number in range(count + 1)]
    return [items[start:stop] for start, stop in pairwise(ends)]


def _each(run: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    return list(map(run, items))


def _results(run: Callable[[Item], Result], asked: deque[tuple[Item, Future[list[Result]]]]) -> Iterator[Result]:
    while asked:
        item, answer = asked.popleft()
        yield from answer.result() or [run(item)]


def _serve(pipe: "Connection") -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    with suppress(EOFError, OSError):
        while True:
            run, item = pipe.recv()
            answer: list[Any] = []
            with suppress(Exception):
                answer.append(run(item))
            pipe.send(answer)


def _exit_with_parent() -> None:
    import multiprocessing

    parent = multiprocessing.parent_process()
    if parent:
        parent.join()
        os._exit(1)
