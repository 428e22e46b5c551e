"""A chat's messages with their sizes and chapters. What it says of the first n never depends on a later one."""

from typing import TypeVar

from chatcompact.chat import Message
from chatcompact.memory.chapters import Chapters, Passage

T = TypeVar("T")


class Timeline:
    def __init__(self) -> None:
        self.messages: list[Message] = []
        self.offsets = [0]  # offsets[n] is the size of the first n messages, in tokens.
        self.chapters = Chapters()

    def append(self, message: Message, passage: Passage, tokens: int) -> None:
        self.messages.append(message)
        self.offsets.append(self.offsets[-1] + tokens)
        self.chapters.append(passage)

    def rewind(self, length: int) -> None:
        del self.messages[length:], self.offsets[length + 1 :]
        self.chapters.rewind(length)

    def size(self, start: int, stop: int) -> int:
        return self.offsets[stop] - self.offsets[start]

    def turn_tokens(self, length: int) -> int:
        """The mean size of a message and its reply."""
        return max(1, 2 * self.offsets[length] // max(1, length))

    def numbers(self, start: int, stop: int) -> tuple[int, int]:
        """The first and last of some messages, as SillyTavern numbers them."""
        return self.messages[start].position, self.messages[stop - 1].position


def common_start(one: list[T], other: list[T]) -> int:
    """How many items at the start are the same. Comparing slices keeps the work out of Python."""
    if one[:1] != other[:1]:
        return 0
    low, high = 0, min(len(one), len(other))
    while low < high:
        middle = high - (high - low) // 8  # Near the end, which is where a chat changes.
        if one[low:middle] == other[low:middle]:
            low = middle
        else:
            high = middle - 1
    return low
