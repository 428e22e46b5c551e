"""Lifetime counters, by model and by hour, since a provider's prices can depend on the hour."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime

import orjson

from chatcompact.providers.usage import Usage
from chatcompact.store.base import Store


def add_usage(store: Store, model: str, counts: Mapping[str, float]) -> None:
    """Add to this hour's counters. The lock keeps them right when several runs add at once."""
    now = datetime.now(UTC)
    key = f"usage/{now:%Y-%m-%d}"
    with store.lock("usage/all"):
        day = orjson.loads(store.read(key) or b"{}")
        hour = day.setdefault(f"{now:%Y-%m-%dT%H:00Z}", {})
        total = Counter(hour.get(model, {}))
        total.update(counts)
        hour[model] = total
        store.write(key, orjson.dumps(day))


def add_embedding_usage(store: Store, model: str, usages: Sequence[Usage]) -> None:
    if usages:
        counts = {"requests": len(usages), **usage_counts(replace(usage, output_tokens=0) for usage in usages)}
        add_usage(store, model, {f"embedding_{name}": count for name, count in counts.items()})


def read_usage(store: Store) -> Iterator[tuple[datetime, str, dict[str, float]]]:
    for key, _ in store.sizes("usage"):
        for hour, models in orjson.loads(store.read(key) or b"{}").items():
            for model, counts in models.items():
                yield datetime.fromisoformat(hour), model, counts


def usage_counts(usages: Iterable[Usage]) -> dict[str, float]:
    """Counters for `add_usage`. Tokens are counted only where they are needed to work out a cost."""
    counts: dict[str, float] = defaultdict(float)
    for usage in usages:
        if usage.cost_usd is not None:
            counts["reported_usd"] += usage.cost_usd
        elif usage.input_tokens is None or usage.output_tokens is None:
            counts["unreported"] += 1
        else:
            counts["input_tokens"] += usage.input_tokens
            counts["cached_tokens"] += usage.cached_tokens or 0
            counts["written_tokens"] += usage.written_tokens or 0
            counts["output_tokens"] += usage.output_tokens
    return counts
