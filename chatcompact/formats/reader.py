"""Open a chat file and tell which format it is in. The file is only ever read."""

import os
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import BinaryIO

import orjson

from chatcompact.chat import Chat, Message
from chatcompact.errors import ChatError
from chatcompact.formats.openai import each_message, with_calls_whole, with_marked_preamble
from chatcompact.formats.rows import HOW_TO_EXPORT, MAX_FILE_BYTES, Row, read_rows
from chatcompact.formats.sillytavern import chat_from_rows, is_header


def read_chat(path: str | os.PathLike[str], *, include_hidden: bool = False) -> Chat:
    """Read a SillyTavern export, or OpenAI-style messages as JSON or JSON Lines."""
    path = Path(path)
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise ChatError(f"{path}: over the limit of 1 GiB a file")
        with path.open("rb") as file:
            return replace(parse_chat(file, str(path), include_hidden=include_hidden), path=path.resolve())
    except OSError as error:
        raise ChatError(f"{path}: {error.strerror}") from error


def parse_chat(file: BinaryIO, name: str, *, include_hidden: bool = False) -> Chat:
    warnings: list[str] = []
    rest = read_rows(file, name, warnings)
    first = next(rest, None)
    if first is None:
        return Chat(())
    place, row = first
    rows = chain([first], rest)
    if "mes" in row or is_header(row):
        chat = chat_from_rows(rows, include_hidden=include_hidden)
    elif "role" in row:
        chat = _chat_from_items(list(rows))
    else:
        raise ChatError(f"{place}: not a SillyTavern or OpenAI-style chat; {HOW_TO_EXPORT}")
    return replace(chat, warnings=tuple(warnings))


def _chat_from_items(rows: list[tuple[str, Row]]) -> Chat:
    messages: list[Message] = []
    try:
        for message in each_message(row for _, row in rows):
            orjson.dumps([[message.original]])  # Unknown fields go back out, and orjson reads deeper than it writes.
            messages.append(message)
    except (ChatError, orjson.JSONEncodeError) as error:
        place, _ = rows[len(messages)]
        cause = error if isinstance(error, ChatError) else "a field is nested too deeply"
        raise ChatError(f"{place}: {cause}") from None
    return Chat(tuple(with_calls_whole(with_marked_preamble(messages))))
