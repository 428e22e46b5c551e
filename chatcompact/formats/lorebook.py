"""A World Info file: an overview that is always sent, and each chapter's notes, sent when one of its names comes up."""

from typing import Any

from chatcompact.chat import Chat
from chatcompact.formats.macros import inert
from chatcompact.memory.rendering import memory_text
from chatcompact.results import Summary
from chatcompact.text.names import distinctive_names
from chatcompact.text.words import is_chinese


def lorebook(summary: Summary, chat: Chat) -> dict[str, Any]:
    """From a brief summary whose parts are chapters."""
    chapters = [(f"Chapter {part.chapter}: {part.heading}", part.text) for part in summary.parts]
    stories = list(summary.stories)
    if summary.earlier:
        chapters.insert(0, ("Before this chat", summary.earlier))
        stories.insert(0, summary.earlier)
    authors = {message.speaker for message in chat}
    names = distinctive_names(stories, [notes for _, notes in chapters], summary.cast, authors)
    entries = []
    # A chapter that names nothing is called up with the one before it, whose scene it most likely continues.
    keys = next(filter(None, names), [person.name for person in summary.cast[:2]])
    for (title, notes), own in zip(chapters, names, strict=True):
        keys = own or keys[:2]
        entries.append((title, _recalled(notes), keys))
    if summary.text or entries:
        entries.insert(0, ("The story so far", memory_text(summary.text), []))
    return {"entries": {str(uid): _entry(uid, *entry) for uid, entry in enumerate(entries)}}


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
