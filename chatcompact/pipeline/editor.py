"""Change what one chat remembers: pin facts, and correct, redo or revert a chapter's notes."""

import secrets
from collections.abc import Collection
from dataclasses import replace
from itertools import pairwise

from chatcompact.chat import whole_characters
from chatcompact.errors import ChatError, SettingsError
from chatcompact.memory.assembly import joined
from chatcompact.memory.edits import Edit, Placed, corrections_among, lost, overlap
from chatcompact.memory.lines import render
from chatcompact.pipeline.chronicle import Chronicle
from chatcompact.pipeline.editbook import EditBook, Edits
from chatcompact.pipeline.ledger import Ledger


class Editor:
    """The chat as it was when it was opened. Chapters are numbered from 1."""

    def __init__(self, chronicle: Chronicle, length: int, book: EditBook, ledger: Ledger) -> None:
        chronicle.turn_to(length, ledger)
        ends = [end for end in chronicle.timeline.chapters.ends if end < length]
        self.chapters = [range(start, stop) for start, stop in pairwise([*ends, length])]
        self.passages = chronicle.timeline.chapters.passages
        self.pins = chronicle.given.pins
        self.work, self.chat = ledger.work, ledger.chat
        self._chronicle, self._length, self._book, self._ledger = chronicle, length, book, ledger
        self._marks = chronicle.timeline.marks
        self._placed = chronicle.in_force
        self.lost = lost(chronicle.edits.entries, self._placed, self._marks, self.chat.path, length)

    def corrections(self, number: int) -> list[Placed]:
        return [each for each in corrections_among(self._placed) if overlap(each, *self._bounds(number))]

    def notes(self, number: int) -> str:
        """The chapter's notes as they stand, made now if they have to be."""
        start, stop = self._bounds(number)
        notes = self._chronicle.drafter.unmerged(start, stop, self._ledger)
        begun_earlier = [each.edit.text for each in self.corrections(number) if each.start < start]
        now = f"Now: {notes[-1].now}" if notes and notes[-1].now else ""
        return joined([*begun_earlier, *(render(some.notes) for some in notes), now])

    def correct(self, number: int, text: str) -> None:
        # An edit earlier in the chat can move a chapter's ends into the middle of a correction.
        spans = [self._bounds(number), *((each.start, each.stop) for each in self.corrections(number))]
        start, stop = min(span[0] for span in spans), max(span[1] for span in spans)
        covers = self._marks.between(start, stop)
        # One that covers fewer messages stays behind this one, for a branch that ends in between.
        same = [each.edit for each in self._placed if each.edit.covers == covers]
        replaced = {edit.id for edit in same if edit.path == self.chat.path}
        # One made in another file stays that file's, so this one is anchored where the two have parted.
        edit = self._new_edit(text.strip(), covers, stop if len(replaced) == len(same) else self._length)
        self._book.change(lambda edits: edits.without(replaced).adding(edit))

    def revert(self, number: int) -> list[Edit]:
        """Go back to the summariser's notes, and return the corrections that were removed."""
        removed = [each.edit for each in self._placed if overlap(each, *self._bounds(number))]
        if removed:
            self._book.change(lambda edits: edits.without({edit.id for edit in removed}))
        return removed

    def redo(self, number: int) -> list[Edit]:
        """Have the model write the notes again. Only if it does are the old notes and any correction removed."""
        story = self._chronicle.timeline.chapters
        self._chronicle.scribe.redo(story, story.between(*self._bounds(number)), self._ledger)
        if self.work.stand_ins:
            raise ChatError(f"chapter {number} stays as it was: {self.work.stand_ins[0].reason}")
        self._book.change(lambda edits: edits)
        return self.revert(number)

    def pin(self, text: str) -> str:
        """Return the pin's id."""
        text = " ".join(text.split())
        if known := next((id for id, pinned in self.pins.items() if pinned == text), None):
            return known
        edit = self._new_edit(text, [], self._length)
        self._book.change(lambda edits: edits.adding(edit))
        return edit.id

    def remove(self, id: str) -> str:
        """Remove a pin, or an edit that has lost its place, and return its text."""
        texts = self.pins | {edit.id: edit.text for edit in self.lost}
        if id not in texts:
            raise SettingsError(
                f"this chat has no pin or set-aside correction {id}; `chatcompact edit CHAT` lists them"
            )

        def removed(edits: Edits) -> Edits:
            return replace(edits.without({id}), unpinned=[*edits.unpinned, id])

        self._book.change(removed)
        return texts[id]

    def forget(self, *, also: Collection[str], but: Collection[str]) -> tuple[int, int]:
        """Remove the edits that are in force or were made here. Return how many went, and how many were spared."""
        own = {each.edit.id for each in self._placed}.union(
            also, (edit.id for edit in self.lost if edit.path == self.chat.path)
        )
        own &= {edit.id for edit in self._chronicle.edits.entries}
        if doomed := own.difference(but):
            self._book.change(lambda edits: edits.without(doomed))
        return len(doomed), len(own - doomed)

    def require_anchor(self) -> None:
        """Refuse early, before anything is typed."""
        self._anchored(self._length)

    def _anchored(self, stop: int) -> tuple[list[str], int]:
        """An anchor at `stop`, or as soon after as there is one: a chapter that is all greeting is other chats' too."""
        for end in range(stop, self._length + 1):
            if anchor := self._marks.anchor(end):
                return anchor, end
        raise ChatError("the chat is too short to be told from others that open alike; play a few more turns first")

    def _bounds(self, number: int) -> tuple[int, int]:
        if not 1 <= number <= len(self.chapters):
            raise SettingsError(f"there is no chapter {number}; this chat has {len(self.chapters)}")
        return self.chapters[number - 1].start, self.chapters[number - 1].stop

    def _new_edit(self, text: str, covers: list[str], stop: int) -> Edit:
        if not text:
            raise SettingsError("the text is empty, so nothing was changed")
        anchor, end = self._anchored(stop)
        edit = Edit(
            id=secrets.token_hex(4),
            text=whole_characters(text),
            covers=covers,
            anchor=anchor,
            path=self.chat.path,
            samples=self._marks.samples(end),
            length=end,
        )
        self._ledger.use_edits([edit.id])
        return edit
