"""Read new messages: each one's story and size, a volume at a time, on any core or from the cache."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import chain
from typing import Any, NamedTuple

from chatcompact.chat import Message, Role
from chatcompact.memory.chapters import Passage
from chatcompact.memory.volumes import VOLUME_MESSAGES, volumes
from chatcompact.pipeline.cores import Cores
from chatcompact.pipeline.identity import Fingerprints, fingerprint
from chatcompact.pipeline.manifests import ChatCache
from chatcompact.text import clues, markup
from chatcompact.text.markup import NO_TAGS, Story, Tags, story_of
from chatcompact.tokens import MESSAGE_OVERHEAD_TOKENS, Count, Tokenizer

_LOOK_BACK_MESSAGES = 19  # For the reply before, whose status block a reply may repeat.

_Turns = Sequence[tuple[Role, str]]


class Reading(NamedTuple):
    passage: Passage
    tokens: int
    fingerprint: int
    clues: clues.Clues | None  # Left until they are wanted, unless there is a whole volume to read.


def readings(
    messages: Sequence[Message], start: int, tags: Tags, tokenizer: Tokenizer, cache: ChatCache, cores: Cores
) -> Iterator[Reading]:
    """Of the messages from `start` on."""
    turns, texts = {}, {}
    for volume in volumes(start, len(messages)):
        own = messages[volume.start : volume.stop]
        turns[volume] = _turns(messages[max(0, volume.start - _LOOK_BACK_MESSAGES) : volume.start]), _turns(own)
        texts[volume] = [message.content + message.beside for message in own]
    name = f"stories {markup.VERSION} {clues.VERSION} {sorted(tags.drop)} {sorted(tags.keep)}"
    stories = cache.volume_results(name, partial(_stories, tags), turns, cores.hand_off)
    # Counting stays in this process, which needs the vocabulary anyway, while the others read.
    counts = cache.volume_results(f"counts {tokenizer.name}", partial(_counts, tokenizer.count), texts)
    sizes = list(chain.from_iterable(counts))
    for message, story, size in zip(messages[start:], chain.from_iterable(stories), sizes, strict=True):
        text, status, mark, found = story
        passage = Passage(message.speaker, message.role, message.text if text is None else text, status)
        yield Reading(passage, size + message.media_tokens + MESSAGE_OVERHEAD_TOKENS, int(mark, 16), found)


def fingerprints_of(messages: Sequence[Message]) -> Fingerprints:
    turns, fingerprints = _turns(messages), Fingerprints()
    for index, message in enumerate(messages):
        fingerprints.append(message.role, fingerprint(_story(turns, index, NO_TAGS).text))
    return fingerprints


def _turns(messages: Sequence[Message]) -> _Turns:
    return [(message.role, message.text) for message in messages]


def _stories(tags: Tags, volume: tuple[_Turns, _Turns]) -> list[tuple[Any, ...]]:
    """As they are stored. Most messages are all story, and their text is not stored again."""
    before, own = volume
    turns = [*before, *own]
    stories = []
    for index, (_, written) in enumerate(own, len(before)):
        text, status = _story(turns, index, tags)
        untagged = text if tags == NO_TAGS else _story(turns, index, NO_TAGS).text  # No setting makes it another chat.
        found = clues.clues_in(text) if len(own) == VOLUME_MESSAGES else None
        stories.append((None if text == written else text, status, f"{fingerprint(untagged):x}", found))
    return stories


def _story(turns: _Turns, index: int, tags: Tags) -> Story:
    role, text = turns[index]
    previous = ""
    for earlier_role, earlier_text in reversed(turns[max(0, index - _LOOK_BACK_MESSAGES) : index]):
        if earlier_role == "assistant":
            previous = earlier_text
            break
    return story_of(text, generated=role == "assistant", previous=previous, tags=tags)


def _counts(count: Count, texts: Sequence[str]) -> list[int]:
    return list(map(count, texts))
