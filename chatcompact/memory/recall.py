"""Bring back lines from folded messages when the user's message calls for them."""

from chatcompact.memory.timeline import Timeline
from chatcompact.tokens import Count


class Recall:
    def __init__(self, timeline: Timeline, cut: int, memory: str, count: Count) -> None:
        self._timeline = timeline

    def block_for(self, number: int, allowance_tokens: int) -> tuple[str, int]:
        return "", 0
