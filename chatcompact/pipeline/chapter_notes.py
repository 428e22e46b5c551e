"""Each chapter's notes in full: the user's own and the offline summariser's. `model_notes` has a model's.

No summariser sees a corrected message. Those beside one, in its chapter, are summarised on their own.
"""

from collections.abc import Iterable, Sequence
from functools import partial
from itertools import chain, pairwise
from typing import Any

import orjson

from chatcompact.memory.chapters import Chapter
from chatcompact.memory.notes import CARRIED, Note, Scene, written_notes
from chatcompact.memory.selecting import KEPT_WEIGHT
from chatcompact.pipeline.following import FollowedChat
from chatcompact.results import Receipt
from chatcompact.store.base import key_for
from chatcompact.summarizers import offline
from chatcompact.text.cast import Context

_TOKENS_FOR_EACH_CHAPTER = 15
_LEAST_CHAPTERS = 200
_PIECE_CHAPTERS = 16  # As many as are worth handing to another core.


def offline_scenes(chat: FollowedChat, start: int, stop: int, allowance_tokens: int) -> tuple[list[Scene], Receipt]:
    """From a chapter's start, or from the carried notes. They are more than the allowance, for it to choose from."""
    chapters = chat.timeline.chapters.outside(corrected(chat), max(0, start), stop)
    most = most_chapters(allowance_tokens)
    if len(chapters) > most:
        chapters = _most_promising(chat, chapters, most)
    scenes, receipt = quoted_scenes(chat, chapters)
    return with_carried_and_corrections(chat, start, stop, scenes), receipt


def most_chapters(allowance_tokens: int) -> int:
    """Past this, few of them could have a line, and taking notes on them all would be most of a run's time."""
    return max(_LEAST_CHAPTERS, allowance_tokens // _TOKENS_FOR_EACH_CHAPTER)


def _most_promising(chat: FollowedChat, chapters: Sequence[Chapter], most: int) -> list[Chapter]:
    """The first, the last, and the one that brings in most from each stretch between them."""
    first, *between, last = chapters
    ends = [number * len(between) // (most - 2) for number in range(most - 1)]
    newness = partial(chat.cast.newness, stop=last.stop)
    return [first, *(max(between[start:stop], key=newness) for start, stop in pairwise(ends)), last]


def quoted_scenes(chat: FollowedChat, chapters: Sequence[Chapter]) -> tuple[list[Scene], Receipt]:
    store = chat.cache.store
    if chapters:
        chat.cast.read(chapters[-1].stop)
    keys = []
    bodies: dict[str, bytes] = {}
    missing: dict[str, tuple[Chapter, Context]] = {}
    for chapter in chapters:
        context = chat.cast.context(chapter)
        key = key_for("free", "notes", offline.VERSION, chapter.id, context)
        chat.cache.use(key, chapter.start, chapter.stop)
        keys.append(key)
        bodies[key] = store.read(key) or b""
        if not bodies[key]:
            missing[key] = chapter, context
    jobs = list(missing.values())
    pieces = [jobs[start : start + _PIECE_CHAPTERS] for start in range(0, len(jobs), _PIECE_CHAPTERS)]
    for key, body in zip(missing, chain.from_iterable(chat.shared.spread(_noted, pieces)), strict=True):
        store.write(key, body)
        bodies[key] = body
    scenes = []
    for chapter, key in zip(chapters, keys, strict=True):
        scene = _moved(scene_from_json(orjson.loads(bodies[key])), chapter)
        scenes.append(scene._replace(numbers=chat.timeline.numbers(chapter.start, chapter.stop)))
    return scenes, Receipt(summarizer_calls=len(missing), cache_hits=len(chapters) - len(missing))


def _noted(jobs: Sequence[tuple[Chapter, Context]]) -> list[bytes]:
    return [orjson.dumps(offline.take_notes(chapter, context), default=list) for chapter, context in jobs]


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
