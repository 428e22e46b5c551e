"""A recap of about 200 words, with no model."""

from collections.abc import Sequence

from chatcompact.memory.assembly import joined
from chatcompact.memory.lines import render
from chatcompact.memory.notes import Scene
from chatcompact.memory.selecting import select
from chatcompact.text.cast import Person
from chatcompact.text.words import is_chinese
from chatcompact.tokens import rough_tokens

BRIEF_TOKENS = 290


def overview(scenes: Sequence[Scene], cast: Sequence[Person], now: str) -> str:
    """Who, what happened, and what they want now, from every chapter's notes."""
    kept = select(scenes, BRIEF_TOKENS - rough_tokens(now), rough_tokens, gist=True)
    story = joined(render(scene.notes) for scene in kept)
    names = [person.name for person in cast[:8]]
    who = f"人物：{'、'.join(names)}" if is_chinese(story) else f"Who: {', '.join(names)}"
    return joined([who if names else "", story, now], "\n\n")
