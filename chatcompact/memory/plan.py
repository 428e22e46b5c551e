"""When to fold, and how many tokens each stretch of the past may take in memory.

The plan follows from message sizes alone, never from what a summary or a search returned. So it is one cheap pass,
and it is the same whether a chat is compacted cold or turn by turn.

Memory is laid out like a log-structured tree, because all that follows a changed line is billed again:

    [the beginning, rewritten rarely][arcs at the same density][fresh notes, in more detail]

A fold appends fresh notes. When memory is full they are merged into an arc, and when that is not enough the whole is
rewritten, shorter, with room to spare.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from chatcompact.chat import Message

MIN_BUDGET_TOKENS = 512
MIN_MEMORY_TOKENS = 64
HEADING_TOKENS = 20  # Memory's heading, and the overhead of the message that holds it.

# Memory and recall take what the tail can spare of the budget: the first share if messages are long, up to the second.
MEMORY_SHARES = (0.5, 0.68)
RECALL_SHARES = (0.08, 0.18)
MESSAGES_BETWEEN_FOLDS = 14
SCARCE_BUDGET_TOKENS = 4096  # Above this the second shares recede, since a larger memory is dearer to rewrite.
MOST_RECALL_TOKENS = 1024
NOTES_DENSITY = 0.38  # Notes are at most this share of what they cover.
FRESH_SHARE = 1 / 24  # Of memory: the least that the latest fold's notes get.
SPARE_SHARE = 0.3  # Of memory: the most that a rewrite leaves free.


@dataclass(frozen=True, kw_only=True)
class Limits:
    budget_tokens: int
    keep_messages: int = 5
    trigger_messages: int | None = None
    summary_tokens: int | None = None
    recall: bool = True
    reserved_tokens: int = 0
    paid_notes: bool = False


class Block(NamedTuple):
    """A run of messages that is summarised as one, and its allowance."""

    start: int
    stop: int
    tokens: int
    fresh: bool = False


@dataclass(frozen=True, kw_only=True)
class Fold:
    at: int = 0  # How many messages the chat had.
    cut: int = 0  # Where the tail starts. Memory may run a little past it, to a chapter's end.
    blocks: tuple[Block, ...] = ()  # What memory shows.
    layout: tuple[Block, ...] = ()  # What the next fold builds on: the same, unless a long tail squeezed memory.
    now_tokens: int = 0
    memory_tokens: int = 0  # Heading, blocks and *now*; not pins.
    recall_tokens: int = 0


class _Allowances(NamedTuple):
    memory: int
    recall: int


class Planner:
    """Reads three lists that its owner keeps: messages, their running token totals, and chapter ends."""

    def __init__(self, limits: Limits, messages: Sequence[Message], offsets: Sequence[int], ends: Sequence[int]):
        self.limits = limits
        self._messages, self._offsets, self._ends = messages, offsets, ends
        self._folds = [Fold()]
        self._planned = 0

    def rewind(self, length: int) -> None:
        self._planned = min(self._planned, max(0, length - 1))
        while self._folds[-1].at > self._planned:
            self._folds.pop()

    def fold_at(self, length: int) -> Fold:
        """The fold in force when the chat has this many messages."""
        for at in range(self._planned + 1, length):
            # No request goes out before a tool's result, or between a reply and the user's answer, so a fold waits.
            coming = self._messages[at].role
            if coming != "tool" and (coming != "user" or self._messages[at - 1].role == "user"):
                fold = self._step(self._folds[-1], at)
                if fold is not self._folds[-1]:
                    self._folds.append(fold)
            self._planned = at
        before = bisect_left(self._folds, length, key=lambda fold: fold.at) - 1
        return self._step(self._folds[max(0, before)], length)

    def whole(self, length: int) -> Fold:
        """A fold that leaves no tail, for a summary of the whole chat."""
        last = self.fold_at(length)
        return self._fold(last, at=length, cut=length, covered=length)

    def needed_tokens(self, fold: Fold, length: int) -> int:
        return self.limits.reserved_tokens + fold.memory_tokens + fold.recall_tokens + self._size(fold.cut, length)

    def _step(self, last: Fold, at: int) -> Fold:
        limits = self.limits
        too_many = limits.trigger_messages is not None and at - last.cut > limits.trigger_messages
        if not too_many and self.needed_tokens(last, at) <= limits.budget_tokens:
            return last
        cut = self._tail_start(last, at)
        if cut == 0:
            return last
        end_index = bisect_left(self._ends, cut)
        if end_index < len(self._ends) and self._ends[end_index] < at - 1:
            return self._fold(last, at=at, cut=cut, covered=self._ends[end_index])
        # Folding half a chapter means summarising it twice. Where that costs money, a somewhat longer tail is better.
        end = self._ends[end_index - 1]
        room = limits.budget_tokens - limits.reserved_tokens - sum(self._allowances(at)) - self._size(cut, at)
        if limits.paid_notes and end > last.cut and self._size(end, cut) <= room // 3 and not too_many:
            cut = end
        return self._fold(last, at=at, cut=cut, covered=cut)

    def _tail_start(self, last: Fold, at: int) -> int:
        """Keep the newest message, and as many more as were asked for and fit. A tool call stays with its results."""
        limits = self.limits
        keep = min(limits.keep_messages, limits.trigger_messages or at)
        least_memory = min(limits.budget_tokens // 4, limits.summary_tokens or limits.budget_tokens)
        room = limits.budget_tokens - limits.reserved_tokens - least_memory
        cut = at
        for start in range(at - 1, last.cut - 1, -1):
            if self._messages[start].role == "tool" and start > last.cut:
                continue
            if cut < at and (at - cut >= keep or self._size(start, at) > room):
                break
            cut = start
        return cut

    def _allowances(self, at: int) -> _Allowances:
        limits = self.limits
        budget = max(1, limits.budget_tokens - limits.reserved_tokens)
        tail_share = (limits.keep_messages + MESSAGES_BETWEEN_FOLDS) * self._size(0, at) / at / budget
        least, most = (memory + recall for memory, recall in zip(MEMORY_SHARES, RECALL_SHARES, strict=True))
        ease = min(1, max(0, (1 - tail_share - least) / (most - least)))
        ease *= min(1, SCARCE_BUDGET_TOKENS / budget)
        memory, recall = (int(budget * (low + ease * (high - low))) for low, high in (MEMORY_SHARES, RECALL_SHARES))
        memory = max(MIN_MEMORY_TOKENS, min(memory, limits.summary_tokens or memory))
        return _Allowances(memory, min(recall, MOST_RECALL_TOKENS) if limits.recall else 0)

    def _fold(self, last: Fold, *, at: int, cut: int, covered: int) -> Fold:
        allowances = self._allowances(at)
        left = max(MIN_MEMORY_TOKENS, self.limits.budget_tokens - self.limits.reserved_tokens - self._size(cut, at))
        recall = min(allowances.recall, (left - MIN_MEMORY_TOKENS) // 4)
        memory = min(allowances.memory, left - recall)
        now = min(memory // 8, 120)
        frame = HEADING_TOKENS + now
        blocks = layout = self._laid_out(last.layout, covered, at, allowances.memory - frame)
        if frame + _total(layout) > memory:
            blocks = (Block(0, covered, memory - frame),)
        return Fold(
            at=at,
            cut=cut,
            blocks=blocks,
            layout=layout,
            now_tokens=now,
            memory_tokens=frame + _total(blocks),
            recall_tokens=recall,
        )

    def _laid_out(self, layout: Sequence[Block], covered: int, at: int, capacity: int) -> tuple[Block, ...]:
        closed = self._end_up_to(min(covered, at - 1))
        old = [block for block in layout if block.stop <= closed and self._end_up_to(block.stop) == block.stop]
        start = old[-1].stop if old else 0
        new: list[Block] = []
        room = capacity
        # Half a chapter gets a block of its own, since the next fold replaces it.
        for first, stop in ((closed, covered), (start, closed)):
            if first < stop:
                new.insert(0, self._fresh(first, stop, room))
                room -= new[0].tokens
        if _total(old) > room:
            old = self._settled(old, capacity)
        if _total(old) > room:
            # Spare room costs detail and puts off the next rewrite, which matters more the longer the chat is.
            spare = min(SPARE_SHARE, max(0, self._size(0, covered) / capacity - 8) / 30)
            old = [Block(0, start, room - int(room * spare))]
        return (*old, *new)

    def _fresh(self, start: int, stop: int, room: int) -> Block:
        size = self._size(start, stop)
        fair = max(room * size // self._size(0, stop), int(room * FRESH_SHARE))
        richest = max(int(size * NOTES_DENSITY), min(2 * size, 300))  # A few short messages lose little.
        return Block(start, stop, min(fair, richest), fresh=True)

    def _settled(self, blocks: list[Block], capacity: int) -> list[Block]:
        """Merge the fresh notes, and any arc too small to say much, into one arc as dense as the beginning."""
        front, *rest = blocks
        arcs = [block for block in rest if not block.fresh and block.tokens >= capacity * FRESH_SHARE]
        start = (arcs[-1] if arcs else front).stop
        stop = blocks[-1].stop
        if start == stop:
            return blocks
        return [front, *arcs, Block(start, stop, front.tokens * self._size(start, stop) // self._size(0, front.stop))]

    def _end_up_to(self, index: int) -> int:
        return self._ends[bisect_right(self._ends, index) - 1]

    def _size(self, start: int, stop: int) -> int:
        return self._offsets[stop] - self._offsets[start]


def _total(blocks: Sequence[Block]) -> int:
    return sum(block.tokens for block in blocks)
