"""A chat told up to a point of our choosing, not the plan's: a summary of all of it, or the memory for an export."""

from bisect import bisect_right
from collections.abc import Sequence

from chatcompact.errors import BudgetTooSmall
from chatcompact.memory.assembly import Aside, joined, memory_text, prompt_messages
from chatcompact.memory.given import Reserve
from chatcompact.memory.lines import render
from chatcompact.memory.plan import MIN_MEMORY_TOKENS, Fold, Limits, Planner
from chatcompact.memory.timeline import Timeline
from chatcompact.pipeline.chronicle import Chronicle
from chatcompact.pipeline.drafts import Draft
from chatcompact.pipeline.ledger import Ledger
from chatcompact.results import Part, Prompt, Summary
from chatcompact.summarizers.offline import take_notes
from chatcompact.summarizers.overview import overview
from chatcompact.text.cast import Cast

_EXPORTED_TAIL_SHARE = 0.5  # Of the budget, at most, unless the newest message alone is larger.
_EXPORTED_MEMORY_SHARE = 0.75


def summary(chronicle: Chronicle, length: int, ledger: Ledger, *, brief: bool, by_chapter: bool) -> Summary:
    """The summary of the first `length` messages, the newest included."""
    chronicle.turn_to(length, ledger)
    timeline, drafter, pinned = chronicle.timeline, chronicle.drafter, chronicle.given.pinned_text
    reserve = chronicle.given.reserve(chronicle.limits, timeline.offsets[length], folding=length > 0)
    timeline.limit(reserve.taken_from(chronicle.limits))
    fold = timeline.planner.whole(length) if length else Fold()
    if by_chapter and not brief:
        drafts, earlier = _by_chapter(chronicle, length, ledger), render(chronicle.given.carried_notes().notes)
    else:
        blocks = drafter.widened(fold.blocks, reserve.corrections)
        drafts, earlier = drafter.drafted(blocks, "summary", ledger), chronicle.earlier(fold, reserve)
    parts, now = _parts(timeline, drafts), chronicle.now(fold, drafts)
    people = Cast(timeline.chapters, chronicle.volume_cache)
    cast = people.people(length)
    told = [earlier, *(part.text for part in parts)]
    text = joined([*told, now], "\n\n")
    if brief and text:
        written = length and chronicle.scribe.brief(text, timeline.chapters, length, ledger)
        text = written or overview(
            [take_notes(chapter, people.context(chapter)) for chapter in timeline.chapters.between(0, length)],
            cast,
            now,
        )
    if brief and by_chapter:
        parts = _parts(timeline, _by_chapter(chronicle, length, ledger))
        earlier = render(chronicle.given.carried_notes().notes)
    text = joined([pinned, text], "\n\n")
    return Summary(text=text, cast=cast, pinned=pinned, earlier=earlier, parts=parts, now=now, work=ledger.work)


def export(chronicle: Chronicle, length: int, asides: Sequence[Aside], ledger: Ledger) -> Prompt:
    """Fold all but the newest messages now. Memory ends exactly where the tail starts, and there is no recall."""
    chronicle.turn_to(length, ledger)
    timeline, limits, given = chronicle.timeline, chronicle.limits, chronicle.given
    cut = _tail_start(timeline, limits, length)
    tail_tokens = timeline.offsets[length] - timeline.offsets[cut]
    room = min(limits.budget_tokens - tail_tokens, limits.summary_tokens or limits.budget_tokens)
    least = given.reserve(limits, 0, folding=True).pins + (MIN_MEMORY_TOKENS if cut else 0)
    if least + tail_tokens > limits.budget_tokens:
        raise BudgetTooSmall(least + tail_tokens, limits.budget_tokens)
    room = max(least, min(room, int(limits.budget_tokens * _EXPORTED_MEMORY_SHARE)))
    # A budget far above the room leaves the cap on memory as the only limit that binds.
    capped = Limits(budget_tokens=4 * max(room, MIN_MEMORY_TOKENS), summary_tokens=max(room, 1), recall=False)
    reserve = given.reserve(capped, timeline.offsets[cut], folding=cut > 0)
    fold = _whole(timeline, reserve, capped, cut)
    drafts = chronicle.drafter.drafted(chronicle.drafter.widened(fold.blocks, reserve.corrections), "export", ledger)
    text, tokens = chronicle.written(fold, reserve, drafts)
    ledger.work.notices += given.crowded_out(text, cut)
    return Prompt(
        messages=prompt_messages(memory_text(text), timeline.messages, range(cut, length), {}, asides),
        tokens=tokens + tail_tokens,
        chat_tokens=timeline.offsets[length],
        summary=text,
        memory_tokens=tokens,
        recall_tokens=0,
        folded=cut,
        folded_at=length,
        work=ledger.work,
        carried=given.carrying(text.removeprefix(given.pinned_text).strip(), timeline.offsets[cut]),
    )


def _tail_start(timeline: Timeline, limits: Limits, length: int) -> int:
    cut = max(0, length - limits.keep_messages)
    room = limits.budget_tokens * _EXPORTED_TAIL_SHARE
    while cut < length - 1 and timeline.offsets[length] - timeline.offsets[cut] > room:
        cut += 1
    while cut and timeline.messages[cut].role == "tool":
        cut -= 1
    return cut


def _whole(timeline: Timeline, reserve: Reserve, limits: Limits, length: int) -> Fold:
    planner = Planner(reserve.taken_from(limits), timeline.messages, timeline.offsets, timeline.chapters.ends)
    return planner.whole(length) if length else Fold()


def _by_chapter(chronicle: Chronicle, length: int, ledger: Ledger) -> list[Draft]:
    return [
        Draft("", [(notes.start, notes.stop, render(notes.notes))], notes.now, notes.stand_in)
        for notes in chronicle.drafter.unmerged(0, length, ledger)
    ]


def _parts(timeline: Timeline, drafts: Sequence[Draft]) -> list[Part]:
    """A stretch of which no line was kept counts towards the part before it."""
    pieces = [piece for draft in drafts for piece in draft.parts]
    kept = [piece for piece in pieces if piece[2]]
    parts = []
    for number, (start, stop, text) in enumerate(kept):
        stop = max(stop, kept[number + 1][0]) if number + 1 < len(kept) else pieces[-1][1]
        start = start if number else 0
        first, last = timeline.messages[start], timeline.messages[stop - 1]
        parts.append(
            Part(
                text=text,
                chapter=bisect_right(timeline.chapters.ends, start),
                first=first.position,
                last=last.position,
                first_date=first.date,
                last_date=last.date,
            )
        )
    return parts
