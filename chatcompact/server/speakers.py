"""Learn from a request who wrote its messages. No I/O.

Names come from a message's `name`, from the "Name: " that SillyTavern puts before it, or from SillyTavern's default
main prompt. A name is part of what a summary is stored under, so each rule gives the same answer on every turn.
"""

import re
from collections.abc import Sequence

from chatcompact.chat import Message, Role

_NAME = r"[^\n:]{1,60}"
_LABEL = re.compile(rf"({_NAME}): ")
_MAIN_PROMPT = re.compile(
    rf"Write (?P<character>{_NAME})'s next reply in a fictional chat between {_NAME} and "
    r"(?P<user>(?:(?:Dr|Mrs?|Ms|St|Prof)\. )?[^\n.]{1,60})\."
)
_GROUP_MARKER = "[Start a new group chat"
_GROUP_NUDGE = "[Write the next reply only as "
_OPENING_MESSAGES = 4


def with_names(preamble: Sequence[Message], history: Sequence[Message]) -> list[Message]:
    labelled = _labelled_roles(preamble, history)
    names = _names_in_main_prompt(preamble)
    first_reply = next((message.text for message in history if message.role == "assistant"), "")
    if "assistant" in labelled or _LABEL.match(first_reply):
        names.pop("assistant", None)  # In a group, the main prompt names whoever is to speak next.

    named = []
    for message in history:
        if not message.name and not message.passing:
            label = _LABEL.match(message.text) if message.role in labelled else None
            if label:
                message = message._replace(name=label[1], text=message.text[label.end() :], labelled=True)
            elif message.role in names:
                message = message._replace(name=names[message.role])
        named.append(message)
    return named


def _labelled_roles(preamble: Sequence[Message], history: Sequence[Message]) -> set[Role]:
    """Whose messages start with their name. A label on replies alone may be a status line, such as "Time: dusk"."""
    opening = [message for message in history if message.role != "system" and not message.passing][:_OPENING_MESSAGES]
    if any(message.role == "user" for message in opening) and all(_LABEL.match(message.text) for message in opening):
        return {"assistant", "user"}
    has_marker = any(_GROUP_MARKER in message.text for message in preamble)
    has_nudge = any(_GROUP_NUDGE in message.text for message in history[-_OPENING_MESSAGES:])
    return {"assistant"} if has_marker or has_nudge else set()


def _names_in_main_prompt(preamble: Sequence[Message]) -> dict[Role, str]:
    for message in preamble:
        found = _MAIN_PROMPT.search(message.text)
        if found:
            return {"assistant": found["character"], "user": found["user"]}
    return {}
