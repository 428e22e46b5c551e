"""A chat as the requests that made it: when each went out, and how large its parts were."""

from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import cached_property
from typing import NamedTuple

from chatcompact.chat import Chat, Message
from chatcompact.compactor import Compactor
from chatcompact.pipeline.limits import card_tokens
from chatcompact.replay.extras import NO_NOTE, AuthorsNote, Extras, card_note
from chatcompact.tokens import MESSAGE_OVERHEAD_TOKENS

_REPLY_ROOM_TOKENS = 300  # What SillyTavern keeps free of its context by default.


class Turn(NamedTuple):
    """The requests for one reply."""

    length: int  # How many messages came before it.
    position: int  # Its number, as SillyTavern shows it.
    at: datetime | None  # In UTC.
    requests: int  # One for each swipe.
    thinking_tokens: int  # Paid for, but not sent again.


@dataclass(frozen=True, kw_only=True)
class Script:
    chat: Chat  # Without the caller's own system text, which counts as preamble.
    offsets: list[int]  # offsets[n] is the size of the first n messages, in tokens.
    turns: list[Turn]
    preamble_tokens: int
    note: AuthorsNote
    card_note: AuthorsNote = NO_NOTE  # The part of the preamble that is in fact sent among the newest messages.
    carried_tokens: int  # The memory of a continued chat, which every policy sends.
    context_tokens: int | None  # The user's present Context Size.

    @cached_property
    def moving(self) -> tuple[int, int] | None:
        """The tokens that move each turn, and their depth. The deepest note spoils all that follows, so it has them."""
        tokens, depths = 0, []
        for note in (self.note, self.card_note):
            if note.depth is not None:
                tokens += note.tokens
                depths.append(note.depth)
        return (tokens, max(depths)) if depths else None

    def size(self, start: int, stop: int) -> int:
        return self.offsets[stop] - self.offsets[start]

    def window_tokens(self, budget_tokens: int) -> int:
        """A sliding window's room for messages: what the user's context leaves, or else as much as we get."""
        if self.context_tokens is None:
            return budget_tokens
        taken_tokens = _REPLY_ROOM_TOKENS + self.preamble_tokens + self.note.tokens + self.carried_tokens
        return self.context_tokens - taken_tokens


def script_of(chat: Chat, compactor: Compactor, extras: Extras | None = None) -> Script:
    extras, count = extras or Extras(), compactor.tokenizer.count
    preamble_tokens = card_tokens(compactor.settings, count) + compactor.settings.preamble_tokens
    story = [message for message in chat if not message.passing]
    preamble_tokens += sum(count(message.content) + MESSAGE_OVERHEAD_TOKENS for message in chat if message.passing)
    turns = []
    for length, message in enumerate(story):
        if length and message.role == "assistant":
            at = _in_utc(message) or _in_utc(story[length - 1])
            thinking_tokens = extras.thinking_tokens.get(message.position, 0)
            turns.append(Turn(length, message.position, at, message.swipes, thinking_tokens))
    return Script(
        chat=replace(chat, messages=tuple(story)),
        offsets=compactor.offsets(chat),
        turns=turns,
        preamble_tokens=preamble_tokens,
        note=extras.note,
        card_note=card_note(compactor.settings, count),
        carried_tokens=compactor.compact(chat[:0]).memory_tokens if chat.carried.scenes else 0,
        context_tokens=compactor.settings.context,
    )


def _in_utc(message: Message) -> datetime | None:
    date = message.date
    try:
        return date.astimezone(UTC) if date else None
    except OverflowError:  # Some apps write the year 1 for "no date".
        return None
