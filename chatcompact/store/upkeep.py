"""Verify, prune and forget. None of them touches an entry that another chat still uses."""

from collections.abc import Collection, Iterable
from pathlib import Path

import orjson

from chatcompact.store.base import KINDS, Kind, Store, file_key
from chatcompact.store.manifests import ChatState, read_manifests


def damaged_keys(store: Store) -> tuple[int, list[str]]:
    """How many entries there are, and which of them cannot be read."""
    keys = _keys(store, KINDS)
    return len(keys), [key for key in keys if not _is_intact(store, key)]


def prune(store: Store) -> int:
    """Remove summaries of text that no chat holds any more, the latest files, and damaged entries.

    Pins and corrections stay. So does a paid summary unless a chat *file* is known to have moved on from it.
    """
    with store.lock("chats/all"):
        used: set[str] = set()
        doomed = set(_keys(store, ("free", "files")))
        doomed.update(key for key in _keys(store, ("paid", "chats", "usage")) if not _is_intact(store, key))
        for key, manifest in list(read_manifests(store)):
            # Chats with no file share a manifest with their branches, so what is stale for one may be another's.
            stale = {entry for entry in manifest.stale_keys() if manifest.path or not entry.startswith("paid/")}
            manifest.entries = {entry: sources for entry, sources in manifest.entries.items() if entry not in stale}
            manifest.latest = {}
            store.write(key, orjson.dumps(manifest))
            doomed |= stale
            used |= {entry for entry in manifest.entries if _is_intact(store, entry)}
        store.sweep()
        return _delete(store, doomed - used)


def manifests_of(store: Store, chat: ChatState, marks: Collection[str]) -> set[str]:
    """The chat's own manifest, and any with no file that ended on its messages: it was renamed, piped or proxied."""
    own = {chat.key}
    for key, manifest in read_manifests(store):
        missing = [mark for mark in manifest.ending if mark not in marks]  # One may have been swiped since.
        if len(missing) <= 1 < len(manifest.ending) - len(missing) and not (
            manifest.path and Path(manifest.path).exists()
        ):
            own.add(key)
    return own


def forget(store: Store, own_keys: Collection[str]) -> int:
    """Remove all that a chat has ever used, from before its edits and under its former names too.

    A killed run leaves entries that no manifest lists. They may be this chat's, so those that cost nothing go too.
    """
    with store.lock("chats/all"):
        store.sweep()
        doomed = set(_keys(store, ("free", "files")))
        spared: set[str] = set()
        for key, manifest in read_manifests(store):
            if key in own_keys:
                doomed |= {key, *manifest.keys()}
            else:
                spared |= manifest.keys()
        return _delete(store, doomed - spared)


def edits_used(store: Store, own_keys: Collection[str]) -> tuple[set[str], set[str]]:
    """The ids of the pins and corrections that this chat has had, and of those that any other has."""
    own: set[str] = set()
    others: set[str] = set()
    for key, manifest in read_manifests(store):
        (own if key in own_keys else others).update(manifest.edits)
    return own, others


def _is_intact(store: Store, key: str) -> bool:
    body = store.read(key)
    if body is not None and key.startswith("files/"):
        owner, _, name = key.removeprefix("files/").partition("-")
        return key == file_key(owner, body, Path(name).suffix)
    return body is not None


def _keys(store: Store, kinds: Iterable[Kind]) -> list[str]:
    return [key for kind in kinds for key, _ in store.sizes(kind)]


def _delete(store: Store, keys: set[str]) -> int:
    present = keys.intersection(_keys(store, KINDS))
    for key in sorted(present, key=lambda key: key.startswith("chats/")):  # Manifests last, in case we are killed.
        store.delete(key)
    return len(present)
