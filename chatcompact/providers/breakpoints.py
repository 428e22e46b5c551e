"""Mark a prompt for the providers that cache only what is marked. No I/O.

Claude gets `cache_control` if it goes by its `anthropic/` name, as on OpenRouter. Under a bare name it is reached by
Anthropic's OpenAI-compatible endpoint, which caches nothing. GPT-5.6 and later get `prompt_cache_breakpoint`.

Three stretches are marked at their ends, and each outlives the next:

1. The preamble, which is the caller's text ahead of the memory. Nothing of ours spoils it.
2. The memory's scenes, ahead of its "Now" line. Each is a block of its own, so that after a fold that only adds scenes
   the earlier ones are still read. Claude allows four marks and looks 20 blocks back from each, so the last scene alone
   has one. OpenAI looks only at marks and messages' ends, and writes the last three marks, so every recent scene has.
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
    scenes: int  # How many of the newest are marked.

    def on(self, part: Mapping[str, Any]) -> dict[str, Any]:
        """The content part, marked."""
        return {**part, self.field: dict(self.value)}


ANTHROPIC = Breakpoint("cache_control", {"type": "ephemeral"}, on_replies=True, scenes=1)
OPENAI = Breakpoint("prompt_cache_breakpoint", {"mode": "explicit"}, on_replies=False, scenes=40)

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
