"""Where 0.1.0's pins, corrections and manifests belong. It knew a place by marks of the few messages before it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from hashlib import sha256
from typing import Any

from chatcompact.chat import Message
from chatcompact.memory.chapters import Chapters
from chatcompact.migration.story import extend_story
from chatcompact.pipeline.edits import Edit, Edits, Removal
from chatcompact.pipeline.identity import Fingerprints


class FormerMarks:
    """The marks that 0.1.0 would have given one chat's messages: the role's initial, and a hash of the story."""

    def __init__(self, messages: Sequence[Message], path: str | None) -> None:
        self._path = path
        self._story = extend_story(Chapters(), messages)
        self._marks = [each.role[0] + sha256(each.text.encode()).hexdigest()[:12] for each in self._story.passages]
        self._held = set(self._marks)

    def made(self, edit: Mapping[str, Any]) -> bool:
        """Whether an edit was made in this chat or a branch of it. Its samples are long replies."""
        return not self._held.isdisjoint(edit["samples"]) or self._holds_most_of(edit["anchor"])

    def covered_by(self, correction: Mapping[str, Any]) -> range | None:
        covers = correction["covers"]
        if self._holds_most_of(correction["anchor"]):
            for start, mark in enumerate(self._marks):
                if mark == covers[0] and self._marks[start : start + len(covers)] == covers:
                    return range(start, start + len(covers))
        return None

    def was_known_as(self, path: str | None, *, chapters: list[str], ending: list[str], is_another_file: bool) -> bool:
        """Whether a manifest is this chat's."""
        if path is not None and path == self._path and not self._marks:
            return True
        ids = {chapter.id for chapter in self._story.between(0, len(self._marks))}
        if path is not None and path == self._path and not ids.isdisjoint(chapters):
            return True
        return not is_another_file and self._holds_most_of(ending)

    def _holds_most_of(self, run: Sequence[str]) -> bool:
        """One message may have been edited or swiped since. Users repeat their set-up, so a reply must be there."""
        held = [mark for mark in run if mark in self._held]
        return len(held) >= max(2, len(run) - 1) and any(mark[0] == "a" for mark in held)


def adopted(edits: Edits, marks: FormerMarks, fingerprints: Fingerprints, path: str | None) -> Edits:
    """The edits, with those that 0.1.0 made in this chat in today's form."""
    identity = fingerprints.identity(path, len(fingerprints))
    branch = identity.branch.sketch()
    placed: list[tuple[Edit, range]] = []
    changed = []
    for edit in edits.entries:
        if edit.former is None or not branch.replies or not marks.made(edit.former):
            continue
        covered = marks.covered_by(edit.former) if edit.covers else range(0)
        if covered is None:  # It is set aside, and is looked for again when the chat changes.
            if not edit.made_in.replies and len(fingerprints) + len(edit.former["anchor"]) > edit.former["length"]:
                changed.append(replace(edit, made_in=branch))
            continue
        covers = identity.mark(covered.start, covered.stop) if covered else ""
        changed.append(replace(edit, covers=covers, made_in=branch, former=None))
        placed.append((edit, covered))
    # Of two corrections that overlap, it took the newer.
    overruled = []
    for number, (edit, covered) in enumerate(placed):
        if any(set(covered).intersection(later) for _, later in placed[number + 1 :]):
            overruled.append(Removal(id=edit.id, branch=branch))
    return edits.replacing(changed).removing(overruled) if changed else edits
