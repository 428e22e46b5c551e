"""Turn a client's request body into the one for the provider. Only `messages` changes, and it always fits."""

import json
import logging
import traceback
from dataclasses import dataclass
from typing import Any

import orjson

from chatcompact.chat import Message
from chatcompact.compactor import Compactor
from chatcompact.errors import ChatCompactError, ChatError
from chatcompact.results import Prompt
from chatcompact.server.fallback import fallback_prompt, last_good
from chatcompact.server.following import Followed, Follower
from chatcompact.server.history import read, split_request

_LONGEST_MODEL_NAME = 100

_log = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class Rewritten:
    body: bytes
    model: str  # Safe to log.
    prompt: Prompt
    fell_back: bool
    faults: list[str]


class Rewriter:
    """Thread-safe."""

    def __init__(self, compactor: Compactor) -> None:
        self._compactor = compactor
        self._follower = Follower()

    def rewrite(self, body: bytes) -> Rewritten:
        """Raises ChatError if this is no chat request, or if its newest message alone is over the budget."""
        fields = _parsed(body)
        request = split_request(fields["messages"])
        sighting = self._follower.see(request)
        for warning in sighting.warnings:
            _log.warning("%s", warning)
        reading = read(request, sighting.skeleton)
        prompt, fell_back = self._prompt(reading.chat, sighting.chat)
        if (messages := reading.sent(prompt)) != fields["messages"]:
            body = json.dumps(fields | {"messages": messages}).encode()  # Not orjson, which refuses half an emoji.
        model = "".join(filter(str.isprintable, str(fields.get("model") or "")[:_LONGEST_MODEL_NAME])) or "unnamed"
        return Rewritten(body=body, model=model, prompt=prompt, fell_back=fell_back, faults=sighting.faults)

    def _prompt(self, chat: list[Message], followed: Followed) -> tuple[Prompt, bool]:
        compactor = self._compactor
        try:
            prompt = compactor.compact(chat)
        except ChatError:
            raise
        except Exception as error:  # Even a bug of ours must not end the chat, or send all of it.
            _log.error("compaction failed, so the last good memory stands in: %s", without_chat_text(error))
            budget_tokens = compactor.budget_tokens
            return fallback_prompt(chat, followed.last_good, budget_tokens, compactor.tokenizer.count), True
        for notice in sorted(set(prompt.receipt.notices) - followed.warned):  # It holds an id, and no text.
            _log.warning("%s", notice)
            followed.warned.add(notice)
        followed.last_good = last_good(chat, prompt)
        return prompt, False


def _parsed(body: bytes) -> dict[str, Any]:
    try:
        try:
            fields = orjson.loads(body)
        except orjson.JSONDecodeError:  # Browsers do send half an emoji.
            fields = json.loads(body)
    except (ValueError, RecursionError):
        raise ChatError("the request is not valid JSON") from None
    if not isinstance(fields, dict) or not isinstance(fields.get("messages"), list):
        raise ChatError('the request needs a list of "messages"')
    return fields


def without_chat_text(error: BaseException) -> str:
    """A bug's own message may quote the chat, so only its type and frames are shown."""
    if isinstance(error, ChatCompactError):
        return str(error)
    return f"{type(error).__name__}\n{''.join(traceback.format_tb(error.__traceback__))}".rstrip()
