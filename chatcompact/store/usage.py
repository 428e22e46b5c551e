"""Lifetime counters, by model and by hour, since a provider's prices can depend on the hour."""

from collections import Counter
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime

import orjson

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


def read_usage(store: Store) -> Iterator[tuple[datetime, str, dict[str, float]]]:
    for key, _ in store.sizes("usage"):
        for hour, models in orjson.loads(store.read(key) or b"{}").items():
            for model, counts in models.items():
                yield datetime.fromisoformat(hour), model, counts
