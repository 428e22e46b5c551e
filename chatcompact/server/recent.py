"""The `Compactor` for each of the keys used last. They are kept, since a warm one does only what is new."""

import threading
from collections.abc import Callable, Hashable, Iterator
from typing import Generic, TypeVar

from chatcompact.compactor import Compactor

Key = TypeVar("Key", bound=Hashable)


class RecentCompactors(Generic[Key]):
    """Thread-safe. One that is let go is closed, so it orders no more notes."""

    def __init__(self, make: Callable[[Key], Compactor], *, most: int = 4) -> None:
        self._make = make
        self._most = most
        self._kept: dict[Key, Compactor] = {}  # The most recently used comes last.
        self._lock = threading.Lock()

    def get(self, key: Key) -> Compactor:
        with self._lock:
            self._kept[key] = self._kept.pop(key) if key in self._kept else self._make(key)
            if len(self._kept) > self._most:
                self._kept.pop(next(iter(self._kept))).close()
            return self._kept[key]

    def forget(self, key: Key) -> None:
        with self._lock:
            if key in self._kept:
                self._kept.pop(key).close()

    def __iter__(self) -> Iterator[Compactor]:
        with self._lock:
            return iter(list(self._kept.values()))
