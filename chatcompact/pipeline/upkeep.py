"""Verify, prune and forget. None of them touches an entry that another known state of any chat still uses."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import orjson

from chatcompact.chat import Chat, split_passing
from chatcompact.errors import ChatError
from chatcompact.migration.edits import FormerMarks
from chatcompact.pipeline.branches import belongs_to, deleted_from_files
from chatcompact.pipeline.edit_book import EditBook
from chatcompact.pipeline.edits import Edits, Removal
from chatcompact.pipeline.following import identity_of
from chatcompact.pipeline.identity import Branch
from chatcompact.pipeline.manifests import LOCK, State, keys_of, read_manifests
from chatcompact.store.base import KINDS, Kind, Store, file_key


class Forgotten(NamedTuple):
    entries: int
    edits: int
    shared_edits: int  # Kept, because a branch or a copy has them too.
    branches: int  # Related states that were left alone.


def damaged_keys(store: Store) -> tuple[int, list[str]]:
    """How many entries there are, and which of them cannot be read."""
    keys = _keys(store, KINDS)
    return len(keys), [key for key in keys if not _is_intact(store, key)]


def prune(store: Store) -> int:
    """Remove summaries of text that no chat holds any more, the latest files, and damaged entries.

    Pins and corrections stay. So does a paid summary, unless a chat *file* is known to have moved on from it.
    """
    deleted = deleted_from_files(store)  # Before the lock, since reading every chat takes a while.
    with store.lock(LOCK):
        doomed = set(_keys(store, ("free", "files")))
        doomed.update(key for key in _keys(store, ("paid", "chats", "usage")) if not _is_intact(store, key))
        used: set[str] = set()
        for key, states in read_manifests(store):
            for state in states:
                # With no file, what looks like a retry may be a branch, which still needs what was paid for.
                stale = {entry for entry in state.stale if state.path or not entry.startswith("paid/")}
                # Likewise, a state that its file has left may live on under another name. What is free is no loss.
                stale.update(entry for entry in deleted.get(key, ()) if entry.startswith("free/"))
                state.entries = {entry: span for entry, span in state.entries.items() if entry not in stale}
                state.stale, state.latest = [], {}
                doomed |= stale
                used.update(entry for entry in state.entries if _is_intact(store, entry))
            store.write(key, orjson.dumps(states))
        store.sweep()
        return _delete(store, doomed - used)


def forget(store: Store, readings: Sequence[Chat], *, branches: bool = False) -> Forgotten:
    """Remove all that a chat has used, under any name or none. It is given as read with and without hidden story."""
    with store.lock(LOCK):
        manifests = dict(read_manifests(store))
        chats = [identity_of(chat).branch for chat in readings]
        if not any(readings):
            chats = _last_known_as(chats[0], chain.from_iterable(manifests.values()))
        marks = [FormerMarks(split_passing(chat)[0], chats[0].path) for chat in readings]

        def is_related(state: State) -> bool:
            return any(chat.is_related(state.branch) for chat in chats)

        def is_own(state: State) -> bool:
            if state.former is not None:
                is_another_file = state.path not in (None, chats[0].path) and Path(state.path or "").is_file()
                return any(
                    each.was_known_as(state.path, **state.former, is_another_file=is_another_file) for each in marks
                )
            return any(belongs_to(state, chat) for chat in chats) or (branches and is_related(state))

        own: list[State] = []
        others: list[State] = []
        kept_by_key: dict[str, list[State]] = {key: [] for key in manifests}
        for key, some in manifests.items():
            for state in some:
                if is_own(state):
                    own.append(state)
                else:
                    others.append(state)
                    kept_by_key[key].append(state)
        edits, shared_edits = _forget_edits(store, chats, marks, own, others)
        store.sweep()
        # A killed run leaves entries that no manifest lists. They may be this chat's, so the free ones go too.
        doomed = keys_of(own).union(_keys(store, ("free", "files"))) - keys_of(others)
        entries = _delete(store, doomed)
        for key, kept in kept_by_key.items():  # Last, in case we are killed.
            if not kept:
                store.delete(key)
            elif len(kept) < len(manifests[key]):
                store.write(key, orjson.dumps(kept))
        return Forgotten(entries + len(own), edits, shared_edits, sum(map(is_related, others)))


def _last_known_as(unread: Branch, states: Iterable[State]) -> list[Branch]:
    """What a file that is gone or empty used to hold."""
    named = [state.branch for state in states if state.path == unread.path and state.replies]
    if not all(named[0].is_related(other) for other in named[1:]):
        raise ChatError(f"{unread.path} has been the name of several chats; export the one to forget, and name that")
    return [*named, unread]


def _forget_edits(
    store: Store, chats: Sequence[Branch], marks: Sequence[FormerMarks], own: Sequence[State], others: Sequence[State]
) -> tuple[int, int]:
    """How many edits were erased, and how many of the chat's own stay because another state has them."""
    book = EditBook(store)
    had = {id for state in own for id in state.edits}
    known = book.read()
    had_elsewhere = {id for state in others for id in state.edits}
    elsewhere = {id for state in others for id in set(state.edits) - known.removed_in(state.branch)}
    branches = [*chats, *(state.branch for state in own)]
    names = {branch.path for branch in branches} - {state.path for state in others}

    def is_related(branch: Branch) -> bool:
        return any(each.is_related(branch) for each in branches)

    def is_needed(removal: Removal) -> bool:
        if removal.id in had_elsewhere or not is_related(removal.branch):
            return True
        return any(removal.applies_to(state.branch) for state in others)  # Its file may carry the pin.

    ids = set()
    for edit in known.entries:
        is_former = edit.former and any(each.made(edit.former) for each in marks)
        if edit.id in had or is_former or is_related(edit.made_in):
            ids.add(edit.id)

    def without_the_chat(edits: Edits) -> Edits:
        removals = list(filter(is_needed, edits.removals))
        return replace(edits.erasing(ids - elsewhere), removals=removals).without_paths(names)

    if without_the_chat(known) != known:
        book.change(without_the_chat)
    return len(ids - elsewhere), len(ids & elsewhere & had)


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
    for key in present:
        store.delete(key)
    return len(present)
