"""The record of one call: which summaries it made, found or lacked, and which entries it used."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from chatcompact.store.base import Store, file_key, key_for
from chatcompact.store.manifests import ChatState, record
from chatcompact.summarizers.request import Request


@dataclass(frozen=True)
class StandIn:
    """Messages for which the embedded summariser stood in for the model."""

    first: int
    last: int
    reason: str
    rejected: bool  # The model is not asked again without `retry`.


@dataclass(kw_only=True)
class Work:
    summarizer_calls: int = 0  # Summaries made, by either summariser.
    cache_hits: int = 0
    stand_ins: list[StandIn] = field(default_factory=list)
    unsent: dict[str, Request] = field(default_factory=dict)  # What a dry run would have asked the model, by key.
    stored: dict[str, Request] = field(default_factory=dict)  # What the model had been paid for already, by key.
    notices: list[str] = field(default_factory=list)  # On pins and corrections that have lost their place.


class Ledger:
    def __init__(self, store: Store, chat: Callable[[], ChatState], position: Callable[[int], int]) -> None:
        self.work = Work()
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

    def keys_of(self, sources: Sequence[str]) -> list[str]:
        """The entries for these chapters that have been used since the last save."""
        return [key for key, used in self._entries.items() if used == list(sources)]

    def use_edits(self, ids: Iterable[str]) -> None:
        self._edits.update(ids)

    def replace(self, slot: str, keys: list[str]) -> None:
        """Keep these entries only until the slot is filled again, so that they do not pile up turn by turn."""
        for key in set(self._latest.get(slot, ())).difference(keys):  # These never reached the manifest.
            self._store.delete(key)
        self._latest[slot] = keys

    def file(self, slot: str, body: bytes, suffix: str) -> Path | None:
        key = file_key(key_for("files", self.chat.key, slot), body, suffix)
        self._store.write(key, body)
        self.replace(slot, [key])
        return self._store.path(key)

    def stand_in(self, start: int, stop: int, reason: str, *, rejected: bool) -> None:
        self.work.stand_ins.append(StandIn(self._position(start), self._position(stop - 1), reason, rejected))

    def save(self) -> None:
        """Write to the chat's manifest, if there is anything new to write."""
        if self._entries or self._latest or self._edits:
            record(self._store, self.chat, self._entries, self._latest, self._edits)
            self._entries, self._latest, self._edits = {}, {}, set()
