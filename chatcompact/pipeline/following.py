"""One chat being followed: all its mutable state, kept so that the next turn costs only what is new.

Everything here only saves work. The result is always what a cold start would give.
"""

import weakref
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from typing import TYPE_CHECKING

from chatcompact.chat import Carried, Chat, Message, split_passing, whole_characters
from chatcompact.memory.chapters import ChapterPlace, Chapters
from chatcompact.memory.fitting import scene_tokens
from chatcompact.memory.layout import Block
from chatcompact.memory.notes import Memory, Scene
from chatcompact.memory.plan import Fold, Limits, Plan
from chatcompact.memory.rendering import memory_tokens, pin_lines
from chatcompact.memory.timeline import Timeline
from chatcompact.pipeline.cores import Cores
from chatcompact.pipeline.edit_book import EditBook
from chatcompact.pipeline.edits import ChatEdits, Edits, edits_of, renewed
from chatcompact.pipeline.identity import Fingerprints, Identity
from chatcompact.pipeline.manifests import ChatCache
from chatcompact.pipeline.reading import fingerprints_of, readings
from chatcompact.recall.choosing import Recall
from chatcompact.recall.index import Index
from chatcompact.store.base import Store
from chatcompact.text.cast import Cast
from chatcompact.text.markup import Tags
from chatcompact.tokens import Recounter, Tokenizer

if TYPE_CHECKING:
    from chatcompact.migration.notes import FormerNotes
    from chatcompact.recall.meaning import Meaning
    from chatcompact.summarizers.paid import Background, Summarizer

_BYTES_PER_CHARACTER = 8  # About what story takes, with its sentences, speakers and index.
_HEADING_TOKENS = 10  # Of a correction's scene.
_MESSAGES_BETWEEN_SEARCHES = 20  # For 0.1.0's edits, whose messages the chat may not have had last time.


@dataclass(frozen=True, kw_only=True)
class Shared:
    """What a `Compactor` has for all its chats."""

    limits: Limits
    chat_model: str
    tokenizer: Tokenizer
    cores: Cores
    tags: Tags
    store: Store
    book: EditBook
    summarizer: "Summarizer | None"
    background: "Background | None"  # The same summariser, if no call may wait for it.
    meaning: "Callable[[Chapters, ChatCache], Meaning] | None"


@dataclass(frozen=True, kw_only=True)
class FoldMemory:
    """The memory and recall of one fold."""

    fold: Fold
    memory: Memory
    tokens: int
    recall: Recall
    notices: Sequence[str]
    held_key: str  # Where it is stored, if it holds stand-ins for summaries that are on their way.
    held: bytes | None  # What was stored there. Another `Compactor` may since have put better in its place.

    def holds_for(self, fold: Fold, store: Store) -> bool:
        return self.fold == fold and (not self.held_key or store.read(self.held_key) == self.held)


class FollowedChat:
    def __init__(self, shared: Shared, path: str | None, *, has_hidden_story: bool) -> None:
        self.shared = shared
        self.path = path
        self.has_hidden_story = has_hidden_story
        self.length = 0  # How many messages count just now. The timeline may know of later ones.
        self.held_bytes = 0
        self.timeline = Timeline()
        reading = [has_hidden_story, *map(sorted, shared.tags)]
        itself = weakref.proxy(self)  # With no cycle, a chat that is let go frees its memory at once.
        self.cache = ChatCache(shared.store, lambda: itself._stored_identity(), reading)
        self.cast = Cast(self.timeline.chapters)
        volume_cache = partial(self.cache.volume_results, spread=shared.cores.share)
        self.index = Index(self.timeline.chapters.passages, self.cast, volume_cache)
        self.meaning = shared.meaning(self.timeline.chapters, self.cache) if shared.meaning else None
        self.count = lru_cache(maxsize=4096)(shared.tokenizer.count)  # Most scenes outlive a fold.
        self.recount = Recounter(shared.tokenizer)
        self.plan = Plan(shared.limits, self.timeline)
        self.carried = Carried()
        self.edits = ChatEdits()
        self.fold_memory: FoldMemory | None = None
        self.drafts: dict[Block, list[Scene]] = {}  # What each block of the last memory held.
        self.quoted: dict[ChapterPlace, Scene] = {}  # The offline summariser's notes.
        self.written: dict[ChapterPlace, Scene] = {}  # A model's notes.
        self.ordered = 0  # The chapters up to this message have been sent to be summarised in the background.
        self._former_notes: FormerNotes | None = None
        self._fingerprints = Fingerprints()
        self._book = Edits()
        self._stored_length = 0  # How many messages the user's own copy has: all but an unsent one.
        self._next_search = 0

    def follow(self, messages: Sequence[Message], shared_length: int, carried: Carried, *, unsent: int = 0) -> None:
        """Become the chat of these messages, whose last `unsent` are not in the user's chat yet."""
        if shared_length < len(messages):
            self._rewind(shared_length)
            self._extend(messages)
        self._stored_length = len(messages) - unsent
        self.read_edits(carried)
        self.turn_to(len(messages))

    def read_edits(self, carried: Carried) -> None:
        book = self.shared.book.read()
        if book.entries or book.removals:
            book = self._brought_up_to_date(book, carried)
        if (book.revision, carried) != (self._book.revision, self.carried):
            self.carried, self.fold_memory = carried, None
            self.drafts, self.written, self._former_notes = {}, {}, None
            self._replan()
        self._book = book

    def turn_to(self, length: int) -> None:
        """Count only the first `length` messages, with the edits that they have."""
        self.length = length
        edits = ChatEdits()
        if self._book.entries or self.carried.pins or self.carried.corrections:
            edits = edits_of(self.identity(length), self._book, self.carried)
        if edits != self.edits:
            self.edits, self.fold_memory, self.drafts = edits, None, {}
            self.cache.use_edits(edits.ids)
            self._replan()

    def identity(self, length: int) -> Identity:
        return self._fingerprints.identity(self.path, length)

    def former_notes(self, summarizer: "Summarizer") -> "FormerNotes":
        from chatcompact.migration.notes import FormerNotes

        self._former_notes = self._former_notes or FormerNotes(summarizer)
        self._former_notes.follow(self.timeline.messages)
        return self._former_notes

    def _stored_identity(self) -> Identity:
        return self.identity(self._stored_length)

    def _extend(self, messages: Sequence[Message]) -> None:
        start = len(self.timeline.messages)
        new = messages[start:]
        read = readings(messages, start, self.shared.tags, self.shared.tokenizer, self.cache, self.shared.cores)
        for message, reading in zip(new, read, strict=True):
            if reading.clues:
                self.cast.offer(len(self.timeline.messages), reading.clues)
            self.timeline.append(message, reading.passage, reading.tokens)
            self._fingerprints.append(message.role, reading.fingerprint)
        self.held_bytes += sum(map(_held_bytes, new))

    def _rewind(self, length: int) -> None:
        dropped = self.timeline.messages[length:]
        self.plan.rewind(length)
        if not dropped:
            return
        self.held_bytes -= sum(map(_held_bytes, dropped))
        for part in (self.timeline, self.cast, self.index, self._fingerprints):
            part.rewind(length)
        self.drafts = {block: scenes for block, scenes in self.drafts.items() if block.stop <= length}
        self.quoted = {place: scene for place, scene in self.quoted.items() if scene.stop <= length}
        self.written = {place: scene for place, scene in self.written.items() if scene.stop <= length}
        if self._former_notes:
            self._former_notes.rewind(length)
        if self.ordered >= length:
            self.ordered = 0
        self._next_search = 0
        if self.fold_memory and self.fold_memory.fold.at > length:
            self.fold_memory = None

    def _replan(self) -> None:
        """What no summariser writes comes off the budget first, so that it has room however long the chat is."""
        limits, pins = self.shared.limits, pin_lines(self.edits.pins.values())
        pin_tokens = memory_tokens(pins, self.count) + 1 if pins else 0
        typed = sum(self.count(edit.text) + _HEADING_TOKENS for edit, _ in self.edits.corrections)
        typed += sum(scene_tokens(scene, self.count) for scene in self.carried.scenes if scene.is_correction)
        room = min(limits.budget_tokens, limits.summary_tokens or limits.budget_tokens) // 2 - pin_tokens
        limits = replace(
            limits,
            pin_tokens=pin_tokens,
            correction_tokens=max(0, min(typed, room)),
            carried_tokens=sum(scene_tokens(scene, self.count) for scene in self.carried.scenes),
            carried_story_tokens=self.carried.story_tokens,
        )
        if limits != self.plan.limits:
            self.plan = Plan(limits, self.timeline)

    def _brought_up_to_date(self, book: Edits, carried: Carried) -> Edits:
        """The edits, once this chat's are renewed and those that 0.1.0 made in it are adopted."""
        chat = self._stored_identity().branch
        if renewed(book, chat, carried) is not book:
            self.shared.book.change(lambda edits: renewed(edits, chat, carried), redraft=False)
        if len(self.timeline.messages) >= self._next_search and any(edit.former for edit in book.entries):
            from chatcompact.migration.edits import FormerMarks, adopted

            self._next_search = len(self.timeline.messages) + _MESSAGES_BETWEEN_SEARCHES
            marks = FormerMarks(self.timeline.messages, self.path)
            if adopted(book, marks, self._fingerprints, self.path) is not book:
                self.shared.book.change(lambda edits: adopted(edits, marks, self._fingerprints, self.path))
        return self.shared.book.read()


def identity_of(chat: Chat) -> Identity:
    """For a chat that is not being followed."""
    messages, _ = split_passing(chat)
    return fingerprints_of(messages).identity(path_of(chat), len(messages))


def path_of(chat: Chat) -> str | None:
    return whole_characters(str(chat.path)) if chat.path else None


def _held_bytes(message: Message) -> int:
    return _BYTES_PER_CHARACTER * len(message.text) + len(message.beside) + message.opaque_bytes
