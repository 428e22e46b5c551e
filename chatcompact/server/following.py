"""What the proxy remembers of each chat's last request, which it finds by content. None of it is stored."""

import threading
from dataclasses import dataclass, field

from chatcompact.server.asides import Skeleton, find_asides, skeleton_of
from chatcompact.server.fallback import LastGood
from chatcompact.server.history import ClientRequest

WARNINGS = {
    "history_cut": (
        "the client dropped the chat's oldest messages before sending it, so they cannot be remembered and the "
        "provider's cache misses; in SillyTavern, raise Context Size until the whole chat fits"
    ),
    "prefix_changing": (
        "message {} of the request, ahead of the history, keeps changing, so the provider's cache misses all that "
        "follows; look for keyed lore (make it constant, or put it at a depth), a time or random macro, the "
        "Summarize extension, or a group that swaps cards (join them)"
    ),
}

_CHATS_FOLLOWED = 128
_RECENT_REQUESTS = 6
_TOO_MANY_CHANGES = 3


@dataclass(kw_only=True)
class Followed:
    skeleton: Skeleton
    preamble: list[int]  # A hash of each message.
    changes: list[bool] = field(default_factory=list)  # Whether the preamble changed, in each recent request.
    warned: set[str] = field(default_factory=set)
    last_good: LastGood | None = None


@dataclass(frozen=True, kw_only=True)
class Sighting:
    chat: Followed
    skeleton: Skeleton
    faults: list[str]  # Names in WARNINGS.
    warnings: list[str]  # For those that the user has not been told of in this chat.


class Follower:
    def __init__(self) -> None:
        self._chats: list[Followed] = []  # The most recently seen comes last.
        self._lock = threading.Lock()

    def see(self, request: ClientRequest) -> Sighting:
        skeleton = skeleton_of(request.history)
        preamble = [hash(message.text) for message in request.preamble]
        with self._lock:
            known = self._continued(skeleton)
            cut = None if known else self._cut(skeleton)
            chat = known or cut or Followed(skeleton=skeleton, preamble=preamble)
            chat.skeleton = skeleton = find_asides(request.history, skeleton, known.skeleton if known else None)
            changed = _first_difference(chat.preamble, preamble)
            chat.preamble, chat.changes = preamble, [*chat.changes, changed is not None][-_RECENT_REQUESTS:]
            faults = ["history_cut"] if cut else []
            if changed is not None and sum(chat.changes) >= _TOO_MANY_CHANGES:
                faults.append("prefix_changing")
            warnings = [WARNINGS[fault].format((changed or 0) + 1) for fault in faults if fault not in chat.warned]
            chat.warned.update(faults)
            self._chats = [*(other for other in self._chats if other is not chat), chat][-_CHATS_FOLLOWED:]
        return Sighting(chat=chat, skeleton=skeleton, faults=faults, warnings=warnings)

    def _continued(self, skeleton: Skeleton) -> Followed | None:
        """The chat with the most places in common, if that is over half of its own. Every chat has the first."""
        best, most = None, 1
        for chat in reversed(self._chats):
            shared = len(chat.skeleton.places.keys() & skeleton.places.keys())
            if shared > most and 2 * shared > len(chat.skeleton.places):
                best, most = chat, shared
        return best

    def _cut(self, skeleton: Skeleton) -> Followed | None:
        """The chat that this one would continue, had it not lost its first replies."""
        opening = skeleton.replies[:3]
        for chat in reversed(self._chats) if len(opening) == 3 else ():
            replies = chat.skeleton.replies
            if opening[0] in replies and (start := replies.index(opening[0])) and replies[start : start + 3] == opening:
                return chat
        return None


def _first_difference(old: list[int], new: list[int]) -> int | None:
    if old == new:
        return None
    shorter = min(len(old), len(new))
    return next((index for index in range(shorter) if old[index] != new[index]), shorter)
