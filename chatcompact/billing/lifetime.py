"""What a cache holds, and what it has cost and saved, from the counters that every run adds to."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal

from chatcompact.billing.prices import Prices, Tariff, total_usd
from chatcompact.store.base import KINDS, Kind, Store
from chatcompact.store.usage import read_usage


@dataclass(frozen=True)
class Holding:
    entries: int
    bytes: int


@dataclass(frozen=True, kw_only=True)
class Lifetime:
    kinds: dict[Kind, Holding]
    hits: int
    misses: int
    requests: int
    failures: int
    mean_latency_seconds: float | None
    spent_usd: Decimal | None  # Unknown if a model has no price, or a provider reported no usage.
    known_spent_usd: Decimal
    saved_tokens: int


def lifetime_of(store: Store, prices: Prices) -> Lifetime:
    totals: defaultdict[str, float] = defaultdict(float)
    costs: list[Decimal | None] = []
    for hour, model, counts in read_usage(store):
        for name, value in counts.items():
            totals[name] += value
        costs.append(Decimal(str(counts.get("reported_usd", 0))))
        if counts.get("input_tokens") or counts.get("output_tokens"):
            costs.append(_priced(counts, prices.tariff(model, hour.date()), hour))
    sizes = {kind: [size for _, size in store.sizes(kind)] for kind in KINDS}
    return Lifetime(
        kinds={kind: Holding(len(some), sum(some)) for kind, some in sizes.items()},
        hits=int(totals["hits"]),
        misses=int(totals["misses"]),
        requests=int(totals["requests"]),
        failures=int(totals["failures"]),
        mean_latency_seconds=totals["seconds"] / totals["requests"] if totals["requests"] else None,
        spent_usd=None if totals["unreported"] else total_usd(costs),
        known_spent_usd=sum(filter(None, costs), Decimal(0)),
        saved_tokens=int(totals["saved_tokens"]),
    )


def _priced(counts: Mapping[str, float], tariff: Tariff, hour: datetime) -> Decimal | None:
    """As so many average requests, since an hour's tokens taken as one would reach a long prompt's dearer rate."""
    requests = max(1, int(counts.get("requests", 1)))
    sent, cached, output = (counts.get(f"{name}_tokens", 0) / requests for name in ("input", "cached", "output"))
    each = total_usd(tariff.cost(sent, output, cached_tokens=min(cached, sent), at=hour))
    return None if each is None else each * requests
