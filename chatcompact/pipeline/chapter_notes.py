"""Each chapter's notes in full: the user's own and the offline summariser's. `model_notes` has a model's.

No summariser sees a corrected message. Those beside one, in its chapter, are summarised on their own.
"""

from collections.abc import Iterable, Sequence
from functools import partial
from itertools import chain, islice, pairwise
from math import ceil
from typing import Any

import orjson

from chatcompact.memory.chapters import Chapter
from chatcompact.memory.layout import Block
from chatcompact.memory.notes import CARRIED, Note, Scene, written_notes
from chatcompact.memory.selecting import KEPT_WEIGHT
from chatcompact.pipeline.following import FollowedChat
from chatcompact.results import Receipt
from chatcompact.store.base import key_for
from chatcompact.summarizers import offline
from chatcompact.text.cast import Context

_TOKENS_FOR_EACH_CHAPTER = 15
_LEAST_CHAPTERS = 200
_STRETCH_STEP = 0.25  # Chapters.
_LEAST_CHAPTERS_SHARED = 32


def offline_scenes(chat: FollowedChat, blocks: Sequence[Block]) -> tuple[list[list[Scene]], Receipt]:
    """For each block, more notes than its allowance, for it to choose from."""
    by_block = [_chapters_to_quote(chat, block) for block in blocks]
    scenes, receipt = quoted_scenes(chat, list(chain.from_iterable(by_block)))
    left = iter(scenes)
    found = []
    for block, chapters in zip(blocks, by_block, strict=True):
        found.append(with_carried_and_corrections(chat, block.start, block.stop, islice(left, len(chapters))))
    return found, receipt


def _chapters_to_quote(chat: FollowedChat, block: Block) -> list[Chapter]:
    chapters = chat.timeline.chapters.outside(corrected(chat), max(0, block.start), block.stop)
    # Past this, few of them could have a line, and taking notes on them all would be most of a run's time.
    most = max(_LEAST_CHAPTERS, block.tokens // _TOKENS_FOR_EACH_CHAPTER)
    return _most_promising(chat, chapters, most) if len(chapters) > most else chapters


def _most_promising(chat: FollowedChat, chapters: Sequence[Chapter], most: int) -> list[Chapter]:
    """The first, the last, and the one that brings in most from each stretch between them."""
    first, *between, last = chapters
    # Their length goes up in steps, so that a chat that has grown a little has the same ones, whose notes are stored.
    length = ceil(len(between) / (most - 2) / _STRETCH_STEP) * _STRETCH_STEP
    ends = [int(number * length) for number in range(ceil(len(between) / length) + 1)]
    newness = partial(chat.cast.newness, stop=last.stop)
    return [first, *(max(between[start:stop], key=newness) for start, stop in pairwise(ends)), last]


def quoted_scenes(chat: FollowedChat, chapters: Sequence[Chapter]) -> tuple[list[Scene], Receipt]:
    store = chat.cache.store
    unread: list[tuple[Chapter, str]] = []
    bodies: dict[str, bytes] = {}
    missing: dict[str, tuple[Chapter, Context]] = {}
    for chapter in chapters:
        if chapter.place in chat.quoted:
            continue
        context = chat.cast.context(chapter)
        key = key_for("free", "notes", offline.VERSION, chapter.id, context)
        unread.append((chapter, key))
        chat.cache.use(key, chapter.start, chapter.stop)
        bodies[key] = store.read(key) or b""
        if not bodies[key]:
            missing[key] = chapter, context
    made = chat.shared.cores.share(_noted, list(missing.values()), _LEAST_CHAPTERS_SHARED)
    for key, body in zip(missing, made, strict=True):
        store.write(key, body)
        bodies[key] = body
    for chapter, key in unread:
        scene = _moved(scene_from_json(orjson.loads(bodies[key])), chapter)
        chat.quoted[chapter.place] = scene._replace(numbers=chat.timeline.numbers(chapter.start, chapter.stop))
    scenes = [chat.quoted[chapter.place] for chapter in chapters]
    return scenes, Receipt(summarizer_calls=len(missing), cache_hits=len(chapters) - len(missing))


def _noted(job: tuple[Chapter, Context]) -> bytes:
    return orjson.dumps(offline.take_notes(*job), default=list)


def with_carried_and_corrections(
    chat: FollowedChat, start: int, stop: int, scenes: Iterable[Scene] = ()
) -> list[Scene]:
    """The scenes in order, among those of this range that no summariser writes."""
    carried = chat.carried.scenes if start == CARRIED else ()
    return [*carried, *sorted([*scenes, *correction_scenes(chat, start, stop)], key=lambda scene: scene.start)]


def correction_scenes(chat: FollowedChat, start: int, stop: int) -> list[Scene]:
    """Those that start in this range."""
    scenes = []
    for edit, messages in chat.edits.corrections:
        if start <= messages.start < stop:
            notes, now = written_notes(edit.text, KEPT_WEIGHT)
            numbers = chat.timeline.numbers(messages.start, messages.stop)
            scenes.append(Scene(messages.start, messages.stop, (), notes, now, numbers=numbers))
    return scenes


def corrected(chat: FollowedChat) -> set[int]:
    return {index for correction in chat.edits.corrections for index in correction.messages}


def scene_from_json(fields: list[Any]) -> Scene:
    start, stop, sources, notes, now, stand_in, cast, numbers = fields
    notes = tuple(map(Note._make, notes))
    return Scene(start, stop, tuple(sources), notes, now, stand_in, tuple(cast), numbers and tuple(numbers))


def _moved(scene: Scene, chapter: Chapter) -> Scene:
    """Messages before a chapter may have come or gone since its notes were stored."""
    shift = chapter.start - scene.start
    if not shift:
        return scene
    notes = (note if note.message is None else note._replace(message=note.message + shift) for note in scene.notes)
    return scene._replace(start=chapter.start, stop=chapter.stop, notes=tuple(notes))
