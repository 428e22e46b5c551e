"""The known states of each chat, with every entry that they have used, so that prune and forget can find those.

One manifest holds the branches that have the same file name and first reply. A state replaces those that it continues.
"""

from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import orjson

from chatcompact.memory.volumes import VOLUME_MESSAGES
from chatcompact.pipeline.cores import ONE_CORE, Spread
from chatcompact.pipeline.identity import Branch, Identity
from chatcompact.store.base import Store, file_key, key_for

LOCK = "chats/all"

_LEAST_VOLUMES_SPREAD = 4


@dataclass(kw_only=True)
class State:
    path: str | None  # None for a pipe, a list of messages or the proxy.
    replies: Sequence[str] = ()
    entries: dict[str, str] = field(default_factory=dict)  # Each summary's key, and the span of its messages.
    stale: Sequence[str] = ()  # The keys of those whose messages the chat no longer holds.
    latest: dict[str, list[str]] = field(default_factory=dict)  # By slot: keys that are kept only until replaced.
    edits: Sequence[str] = ()  # The ids of the pins and corrections that it has had.
    former: dict[str, list[str]] | None = None  # What 0.1.0 knew it by, in place of its replies.

    @property
    def branch(self) -> Branch:
        return Branch(self.path, tuple(self.replies))

    def used_keys(self) -> set[str]:
        return set(self.entries).union(*self.latest.values())

    def without_slots(self, slots: Container[str]) -> "State":
        return replace(self, latest={slot: keys for slot, keys in self.latest.items() if slot not in slots})


class ChatCache:
    """The cache as one chat uses it. It notes each entry, and `save` adds those to the chat's manifest."""

    def __init__(self, store: Store, identity: Callable[[], Identity], reading: object) -> None:
        """`reading` tells apart the ways of reading one file, such as with its hidden messages or without."""
        self.store = store
        self.identity = identity
        self.reading = reading
        self._used: dict[str, tuple[int, int]] = {}
        self._latest: dict[str, list[str]] = {}
        self._edits: set[str] = set()
        self._rows: dict[str, dict[int, str]] = {}

    def as_of_now(self) -> "ChatCache":
        """One for another thread, which does not follow the chat as it changes."""
        identity = self.identity()
        return ChatCache(self.store, lambda: identity, self.reading)

    def use(self, key: str, start: int, stop: int) -> None:
        """Note an entry that was made from these messages."""
        self._used[key] = start, stop

    def use_edits(self, ids: Iterable[str]) -> None:
        self._edits.update(ids)

    def replace(self, slot: str, keys: list[str]) -> None:
        """Keep these entries only until the slot is filled again, so that they do not pile up turn by turn."""
        for key in set(self._latest.get(slot, ())).difference(keys):  # These never reached the manifest.
            self.store.delete(key)
        self._latest[slot] = keys

    def keep_latest(self, slot: str, place: int, key: str) -> None:
        """Like `replace`, for a row of entries. One takes the place of those that start where it does, or later."""
        row = {start: old for start, old in self._rows.get(slot, {}).items() if start < place}
        self._rows[slot] = row | {place: key}
        self.replace(slot, list(self._rows[slot].values()))

    def volume_results(
        self, name: str, work: Callable[[Any], Any], volumes: Mapping[range, Any], spread: Spread = ONE_CORE.share
    ) -> Iterator[Any]:
        """A `VolumeCache`. Only whole volumes are stored, since the last one changes with every turn."""
        keys = {}
        for volume, content in volumes.items():
            if len(volume) == VOLUME_MESSAGES:
                keys[volume] = key_for("free", name, content)
                self.keep_latest(name, volume.start, keys[volume])
        stored = {volume: self.store.read(key) for volume, key in keys.items()}
        missing = [content for volume, content in volumes.items() if not stored.get(volume)]
        made = spread(work, missing, _LEAST_VOLUMES_SPREAD)

        def result_of(volume: range) -> Any:
            if body := stored.get(volume):
                return orjson.loads(body)
            result = next(made)
            if volume in keys:
                self.store.write(keys[volume], orjson.dumps(result))
            return result

        return map(result_of, volumes)

    def file(self, slot: str, body: bytes, suffix: str) -> tuple[Path | None, bool]:
        """Store a result as a plain file. Return where it is, and whether it is new."""
        key = file_key(key_for("files", self._manifest_key(self.identity()), slot), body, suffix)
        is_new = self.store.read(key) != body
        if is_new:
            self.store.write(key, body)
        self.replace(slot, [key])
        return self.store.path(key), is_new

    def save(self) -> None:
        if not (self._used or self._latest or self._edits):
            return
        identity = self.identity()
        key = self._manifest_key(identity)
        with self.store.lock(LOCK):
            stored = self.store.read(key)
            states = _parsed(stored) if stored else []
            others = [state for state in states if not identity.branch.continues(state.branch)]
            if identity.branch.path:  # A file has left its other states. With no file, all may be in play.
                others = [other.without_slots(self._latest) for other in others]
            state = self._present_state(identity, states)
            body = orjson.dumps([*others, state])
            if body != stored:
                self.store.write(key, body)
            for replaced in keys_of(states) - keys_of([*others, state]):
                self.store.delete(replaced)
        self.store.touch(state.used_keys().difference(state.stale))
        self._used, self._latest, self._edits = {}, {}, set()

    def _present_state(self, identity: Identity, known: Sequence[State]) -> State:
        state = State(path=identity.branch.path, replies=identity.branch.replies)
        edits = set(self._edits)
        for earlier in known:
            if identity.branch.continues(earlier.branch):
                state.entries |= earlier.entries
                state.latest |= earlier.latest
                edits.update(earlier.edits)
            else:  # A new branch relies on what was made before it parted.
                state.entries |= {key: span for key, span in earlier.entries.items() if identity.holds(span)}
        length = len(identity.sums) - 1
        for key, (start, stop) in self._used.items():
            state.entries[key] = identity.span(max(0, start), min(length, stop))
        state.stale = [key for key, span in state.entries.items() if key not in self._used and not identity.holds(span)]
        state.latest |= self._latest
        state.edits = sorted(edits)
        return state

    def _manifest_key(self, identity: Identity) -> str:
        opening = identity.branch.replies[:1] or identity.mark(0, min(4, len(identity.sums) - 1))
        return key_for("chats", identity.branch.path, opening, self.reading)


def read_manifests(store: Store) -> Iterator[tuple[str, list[State]]]:
    for key, _ in list(store.sizes("chats")):
        stored = store.read(key)
        if stored:
            yield key, _parsed(stored)


def keys_of(states: Iterable[State]) -> set[str]:
    return {key for state in states for key in state.used_keys()}


def _parsed(stored: bytes) -> list[State]:
    fields = orjson.loads(stored)
    if isinstance(fields, list):
        return [State(**state) for state in fields]
    # As 0.1.0 wrote it. That could mix up two chats of one name, so none of its entries counts as stale.
    former = {"chapters": fields["chapters"], "ending": fields["ending"]}
    entries = dict.fromkeys(fields["entries"], "")
    return [State(path=fields["path"], entries=entries, latest=fields["latest"], edits=fields["edits"], former=former)]
