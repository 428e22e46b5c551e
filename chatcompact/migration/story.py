"""A chat's passages and chapters as 0.1.0 had them."""

from collections.abc import Sequence

from chatcompact.chat import Message
from chatcompact.memory.chapters import Chapters, Passage
from chatcompact.migration.markup import story_of

_UNNAMED = {"system": "Narrator", "user": "User", "assistant": "Character", "tool": "Tool"}


def extend_story(story: Chapters, messages: Sequence[Message]) -> Chapters:
    """Add those of the messages that the story lacks."""
    known = len(story.passages)
    last_reply = next((each.text for each in reversed(messages[:known]) if each.role == "assistant"), "")
    for message in messages[known:]:
        text = story_of(message.text, generated=message.role == "assistant", previous=last_reply)
        story.append(Passage(_name(message) or _UNNAMED[message.role], message.role, text))
        if message.role == "assistant":
            last_reply = message.text
    return story


def _name(message: Message) -> str:
    """It did not look for names that a request does not give."""
    is_given = message.original is None or message.labelled or message.original.get("name")
    return message.name if is_given else ""
