"""How many tokens each stretch of the past may take in memory.

Memory is a log, because all that follows a changed line is billed again:

    [the beginning, rewritten rarely][arcs as dense as the beginning][fresh notes, in more detail]

A fold appends fresh notes and changes nothing before them. Only at the ceiling are the fresh notes merged into an arc,
and only when that frees too little is the whole rewritten, shorter, with room to last.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

Size = Callable[[int, int], int]  # The tokens of story from one message up to another.

_WRITTEN_DENSITY = 0.15  # Room for a model's notes, as a share of what they cover.
# Offline, the start of a chat is noted richly, and its later parts more thinly.
_RICH_DENSITY = 0.38
_RICH_TOKENS = 3000
_THIN_DENSITY = 0.08
_CROWDED_DENSITY = 0.05  # The least for fresh offline notes, once memory has been full.
_SHORT_STORY_TOKENS = 300  # A few short messages lose nothing.

# Shares of the ceiling. Spare room costs detail and puts off the next rewrite, which matters more as a chat grows.
_LEAST_GAIN = 0.1
_SPARE_SHARES = (0.05, 0.3)
_SPARE_FOR_EACH_CEILING_OF_STORY = 0.01


class Block(NamedTuple):
    """A run of messages that is summarised as one, and its allowance."""

    start: int
    stop: int
    tokens: int
    fresh: bool = False


def extended(old: Sequence[Block], new: Sequence[Block], ceiling: int, size: Size) -> tuple[Block, ...]:
    """The log with new blocks at its end."""
    whole = size(old[0].start if old else new[0].start, new[-1].stop) if new else 0
    if total(old) + total(new) <= ceiling:
        return (*old, *new)
    if new:  # A long stretch, folded at once, gets no more than its share.
        fair = max(ceiling // 8, ceiling * size(new[0].start, new[-1].stop) // max(1, whole))
        new = scaled(new, fair)
    room = ceiling - total(new)
    if total(old) > room:
        settled = _settled(old, size)
        if total(settled) > room - ceiling * _LEAST_GAIN:
            settled = [Block(old[0].start, old[-1].stop, room - int(room * _spare_share(whole, ceiling)))]
        old = settled
    return (*old, *new)


def fresh_block(start: int, stop: int, old: Sequence[Block], size: Size, *, paid_notes: bool) -> Block:
    """The room that new notes ask for."""
    story = size(start, stop)
    if paid_notes:
        tokens = int(story * _WRITTEN_DENSITY)
    else:
        tokens = _offline_tokens(size(0, stop)) - _offline_tokens(size(0, start))
        if old and not old[0].fresh:
            tokens = min(tokens, int(story * max(_CROWDED_DENSITY, _density(old[0], size))))
    if not start:
        tokens = max(tokens, min(2 * story, _SHORT_STORY_TOKENS))
    return Block(start, stop, tokens, fresh=True)


def scaled(blocks: Sequence[Block], tokens: int) -> list[Block]:
    """The blocks, cut down alike if together they take more."""
    asked = total(blocks)
    if asked <= tokens:
        return list(blocks)
    return [block._replace(tokens=block.tokens * tokens // asked) for block in blocks]


def total(blocks: Sequence[Block]) -> int:
    return sum(block.tokens for block in blocks)


def _offline_tokens(story_tokens: int) -> int:
    return int(min(story_tokens * _RICH_DENSITY, _RICH_TOKENS + story_tokens * _THIN_DENSITY))


def _settled(blocks: Sequence[Block], size: Size) -> list[Block]:
    """The blocks with the fresh ones merged into one arc."""
    front, *rest = blocks
    kept = [front, *(block for block in rest if not block.fresh)]
    start, stop = kept[-1].stop, blocks[-1].stop
    if front.fresh or start == stop:
        return list(blocks)
    return [*kept, Block(start, stop, int(_density(front, size) * size(start, stop)))]


def _density(block: Block, size: Size) -> float:
    return block.tokens / max(1, size(block.start, block.stop))


def _spare_share(story_tokens: int, ceiling: int) -> float:
    least, most = _SPARE_SHARES
    return min(most, max(least, _SPARE_FOR_EACH_CEILING_OF_STORY * story_tokens / ceiling))
