"""The one notion of "this chat" and "a branch of it", for pins, corrections, the cache and the proxy. No I/O.

Messages have no ids, files get renamed, and chats on one card open alike. What no other chat has is the replies that
a model wrote after the greeting, so a chat is known by those:

    related        two states share their first reply, or any two (one alone could be a stock refusal)
    continues      one holds the other's last replies, but for a few that may have been retried
    same branch    one of the two continues the other

A fingerprint is a sum over a text's lines, without any "Name: " before them. So it is the same whether or not a client
adds names, or merges a group's replies into one message. Fingerprints are stored, so this is a released format.
"""

import re
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from zlib import crc32

from chatcompact.chat import Role

RETRIED_REPLIES = 2

_LABELS = re.compile(r"\n(?:[^\n:]{1,60}+: )++")
_LENGTH_SHIFT = 48  # A fingerprint holds its text's length above the sum of its checksums.
_SHORTEST_REPLY_BYTES = 40  # "Understood." could be any chat's.
_SKETCH_FIRST, _SKETCH_STEP, _SKETCH_LAST = 8, 8, 16


@dataclass(frozen=True)
class Branch:
    """One state of a chat."""

    path: str | None
    replies: tuple[str, ...]  # A mark for each, in order.

    def is_related(self, other: "Branch") -> bool:
        if self.replies and self.replies[:1] == other.replies[:1]:
            return True
        return len(self._places.keys() & other.replies) >= 2

    def continues(self, earlier: "Branch") -> bool:
        if not earlier.replies and not self.replies:
            return self.path == earlier.path
        last = earlier.replies[-RETRIED_REPLIES - 1 :]
        return not self._places.keys().isdisjoint(last) and self.is_related(earlier)

    def is_same_branch(self, other: "Branch") -> bool:
        return self.continues(other) or other.continues(self)

    def is_same_file(self, other: "Branch") -> bool:
        """A name alone proves nothing, since it may have passed to another chat."""
        is_named_alike = self.path is not None and self.path == other.path
        return is_named_alike and (self.is_related(other) or not (self.replies or other.replies))

    def shared_until(self, other: "Branch") -> int:
        """How many of our replies there are, up to the last that the other has too."""
        return max((self._places[mark] + 1 for mark in other.replies if mark in self._places), default=0)

    def sketch(self) -> "Branch":
        """Enough of the replies to know it by, for storing many times over."""
        middle = self.replies[_SKETCH_FIRST:-_SKETCH_LAST:_SKETCH_STEP]
        last = self.replies[_SKETCH_FIRST:][-_SKETCH_LAST:]
        return Branch(self.path, (*self.replies[:_SKETCH_FIRST], *middle, *last))

    @cached_property
    def _places(self) -> dict[str, int]:
        return {mark: place for place, mark in enumerate(self.replies)}


@dataclass(frozen=True)
class Identity:
    """A chat as it is at hand: its branch, and the means to find its messages again."""

    branch: Branch
    sums: Sequence[int]  # sums[n] is the fingerprint of the first n messages.

    def mark(self, start: int, stop: int) -> str:
        return f"{self.sums[stop] - self.sums[start]:x}"

    def find(self, mark: str) -> range | None:
        """The messages that have this mark together, however they are split."""
        fingerprint = int(mark, 16)
        stops = self._stops
        for start, before in enumerate(self.sums):
            if stops.get(before + fingerprint, 0) > start:
                return range(start, stops[before + fingerprint])
        return None

    def span(self, start: int, stop: int) -> str:
        """Like a mark, but quick to look for."""
        return f"{self.mark(start, start + 1)} {stop - start} {self.mark(start, stop)}" if 0 <= start < stop else ""

    def holds(self, span: str) -> bool:
        if not span:
            return True
        first, length, whole = span.split()
        stops = ((start, start + int(length)) for start in self._starts.get(int(first, 16), ()))
        return any(stop < len(self.sums) and self.mark(start, stop) == whole for start, stop in stops)

    @cached_property
    def _stops(self) -> dict[int, int]:
        return {total: stop for stop, total in enumerate(self.sums)}

    @cached_property
    def _starts(self) -> dict[int, list[int]]:
        starts: dict[int, list[int]] = {}
        for start in range(len(self.sums) - 1):
            starts.setdefault(self.sums[start + 1] - self.sums[start], []).append(start)
        return starts


class Fingerprints:
    """Those of a chat that grows at its end."""

    def __init__(self) -> None:
        self._sums = [0]
        self._past_greeting: int | None = None  # The index of the user's first message.
        self._runs: list[range] = []  # Replies in a row count as one.
        self._marks: list[str] = []  # For each run; empty if it is too short.

    def __len__(self) -> int:
        return len(self._sums) - 1

    def append(self, role: Role, fingerprint: int) -> None:
        index = len(self)
        self._sums.append(self._sums[-1] + fingerprint)
        if self._past_greeting is None:
            self._past_greeting = index if role == "user" else None
        elif role == "assistant":
            if self._runs and self._runs[-1].stop == index:
                index = self._runs.pop().start
                self._marks.pop()
            self._add_run(range(index, len(self)))

    def rewind(self, length: int) -> None:
        del self._sums[length + 1 :]
        if self._past_greeting is not None and self._past_greeting >= length:
            self._past_greeting = None
        while self._runs and self._runs[-1].stop > length:
            start = self._runs.pop().start
            self._marks.pop()
            if start < length:
                self._add_run(range(start, length))

    def identity(self, path: str | None, length: int) -> Identity:
        """Of the first `length` messages."""
        whole = bisect_right(self._runs, length, key=lambda run: run.stop)
        marks = self._marks[:whole]
        if whole < len(self._runs) and self._runs[whole].start < length:
            marks.append(self._reply_mark(self._runs[whole].start, length))
        return Identity(Branch(path, tuple(filter(None, marks))), self._sums[: length + 1])

    def _add_run(self, run: range) -> None:
        self._runs.append(run)
        self._marks.append(self._reply_mark(run.start, run.stop))

    def _reply_mark(self, start: int, stop: int) -> str:
        total = self._sums[stop] - self._sums[start]
        return f"{total:x}" if total >> _LENGTH_SHIFT >= _SHORTEST_REPLY_BYTES else ""


def fingerprint(story: str) -> int:
    if ": " in story:
        story = _LABELS.sub("\n", f"\n{story}")
    lines = list(map(bytes.strip, story.encode().split(b"\n")))
    return (sum(map(len, lines)) << _LENGTH_SHIFT) + sum(map(crc32, lines))
