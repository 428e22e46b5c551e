"""A chat as the requests that made it: when each went out, and how large the messages before it were."""

from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import NamedTuple, Self

from chatcompact.chat import Chat, Message, split_passing
from chatcompact.compactor import Compactor
from chatcompact.memory.plan import MIN_MEMORY_TOKENS
from chatcompact.tokens import MESSAGE_OVERHEAD_TOKENS


class Turn(NamedTuple):
    """The requests for one reply."""

    length: int  # How many messages came before it.
    position: int  # Its number, as SillyTavern shows it.
    at: datetime | None  # In UTC.
    requests: int  # One for each swipe.
    needed_tokens: int  # The smallest budget that holds the newest message, and some memory.


@dataclass(frozen=True)
class Script:
    chat: Chat  # Without the caller's own system text, which counts as preamble.
    offsets: list[int]  # offsets[n] is the size of the first n messages, in tokens.
    turns: list[Turn]
    preamble_tokens: int
    carried_tokens: int  # The memory of a continued chat, which every policy sends.

    def size(self, start: int, stop: int) -> int:
        return self.offsets[stop] - self.offsets[start]

    def within(self, budget_tokens: int) -> Self:
        """Without the turns that no policy can fit into this budget."""
        return replace(self, turns=[turn for turn in self.turns if turn.needed_tokens <= budget_tokens])


def script_of(chat: Chat, compactor: Compactor, preamble_tokens: int = 0) -> Script:
    messages, asides = split_passing(chat)
    count = compactor.tokenizer.count
    preamble_tokens += sum(count(aside.content) + MESSAGE_OVERHEAD_TOKENS for _, aside in asides)
    offsets = compactor.offsets(chat)
    turns = []
    newest = 0  # A tool's result cannot be sent without its call.
    for length, message in enumerate(messages):
        if length and message.role == "assistant":
            needed = offsets[length] - offsets[newest] + min(MIN_MEMORY_TOKENS, offsets[newest])
            at = _in_utc(message) or _in_utc(messages[length - 1])
            turns.append(Turn(length, message.position, at, message.swipes, needed))
        if message.role != "tool":
            newest = length
    return Script(
        replace(chat, messages=tuple(messages)),
        offsets,
        turns,
        preamble_tokens,
        compactor.compact(chat[:0]).memory_tokens if chat.carried.scenes else 0,
    )


def _in_utc(message: Message) -> datetime | None:
    try:
        return date.astimezone(UTC) if (date := message.date) else None
    except OverflowError:  # Some apps write the year 1 for "no date".
        return None
