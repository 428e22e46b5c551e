"""A recap of about 250 words, with no model: who the story is about, how it began, its turns and where it stands.

It quotes the lines that say most about what is at stake for the people and places that the story keeps returning to.
"""

import heapq
from collections import Counter
from collections.abc import Sequence
from math import fsum, log

from chatcompact.memory.lines import render
from chatcompact.memory.notes import Scene
from chatcompact.memory.selecting import select
from chatcompact.text.cast import Person
from chatcompact.text.lexicon import stakes
from chatcompact.text.words import is_chinese, names
from chatcompact.tokens import rough_tokens

# Each part's labels, where in the story it ends, and its tokens.
_PARTS = (
    (("How it began:", "开端："), 0.15, 90),
    (("Turning points:", "转折："), 0.85, 170),
    (("Lately:", "近况："), 1.0, 70),
)
_WEIGHTS = {"note": 0.5, "stakes": 1.3, "threads": 1.0}
_MOST_PEOPLE = 8
_MOST_NOTES = 3000  # Of a very long story, only the weightiest are looked at.


def overview(scenes: Sequence[Scene], cast: Sequence[Person], now: str) -> str:
    """From every chapter's notes."""
    scenes = _weighed_for_plot(scenes, cast)
    chinese = is_chinese("".join(note.text for scene in scenes[:5] for note in scene.notes))
    people = [person.name for person in cast[:_MOST_PEOPLE]]
    blocks = []
    if people:
        blocks.append(f"人物：{'、'.join(people)}" if chinese else f"Who: {', '.join(people)}")
    start = 0
    for labels, end, tokens in _PARTS:
        stop = min(len(scenes), max(start + 1, round(end * len(scenes))))
        if stop == len(scenes) and end < 1:
            tokens = sum(part[2] for part in _PARTS if part[1] >= end)
        kept = select(scenes[start:stop], tokens, rough_tokens)
        notes = [note for scene in kept for note in scene.notes]
        if notes:
            blocks.append(f"{labels[chinese]}\n{render(notes)}")
        start = stop
    return "\n\n".join(filter(None, [*blocks, now]))


def _weighed_for_plot(scenes: Sequence[Scene], cast: Sequence[Person]) -> list[Scene]:
    weights = heapq.nlargest(_MOST_NOTES, [note.weight for scene in scenes for note in scene.notes])
    unspaced = [person.name for person in cast if not person.name.isascii()]
    named = []
    for scene in scenes:
        notes = [note for note in scene.notes if note.weight >= weights[-1]]
        named.append({note: {*names(note.text), *(n for n in unspaced if n in note.text)} for note in notes})
    spread = Counter(name for found in named for name in set().union(*found.values()))
    weighed = []
    for scene, found in zip(scenes, named, strict=True):
        notes = []
        for note, its_names in found.items():
            threads = fsum(heapq.nlargest(2, [log(min(spread[name], 8)) for name in its_names]))
            weight = _WEIGHTS["note"] * note.weight + _WEIGHTS["threads"] * threads
            notes.append(note._replace(weight=weight + _WEIGHTS["stakes"] * min(3, stakes(note.text))))
        weighed.append(scene._replace(notes=tuple(notes)))
    return weighed
