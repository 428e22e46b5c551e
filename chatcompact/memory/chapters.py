"""Cut a chat's story into chapters, named by their content.

Cuts depend on the story alone, never on a budget or tokenizer. They fall where a hash of the text says, as in restic,
so that after an edit they soon fall where they did before and later chapters keep their names. Paid notes are found by
their chapter, so where the cuts fall is a released format.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence, Set
from hashlib import sha256
from itertools import groupby, pairwise
from typing import NamedTuple
from zlib import crc32

import orjson

from chatcompact.chat import Role

MIN_BYTES = 4500
SPREAD_BYTES = 2000  # How far past the minimum the average chapter runs.
LATE_BYTES = 8500  # From here a chapter may end anywhere, not only before the user's turn.
MAX_BYTES = 14000

ChapterPlace = tuple[int, int, str]  # Start, stop and id.


class Passage(NamedTuple):
    """A message as a summariser sees it."""

    speaker: str
    role: Role
    text: str
    status: str = ""


class Chapter(NamedTuple):
    start: int
    stop: int  # The parts of a message that is larger than a chapter share one range.
    id: str
    passages: tuple[Passage, ...]

    @property
    def place(self) -> ChapterPlace:
        """Tells it from any other chapter of its chat, and is quicker to look up."""
        return self.start, self.stop, self.id

    @property
    def transcript(self) -> str:
        return "\n\n".join(f"{passage.speaker}: {passage.text}" for passage in self.passages if passage.text)


class Chapters:
    """The chapters of a story that grows at its end. One closes when the message after it arrives."""

    def __init__(self) -> None:
        self.passages: list[Passage] = []
        self.ends: list[int] = [0]
        self._offsets: list[int] = [0]
        self._closed: dict[int, list[Chapter]] = {}

    def append(self, passage: Passage) -> None:
        size = len(passage.text.encode())
        if self._closes_before(passage, size):
            self.ends.append(len(self.passages))
        self.passages.append(passage)
        self._offsets.append(self._offsets[-1] + size)

    def rewind(self, length: int) -> None:
        del self.passages[length:], self._offsets[length + 1 :]
        while self.ends[-1] >= max(1, length):
            self.ends.pop()
            self._closed.pop(self.ends[-1], None)

    def start_of(self, index: int) -> int:
        """Where the chapter that holds a message starts."""
        return self.ends[bisect_right(self.ends, max(0, index)) - 1]

    def ranges(self, length: int) -> list[range]:
        """The messages of each chapter, among the first `length`."""
        starts = [end for end in self.ends if end < length]
        return [range(start, stop) for start, stop in pairwise([*starts, length])]

    def between(self, start: int, stop: int) -> list[Chapter]:
        """From a chapter's start to any message. If that is not a chapter's end, the last is a chapter so far."""
        chapters: list[Chapter] = []
        for index in range(bisect_left(self.ends, start), bisect_left(self.ends, stop)):
            first = self.ends[index]
            if index + 1 == len(self.ends) or self.ends[index + 1] > stop:
                return chapters + self._parts(first, stop)
            if first not in self._closed:
                self._closed[first] = self._parts(first, self.ends[index + 1])
            chapters += self._closed[first]
        return chapters

    def outside(self, taken: Set[int], start: int, stop: int) -> list[Chapter]:
        """Like `between`, without some messages. Each run that is left of a chapter is a chapter of its own."""
        chapters: list[Chapter] = []
        for (first, last), parts in groupby(self.between(start, stop), lambda each: (each.start, each.stop)):
            if taken.isdisjoint(range(first, last)):
                chapters += parts
                continue
            for is_taken, indexes in groupby(range(first, last), taken.__contains__):
                if not is_taken:
                    run = list(indexes)
                    chapters += self._parts(run[0], run[-1] + 1)
        return chapters

    def _closes_before(self, passage: Passage, size: int) -> bool:
        held = self._offsets[-1] - self._offsets[self.ends[-1]]
        if not held or passage.role == "tool":
            return False
        if held + size > MAX_BYTES:
            return True
        if held < (MIN_BYTES if passage.role == "user" else LATE_BYTES):
            return False
        last_turn = self._offsets[-1] - self._offsets[max(0, len(self.passages) - 2)]
        return crc32(self.passages[-1].text.encode()) % SPREAD_BYTES < last_turn

    def _parts(self, start: int, stop: int) -> list[Chapter]:
        passages = self.passages[start:stop]
        if self._offsets[stop] - self._offsets[start] <= MAX_BYTES:
            return [Chapter(start, stop, _name(passages), tuple(passages))]
        return [Chapter(start, stop, _name([part]), (part,)) for part in _split(passages)]


def _name(passages: Sequence[Passage]) -> str:
    story = [(passage.speaker, passage.role, passage.text) for passage in passages]
    return sha256(orjson.dumps(story)).hexdigest()[:16]


def _split(passages: Sequence[Passage]) -> Iterator[Passage]:
    """Into parts that each fit a chapter, losing nothing."""
    for passage in passages:
        text, start = passage.text, 0
        while start < len(text):
            piece = text[start : start + LATE_BYTES].encode()[:LATE_BYTES].decode(errors="ignore")
            if start + len(piece) < len(text):
                piece = _up_to_last_break(piece)
            start += len(piece)
            yield passage._replace(text=piece)


def _up_to_last_break(piece: str) -> str:
    """Up to its last paragraph, sentence or word, if one ends in its second half."""
    for mark in ("\n", ". ", "。", " "):
        found = piece.rfind(mark, len(piece) // 2)
        if found >= 0:
            return piece[: found + len(mark)]
    return piece
