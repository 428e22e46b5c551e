"""What SillyTavern's files tell of the bill besides the messages: notes that move, and each reply's thinking."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from chatcompact.formats.bookkeeping import object_at
from chatcompact.formats.cards import DEFAULT_DEPTH, depth_of, read_card
from chatcompact.formats.rows import Row
from chatcompact.formats.sillytavern import extra_of, is_header
from chatcompact.settings import Settings
from chatcompact.tokens import MESSAGE_OVERHEAD_TOKENS, Count

TYPICAL_NOTE_TOKENS = 50

_IN_CHAT = 1  # Of SillyTavern's positions for a note, the one that moves.


class AuthorsNote(NamedTuple):
    tokens: int = 0
    depth: int | None = None  # How many messages follow it. None if it stands still, in the preamble.

    def changed(self, tokens: int | None, depth: int | None) -> "AuthorsNote":
        """With the size or the depth that the user gave. Either one adds a note to a chat that has none."""
        if tokens is None and depth is None:
            return self
        note = self if self.tokens else AuthorsNote(TYPICAL_NOTE_TOKENS, DEFAULT_DEPTH)
        if tokens == 0:
            return NO_NOTE
        return AuthorsNote(tokens or note.tokens, note.depth if depth is None else depth)


NO_NOTE = AuthorsNote()


@dataclass(frozen=True)
class Extras:
    note: AuthorsNote = NO_NOTE
    thinking_tokens: dict[int, int] = field(default_factory=dict)  # By the reply's number.


def extras_of(rows: Iterable[Row], count: Count) -> Extras:
    note, thinking_tokens = NO_NOTE, {}
    position = 0
    for row in rows:
        if not position and is_header(row):
            note = _note_in(object_at(row, "chat_metadata"), count)
            continue
        thinking = extra_of(row).get("reasoning")
        if thinking and isinstance(thinking, str):
            thinking_tokens[position] = count(thinking)
        position += 1
    return Extras(note, thinking_tokens)


def card_note(settings: Settings, count: Count) -> AuthorsNote:
    """The card's Character's Note and Post-History Instructions, as one note."""
    if not settings.card:
        return NO_NOTE
    card = read_card(Path(settings.card))
    return AuthorsNote(count(card.moving_text), card.moving_depth) if card.moving_text else NO_NOTE


def _note_in(metadata: Row, count: Count) -> AuthorsNote:
    text = metadata.get("note_prompt")
    if not isinstance(text, str) or not text.strip() or metadata.get("note_interval") == 0:
        return NO_NOTE
    tokens = count(text) + MESSAGE_OVERHEAD_TOKENS
    if metadata.get("note_position", _IN_CHAT) != _IN_CHAT:
        return AuthorsNote(tokens)
    return AuthorsNote(tokens, depth_of(metadata.get("note_depth")))
