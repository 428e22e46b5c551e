"""Build memory. A prompt, a summary and an export differ only in the fold that they pass."""

import sys
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import orjson

from chatcompact.memory import selecting
from chatcompact.memory.fitting import fitted, fitted_now, scene_tokens, whole_if_they_fit
from chatcompact.memory.layout import Block
from chatcompact.memory.notes import CARRIED, Memory, Scene
from chatcompact.memory.plan import Fold
from chatcompact.memory.rendering import memory_tokens, summary_text
from chatcompact.pipeline.chapter_notes import (
    correction_scenes,
    offline_scenes,
    scene_from_json,
    with_carried_and_corrections,
)
from chatcompact.pipeline.edits import set_aside_notice
from chatcompact.pipeline.following import FollowedChat
from chatcompact.results import Receipt
from chatcompact.store.base import key_for
from chatcompact.summarizers import offline
from chatcompact.tokens import Count

_STORED_FROM_TOKENS = 400  # A smaller block is drafted about as quickly as it is stored.
_LEAST_BLOCKS_SHARED = 32


class Built(NamedTuple):
    memory: Memory
    tokens: int  # Not counted if the fold sets no limit.
    receipt: Receipt
    chapter_scenes: Sequence[Scene]  # The written and carried notes in full, whatever memory holds of them.
    is_provisional: bool  # It holds stand-ins, which a later try may replace.


def build_memory(chat: FollowedChat, fold: Fold, slot: str, held: Sequence[Scene] | None = None) -> Built:
    """`slot` names what it is for, so that its stored drafts replace the last. Scenes that were `held` are kept."""
    blocks = with_room_for_corrections(chat, fold)
    summarizer = chat.shared.summarizer
    receipt = Receipt()
    chapter_scenes: Sequence[Scene] = chat.carried.scenes
    if not blocks:
        scenes: Sequence[Scene] = ()
    elif summarizer is None:
        scenes, receipt = _offline_blocks(chat, blocks, slot)
    else:
        from chatcompact.pipeline.model_notes import model_blocks, model_scenes

        chapter_scenes, receipt = model_scenes(chat, summarizer, blocks[0].start, fold.covered, fold.at)
        scenes = held or whole_if_they_fit(chapter_scenes, fold.notes_tokens, chat.count) or ()
        if not scenes:
            scenes, merging = model_blocks(chat, summarizer, chapter_scenes, blocks)
            receipt.add(merging)
    memory, tokens = _memory(chat, fold, scenes), 0
    if fold.memory_tokens < sys.maxsize:
        memory, tokens = _within_its_room(chat, fold, memory)
    receipt.notices += _notices(chat, memory, fold)
    is_provisional = summarizer is not None and summarizer.tries_again and any(scene.stand_in for scene in scenes)
    return Built(memory, tokens, receipt, chapter_scenes, is_provisional)


def with_room_for_corrections(chat: FollowedChat, fold: Fold) -> list[Block]:
    """Hand the tokens that are set aside for the user's own notes to the blocks that hold them."""
    left = fold.correction_tokens
    if not left:
        return list(fold.blocks)
    blocks = []
    for block in fold.blocks:
        scenes = with_carried_and_corrections(chat, block.start, block.stop)
        extra = min(left, sum(scene_tokens(scene, chat.count) for scene in scenes if scene.is_correction))
        left -= extra
        blocks.append(block._replace(tokens=block.tokens + extra))
    return blocks


def _offline_blocks(chat: FollowedChat, blocks: Sequence[Block], slot: str) -> tuple[list[Scene], Receipt]:
    drafts = dict(chat.drafts)
    keys: dict[Block, str] = {}
    hits = 0
    for block in blocks:
        if block in drafts or block.tokens < _STORED_FROM_TOKENS:
            continue
        keys[block] = _draft_key(chat, block)
        chat.cache.keep_latest(slot, block.start, keys[block])
        if stored := chat.cache.store.read(keys[block]):
            drafts[block] = list(map(scene_from_json, orjson.loads(stored)))
            hits += sum(len(scene.sources) for scene in drafts[block] if scene.start != CARRIED)
    missing = [block for block in blocks if block not in drafts]
    scenes, receipt = offline_scenes(chat, missing)
    receipt.cache_hits += hits
    jobs = list(zip(missing, scenes, strict=True))
    made = chat.shared.cores.share(partial(_draft, chat.shared.tokenizer.count), jobs, _LEAST_BLOCKS_SHARED)
    for block, draft in zip(missing, made, strict=True):
        drafts[block] = draft
        if block in keys:
            chat.cache.store.write(keys[block], orjson.dumps(draft, default=list))
    chat.drafts = {block: drafts[block] for block in blocks}
    return [scene for block in blocks for scene in drafts[block]], receipt


def _draft(count: Count, job: tuple[Block, Sequence[Scene]]) -> list[Scene]:
    block, scenes = job
    is_unsummarised = all(scene.is_correction or scene.start == CARRIED for scene in scenes)
    whole = whole_if_they_fit(scenes, block.tokens, count) if is_unsummarised else None
    return whole or fitted(scenes, block.tokens, count)


def _draft_key(chat: FollowedChat, block: Block) -> str:
    """Who speaks in a chapter can hang on any chapter before it."""
    chapters = [chapter.id for chapter in chat.timeline.chapters.between(0, block.stop)]
    numbers = [message.position for message in chat.timeline.messages[max(0, block.start) : block.stop]]
    unsummarised = with_carried_and_corrections(chat, block.start, block.stop)
    corrected = [(each.messages.start, each.messages.stop) for each in chat.edits.corrections]
    versions = offline.VERSION, selecting.VERSION, chat.shared.tokenizer.name
    return key_for("free", "draft", versions, block, chapters, numbers, unsummarised, corrected)


def _memory(chat: FollowedChat, fold: Fold, scenes: Sequence[Scene]) -> Memory:
    now = ""
    if fold.blocks:
        last = scenes[-1].now if scenes else ""
        now = fitted_now(last, chat.timeline.chapters.passages, fold.covered, fold.now_tokens, chat.count)
    return Memory(
        pins=chat.edits.pins,
        carried=tuple(scene for scene in scenes if scene.notes and scene.start == CARRIED),
        scenes=tuple(scene for scene in scenes if scene.notes and scene.start != CARRIED),
        now=now,
    )


def _within_its_room(chat: FollowedChat, fold: Fold, memory: Memory) -> tuple[Memory, int]:
    """Notes were counted one by one, and an unusual tokenizer may count them higher together."""
    while True:
        tokens = memory_tokens(summary_text(memory), chat.recount)
        if tokens <= chat.plan.limits.pin_tokens + fold.memory_tokens:
            return memory, tokens
        if memory.now:
            memory = replace(memory, now="")
        elif memory.scenes:
            memory = replace(memory, scenes=_without_last_note(memory.scenes))
        elif memory.carried:
            memory = replace(memory, carried=_without_last_note(memory.carried))
        else:
            return memory, tokens


def _without_last_note(scenes: tuple[Scene, ...]) -> tuple[Scene, ...]:
    *earlier, last = scenes
    return (*earlier, last._replace(notes=last.notes[:-1])) if last.notes[1:] else tuple(earlier)


def _notices(chat: FollowedChat, memory: Memory, fold: Fold) -> list[str]:
    notices = list(map(set_aside_notice, chat.edits.set_aside))
    if not chat.edits.corrections or not fold.blocks:
        return notices
    kept = {scene.start: scene.notes for scene in memory.scenes if scene.is_correction}
    ids = {each.messages.start: each.edit.id for each in chat.edits.corrections}
    for scene in correction_scenes(chat, fold.blocks[0].start, fold.cut):
        if scene.stop <= fold.cut and kept.get(scene.start) != scene.notes:
            notices.append(
                f"correction {ids[scene.start]} does not fit in memory whole; shorten it, or raise the budget"
            )
    return notices
