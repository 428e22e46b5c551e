"""Mark a prompt for the providers that cache only what is marked. No I/O.

Claude gets `cache_control` if it goes by its `anthropic/` name, as on OpenRouter. Under a bare name it is reached by
Anthropic's OpenAI-compatible endpoint, which caches nothing. GPT-5.6 and later get `prompt_cache_breakpoint`.

There are at most three marks, each at the end of a stretch that outlives the next one:

1. The preamble, which is the caller's text ahead of the memory. Nothing of ours spoils it.
2. The memory's last scene, ahead of its "Now" line. Each scene is a block of its own, and Claude looks 20 blocks back
   from a mark, so after a fold that only adds scenes it reads the earlier ones. OpenAI reads the preamble alone.
3. The last message that the next request will repeat in place: the one before the first passing text in the tail (a
   moving note, a closing instruction, a prefill), or else the prompt's last. OpenAI takes no mark on a reply, so there
   it is the last such message that is not one.

Claude bills what follows the last mark as plain input. OpenAI adds a mark of its own at the request's end, so it bills
all that it did not read as written. A prompt in which the client has put a mark gets none of ours.
"""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Breakpoint:
    """How one provider wants the end of a prefix marked."""

    field: str
    value: Mapping[str, str]
    on_replies: bool

    def on(self, part: Mapping[str, Any]) -> dict[str, Any]:
        """The content part, marked."""
        return {**part, self.field: dict(self.value)}


ANTHROPIC = Breakpoint("cache_control", {"type": "ephemeral"}, on_replies=True)
OPENAI = Breakpoint("prompt_cache_breakpoint", {"mode": "explicit"}, on_replies=False)

_BY_MODEL = (
    (re.compile(r"(^|[/~])anthropic/"), ANTHROPIC),
    (re.compile(r"(^|/)gpt-(5\.([6-9]|\d\d)|[6-9])(?!\d)"), OPENAI),
)
_CLIENT_FIELDS = frozenset({ANTHROPIC.field, OPENAI.field, "prompt_cache_options"})


def breakpoint_for(model: str) -> Breakpoint | None:
    """None for a model that caches unasked, or not at all."""
    for pattern, kind in _BY_MODEL:
        if pattern.search(model.lower()):
            return kind
    return None


def is_marked(holder: Mapping[str, Any]) -> bool:
    """Whether a request, a message or a content part has a mark of its own."""
    return any(holder.get(field) for field in _CLIENT_FIELDS)


def has_marks(messages: Iterable[Mapping[str, Any]]) -> bool:
    for message in messages:
        content = message.get("content")
        parts = content if isinstance(content, list) else []
        if is_marked(message) or any(isinstance(part, Mapping) and is_marked(part) for part in parts):
            return True
    return False
