"""Bring back lines from folded messages when the user's message calls for them, and otherwise stay silent.

A recalled token is billed as new, at up to fifty times the price of a cached one, and the turns between two folds
share one allowance. A turn may fill it as far as it is sure to be calling back. Recall that has been sent stays where
it is, so that each prompt extends the last, with one exception: a sure callback that finds much of the allowance
spent takes the place of the latest recall. That re-sends a few messages, and forgetting would be worse.
"""

from collections.abc import Callable, Iterator, Sequence
from itertools import groupby

from chatcompact.chat import Message
from chatcompact.memory.lines import join_sentences, tidied
from chatcompact.memory.notes import Scene
from chatcompact.memory.plan import Fold
from chatcompact.memory.timeline import Timeline
from chatcompact.recall.callbacks import ASKS_WHEN, Callback, answer_test, months_named, read_callback
from chatcompact.recall.index import Index
from chatcompact.recall.search import Closeness, Hit, Query, search
from chatcompact.results import Recalled
from chatcompact.text.words import is_chinese
from chatcompact.tokens import Count

Compare = Callable[[str, int], Closeness | None]  # Compares a text with the sentences before a cut.

_LEAST_CHANCE = 0.28
_SURE_CHANCE = 0.85
_SURE_SHARE = 0.85  # Of the allowance: the least that a sure callback gets.
_LEAST_TOKENS = 30
_WORST_ODDS = 12.0  # A line that scores this far below the best is not worth its tokens.


Standing = dict[int, Recalled]  # By the message that each goes in front of.


class Recall:
    """For the turns between two folds. `memory` is what the prompt holds already, besides the tail."""

    def __init__(
        self,
        *,
        timeline: Timeline,
        index: Index,
        fold: Fold,
        memory: str,
        scenes: Sequence[Scene],
        corrected: Sequence[range],
        count: Count,
    ) -> None:
        self._index = index
        self._corrected = corrected
        self._timeline = timeline
        self._fold = fold
        self._cut = fold.cut
        self._memory = memory
        self._count = count
        self._turns: list[tuple[Message, Standing]] = []  # Each message since the fold, and what stood after it.

    def standing(self, length: int, meaning: Compare | None) -> Standing:
        """The recall in the prompt for the first `length` messages."""
        standing: Standing = {}
        for turn, number in enumerate(
            range(self._fold.at - 1, length) if self._fold.recall_tokens and self._cut else ()
        ):
            message = self._timeline.messages[number]
            if turn == len(self._turns) or self._turns[turn][0] != message:
                after = self._turn(number, standing, meaning) if message.role == "user" else standing
                self._turns[turn:] = [(message, after)]
            standing = self._turns[turn][1]
        return standing

    def _turn(self, number: int, standing: Standing, meaning: Compare | None) -> Standing:
        allowance = self._fold.recall_tokens
        callback = read_callback(self._index, number, self._cut)
        sure = callback.chance >= _SURE_CHANCE
        kept = dict(standing)
        while sure and tokens_of(kept) > allowance * (1 - _SURE_SHARE):
            kept.popitem()
        room = int(allowance * (1 if sure else callback.chance)) - tokens_of(kept)
        if callback.chance < _LEAST_CHANCE or room < _LEAST_TOKENS:
            return standing
        tail = (passage.text for passage in self._timeline.chapters.passages[self._cut : number + 1])
        held = "\n".join([self._memory, *(block.text for block in kept.values()), *tail])
        block = self._block(number, self._unsaid(self._hits(callback, meaning, room), held), room, callback.text)
        return {**kept, number: block} if block else standing

    def _hits(self, callback: Callback, meaning: Compare | None, room: int) -> list[Hit]:
        index, cut = self._index, self._cut
        holders = {term: index.holders(term, cut) for term in callback.terms}
        if months := months_named(callback.text):
            dates = (message.date for message in self._timeline.messages[:cut])
            holders["<sent then>"] = [number for number, date in enumerate(dates) if date and date.month in months]
        query = Query(
            holders=holders,
            speakers=callback.speakers,
            answer=answer_test(callback.text),
            closeness=meaning(callback.text, cut) if meaning else None,
        )
        # Where the user has corrected the notes, the original lines could contradict them.
        corrected = self._corrected
        return [hit for hit in search(index, query, cut, room) if not any(hit.message in each for each in corrected)]

    def _unsaid(self, hits: Sequence[Hit], held: str) -> Iterator[tuple[Hit, str]]:
        """The good hits that the prompt does not hold yet, each with its line."""
        seen = set()
        for hit in hits:
            if hit.score < hits[0].score - _WORST_ODDS:
                return
            line = hit.sentence._replace(text=tidied(hit.sentence.text)).line
            if not hit.sentence.is_tag and line not in seen and line.strip("*")[1:-1] not in held:
                seen.add(line)
                yield hit, line

    def _block(self, number: int, lines: Iterator[tuple[Hit, str]], room: int, query: str) -> Recalled | None:
        kept: list[tuple[Hit, str]] = []
        label_tokens = 10 if ASKS_WHEN.search(query) else 5
        left = room - self._count(self._rendered([], query))
        for hit, line in lines:
            size = self._count(line) + (0 if any(hit.message == other.message for other, _ in kept) else label_tokens)
            if size <= left:
                kept.append((hit, line))
                left -= size
            elif left < _LEAST_TOKENS / 2:
                break
        content = self._timeline.messages[number].content
        while kept:  # The labels were only estimated.
            text = self._rendered(kept, query)
            if (tokens := self._count(text + content) - self._count(content)) <= room:
                return Recalled(text, tokens)
            kept.pop()
        return None

    def _rendered(self, kept: list[tuple[Hit, str]], query: str) -> str:
        """In the chat's order, each line with its speaker, and its date if the question is when, else its number."""
        rows = ["[回忆前文：" if is_chinese(query) else "[Recalled from earlier messages:"]
        dated = ASKS_WHEN.search(query)
        in_order = sorted(kept, key=lambda each: (each[0].message, each[0].place))
        for (number, speaker), group in groupby(in_order, lambda each: (each[0].message, each[0].sentence.speaker)):
            date = self._timeline.messages[number].date if dated else None
            place = f"{date:%Y-%m-%d}" if date else f"#{self._timeline.messages[number].position}"
            rows.append(f"{place} {speaker}: {join_sentences(line for _, line in group)}")
        return "\n".join(rows) + "]\n\n"


def tokens_of(standing: Standing) -> int:
    return sum(block.tokens for block in standing.values())
