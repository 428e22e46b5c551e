"""Messages as chat APIs take them, in and out. Each goes back out as it came, and all that it sends is counted."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from chatcompact.chat import Message, Role, check_size, whole_characters
from chatcompact.errors import ChatError
from chatcompact.formats.parts import Contents, is_readable, size_of
from chatcompact.formats.preamble import marked_length

_ROLES: dict[str, Role] = {
    "system": "system",
    "developer": "system",
    "user": "user",
    "assistant": "assistant",
    "model": "assistant",
    "tool": "tool",
    "function": "tool",
}
_PLAIN_FIELDS = frozenset({"role", "content", "name"})
_TEXTLESS_FIELDS = frozenset({"role", "name", "prefix", "partial", "tool_call_id"})
_THINKING_FIELDS = ("reasoning_content", "reasoning", "reasoning_details", "thinking", "thinking_blocks", "tool_plan")
_STEPS = ("_call", "_output", "reasoning")  # The Responses API lists these between messages, with no role.


def messages_from(items: Iterable[Mapping[str, Any] | Message]) -> list[Message]:
    """Convert dicts, taking the leading system messages, and all up to a start marker, as the caller's own."""
    return with_calls_whole(with_marked_preamble(list(each_message(items))))


def with_marked_preamble(messages: list[Message]) -> list[Message]:
    """A message that was not read from a dict is story, whatever it says."""
    length = marked_length(messages)
    preamble = [message._replace(passing=True) if message.original else message for message in messages[:length]]
    return preamble + messages[length:]


def with_calls_whole(messages: list[Message]) -> list[Message]:
    """What is said between a call and its last result takes the role "tool" too, since no cut comes before that."""
    whole = list(messages)
    for index, message in enumerate(messages):
        if message.role == "tool":
            for between in _said_while_waiting(messages, index):
                whole[between] = messages[between]._replace(role="tool", name=messages[between].speaker)
    return whole


def each_message(items: Iterable[Mapping[str, Any] | Message], *, lenient: bool = False) -> Iterator[Message]:
    """With `lenient`, a kind of part that we do not know counts as a file, since a provider may know it."""
    read = _lenient_message if lenient else message_from
    leading = True
    after_call = False
    for position, item in enumerate(items):
        if isinstance(item, Message):
            message = item
        else:
            message = read(item, position)
            is_system, is_call = message.role == "system", _is_call(item)
            if leading and is_system:
                message = message._replace(passing=True)
            elif after_call and (is_system or is_call or _is_step(item)):
                message = message._replace(role="tool")  # Like a result, it must not be parted from the call before.
            after_call = is_call or (after_call and is_system)
        leading = leading and message.passing
        yield message


def message_from(item: Mapping[str, Any], position: int) -> Message:
    """A message that answers a tool call has the role "tool", whatever role its own format gives it."""
    try:
        role = "assistant" if "role" not in item and _is_step(item) else _ROLES[item["role"]]
        name, text = item.get("name"), item.get("content")
        name = whole_characters(name) if isinstance(name, str) and "role" in item else ""
        if isinstance(text, str) and _PLAIN_FIELDS.issuperset(item):
            message = Message(role, whole_characters(text), name, position, original=item)
        else:
            message = _with_contents(Message(role, "", name, position, original=item), item)
    except (AttributeError, KeyError, TypeError, RecursionError):
        raise _misshapen(item, position) from None
    except ValueError as error:
        raise ChatError(f'message {position} has {error}, which cannot be read; give it as text in "content"') from None
    check_size(f"message {position}", text=message.text, name=name)
    return message


def to_dict(message: Message, *, before: str = "", after: str = "") -> dict[str, Any]:
    """The message for a request, with any text of ours put around its content."""
    item = dict(message.original or {"role": message.role, "content": message.content})
    if before or after:
        key = "parts" if item.get("parts") else "content"
        content = item.get(key) or ""
        item[key] = before + content + after if isinstance(content, str) else _surrounded(content, before, after)
    return item


def _lenient_message(item: Mapping[str, Any], position: int) -> Message:
    try:
        return message_from(item, position)
    except ChatError:
        if not isinstance(item, Mapping) or not isinstance(item.get("content"), list):
            raise
    parts = [part if is_readable(part) else {"type": "file", "file": part} for part in item["content"]]
    return message_from({**item, "content": parts}, position)._replace(original=item)


def _misshapen(item: object, position: int) -> ChatError:
    role = item.get("role") if isinstance(item, Mapping) else None
    found = f", not the role {role[:40]!r}" if isinstance(role, str) and role not in _ROLES else ""
    return ChatError(
        f'message {position} needs a "role" ({", ".join(_ROLES)}) and a "content" of text or a list of parts{found}'
    )


def _said_while_waiting(messages: list[Message], result: int) -> list[int]:
    """The indexes of the story between a result and the call or result before it."""
    said: list[int] = []
    for index in reversed(range(result)):
        message = messages[index]
        if message.role == "tool" or _is_call(message.original or {}):
            return said
        if message.role == "assistant":
            break
        if not message.passing:
            said.append(index)
    return []


def _is_call(item: Mapping[str, Any]) -> bool:
    return bool(item.get("tool_calls")) or _is_step(item, ("_call", "reasoning"))


def _is_step(item: Mapping[str, Any], kinds: tuple[str, ...] = _STEPS) -> bool:
    return "role" not in item and str(item.get("type")).endswith(kinds)


def _with_contents(message: Message, item: Mapping[str, Any]) -> Message:
    contents = _contents_of(item)
    text = "\n".join(contents.texts)
    text = whole_characters(text.strip() if item.get("tool_calls") else text)
    # A reply may hold the results of calls that it made itself. Those need nothing before them.
    answers_call = contents.has_results and item.get("role") not in ("assistant", "model")
    return message._replace(
        role="tool" if answers_call else message.role,
        text=text,
        beside=whole_characters("\n".join(dict.fromkeys(filter(None, contents.thoughts)))),
        media_tokens=contents.media_tokens,
        opaque_bytes=max(0, size_of(item) - len(text)),
    )


def _contents_of(item: Mapping[str, Any]) -> Contents:
    contents = Contents()
    if _is_step(item):
        contents.add(item)
        return contents
    contents.add(item.get("parts"))
    if item["role"] in ("tool", "function") and isinstance(item.get("content"), Mapping):
        contents.add_result(item["content"])
    elif not contents.texts:  # The AI SDK repeats its parts' text as content.
        contents.add(item.get("content"))
    contents.add(item.get("refusal") or None)
    contents.add((item.get("audio") or {}).get("transcript"))
    for call in filter(None, [*(item.get("tool_calls") or ()), item.get("function_call")]):
        contents.add_call(call)
    for name in _THINKING_FIELDS:
        contents.add_thought(item.get(name))
    contents.add_pictures(len(item.get("images") or ()))
    others = sorted(key for key in item.keys() - _TEXTLESS_FIELDS if item[key])
    if others and contents == Contents() and item.keys().isdisjoint(("content", "parts", "audio")):
        raise ValueError(f"only the fields {', '.join(others)[:80]!r}")
    return contents


def _surrounded(content: Any, before: str, after: str) -> list[Any]:
    parts = [content] if isinstance(content, Mapping) else list(content)
    first = parts[0] if isinstance(parts[0], Mapping) else {"type": "text"}
    kind = first.get("type")  # Gemini's parts have none.
    if kind is not None and kind != "output_text":
        kind = "input_text" if kind in ("input_text", "input_image", "input_file") else "text"
    blank = {"type": kind} if kind else {}
    # A client sends a message as parts while it marks it for caching, and as text later. Both must read the same.
    if before and first.get("type") == kind and isinstance(first.get("text"), str):
        parts[0] = {**first, "text": before + first["text"]}
    elif before:
        parts.insert(0, blank | {"text": before})
    if after:  # In a part of its own, so that the client's mark still ends text that does not change.
        parts.append(blank | {"text": after})
    return parts
