"""What every chat of one `replay` is played and billed under, and the report on one chat."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from chatcompact.compactor import Compactor
from chatcompact.pipeline.cores import ONE_CORE, Cores
from chatcompact.pipeline.limits import card_tokens
from chatcompact.providers.caches import rule_for
from chatcompact.providers.prices import Prices
from chatcompact.providers.servers import SAME_MODEL
from chatcompact.replay.bills import Service, Services
from chatcompact.replay.comparing import Sweep
from chatcompact.replay.playing import Replay
from chatcompact.settings import Settings

UNKNOWN_UPSTREAM = "https://your-provider.example/v1"

_UPSTREAMS = {  # By a piece of the model's name. The first that matches counts.
    "/": "https://openrouter.ai/api/v1",
    "deepseek-": "https://api.deepseek.com",
    "claude-": "https://api.anthropic.com/v1",
    "gemini-": "https://generativelanguage.googleapis.com/v1beta/openai",
    "gpt-": "https://api.openai.com/v1",
}


class Billing(NamedTuple):
    """The options that only `replay` has."""

    note_depth: int | None = None  # In place of each chat's own.
    note_tokens: int | None = None
    cache_rule: str | None = None
    cache_minutes: float | None = None
    include_hidden: bool = False


@dataclass(frozen=True, kw_only=True)
class Terms:
    paths: Sequence[str]
    settings: Settings
    services: Services  # With no `--model`, the chat model writes the simulated policies' summaries.
    billing: Billing
    card_tokens: int
    tokens_exact: bool


@dataclass(frozen=True)
class Report:
    name: str
    replay: Replay
    sweep: Sweep
    notices: list[str]


def terms_for(paths: Sequence[str], settings: Settings, billing: Billing) -> Terms:
    rule = rule_for(settings.chat_model, billing.cache_rule, billing.cache_minutes)
    compactor, prices = dry_compactor(settings), Prices(settings.prices)
    chat = summarizer = Service(prices.tariff(settings.chat_model), rule)
    model = compactor.settings.model
    if model and model != settings.chat_model:
        summarizer = Service(prices.tariff(model), rule_for(model))
    embedder = prices.tariff(settings.embedding_model or "") if settings.embedding_url else None
    return Terms(
        paths=paths,
        settings=settings,
        services=Services(chat, summarizer, embedder),
        billing=billing,
        card_tokens=card_tokens(settings, compactor.tokenizer.count),
        tokens_exact=compactor.tokenizer.exact,
    )


def dry_compactor(settings: Settings, cores: Cores = ONE_CORE) -> Compactor:
    if settings.model == SAME_MODEL:
        settings = replace(settings, model=settings.chat_model, base_url=upstream_of(settings.chat_model))
    return Compactor(settings, dry_run=True, cores=cores)


def upstream_of(model: str) -> str:
    """Where a model of this name is usually reached. A colon alone marks a local server's tag."""
    if "/" in model or ":" not in model:
        for piece, url in _UPSTREAMS.items():
            if piece in model.lower():
                return url
    return UNKNOWN_UPSTREAM
