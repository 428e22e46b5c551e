"""What memory holds that no summariser writes: pins, corrections, and the notes carried over from an earlier chat.

Their tokens come off the budget before the folds are planned, so they have room however long the chat is.
"""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import NamedTuple

from chatcompact.chat import Carried
from chatcompact.memory.assembly import memory_tokens, pin_lines
from chatcompact.memory.edits import Placed, corrections_among
from chatcompact.memory.notes import Scene, read_lines
from chatcompact.memory.plan import MIN_MEMORY_TOKENS, Limits
from chatcompact.memory.selecting import KEPT_WEIGHT, WRITTEN_WEIGHT
from chatcompact.tokens import Count

_LEAST_CARRIED_SHARE = 1 / 3


class Reserve(NamedTuple):
    """Tokens set aside. Pins always get theirs; the others give way to the newest message."""

    pins: int = 0  # With memory's heading.
    corrections: int = 0
    carried: int = 0

    def taken_from(self, limits: Limits) -> Limits:
        if not (total := sum(self)):
            return limits
        summary_tokens = limits.summary_tokens and max(MIN_MEMORY_TOKENS, limits.summary_tokens - total)
        return replace(limits, reserved_tokens=total, summary_tokens=summary_tokens)

    def less(self, tokens: int) -> "Reserve":
        carried = max(0, self.carried - tokens)
        return Reserve(self.pins, max(0, self.corrections - (tokens - (self.carried - carried))), carried)


class Given:
    def __init__(self, placed: Sequence[Placed], carried: Carried, unpinned: Collection[str], count: Count) -> None:
        self.pins = {id: text for id, text in carried.pins.items() if id not in unpinned}
        self.pins |= {each.edit.id: each.edit.text for each in placed if not each.edit.covers}
        self.pinned_text = pin_lines(self.pins.values())
        self._corrected = corrections_among(placed)
        self.corrections = [
            Scene(each.start, each.stop, (), *read_lines(each.edit.text, KEPT_WEIGHT)) for each in self._corrected
        ]
        self.correction_tokens = [sum(count(line.text) + 1 for line in notes.notes) for notes in self.corrections]
        self.carried = carried
        self.carried_tokens = count(carried.notes) + 1 if carried.notes else 0
        self._pin_tokens = memory_tokens(self.pinned_text or " ", count) + 1 if self.pins or carried.notes else 0

    def reserve(self, limits: Limits, chat_tokens: int, *, folding: bool) -> Reserve:
        """Unless a fold is certain, a chat that fits beside its pins and carried notes keeps all its room."""
        whole = Reserve(self._pin_tokens, 0, self.carried_tokens)
        most = limits.summary_tokens or limits.budget_tokens
        if not folding and sum(whole) <= min(most, limits.budget_tokens - chat_tokens):
            return whole
        room = max(0, min(limits.budget_tokens // 2, most - MIN_MEMORY_TOKENS) - self._pin_tokens)
        corrections = min(room, sum(self.correction_tokens))
        # The earlier chat's share falls as this one grows, but only when it doubles, since each step is a new plan.
        earlier = self.carried.story_tokens
        share = max(_LEAST_CARRIED_SHARE, earlier / (earlier + (1 << chat_tokens.bit_length())))
        return Reserve(self._pin_tokens, corrections, min(self.carried_tokens, int((room - corrections) * share)))

    def crowded_out(self, summary: str, cut: int) -> list[str]:
        """A notice for each folded correction that memory does not hold whole."""
        return [
            f"correction {each.edit.id} does not fit in memory whole; shorten it, or raise the budget"
            for each, notes in zip(self._corrected, self.corrections, strict=True)
            if notes.stop <= cut and not all(line.text in summary for line in notes.notes)
        ]

    def carried_notes(self) -> Scene:
        lines, _ = read_lines(self.carried.notes, WRITTEN_WEIGHT)
        kept = set(self.carried.corrected)
        return Scene(
            0, 0, (), tuple(line._replace(weight=KEPT_WEIGHT) if line.text in kept else line for line in lines)
        )

    def carrying(self, notes: str, chat_tokens: int) -> Carried:
        """These notes and the pins, as the chat that continues this one receives them."""
        typed = {line.text for some in self.corrections for line in some.notes}.union(self.carried.corrected)
        return Carried(
            notes=notes,
            corrected=[line for line in notes.split("\n") if line in typed],
            pins=self.pins,
            story_tokens=self.carried.story_tokens + chat_tokens,
        )
