"""Lay out the memory's text, and the prompt around it.

[the caller's own leading system text][memory]
[tail, each user message behind its recall]
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from chatcompact.chat import Message
from chatcompact.formats.openai import to_dict
from chatcompact.memory.chapters import Passage
from chatcompact.text.words import is_chinese
from chatcompact.tokens import MESSAGE_OVERHEAD_TOKENS, Count

_STATUS_LIFE_MESSAGES = 100  # An older status block no longer describes *now*.

Aside = tuple[int, Message]  # A passing message, and how many of the chat's own come before it.


def split_asides(messages: Iterable[Message]) -> tuple[list[Message], list[Aside]]:
    story: list[Message] = []
    asides: list[Aside] = []
    for message in messages:
        if message.passing:
            asides.append((len(story), message))
        else:
            story.append(message)
    return story, asides


def now_line(now: str, passages: Sequence[Passage], stop: int, allowance_tokens: int, count: Count) -> str:
    """The latest status block and the last notes' *now*, as many of their parts as fit."""
    status = next(
        (passages[index].status for index in reversed(range(stop)[-_STATUS_LIFE_MESSAGES:]) if passages[index].status),
        "",
    )
    label = "现在：" if is_chinese(status + now) else "Now: "
    parts: list[str] = []
    for part in [*status.split("; ")[:40], *now.split("; ")]:
        if part and count(label + "; ".join([*parts, part])) < allowance_tokens:
            parts.append(part)
    return label + "; ".join(parts) if parts else ""


def joined(texts: Iterable[str], separator: str = "\n") -> str:
    return separator.join(filter(None, texts))


def pin_lines(pins: Iterable[str]) -> str:
    return "\n".join(f"切记：{pin}" if is_chinese(pin) else f"Remember: {pin}" for pin in pins)


def memory_text(summary: str) -> str:
    if not summary:
        return ""
    return f"[前情提要]\n{summary}" if is_chinese(summary) else f"[Notes on the chat so far, oldest first]\n{summary}"


def memory_tokens(summary: str, count: Count) -> int:
    return count(memory_text(summary)) + MESSAGE_OVERHEAD_TOKENS if summary else 0


def prompt_messages(
    memory: str, messages: Sequence[Message], tail: range, recalls: Mapping[int, str], asides: Sequence[Aside]
) -> list[dict[str, Any]]:
    """Asides keep their place in the tail. Those from the folded part stand at its start."""
    leading = [message for place, message in asides if place == 0]
    prompt = [to_dict(message) for message in leading]
    if memory and leading and leading[-1].role == "system":
        prompt[-1] = to_dict(leading[-1], after=f"\n\n{memory}")
    elif memory:
        prompt.append({"role": "system", "content": memory})
    later = [(place, message) for place, message in reversed(asides) if place > 0]
    for index in tail:
        while later and later[-1][0] <= index:
            prompt.append(to_dict(later.pop()[1]))
        prompt.append(to_dict(messages[index], before=recalls.get(index, "")))
    return prompt + [to_dict(message) for _, message in reversed(later)]
