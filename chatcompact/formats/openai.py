"""OpenAI-style messages, in and out. Whatever we do not understand in one goes back out as it came."""

from collections.abc import Iterable, Mapping
from typing import Any

from chatcompact.chat import Message, Role, check_size, whole_characters
from chatcompact.errors import ChatError

_ROLES: dict[str, Role] = {
    "system": "system",
    "developer": "system",
    "user": "user",
    "assistant": "assistant",
    "tool": "tool",
    "function": "tool",
}


def messages_from(items: Iterable[Mapping[str, Any] | Message]) -> list[Message]:
    """Convert dicts, taking the leading system messages as the caller's own. A `Message` stays as it is."""
    messages: list[Message] = []
    leading = True
    for position, item in enumerate(items):
        if not isinstance(item, Message):
            item = message_from(item, position)
            item = item._replace(passing=True) if leading and item.role == "system" else item
        leading = leading and item.passing
        messages.append(item)
    return messages


def message_from(item: Mapping[str, Any], position: int) -> Message:
    try:
        role, content, name = _ROLES[item["role"]], item.get("content"), item.get("name")
        text = content if isinstance(content, str) else _text_of_parts(content or [])
        if calls := item.get("tool_calls"):
            text = "\n".join([text, *map(_describe_call, calls)]).strip()
    except (AttributeError, KeyError, TypeError):
        raise ChatError(
            f'message {position} needs a "role" ({", ".join(_ROLES)}) and a "content" of text or a list of parts'
        ) from None
    name = whole_characters(name) if isinstance(name, str) else ""
    check_size(f"message {position}", text=text, name=name)
    return Message(role, whole_characters(text), name, position, original=item)


def to_dict(message: Message, *, before: str = "", after: str = "") -> dict[str, Any]:
    """The message for a request, with any text of ours put around its content."""
    item = dict(message.original or {"role": message.role, "content": message.content})
    if before or after:
        content = item.get("content") or ""
        if isinstance(content, str):
            item["content"] = before + content + after
        else:
            item["content"] = [*_as_parts(before), *content, *_as_parts(after)]
    return item


def _as_parts(text: str) -> list[dict[str, str]]:
    return [{"type": "text", "text": text}] if text else []


def _text_of_parts(parts: Iterable[Mapping[str, Any]]) -> str:
    return "\n".join(part["text"] for part in parts if part.get("type") == "text")


def _describe_call(call: Mapping[str, Any]) -> str:
    function = call.get("function") or call.get("custom") or {}
    return f"{function.get('name', 'tool')}({function.get('arguments') or function.get('input') or ''})"
