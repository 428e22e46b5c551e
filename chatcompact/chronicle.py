"""One chat being followed: its timeline, and the memory and recall last made for it.

Everything kept here only saves work. The result is always what a cold start would give.
"""

from bisect import bisect_left
from collections.abc import Sequence
from typing import NamedTuple

import orjson

from chatcompact.chats.message import Message
from chatcompact.errors import BudgetTooSmall
from chatcompact.ledger import Ledger
from chatcompact.memory.assembly import Aside, memory_text, now_line, prompt_messages
from chatcompact.memory.notes import Notes, render
from chatcompact.memory.plan import Block, Fold, Limits
from chatcompact.memory.recall import Recall
from chatcompact.memory.timeline import Timeline
from chatcompact.results import Part, Prompt, Summary
from chatcompact.scribe import BRIEF_TOKENS, Scribe
from chatcompact.store.base import Store, key_for
from chatcompact.summarizers import shedding
from chatcompact.tokens import MESSAGE_OVERHEAD_TOKENS, Tokenizer, rough_tokens


class _Draft(NamedTuple):
    """A block as it stands in memory."""

    key: str
    parts: list[tuple[int, int, str]]  # start, stop, text
    now: str
    provisional: bool  # It holds a stand-in, which a later try may replace.


class _Memory(NamedTuple):
    fold: Fold
    summary: str
    tokens: int
    recall: Recall
    recalled: dict[int, tuple[str, int]]  # For each user message since the fold: its block, and the block's tokens.


class Chronicle:
    def __init__(self, limits: Limits, tokenizer: Tokenizer, scribe: Scribe, store: Store) -> None:
        self.timeline = Timeline(limits, tokenizer.count)
        self._tokenizer = tokenizer
        self._scribe = scribe
        self._store = store
        self._drafts: dict[Block, _Draft] = {}
        self._memory: _Memory | None = None
        self._prepared = 0  # Chapters up to here have been sent to be summarised in the background.

    def follow(self, messages: Sequence[Message], shared_length: int) -> None:
        if shared_length < min(len(messages), len(self.timeline.messages)):
            self._drafts = {block: draft for block, draft in self._drafts.items() if block.stop <= shared_length}
            self._prepared = self._prepared if self._prepared < shared_length else 0
            if self._memory and self._memory.fold.at <= shared_length:
                recalled = {index: block for index, block in self._memory.recalled.items() if index < shared_length}
                self._memory = self._memory._replace(recalled=recalled)
            else:
                self._memory = None
        self.timeline.follow(messages, shared_length)

    def prompt(self, length: int, asides: Sequence[Aside], ledger: Ledger) -> Prompt:
        """The prompt for the first `length` messages."""
        timeline, planner = self.timeline, self.timeline.planner
        fold = planner.fold_at(length)
        if (needed := planner.needed_tokens(fold, length)) > planner.limits.budget_tokens:
            raise BudgetTooSmall(needed, planner.limits.budget_tokens)
        memory = self._memory if self._memory and self._memory.fold == fold else self._remember(fold, ledger)
        if self._scribe.background and (fold.cut or 2 * needed > planner.limits.budget_tokens):
            self._prepare(length, ledger)
        recalls, recall_tokens = self._recalls(memory, length)
        tail = range(fold.cut, length)
        return Prompt(
            messages=prompt_messages(memory_text(memory.summary), timeline.messages, tail, recalls, asides),
            tokens=memory.tokens + recall_tokens + timeline.offsets[length] - timeline.offsets[fold.cut],
            chat_tokens=timeline.offsets[length],
            summary=memory.summary,
            memory_tokens=memory.tokens,
            recall_tokens=recall_tokens,
            folded=fold.cut,
            folded_at=fold.at,
            work=ledger.work,
        )

    def summary(self, length: int, ledger: Ledger, *, brief: bool) -> Summary:
        """The summary of the first `length` messages, the newest included."""
        if not length:
            return Summary(text="", parts=[], now="", work=ledger.work)
        fold = self.timeline.planner.whole(length)
        blocks = fold.blocks
        if brief and self._scribe.dispatcher is None:
            blocks = (Block(0, length, BRIEF_TOKENS),)
        drafts = self._drafted(blocks, "summary", ledger)
        parts, now = self._parts(drafts), self._now(fold, drafts)
        text = "\n\n".join(filter(None, [*(part.text for part in parts), now]))
        if brief and text:
            text = self._scribe.brief(text, self.timeline.chapters, length, ledger) or self._recap(drafts, now)
        return Summary(text=text, parts=parts, now=now, work=ledger.work)

    def _remember(self, fold: Fold, ledger: Ledger) -> _Memory:
        drafts = self._held(fold, ledger) if self._scribe.background else self._drafted(fold.blocks, "memory", ledger)
        texts = [*(text for draft in drafts for _, _, text in draft.parts), self._now(fold, drafts)]
        summary = "\n".join(filter(None, texts))
        count = self._tokenizer.count
        # Lines were counted one by one, and an unusual tokenizer may count them higher together.
        while (tokens := count(memory_text(summary)) + MESSAGE_OVERHEAD_TOKENS if summary else 0) > fold.memory_tokens:
            summary = summary.rpartition("\n")[0]
        memory = _Memory(fold, summary, tokens, Recall(self.timeline, fold.cut, summary, count), {})
        settled = self._scribe.background or all(block in self._drafts for block in fold.blocks)
        self._memory = memory if settled else None
        return memory

    def _held(self, fold: Fold, ledger: Ledger) -> list[_Draft]:
        """Drafts from the summaries that are ready. The choice is stored, so the prompt holds until the next fold."""
        if not fold.blocks:
            return []
        chapters = [chapter.id for chapter in self.timeline.chapters.between(0, fold.blocks[-1].stop)]
        key = key_for("free", "held", self._tokenizer.name, fold.blocks, chapters)
        if stored := self._store.read(key):
            return [_Draft(*draft) for draft in orjson.loads(stored)]
        drafts = self._drafted(fold.blocks, "memory", ledger)
        if any(draft.provisional for draft in drafts):
            self._store.write(key, orjson.dumps(drafts, default=list))
            ledger.replace("held", [key])
            self._prepared = 0  # Whatever failed gets another try.
        return drafts

    def _prepare(self, length: int, ledger: Ledger) -> None:
        story = self.timeline.chapters
        if (closed := story.ends[bisect_left(story.ends, length) - 1]) > self._prepared:
            self._scribe.prepare(story, story.between(self._prepared, closed), ledger)
            self._prepared = closed

    def _recalls(self, memory: _Memory, length: int) -> tuple[dict[int, str], int]:
        """Recall that has been sent stays where it is, so that each prompt extends the last."""
        blocks: dict[int, str] = {}
        spent = 0
        for index in range(memory.fold.at - 1, length) if memory.fold.recall_tokens else ():
            message = self.timeline.messages[index]
            if message.role == "user":
                if index not in memory.recalled:
                    memory.recalled[index] = memory.recall.block_for(index, memory.fold.recall_tokens - spent)
                blocks[index], tokens = memory.recalled[index]
                spent += tokens
        return blocks, spent

    def _drafted(self, blocks: Sequence[Block], slot: str, ledger: Ledger) -> list[_Draft]:
        story = self.timeline.chapters
        missing = [block for block in blocks if block not in self._drafts]
        chapters = [story.between(block.start, block.stop) for block in missing]
        notes = iter(self._scribe.notes(story, [chapter for some in chapters for chapter in some], ledger))
        by_block = [[next(notes) for _ in some] for some in chapters]
        by_block = self._scribe.merged(by_block, [block.tokens for block in missing], ledger)
        drafts = self._drafts | {block: self._draft(block, some) for block, some in zip(missing, by_block, strict=True)}
        self._drafts = {
            block: drafts[block] for block in blocks if self._scribe.dry_run or not drafts[block].provisional
        }
        if missing:
            ledger.replace(slot, [drafts[block].key for block in blocks])
        return [drafts[block] for block in blocks]

    def _draft(self, block: Block, notes: list[Notes]) -> _Draft:
        lines = [some.lines for some in notes]
        key = key_for("free", "block", shedding.VERSION, self._tokenizer.name, block.tokens, lines)
        if stored := self._store.read(key):
            texts = orjson.loads(stored)
        else:
            texts = [render(some.lines) for some in shedding.shed(notes, block.tokens, self._tokenizer.count)]
            self._store.write(key, orjson.dumps(texts))
        parts = [(some.start, some.stop, text) for some, text in zip(notes, texts, strict=True)]
        return _Draft(key, parts, notes[-1].now, any(some.stand_in for some in notes))

    def _now(self, fold: Fold, drafts: Sequence[_Draft]) -> str:
        if not drafts:
            return ""
        passages = self.timeline.chapters.passages
        return now_line(drafts[-1].now, passages, fold.blocks[-1].stop, fold.now_tokens, self._tokenizer.count)

    def _parts(self, drafts: Sequence[_Draft]) -> list[Part]:
        """A stretch of which no line was kept counts towards the part before it."""
        pieces = [piece for draft in drafts for piece in draft.parts]
        kept = [piece for piece in pieces if piece[2]]
        parts = []
        for number, (start, stop, text) in enumerate(kept):
            stop = max(stop, kept[number + 1][0]) if number + 1 < len(kept) else pieces[-1][1]
            first, last = self.timeline.messages[start if number else 0], self.timeline.messages[stop - 1]
            parts.append(
                Part(text=text, first=first.position, last=last.position, first_date=first.date, last_date=last.date)
            )
        return parts

    def _recap(self, drafts: Sequence[_Draft], now: str) -> str:
        from chatcompact.memory.notes import read_lines

        text = "\n".join(text for draft in drafts for _, _, text in draft.parts)
        notes = Notes(0, 0, (), read_lines(text, shedding.WRITTEN_WEIGHT)[0])
        (kept,) = shedding.shed([notes], BRIEF_TOKENS - rough_tokens(now), rough_tokens)
        return "\n".join(filter(None, [render(kept.lines), now]))
