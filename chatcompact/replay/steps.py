"""One turn's prompt as named blocks of tokens, and the same as a provider's cache sees it."""

from bisect import bisect_left
from collections.abc import Hashable, Iterator, Mapping, Sequence
from types import MappingProxyType
from typing import NamedTuple

from chatcompact.chat import Message
from chatcompact.providers.breakpoints import Breakpoint
from chatcompact.providers.caches import Outline, Prefix, Rule
from chatcompact.replay.script import Script

_MARKS_WRITTEN = 3  # OpenAI only reads the earlier ones.


class Block(NamedTuple):
    """A stretch of text. Two with one name start alike."""

    name: Hashable
    tokens: int


class Call(NamedTuple):
    """A request for a summary."""

    instructions: Block
    text: Block
    output_tokens: int

    @property
    def outline(self) -> Outline:
        instructions = Prefix().then(*self.instructions)
        return Outline([instructions], [instructions.then(*self.text)])


class Step(NamedTuple):
    """One policy's prompt for one turn, and what it took to make."""

    tail_start: int
    memory: tuple[Block, ...] = ()
    now: Block = Block("", 0)  # The end of memory, which every fold changes.
    recall: Mapping[int, Block] = MappingProxyType({})  # By the message that each stands in front of.
    folds: bool = False
    calls: Sequence[Call] = ()  # To a model.
    summaries_made: int = 0  # By a model or offline.
    summaries_reused: int = 0  # From an earlier turn.
    embedded_tokens: int = 0  # At an endpoint that charges for it.

    @property
    def memory_tokens(self) -> int:
        return sum(block.tokens for block in self.memory) + self.now.tokens


def outlines(script: Script, steps: Sequence[Step], rule: Rule, *, marked: bool) -> Iterator[Outline]:
    """Each turn's prompt. If `marked`, it has the marks that providers/breakpoints.py describes."""
    note_tokens, depth = script.moving or (0, None)
    preamble = Prefix().then("preamble", script.preamble_tokens + script.note.tokens - note_tokens)
    breakpoint = rule.breakpoint if marked else None
    memory, head = None, [preamble]
    for turn, step in zip(script.turns, steps, strict=True):
        if (step.memory, step.now) != memory:
            memory, head = (step.memory, step.now), _head(preamble, step)
            if breakpoint:
                del head[1 : -breakpoint.scenes - rule.lookback_blocks]  # Too far behind a mark to be found.
        inserts = list(step.recall.items())
        repeated = turn.length  # How many messages the next request repeats in place.
        if depth is not None:
            place = max(step.tail_start, turn.length - depth)
            inserts.insert(bisect_left(inserts, (place,)), (place, Block("note", note_tokens)))
            if turn.length - depth >= max(1, step.tail_start):  # Any deeper, and it is not seen to move.
                repeated = place
        tail = _runs(script, head[-1], step.tail_start, turn.length, inserts)
        marks = []
        if breakpoint:
            while repeated > step.tail_start and not _takes_mark(script.chat[repeated - 1], breakpoint):
                repeated -= 1
            earlier_inserts = inserts[: bisect_left(inserts, (repeated,))]
            lasting = _runs(script, head[-1], step.tail_start, repeated, earlier_inserts)[-1]
            marks = [preamble, *head[1:-1][-breakpoint.scenes :], lasting][-_MARKS_WRITTEN:]
        yield Outline(head, tail, marks)


def _takes_mark(message: Message, breakpoint: Breakpoint) -> bool:
    return breakpoint.on_replies or message.role != "assistant"


def _head(preamble: Prefix, step: Step) -> list[Prefix]:
    prefixes = [preamble]
    for block in step.memory:
        prefixes.append(prefixes[-1].then(*block))
    return [*prefixes, prefixes[-1].then(*step.now)]


def _runs(script: Script, head: Prefix, start: int, stop: int, inserts: Sequence[tuple[int, Block]]) -> list[Prefix]:
    """Messages as they were written can only be added to, so a run of them has one key. Each insert starts a run."""
    runs = []
    opening = head.then(start, 0)
    for place, block in inserts:
        runs.append(Prefix(opening.key, opening.tokens + script.size(start, place)))
        opening, start = runs[-1].then((place, block.name), block.tokens), place
    runs.append(Prefix(opening.key, opening.tokens + script.size(start, stop)))
    return runs
