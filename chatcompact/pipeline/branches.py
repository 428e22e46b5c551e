"""Which of the cache's known states are a chat's own, and which are its copies and other branches."""

from contextlib import suppress
from pathlib import Path

from chatcompact.errors import ChatError
from chatcompact.formats.reader import read_chat
from chatcompact.pipeline.following import identity_of
from chatcompact.pipeline.identity import Branch, Identity
from chatcompact.pipeline.manifests import State, read_manifests
from chatcompact.store.base import Store


def belongs_to(state: State, chat: Branch) -> bool:
    """Whether a state is that chat itself, under any name or none."""
    if state.former is not None:
        return False
    if state.path is not None and state.path == chat.path:
        return chat.is_same_file(state.branch)
    return bool(state.replies) and chat.is_same_branch(state.branch) and not _has_its_own_file(state)


def other_branches(store: Store, chat: Branch) -> list[State]:
    known = (state for _, states in read_manifests(store) for state in states)
    return [state for state in known if chat.is_related(state.branch) and not belongs_to(state, chat)]


def deleted_from_files(store: Store) -> dict[str, set[str]]:
    """By manifest: the keys of the entries whose messages its file no longer holds, even hidden."""
    deleted = {}
    for manifest, states in read_manifests(store):
        with suppress(ChatError):
            readings = _readings(states[0].path)
            spans: dict[str, str] = {}
            for state in states:
                if any(each.branch.is_related(state.branch) for each in readings):  # Or it was only renamed.
                    spans |= state.entries
            deleted[manifest] = {key for key, span in spans.items() if not any(each.holds(span) for each in readings)}
    return deleted


def _has_its_own_file(state: State) -> bool:
    """Its name may have passed to another chat."""
    try:
        return any(each.branch.is_same_branch(state.branch) for each in _readings(state.path))
    except ChatError:
        return True


def _readings(path: str | None) -> list[Identity]:
    """What a file holds now, without its hidden story and with it."""
    if path is None or not Path(path).is_file():
        return []
    chat = read_chat(path)
    chats = [chat, read_chat(path, include_hidden=True)] if chat.hidden_story else [chat]
    return list(map(identity_of, chats))
