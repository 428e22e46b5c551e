"""What each way of handling a long chat would send at every turn. Each takes time linear in the chat's length.

Ours is played through the real `Compactor`. The others follow from message sizes alone.
"""

from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

from chatcompact.compactor import Compactor
from chatcompact.replay.ours import our_steps
from chatcompact.replay.script import Script
from chatcompact.replay.steps import Block, Call, Step

SUMMARY_TOKENS = 400  # Of a simulated summary: about 300 words.
_INSTRUCTIONS = Block("instructions", 100)  # Of the request for one.
_TUTORIAL_KEEP_MESSAGES = 5


@dataclass(frozen=True)
class Policy:
    name: str
    title: str
    steps: Callable[[Script, Compactor], Iterable[Step]]
    simulated: bool = False


def _everything(script: Script, compactor: Compactor) -> Iterator[Step]:
    step = Step(0, _carried(script))
    return (step for _ in script.turns)


def _window(script: Script, compactor: Compactor) -> Iterator[Step]:
    room_tokens, carried = script.window_tokens(compactor.budget_tokens), _carried(script)
    for turn in script.turns:
        yield Step(_first_that_fits(script, turn.length, room_tokens), carried)


def _resummarize(script: Script, compactor: Compactor) -> Iterator[Step]:
    budget, carried = compactor.budget_tokens, _carried(script)
    for turn in script.turns:
        if script.size(0, turn.length) <= budget:
            yield Step(0, carried)
            continue
        start, summary = _summarized(script, turn.length, budget, _TUTORIAL_KEEP_MESSAGES)
        call = Call(_INSTRUCTIONS, Block("history", script.size(0, turn.length)), summary.tokens)
        yield Step(start, (*carried, summary), folds=True, calls=[call], summaries_made=1)


def _rolling(script: Script, compactor: Compactor) -> Iterator[Step]:
    budget, carried = compactor.budget_tokens, _carried(script)
    step, summary_tokens = Step(0, carried), 0
    for turn in script.turns:
        if summary_tokens + script.size(step.tail_start, turn.length) <= budget:
            yield step
            continue
        start, summary = _summarized(script, turn.length, budget, compactor.settings.keep)
        start = max(start, step.tail_start)
        text = Block(turn.length, summary_tokens + script.size(step.tail_start, start))
        step, summary_tokens = Step(start, (*carried, summary)), summary.tokens
        yield step._replace(folds=True, calls=[Call(_INSTRUCTIONS, text, summary.tokens)], summaries_made=1)


EVERYTHING = Policy("everything", "Send everything", _everything)
WINDOW = Policy("window", "Sliding window", _window)
RESUMMARIZE = Policy("resummarize", "Summary each turn", _resummarize, simulated=True)
ROLLING = Policy("rolling", "Rolling summary", _rolling, simulated=True)
OURS = Policy("chatcompact", "chatcompact", our_steps)
POLICIES = (EVERYTHING, WINDOW, RESUMMARIZE, ROLLING, OURS)


def _carried(script: Script) -> tuple[Block, ...]:
    return (Block("carried", script.carried_tokens),) if script.carried_tokens else ()


def _first_that_fits(script: Script, length: int, room_tokens: int) -> int:
    """The newest message is sent even if it does not fit."""
    return bisect_left(script.offsets, script.offsets[length] - room_tokens, hi=length - 1)


def _summarized(script: Script, length: int, budget_tokens: int, keep_messages: int) -> tuple[int, Block]:
    """Where the tail starts, and a summary that shares no prefix with another turn's."""
    summary = Block(length, min(SUMMARY_TOKENS, budget_tokens // 4))
    return max(length - keep_messages, _first_that_fits(script, length, budget_tokens - summary.tokens)), summary
