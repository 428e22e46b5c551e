"""A chat told up to a point of our choosing, not the plan's: a summary of all of it, or the memory for an export."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from chatcompact.chat import Carried, CarriedCorrection, Passing
from chatcompact.memory.layout import Block
from chatcompact.memory.lines import render
from chatcompact.memory.notes import CARRIED, Memory, Scene
from chatcompact.memory.rendering import joined, now_line, pin_lines, scene_text
from chatcompact.memory.timeline import Timeline
from chatcompact.pipeline.building import build_memory
from chatcompact.pipeline.chapter_notes import corrected, offline_scenes
from chatcompact.pipeline.following import FollowedChat
from chatcompact.pipeline.prompting import check_room
from chatcompact.results import Part, Prompt, Receipt, Summary
from chatcompact.summarizers.cast_list import cast_list, featured
from chatcompact.summarizers.overview import Overview
from chatcompact.summarizers.request import Request
from chatcompact.text.cast import Person
from chatcompact.tokens import rough_tokens

_BRIEF_TOKENS = 290  # About 200 words.
_BRIEF_CAST_TOKENS = 110
_STORY_FOR_EACH_CAST_TOKEN = 12


def summary(chat: FollowedChat, *, brief: bool, by_chapter: bool) -> Summary:
    """The summary of the whole chat, the newest messages included."""
    if by_chapter:
        memory, receipt = _by_chapter(chat, chat.length)
    else:
        memory, _, receipt, _, _ = build_memory(chat, chat.plan.whole(chat.length), "summary")
    story = _story_text(memory)
    people = chat.cast.people(chat.length)
    cast = _cast_text(chat, people, rough_tokens(story) // _STORY_FOR_EACH_CAST_TOKEN) if story else ""
    if brief and story:
        recap, recapping = _written_brief(chat, memory, is_by_chapter=by_chapter)
        receipt.add(recapping)
        story = recap or _quoted_brief(chat, memory, people)
    elif not chat.plan.limits.summary_tokens:  # A size that the user set is all for the story.
        story = joined([cast, story], "\n\n")
    pinned = pin_lines(memory.pins.values())
    return Summary(
        text=joined([pinned, story], "\n\n"),
        cast=people,
        cast_text=cast,
        pinned=pinned,
        earlier=joined(render(scene.notes) for scene in memory.carried),
        parts=_parts(chat.timeline, memory.scenes, chat.length),
        stories=_stories(chat.timeline, memory.scenes) if by_chapter else (),
        now=now_line(memory.now),
        receipt=receipt,
    )


def export(chat: FollowedChat, passing: Sequence[Passing]) -> Prompt:
    """Fold all but the newest messages now. Memory ends exactly where the tail starts, and there is no recall."""
    timeline, length = chat.timeline, chat.length
    fold = chat.plan.exported(length)
    check_room(chat, fold)
    memory, tokens, receipt, _, _ = build_memory(chat, fold, "export")
    return Prompt(
        memory=memory,
        tail=dict(enumerate(timeline.messages[fold.cut : length], fold.cut)),
        passing=passing,
        tokens=tokens + timeline.size(fold.cut, length),
        chat_tokens=timeline.offsets[length],
        memory_tokens=tokens,
        folded=fold.cut,
        folded_at=length,
        receipt=receipt,
        carried=carried_edits(chat),
    )


def carried_edits(chat: FollowedChat, start: int = 0) -> Carried:
    """What the chat carries already, with its pins, and its corrections of the messages from `start` on."""
    edits = [each.edit for each in chat.edits.corrections if each.messages.start >= start]
    edits += (edit for edit in chat.edits.set_aside if not edit.former)
    corrections = tuple(CarriedCorrection(edit.id, edit.text, edit.covers, edit.made_in.replies) for edit in edits)
    return replace(chat.carried, pins=chat.edits.pins, corrections=corrections)


def continuation(chat: FollowedChat) -> tuple[int, Carried, Receipt]:
    """Where a new chat would start, and all that it must carry: every note in full, whatever part fits a prompt."""
    cut = chat.plan.exported(chat.length).cut
    memory, receipt = _by_chapter(chat, cut)
    scenes = [
        scene._replace(start=CARRIED, stop=0, numbers=None, stand_in=False, now="")
        for scene in (*memory.carried, *memory.scenes)
    ]
    if scenes:
        scenes[-1] = scenes[-1]._replace(now=memory.now)
    story_tokens = chat.carried.story_tokens + chat.timeline.offsets[cut]
    return cut, replace(carried_edits(chat, cut), scenes=tuple(scenes), story_tokens=story_tokens), receipt


def _by_chapter(chat: FollowedChat, stop: int) -> tuple[Memory, Receipt]:
    memory, _, receipt, _, _ = build_memory(chat, chat.plan.by_chapter(stop), "chapters")
    return memory, receipt


def _story_text(memory: Memory) -> str:
    return joined([*map(scene_text, (*memory.carried, *memory.scenes)), now_line(memory.now)], "\n\n")


def _written_brief(chat: FollowedChat, memory: Memory, *, is_by_chapter: bool) -> tuple[str, Receipt]:
    """The model's recap, if there is a model and it gives one."""
    receipt = Receipt()
    if not chat.shared.summarizer:
        return "", receipt
    from chatcompact.migration.summaries import brief_key
    from chatcompact.pipeline.writing import Order, fill_orders

    if is_by_chapter:
        memory, _, receipt, _, _ = build_memory(chat, chat.plan.whole(chat.length), "summary")
        receipt.notices.clear()
    texts = [render(scene.notes) for scene in (*memory.carried, *memory.scenes)]
    story = joined([*texts, now_line(memory.now)], "\n\n")
    request = Request(task="brief", text=story, allowance_tokens=_BRIEF_TOKENS)
    numbers = chat.timeline.numbers(0, chat.length) if chat.length else None
    order = Order(
        request, Scene(0, chat.length, (), (), numbers=numbers), brief_key(chat.shared.summarizer.endpoint, story)
    )
    (text,), asking = fill_orders([order], chat.shared.summarizer, chat.cache)
    receipt.add(asking)
    return text, receipt


def _quoted_brief(chat: FollowedChat, memory: Memory, people: Sequence[Person]) -> str:
    (scenes,), _ = offline_scenes(chat, [Block(CARRIED, chat.length, _BRIEF_TOKENS)])
    recap = Overview(scenes, chat.timeline.chapters.passages, people).text()
    cast = _cast_text(chat, featured(people, recap), _BRIEF_CAST_TOKENS, recap)
    return joined([cast, recap, now_line(memory.now)], "\n\n")


def _cast_text(chat: FollowedChat, people: Sequence[Person], room_tokens: int, recap: str = "") -> str:
    """It quotes no message that the user has corrected."""
    passages = chat.timeline.chapters.passages[: chat.length]
    for index in corrected(chat):
        passages[index] = passages[index]._replace(text="")
    return cast_list(people, passages, room_tokens, recap)


def _stories(timeline: Timeline, scenes: Sequence[Scene]) -> list[str]:
    """The parts of one very long message share its range, so only their notes tell them apart."""
    starts = Counter(scene.start for scene in scenes)
    stories = []
    for scene in scenes:
        passages = timeline.chapters.passages[scene.start : scene.stop]
        story = "\n".join(passage.text for passage in passages)
        stories.append(story if starts[scene.start] == 1 else render(scene.notes))
    return stories


def _parts(timeline: Timeline, scenes: Sequence[Scene], length: int) -> list[Part]:
    """A stretch of which nothing was kept counts towards the part before it."""
    parts = []
    for number, scene in enumerate(scenes):
        start = scene.start if number else 0
        stop = max(scene.stop, scenes[number + 1].start) if number + 1 < len(scenes) else length
        first, last = timeline.messages[start], timeline.messages[stop - 1]
        part = Part(
            text=render(scene.notes),
            chapter=bisect_right(timeline.chapters.ends, start),
            first=first.position,
            last=last.position,
            first_date=first.date,
            last_date=last.date,
            cast=scene.cast,
        )
        parts.append(part)
    return parts
