"""Have a model write scenes and merge them into arcs. Nothing here looks at a chat, so it can run in the background."""

from collections.abc import Sequence
from typing import NamedTuple

from chatcompact.memory.arcs import next_merges, refilled
from chatcompact.memory.fitting import outline
from chatcompact.memory.lines import render
from chatcompact.memory.notes import Scene, written_notes
from chatcompact.memory.selecting import WRITTEN_WEIGHT, select
from chatcompact.migration.summaries import arc_key
from chatcompact.pipeline.manifests import ChatCache
from chatcompact.results import Receipt, StandIn
from chatcompact.summarizers.paid import Summarizer, rejection_key, summary_key
from chatcompact.summarizers.request import Reply, Request
from chatcompact.tokens import Count, rough_tokens

_MERGED_WEIGHT = 3


class Order(NamedTuple):
    request: Request
    scene: Scene  # What it is about, as yet with no notes.
    former_key: str = ""  # Where 0.1.0 would have stored the same summary.


class Run(NamedTuple):
    """Scenes that may be merged with each other, and the room that they have."""

    scenes: list[Scene]
    allowance_tokens: int


def fill_orders(orders: Sequence[Order], summarizer: Summarizer, cache: ChatCache) -> tuple[list[str], Receipt]:
    """Each order's summary, or "" where the offline summariser must stand in."""
    keys = []
    replies: dict[str, Reply] = {}
    for order in orders:
        key = summary_key(summarizer.endpoint, order.request)
        reply = summarizer.stored(key)
        if not (reply and reply.text) and order.former_key:
            former = summarizer.stored(order.former_key)
            if former and former.text:
                key, reply = order.former_key, former
        if reply:
            replies[key] = reply
        keys.append(key)
        cache.use(key, order.scene.start, order.scene.stop)
    missing = {key: order.request for key, order in zip(keys, orders, strict=True) if key not in replies}
    if missing:
        cache.save()  # First, so that a cache that cannot be written costs nothing, and a kill hides nothing.
        replies |= summarizer.ask(missing)
    receipt = Receipt()
    for key, order in dict(zip(keys, orders, strict=True)).items():
        reply = replies.get(key)
        if reply is None:
            receipt.unsent[key] = order.request
        elif not reply.text:
            receipt.stand_ins.append(StandIn(*(order.scene.numbers or (0, 0)), reply.failure, reply.rejected))
            cache.use(rejection_key(key), order.scene.start, order.scene.stop)
        elif reply.from_cache:
            receipt.cache_hits += 1
            receipt.stored[key] = order.request
        else:
            receipt.summarizer_calls += 1
    return [replies[key].text if key in replies else "" for key in keys], receipt


def merge(
    runs: Sequence[Run], count: Count, summarizer: Summarizer, cache: ChatCache
) -> tuple[list[list[Scene]], Receipt]:
    """Merge each run's scenes, level by level, until they about fill its allowance."""
    merged = [list(run.scenes) for run in runs]
    groups: dict[Scene, list[Scene]] = {}  # What each arc was made from.
    receipt = Receipt()
    weight = WRITTEN_WEIGHT
    while True:
        weight += _MERGED_WEIGHT  # What has come through a merge outranks what has not.
        places, orders = [], []
        for scenes, run in zip(merged, runs, strict=True):
            # The last first, so that a merge moves none that is still to come.
            for start, stop, allowance in reversed(next_merges(scenes, run.allowance_tokens, count)):
                places.append((scenes, slice(start, stop)))
                orders.append(_arc_order(scenes[start:stop], allowance, summarizer))
        if not orders:
            break
        texts, paid = fill_orders(orders, summarizer, cache)
        receipt.add(paid)
        for (scenes, place), order, text in zip(places, orders, texts, strict=True):
            arc = written(order, text, weight) if text else stand_in(order, scenes[place])
            groups[arc] = scenes[place]
            scenes[place] = [arc]
    filled = [refilled(scenes, groups, run.allowance_tokens, count) for scenes, run in zip(merged, runs, strict=True)]
    return filled, receipt


def written(order: Order, text: str, weight: float = WRITTEN_WEIGHT) -> Scene:
    notes, now = written_notes(text, weight, has_marks=True)
    return order.scene._replace(notes=notes, now=now or order.scene.now)


def stand_in(order: Order, scenes: Sequence[Scene]) -> Scene:
    """The best of these notes, as long as the model's reply would have been."""
    kept = select(scenes, order.request.allowance_tokens, rough_tokens)
    notes = tuple(note._replace(weight=max(note.weight, WRITTEN_WEIGHT)) for scene in kept for note in scene.notes)
    return order.scene._replace(notes=notes, now=scenes[-1].now, stand_in=True)


def _arc_order(group: Sequence[Scene], allowance_tokens: int, summarizer: Summarizer) -> Order:
    texts = [render(scene.notes) for scene in group]
    request = Request(task="arc", text="\n".join(filter(None, texts)), allowance_tokens=allowance_tokens)
    return Order(request, outline(group), arc_key(summarizer.endpoint, texts))
