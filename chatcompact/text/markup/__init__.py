"""Tell a message's story from the thinking, HTML, status and menus around it, in time linear in its length.

    <think>Plan.</think><content>She pays.</content><status>Gold: 7</status>  ->  story "She pays.", status "Gold: 7"

Text is left out only when it is surely not story. Only summaries and recall see the result: the tail is sent as it
was written. Chapters are named by their story, so reading any text in a new way makes its notes be paid for again.
"""

import html
from typing import NamedTuple

from chatcompact.text.markup.code import shielding_code, unshielded
from chatcompact.text.markup.commands import without_commands
from chatcompact.text.markup.elements import without_tags
from chatcompact.text.markup.kinds import NO_TAGS, LeftOut, Tags
from chatcompact.text.markup.menus import CHOICE, spelled_out, without_menus
from chatcompact.text.markup.status import without_status
from chatcompact.text.markup.thinking import without_thinking
from chatcompact.text.markup.trackers import without_trackers
from chatcompact.text.patterns import regex

__all__ = ["NO_TAGS", "LeftOut", "Story", "Tags", "sift", "story_of", "without_thinking"]

VERSION = 1  # Raise it when any text is read in a new way.

_ENTITY = regex(r"&#?\w{2,8};")


class Story(NamedTuple):
    text: str
    status: str = ""


def story_of(text: str, *, generated: bool = True, previous: str = "", tags: Tags = NO_TAGS) -> Story:
    """Only `generated` text has thinking, menus and unmarked status; `previous` is the reply before the message."""
    story, left_out = sift(text, generated=generated, previous=previous, tags=tags)
    if not generated and CHOICE.match(story):
        story = spelled_out(story, sift(previous, tags=tags)[1])
    if not left_out:
        return Story(story)
    return Story(story, "; ".join(piece.text for piece in left_out if piece.kind == "status" and piece.text))


def sift(text: str, *, generated: bool = True, previous: str = "", tags: Tags = NO_TAGS) -> tuple[str, list[LeftOut]]:
    """A message's story, and the pieces that were left out of it."""
    left_out: list[LeftOut] = []
    text = "\n".join(text.splitlines())
    if generated:
        text = without_thinking(text, left_out, keep=tags.keep)
    has_markup = "<" in text or "`" in text
    if has_markup:
        text = shielding_code(text, generated=generated)
    text = without_commands(text, left_out, generated=generated)
    if has_markup:
        text = without_tags(text, left_out, generated=generated, tags=tags)
    if "&" in text:
        text = _ENTITY.sub(lambda found: html.unescape(found[0]), text)
    if generated:
        text = without_menus(text, left_out)
        text = without_trackers(text.strip(), left_out)
        text = without_status(text.strip(), left_out, previous=previous)
    if has_markup:
        text = unshielded(text)
        left_out = [piece._replace(text=unshielded(piece.text), tag=unshielded(piece.tag)) for piece in left_out]
    return text.strip(), left_out
