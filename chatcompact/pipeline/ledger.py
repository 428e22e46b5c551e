"""The record of one call: which summaries it made, found or lacked, and which entries it used."""

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from pathlib import Path

from chatcompact.results import StandIn, Work
from chatcompact.store.base import Store, file_key, key_for
from chatcompact.store.manifests import ChatState, record


class Ledger:
    def __init__(self, store: Store, chat: Callable[[], ChatState], position: Callable[[int], int]) -> None:
        self.work = Work()
        self.new_files: set[str] = set()  # The slots whose file this call has changed.
        self._store = store
        self._describe_chat = chat
        self._position = position
        self._entries: dict[str, list[str]] = {}
        self._latest: dict[str, list[str]] = {}
        self._edits: set[str] = set()

    @cached_property
    def chat(self) -> ChatState:
        return self._describe_chat()

    def use(self, key: str, sources: Sequence[str]) -> None:
        self._entries[key] = list(sources)

    def use_edits(self, ids: Iterable[str]) -> None:
        self._edits.update(ids)

    def replace(self, slot: str, keys: list[str]) -> None:
        """Keep these entries only until the slot is filled again, so that they do not pile up turn by turn."""
        for key in set(self._latest.get(slot, ())).difference(keys):  # These never reached the manifest.
            self._store.delete(key)
        self._latest[slot] = keys

    def file(self, slot: str, body: bytes, suffix: str) -> Path | None:
        key = file_key(key_for("files", self.chat.key, slot), body, suffix)
        if self._store.read(key) != body:
            self._store.write(key, body)
            self.new_files.add(slot)
        self.replace(slot, [key])
        return self._store.path(key)

    def stand_in(self, start: int, stop: int, reason: str, *, rejected: bool) -> None:
        self.work.stand_ins.append(StandIn(self._position(start), self._position(stop - 1), reason, rejected))

    def save(self) -> None:
        """Write to the chat's manifest, if there is anything new to write."""
        if self._entries or self._latest or self._edits:
            record(self._store, self.chat, self._entries, self._latest, self._edits)
            self._entries, self._latest, self._edits = {}, {}, set()
