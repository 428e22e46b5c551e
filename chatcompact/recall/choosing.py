"""Decide on each turn whether to recall, and keep what was recalled where it was sent.

A recalled token is billed as new, at up to fifty times the price of a cached one, and the turns between two folds
share one allowance. The plan sets aside only part of that, and the rest is room that the tail has not yet grown into.
Recall that has been sent stays where it is, so that each prompt extends the last, unless the tail or a sure callback
needs its room. That re-sends a few messages, and forgetting would be worse.
"""

from collections.abc import Callable, Iterable, Sequence

from chatcompact.chat import Message
from chatcompact.memory.plan import Fold
from chatcompact.recall.callbacks import read_callback
from chatcompact.recall.finding import Folded, Found, Search
from chatcompact.recall.lines import Recalled, recall_text, rows
from chatcompact.recall.search import Closeness
from chatcompact.text.words import is_chinese
from chatcompact.tokens import Count

Compare = Callable[[str, int], Closeness | None]  # Compares a text with the sentences before a cut.
Standing = dict[int, Recalled]  # By the message that each goes in front of.

VERSION = 1  # Part of a key: raise it when a turn may recall other lines.

_MOST_TOKENS = 900
_LEAST_CHANCE = 0.5
_SURE_CHANCE = 0.6
_SURE_SHARE = 0.9  # Of the room that it wants: the least that a sure callback gets.
_FEW_LINES_TOKENS = 220  # Only a sure question gets more.
_LEAST_TOKENS = 20


class Recall:
    """For the turns between two folds. `memory` is what the prompt holds already, besides the tail.

    `free_tokens(n)` is what the budget has left beside memory and tail when the chat has n messages.
    """

    def __init__(
        self, folded: Folded, fold: Fold, memory: str, free_tokens: Callable[[int], int], count: Count
    ) -> None:
        self.folded = folded
        self._timeline = folded.timeline
        self._fold = fold
        self._memory = memory
        self._free_tokens = free_tokens
        self._count = count
        self._turns: list[tuple[Message, Standing]] = []  # Each message since the fold, and what stood after it.

    def indexes(self, length: int) -> range:
        """The messages that may have recall in front of them."""
        return range(max(0, self._fold.at - 1), length) if self._fold.recall_tokens else range(0)

    def standing(self, length: int, meaning: Compare | None) -> Standing:
        """The recall in the prompt for the first `length` messages."""
        standings = self.standings(length, meaning)
        return standings[-1] if standings else {}

    def standings(self, length: int, meaning: Compare | None, known: Sequence[Standing] = ()) -> list[Standing]:
        """What stood after each of its `indexes`. The first few may be `known` from another run."""
        standings: list[Standing] = []
        for turn, index in enumerate(self.indexes(length)):
            message = self._timeline.messages[index]
            if turn == len(self._turns) or self._turns[turn][0] != message:
                before = standings[-1] if standings else {}
                standing = known[turn] if turn < len(known) else self._turn(index, before, meaning)
                self._turns[turn:] = [(message, standing)]
            standings.append(self._turns[turn][1])
        return standings

    def _turn(self, index: int, standing: Standing, meaning: Compare | None) -> Standing:
        passages, cut = self._timeline.chapters.passages, self._fold.cut
        allowance = max(0, min(_MOST_TOKENS, self._free_tokens(index + 1)))
        standing = _within(standing, allowance)
        if passages[index].role != "user":
            return standing
        callback = read_callback(passages, index)
        if not callback.may_call_back:
            return standing
        search = Search(self.folded, callback, index)
        if search.chance < _LEAST_CHANCE:
            return standing
        kept, room = _make_room(standing, allowance, search.chance, callback.is_question)
        if room < _LEAST_TOKENS:
            return standing
        held = [self._memory, *(each.text for each in kept.values()), *(each.text for each in passages[cut:index])]
        closeness = meaning(callback.text, cut) if meaning and cut else None
        lines = search.lines("\n".join(held), room, closeness)
        recalled = self._fitted(lines, room, self._timeline.messages[index].content)
        return {**kept, index: recalled} if recalled else standing

    def _fitted(self, lines: Iterable[Found], room: int, message: str) -> Recalled | None:
        """As many of the lines as fit, taking the first first."""
        in_chinese = is_chinese(message)
        left = room - self._count(recall_text([], in_chinese=in_chinese))
        kept = []
        for found in lines:
            size = self._count(rows([found.line]))
            if size <= left:
                kept.append(found)
                left -= size
            if left < _LEAST_TOKENS:
                break
        while kept:  # An unusual tokenizer may count the lines higher together.
            in_order = tuple(found.line for found in sorted(kept))
            text = recall_text(in_order, in_chinese=in_chinese)
            tokens = self._count(text + message) - self._count(message)
            if tokens <= room:
                return Recalled(text, tokens, in_order)
            kept.pop()
        return None


def _make_room(standing: Standing, allowance: int, chance: float, is_question: bool) -> tuple[Standing, int]:
    """The recall that stays, and the tokens that this turn may take."""
    is_sure = chance >= _SURE_CHANCE
    wanted = allowance if is_sure and is_question else min(allowance, _FEW_LINES_TOKENS)
    kept = _within(standing, allowance - int(wanted * _SURE_SHARE)) if is_sure else standing
    return kept, min(wanted, allowance - _tokens(kept))


def _within(standing: Standing, tokens: int) -> Standing:
    """The latest goes first, since less of the prompt comes after it."""
    kept = dict(standing)
    while _tokens(kept) > tokens:
        kept.popitem()
    return kept


def _tokens(standing: Standing) -> int:
    return sum(recalled.tokens for recalled in standing.values())
