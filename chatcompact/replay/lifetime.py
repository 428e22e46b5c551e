"""What a cache holds, and what it has cost and saved, from the counters that every run adds to."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal

from chatcompact.providers.prices import Prices, total_usd
from chatcompact.store.base import KINDS, Kind, Store
from chatcompact.store.usage import read_usage

_COUNTERS = ("requests", "input_tokens", "cached_tokens", "output_tokens", "reported_usd", "unreported")


@dataclass(frozen=True)
class Holding:
    entries: int
    bytes: int


@dataclass(frozen=True)
class Spending:
    requests: int
    spent_usd: Decimal | None  # Unknown if a model has no price, or a provider reported no usage.
    known_spent_usd: Decimal


@dataclass(frozen=True, kw_only=True)
class Lifetime:
    kinds: dict[Kind, Holding]
    hits: int
    misses: int
    failures: int
    mean_latency_seconds: float | None
    saved_tokens: int
    summarizer: Spending
    proxy: Spending  # On the chat itself.


def lifetime_of(store: Store, prices: Prices) -> Lifetime:
    usage = list(read_usage(store))

    def total(name: str) -> float:
        return sum(counts.get(name, 0) for _, _, counts in usage)

    sizes = {kind: [size for _, size in store.sizes(kind)] for kind in KINDS}
    return Lifetime(
        kinds={kind: Holding(len(some), sum(some)) for kind, some in sizes.items()},
        hits=int(total("hits")),
        misses=int(total("misses")),
        failures=int(total("failures")),
        mean_latency_seconds=total("seconds") / total("requests") if total("requests") else None,
        saved_tokens=int(total("saved_tokens")),
        summarizer=_spending(usage, prices, ""),
        proxy=_spending(usage, prices, "chat_"),
    )


def _spending(usage: Iterable[tuple[datetime, str, Mapping[str, float]]], prices: Prices, prefix: str) -> Spending:
    requests = 0
    costs: list[Decimal | None] = []
    for hour, model, counts in usage:
        asked, sent, cached, output, reported_usd, unreported = (counts.get(prefix + name, 0) for name in _COUNTERS)
        requests += int(asked)
        costs += [Decimal(str(reported_usd)), None if unreported else Decimal(0)]
        if sent or output:
            written = counts.get(f"{prefix}written_tokens", 0)
            # At an average request's rates: an hour's tokens taken as one would reach a long prompt's dearer ones.
            rates = prices.tariff(model, hour.date()).rates(int(sent / max(1, asked)), hour)
            costs.append(
                rates.input_usd(int(sent), int(cached), int(written)) + rates.output * int(output) if rates else None
            )
    return Spending(requests, total_usd(costs), sum(filter(None, costs), Decimal(0)))
