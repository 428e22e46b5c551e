"""One chat being followed: its timeline, the edits in force, and the memory and recall last made for it.

Everything kept here only saves work. The result is always what a cold start would give.
"""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from chatcompact.chat import Carried, Message
from chatcompact.errors import BudgetTooSmall, ChatError
from chatcompact.memory.assembly import Aside, joined, memory_text, memory_tokens, now_line, prompt_messages
from chatcompact.memory.chapters import Chapters
from chatcompact.memory.edits import Placed, place
from chatcompact.memory.given import Given, Reserve
from chatcompact.memory.lines import render
from chatcompact.memory.plan import MIN_MEMORY_TOKENS, Fold, Limits
from chatcompact.memory.selecting import select
from chatcompact.memory.timeline import Timeline
from chatcompact.pipeline.drafts import Draft, Drafter
from chatcompact.pipeline.editbook import Edits
from chatcompact.pipeline.ledger import Ledger
from chatcompact.pipeline.scribe import Scribe
from chatcompact.recall.choosing import Recall, tokens_of
from chatcompact.results import Prompt
from chatcompact.store.base import Store
from chatcompact.store.shelf import StoredVolumes
from chatcompact.tokens import Recounter, Tokenizer

if TYPE_CHECKING:
    from chatcompact.recall.meaning import Meaning


class _Memory(NamedTuple):
    fold: Fold
    reserve: Reserve
    summary: str
    tokens: int
    recall: Recall


class Chronicle:
    def __init__(
        self,
        limits: Limits,
        tokenizer: Tokenizer,
        scribe: Scribe,
        store: Store,
        meaning: "Callable[[Chapters], Meaning] | None",
    ) -> None:
        self.volume_cache = StoredVolumes(store)
        self.timeline = Timeline(limits, tokenizer, self.volume_cache)
        self.limits = limits
        self.tokenizer = tokenizer
        self.scribe = scribe
        self.edits = Edits()
        self.placed: list[Placed] = []
        self._store = store
        self._recount = Recounter(tokenizer)
        self._meaning = meaning(self.timeline.chapters) if meaning else None
        self._carried = Carried()
        self._memory: _Memory | None = None
        self._prepared = 0  # Chapters up to here have been sent to be summarised in the background.
        self._adopt([])

    def follow(self, messages: Sequence[Message], shared_length: int, edits: Edits, carried: Carried) -> None:
        if shared_length < min(len(messages), len(self.timeline.messages)):
            self.drafter.rewind(shared_length)
            self._prepared = self._prepared if self._prepared < shared_length else 0
            if self._memory and self._memory.fold.at > shared_length:
                self._memory = None
        self.timeline.follow(messages, shared_length)
        self.placed = place(edits.entries, self.timeline.marks)
        if (edits, carried) != (self.edits, self._carried):
            self.edits, self._carried = edits, carried
            self._adopt([])

    def turn_to(self, length: int, ledger: Ledger) -> None:
        """Put in force the edits that the chat's first `length` messages have."""
        if (in_force := [each for each in self.placed if each.since <= length]) != self.in_force:
            self._adopt(in_force)
            ledger.use_edits(each.edit.id for each in in_force)

    def prompt(self, length: int, asides: Sequence[Aside], ledger: Ledger) -> Prompt:
        """The prompt for the first `length` messages."""
        timeline = self.timeline
        self.turn_to(length, ledger)
        fold, reserve = self._planned(length)
        memory = self._memory
        if not memory or (memory.fold, memory.reserve) != (fold, reserve):
            memory = self._remember(fold, reserve, ledger)
        if self.scribe.background and (fold.cut or 2 * timeline.offsets[length] > self.limits.budget_tokens):
            self._prepare(length, ledger)
        ledger.work.notices += self.given.crowded_out(memory.summary, fold.cut)
        standing = memory.recall.standing(length, partial(self._meaning.closeness, ledger) if self._meaning else None)
        recalls, recall_tokens = {number: block.text for number, block in standing.items()}, tokens_of(standing)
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

    def written(self, fold: Fold, reserve: Reserve, drafts: Sequence[Draft]) -> tuple[str, int]:
        """Memory's text, and its tokens as a message."""
        self._check_summary_tokens(reserve.pins + fold.memory_tokens)
        texts = (text for draft in drafts for _, _, text in draft.parts)
        summary = joined([self.given.pinned_text, self.earlier(fold, reserve), *texts, self.now(fold, drafts)])
        # Lines were counted one by one, and an unusual tokenizer may count them higher together.
        while (tokens := memory_tokens(summary, self._recount)) > fold.memory_tokens + sum(reserve):
            summary = summary.rpartition("\n")[0]
        return summary, tokens

    def earlier(self, fold: Fold, reserve: Reserve) -> str:
        """What is kept of the chat that this one continues. Its *now* lasts until this chat has its own."""
        if not fold.blocks and reserve.carried == self.given.carried_tokens:
            return self._carried.notes
        return render(select([self.given.carried_notes()], reserve.carried, self.tokenizer.count)[0].notes)

    def now(self, fold: Fold, drafts: Sequence[Draft]) -> str:
        if not drafts:
            return ""
        passages = self.timeline.chapters.passages
        return now_line(drafts[-1].now, passages, fold.blocks[-1].stop, fold.now_tokens, self.tokenizer.count)

    def _adopt(self, in_force: list[Placed]) -> None:
        self.in_force = in_force
        self.given = Given(in_force, self._carried, self.edits.unpinned, self.tokenizer.count)
        self.drafter = Drafter(self.timeline.chapters, self.given, self.tokenizer, self.scribe, self._store)
        self.timeline.corrected = [range(notes.start, notes.stop) for notes in self.given.corrections]
        self._memory = None

    def _planned(self, length: int) -> tuple[Fold, Reserve]:
        timeline, limits = self.timeline, self.limits
        too_many = length > (limits.trigger_messages or length)
        reserve = self.given.reserve(limits, timeline.offsets[length], folding=too_many)
        while True:
            timeline.limit(reserve.taken_from(limits))
            fold = timeline.planner.fold_at(length)
            needed = timeline.planner.needed_tokens(fold, length)
            if needed <= limits.budget_tokens:
                return fold, reserve
            if sum(reserve) == reserve.pins:
                folded_away = max(0, timeline.offsets[fold.cut] - MIN_MEMORY_TOKENS)
                raise BudgetTooSmall(reserve.pins + timeline.offsets[length] - folded_away, limits.budget_tokens)
            reserve = reserve.less(needed - limits.budget_tokens)

    def _check_summary_tokens(self, needed: int) -> None:
        if needed > (most := self.limits.summary_tokens or needed):
            raise ChatError(f"memory needs {needed} tokens, any pins included, but summary-tokens is {most}; raise it")

    def _remember(self, fold: Fold, reserve: Reserve, ledger: Ledger) -> _Memory:
        blocks = self.drafter.widened(fold.blocks, reserve.corrections)
        if self.scribe.background:
            drafts, lacking = self.drafter.held(blocks, self.edits.revision, ledger)
            self._prepared = 0 if lacking else self._prepared  # Whatever failed gets another try.
        else:
            drafts = self.drafter.drafted(blocks, "memory", ledger)
        summary, tokens = self.written(fold, reserve, drafts)
        recall = Recall(self.timeline, fold, summary, self.tokenizer.count)
        memory = _Memory(fold, reserve, summary, tokens, recall)
        self._memory = memory if self.scribe.background or self.drafter.are_settled(blocks) else None
        return memory

    def _prepare(self, length: int, ledger: Ledger) -> None:
        story = self.timeline.chapters
        if (closed := story.ends[bisect_left(story.ends, length) - 1]) > self._prepared:
            self.scribe.prepare(story, self.drafter.uncorrected(self._prepared, closed), ledger)
            self._prepared = closed
