"""What every chat of one `replay` is played and billed under, and the report on one chat."""

from dataclasses import dataclass
from pathlib import Path

from chatcompact.compactor import Compactor
from chatcompact.formats.cards import read_card
from chatcompact.providers.caches import rule_for
from chatcompact.providers.prices import Prices
from chatcompact.replay.bills import Service
from chatcompact.replay.playing import Replay
from chatcompact.settings import Settings
from chatcompact.tokens import MESSAGE_OVERHEAD_TOKENS


@dataclass(frozen=True, kw_only=True)
class Terms:
    settings: Settings
    chat: Service
    summarizer: Service  # `--model`, or else the chat model, which then writes the simulated policies' summaries.
    card: Path | None
    card_tokens: int
    preamble_tokens: int  # As given, without the card.
    tokens_exact: bool


@dataclass(frozen=True)
class Report:
    name: str
    replay: Replay
    sweep: list[Replay]  # Our policy alone, by rising budget.
    notices: list[str]


def terms_for(
    settings: Settings, card: Path | None, preamble_tokens: int, cache_rule: str | None, cache_minutes: float | None
) -> Terms:
    tokenizer = Compactor(settings, dry_run=True).tokenizer
    prices = Prices(settings.prices)
    chat = Service(prices.tariff(settings.chat_model), rule_for(settings.chat_model, cache_rule, cache_minutes))
    model = settings.model or settings.chat_model
    return Terms(
        settings=settings,
        chat=chat,
        summarizer=chat if model == settings.chat_model else Service(prices.tariff(model), rule_for(model)),
        card=card,
        card_tokens=tokenizer.count(read_card(card)) + MESSAGE_OVERHEAD_TOKENS if card else 0,
        preamble_tokens=preamble_tokens,
        tokens_exact=tokenizer.exact,
    )
