"""Change what one chat remembers: pin facts, and correct, redo or revert a chapter's notes."""

import secrets
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from chatcompact.chat import Carried, whole_characters
from chatcompact.errors import ChatError, SettingsError
from chatcompact.formats.sillytavern import with_names
from chatcompact.memory.lines import render
from chatcompact.memory.rendering import joined
from chatcompact.pipeline.branches import other_branches
from chatcompact.pipeline.building import build_memory
from chatcompact.pipeline.edits import Correction, Edit, Edits, Removal, set_aside_notice
from chatcompact.pipeline.following import FollowedChat
from chatcompact.pipeline.manifests import State
from chatcompact.pipeline.retelling import carried_edits
from chatcompact.results import Receipt

if TYPE_CHECKING:
    from chatcompact.summarizers.paid import PaidSummarizer

# A correction is tied to this many messages after its own, so that a chat that has those is told if it is set aside.
_MESSAGES_AFTER = 6


class Editor:
    """Chapters are numbered from 1. Every change shows at once, here and to every `Compactor` on the cache."""

    def __init__(self, chat: FollowedChat, summarizer: "PaidSummarizer | None", *, names: tuple[str, str]) -> None:
        self.chapters = chat.timeline.chapters.ranges(chat.length)
        self.passages = chat.timeline.chapters.passages
        self.receipt = Receipt(notices=list(map(set_aside_notice, chat.edits.set_aside)))
        self._chat = chat
        self._summarizer = summarizer
        self._names = names  # For {{user}} and {{char}} in what is typed.
        self._identity = chat.identity(chat.length)

    @property
    def pins(self) -> dict[str, str]:
        return self._chat.edits.pins

    @property
    def set_aside(self) -> Sequence[Edit]:
        return self._chat.edits.set_aside

    @property
    def carried(self) -> Carried:
        """What an export of the chat would carry."""
        return carried_edits(self._chat)

    def corrections(self, number: int) -> list[Correction]:
        return [each for each in self._chat.edits.corrections if each.overlaps(self._messages(number))]

    def notes(self, number: int) -> str:
        """The chapter's notes as they stand, made now if they have to be."""
        messages = self._messages(number)
        fold = self._chat.plan.by_chapter(self._chat.length)
        fold = replace(fold, blocks=tuple(block for block in fold.blocks if block.start == messages.start))
        built = build_memory(self._chat, fold, "chapter")
        self.receipt.add(built.receipt)
        scenes = built.memory.scenes
        begun_earlier = [each.edit.text for each in self.corrections(number) if each.messages.start < messages.start]
        now = f"Now: {scenes[-1].now}" if scenes and scenes[-1].now else ""
        return joined([*begun_earlier, *(render(scene.notes) for scene in scenes), now])

    def correct(self, number: int, text: str) -> None:
        # An edit earlier in the chat can move a chapter's ends into the middle of a correction.
        spans = [self._messages(number), *(each.messages for each in self.corrections(number))]
        messages = range(min(span.start for span in spans), max(span.stop for span in spans))
        covers = self._identity.mark(messages.start, messages.stop)
        if not int(covers, 16):
            raise ChatError(f"chapter {number} has no story to take notes on")
        made_in = self._chat.identity(min(self._chat.length, messages.stop + _MESSAGES_AFTER)).branch
        edit = replace(self._new_edit(with_names(text, *self._names).strip()), covers=covers)
        if made_in.replies:
            edit = replace(edit, made_in=made_in.sketch())
        others = other_branches(self._chat.shared.store, self._identity.branch)
        removals = self._removals(self._all_corrections(messages), others)
        elsewhere = {id for state in others for id in state.edits}

        def corrected(edits: Edits) -> Edits:
            related = (old for old in edits.entries if self._identity.branch.is_related(old.made_in))
            unwanted = {old.id for old in related if old.covers == covers} - elsewhere
            return edits.erasing(unwanted).removing(removals).adding(edit)

        self._change(corrected)

    def revert(self, number: int) -> list[Edit]:
        """Go back to the summariser's notes in this branch, and return the corrections that were removed."""
        removed = [each.edit for each in self.corrections(number)]
        if removed:
            self._remove(self._all_corrections(self._messages(number)))
        return removed

    def redo(self, number: int) -> list[Edit]:
        """Have the model write the notes again. Only if it does are the old notes and any correction removed."""
        if self._summarizer is None:
            raise SettingsError("the offline summariser would write the same notes again; name a model with --model")
        from chatcompact.pipeline.model_notes import write_again

        failure = write_again(self._chat, self._summarizer, self._messages(number))
        if failure:
            raise ChatError(f"chapter {number} stays as it was: {failure}")
        self._change(lambda edits: edits)  # A new revision, so that every `Compactor` drops the old notes.
        return self.revert(number)

    def pin(self, text: str) -> str:
        """Return the pin's id."""
        text = " ".join(with_names(text, *self._names).split())
        for id, pinned in self.pins.items():
            if pinned == text:
                return id
        edit = self._new_edit(text)
        self._change(lambda edits: edits.adding(edit))
        return edit.id

    def remove(self, id: str) -> str:
        """Remove a pin or a set-aside correction from this branch, and return its text."""
        texts = self.pins | {edit.id: edit.text for edit in self.set_aside}
        if id not in texts:
            raise SettingsError(
                f"this chat has no pin or set-aside correction {id}; `chatcompact edit CHAT` lists them"
            )
        self._remove([id])
        return texts[id]

    def require_identity(self) -> None:
        """An edit could not follow a chat that has no replies to be known by."""
        if not self._identity.branch.replies:
            raise ChatError("the chat is too short to be told from others that open alike; play another turn first")

    def _all_corrections(self, messages: range) -> list[str]:
        edits = self._chat.edits
        return [each.edit.id for each in (*edits.corrections, *edits.overruled) if each.overlaps(messages)]

    def _remove(self, ids: Sequence[str]) -> None:
        self.require_identity()
        removals = self._removals(ids, other_branches(self._chat.shared.store, self._identity.branch))
        self._change(lambda edits: edits.removing(removals))

    def _removals(self, ids: Sequence[str], others: Sequence[State]) -> list[Removal]:
        sketches = [state.branch.sketch() for state in others]
        return [Removal(id=id, branch=self._identity.branch.sketch(), others=sketches) for id in ids]

    def _change(self, change: Callable[[Edits], Edits]) -> None:
        self._chat.shared.book.change(change)
        self._chat.read_edits(self._chat.carried)
        self._chat.turn_to(self._chat.length)

    def _messages(self, number: int) -> range:
        if not 1 <= number <= len(self.chapters):
            raise SettingsError(f"there is no chapter {number}; this chat has {len(self.chapters)}")
        return self.chapters[number - 1]

    def _new_edit(self, text: str) -> Edit:
        if not text:
            raise SettingsError("the text is empty, so nothing was changed")
        self.require_identity()
        return Edit(id=secrets.token_hex(4), text=whole_characters(text), made_in=self._identity.branch.sketch())
