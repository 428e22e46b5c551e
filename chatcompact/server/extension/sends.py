"""What a send that really went out shows: the size of the player's own text, and what broke the cache. No I/O."""

from dataclasses import dataclass
from os.path import commonprefix
from typing import Literal, NamedTuple, TypedDict

from chatcompact.providers.usage import Usage
from chatcompact.tokens import MESSAGE_OVERHEAD_TOKENS, Count

_CLUE_CHARACTERS = 40
_LABEL_CHARACTERS = 60  # What a template may put around a piece of text.
_SURELY_CACHEABLE_TOKENS = 4096  # Claude caches no short prompt.


class Part(TypedDict):
    """The player's own text that may move (a note at a depth), or come and go (keyed lore)."""

    kind: Literal["note", "lore"]
    name: str
    text: str


class Breaker(NamedTuple):
    kind: Literal["note", "lore", "group", "card", "history", "unmarked"]
    name: str = ""


@dataclass(frozen=True, kw_only=True)
class Send:
    messages: list[str]  # The whole prompt. Under Text Completion it is one string.
    memory: str
    tail: list[str]
    tokens: int  # Of memory, tail and recall, by our count.
    chat_tokens: int
    speaker: str
    chat_model: str
    parts: list[Part]

    @property
    def text(self) -> str:
        return "\n".join(self.messages)


def preamble_tokens(send: Send, text_tokens: int, scale: float, count: Count) -> int:
    """All that the prompt held besides the chat, by SillyTavern's count, which makes its text `text_tokens`."""
    whole = text_tokens + MESSAGE_OVERHEAD_TOKENS * len(send.messages)
    text = send.text
    # If the prompt overflowed, SillyTavern left out the start of the tail.
    first_sent = next((number for number, message in enumerate(send.tail) if _span(message, text)), 0)
    left_out = sum(map(count, send.tail[:first_sent]))
    return max(0, round(whole - scale * (send.tokens - left_out)))


def breaker_between(before: Send, after: Send) -> Breaker | None:
    """Why a prompt does not extend the one before, if neither a fold nor a change at its very end is the reason."""
    old, new = before.text, after.text
    parting = len(commonprefix([old, new]))  # noqa: RUF071 (These are not paths.)
    last_turn = _span(before.tail[-2], old, last=True) if len(before.tail) > 1 else None
    if before.memory != after.memory or not last_turn or parting >= last_turn.start:
        return None
    history = _span(before.memory or before.tail[0], old)
    in_preamble = history is not None and parting < history.start
    if in_preamble and before.speaker != after.speaker:
        return Breaker("group")
    for send, text in ((after, new), (before, old)):
        for part in send.parts:
            span = _span(part["text"], text)
            if span and span.start - _LABEL_CHARACTERS <= parting < span.stop:
                return Breaker(part["kind"], part["name"])
    return Breaker("card" if in_preamble else "history")


def is_unmarked(send: Send, usage: Usage) -> bool:
    """Whether Claude, which caches only what is marked, neither read nor wrote its cache."""
    is_long = (usage.input_tokens or 0) >= _SURELY_CACHEABLE_TOKENS
    return "claude" in send.chat_model.lower() and is_long and usage.cached_tokens == 0 and not usage.written_tokens


def _span(piece: str, text: str, *, last: bool = False) -> range | None:
    """About where a piece stands in a prompt. It is looked for by either end, since macros may have changed it."""
    piece = piece.strip()
    for offset in (0, max(0, len(piece) - _CLUE_CHARACTERS)):
        clue = piece[offset : offset + _CLUE_CHARACTERS]
        found = text.rfind(clue) if last else text.find(clue)
        if clue and found >= 0:
            return range(found - offset, found - offset + len(piece))
    return None
