"""From a request's messages to a chat that the `Compactor` takes, and from its prompt back to a request. No I/O."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise, takewhile
from typing import Any

from chatcompact.chat import Message
from chatcompact.formats.openai import message_from, to_dict
from chatcompact.results import Prompt
from chatcompact.server.asides import BREAK, Skeleton, marked

Item = dict[str, Any]

_START = re.compile(r"\[Start a new (group )?chat\b[^\]\n]{0,500}\]\s*\Z", re.IGNORECASE)
_LONGEST_PREAMBLE = 200  # Messages. Each line of a card's example chats is one.
_STRICT_FILLER = "[Start a new chat]"  # Strict post-processing's user message, there only to come before a reply.
_SPEAKER = re.compile(r"([^\n:]{1,60}): ")


@dataclass(frozen=True)
class ClientRequest:
    preamble: list[Message]  # Card, lore and examples, in whatever roles.
    history: list[Message]


@dataclass(frozen=True, kw_only=True)
class Reading:
    preamble: list[Message]
    history: list[Message]  # Asides are passing, and the story is numbered without them.
    glued: dict[int, str]  # The asides that are inside a message of the story, by its number.

    @property
    def chat(self) -> list[Message]:
        """Memory joins the leading system text, so the rest of the preamble is put back by `sent`."""
        return [*(message._replace(passing=True) for message in _system_text(self.preamble)), *self.history]

    def sent(self, prompt: Prompt) -> list[Item]:
        """The prompt with the rest of the preamble, and with any aside whose message was folded."""
        system_length = len(_system_text(self.preamble))
        start, folded = system_length or int(bool(prompt.summary)), prompt.folded
        rest, tail = [to_dict(message) for message in self.preamble[system_length:]], prompt.messages[start:]
        if folded and rest and rest[-1].get("content") == _STRICT_FILLER and tail[0]["role"] == "user":
            rest.pop()
        if stranded := BREAK.join(text for number, text in sorted(self.glued.items()) if number < folded):
            if tail[0]["role"] == "user":
                tail[0] = to_dict(message_from(tail[0], 0), before=stranded + BREAK)
            elif rest and rest[-1]["role"] == "user":
                rest[-1] = to_dict(self.preamble[-1], after=BREAK + stranded)
            else:
                tail.insert(0, {"role": "user", "content": stranded})
        return [*prompt.messages[:start], *rest, *tail]


def split_request(items: Sequence[Mapping[str, Any]]) -> ClientRequest:
    """The preamble runs to SillyTavern's "[Start a new Chat]", or to the end of the leading system text."""
    messages = [message_from(item, position) for position, item in enumerate(items)]
    length = len(_system_text(messages))
    for count, message in enumerate(messages[:_LONGEST_PREAMBLE], 1):
        if message.role != "assistant" and _START.search(message.text[-600:]):
            length = count + len(_system_text(messages[count:]))
            length += length < len(messages) and messages[length].text == _STRICT_FILLER
            break
    return ClientRequest(messages[:length], messages[length:])


def read(request: ClientRequest, skeleton: Skeleton) -> Reading:
    history, glued = marked(request.history, skeleton)
    if skeleton.asides and all(one.role != other.role for one, other in pairwise(request.preamble + request.history)):
        _rejoin(history)
    in_group = any("[Start a new group chat" in message.text for message in request.preamble)
    numbers: dict[int, int] = {}
    for index, message in enumerate(history):
        if not message.passing:
            # A message's number must not change when the preamble grows or an aside moves past it.
            numbers[index] = number = len(numbers)
            history[index] = (_named(message) if in_group else message)._replace(position=number)
    glued = {numbers[index]: text for index, text in glued.items() if index in numbers}
    return Reading(preamble=request.preamble, history=history, glued=glued)


def _system_text(messages: Sequence[Message]) -> list[Message]:
    return list(takewhile(lambda message: message.role == "system", messages))


def _rejoin(history: list[Message]) -> None:
    """The client joins neighbours of one role, so two replies that an aside parts are one message once it moves on."""
    for index in reversed(range(len(history) - 2)):
        first, aside, second = history[index : index + 3]
        if aside.passing and first.role == second.role == "assistant":
            history[index] = first._replace(text=first.text + BREAK + second.text)
            history[index + 2] = second._replace(passing=True)


def _named(message: Message) -> Message:
    if message.role == "assistant" and not message.name and (label := _SPEAKER.match(message.text)):
        return message._replace(name=label[1], text=message.text[label.end() :], labelled=True)
    return message
