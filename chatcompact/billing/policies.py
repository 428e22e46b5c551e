"""What each way of handling a long chat would send at every turn. Each takes time linear in the chat's length.

Ours is played through the real `Compactor`. The others follow from message sizes alone.
"""

from bisect import bisect_left
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from itertools import accumulate
from typing import NamedTuple

from chatcompact.billing.caches import Outline, Prefix
from chatcompact.billing.calls import Call, planned_calls, summaries_needed
from chatcompact.billing.script import Script
from chatcompact.compactor import Compactor
from chatcompact.results import Prompt
from chatcompact.tokens import MESSAGE_OVERHEAD_TOKENS, Count

SUMMARY_TOKENS = 400  # Of a simulated summary: about 300 words.
INSTRUCTION_TOKENS = 100  # Of the request for one.
TUTORIAL_KEEP_MESSAGES = 5


class Step(NamedTuple):
    """One policy's prompt for one turn, and the summaries that it took."""

    outline: Outline
    tail_start: int
    memory_tokens: int = 0
    new_recall_tokens: int = 0
    folds: bool = False
    calls: tuple[Call, ...] = ()  # To a model.
    embedded_calls: int = 0
    summaries_needed: int = 0  # Whether they were made or found in the cache.


@dataclass(frozen=True)
class Policy:
    name: str
    title: str
    steps: Callable[[Script, Compactor], Iterator[Step]]
    simulated: bool = False


def _everything(script: Script, compactor: Compactor) -> Iterator[Step]:
    for turn in script.turns:
        yield Step(_outline(script, 0, turn.length), 0)


def _window(script: Script, compactor: Compactor) -> Iterator[Step]:
    for turn in script.turns:
        start = _first_that_fits(script, turn.length, compactor.limits.budget_tokens)
        yield Step(_outline(script, start, turn.length), start)


def _resummarize(script: Script, compactor: Compactor) -> Iterator[Step]:
    budget = compactor.limits.budget_tokens
    for turn in script.turns:
        if script.size(0, turn.length) <= budget:
            yield Step(_outline(script, 0, turn.length), 0)
            continue
        start, summary = _summary_and_tail(script, turn.length, budget, TUTORIAL_KEEP_MESSAGES)
        call = Call(INSTRUCTION_TOKENS + script.size(0, turn.length), summary, extends_last=True)
        outline = _outline(script, start, turn.length, summary, turn.length)
        yield Step(outline, start, summary, folds=True, calls=(call,))


def _rolling(script: Script, compactor: Compactor) -> Iterator[Step]:
    budget = compactor.limits.budget_tokens
    start = summary = written_at = 0
    for turn in script.turns:
        calls: tuple[Call, ...] = ()
        if summary + script.size(start, turn.length) > budget:
            cut, rewritten = _summary_and_tail(script, turn.length, budget, compactor.limits.keep_messages)
            cut = max(cut, start)
            calls = (Call(INSTRUCTION_TOKENS + summary + script.size(start, cut), rewritten),)
            start, summary, written_at = cut, rewritten, turn.length
        outline = _outline(script, start, turn.length, summary, written_at)
        yield Step(outline, start, summary, folds=bool(calls), calls=calls)


def _chatcompact(script: Script, compactor: Compactor) -> Iterator[Step]:
    count = cache(compactor.tokenizer.count)  # Most lines of memory outlive a fold.
    system = _preamble(script)
    asked: set[str] = set()
    folded_at = recall_tokens = 0
    for prompt in compactor.play(script.chat, [turn.length for turn in script.turns]):
        if folds := prompt.folded_at != folded_at:
            folded_at, recall_tokens = prompt.folded_at, 0
        if folds or (prompt.memory_tokens and system == _preamble(script)):  # Pins come before any fold.
            system = _with_memory(_preamble(script), prompt, count)
        # Between folds each prompt extends the last, so all of them share one key.
        whole = _end(system).then(("tail", folded_at), prompt.tokens - prompt.memory_tokens)
        calls = planned_calls(compactor, (request for key, request in prompt.work.unsent.items() if key not in asked))
        asked.update(prompt.work.unsent)
        yield Step(
            Outline(system, whole),
            prompt.folded,
            prompt.memory_tokens,
            prompt.recall_tokens - recall_tokens,
            folds and prompt.folded > 0,
            calls,
            0 if compactor.scribe.dispatcher else prompt.work.summarizer_calls,
            summaries_needed(prompt.work),
        )
        recall_tokens = prompt.recall_tokens


EVERYTHING = Policy("everything", "Send everything", _everything)
WINDOW = Policy("window", "Sliding window", _window)
RESUMMARIZE = Policy("resummarize", "Summary each turn", _resummarize, simulated=True)
ROLLING = Policy("rolling", "Rolling summary", _rolling, simulated=True)
OURS = Policy("chatcompact", "chatcompact", _chatcompact)
POLICIES = (EVERYTHING, WINDOW, RESUMMARIZE, ROLLING, OURS)


def _first_that_fits(script: Script, length: int, room_tokens: int) -> int:
    return bisect_left(script.offsets, script.offsets[length] - room_tokens, hi=length - 1)


def _summary_and_tail(script: Script, length: int, budget_tokens: int, keep_messages: int) -> tuple[int, int]:
    """Where the tail starts, and the summary's size. The newest message comes first, then the summary."""
    summary = min(SUMMARY_TOKENS, budget_tokens // 4, budget_tokens - script.size(length - 1, length))
    return max(length - keep_messages, _first_that_fits(script, length, budget_tokens - summary)), summary


def _outline(script: Script, start: int, stop: int, summary_tokens: int = 0, written_at: int = 0) -> Outline:
    """Summaries that were written at different turns share no prefix."""
    system = _preamble(script)
    if summary_tokens:
        system += (_end(system).then(("summary", written_at), summary_tokens),)
    return Outline(system, _end(system).then(("tail", start), script.size(start, stop)))


def _preamble(script: Script) -> tuple[Prefix, ...]:
    return (Prefix().then("preamble", script.preamble_tokens),) if script.preamble_tokens else ()


def _with_memory(preamble: tuple[Prefix, ...], prompt: Prompt, count: Count) -> tuple[Prefix, ...]:
    """A prefix for each line, since a fold leaves the first lines of memory alone."""
    if not prompt.memory_tokens:
        return preamble
    opening = _end(preamble).then("memory", MESSAGE_OVERHEAD_TOKENS)
    lines = prompt.messages[0]["content"].splitlines(keepends=True)
    prefixes = accumulate(lines, lambda prefix, line: prefix.then(line, count(line)), initial=opening)
    *inner, last = prefixes
    end = _end(preamble).tokens + prompt.memory_tokens  # Lines counted one by one add up a little differently.
    return (*preamble, *(prefix for prefix in inner if prefix.tokens < end), Prefix(last.key, end))


def _end(system: tuple[Prefix, ...]) -> Prefix:
    return system[-1] if system else Prefix()
