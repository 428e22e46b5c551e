"""What a cache holds, and what it has cost and saved, from the counters that every run adds to."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal

from chatcompact.providers.prices import Prices, Tariff, total_usd
from chatcompact.store.base import KINDS, Kind, Store
from chatcompact.store.usage import read_usage

_COUNTERS = ("requests", "input_tokens", "cached_tokens", "written_tokens", "output_tokens", "unreported")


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
    embedder: Spending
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
        embedder=_spending(usage, prices, "embedding_"),
        proxy=_spending(usage, prices, "chat_"),
    )


def _spending(usage: Iterable[tuple[datetime, str, Mapping[str, float]]], prices: Prices, prefix: str) -> Spending:
    requests = 0
    costs: list[Decimal | None] = []
    for hour, model, all_counts in usage:
        counts = {name: int(all_counts.get(prefix + name, 0)) for name in _COUNTERS}
        requests += counts["requests"]
        costs.append(Decimal(str(all_counts.get(f"{prefix}reported_usd", 0))))
        if counts["unreported"]:
            costs.append(None)
        if counts["input_tokens"] or counts["output_tokens"]:
            costs.append(_priced(counts, prices.tariff(model, hour.date()), hour))
    return Spending(requests, total_usd(costs), sum(filter(None, costs), Decimal(0)))


def _priced(counts: Mapping[str, int], tariff: Tariff, hour: datetime) -> Decimal | None:
    """At an average request's rates: an hour's tokens taken as one would reach a long prompt's dearer ones."""
    rates = tariff.rates(counts["input_tokens"] // max(1, counts["requests"]), hour)
    if rates is None:
        return None
    input_usd = rates.input_usd(counts["input_tokens"], counts["cached_tokens"], counts["written_tokens"])
    return input_usd + rates.output * counts["output_tokens"]
