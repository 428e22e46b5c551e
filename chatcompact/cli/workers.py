"""Threads and processes for a batch. However the command ends, no worker holds it up or outlives it."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor, ThreadPoolExecutor
from typing import TypeVar

from chatcompact.errors import ChatCompactError

Item = TypeVar("Item")
Result = TypeVar("Result")

_MOST_PROCESSES = 32


def in_threads(run: Callable[[Item], Result], items: Sequence[Item], threads: int) -> Iterator[Result]:
    pool = ThreadPoolExecutor(threads)
    try:
        yield from pool.map(run, items)
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def in_processes(run: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
    with ProcessPoolExecutor(min(len(items), os.cpu_count() or 1, _MOST_PROCESSES), initializer=_serve) as pool:
        try:
            # Workers inherit this, so Ctrl-C prints no traceback from one that is still starting.
            on_interrupt = signal.signal(signal.SIGINT, signal.SIG_IGN)
            try:
                # Not `map`, which cancels on the way out: Python 3.11 cannot stop a pool that holds cancelled work.
                futures = [pool.submit(run, item) for item in items][::-1]
            finally:
                signal.signal(signal.SIGINT, on_interrupt)
            while futures:
                yield futures.pop().result()
        except BrokenExecutor:
            raise ChatCompactError("a worker was killed, perhaps for lack of memory; name fewer chats") from None
        finally:
            for worker in multiprocessing.active_children():
                worker.terminate()


def _serve() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
