"""The prompt for when compaction fails: the last good memory, then as many of the newest messages as fit. No I/O."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from chatcompact.chat import Message, split_passing
from chatcompact.memory.notes import Memory
from chatcompact.results import Prompt, Receipt
from chatcompact.tokens import Count, message_tokens


@dataclass(frozen=True, kw_only=True)
class LastGood:
    memory: Memory = field(default_factory=Memory)
    tokens: int = 0
    folded: int = 0
    folded_at: int = 0
    source: int = 0  # A hash of the messages that it was made from, since it must not outlive an edit.


def last_good(chat: Sequence[Message], prompt: Prompt) -> LastGood:
    story, _ = split_passing(chat)
    return LastGood(
        memory=prompt.memory,
        tokens=prompt.memory_tokens,
        folded=prompt.folded,
        folded_at=prompt.folded_at,
        source=_source(story, prompt.folded, prompt.folded_at),
    )


def fallback_prompt(chat: Sequence[Message], good: LastGood | None, budget_tokens: int, count: Count) -> Prompt:
    """Its `chat_tokens` covers the tail alone: counting the rest would be slow, and dropping it saves nothing."""
    story, passing = split_passing(chat)
    if good is None or good.source != _source(story, good.folded, good.folded_at):
        good = LastGood()
    requests = [index for index, message in enumerate(story) if message.role == "user"]
    kept = set(requests[-1:])  # However long the run of tool calls after it.
    tokens = size = good.tokens + sum(message_tokens(story[index], count) for index in kept)
    cut = len(story)
    for index in reversed(range(good.folded, len(story))):
        if index not in kept:
            size += message_tokens(story[index], count)
        if story[index].role == "tool" and index > good.folded:  # A tool's results stay with its call.
            continue
        if size > budget_tokens and cut < len(story):
            break
        cut, tokens = index, size
    return Prompt(
        memory=good.memory,
        tail={index: story[index] for index in sorted(kept.union(range(cut, len(story))))},
        passing=passing,
        tokens=tokens,
        chat_tokens=tokens,
        memory_tokens=good.tokens,
        folded=cut,
        folded_at=len(story),
        receipt=Receipt(),
    )


def _source(story: Sequence[Message], folded: int, folded_at: int) -> int:
    """Memory can run past the tail's start, but never as far as the message that caused the fold."""
    return hash(tuple((message.role, message.content) for message in story[: max(folded + 1, folded_at - 1)]))
