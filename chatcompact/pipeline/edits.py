"""Pins and corrections, and which of them a chat has. No I/O.

They belong to the story: every related state has them, until they are removed in its branch.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from chatcompact.chat import Carried
from chatcompact.pipeline.identity import Branch, Identity

_REPLIES_BETWEEN_RENEWALS = 32
_RENEWAL_STEP = 4  # Every fourth reply is enough to know a chat by.


@dataclass(frozen=True, kw_only=True)
class Edit:
    """A pinned fact or, if it covers messages, the user's own notes on them."""

    id: str
    text: str
    covers: str = ""  # The mark of the messages, which must all still be there.
    made_in: Branch
    former: Mapping[str, Any] | None = None  # Its place as 0.1.0 stored it, until `migration` has found that.


@dataclass(frozen=True, kw_only=True)
class Removal:
    id: str
    branch: Branch
    others: Sequence[Branch] = ()  # The other branches that were known then, which keep the edit.

    def applies_to(self, chat: Branch) -> bool:
        """Whether the chat comes from this branch, and more nearly than from any of the others."""
        if not chat.continues(self.branch) and not chat.is_same_file(self.branch):
            return False
        return all(_nearness(chat, other) <= _nearness(chat, self.branch) for other in self.others)


@dataclass(frozen=True, kw_only=True)
class Edits:
    """Those of every chat in a cache."""

    entries: list[Edit] = field(default_factory=list)  # Oldest first.
    removals: list[Removal] = field(default_factory=list)
    unpinned: Sequence[str] = ()  # The ids of pins that 0.1.0 removed everywhere, which a file may still carry.
    revision: int = 0

    def adding(self, edit: Edit) -> "Edits":
        return replace(self, entries=[*self.entries, edit])

    def removing(self, removals: Iterable[Removal]) -> "Edits":
        return replace(self, removals=[*self.removals, *removals])

    def replacing(self, edits: Iterable[Edit]) -> "Edits":
        by_id = {edit.id: edit for edit in edits}
        return replace(self, entries=[by_id.get(edit.id, edit) for edit in self.entries])

    def erasing(self, ids: Collection[str]) -> "Edits":
        return replace(self, entries=[edit for edit in self.entries if edit.id not in ids])

    def removed_in(self, chat: Branch) -> set[str]:
        return {removal.id for removal in self.removals if removal.applies_to(chat)}.union(self.unpinned)


class Correction(NamedTuple):
    edit: Edit
    messages: range

    def overlaps(self, messages: range) -> bool:
        return self.messages.start < messages.stop and messages.start < self.messages.stop


@dataclass(frozen=True, kw_only=True)
class ChatEdits:
    """Those of one chat."""

    pins: dict[str, str] = field(default_factory=dict)  # By id.
    corrections: Sequence[Correction] = ()  # In force, in the chat's order.
    overruled: Sequence[Correction] = ()  # Made in another branch, in the place of one that this branch still has.
    set_aside: Sequence[Edit] = ()  # Corrections whose messages have changed.

    @property
    def ids(self) -> list[str]:
        return [*self.pins, *(each.edit.id for each in self.corrections), *(edit.id for edit in self.set_aside)]


def edits_of(identity: Identity, edits: Edits, carried: Carried) -> ChatEdits:
    chat = identity.branch
    removed = edits.removed_in(chat)
    own = {edit.id: edit for edit in _carried_edits(carried)}
    own |= {edit.id: edit for edit in edits.entries if chat.is_related(edit.made_in)}
    pins = {}
    corrections: list[Correction] = []
    overruled, set_aside = [], []
    for edit in own.values():
        if edit.id in removed:
            continue
        if not edit.covers:
            pins[edit.id] = edit.text
            continue
        messages = None if edit.former else identity.find(edit.covers)
        if messages is None:
            if chat.continues(edit.made_in):  # Any other branch parted before it.
                set_aside.append(edit)
        elif any(each.overlaps(messages) for each in corrections):
            overruled.append(Correction(edit, messages))
        else:
            corrections.append(Correction(edit, messages))
    corrections.sort(key=lambda each: each.messages.start)
    return ChatEdits(pins=pins, corrections=corrections, overruled=overruled, set_aside=set_aside)


def renewed_pins(chat: Branch, edits: Edits) -> list[Edit]:
    """The chat's old pins with its newer replies added, so that they stay when its beginning is hidden or deleted."""
    removed = edits.removed_in(chat)  # Renewed, these would outlast their removal.
    renewed = []
    for edit in edits.entries:
        if edit.covers or edit.id in removed or not chat.is_related(edit.made_in):
            continue
        newer = chat.replies[chat.shared_until(edit.made_in) :]
        if len(newer) >= _REPLIES_BETWEEN_RENEWALS:
            replies = (*edit.made_in.replies, *newer[::_RENEWAL_STEP])
            renewed.append(replace(edit, made_in=Branch(edit.made_in.path, replies)))
    return renewed


def set_aside_notice(edit: Edit) -> str:
    return f"correction {edit.id} is set aside, because the messages under it have changed; `chatcompact edit` shows it"


def _carried_edits(carried: Carried) -> list[Edit]:
    pins = [Edit(id=id, text=text, made_in=Branch(None, ())) for id, text in carried.pins.items()]
    corrections = [
        Edit(id=id, text=text, covers=covers, made_in=Branch(None, replies))
        for id, text, covers, replies in carried.corrections
    ]
    return pins + corrections


def _nearness(chat: Branch, state: Branch) -> tuple[int, bool, int]:
    unshared_ending = len(state.replies) - state.shared_until(chat)
    return chat.shared_until(state), chat.is_same_file(state), -unshared_ending
