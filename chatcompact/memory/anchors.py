"""Find a place in a chat again by the messages just before it, since messages have no ids and files get renamed.

An anchor never includes the greeting, which other chats share. It is found from the messages up to its place alone,
so no later message can bring it into a prefix.
"""

from collections.abc import Iterator, Sequence
from hashlib import sha256

from chatcompact.memory.chapters import Passage

ANCHOR_MESSAGES = 4  # Any one may change, and those left still include one of the model's replies.
_ANCHOR_BYTES = 80  # Besides the longest message: "ok", "go on" and "yes" could be any chat's.
_LONGEST_ANCHOR = 24
_SAMPLES = 3


def mark_of(passage: Passage) -> str:
    return passage.role[0] + sha256(passage.text.encode()).hexdigest()[:12]


class Marks:
    """Each message's role and a short hash of its story, made on demand, as most chats never need them.

    Names play no part, so that a chat's export and its requests through the proxy have the same marks.
    """

    def __init__(self, passages: Sequence[Passage]) -> None:
        self._passages = passages
        self._marks: list[str] = []
        self._places: dict[str, list[int]] = {}

    def rewind(self, length: int) -> None:
        while len(self._marks) > length:
            self._places[self._marks.pop()].pop()

    def between(self, start: int, stop: int) -> list[str]:
        self._extend()
        return self._marks[start:stop]

    def places(self, mark: str) -> list[int]:
        self._extend()
        return self._places.get(mark, [])

    def anchor(self, stop: int) -> list[str]:
        """The last few marks before `stop`, or none if those messages could be another chat's too."""
        first = max(self._greeting_length(), stop - _LONGEST_ANCHOR)
        for start in range(stop - ANCHOR_MESSAGES, first - 1, -1):
            sizes = [len(passage.text.encode()) for passage in self._passages[start:stop]]
            if sum(sizes) - max(sizes) >= _ANCHOR_BYTES:
                return self.between(start, stop)
        return []

    def samples(self, stop: int) -> list[str]:
        """The marks of a few long replies from all through the chat, by which to know it when an anchor is gone."""
        replies = [
            index
            for index in range(self._greeting_length(), stop)
            if self._passages[index].role == "assistant" and len(self._passages[index].text.encode()) >= _ANCHOR_BYTES
        ]
        return [self.between(index, index + 1)[0] for index in replies[:: len(replies) // _SAMPLES + 1]]

    def find_run(self, run: list[str]) -> int | None:
        """Where these very messages start."""
        return next((start for start in self.places(run[0]) if self._marks[start : start + len(run)] == run), None)

    def find_anchor(self, anchor: list[str]) -> int | None:
        """Where an anchor ends. One of its messages may have been edited, swiped, hidden or deleted."""
        return min((stop for stop in self._possible_ends(anchor) if self._ends_at(anchor, stop)), default=None)

    def _possible_ends(self, anchor: list[str]) -> Iterator[int]:
        # Of any two of its messages one is still there, and the rarest are the quickest to try.
        for number in sorted(range(len(anchor)), key=lambda number: len(self.places(anchor[number])))[:2]:
            for index in self.places(anchor[number]):
                stop = index + len(anchor) - number
                yield from (end for end in (stop - 1, stop) if len(anchor) <= end <= len(self._marks))

    def _ends_at(self, anchor: list[str], stop: int) -> bool:
        found = self._marks[stop - len(anchor) : stop]
        changed = [(old, new) for old, new in zip(anchor, found, strict=True) if old != new]
        if len(changed) <= 1 and all(old[0] == new[0] for old, new in changed):
            return True
        return any(found[1:] == anchor[:gone] + anchor[gone + 1 :] for gone in range(len(anchor) - 1))

    def _greeting_length(self) -> int:
        users = (index for index, passage in enumerate(self._passages) if passage.role == "user")
        return max(1, next(users, len(self._passages)))

    def _extend(self) -> None:
        for index in range(len(self._marks), len(self._passages)):
            self._marks.append(mark_of(self._passages[index]))
            self._places.setdefault(self._marks[-1], []).append(index)
