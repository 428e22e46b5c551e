"""When to fold, where the tail then starts, and how the budget is shared out.

The plan follows from message sizes alone, never from what a summary or a search returned. So it is one cheap pass,
and it is the same whether a chat is compacted cold or turn by turn. `layout` divides memory's share.
"""

import sys
from bisect import bisect_left
from dataclasses import dataclass, replace
from itertools import pairwise
from math import isqrt
from typing import NamedTuple

from chatcompact.memory.layout import Block, extended, fresh_block, scaled, total
from chatcompact.memory.notes import CARRIED
from chatcompact.memory.timeline import Timeline

MIN_BUDGET_TOKENS = 512
MIN_MEMORY_TOKENS = 64
LEAST_TURNS_BETWEEN_FOLDS = 4
TURNS_BETWEEN_FOLDS = 6

_HEADING_TOKENS = 20  # Memory's heading, and the overhead of the message that holds it.
_MOST_NOW_TOKENS = 100
_RECALL_SHARE = 0.18
_MOST_RECALL_TOKENS = 300  # That is set aside. Recall also uses what the tail has not yet grown into.
_SCARCE_BUDGET_TOKENS = 4096  # What a budget has beyond this is room to spare, for a longer tail and rarer folds.
_MOST_SCENE_TOKENS = 4000
_WRITTEN_DENSITIES = (0.1, 0.15)  # A model's notes come to between these shares of the story.
_CHAPTER_DENSITY = 0.15  # For a chapter's offline notes, when they are read on their own.
_LEAST_CHAPTER_TOKENS = 100


@dataclass(frozen=True, kw_only=True)
class Limits:
    budget_tokens: int
    keep_messages: int
    trigger_messages: int | None
    summary_tokens: int | None
    recall: bool
    paid_notes: bool
    miss_price: int  # How many cached tokens cost as much as one new token.
    # What one chat's memory holds that no summariser writes:
    pin_tokens: int = 0
    correction_tokens: int = 0
    carried_tokens: int = 0
    carried_story_tokens: int = 0  # The size of the messages that the carried notes stand for.


@dataclass(frozen=True, kw_only=True)
class Fold:
    at: int = 0  # How many messages the chat had.
    cut: int = 0  # Where the tail starts. Memory may run a little past it, to a chapter's end.
    request: int | None = None  # The user's last message, if it is folded while tools are still at work on it.
    blocks: tuple[Block, ...] = ()
    correction_tokens: int = 0  # Beside the blocks' own.
    now_tokens: int = 0
    memory_tokens: int = 0  # The most for all of memory but pins. A model's notes stay whole while they fit in it.
    recall_tokens: int = 0
    growth_tokens: int = sys.maxsize  # How far the tail may grow before the next fold, even within the budget.
    unsqueezed: "Fold | None" = None  # What it would have been, had a long message not taken memory's room.

    @property
    def covered(self) -> int:
        return self.blocks[-1].stop if self.blocks else 0

    @property
    def notes_tokens(self) -> int:
        return self.memory_tokens - self.now_tokens - _HEADING_TOKENS


class _Shares(NamedTuple):
    """Of the budget, in tokens."""

    memory: int  # Its ceiling, without pins and corrections.
    recall: int
    tail: int  # Just after a fold.


class Plan:
    def __init__(self, limits: Limits, timeline: Timeline) -> None:
        self.limits = limits
        self._timeline = timeline
        self._folds = [self._fold(Fold(), at=0, cut=0, covered=0) if limits.carried_tokens else Fold()]
        self._planned = 0  # `_folds` holds every fold up to a chat of this length.

    def rewind(self, length: int) -> None:
        self._planned = min(self._planned, max(0, length - 1))
        while self._folds[-1].at > self._planned:
            self._folds.pop()

    def fold_at(self, length: int) -> Fold:
        """The fold in force when the chat has this many messages."""
        messages = self._timeline.messages
        for at in range(self._planned + 1, length):
            # No request goes out before a tool's result, or between a reply and the user's answer, so a fold waits.
            coming = messages[at].role
            if coming != "tool" and (coming != "user" or messages[at - 1].role == "user"):
                fold = self._step(self._folds[-1], at)
                if fold is not self._folds[-1]:
                    self._folds.append(fold)
            self._planned = at
        before = bisect_left(self._folds, length, key=lambda fold: fold.at) - 1
        return self._step(self._folds[max(0, before)], length)

    def whole(self, length: int) -> Fold:
        """A fold that leaves no tail, for a summary."""
        memory = self._shares(length).memory
        if memory >= _SCARCE_BUDGET_TOKENS:
            memory -= memory % 256  # Rounded, so that a chat that has grown a little finds its stored blocks.
        return self._told_up_to(length, at=length, tokens=memory + self.limits.correction_tokens)

    def exported(self, length: int) -> Fold:
        """A fold now, even if the chat fits, for a program that will not ask again. It has no recall."""
        limits = self.limits
        cut = self._tail_start(0, length, room=limits.budget_tokens // 2)
        left = limits.budget_tokens - limits.pin_tokens - self._timeline.size(cut, length)
        most = (limits.summary_tokens or limits.budget_tokens) - limits.pin_tokens
        return self._told_up_to(cut, at=length, tokens=max(MIN_MEMORY_TOKENS, min(left, most)))

    def by_chapter(self, length: int) -> Fold:
        """A fold that holds each chapter's notes in full, whatever the budget."""
        blocks = [Block(CARRIED, 0, sys.maxsize)] if self.limits.carried_tokens else []
        for chapter in self._timeline.chapters.ranges(length):
            tokens = int(self._size(chapter.start, chapter.stop) * _CHAPTER_DENSITY)
            blocks.append(Block(chapter.start, chapter.stop, max(_LEAST_CHAPTER_TOKENS, tokens)))
        return Fold(
            at=length,
            cut=length,
            blocks=tuple(blocks),
            correction_tokens=sys.maxsize,
            now_tokens=_MOST_NOW_TOKENS,
            memory_tokens=sys.maxsize,
        )

    def needed_tokens(self, fold: Fold, length: int) -> int:
        return self.limits.pin_tokens + fold.memory_tokens + fold.recall_tokens + self.tail_tokens(fold, length)

    def tail_tokens(self, fold: Fold, length: int) -> int:
        return self._timeline.size(fold.cut, length) + self._request_tokens(fold.request)

    def comfortable_budget(self, length: int) -> int:
        """One whose half holds recall, the tail and the turns between two folds."""
        shares = self._shares(length)
        half = _MOST_RECALL_TOKENS + shares.tail + TURNS_BETWEEN_FOLDS * self._timeline.turn_tokens(length)
        return (2 * half // 1024 + 1) * 1024

    def turns_between_folds(self, length: int) -> float:
        """Once memory is full."""
        return (self._free_tokens() - sum(self._shares(length))) / self._timeline.turn_tokens(length)

    def _step(self, last: Fold, at: int) -> Fold:
        """A new fold if the chat needs one at this length, or else the last."""
        limits = self.limits
        too_many = limits.trigger_messages is not None and at - last.cut > limits.trigger_messages
        too_long = self._timeline.size(last.at, at) > last.growth_tokens
        if not too_many and not too_long and self.needed_tokens(last, at) <= limits.budget_tokens:
            return last
        least_memory = min(limits.budget_tokens // 4, limits.summary_tokens or limits.budget_tokens)
        cut = self._tail_start(last.cut, at, room=self._free_tokens() - least_memory)
        if not cut and not limits.carried_tokens:
            return last
        ends = self._timeline.chapters.ends
        following = bisect_left(ends, cut)
        if following < len(ends) and ends[following] < max(1, at - 1):
            return self._fold(last, at=at, cut=cut, covered=ends[following])
        # Folding half a chapter means summarising it twice. Where that costs money, a somewhat longer tail is better.
        end, shares = ends[following - 1], self._shares(at)
        room = self._free_tokens() - shares.memory - shares.recall - self._size(cut, at)
        if limits.paid_notes and end > last.cut and self._size(end, cut) <= room // 3 and not too_many:
            cut = end
        return self._fold(last, at=at, cut=cut, covered=cut)

    def _tail_start(self, earliest: int, at: int, *, room: int) -> int:
        """Keep the newest message, and as many more as are wanted and fit. A tool call stays with its results."""
        most_messages = self.limits.trigger_messages or sys.maxsize
        scene_tokens = self._scene_tokens()
        cut = at
        for start in range(at - 1, earliest - 1, -1):
            if self._timeline.messages[start].role == "tool" and start > earliest:
                continue
            # A tail that began near the trigger would be folded again on every turn.
            has_scene = self._size(cut, at) >= scene_tokens or 2 * (at - cut) >= most_messages
            has_enough = at - cut >= self.limits.keep_messages and has_scene
            if cut < at and (has_enough or at - cut >= most_messages or self._size(start, at) > room):
                break
            cut = start
        return cut

    def _fold(self, last: Fold, *, at: int, cut: int, covered: int) -> Fold:
        limits, shares = self.limits, self._shares(at)
        now = _now_tokens(shares.memory)
        blocks = self._laid_out(last.unsqueezed or last, covered, at, shares.memory - now - _HEADING_TOKENS)
        memory = max(MIN_MEMORY_TOKENS, _HEADING_TOKENS + now + total(blocks))
        growth = self._growth_tokens(at, shares.tail)
        if limits.paid_notes:
            memory = max(memory, self._room_for_whole_notes(covered, shares, growth))
        is_all_there = not cut and total(blocks) >= limits.carried_tokens
        fold = Fold(
            at=at,
            cut=cut,
            request=self._request_before(cut, at),
            blocks=blocks,
            correction_tokens=limits.correction_tokens,
            now_tokens=now,
            memory_tokens=memory + limits.correction_tokens,
            recall_tokens=0 if is_all_there else shares.recall,
            growth_tokens=growth if cut else sys.maxsize,
        )
        return fold if self.needed_tokens(fold, at) <= limits.budget_tokens else self._squeezed(fold)

    def _room_for_whole_notes(self, covered: int, shares: _Shares, growth_tokens: int) -> int:
        """A model writes more or less than it is asked to, and its notes stay whole for as long as they fit."""
        unused = self._free_tokens() - shares.recall - shares.tail - growth_tokens
        least, most = (int(density * self._size(0, covered)) for density in _WRITTEN_DENSITIES)
        return min(shares.memory, max(unused, most if least <= shares.memory else 0))

    def _squeezed(self, fold: Fold) -> Fold:
        """The fold, with memory and recall giving way to a long tail."""
        left = self.limits.budget_tokens - self.limits.pin_tokens - self._size(fold.cut, fold.at)
        request = fold.request if left - self._request_tokens(fold.request) >= MIN_MEMORY_TOKENS else None
        left = max(MIN_MEMORY_TOKENS, left - self._request_tokens(request))
        recall = min(fold.recall_tokens, (left - MIN_MEMORY_TOKENS) // 4)
        squeezed = replace(fold, request=request, recall_tokens=recall, unsqueezed=fold)
        if fold.memory_tokens <= left - recall:
            return squeezed
        now = _now_tokens(left - recall)
        block = Block(fold.blocks[0].start, fold.covered, left - recall - now - _HEADING_TOKENS)
        return replace(squeezed, blocks=(block,), correction_tokens=0, now_tokens=now, memory_tokens=left - recall)

    def _laid_out(self, last: Fold, covered: int, at: int, ceiling: int) -> tuple[Block, ...]:
        carried, chapters = self.limits.carried_tokens, self._timeline.chapters
        if carried and not last.blocks:
            return (Block(CARRIED, 0, min(ceiling, carried), fresh=carried <= ceiling),)
        closed = chapters.start_of(min(covered, at - 1))
        # Half a chapter gets a block of its own, since the next fold replaces it.
        old = [block for block in last.blocks if block.stop <= closed and chapters.start_of(block.stop) == block.stop]
        new = []
        for start, stop in pairwise([old[-1].stop if old else 0, closed, covered]):
            if start < stop:
                new.append(fresh_block(start, stop, old, self._size, paid_notes=self.limits.paid_notes))
        return extended(old, new, ceiling, self._size, paid_notes=self.limits.paid_notes)

    def _told_up_to(self, cut: int, *, at: int, tokens: int) -> Fold:
        """A fold with no history: one block of whole chapters, and one for half a chapter."""
        limits = self.limits
        first = CARRIED if limits.carried_tokens else 0
        if first == cut:
            return Fold(at=at)
        now = _now_tokens(tokens)
        corrections = min(limits.correction_tokens, tokens // 2)
        room = tokens - corrections - now - _HEADING_TOKENS
        closed = self._timeline.chapters.start_of(max(0, cut - 1))
        whole_story = fresh_block(0, cut, (), self._size, paid_notes=False).tokens + limits.carried_tokens
        if closed in (first, cut) or whole_story < room:
            blocks = scaled([Block(first, cut, whole_story)], room)
        else:
            last_chapter = int(room * max(1 / 24, self._size(closed, cut) / self._size(first, cut)))
            blocks = [Block(first, closed, room - last_chapter), Block(closed, cut, last_chapter)]
        return Fold(
            at=at, cut=cut, blocks=tuple(blocks), correction_tokens=corrections, now_tokens=now, memory_tokens=tokens
        )

    def _shares(self, at: int) -> _Shares:
        """Memory takes what the tail can spare, and at least half, unless folds would then come too often."""
        limits, budget, turn = self.limits, self._free_tokens(), self._timeline.turn_tokens(at)
        recall = min(int(budget * _RECALL_SHARE), _MOST_RECALL_TOKENS) if limits.recall else 0
        tail = max(limits.keep_messages * turn // 2, self._scene_tokens())
        left = budget - recall - tail
        # A model's notes say more for their room, so they are worth folding more often for.
        turns = LEAST_TURNS_BETWEEN_FOLDS if limits.paid_notes else TURNS_BETWEEN_FOLDS
        growth = max(turns * turn, (budget - _SCARCE_BUDGET_TOKENS) // 4)
        half = min(budget // 2, left - LEAST_TURNS_BETWEEN_FOLDS * turn)
        memory = min(max(left - growth, half, budget // 4), budget * 4 // 5)
        if limits.summary_tokens:
            memory = min(memory, limits.summary_tokens - limits.pin_tokens - limits.correction_tokens)
        return _Shares(max(MIN_MEMORY_TOKENS, memory), recall, tail)

    def _growth_tokens(self, at: int, kept_tokens: int) -> int:
        """A fold sends the kept tail again as new, and a longer tail costs a little on every turn. This is cheapest."""
        turn = self._timeline.turn_tokens(at)
        return max(TURNS_BETWEEN_FOLDS * turn, isqrt(2 * turn * kept_tokens * self.limits.miss_price))

    def _scene_tokens(self) -> int:
        """How much of the scene being played a fold leaves in the tail, if the budget has room to spare."""
        return min(_MOST_SCENE_TOKENS, (self.limits.budget_tokens - _SCARCE_BUDGET_TOKENS) // 9)

    def _free_tokens(self) -> int:
        return max(1, self.limits.budget_tokens - self.limits.pin_tokens - self.limits.correction_tokens)

    def _request_before(self, cut: int, at: int) -> int | None:
        """The user's last message, if it is before the cut and tools have been called since."""
        tools_at_work = False
        for index in reversed(range(at)):
            role = self._timeline.messages[index].role
            if role == "user":
                return index if index < cut and tools_at_work else None
            tools_at_work = tools_at_work or role == "tool"
            if index < cut and not tools_at_work:
                break
        return None

    def _request_tokens(self, request: int | None) -> int:
        return 0 if request is None else self._size(request, request + 1)

    def _size(self, start: int, stop: int) -> int:
        if start == CARRIED:
            return self.limits.carried_story_tokens + self._timeline.size(0, stop)
        return self._timeline.size(start, stop)


def _now_tokens(memory_tokens: int) -> int:
    return min(memory_tokens // 8, _MOST_NOW_TOKENS)
