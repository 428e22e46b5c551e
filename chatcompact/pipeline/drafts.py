"""Fill a fold's blocks with text: chapters' notes, merged and shed to fit, with the user's corrections in their place.

No model merges or rewrites a correction. Messages beside one, in its chapter, are summarised on their own.
"""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

import orjson

from chatcompact.memory import selecting
from chatcompact.memory.chapters import Chapter, Chapters
from chatcompact.memory.given import Given
from chatcompact.memory.lines import render
from chatcompact.memory.notes import Scene
from chatcompact.memory.plan import Block
from chatcompact.pipeline.ledger import Ledger
from chatcompact.pipeline.scribe import Scribe
from chatcompact.store.base import Store, key_for
from chatcompact.tokens import Tokenizer

_STORED_FROM_TOKENS = 400  # A smaller block is drafted about as quickly as it is stored.


class Draft(NamedTuple):
    """A block as it stands in memory."""

    key: str
    parts: list[tuple[int, int, str]]  # start, stop, text
    now: str
    provisional: bool  # It holds a stand-in, which a later try may replace.


class Drafter:
    """Drafts for one story and one set of corrections."""

    def __init__(self, story: Chapters, given: Given, tokenizer: Tokenizer, scribe: Scribe, store: Store) -> None:
        self._story = story
        self._given = given
        self._tokenizer = tokenizer
        self._scribe = scribe
        self._store = store
        self._corrected = {index for notes in given.corrections for index in range(notes.start, notes.stop)}
        self._drafts: dict[Block, Draft] = {}

    def rewind(self, length: int) -> None:
        self._drafts = {block: draft for block, draft in self._drafts.items() if block.stop <= length}

    def widened(self, blocks: Sequence[Block], reserve_tokens: int) -> list[Block]:
        """Hand the tokens reserved for corrections to the blocks that hold them."""
        widened = []
        for block in blocks:
            extra = min(reserve_tokens, self._correction_tokens(block))
            reserve_tokens -= extra
            widened.append(block._replace(tokens=block.tokens + extra))
        return widened

    def drafted(self, blocks: Sequence[Block], slot: str, ledger: Ledger) -> list[Draft]:
        missing = [block for block in blocks if block not in self._drafts]
        chapters = [self.uncorrected(block.start, block.stop) for block in missing]
        notes = iter(self._scribe.notes(self._story, [chapter for some in chapters for chapter in some], ledger))
        by_block = self._merged(missing, [[next(notes) for _ in some] for some in chapters], ledger)
        drafts = self._drafts | {block: self._draft(block, some) for block, some in zip(missing, by_block, strict=True)}
        self._drafts = {
            block: drafts[block] for block in blocks if self._scribe.dry_run or not drafts[block].provisional
        }
        if missing:
            ledger.replace(slot, [drafts[block].key for block in blocks])
        return [drafts[block] for block in blocks]

    def held(self, blocks: Sequence[Block], edits_revision: int, ledger: Ledger) -> tuple[list[Draft], bool]:
        """Drafts from the summaries that are ready, and whether this call found some lacking.

        The choice is stored, so the prompt holds until the next fold.
        """
        if not blocks:
            return [], False
        chapters = [chapter.id for chapter in self._story.between(0, blocks[-1].stop)]
        corrections = [notes for notes in self._given.corrections if notes.start < blocks[-1].stop]
        shaped_by = self._tokenizer.name, self._scribe.identity(), edits_revision
        key = key_for("free", "held", shaped_by, blocks, chapters, corrections)
        if stored := self._store.read(key):
            return [Draft(*draft) for draft in orjson.loads(stored)], False
        drafts = self.drafted(blocks, "memory", ledger)
        if lacking := any(draft.provisional for draft in drafts):
            self._store.write(key, orjson.dumps(drafts, default=list))
            ledger.replace("held", [key])
        return drafts, lacking

    def are_settled(self, blocks: Sequence[Block]) -> bool:
        return all(block in self._drafts for block in blocks)

    def unmerged(self, start: int, stop: int, ledger: Ledger) -> list[Scene]:
        """Each chapter's notes in full, however long the chat."""
        chapters = self.uncorrected(start, stop)
        return self._with_corrections(start, stop, self._scribe.readable_notes(self._story, chapters, ledger))

    def uncorrected(self, start: int, stop: int) -> list[Chapter]:
        """The chapters, and the parts of chapters, that are left to a summariser."""
        chapters: list[Chapter] = []
        for (first, last), parts in groupby(self._story.between(start, stop), lambda chapter: chapter[:2]):
            if self._corrected.isdisjoint(range(first, last)):
                chapters += parts
                continue
            for corrected, indexes in groupby(range(first, last), self._corrected.__contains__):
                if not corrected:
                    chapters += self._on_their_own(list(indexes))
        return chapters

    def _on_their_own(self, indexes: list[int]) -> Iterator[Chapter]:
        story = Chapters()
        for index in indexes:
            story.append(self._story.passages[index])
        for chapter in story.between(0, len(indexes)):
            yield chapter._replace(start=indexes[0] + chapter.start, stop=indexes[0] + chapter.stop)

    def _merged(self, blocks: Sequence[Block], by_block: Sequence[list[Scene]], ledger: Ledger) -> list[list[Scene]]:
        """Merge each run of notes between corrections on its own, so that the story stays in order."""
        runs = [_runs(notes) for notes in by_block]
        allowances = [
            max(0, block.tokens - self._correction_tokens(block)) * len(run) // len(notes)
            for block, notes, some in zip(blocks, by_block, runs, strict=True)
            for run in some
        ]
        merged = iter(
            self._scribe.merged([run for some in runs for run in some], allowances, self._tokenizer.count, ledger)
        )
        return [
            self._with_corrections(block.start, block.stop, [notes for _ in some for notes in next(merged)])
            for block, some in zip(blocks, runs, strict=True)
        ]

    def _with_corrections(self, start: int, stop: int, notes: list[Scene]) -> list[Scene]:
        corrections = [some for some in self._given.corrections if start <= some.start < stop]
        return sorted([*notes, *corrections], key=lambda some: some.start)

    def _correction_tokens(self, block: Block) -> int:
        sized = zip(self._given.corrections, self._given.correction_tokens, strict=True)
        return sum(tokens for notes, tokens in sized if block.start <= notes.start < block.stop)

    def _draft(self, block: Block, notes: list[Scene]) -> Draft:
        lines = [some.notes for some in notes]
        key = key_for("free", "block", selecting.VERSION, self._tokenizer.name, block.tokens, lines)
        worth_storing = block.tokens >= _STORED_FROM_TOKENS
        if worth_storing and (stored := self._store.read(key)):
            texts = orjson.loads(stored)
        else:
            texts = [render(some.notes) for some in selecting.select(notes, block.tokens, self._tokenizer.count)]
            if worth_storing:
                self._store.write(key, orjson.dumps(texts))
        parts = [(some.start, some.stop, text) for some, text in zip(notes, texts, strict=True)]
        return Draft(key, parts, notes[-1].now if notes else "", any(some.stand_in for some in notes))


def _runs(notes: Sequence[Scene]) -> list[list[Scene]]:
    runs: list[list[Scene]] = []
    for some in notes:
        if not runs or some.start > runs[-1][-1].stop:
            runs.append([])
        runs[-1].append(some)
    return runs
