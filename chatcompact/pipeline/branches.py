"""Which of the cache's known states are a chat's own, and which are its copies and other branches."""

from pathlib import Path

from chatcompact.errors import ChatError
from chatcompact.formats.reader import read_chat
from chatcompact.pipeline.following import identity_of
from chatcompact.pipeline.identity import Branch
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


def _has_its_own_file(state: State) -> bool:
    """Its name may have passed to another chat."""
    if state.path is None or not Path(state.path).is_file():
        return False
    try:
        readings = (read_chat(state.path, include_hidden=hidden) for hidden in (False, True))
        return any(identity_of(chat).branch.is_same_branch(state.branch) for chat in readings)
    except ChatError:
        return True
