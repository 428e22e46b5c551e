"""From the bytes of a chat file to its JSON objects, one at a time, so that a large export is never held whole.

What the objects mean is left to `sillytavern` and `openai`.
"""

import codecs
import json
import re
from collections.abc import Iterator
from functools import partial
from typing import Any, BinaryIO

import orjson

from chatcompact.chat import whole_characters
from chatcompact.errors import ChatError

Row = dict[str, Any]

MAX_FILE_BYTES = 1024 * 2**20
MAX_LINE_BYTES = 128 * 2**20
HOW_TO_EXPORT = (
    'in SillyTavern, open "Manage chat files" and export as JSONL; '
    "a chat from another app can be imported there first, which converts it"
)
_JSON_START = re.compile(rb"\s*+(?:\{|\[\s*+(?:[\[{\]\"]|$))")  # Not "[GM] Orrin: ...", which is a .txt export.


def read_rows(file: BinaryIO, name: str, warnings: list[str]) -> Iterator[tuple[str, Row]]:
    """Yield each object with its place, such as "chat.jsonl, line 3". Takes JSON Lines or one JSON document."""
    lines = _lines(file, name)
    for count, (place, line) in enumerate(lines):
        value, unfinished = None, False
        try:
            value = parse_json(line)
        except UnicodeDecodeError as error:
            if count == 0 or error.reason != "unexpected end of data":
                raise _not_utf8(place) from None
            unfinished = True
        except json.JSONDecodeError as error:
            unfinished = _is_unfinished(error)
        except ValueError:
            pass
        if count == 0 and value is None and not _JSON_START.match(line):
            raise ChatError(f"{place}: not a JSON chat, and a .txt export has no roles; {HOW_TO_EXPORT}")
        if count == 0 and not (isinstance(value, dict) and _listed_in(value) is None):
            yield from _document(b"".join([line, *(line for _, line in lines)]), name, place)
        elif isinstance(value, dict):
            yield place, value
        elif unfinished and line.lstrip().startswith(b"{") and next(lines, None) is None:
            warnings.append(f"{place}: the last line is cut off, and was left out")
        else:
            raise ChatError(f"{place}: not a whole JSON object; mend or remove the line")


def _lines(file: BinaryIO, name: str) -> Iterator[tuple[str, bytes]]:
    total = 0
    for number, line in enumerate(iter(partial(file.readline, MAX_LINE_BYTES + 1), b""), 1):
        place = f"{name}, line {number}"
        total += len(line)
        if len(line) > MAX_LINE_BYTES or total > MAX_FILE_BYTES:
            raise ChatError(f"{place}: over the limit of {MAX_LINE_BYTES >> 20} MiB a line or 1 GiB a file")
        if number == 1 and b"\0" in line[:8]:
            raise _not_utf8(place)
        content = line.removeprefix(codecs.BOM_UTF8)
        if content and not content.isspace():
            yield place, content


def parse_json(data: bytes) -> Any:
    try:
        return orjson.loads(data)
    except orjson.JSONDecodeError:  # orjson refuses half an emoji, which browsers do write.
        try:
            mended = json.dumps(json.loads(data.decode()), ensure_ascii=False)
        except RecursionError:
            raise ValueError("nested too deeply") from None
        return orjson.loads(whole_characters(mended))


def _is_unfinished(error: json.JSONDecodeError) -> bool:
    """Tell a line that stops short from a whole one with a slip in it, such as a stray comma."""
    if error.msg.startswith("Unterminated string"):
        return True
    return error.msg != "Extra data" and "}" not in error.doc[error.pos :]


def _document(data: bytes, name: str, place: str) -> Iterator[tuple[str, Row]]:
    """Read an array of messages, or a request body that holds one."""
    try:
        value = parse_json(data)
    except UnicodeDecodeError:
        raise _not_utf8(name) from None
    except ValueError as error:
        raise ChatError(f"{place}: not valid JSON ({error})") from None
    rows = _listed_in(value) if isinstance(value, dict) else value
    if not isinstance(rows, list) or not all(isinstance(row, dict) for row in rows):
        raise ChatError(f"{place}: not a chat; {HOW_TO_EXPORT}")
    return ((f"{name}, item {number}", row) for number, row in enumerate(rows, 1))


def _listed_in(request: Row) -> object:
    """The messages of a request body, under the name that OpenAI's two APIs or Gemini give them."""
    for key in ("messages", "input", "contents"):
        if isinstance(request.get(key), list):
            return request[key]
    return None


def _not_utf8(place: str) -> ChatError:
    return ChatError(f"{place}: not UTF-8 text; export the chat again, or save it as UTF-8")
