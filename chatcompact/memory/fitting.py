"""Fit scenes into an allowance, headings included, and *now* into its own."""

from collections import Counter
from collections.abc import Sequence
from itertools import chain, groupby

from chatcompact.memory.chapters import Passage
from chatcompact.memory.notes import CARRIED, Scene
from chatcompact.memory.rendering import now_line, scene_heading, scene_text
from chatcompact.memory.selecting import select
from chatcompact.tokens import Count

_LEAST_SCENE_TOKENS = 500  # Neighbours share a heading until they have this much room between them.
_TOKENS_FOR_EACH_NAME = 80
_MOST_NAMES = 4
_STATUS_LIFE_MESSAGES = 100  # An older status block no longer describes *now*.
_MOST_STATUS_FIELDS = 40


def whole_if_they_fit(scenes: Sequence[Scene], allowance_tokens: int, count: Count) -> list[Scene] | None:
    whole = []
    for scene in scenes:
        if scene.notes:
            whole.append(scene._replace(cast=scene.cast[:_MOST_NAMES]))
            allowance_tokens -= scene_tokens(whole[-1], count)
        if allowance_tokens < 0:
            return None
    return whole


def fitted(scenes: Sequence[Scene], allowance_tokens: int, count: Count) -> list[Scene]:
    """The best notes of the scenes, in fewer scenes if there is little room."""
    groups = _neighbours(scenes, allowance_tokens)
    names = min(_MOST_NAMES, allowance_tokens // max(1, len(groups)) // _TOKENS_FOR_EACH_NAME)
    if names == 1 or _labels_suffice(scenes):  # One name would suggest that nobody else is there.
        names = 0
    outlines = [outline(group) for group in groups]
    outlines = [scene._replace(cast=scene.cast[:names]) for scene in outlines]
    room = allowance_tokens - sum(count(scene_heading(scene) + "\n") for scene in outlines)
    selected = iter(select(scenes, room, count))
    kept = []
    for scene, group in zip(outlines, groups, strict=True):
        notes = tuple(chain.from_iterable(next(selected).notes for _ in group))
        kept.append(scene._replace(notes=notes))
    return kept


def outline(group: Sequence[Scene]) -> Scene:
    """One scene in the place of several, as yet with no notes."""
    first, last = group[0], group[-1]
    cast = Counter(name for scene in group for name in scene.cast[:_MOST_NAMES])
    return Scene(
        start=first.start,
        stop=last.stop,
        sources=tuple(source for scene in group for source in scene.sources),
        notes=(),
        now=last.now,
        stand_in=any(scene.stand_in for scene in group),
        cast=tuple(name for name, _ in cast.most_common(_MOST_NAMES)),
        numbers=(first.numbers[0], last.numbers[1]) if first.numbers and last.numbers else None,
    )


def scene_tokens(scene: Scene, count: Count) -> int:
    return count(scene_text(scene) + "\n") if scene.notes else 0


def fitted_now(now: str, passages: Sequence[Passage], stop: int, allowance_tokens: int, count: Count) -> str:
    """The latest status block before `stop` and the last scene's *now*, as many of their parts as fit."""
    recent = reversed(passages[max(0, stop - _STATUS_LIFE_MESSAGES) : stop])
    status = next((passage.status for passage in recent if passage.status), "")
    parts: list[str] = []
    for part in [*status.split("; ")[:_MOST_STATUS_FIELDS], *now.split("; ")]:
        if part and count(now_line("; ".join([*parts, part]))) < allowance_tokens:
            parts.append(part)
    return "; ".join(parts)


def runs(scenes: Sequence[Scene]) -> list[list[Scene]]:
    """Split where scenes may not be merged: beside the user's own notes, and between an earlier chat and this one."""
    found = []
    for _, group in groupby(scenes, lambda scene: (scene.is_correction, scene.start == CARRIED)):
        run = list(group)
        found += [[scene] for scene in run] if run[0].is_correction else [run]
    return found


def _labels_suffice(scenes: Sequence[Scene]) -> bool:
    """Where two people talk and every line says which, a heading need not name them."""
    speakers = {note.speaker for scene in scenes for note in scene.notes}
    return len(speakers) <= 2 and "" not in speakers


def _neighbours(scenes: Sequence[Scene], allowance_tokens: int) -> list[list[Scene]]:
    most_groups = max(1, allowance_tokens // _LEAST_SCENE_TOKENS)
    groups = []
    for run in runs(scenes):
        parts = min(len(run), max(1, most_groups * len(run) // len(scenes)))
        groups += [run[part * len(run) // parts : (part + 1) * len(run) // parts] for part in range(parts)]
    return groups
