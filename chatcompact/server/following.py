"""What the proxy remembers of each chat's last request, and what it learns by comparing. None of it is stored."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass, field

from chatcompact.chat import Message
from chatcompact.memory.timeline import common_start
from chatcompact.pipeline.identity import Branch, Fingerprints, fingerprint
from chatcompact.server.fallback import LastGood
from chatcompact.server.passing import Trace, message_hash, trace_of

_CHATS_FOLLOWED = 128
_HASHES_FOLLOWED = 250_000  # About 50 MB.
_TELLING_MESSAGES = 32  # At each end of a history. A chat is known by its first and last replies.
_RECENT_TURNS = 6
_TOO_MANY_CHANGES = 3
_TOO_MANY_MOVES = 2


@dataclass(kw_only=True)
class KnownChat:
    """A chat and its branches."""

    branch: Branch
    preamble: list[int]  # A hash of each message.
    trace: Trace = field(default_factory=Trace)
    changes: list[bool] = field(default_factory=list)  # For each recent turn, whether the preamble changed,
    moves: list[bool] = field(default_factory=list)  # and whether text in the history moved.
    warned: set[str] = field(default_factory=set)
    last_good: LastGood | None = None


@dataclass(frozen=True, kw_only=True)
class Sighting:
    chat: KnownChat
    trace: Trace
    is_cut: bool  # The client has dropped the oldest messages.
    changing_message: int | None  # The index of one in the preamble that keeps changing.
    keeps_moving: bool  # Passing text does.


class Follower:
    """Thread-safe."""

    def __init__(self) -> None:
        self._chats: list[KnownChat] = []  # The most recently seen comes last.
        self._lock = threading.Lock()

    def see(self, preamble: Sequence[Message], history: Sequence[Message]) -> Sighting:
        branch = _branch_of(history)
        hashes = [hash(message.text) for message in preamble]
        with self._lock:
            chat = self._take(branch) or KnownChat(branch=branch, preamble=hashes)
            sighting = _compare(chat, branch, hashes, history)
            self._chats = self._chats[1 - _CHATS_FOLLOWED :]
            while sum(each.trace.hashes for each in self._chats) > _HASHES_FOLLOWED:
                del self._chats[0]
            self._chats.append(chat)
        return sighting

    def _take(self, branch: Branch) -> KnownChat | None:
        for index, chat in reversed(list(enumerate(self._chats))):
            if chat.branch.is_related(branch) or chat.branch.is_same_branch(branch):
                return self._chats.pop(index)
        return None


def _branch_of(history: Sequence[Message]) -> Branch:
    fingerprints = Fingerprints()
    for message in [*history[:_TELLING_MESSAGES], *history[_TELLING_MESSAGES:][-_TELLING_MESSAGES:]]:
        fingerprints.append(message.role, fingerprint(message.text) if message.role == "assistant" else 0)
    return fingerprints.identity(None, len(fingerprints)).branch


def _compare(chat: KnownChat, branch: Branch, preamble: list[int], history: Sequence[Message]) -> Sighting:
    """Also brings the chat up to date."""
    starts_later = bool(branch.replies) and branch.replies[0] in chat.branch.replies[1:]
    has_lost_start = starts_later and message_hash(history[0]) != chat.trace.messages[0]
    is_cut = has_lost_start and len(preamble) <= len(chat.preamble)  # Or its start was taken for preamble.
    trace = trace_of(history, Trace() if has_lost_start else chat.trace)
    changed = _first_difference(chat.preamble, preamble)
    if branch != chat.branch or len(trace.messages) > len(chat.trace.messages):
        chat.changes = [*chat.changes, changed is not None][-_RECENT_TURNS:]
        chat.moves = [*chat.moves, trace.moved][-_RECENT_TURNS:]
    chat.branch, chat.preamble, chat.trace = branch, preamble, trace
    return Sighting(
        chat=chat,
        trace=trace,
        is_cut=is_cut,
        changing_message=changed if sum(chat.changes) >= _TOO_MANY_CHANGES else None,
        keeps_moving=trace.moved and sum(chat.moves) >= _TOO_MANY_MOVES,
    )


def _first_difference(old: list[int], new: list[int]) -> int | None:
    """None if one only goes on from the other, as a preamble with no marker may."""
    shared = common_start(old, new)
    return shared if shared < min(len(old), len(new)) else None
