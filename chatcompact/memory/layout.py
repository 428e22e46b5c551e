"""How many tokens each stretch of the past may take in memory.

Memory is a log, because all that follows a changed line is billed again:

    [the story so far, merged][fresh notes][fresh notes]...

A fold appends fresh notes and changes nothing before them. Only at the ceiling is all of it merged into one shorter
block, with room to last. From then on fresh notes are thinner too, so that it does last.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

Size = Callable[[int, int], int]  # The tokens of story from one message up to another.

# A density is the room for notes, as a share of what they cover.
_WRITTEN_DENSITY = 0.15
_RICH_DENSITY = 0.38  # Offline, the start of a chat is noted richly, and the rest thinly.
_RICH_TOKENS = 3000
_THIN_DENSITY = 0.075
_LEAST_DENSITY = 0.025
_THINNING = 0.35  # Once memory has been full: the density of fresh notes, as a share of the merged ones'.
_SHORT_STORY_TOKENS = 300  # A few short messages lose nothing.

# Of the ceiling. Spare room costs detail and puts off the next merge, which matters more as a chat grows.
_MOST_SPARE_SHARE = 0.3
_MOST_SPARE_SHARE_OF_WRITTEN = 0.2
_SPARE_FOR_EACH_CEILING_OF_STORY = 0.015
_LEAST_FRESH_SHARE = 0.125


class Block(NamedTuple):
    """A run of messages that is summarised as one, and its allowance."""

    start: int
    stop: int
    tokens: int
    fresh: bool = False  # Its notes have not been merged yet.


def extended(
    old: Sequence[Block], new: Sequence[Block], ceiling: int, size: Size, *, paid_notes: bool
) -> tuple[Block, ...]:
    """The log with new blocks at its end."""
    blocks = (*old, *new)
    if total(blocks) <= ceiling:
        return blocks
    story = max(1, size(blocks[0].start, blocks[-1].stop))
    if new:  # A long stretch, folded at once, gets no more than its share.
        new = scaled(new, int(ceiling * max(_LEAST_FRESH_SHARE, size(new[0].start, new[-1].stop) / story)))
    room = ceiling - total(new)
    if total(old) > room:
        most_spare = _MOST_SPARE_SHARE_OF_WRITTEN if paid_notes else _MOST_SPARE_SHARE
        spare = min(most_spare, _SPARE_FOR_EACH_CEILING_OF_STORY * story / ceiling)
        old = [Block(old[0].start, old[-1].stop, room - int(room * spare))]
    return (*old, *new)


def fresh_block(start: int, stop: int, old: Sequence[Block], size: Size, *, paid_notes: bool) -> Block:
    """The room that new notes ask for."""
    story = size(start, stop)
    if paid_notes:
        tokens = int(story * _WRITTEN_DENSITY)
    else:
        tokens = _offline_tokens(size(0, stop)) - _offline_tokens(size(0, start))
    if old and not old[0].fresh:
        density = old[0].tokens / max(1, size(old[0].start, old[0].stop))
        tokens = min(tokens, int(story * max(_LEAST_DENSITY, density * _THINNING)))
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
