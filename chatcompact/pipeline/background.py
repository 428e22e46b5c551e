"""Memory for a chat that must not wait: built from the summaries that are ready, while the rest are ordered.

Memory that holds stand-ins is stored, and stands until the next fold, so that the provider's cache keeps serving it.
Only after catching up on much of a chat is the better memory worth one missed cache.
"""

from collections.abc import Sequence
from functools import partial

import orjson

from chatcompact.memory.fitting import whole_if_they_fit
from chatcompact.memory.layout import Block
from chatcompact.memory.notes import Scene
from chatcompact.memory.plan import Fold
from chatcompact.pipeline.building import Built, build_memory, with_room_for_corrections
from chatcompact.pipeline.chapter_notes import scene_from_json
from chatcompact.pipeline.following import FollowedChat
from chatcompact.pipeline.manifests import ChatCache
from chatcompact.pipeline.model_notes import chapters_to_note, merged_blocks, order_for
from chatcompact.pipeline.writing import Order, fill_orders, written
from chatcompact.results import Receipt
from chatcompact.store.base import key_for
from chatcompact.summarizers.paid import Background, Job, Summarizer
from chatcompact.tokens import Count

_CATCHING_UP_SHARE = 0.25  # Of the chapters.


def build_without_waiting(chat: FollowedChat, fold: Fold, background: Background) -> tuple[Built, str, bytes | None]:
    """Memory and, if it holds stand-ins, the key under which it is held and what is stored there."""
    key, store = _held_key(chat, fold, background), chat.cache.store
    stored = store.read(key) if fold.blocks else None
    held = list(map(scene_from_json, orjson.loads(stored))) if stored else None
    built = build_memory(chat, fold, "memory", held)
    if not built.is_provisional:
        return built, "", None
    if not stored:
        # A last scene with no notes keeps *now*, and marks the memory as provisional when it is read back.
        last = Scene(0, 0, (), (), built.memory.now, stand_in=True)
        stored = orjson.dumps([*built.memory.carried, *built.memory.scenes, last], default=list)
        store.write(key, stored)
    chat.cache.replace("held", [key])
    # Half a chapter is never paid for here, since the next fold has the whole of it.
    closed = chat.timeline.chapters.start_of(min(fold.covered, fold.at - 1))
    lacking = {scene.sources for scene in built.chapter_scenes if scene.stand_in}
    orders = [order for order in _orders(chat, background, 0, closed) if order.scene.sources in lacking]
    blocks = [block for block in with_room_for_corrections(chat, fold) if block.stop <= closed]
    is_catching_up = len(orders) > _CATCHING_UP_SHARE * len(built.chapter_scenes)
    job = partial(_complete, built.chapter_scenes, orders, blocks, fold, chat.count, chat.cache.as_of_now())
    if is_catching_up:
        job = partial(_then_release, job, chat.cache, key)
    background.later(chat, job)
    return built, key, stored


def order_ahead(chat: FollowedChat, background: Background) -> None:
    """Start on chapters' notes as they close, so that they are ready for their fold."""
    closed = chat.timeline.chapters.start_of(chat.length - 1)
    if closed > chat.ordered:
        orders, cache = _orders(chat, background, chat.ordered, closed), chat.cache.as_of_now()
        chat.ordered = closed
        background.later(chat, partial(_write_ahead, orders, cache))


def _orders(chat: FollowedChat, summarizer: Summarizer, start: int, stop: int) -> list[Order]:
    chapters = chapters_to_note(chat, summarizer, start, stop, chat.length)
    return [order_for(chat, chapter, key) for chapter, key in chapters.items() if chapter.place not in chat.written]


def _write_ahead(orders: Sequence[Order], cache: ChatCache, summarizer: Summarizer) -> Receipt:
    _, receipt = fill_orders(orders, summarizer, cache)
    cache.save()
    return receipt


def _complete(
    scenes: Sequence[Scene],
    orders: Sequence[Order],
    blocks: Sequence[Block],
    fold: Fold,
    count: Count,
    cache: ChatCache,
    summarizer: Summarizer,
) -> Receipt:
    """Get the chapters' notes that a fold lacks, and then its arcs."""
    texts, receipt = fill_orders(orders, summarizer, cache)
    made = {order.scene.sources: written(order, text) for order, text in zip(orders, texts, strict=True) if text}
    scenes = [made.get(scene.sources, scene) if scene.stand_in else scene for scene in scenes]
    rejected = {(each.first, each.last) for each in receipt.stand_ins if each.rejected}
    # An arc of stand-ins would be paid for again when they are replaced.
    awaited = [scene.start for scene in scenes if scene.stand_in and scene.numbers not in rejected]
    settled = [block for block in blocks if not any(block.start <= start < block.stop for start in awaited)]
    if whole_if_they_fit(scenes, fold.notes_tokens, count) is None:
        _, merging = merged_blocks(scenes, settled, count, summarizer, cache)
        receipt.add(merging)
    cache.save()
    return receipt


def _then_release(job: Job, cache: ChatCache, held_key: str, summarizer: Summarizer) -> Receipt:
    """If most of the job succeeds, delete the held memory, so that the next turn builds a better one."""
    receipt = job(summarizer)
    if len(receipt.stand_ins) < receipt.summarizer_calls + receipt.cache_hits:
        cache.store.delete(held_key)
    return receipt


def _held_key(chat: FollowedChat, fold: Fold, summarizer: Summarizer) -> str:
    endpoint = summarizer.endpoint
    shaped_by = endpoint.server.identity, endpoint.model, endpoint.instructions, chat.shared.tokenizer.name
    covered = chat.timeline.chapters.between(0, fold.covered)
    chapters = [(chapter.id, chat.timeline.numbers(chapter.start, chapter.stop)) for chapter in covered]
    edits = chat.shared.book.read().revision, chat.edits.ids, chat.carried.scenes
    return key_for("free", "held", shaped_by, fold.blocks, fold.memory_tokens, chapters, edits)
