"""Requests and replies as JSON lines. Each request gets a thread, so that no send waits behind a slow one.

{"id": 7, "action": "compact", "body": {...}}   ->   {"id": 7, "result": ...} or {"id": 7, "error": "..."}
"""

import logging
import threading
from collections.abc import Callable
from typing import Any, BinaryIO

import orjson

from chatcompact.chat import whole_characters
from chatcompact.errors import ChatCompactError, without_chat_text
from chatcompact.formats.rows import parse_json

Json = dict[str, Any]

_log = logging.getLogger(__name__)


def answer_lines(answer: Callable[[str, Json], object], requests: BinaryIO, replies: BinaryIO) -> None:
    """Return when `requests` ends, which it does however the plugin's process dies."""
    writing = threading.Lock()

    def reply_to(request: Json) -> None:
        try:
            line = _line(request, result=answer(request["action"], request["body"]))
        except Exception as error:  # A bug must cost one request, not the player's evening.
            line = _line(request, error=reported(error))
        with writing:
            replies.write(line)
            replies.flush()

    for line in requests:
        threading.Thread(target=reply_to, args=(parse_json(line),), daemon=True).start()


def reported(error: Exception) -> str:
    """What to tell the player. A bug is also logged, which SillyTavern's console shows."""
    if isinstance(error, ChatCompactError | OSError):
        return whole_characters(str(error))
    _log.error("a request failed: %s", without_chat_text(error))
    return f"unexpected {type(error).__name__}; see SillyTavern's console"


def _line(request: Json, **outcome: object) -> bytes:
    return orjson.dumps({"id": request["id"], **outcome}, option=orjson.OPT_APPEND_NEWLINE)
