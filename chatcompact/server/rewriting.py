"""Turn a client's request body into the one for the provider. Only `messages` changes."""

import json
import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import orjson

from chatcompact.chat import Message, Passing, split_passing
from chatcompact.errors import ChatError, without_chat_text
from chatcompact.formats.openai import each_message, with_calls_whole
from chatcompact.formats.preamble import find_preamble
from chatcompact.providers.breakpoints import is_marked
from chatcompact.results import Prompt
from chatcompact.server.callers import Caller, Compactors
from chatcompact.server.fallback import fallback_prompt, last_good
from chatcompact.server.faults import Checkup
from chatcompact.server.following import Follower, KnownChat
from chatcompact.server.passing import with_passing
from chatcompact.server.speakers import with_names

_LONGEST_MODEL_NAME = 100

_log = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class Rewritten:
    body: bytes
    caller: Caller
    prompt: Prompt
    fell_back: bool
    faults: list[str]
    has_prefill: bool  # It asks, in DeepSeek's way, for a reply to be continued.

    @property
    def model(self) -> str:
        return self.caller.model or "unnamed"


class Rewriter:
    """Thread-safe."""

    def __init__(self, compactors: Compactors) -> None:
        self._compactors = compactors
        self._follower = Follower()

    def rewrite(self, body: bytes, key: str = "") -> Rewritten:
        """`key` is the one that the request will carry upstream. Raises ChatError if this is no chat request."""
        fields = _parsed(body)
        items = fields["messages"]
        messages = list(each_message(items, lenient=True))
        length, doubtful = find_preamble(with_calls_whole(messages))
        preamble, history = messages[:length], messages[length:]
        sighting = self._follower.see(preamble, history)
        history = with_names(preamble, with_passing(history, sighting.trace))
        chat = _chat(preamble, with_calls_whole(history))

        caller = Caller(_model_name(fields), key)
        prompt, fell_back = self._prompt(chat, caller, sighting.chat)
        prompt = replace(prompt, passing=_passing(chat, prompt), chat_model="" if is_marked(fields) else caller.model)
        if prompt.messages != items:
            body = json.dumps(fields | {"messages": prompt.messages}).encode()  # orjson refuses half an emoji.

        checkup = Checkup(sighting, preamble[length - doubtful :], prompt, caller.model, self._compactors.shared)
        faults = checkup.faults()
        for fault in _unreported(sighting.chat, faults):
            _log.warning("%s", checkup.warning(fault))
        for notice in _unreported(sighting.chat, prompt.receipt.notices):
            _log.warning("%s", notice)
        has_prefill = bool(items) and items[-1].get("prefix") is True
        return Rewritten(
            body=body, caller=caller, prompt=prompt, fell_back=fell_back, faults=faults, has_prefill=has_prefill
        )

    def _prompt(self, chat: list[Message], caller: Caller, known: KnownChat) -> tuple[Prompt, bool]:
        try:
            prompt = self._compactors.of(caller).compact(chat, overflow=True)
        except ChatError:
            raise
        except Exception as error:  # Even a bug of ours must not end the chat, or send all of it.
            _log.error("compaction failed, so the last good memory stands in: %s", without_chat_text(error))
            shared = self._compactors.shared
            return fallback_prompt(chat, known.last_good, shared.budget_tokens, shared.tokenizer.count), True
        known.last_good = last_good(chat, prompt)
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


def _model_name(fields: dict[str, Any]) -> str:
    """Safe to log."""
    return "".join(filter(str.isprintable, str(fields.get("model") or "")[:_LONGEST_MODEL_NAME]))


def _chat(preamble: Sequence[Message], history: Sequence[Message]) -> list[Message]:
    """Only the story is numbered, so that no number changes when the preamble grows or a note moves past it."""
    chat = [message._replace(passing=True) for message in preamble]
    number = 0
    for message in history:
        chat.append(message._replace(position=number))
        if not message.passing:
            number += 1
    return chat


def _passing(chat: Sequence[Message], prompt: Prompt) -> list[Passing]:
    """The prompt's passing messages, and any text that was glued onto a message that is now folded."""
    passing = list(prompt.passing)
    story, _ = split_passing(chat)
    for index, message in enumerate(story[: prompt.folded]):
        if message.glued and index not in prompt.tail:
            passing.append(Passing(max(1, index), Message("user", message.glued, passing=True)))
    return sorted(passing, key=lambda each: each.place)


def _unreported(chat: KnownChat, warnings: Sequence[str]) -> list[str]:
    """Each is given once a chat."""
    new = [warning for warning in dict.fromkeys(warnings) if warning not in chat.warned]
    chat.warned.update(new)
    return new
