"""A World Info file: an overview that is always sent, and each chapter's notes, sent when one of its names comes up."""

from bisect import bisect_left, bisect_right
from collections import Counter
from typing import Any

from chatcompact.chat import Chat
from chatcompact.formats.macros import inert
from chatcompact.memory.rendering import memory_text
from chatcompact.results import Part, Summary
from chatcompact.text.markup import story_of
from chatcompact.text.names import distinctive_names
from chatcompact.text.words import is_chinese


def lorebook(summary: Summary, chat: Chat) -> dict[str, Any]:
    """From a brief summary whose parts are chapters."""
    starts = Counter(part.first for part in summary.parts)
    chapters = [
        # The parts of one very long message share its range, so only their notes tell them apart.
        (
            f"Chapter {part.chapter}: {part.heading}",
            part.text,
            part.text if starts[part.first] > 1 else _story(part, chat),
        )
        for part in summary.parts
    ]
    if summary.earlier:
        chapters.insert(0, ("Before this chat", summary.earlier, summary.earlier))
    notes, stories = [chapter[1] for chapter in chapters], [chapter[2] for chapter in chapters]
    names = distinctive_names(stories, notes, {message.speaker for message in chat})
    entries = [(title, _recalled(text), keys) for (title, text, _), keys in zip(chapters, names, strict=True)]
    if summary.text or entries:
        entries.insert(0, ("The story so far", memory_text(summary.text), []))
    return {"entries": {str(uid): _entry(uid, *entry) for uid, entry in enumerate(entries)}}


def _story(part: Part, chat: Chat) -> str:
    start = bisect_left(chat.messages, part.first, key=lambda message: message.position)
    stop = bisect_right(chat.messages, part.last, key=lambda message: message.position)
    return "\n".join(story_of(message.text).text for message in chat.messages[start:stop])


def _recalled(notes: str) -> str:
    """The heading also keeps notes that start with "@@" from being read as a decorator."""
    return f"[前文]\n{notes}" if is_chinese(notes) else f"[Earlier in the story]\n{notes}"


def _entry(uid: int, title: str, content: str, keys: list[str]) -> dict[str, Any]:
    """SillyTavern fills in missing fields only in its editor, so all that a prompt depends on are written."""
    return {
        "uid": uid,
        "displayIndex": uid,
        "comment": title,
        "content": inert(content),
        "key": keys,
        "keysecondary": [],
        "constant": uid == 0,
        "selective": True,
        "selectiveLogic": 0,
        "matchWholeWords": not is_chinese("".join(keys)),
        # The overview names many chapters' people and places, and would otherwise call them all up.
        "preventRecursion": True,
        "excludeRecursion": True,
        "order": 100 + uid,
        "position": 1,  # After the card.
        "depth": 4,
        "role": 0,
        "disable": False,
        "probability": 100,
        "useProbability": True,
    }
