"""Get notes, arcs and recaps: from the cache, else from the model, else from the embedded summariser."""

from collections.abc import Iterator, Sequence
from itertools import compress
from typing import TYPE_CHECKING

import orjson

from chatcompact.errors import SettingsError
from chatcompact.memory.arcs import arc_allowance, next_merges
from chatcompact.memory.chapters import Chapter, Chapters
from chatcompact.memory.lines import render
from chatcompact.memory.notes import Note, Scene, read_lines
from chatcompact.memory.selecting import WRITTEN_WEIGHT, select
from chatcompact.pipeline.ledger import Ledger
from chatcompact.store.base import Store, key_for
from chatcompact.summarizers import offline
from chatcompact.summarizers.request import Order, Request
from chatcompact.text.cast import Cast
from chatcompact.tokens import Count, rough_tokens

if TYPE_CHECKING:
    from chatcompact.pipeline.dispatcher import Dispatcher

BRIEF_TOKENS = 290  # About 200 words.
_NOTES_SHARE = 0.15
_LEAST_NOTES_TOKENS = 80
_LEAD_IN_BYTES = 200


class Scribe:
    def __init__(self, store: Store, dispatcher: "Dispatcher | None") -> None:
        self._store = store
        self._casts: dict[Chapters, Cast] = {}
        self.dispatcher = dispatcher
        self.background = dispatcher is not None and dispatcher.background
        self.dry_run = dispatcher is not None and dispatcher.dry_run

    def notes(self, story: Chapters, chapters: Sequence[Chapter], ledger: Ledger) -> list[Scene]:
        if self.dispatcher is None:
            return [self._embedded(story, chapter, ledger) for chapter in chapters]
        orders = {chapter: notes_order(story, chapter) for chapter in chapters if chapter.transcript}
        texts = dict(zip(orders, self.dispatcher.fill(list(orders.values()), ledger), strict=True))
        notes = []
        for chapter in chapters:
            if chapter not in orders:
                notes.append(Scene(chapter.start, chapter.stop, (chapter.id,), ()))
            elif text := texts[chapter]:
                notes.append(_written(orders[chapter], text, WRITTEN_WEIGHT))
            else:
                notes.append(_shortened(orders[chapter], [self._embedded(story, chapter, ledger)]))
        return notes

    def readable_notes(self, story: Chapters, chapters: Sequence[Chapter], ledger: Ledger) -> list[Scene]:
        """Notes to be read as they are. The embedded summariser's are made long, for a merge to choose from."""
        notes = self.notes(story, chapters, ledger)
        if self.dispatcher:
            return notes
        return [_shortened(notes_order(story, chapter), [some]) for chapter, some in zip(chapters, notes, strict=True)]

    def redo(self, story: Chapters, chapters: Sequence[Chapter], ledger: Ledger) -> None:
        """Ask the model for these notes again. The old ones stay unless it gives new ones."""
        if self.dispatcher is None:
            raise SettingsError("the embedded summariser would write the same notes again; name a model with --model")
        orders = [notes_order(story, chapter) for chapter in chapters if chapter.transcript]
        self.dispatcher.fill(orders, ledger, afresh=True)

    def identity(self) -> object:
        """What shapes the model's notes besides their text."""
        return self.dispatcher and self.dispatcher.endpoint.identity(Request(task="notes", text="", allowance_tokens=0))

    def prepare(self, story: Chapters, chapters: Sequence[Chapter], ledger: Ledger) -> None:
        """Start on chapters' notes ahead of their fold, without waiting for them."""
        if self.dispatcher:
            orders = [notes_order(story, chapter) for chapter in chapters if chapter.transcript]
            self.dispatcher.send_later(orders, ledger)

    def merged(
        self, blocks: Sequence[list[Scene]], allowances: Sequence[int], count: Count, ledger: Ledger
    ) -> list[list[Scene]]:
        """Have the model merge each block's notes, level by level, until they are near its allowance."""
        blocks = [list(notes) for notes in blocks]
        level = 0
        while self.dispatcher and (merges := list(_merges(blocks, allowances, count))):
            level += 1
            groups = [notes[place] for notes, place in merges]
            orders = [_arc_order(group) for group in groups]
            if self.dispatcher.background:  # An arc of stand-ins would be paid for again when they are replaced.
                settled = [not any(notes.stand_in for notes in group) for group in groups]
                self.dispatcher.send_later(list(compress(orders, settled)), ledger)
            for (notes, place), order, text in zip(merges, orders, self.dispatcher.fill(orders, ledger), strict=True):
                group = notes[place]
                arc = _written(order, text, WRITTEN_WEIGHT + level) if text else _shortened(order, group)
                notes[place] = [arc._replace(now=group[-1].now, stand_in=any(some.stand_in for some in [arc, *group]))]
        return blocks

    def brief(self, summary: str, story: Chapters, stop: int, ledger: Ledger) -> str | None:
        """The model's recap of a summary, if there is a model and it gives one."""
        if self.dispatcher is None:
            return None
        sources = tuple(chapter.id for chapter in story.between(0, stop))
        order = Order(Request(task="brief", text=summary, allowance_tokens=BRIEF_TOKENS), 0, stop, sources)
        return self.dispatcher.fill([order], ledger)[0]

    def _cast(self, story: Chapters) -> Cast:
        if story not in self._casts:
            self._casts[story] = Cast(story, lambda name, start, texts, make: make())
        return self._casts[story]

    def _embedded(self, story: Chapters, chapter: Chapter, ledger: Ledger) -> Scene:
        key = key_for("free", "notes", offline.VERSION, chapter.id)
        ledger.use(key, [chapter.id])
        if stored := self._store.read(key):
            ledger.work.cache_hits += 1
            lines, now = orjson.loads(stored)
            return Scene(chapter.start, chapter.stop, (chapter.id,), tuple(map(Note._make, lines)), now)
        notes = offline.take_notes(chapter, self._cast(story).context(chapter))
        self._store.write(key, orjson.dumps([notes.notes, notes.now], default=list))
        ledger.work.summarizer_calls += 1
        return notes


def notes_order(story: Chapters, chapter: Chapter) -> Order:
    transcript = chapter.transcript
    lead_in = ""
    if chapter.start and (before := story.passages[chapter.start - 1]).text:
        lead_in = f"{before.speaker}: {before.text.encode()[-_LEAD_IN_BYTES:].decode(errors='ignore')}"
    allowance = max(_LEAST_NOTES_TOKENS, int(rough_tokens(transcript) * _NOTES_SHARE))
    request = Request(task="notes", text=transcript, allowance_tokens=allowance, lead_in=lead_in)
    return Order(request, chapter.start, chapter.stop, (chapter.id,))


def _merges(
    blocks: Sequence[list[Scene]], allowances: Sequence[int], count: Count
) -> Iterator[tuple[list[Scene], slice]]:
    for notes, allowance in zip(blocks, allowances, strict=True):
        for group in reversed(
            next_merges(notes, allowance, count)
        ):  # Last first, so that merging moves none still to come.
            yield notes, slice(group.start, group.stop)


def _arc_order(group: Sequence[Scene]) -> Order:
    text = "\n".join(render(notes.notes) for notes in group if notes.notes)
    request = Request(task="arc", text=text, allowance_tokens=arc_allowance(group))
    return Order(request, group[0].start, group[-1].stop, tuple(source for notes in group for source in notes.sources))


def _written(order: Order, text: str, weight: float) -> Scene:
    return Scene(order.start, order.stop, order.sources, *read_lines(text, weight))


def _shortened(order: Order, group: Sequence[Scene]) -> Scene:
    """The embedded summariser's stand-in, as long as the model's reply would have been."""
    kept = select(group, order.request.allowance_tokens, rough_tokens)
    lines, _ = read_lines("\n".join(render(notes.notes) for notes in kept), WRITTEN_WEIGHT)
    return Scene(order.start, order.stop, order.sources, lines, group[-1].now, stand_in=True)
