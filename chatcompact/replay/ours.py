"""Our own policy: the real `Compactor`'s prompt for every turn, read as sizes. No prompt is rendered.

A prompt is the same however the chat got there, so each core can play a stretch of a long chat. Summaries are counted
at the turn that first needs them, so it does not matter which of them are stored already.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cache, partial
from itertools import pairwise
from typing import NamedTuple

from chatcompact.chat import Chat
from chatcompact.compactor import Compactor
from chatcompact.memory.notes import Scene
from chatcompact.memory.rendering import now_line, scene_text
from chatcompact.pipeline.cores import ONE_CORE, Cores
from chatcompact.replay.calls import planned_calls
from chatcompact.replay.script import Script
from chatcompact.replay.steps import Block, Call, Step
from chatcompact.results import Prompt
from chatcompact.settings import Settings
from chatcompact.store.scratch import ScratchStore

Entries = Mapping[str, bytes]  # Of the cache, by key.

_LEAST_STRETCH_TURNS = 200  # Fewer are played about as soon as another process could catch up with the chat.
_STRETCH_CURVE = 0.75  # Later stretches are shorter, since they have more to catch up with and to search.


class _Played(NamedTuple):
    """One prompt, and the summaries that it needs, whether or not an earlier one needed them too."""

    step: Step
    folded_at: int
    chapters: frozenset[str]
    calls: Mapping[str, Call]  # By key.


def our_steps(script: Script, compactor: Compactor, cores: Cores = ONE_CORE) -> list[Step]:
    lengths = [turn.length for turn in script.turns]
    parts = max(1, min(cores.count, len(lengths) // _LEAST_STRETCH_TURNS))
    ends = [round(len(lengths) * (part / parts) ** _STRETCH_CURVE) for part in range(parts + 1)]
    *earlier, last = (lengths[start:stop] for start, stop in pairwise(ends))
    play = partial(_played_apart, compactor.settings, dict(worked_out(compactor)), script.chat)
    others = cores.hand_off(play, earlier, least=1)
    own = list(_played(compactor, script.chat, last))  # The last needs most of the chat, which this one has read.
    played = []
    for some, entries in others:
        played += some
        _learn(compactor, entries)  # For a replay at another budget.
    return list(_counted(script, compactor, [*played, *own]))


def worked_out(compactor: Compactor) -> Entries:
    """What a dry run has found out so far, such as sizes and offline notes."""
    return compactor.store.written if isinstance(compactor.store, ScratchStore) else {}


def resumed(settings: Settings, entries: Entries) -> Compactor:
    """A dry run that need not work these entries out again."""
    compactor = Compactor(settings, dry_run=True)
    _learn(compactor, entries)
    return compactor


def _learn(compactor: Compactor, entries: Entries) -> None:
    for key, body in entries.items():
        compactor.store.write(key, body)


def _played_apart(
    settings: Settings, entries: Entries, chat: Chat, lengths: Sequence[int]
) -> tuple[list[_Played], Entries]:
    compactor = resumed(settings, entries)
    return list(_played(compactor, chat, lengths)), worked_out(compactor)


def _played(compactor: Compactor, chat: Chat, lengths: Sequence[int]) -> Iterator[_Played]:
    @cache  # Most scenes outlive a fold.
    def scene_block(scene: Scene) -> Block:
        text = f"{scene_text(scene)}\n"
        return Block(text, compactor.tokenizer.count(text))

    memory, step, chapters = None, Step(0), frozenset[str]()
    asked: set[str] = set()
    for prompt in compactor.play(chat, lengths, overflow=True):
        calls = {}
        if prompt.memory is not memory:
            memory, step = prompt.memory, _memory_step(compactor, prompt, scene_block)
            chapters = frozenset(source for scene in memory.scenes for source in scene.sources)
            requests = prompt.receipt.stored | prompt.receipt.unsent
            requests = {key: request for key, request in requests.items() if key not in asked}
            calls = dict(zip(requests, planned_calls(compactor, requests), strict=True))
            asked.update(requests)
        recall = {index: Block(each.text, each.tokens) for index, each in sorted(prompt.recall.items())}
        yield _Played(step._replace(recall=recall), prompt.folded_at, chapters, calls)


def _memory_step(compactor: Compactor, prompt: Prompt, scene_block: Callable[[Scene], Block]) -> Step:
    memory = prompt.memory
    scenes = [scene_block(scene) for scene in (*memory.carried, *memory.scenes)]
    now = Block(memory.now, compactor.tokenizer.count(now_line(memory.now)))
    rest_tokens = prompt.memory_tokens - now.tokens - sum(scene.tokens for scene in scenes)
    heading_and_pins = Block(tuple(memory.pins.values()), rest_tokens)
    return Step(prompt.folded, (heading_and_pins, *scenes) if prompt.memory_tokens else (), now)


def _counted(script: Script, compactor: Compactor, played: Iterable[_Played]) -> Iterator[Step]:
    """Each turn's step, with the summaries and embeddings that no earlier turn has paid for."""
    embeds = bool(compactor.settings.embedding_url) and compactor.settings.recall
    noted: set[str] = set()
    asked: set[str] = set()
    last_folded_at = last_tail_start = 0
    for turn, (step, folded_at, chapters, calls) in zip(script.turns, played, strict=True):
        new_calls = [call for key, call in calls.items() if key not in asked]
        asked.update(calls)
        if folded_at != last_folded_at or new_calls:
            reused = len(chapters & noted)
            noted |= chapters
            made = len(new_calls) if compactor.endpoint else len(chapters) - reused
            folds = folded_at != last_folded_at
            step = step._replace(folds=folds, calls=new_calls, summaries_made=made, summaries_reused=reused)
        if embeds and step.tail_start:
            question_tokens = script.size(turn.length - 1, turn.length)
            step = step._replace(embedded_tokens=script.size(last_tail_start, step.tail_start) + question_tokens)
        yield step
        last_folded_at, last_tail_start = folded_at, step.tail_start
