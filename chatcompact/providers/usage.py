"""What a provider says that a request used."""

import math
from dataclasses import dataclass

from chatcompact.providers.bodies import field


@dataclass(frozen=True, kw_only=True)
class Usage:
    """What the provider says that one HTTP reply used. None is unknown, not zero."""

    input_tokens: int | None = None  # Cached tokens included.
    cached_tokens: int | None = None
    written_tokens: int | None = None  # To the provider's cache, at a fee.
    output_tokens: int | None = None
    cost_usd: float | None = None


def usage_of(body: object) -> Usage:
    usage = field(body, "usage")
    cached = field(usage, "prompt_cache_hit_tokens")
    sent, output = _count(field(usage, "prompt_tokens")), _count(field(usage, "completion_tokens"))
    if not sent and field(body, "data"):  # Embeddings have no output, so some servers give the total alone.
        sent = _count(field(usage, "total_tokens"))
    if sent and output:  # Gemini counts thinking, which is billed, in the total alone.
        output = max(output, (_count(field(usage, "total_tokens")) or 0) - sent)
    cost = _money(field(usage, "cost"))
    if cost is not None and field(usage, "is_byok"):  # Then OpenRouter's cost is only its own fee.
        upstream = _money(field(usage, "cost_details", "upstream_inference_cost"))
        cost = None if upstream is None else cost + upstream
    return Usage(
        input_tokens=sent or None,  # No prompt is empty, so zero means not counted.
        cached_tokens=_count(field(usage, "prompt_tokens_details", "cached_tokens") if cached is None else cached),
        written_tokens=_count(field(usage, "prompt_tokens_details", "cache_write_tokens")),
        output_tokens=output or None,
        cost_usd=cost,
    )


def _count(value: object) -> int | None:
    return value if isinstance(value, int) and 0 <= value < 2**32 else None


def _money(value: object) -> float | None:
    return value if isinstance(value, int | float) and 0 <= value < math.inf else None
