"""Pins and corrections, and which of them a chat has. No I/O.

They belong to the story: every related state has them, until they are removed in its branch.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from chatcompact.chat import Carried
from chatcompact.pipeline.identity import Branch, Identity

_REPLIES_BETWEEN_RENEWALS = 8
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
    export: str = ""  # The mark of an export that carries the pin still.

    def applies_to(self, chat: Branch) -> bool:
        """Whether the chat comes from this branch, and more nearly than from any of the others."""
        if not chat.continues(self.branch) and not chat.is_same_file(self.branch):
            return False
        return all(_nearness(chat, other) <= _nearness(chat, self.branch) for other in self.others)

    def outlasts_replies_of(self, chat: Branch, carried: Carried) -> bool:
        """Whether the chat is that export with all the replies that we knew gone, and no sign of another branch."""
        if self.export != _export_mark(carried) or chat.is_related(self.branch):
            return False
        return not any(chat.is_related(other) or (chat.path and chat.path == other.path) for other in self.others)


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

    def without_paths(self, paths: Collection[str | None]) -> "Edits":
        def unnamed(branch: Branch) -> Branch:
            return replace(branch, path=None) if branch.path in paths else branch

        entries = [replace(edit, made_in=unnamed(edit.made_in)) for edit in self.entries]
        removals = []
        for removal in self.removals:
            removals.append(replace(removal, branch=unnamed(removal.branch), others=list(map(unnamed, removal.others))))
        return replace(self, entries=entries, removals=removals)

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
    dropped = {removal.id for removal in edits.removals if removal.outlasts_replies_of(chat, carried)}
    own = {edit.id: edit for edit in _carried_edits(carried) if edit.id not in dropped}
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


def renewed(edits: Edits, chat: Branch, carried: Carried) -> Edits:
    """The edits, changed so that the chat keeps its pins, and no others, when its beginning is hidden or deleted."""
    pins, removals = _renewed_pins(chat, edits), _renewed_removals(chat, edits, carried)
    return edits.replacing(pins).removing(removals) if pins or removals else edits


def set_aside_notice(edit: Edit) -> str:
    return f"correction {edit.id} is set aside, because the messages under it have changed; `chatcompact edit` shows it"


def _renewed_pins(chat: Branch, edits: Edits) -> list[Edit]:
    """The chat's old pins with its newer replies added."""
    removed = edits.removed_in(chat)  # Renewed, these would outlast their removal.
    pins = []
    for edit in edits.entries:
        if edit.covers or edit.id in removed or not chat.is_related(edit.made_in):
            continue
        newer = chat.replies[chat.shared_until(edit.made_in) :]
        if len(newer) >= _REPLIES_BETWEEN_RENEWALS:
            replies = (*edit.made_in.replies, *newer[::_RENEWAL_STEP])
            pins.append(replace(edit, made_in=Branch(edit.made_in.path, replies)))
    return pins


def _renewed_removals(chat: Branch, edits: Edits, carried: Carried) -> list[Removal]:
    """A removal is made again here if its pin would outlast it: by being carried, or by knowing later replies."""
    made_in = {edit.id: edit.made_in for edit in edits.entries if not edit.covers}
    by_id: dict[str, list[Removal]] = {}
    for removal in edits.removals:
        if chat.continues(removal.branch) and removal.applies_to(chat):
            by_id.setdefault(removal.id, []).append(removal)
    again = []
    for id, removals in by_id.items():
        export = _export_mark(carried) if id in carried.pins else ""
        is_new_export = export and all(removal.export != export for removal in removals)
        known_until = max(chat.shared_until(removal.branch) for removal in removals)
        if is_new_export or (id in made_in and chat.shared_until(made_in[id]) > known_until):
            again.append(replace(removals[-1], branch=chat.sketch(), export=export))
    return again


def _export_mark(carried: Carried) -> str:
    """It stays the same however the file is played or renamed. Each fresh chat has its own."""
    return " ".join([str(carried.story_tokens), *carried.pins])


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
