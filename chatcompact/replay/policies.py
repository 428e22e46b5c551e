"""What each way of handling a long chat would send at every turn. Each takes time linear in the chat's length.

Ours is played through the real `Compactor`. The others follow from message sizes alone.
"""

from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import accumulate
from typing import Any, Literal, NamedTuple

from chatcompact.compactor import Compactor
from chatcompact.formats.openai import message_from, to_dict
from chatcompact.providers.caches import Outline, Prefix
from chatcompact.replay.calls import Call, planned_calls, summaries_needed
from chatcompact.replay.script import Script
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
    folds: bool = False
    new_recall_tokens: int = 0
    rewritten_by: Literal["fold", "recall", ""] = ""  # What kept it from extending the last prompt.
    calls: tuple[Call, ...] = ()  # To a model.
    stored_calls: tuple[Call, ...] = ()  # Not made again, but the saving is net of what they cost.
    embedded_calls: int = 0
    summaries_needed: int = 0  # Whether they were made or found in the cache.


class _Recall(NamedTuple):
    start: int  # The message that it stands in front of.
    text: str  # The whole message.
    tokens: int  # What recall adds to it.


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
        start = _first_that_fits(script, turn.length, compactor.budget_tokens)
        yield Step(_outline(script, start, turn.length), start)


def _resummarize(script: Script, compactor: Compactor) -> Iterator[Step]:
    budget = compactor.budget_tokens
    for turn in script.turns:
        if script.size(0, turn.length) <= budget:
            yield Step(_outline(script, 0, turn.length), 0)
            continue
        start, summary = _summary_and_tail(script, turn.length, budget, TUTORIAL_KEEP_MESSAGES)
        call = Call(INSTRUCTION_TOKENS + script.size(0, turn.length), summary, extends_last=True)
        outline = _outline(script, start, turn.length, summary, turn.length)
        yield Step(outline, start, summary, folds=True, calls=(call,))


def _rolling(script: Script, compactor: Compactor) -> Iterator[Step]:
    budget = compactor.budget_tokens
    start = summary = written_at = 0
    for turn in script.turns:
        calls: tuple[Call, ...] = ()
        if summary + script.size(start, turn.length) > budget:
            cut, rewritten = _summary_and_tail(script, turn.length, budget, compactor.settings.keep)
            cut = max(cut, start)
            calls = (Call(INSTRUCTION_TOKENS + summary + script.size(start, cut), rewritten),)
            start, summary, written_at = cut, rewritten, turn.length
        outline = _outline(script, start, turn.length, summary, written_at)
        yield Step(outline, start, summary, folds=bool(calls), calls=calls)


def _chatcompact(script: Script, compactor: Compactor) -> Iterator[Step]:
    count = cache(compactor.tokenizer.count)  # Most lines of memory outlive a fold.
    plain = [to_dict(message) for message in script.chat]
    system = _preamble(script)
    asked: set[str] = set()
    summary, folded_at = "", 0
    standing: set[_Recall] = set()
    lengths = [turn.length for turn in script.turns]
    for length, prompt in zip(lengths, compactor.play(script.chat, lengths), strict=True):
        folds, new_memory = prompt.folded_at != folded_at, prompt.summary != summary
        if new_memory:
            system = _with_memory(_preamble(script), prompt, count)
        recalls = _recalls(script, prompt, length, plain, count)
        unsent, stored = prompt.receipt.unsent, prompt.receipt.stored
        yield Step(
            Outline(system, _tail(script, _end(system), prompt.folded, length, recalls)),
            prompt.folded,
            prompt.memory_tokens,
            folds=folds,
            new_recall_tokens=sum(recall.tokens for recall in recalls if recall not in standing),
            rewritten_by="fold" if folds or new_memory else "recall" if standing.difference(recalls) else "",
            calls=planned_calls(compactor, (request for key, request in unsent.items() if key not in asked)),
            stored_calls=planned_calls(compactor, (request for key, request in stored.items() if key not in asked)),
            embedded_calls=0 if compactor.endpoint else prompt.receipt.summarizer_calls,
            summaries_needed=summaries_needed(prompt.receipt),
        )
        asked.update(unsent, stored)
        summary, folded_at, standing = prompt.summary, prompt.folded_at, set(recalls)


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
    if script.carried_tokens:
        system += (_end(system).then("carried", script.carried_tokens),)
    if summary_tokens:
        system += (_end(system).then(("summary", written_at), summary_tokens),)
    return Outline(system, _tail(script, _end(system), start, stop))


def _recalls(
    script: Script, prompt: Prompt, length: int, plain: Sequence[dict[str, Any]], count: Count
) -> list[_Recall]:
    """Read from the prompt itself: the messages of its tail that are not as they were written."""
    tail = enumerate(prompt.messages[prompt.folded - length :], prompt.folded)
    texts = {index: message_from(item, index).text for index, item in tail if item != plain[index]}
    return [
        _Recall(index, text, count(text) + MESSAGE_OVERHEAD_TOKENS - script.size(index, index + 1))
        for index, text in texts.items()
    ]


def _tail(script: Script, system: Prefix, start: int, stop: int, recalls: Sequence[_Recall] = ()) -> tuple[Prefix, ...]:
    """Messages as they were written can only be added to, so a run of them has one key. Each recall starts a run."""
    starts = [_Recall(start, "", 0), *recalls]
    stops = [*(recall.start for recall in recalls), stop]
    prefixes = [system]
    for first, end in zip(starts, stops, strict=True):
        prefixes.append(prefixes[-1].then(first, first.tokens + script.size(first.start, end)))
    return tuple(prefixes[1:])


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
