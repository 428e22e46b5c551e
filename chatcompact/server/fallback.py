"""The prompt for when compaction fails: the last good memory, then as many of the newest messages as fit. No I/O."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from chatcompact.chat import Message, split_passing
from chatcompact.errors import BudgetTooSmall
from chatcompact.memory.notes import Memory
from chatcompact.results import Prompt, Receipt
from chatcompact.tokens import MESSAGE_OVERHEAD_TOKENS, Count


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


def fallback_prompt(chat: Sequence[Message], memory: LastGood | None, budget_tokens: int, count: Count) -> Prompt:
    """Its `chat_tokens` covers the tail alone: counting the rest would be slow, and dropping it saves nothing."""
    story, asides = split_passing(chat)
    if memory is None or memory.source != _source(story, memory.folded, memory.folded_at):
        memory = LastGood()
    cut, tokens, size = len(story), memory.tokens, memory.tokens
    for index in reversed(range(memory.folded, len(story))):
        size += count(story[index].content) + MESSAGE_OVERHEAD_TOKENS
        if story[index].role == "tool" and index > memory.folded:  # A tool's results stay with its call.
            continue
        if size <= budget_tokens:
            cut, tokens = index, size
        elif cut < len(story):
            break
        elif memory.tokens:
            return fallback_prompt(chat, None, budget_tokens, count)
        else:
            raise BudgetTooSmall(size, budget_tokens)
    return Prompt(
        memory=memory.memory,
        tail=dict(enumerate(story[cut:], cut)),
        passing=asides,
        tokens=tokens,
        chat_tokens=tokens,
        memory_tokens=memory.tokens,
        folded=cut,
        folded_at=len(story),
        receipt=Receipt(),
    )


def _source(story: Sequence[Message], folded: int, folded_at: int) -> int:
    """Memory can run past the tail's start, but never as far as the message that caused the fold."""
    return hash(tuple((message.role, message.content) for message in story[: max(folded + 1, folded_at - 1)]))
