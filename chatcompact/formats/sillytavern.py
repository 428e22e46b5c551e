"""What SillyTavern's rows mean: which of them it sends to the model, and as what."""

import re
from collections.abc import Iterable
from typing import Any

from chatcompact.chat import MAX_NAME_CHARACTERS, Carried, Chat, Message, Role, check_size
from chatcompact.errors import ChatError
from chatcompact.formats.bookkeeping import carried_in, restored
from chatcompact.formats.rows import Row

_HEADER_KEYS = frozenset({"chat_metadata", "user_name", "character_name"})
_MACRO = re.compile(r"\{\{(?i:(user)|char)\}\}|<(?:(USER)|BOT|CHAR)>")


def is_header(row: Row) -> bool:
    return "mes" not in row and not _HEADER_KEYS.isdisjoint(row)


def is_story(row: Row) -> bool:
    """Whether a row, hidden or not, is part of the story rather than a comment, notice or tool call."""
    extra = extra_of(row)
    return extra.get("type") in (None, "", "narrator") and not extra.get("tool_invocations")


def extra_of(row: Row) -> Row:
    extra = row.get("extra")
    return extra if isinstance(extra, dict) else {}


def chat_from_rows(rows: Iterable[tuple[str, Row]], *, include_hidden: bool) -> Chat:
    """A message that an earlier compaction hid is still part of the chat."""
    header: Row = {}
    carried = Carried()
    messages: list[Message] = []
    first_names: dict[Role, str] = {}
    hidden_story = 0
    position = -1
    for place, row in rows:
        if position < 0 and is_header(row):
            header, carried = row, carried_in(row, place)
            continue
        position += 1
        row = restored(row)
        message = _message(row, place, position)
        if not row.get("is_system") or (include_hidden and is_story(row)):
            messages.append(message)
            first_names.setdefault(message.role, message.name)
        elif is_story(row):
            hidden_story += 1
    user_name = first_names.get("user") or _header_name(header, "user_name")
    character_name = first_names.get("assistant") or _header_name(header, "character_name")
    if messages and carried != Carried():
        messages[0] = messages[0]._replace(carried=carried)
    return Chat(
        tuple(as_sent(message, user_name, character_name) for message in messages),
        user_name=user_name,
        character_name=character_name,
        hidden_story=hidden_story,
        carried=carried,
    )


def as_sent(message: Message, user_name: str, character_name: str) -> Message:
    """Expand {{user}} and {{char}}, and name any speaker but the chat's first character and first persona."""
    if message.role == "assistant" and message.name and message.name != character_name:
        message, character_name = message._replace(labelled=True), message.name
    elif message.role == "user" and message.name and message.name != user_name:
        message = message._replace(labelled=True)
    if "{{" not in message.text and "<" not in message.text:
        return message
    text = with_names(message.text, user_name or "User", character_name or "Character")
    check_size(f"message {message.position}, with its names filled in,", text=text, name="")
    return message._replace(text=text)


def with_names(text: str, user_name: str, character_name: str) -> str:
    """Expand {{user}} and {{char}}, where the name is known."""
    user, character = user_name[:MAX_NAME_CHARACTERS], character_name[:MAX_NAME_CHARACTERS]
    return _MACRO.sub(lambda found: (user if found[1] or found[2] else character) or found[0], text)


def _message(row: Row, place: str, position: int) -> Message:
    extra = extra_of(row)
    role: Role = "user" if row.get("is_user") else "assistant"
    if extra.get("type") == "narrator":
        role = "system"
    name, sent, swipes = row.get("name"), row.get("send_date"), row.get("swipes")
    name = str(name).strip() if isinstance(name, str | int) and role != "system" else ""
    text = _text(row, extra, place)
    check_size(f"{place}: the message", text=text, name=name)
    return Message(
        role,
        text,
        name,
        position,
        sent if isinstance(sent, str | int | float) else None,
        max(1, len(swipes)) if isinstance(swipes, list) else 1,
        labelled=bool(role == "assistant" and name and (row.get("original_avatar") or row.get("force_avatar"))),
    )


def _text(row: Row, extra: Row, place: str) -> str:
    """The message with its attachments' text before it and its pictures' titles after it."""
    if "mes" not in row and "name" not in row:
        raise ChatError(f'{place}: not a chat message (it has no "mes" field)')
    text = row.get("mes")
    if isinstance(text, dict):  # Chub wraps the text.
        text = text.get("message")
    if not isinstance(text, str | None):
        raise ChatError(f'{place}: "mes" must be text, not {type(text).__name__}')
    text = text or ""
    if extra:
        files = _objects(extra.get("files") or [extra.get("file")])
        titled = [item for item in [extra, *_objects(extra.get("media"))] if item.get("append_title")]
        before = [file.get("text") for file in files]
        after = [item.get("title") for item in titled]
        text = "\n\n".join(part for part in [*before, text, *after] if part and isinstance(part, str))
    return text


def _objects(value: Any) -> list[Row]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def _header_name(header: Row, key: str) -> str:
    name = header.get(key)
    return name if isinstance(name, str) and name != "unused" else ""
