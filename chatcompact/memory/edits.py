"""Pins and corrections, and which of them belong to a chat. That follows from its messages, never from its name."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from chatcompact.memory.anchors import Marks


@dataclass(frozen=True, kw_only=True)
class Edit:
    """A pinned fact or, if it covers messages, the user's own notes on them."""

    id: str
    text: str
    covers: list[str] = field(default_factory=list)  # Every one of these marks must still be there, in a row.
    anchor: list[str]
    # The rest only tells which chat should hear of it when it has lost its place.
    path: str | None
    samples: list[str]
    length: int


class Placed(NamedTuple):
    edit: Edit
    start: int  # The messages that it covers; for a pin, none.
    stop: int
    since: int  # It is in force once the chat has this many messages.


def place(edits: Iterable[Edit], marks: Marks) -> list[Placed]:
    placed = []
    for edit in edits:
        start = marks.find_run(edit.covers) if edit.covers else 0
        if start is not None and (since := marks.find_anchor(edit.anchor)) is not None:
            stop = start + len(edit.covers)
            placed.append(Placed(edit, start, stop, max(since, stop)))
    return placed


def lost(edits: Iterable[Edit], placed: Iterable[Placed], marks: Marks, path: str | None, length: int) -> list[Edit]:
    """The edits that were made in this chat, under this name or another, and no longer have a place in it."""

    def was_made_here(edit: Edit) -> bool:
        if path is not None and edit.path == path:  # The name may have passed to another chat since.
            return any(map(marks.places, [*edit.samples, *edit.anchor]))
        long_enough = length + len(edit.anchor) > edit.length  # A shorter one is a branch from before the edit.
        return long_enough and any(map(marks.places, edit.samples))

    found = {each.edit.id for each in placed}
    return [edit for edit in edits if edit.id not in found and was_made_here(edit)]


def corrections_among(placed: Sequence[Placed]) -> list[Placed]:
    """In the chat's order. Of two that overlap, the newer counts."""
    chosen: list[Placed] = []
    for each in reversed(placed):
        if each.edit.covers and not any(overlap(each, other.start, other.stop) for other in chosen):
            chosen.append(each)
    return sorted(chosen, key=lambda each: each.start)


def overlap(placed: Placed, start: int, stop: int) -> bool:
    return placed.start < stop and start < placed.stop


def lost_notice(edit: Edit) -> str:
    if edit.covers:
        return f"correction {edit.id} is set aside, because the messages under it have changed"
    return f"pin {edit.id} has lost its place and is not in memory, because the messages before it have changed"
