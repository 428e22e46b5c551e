"""Where pins and corrections are kept: one entry for every chat's, so that looking for them is one read.

It is written under a lock, so that edits made at the same time all survive, and twice, so that damage loses nothing.
"""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace
from typing import Literal

import orjson

from chatcompact.errors import CacheError
from chatcompact.memory.edits import Edit
from chatcompact.store.base import Store, key_for

_KEY = key_for("user", "edits")
_COPY_KEY = key_for("user", "edits", "copy")


@dataclass(frozen=True, kw_only=True)
class Edits:
    entries: list[Edit] = field(default_factory=list)  # Oldest first.
    unpinned: list[str] = field(default_factory=list)  # The ids of removed pins, which a chat file may still carry.
    revision: int = 0

    def adding(self, edit: Edit) -> "Edits":
        return replace(self, entries=[*self.entries, edit])

    def without(self, ids: Collection[str]) -> "Edits":
        return replace(self, entries=[edit for edit in self.entries if edit.id not in ids])


class EditBook:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._last: tuple[bytes | None, Edits] = b"", Edits()

    def read(self) -> Edits:
        """The same object for as long as nothing changes."""
        last = self._last
        if (body := self._store.read(_KEY)) != last[0]:
            if body is None and self._is_damaged():
                raise self._damage()
            last = self._last = body, _parse(body)
        return last[1]

    def change(self, change: Callable[[Edits], Edits]) -> None:
        """Every `Compactor` on this cache drafts its memory again on its next call."""
        with self._store.lock(_KEY):
            if (body := self._store.read(_KEY)) is None and self._is_damaged():
                raise self._damage()
            edits = _parse(body)
            self._write(orjson.dumps(replace(change(edits), revision=edits.revision + 1)))

    def _is_damaged(self) -> bool:
        """A damaged entry reads as an absent one, and only a listing tells them apart."""
        return any(self._store.sizes("user")) and self._store.read(_KEY) is None

    def mend(self, *, discard: bool = False) -> Literal["restored", "discarded"] | None:
        """Restore either copy from the other. If both are damaged, `discard` starts again with no edits."""
        with self._store.lock(_KEY):
            body, copy = self._store.read(_KEY), self._store.read(_COPY_KEY)
            if body != copy:
                self._write(body or copy or b"")
                return "restored"
            if not self._is_damaged():
                return None
            if not discard:
                raise self._damage()
            self._write(orjson.dumps(Edits()))
            return "discarded"

    def _write(self, body: bytes) -> None:
        self._store.write(_KEY, body)
        self._store.write(_COPY_KEY, body)

    def _damage(self) -> CacheError:
        advice = (
            "`chatcompact cache prune` restores them from their copy"
            if self._store.read(_COPY_KEY)
            else "restore the cache from a backup, or give them up with `chatcompact cache prune --discard-damaged`"
        )
        return CacheError(f"the pins and corrections in the cache at {self._store.location} are damaged; {advice}")


def _parse(body: bytes | None) -> Edits:
    fields = orjson.loads(body or b"{}")
    return Edits(**fields | {"entries": [Edit(**entry) for entry in fields.get("entries", [])]})
