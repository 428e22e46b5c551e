"""A cache for reports and dry runs: it reads another, and keeps what is written to itself, in memory."""

from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext

from chatcompact.store.base import Kind, Store


class ScratchStore:
    def __init__(self, store: Store) -> None:
        self.location = store.location
        self._store = store
        self.written: dict[str, bytes] = {}

    def read(self, key: str) -> bytes | None:
        return self.written.get(key) or self._store.read(key)

    def write(self, key: str, body: bytes) -> None:
        self.written[key] = body

    def delete(self, key: str) -> None:
        self.written.pop(key, None)

    def touch(self, keys: Iterable[str]) -> None:
        """Nothing expires here."""

    def sizes(self, kind: Kind) -> Iterator[tuple[str, int]]:
        return self._store.sizes(kind)

    def lock(self, key: str) -> AbstractContextManager[object]:
        return nullcontext()

    def path(self, key: str) -> None:
        return None

    def sweep(self) -> None:
        """It leaves nothing behind."""
