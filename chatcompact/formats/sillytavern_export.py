"""Write a chat that SillyTavern imports, and then sends as memory and tail with no extension.

Each writer starts from the rows as they were before any earlier compaction, and passes on every field it does not own.
Memory goes in `script_injects`, the storage behind /inject, which SillyTavern keeps when it drops old messages.
"""

import uuid
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain
from zlib import crc32

from chatcompact.chat import Carried, Chat, Message
from chatcompact.errors import ChatError
from chatcompact.formats.bookkeeping import (
    KEY,
    carried_fields,
    is_cut,
    messages_checksum,
    object_at,
    restored,
    with_hidden,
)
from chatcompact.formats.macros import inert
from chatcompact.formats.rows import Row
from chatcompact.formats.sillytavern import is_header
from chatcompact.memory.rendering import memory_text
from chatcompact.results import Prompt

DEFAULT_CONTEXT_TOKENS = 4095  # SillyTavern's own default.

_INJECT = {"position": 0, "depth": 4, "scan": False, "role": 0, "filter": None}  # System text after the main prompt.
_ABOUT_OLD_MESSAGES = ("main_chat", "lastInContextMessageId", "timedWorldInfo")


class ChatFile:
    """A chat's rows, which can be gone through once."""

    def __init__(self, rows: Iterator[Row], chat: Chat) -> None:
        first: Row = next(rows, {"chat_metadata": {}})
        if "mes" not in first and not is_header(first):
            raise ChatError("only a SillyTavern chat can be written back as one; use --format openai")
        # Without a header, SillyTavern would take the first message for one.
        self._header = first if is_header(first) else {"user_name": "unused", "character_name": "unused"}
        self._numbered = enumerate(rows if is_header(first) else chain([first], rows))
        self._rows = ((position, restored(row)) for position, row in self._numbered if not is_cut(row))
        self._chat = chat
        self._metadata = object_at(self._header, "chat_metadata")

    @property
    def was_compacted(self) -> bool:
        return KEY in self._metadata

    @property
    def memory_was_changed(self) -> bool:
        """Whether the memory that we wrote has since been rewritten in SillyTavern."""
        memory = object_at(self._metadata, "script_injects", KEY).get("value")
        return isinstance(memory, str) and crc32(memory.encode()) != object_at(self._metadata, KEY).get("checksum")

    def renumbered(self) -> Chat:
        """The chat with its messages numbered as they will be once our old comment is gone. It uses up the rows."""
        comments = [position for position, row in self._numbered if is_cut(row)] if self.was_compacted else []
        if not comments:
            return self._chat
        messages = (each._replace(position=each.position - bisect_left(comments, each.position)) for each in self._chat)
        return replace(self._chat, messages=tuple(messages))

    def compacted(self, prompt: Prompt) -> Iterator[Row]:
        """Every row, with the folded messages hidden."""
        yield self._header_with(self._metadata, prompt.summary, prompt.carried, self._chat)
        story = {message.position for message in self._chat}
        cut = self._cut(prompt)
        for position, row in self._rows:
            if position == cut and prompt.folded:
                yield _comment(row, f"The {prompt.folded:,} messages above are hidden, and summarised in memory.")
            yield with_hidden(row, position < cut) if position in story else row

    def fresh(self, prompt: Prompt) -> Iterator[Row]:
        """The tail alone, with the memory that stands for the rest."""
        metadata = {key: value for key, value in self._metadata.items() if key not in _ABOUT_OLD_MESSAGES}
        # In a chat that is not tainted, SillyTavern may replace the first message with the card's greeting.
        yield self._header_with(metadata | {"tainted": True}, prompt.summary, prompt.carried, prompt.tail.values())
        story = {message.position for message in self._chat}
        cut = self._cut(prompt)
        for position, row in self._rows:
            if position == cut and prompt.summary:
                yield _comment(row, "This chat continues an earlier one, which is summarised in memory.")
            if position >= cut:
                yield row | {"is_system": False} if row.get("is_system") and position in story else row

    def undone(self, prompt: Prompt) -> Iterator[Row]:
        """The rows as they were. What the chat carries stays, since nothing else may hold it."""
        summary = prompt.summary if prompt.memory.carried else ""
        yield self._header_with(self._metadata, summary, prompt.carried, self._chat)
        yield from (row for _, row in self._rows)

    def _cut(self, prompt: Prompt) -> int:
        return self._chat[prompt.folded].position if prompt.folded else 0

    def _header_with(self, metadata: Row, summary: str, carried: Carried, messages: Iterable[Message]) -> Row:
        injects = {key: value for key, value in object_at(metadata, "script_injects").items() if key != KEY}
        metadata = {key: value for key, value in metadata.items() if key not in (KEY, "script_injects")}
        # With the old value, a copy that is open in SillyTavern could overwrite this one unnoticed.
        metadata["integrity"] = str(uuid.uuid4())
        notes: Row = {"carried": carried_fields(carried)} if carried != Carried() else {}
        memory = inert(memory_text(summary))
        if memory:
            injects[KEY] = {"value": memory, **_INJECT}
            notes["checksum"] = crc32(memory.encode())
        if injects:
            metadata["script_injects"] = injects
        if notes:
            metadata[KEY] = notes | {"messages": messages_checksum(messages)}
        return self._header | {"chat_metadata": metadata}


def _comment(next_row: Row, text: str) -> Row:
    """Shown in the chat and never sent, like one made with /comment."""
    return {
        "name": "chatcompact",
        "is_user": False,
        "is_system": True,
        "send_date": next_row.get("send_date", ""),
        "mes": f"{text} Type /listinjects to read it.",
        "force_avatar": "img/quill.png",
        "extra": {"type": "comment"},
        KEY: {"cut": True},
    }
