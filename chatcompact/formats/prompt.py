"""Lay out a request's messages, with what changes least first, so that a provider's cache serves the most.

    [the caller's preamble][memory][passing text whose place was folded][tail, each user message behind its recall]

`providers.breakpoints` says which providers need marks, and where they go.
"""

from collections.abc import Mapping, Sequence
from typing import Any

from chatcompact.chat import Message, Passing
from chatcompact.formats.openai import to_dict
from chatcompact.memory.notes import Memory
from chatcompact.memory.rendering import memory_pieces
from chatcompact.providers.breakpoints import Breakpoint, has_marks

Item = dict[str, Any]
Content = str | list[Item]

_BREAK = "\n\n"


def prompt_messages(
    memory: Memory,
    tail: Mapping[int, Message],
    recalls: Mapping[int, str],
    passing: Sequence[Passing],
    marks: Breakpoint | None,
) -> list[Item]:
    tail_start = next(iter(tail), 0)
    preamble = [to_dict(message) for place, message in passing if place == 0]
    stranded = [to_dict(message) for place, message in passing if 0 < place < tail_start]
    in_place = [each for each in passing if each.place >= max(1, tail_start)]
    recent, lasting = _recent(tail, recalls, in_place)
    if marks and has_marks([*preamble, *stranded, *recent]):
        marks = None
    if marks:
        preamble = _marked(preamble, marks)
        recent[:lasting] = _marked(recent[:lasting], marks)
    prompt = _with_memory(preamble, memory, marks)
    if prompt == preamble and not tail_start:
        return prompt + recent
    # Some models insist that roles alternate, so our cut must not leave two user messages in a row.
    for item in [*stranded, *recent[:1]]:
        if prompt and _is_from_user(prompt[-1]) and _is_from_user(item):
            item = _joined(prompt.pop(), item)
        prompt.append(item)
    return prompt + recent[1:]


def _recent(
    tail: Mapping[int, Message], recalls: Mapping[int, str], passing: Sequence[Passing]
) -> tuple[list[Item], int]:
    """The tail with passing messages in their places, and how much of it the next request will repeat."""
    waiting = list(reversed(passing))
    placed: list[tuple[Message, str]] = []
    for index, message in tail.items():
        while waiting and waiting[-1].place <= index:
            placed.append((waiting.pop().message, ""))
        placed.append((message, recalls.get(index, "")))
    placed += [(each.message, "") for each in reversed(waiting)]
    moving = [number for number, (message, _) in enumerate(placed) if message.passing or message.glued]
    return [to_dict(message, before=recall) for message, recall in placed], min(moving, default=len(placed))


def _with_memory(preamble: list[Item], memory: Memory, marks: Breakpoint | None) -> list[Item]:
    """Memory joins the preamble's last message, unless that would put it in someone's mouth."""
    pieces = memory_pieces(memory)
    if not pieces:
        return preamble
    last = preamble[-1] if preamble else {"role": "assistant"}
    if last.get("role") in ("system", "developer", "user") and "name" not in last:
        pieces[0] = _BREAK + pieces[0]
        return [*preamble[:-1], _extended(last, _memory_content(pieces, memory, marks))]
    role = "system" if all(item.get("role") in ("system", "developer") for item in preamble) else "user"
    return [*preamble, {"role": role, "content": _memory_content(pieces, memory, marks)}]


def _memory_content(pieces: list[str], memory: Memory, marks: Breakpoint | None) -> Content:
    if marks is None:
        return "".join(pieces)
    parts = [{"type": "text", "text": piece} for piece in pieces]
    scenes = range(len(parts))
    if memory.now and len(parts) > 1:  # The last piece is *now*, which every fold rewrites.
        scenes = scenes[:-1]
    for index in scenes[-marks.scenes :]:
        parts[index] = marks.on(parts[index])
    return parts


def _marked(items: list[Item], marks: Breakpoint) -> list[Item]:
    """With a mark on the last part that can take one."""
    for index, item in reversed(list(enumerate(items))):
        if item.get("role") == "assistant" and not marks.on_replies:
            continue
        parts = _parts(item.get("content"))
        for number, part in reversed(list(enumerate(parts))):
            if _takes_mark(part):
                parts[number] = marks.on(part)
                return [*items[:index], item | {"content": parts}, *items[index + 1 :]]
    return items


def _takes_mark(part: object) -> bool:
    if not isinstance(part, Mapping):
        return False
    return part.get("type") == "tool_result" or (part.get("type") == "text" and bool(str(part.get("text")).strip()))


def _is_from_user(item: Item) -> bool:
    return item.get("role") == "user" and bool(item.get("content"))


def _joined(first: Item, second: Item) -> Item:
    if isinstance(first["content"], str):
        return to_dict(Message("user", "", original=second), before=first["content"] + _BREAK)
    second = to_dict(Message("user", "", original=second), before=_BREAK)
    return second | {"content": _parts(first["content"]) + _parts(second["content"])}


def _extended(item: Item, content: Content) -> Item:
    if isinstance(content, str):
        return to_dict(Message("user", "", original=item), after=content)
    return item | {"content": _parts(item.get("content")) + content}


def _parts(content: Any) -> list[Item]:
    if not content:
        return []
    if isinstance(content, str):
        return [{"type": "text", "text": content}]
    return [dict(content)] if isinstance(content, Mapping) else list(content)
