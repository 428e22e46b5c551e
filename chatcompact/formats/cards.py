"""The text that a character card, as PNG or JSON, adds to every prompt."""

import base64
import json
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from chatcompact.chat import Message, whole_characters
from chatcompact.errors import SettingsError
from chatcompact.formats.sillytavern import as_sent

MAX_CARD_BYTES = 128 * 2**20
DEFAULT_DEPTH = 4  # Of a note, in SillyTavern.

_GREATEST_DEPTH = 10_000
_PNG_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_CHUNK_HEADER = struct.Struct(">I4s")
_CHECKSUM_BYTES = 4
# The greetings are left out, because the chat's first message is one of them.
_FIELDS = ("system_prompt", "description", "personality", "scenario", "mes_example", "post_history_instructions")


class Card(NamedTuple):
    text: str
    moving_text: str  # The part of it that is sent among the newest messages,
    moving_depth: int  # and how many of them follow its start.


def read_card(path: Path) -> Card:
    try:
        with path.expanduser().open("rb") as file:
            data = file.read(MAX_CARD_BYTES + 1)
    except OSError as error:
        raise SettingsError(f"cannot read the card {path}: {error.strerror}") from error
    if len(data) > MAX_CARD_BYTES:
        raise SettingsError(f"{path}: over the limit of {MAX_CARD_BYTES >> 20} MiB a card")
    try:
        return _card(json.loads(_embedded_json(data) if data.startswith(_PNG_SIGNATURE) else data))
    except (ValueError, TypeError, AttributeError, RecursionError):
        raise SettingsError(
            f"{path}: not a character card; export the character from SillyTavern as PNG or JSON"
        ) from None


def depth_of(value: Any) -> int:
    """A note's depth, which other editors may write as "2" or 2.0."""
    try:
        depth = int(value)
    except (TypeError, ValueError, OverflowError):
        return DEFAULT_DEPTH
    return depth if 0 <= depth <= _GREATEST_DEPTH else DEFAULT_DEPTH


def _embedded_json(png: bytes) -> bytes:
    texts = dict(_text_chunks(png))
    return base64.b64decode(texts.get(b"ccv3") or texts.get(b"chara", b""))


def _text_chunks(png: bytes) -> Iterator[tuple[bytes, bytes]]:
    start = len(_PNG_SIGNATURE) + _CHUNK_HEADER.size
    while start <= len(png):
        length, kind = _CHUNK_HEADER.unpack_from(png, start - _CHUNK_HEADER.size)
        if kind == b"tEXt":
            keyword, _, text = png[start : start + length].partition(b"\0")
            yield keyword.lower(), text
        start += length + _CHECKSUM_BYTES + _CHUNK_HEADER.size


def _card(card: dict[str, Any]) -> Card:
    card = card.get("data") or card  # Version 1 has its fields at the top.
    if card.keys().isdisjoint(_FIELDS):
        raise ValueError("none of a card's fields")
    note = (card.get("extensions") or {}).get("depth_prompt") or {}
    lore = (card.get("character_book") or {}).get("entries") or []
    always = [entry.get("content") for entry in lore if entry.get("constant") and entry.get("enabled", True)]
    name = card.get("name") or ""
    return Card(
        text=_as_sent([*map(card.get, _FIELDS), note.get("prompt"), *always], name),
        moving_text=_as_sent([note.get("prompt"), card.get("post_history_instructions")], name).strip(),
        moving_depth=depth_of(note.get("depth")) if note.get("prompt") else 0,
    )


def _as_sent(texts: list[Any], name: str) -> str:
    text = whole_characters("\n".join(filter(None, texts)))
    return as_sent(Message("system", text), "", whole_characters(name)).text
