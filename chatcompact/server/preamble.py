"""Find where a request's preamble (card, preset, lore, examples) ends and its history starts. No I/O.

SillyTavern's start marker settles it. Without one, a preset's prompts may be in any role, so whatever could be one of
them is taken as preamble: that costs a few tokens, where the opposite mistake would summarise the card.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

from chatcompact.chat import Message

_MARKER = re.compile(r"\[Start a new (group )?chat\b[^\]\n]{0,500}\]\s*\Z", re.IGNORECASE)
_LONGEST_MARKER = 600
_STRICT_FILLER = "[Start a new chat]"  # Strict post-processing's user message, there only to come before a reply.

_LONGEST_PREAMBLE = 200  # Messages. Each line of a card's example chats is one.
_LONGEST_GAP = 8  # Messages in other roles between two of a preset's system prompts.
_NOTE_DEPTH = 5  # A system message this near the end is more likely a note, which is kept in any case.
_USER_PROMPTS_WITHIN = 8  # Messages.
_PROMPT_TO_ANSWER = 2  # A preset's made-up answer ("Understood.") is this many times shorter than the prompt after it.


class Preamble(NamedTuple):
    length: int
    doubtful: int  # How many of its last messages may be story after all.


def find_preamble(messages: Sequence[Message]) -> Preamble:
    for length, message in enumerate(messages[:_LONGEST_PREAMBLE], 1):
        if message.role != "assistant" and _MARKER.search(message.text[-_LONGEST_MARKER:]):
            length = _past_system_text(messages, length)
            if length < len(messages) and messages[length].text == _STRICT_FILLER:
                length += 1
            return Preamble(length, doubtful=0)
    sure = _past_system_text(messages, 0)
    length = max(_past_system_prompts(messages, sure), _past_user_prompts(messages, sure))
    return Preamble(length, doubtful=length - sure)


def _past_system_text(messages: Sequence[Message], start: int) -> int:
    while start < len(messages) and messages[start].role == "system":
        start += 1
    return start


def _past_system_prompts(messages: Sequence[Message], start: int) -> int:
    """System messages close behind the leading ones are the rest of a preset, or else early narration."""
    end = start
    for index in range(start, min(_LONGEST_PREAMBLE, len(messages) - _NOTE_DEPTH)):
        if index - end > _LONGEST_GAP:
            break
        if messages[index].role == "system":
            end = index + 1
    return end


def _past_user_prompts(messages: Sequence[Message], start: int) -> int:
    """Post-processing turns system prompts into user messages. A player's own follow a reply, and are seldom longer."""
    end = start
    for index in range(start, min(start + _USER_PROMPTS_WITHIN, len(messages) - 1)):
        message = messages[index]
        if message.role == "tool":
            break
        follows_reply = index > start and messages[index - 1].role == "assistant"
        answer = messages[index - 1].text if follows_reply else ""
        if message.role == "user" and len(message.text) >= _PROMPT_TO_ANSWER * len(answer):
            end = index + 1
    return end
