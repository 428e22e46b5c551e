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
_CLOSING_TAG = re.compile(r"</[^<>\s]{1,40}>")  # Presets wrap the card in tags.
_TRANSLATED_MARKER_ENDS = ("]", "】")

_LONGEST_PREAMBLE = 200  # Messages. Each line of a card's example chats is one.
_LONGEST_GAP = 8  # Messages in other roles between two of a preset's system prompts.
_LONGEST_EXCHANGE = 12  # Messages that a preset makes up, in the user's and the model's roles.
_NOTE_DEPTH = 5  # A system message this near the end is more likely a note, which is kept in any case.
_LONGEST_ASSENT_BYTES = 300  # "Understood. I will keep to these rules."
_PROMPT_TO_ANSWER = 2  # A player seldom writes this many times as much as the reply before.


class Preamble(NamedTuple):
    length: int
    doubtful: int  # How many of its last messages may be story after all.


def find_preamble(messages: Sequence[Message]) -> Preamble:
    marked = marked_length(messages)
    if marked and messages[marked - 1].role == "system":
        return Preamble(marked, doubtful=0)
    sure = marked or _past_system_text(messages, 0)
    length = _past_system_prompts(messages, sure)
    if not marked:
        length = max(length, _past_made_up_exchange(messages, sure))
        length = _past_lone_replies(messages, length)
    return Preamble(length, doubtful=length - sure)


def marked_length(messages: Sequence[Message]) -> int:
    """How many messages the start marker closes, or 0. Example chats may open with it too, so the last one counts."""
    length = 0
    for index, message in enumerate(messages[:_LONGEST_PREAMBLE]):
        if length and index - length > _LONGEST_GAP:
            break
        if _ends_in_marker(message):
            length = _past_system_text(messages, index + 1)
    if 0 < length < len(messages) and messages[length].text == _STRICT_FILLER:
        length += 1
    return length


def _ends_in_marker(message: Message) -> bool:
    """The filler proves nothing by itself, since presets open with it as well."""
    if message.role == "system" or (message.role == "user" and message.text != _STRICT_FILLER):
        return bool(_MARKER.search(message.text[-_LONGEST_MARKER:]))
    return False


def _past_system_text(messages: Sequence[Message], start: int) -> int:
    while start < len(messages) and messages[start].role == "system":
        start += 1
    return start


def _past_system_prompts(messages: Sequence[Message], start: int) -> int:
    """System messages close behind the leading ones are the rest of a preset, or else early narration."""
    end = start
    for index in range(start, min(_LONGEST_PREAMBLE, len(messages) - _NOTE_DEPTH)):
        if index - end > _LONGEST_GAP or messages[index].role == "tool":
            break
        if messages[index].role == "system":
            end = index + 1
    return end


def _past_made_up_exchange(messages: Sequence[Message], start: int) -> int:
    """Past the prompts before the player's first message. Post-processing turns system prompts into these."""
    end, answer = start, ""
    for index in range(start, min(start + _LONGEST_EXCHANGE, len(messages) - 1)):
        message = messages[index]
        if messages[index + 1].role == "tool":
            break
        if message.role == "assistant":
            answer = message.text
            if _CLOSING_TAG.search(answer):
                end = index + 1
        elif _could_be_prompt(message.text, answer, follows_prompt=end > start):
            end, answer = index + 1, ""
        else:
            break
    return end


def _could_be_prompt(text: str, answer: str, *, follows_prompt: bool) -> bool:
    """`answer` is the reply before the text, if there is one."""
    is_assent = follows_prompt and len(answer.encode()) <= _LONGEST_ASSENT_BYTES
    has_markup = bool(_CLOSING_TAG.search(text)) or text.rstrip().endswith(_TRANSLATED_MARKER_ENDS)
    return is_assent or has_markup or len(text) >= _PROMPT_TO_ANSWER * len(answer)


def _past_lone_replies(messages: Sequence[Message], start: int) -> int:
    """Of several replies that open a history, the last is the greeting, and any other may be the card."""
    end = start
    for index in range(start, min(start + _LONGEST_EXCHANGE, len(messages) - 1)):
        if messages[index].role != "assistant" or messages[index + 1].role != "assistant":
            break
        end = index + 1
    return end
