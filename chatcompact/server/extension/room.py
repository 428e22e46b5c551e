"""How much of SillyTavern's context is left for memory and tail. No I/O.

SillyTavern's own count decides what fits, so its sizes are turned into our tokens. A new budget plans every fold
anew, which breaks the provider's cache, so the room is held steady while lore comes and goes.
"""

from dataclasses import dataclass

from chatcompact.errors import SettingsError
from chatcompact.tokens import Count

SPARE_SHARE = 1 / 16  # Of the room: left unused, for lore that has not been seen yet.

_HELD_WITHIN = (0.8, 1 + SPARE_SHARE)  # Of the room that there is now.
_STEP_TOKENS = 128
_LEAST_ROOM_TOKENS = 1024
_LEAST_SAMPLE_TOKENS = 50


@dataclass(frozen=True, kw_only=True)
class Sizes:
    """By SillyTavern's count."""

    context_tokens: int  # Without the reply's share.
    preamble_tokens: int  # Card, preset and constant lore.
    sample: str  # Some of the chat's text.
    sample_tokens: int

    def scale(self, count: Count) -> float:
        """SillyTavern's tokens for one of ours. For Chinese, it can be 2."""
        ours = count(self.sample)
        return self.sample_tokens / ours if min(ours, self.sample_tokens) >= _LEAST_SAMPLE_TOKENS else 1


def room_tokens(sizes: Sizes, count: Count, *, measured_tokens: int, held_tokens: int) -> int:
    """`measured_tokens` is the most that recent prompts held besides the chat, and `held_tokens` the room so far."""
    preamble_tokens = max(sizes.preamble_tokens, measured_tokens)
    room = int((sizes.context_tokens - preamble_tokens) / sizes.scale(count))
    if room < _LEAST_ROOM_TOKENS:
        raise SettingsError(
            f"card, preset and lore take {preamble_tokens:,} of the {sizes.context_tokens:,} tokens that a prompt may "
            "have, which leaves too little for memory; raise the context size"
        )
    least, most = _HELD_WITHIN
    if least * room <= held_tokens <= most * room:
        return held_tokens
    return room - room % _STEP_TOKENS
