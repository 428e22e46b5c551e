"""All that follows from a chat's messages alone, kept so that the next turn costs only what is new.

What it says of the first n messages never depends on a later one, so one timeline serves every prefix of its chat.
"""

from collections.abc import Sequence
from itertools import chain

from chatcompact.chat import Message
from chatcompact.memory.anchors import Marks
from chatcompact.memory.chapters import Chapters, Passage
from chatcompact.memory.plan import Limits, Planner
from chatcompact.memory.volumes import VolumeCache, by_volume
from chatcompact.recall.index import Index
from chatcompact.text.markup import story_of
from chatcompact.tokens import MESSAGE_OVERHEAD_TOKENS, Tokenizer


class Timeline:
    def __init__(self, limits: Limits, tokenizer: Tokenizer, volume_cache: VolumeCache) -> None:
        self.messages: list[Message] = []
        self.offsets = [0]  # offsets[n] is the size of the first n messages, in tokens.
        self.chapters = Chapters()
        self.index = Index(self.chapters.passages, volume_cache)
        self.marks = Marks(self.chapters.passages)
        self.corrected: list[range] = []  # The messages whose notes are the user's own. Its owner keeps this.
        self.planner = Planner(limits, self.messages, self.offsets, self.chapters.ends)
        self._tokenizer = tokenizer
        self._volume_cache = volume_cache

    def shared_length(self, messages: list[Message]) -> int:
        """How many messages at the start are the same. Comparing slices keeps the work out of Python."""
        low, high = 0, min(len(messages), len(self.messages))
        if messages[:1] != self.messages[:1]:
            return 0
        while low < high:
            middle = high - (high - low) // 8
            if messages[low:middle] == self.messages[low:middle]:
                low = middle
            else:
                high = middle - 1
        return low

    def follow(self, messages: Sequence[Message], shared_length: int) -> None:
        """Become the timeline of these messages, or stay that of a chat that starts with them."""
        if shared_length == len(messages):
            return
        del self.messages[shared_length:], self.offsets[shared_length + 1 :]
        for part in (self.chapters, self.index, self.marks, self.planner):
            part.rewind(shared_length)
        last_reply = next((message.text for message in reversed(self.messages) if message.role == "assistant"), "")
        new = messages[shared_length:]
        contents = [message.content for message in new]
        sizes = by_volume(self._volume_cache, f"sizes {self._tokenizer.name}", shared_length, contents, self._sizes)
        for message, size in zip(new, chain.from_iterable(sizes), strict=True):
            story = story_of(message.text, generated=message.role == "assistant", previous=last_reply)
            self.chapters.append(Passage(message.speaker, message.role, *story))
            self.offsets.append(self.offsets[-1] + size)
            self.messages.append(message)
            if message.role == "assistant":
                last_reply = message.text

    def limit(self, limits: Limits) -> None:
        if limits != self.planner.limits:
            self.planner = Planner(limits, self.messages, self.offsets, self.chapters.ends)

    def _sizes(self, start: int, contents: Sequence[str]) -> list[int]:
        return [self._tokenizer.count(content) + MESSAGE_OVERHEAD_TOKENS for content in contents]
