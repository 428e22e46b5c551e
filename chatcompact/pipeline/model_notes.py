"""A block's notes by a model: each chapter's, merged where they do not fit, with stand-ins for any that are lacking."""

from collections.abc import Sequence
from itertools import chain

from chatcompact.memory.chapters import Chapter, ChapterPlace
from chatcompact.memory.fitting import fitted, runs, scene_tokens, whole_if_they_fit
from chatcompact.memory.layout import Block
from chatcompact.memory.notes import Scene
from chatcompact.pipeline.chapter_notes import corrected, quoted_scenes, with_carried_and_corrections
from chatcompact.pipeline.following import FollowedChat
from chatcompact.pipeline.manifests import ChatCache
from chatcompact.pipeline.writing import Order, Run, fill_orders, merge, stand_in, written
from chatcompact.results import Receipt
from chatcompact.summarizers.paid import PaidSummarizer, Summarizer, summary_key
from chatcompact.summarizers.prompts import notes_request
from chatcompact.text.cast import Person
from chatcompact.tokens import Count


def model_scenes(
    chat: FollowedChat, summarizer: Summarizer, start: int, stop: int, at: int
) -> tuple[list[Scene], Receipt]:
    """Each chapter's notes in full, from a chapter's start or from the carried notes."""
    chapters = chapters_to_note(chat, summarizer, max(0, start), stop, at)
    missing = [chapter for chapter in chapters if chapter.place not in chat.written]
    orders = [order_for(chat, chapter, chapters[chapter]) for chapter in missing]
    texts, receipt = fill_orders(orders, summarizer, chat.cache)
    provisional: dict[ChapterPlace, Scene] = {}  # Stand-ins that are not kept, so that the next call tries again.
    for chapter, order, text in zip(missing, orders, texts, strict=True):
        if text:
            chat.written[chapter.place] = written(order, text)
            continue
        quoted, spent = quoted_scenes(chat, [chapter])
        receipt.add(spent)
        if summarizer.tries_again:
            provisional[chapter.place] = stand_in(order, quoted)
        else:
            chat.written[chapter.place] = stand_in(order, quoted)
    found = (chat.written.get(chapter.place) or provisional[chapter.place] for chapter in chapters)
    return with_carried_and_corrections(chat, start, stop, found), receipt


def write_again(chat: FollowedChat, summarizer: PaidSummarizer, messages: range) -> str:
    """Replace the stored notes on these messages. Return the reason if the model gave none."""
    chapters = [each for each in chat.timeline.chapters.between(messages.start, messages.stop) if each.transcript]
    requests = [order_for(chat, chapter).request for chapter in chapters]
    by_key = {summary_key(summarizer.endpoint, request): request for request in requests}
    for key in by_key:
        chat.cache.use(key, messages.start, messages.stop)
    chat.cache.save()
    replies = summarizer.ask(by_key, afresh=True)
    if len(replies) < len(by_key):
        return "the summariser was closed before the model was asked"
    for reply in replies.values():
        if not reply.text:
            return reply.failure
    for chapter, former_key in chapters_to_note(chat, summarizer, 0, messages.stop, chat.length).items():
        if former_key and chapter.stop > messages.start:
            chat.cache.store.delete(former_key)
    return ""


def chapters_to_note(chat: FollowedChat, summarizer: Summarizer, start: int, stop: int, at: int) -> dict[Chapter, str]:
    """The chapters that have story. Where 0.1.0 paid for notes, they are cut as it cut them, and come with its key."""
    taken = corrected(chat)
    chapters = chat.former_notes(summarizer).found(taken, start, stop, at)
    taken.update(index for chapter in chapters for index in range(chapter.start, chapter.stop))
    for chapter in chat.timeline.chapters.outside(taken, start, stop):
        if any(passage.text for passage in chapter.passages):
            chapters[chapter] = ""
    return dict(sorted(chapters.items(), key=lambda each: each[0].start))


def order_for(chat: FollowedChat, chapter: Chapter, former_key: str = "") -> Order:
    people = chat.cast.around(chapter)
    request = notes_request(chapter, chat.timeline.chapters.passages, people)
    cast = tuple(person.name for person in people if _is_named_in(request.text, person))
    numbers = chat.timeline.numbers(chapter.start, chapter.stop)
    return Order(request, Scene(chapter.start, chapter.stop, (chapter.id,), (), cast=cast, numbers=numbers), former_key)


def _is_named_in(text: str, person: Person) -> bool:
    return any(name in text for name in (person.name, *person.other_names))


def model_blocks(
    chat: FollowedChat, summarizer: Summarizer, scenes: Sequence[Scene], blocks: Sequence[Block]
) -> tuple[list[Scene], Receipt]:
    missing = [block for block in blocks if block not in chat.drafts]
    merged, receipt = merged_blocks(scenes, missing, chat.count, summarizer, chat.cache)
    drafts = chat.drafts | dict(zip(missing, merged, strict=True))
    chat.drafts = {}
    for block in blocks:
        if not summarizer.tries_again or not any(scene.stand_in for scene in drafts[block]):
            chat.drafts[block] = drafts[block]
    return [scene for block in blocks for scene in drafts[block]], receipt


def merged_blocks(
    scenes: Sequence[Scene], blocks: Sequence[Block], count: Count, summarizer: Summarizer, cache: ChatCache
) -> tuple[list[list[Scene]], Receipt]:
    """What each block holds of the scenes. The user's own notes are never merged."""
    by_block = [_runs_in(block, scenes, count) for block in blocks]
    # All at once, so that their requests go out side by side.
    merged, receipt = merge(list(chain.from_iterable(by_block)), count, summarizer, cache)
    results = iter(merged)
    drafts = []
    for block, own_runs in zip(blocks, by_block, strict=True):
        held = []
        for _ in own_runs:
            held += next(results)
        drafts.append(whole_if_they_fit(held, block.tokens, count) or fitted(held, block.tokens, count))
    return drafts, receipt


def _runs_in(block: Block, scenes: Sequence[Scene], count: Count) -> list[Run]:
    inside = [scene for scene in scenes if block.start <= scene.start < block.stop]
    if block.fresh:  # It keeps the notes that the model marked, for free, until the whole is merged.
        return [Run([scene], block.tokens) for scene in inside]
    sizes = {scene: scene_tokens(scene, count) for scene in inside}
    typed = sum(size for scene, size in sizes.items() if scene.is_correction)
    share = max(0, block.tokens - typed) / max(1, sum(sizes.values()) - typed)
    sized = []
    for run in runs(inside):
        tokens = sum(sizes[scene] for scene in run)
        sized.append(Run(run, int(share * tokens)))
    return sized
