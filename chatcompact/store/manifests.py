"""A manifest for each chat: every entry that it has used, so that they can be found again to prune or forget."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import orjson

from chatcompact.store.base import Store, key_for


@dataclass(frozen=True, kw_only=True)
class ChatState:
    """Which chat this is, and what it holds now."""

    path: str | None  # None for a pipe, a slice or a list of messages, which are known by their opening.
    chapters: list[str]
    ending: list[str]  # The marks of its last few messages, by which to know it under another name or with none.

    @property
    def key(self) -> str:
        return key_for("chats", self.path or self.chapters[:2])


@dataclass(kw_only=True)
class Manifest:
    path: str | None = None
    chapters: list[str] = field(default_factory=list)
    ending: list[str] = field(default_factory=list)
    part_chapters: list[str] = field(default_factory=list)  # Half chapters folded since the chat last changed.
    entries: dict[str, list[str]] = field(default_factory=dict)  # Each summary's key, and the chapters behind it.
    latest: dict[str, list[str]] = field(default_factory=dict)  # Keys that are kept only until replaced.
    edits: list[str] = field(default_factory=list)  # The ids of the pins and corrections that it has had.

    def keys(self) -> set[str]:
        return {*self.entries, *(key for keys in self.latest.values() for key in keys)}

    def stale_keys(self) -> set[str]:
        """The summaries of text that the chat no longer holds."""
        current = {*self.chapters, *self.part_chapters}
        return {key for key, sources in self.entries.items() if not current.issuperset(sources)}


def record(
    store: Store, chat: ChatState, entries: dict[str, list[str]], latest: dict[str, list[str]], edits: Iterable[str]
) -> None:
    """Add entries to a chat's manifest, and delete whatever `latest` replaces."""
    with store.lock("chats/all"):
        stored = store.read(chat.key)
        manifest = _parse(stored) if stored else Manifest(path=chat.path)
        before = manifest.keys()
        if manifest.chapters != chat.chapters:
            manifest.chapters, manifest.part_chapters = chat.chapters, []
        used = {source for sources in entries.values() for source in sources}
        manifest.part_chapters = sorted(used.union(manifest.part_chapters).difference(chat.chapters))
        manifest.ending = chat.ending
        manifest.entries |= entries
        manifest.latest |= latest
        manifest.edits = sorted({*manifest.edits, *edits})
        if (body := orjson.dumps(manifest)) != stored:
            store.write(chat.key, body)
        for key in before - manifest.keys():
            store.delete(key)


def read_manifests(store: Store) -> Iterator[tuple[str, Manifest]]:
    for key, _ in store.sizes("chats"):
        if stored := store.read(key):
            yield key, _parse(stored)


def _parse(stored: bytes) -> Manifest:
    return Manifest(**orjson.loads(stored))
