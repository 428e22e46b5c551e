"""Where pins and corrections are kept: one entry for every chat's, so that looking for them is one read.

It is written under a lock, so that edits made at the same time all survive, and twice, so that damage loses nothing.
"""

from collections.abc import Callable
from dataclasses import asdict, replace
from typing import Any, Literal

import orjson

from chatcompact.errors import CacheError
from chatcompact.pipeline.edits import Edit, Edits, Removal
from chatcompact.pipeline.identity import Branch
from chatcompact.store.base import Store, key_for

_KEY = key_for("user", "edits")
_COPY_KEY = key_for("user", "edits", "copy")


class EditBook:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._last: tuple[bytes | None, Edits] = b"", Edits()

    def read(self) -> Edits:
        """The same object for as long as nothing changes."""
        last, body = self._last, self._store.read(_KEY)
        if body != last[0]:
            last = self._last = body, self._parsed(body)
        return last[1]

    def change(self, change: Callable[[Edits], Edits], *, redraft: bool = True) -> None:
        """With `redraft`, every `Compactor` on this cache builds its memory again on its next call."""
        with self._store.lock(_KEY):
            edits = self._parsed(self._store.read(_KEY))
            revision = edits.revision + 1 if redraft else edits.revision
            self._write(orjson.dumps(asdict(replace(change(edits), revision=revision))))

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
            self._write(b"{}")
            return "discarded"

    def _parsed(self, body: bytes | None) -> Edits:
        if body is None and self._is_damaged():
            raise self._damage()
        fields = orjson.loads(body or b"{}")
        return Edits(
            entries=[_edit(entry) for entry in fields.get("entries", [])],
            removals=[_removal(**removal) for removal in fields.get("removals", [])],
            unpinned=fields.get("unpinned", []),
            revision=fields.get("revision", 0),
        )

    def _is_damaged(self) -> bool:
        """A damaged entry reads as an absent one, and only a listing tells them apart."""
        return any(self._store.sizes("user")) and self._store.read(_KEY) is None

    def _write(self, body: bytes) -> None:
        self._store.write(_KEY, body)
        self._store.write(_COPY_KEY, body)

    def _damage(self) -> CacheError:
        advice = "restore the cache from a backup, or give them up with `chatcompact cache prune --discard-damaged`"
        if self._store.read(_COPY_KEY):
            advice = "`chatcompact cache prune` restores them from their copy"
        return CacheError(f"the pins and corrections in the cache at {self._store.location} are damaged; {advice}")


def _edit(entry: dict[str, Any]) -> Edit:
    if "anchor" in entry:  # As 0.1.0 wrote it.
        id, text, path = entry.pop("id"), entry.pop("text"), entry.pop("path")
        covers = "unknown" if entry["covers"] else ""
        return Edit(id=id, text=text, covers=covers, made_in=Branch(path, ()), former=entry)
    return Edit(made_in=_branch(**entry.pop("made_in")), **entry)


def _removal(id: str, branch: dict[str, Any], others: list[dict[str, Any]], export: str = "") -> Removal:
    return Removal(id=id, branch=_branch(**branch), others=[_branch(**other) for other in others], export=export)


def _branch(path: str | None, replies: list[str]) -> Branch:
    return Branch(path, tuple(replies))
