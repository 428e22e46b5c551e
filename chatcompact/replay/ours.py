"""Our own policy: the real `Compactor`'s prompt for every turn, read as sizes. No prompt is rendered.

Summaries are counted at the turn that first needs them, so it does not matter which of them are stored already.
"""

from collections.abc import Iterator
from functools import cache

from chatcompact.compactor import Compactor
from chatcompact.memory.notes import Scene
from chatcompact.memory.rendering import now_line, scene_text
from chatcompact.replay.calls import planned_calls
from chatcompact.replay.script import Script
from chatcompact.replay.steps import Block, Step
from chatcompact.results import Prompt


def our_steps(script: Script, compactor: Compactor) -> Iterator[Step]:
    folds = _Folds(compactor)
    embeds = bool(compactor.settings.embedding_url) and compactor.settings.recall
    lengths = [turn.length for turn in script.turns]
    standing, last = Step(0), None
    for length, prompt in zip(lengths, compactor.play(script.chat, lengths, overflow=True), strict=True):
        step, folded = standing, standing.tail_start
        if last is None or prompt.memory is not last.memory:
            step = folds.step(prompt, folds=prompt.folded_at != (last.folded_at if last else 0))
            standing = Step(step.tail_start, step.memory, step.now)
        recall = {index: Block(*prompt.recall[index]) for index in sorted(prompt.recall)}
        embedded_tokens = 0
        if embeds and prompt.folded:
            embedded_tokens = script.size(folded, prompt.folded) + script.size(length - 1, length)
        yield step._replace(recall=recall, embedded_tokens=embedded_tokens)
        last = prompt


class _Folds:
    """Makes the step for each new memory, and knows what the earlier ones took."""

    def __init__(self, compactor: Compactor) -> None:
        self._compactor = compactor
        self._block = cache(self._scene_block)  # Most scenes outlive a fold.
        self._noted: set[str] = set()  # Chapters.
        self._asked: set[str] = set()  # Requests to a model.

    def step(self, prompt: Prompt, *, folds: bool) -> Step:
        memory, receipt = prompt.memory, prompt.receipt
        scenes = [self._block(scene) for scene in (*memory.carried, *memory.scenes)]
        now = Block(memory.now, self._compactor.tokenizer.count(now_line(memory.now)))
        rest_tokens = prompt.memory_tokens - now.tokens - sum(scene.tokens for scene in scenes)
        heading_and_pins = Block(tuple(memory.pins.values()), rest_tokens)

        chapters = {source for scene in memory.scenes for source in scene.sources}
        reused = len(chapters & self._noted)
        requests = {key: each for key, each in (receipt.stored | receipt.unsent).items() if key not in self._asked}
        self._noted |= chapters
        self._asked.update(requests)
        return Step(
            prompt.folded,
            (heading_and_pins, *scenes) if prompt.memory_tokens else (),
            now,
            folds=folds,
            calls=planned_calls(self._compactor, requests),
            summaries_made=len(requests) if self._compactor.endpoint else len(chapters) - reused,
            summaries_reused=reused,
        )

    def _scene_block(self, scene: Scene) -> Block:
        text = f"{scene_text(scene)}\n"
        return Block(text, self._compactor.tokenizer.count(text))
