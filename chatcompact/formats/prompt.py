"""Lay out a request's messages.

[the caller's own leading system text][memory]
[tail, each user message behind its recall]
"""

from collections.abc import Mapping, Sequence
from typing import Any

from chatcompact.chat import Message, Passing
from chatcompact.formats.openai import to_dict


def prompt_messages(
    memory: str, tail: Mapping[int, Message], recalls: Mapping[int, str], passing: Sequence[Passing]
) -> list[dict[str, Any]]:
    """Passing messages keep their place in the tail. Those from the folded part stand at its start."""
    leading = [message for place, message in passing if place == 0]
    prompt = [to_dict(message) for message in leading]
    if memory and leading and leading[-1].role == "system":
        prompt[-1] = to_dict(leading[-1], after=f"\n\n{memory}")
    elif memory:
        prompt.append({"role": "system", "content": memory})
    later = [each for each in reversed(passing) if each.place > 0]
    for index, message in tail.items():
        while later and later[-1].place <= index:
            prompt.append(to_dict(later.pop().message))
        prompt.append(to_dict(message, before=recalls.get(index, "")))
    return prompt + [to_dict(message) for _, message in reversed(later)]
