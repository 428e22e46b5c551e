"""From the settings to the limits of a plan: how a context size and a model's prices become a budget."""

from pathlib import Path

from chatcompact.errors import SettingsError
from chatcompact.memory.plan import MIN_BUDGET_TOKENS, Limits
from chatcompact.settings import DEFAULT_BUDGET_TOKENS, DEFAULT_CHAT_MODEL, Settings
from chatcompact.tokens import MESSAGE_OVERHEAD_TOKENS, Count

_DEFAULT_MISS_PRICE = 50  # The default model's. It suits a local one too, where a miss costs time.
_REPLY_TOKENS = (300, 2048)  # A sixteenth of the context, within these.
_MOST_GUESSED_PREAMBLE_TOKENS = 2000

# A huge context is not filled. A cached prompt may cost what this many new tokens do, and may always be the least size.
_PROMPT_PRICE_TOKENS = 1000
_LEAST_AFFORDABLE_TOKENS = 16384


def limits_for(settings: Settings, count: Count, *, paid_notes: bool) -> Limits:
    miss_price = _miss_price(settings)
    budget = settings.budget or DEFAULT_BUDGET_TOKENS
    if settings.context:
        affordable = max(_LEAST_AFFORDABLE_TOKENS, _PROMPT_PRICE_TOKENS * miss_price)
        budget = min(history_room(settings.context, settings, count), settings.budget or affordable)
    return Limits(
        budget_tokens=budget,
        keep_messages=settings.keep,
        trigger_messages=settings.trigger_messages,
        summary_tokens=settings.summary_tokens,
        recall=settings.recall,
        paid_notes=paid_notes,
        miss_price=miss_price,
    )


def history_room(context_tokens: int, settings: Settings, count: Count) -> int:
    """What a context has left for the chat, beside the card, the preset and the reply."""
    least, most = _REPLY_TOKENS
    reply = min(most, max(least, context_tokens // 16))
    preamble = settings.preamble_tokens + card_tokens(settings, count)
    if not preamble:
        preamble = min(context_tokens // 8, _MOST_GUESSED_PREAMBLE_TOKENS)
    room = context_tokens - preamble - reply
    if room < MIN_BUDGET_TOKENS:
        raise SettingsError(
            f"a context of {context_tokens:,} tokens has too little left beside {preamble:,} for the card and preset "
            f"and {reply:,} for the reply; the chat needs at least {MIN_BUDGET_TOKENS}"
        )
    return room


def card_tokens(settings: Settings, count: Count) -> int:
    if not settings.card:
        return 0
    from chatcompact.formats.cards import read_card

    return count(read_card(Path(settings.card)).text) + MESSAGE_OVERHEAD_TOKENS


def _miss_price(settings: Settings) -> int:
    """How many cached tokens cost as much as one new token."""
    if not settings.context or (settings.chat_model == DEFAULT_CHAT_MODEL and not settings.prices):
        return _DEFAULT_MISS_PRICE  # Loading the price table would double the time of a short run.
    from chatcompact.providers.prices import Prices

    tariff = Prices(settings.prices).tariff(settings.chat_model)
    new, cached = tariff.cost(1000, 0).input_usd, tariff.cost(1000, 0, cached_tokens=1000).input_usd
    return max(1, round(new / cached)) if new and cached else _DEFAULT_MISS_PRICE
