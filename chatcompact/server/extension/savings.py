"""What a send saved against plain SillyTavern, estimated from sizes and the provider's figures. No I/O.

Plain SillyTavern sends the whole chat while that fits its context, and the provider caches it. After that it drops the
oldest messages as new ones come, so only what stands before the chat is still cached.
"""

from dataclasses import dataclass
from decimal import Decimal

from chatcompact.providers.prices import Tariff
from chatcompact.providers.usage import Usage
from chatcompact.server.extension.sends import Breaker, Send

_BREAKS_BEFORE_THE_CHAT = ("lore", "group", "card")


@dataclass(frozen=True, kw_only=True)
class Window:
    """What SillyTavern may send, by our count."""

    preamble_tokens: float
    context_tokens: float


def plain_usage(send: Send, before: Send | None, usage: Usage, window: Window, breaker: Breaker | None) -> Usage:
    """What the provider, which reported `usage` for this send, would have reported without us."""
    if not usage.input_tokens:
        return Usage()
    scale = usage.input_tokens / max(1, window.preamble_tokens + send.tokens)  # Its tokens for one of ours.
    whole_chat = window.preamble_tokens + send.chat_tokens
    sent = round(scale * min(whole_chat, window.context_tokens))
    cached, written = usage.cached_tokens or 0, usage.written_tokens or 0
    is_retry = before is not None and before.chat_tokens == send.chat_tokens

    if whole_chat > window.context_tokens and not is_retry:
        cached = min(cached, round(scale * window.preamble_tokens))
    elif before and before.memory != send.memory and (cached or written):  # The miss was ours.
        cached = sent - round(scale * max(0, send.chat_tokens - before.chat_tokens))
    elif cached and not (breaker and breaker.kind in _BREAKS_BEFORE_THE_CHAT):
        cached += sent - usage.input_tokens
    cached = max(0, min(cached, sent))
    # A provider that charged for caching our prompt would have charged for all that it missed of that one.
    return Usage(input_tokens=sent, cached_tokens=cached, written_tokens=sent - cached if written else 0)


def saved_usd(usage: Usage, plain: Usage, tariff: Tariff) -> float | None:
    """A fold can make this negative."""
    paid_usd, plain_usd = _input_usd(usage, tariff), _input_usd(plain, tariff)
    if paid_usd is None or plain_usd is None:
        return None
    return float(plain_usd - paid_usd)


def _input_usd(usage: Usage, tariff: Tariff) -> Decimal | None:
    if not usage.input_tokens:
        return None
    cached, written = usage.cached_tokens or 0, usage.written_tokens or 0
    return tariff.cost(usage.input_tokens, 0, cached_tokens=cached, written_tokens=written).input_usd
