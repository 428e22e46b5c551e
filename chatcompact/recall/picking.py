"""Pick the hits that are worth sending, and none if the prompt has the answer.

Scores become chances that a hit is the right line. So a clear winner comes with few others, and a vague question gets
more.
"""

from collections.abc import Sequence
from math import exp, fsum
from typing import NamedTuple

from chatcompact.memory.lines import tidied
from chatcompact.recall.query import Query
from chatcompact.recall.search import Hit
from chatcompact.text.lexicon import announces_change, figures
from chatcompact.tokens import rough_tokens


class Need(NamedTuple):
    """How much to bring, by the chance that the prompt holds the right line."""

    answered: float  # If the chance is this high already, nothing.
    enough: float  # Otherwise, lines until it is this high,
    most_lines: int  # or there are this many.


NEEDS = {
    "notes": Need(0.95, 0.99, 9),
    "question": Need(0.98, 0.998, 40),
    "close match": Need(0.8, 0.99, 6),  # An allusion, or a question in nearly the words of a line.
    "after notes": Need(0.98, 0.998, 14),  # Sentences, for the details that notes leave out.
}

# A close match has two rare words or more, most of the query's weight, and no rival with much of its own.
_CLOSE_WEIGHT = 7
_CLOSE_SHARE = 0.85
_RIVAL_SHARE = 0.6
# Two lines are on one subject if they share a very rare word or several others, and a fair part of the first's.
_SUBJECT_WEIGHT = 5
_SUBJECT_SHARE = 0.33
_LABEL_TOKENS = 5


def picked(hits: Sequence[Hit], query: Query, held: str, need: Need) -> list[Hit]:
    """Of the hits, which come best first, those to add to a prompt that holds `held`. The most needed come first."""
    if not hits:
        return []
    is_answered = is_close(hits, query) and _is_held(hits[0], held)
    chosen = [] if is_answered else _best_buys(hits, held, need)
    update = _update(hits, query)
    if update and not _is_held(update, held):
        return [update, *(hit for hit in chosen if hit is not update)]
    return chosen


def is_close(hits: Sequence[Hit], query: Query) -> bool:
    """Whether the best has nearly all of the query's words, as no other text does."""
    if not hits or hits[0].text.endswith(("?", "？")):
        return False
    weight = query.weight(hits[0].matched)
    rivals = query.closest(2)[1:]
    if rivals and query.shared[rivals[0]] > _RIVAL_SHARE * weight:
        return False
    return weight >= max(_CLOSE_WEIGHT, _CLOSE_SHARE * query.weight(query.weights))


def _best_buys(hits: Sequence[Hit], held: str, need: Need) -> list[Hit]:
    """Those that add most chance for their tokens."""
    total = fsum(exp(hit.score - hits[0].score) for hit in hits)
    found = 0.0  # The chance that the prompt holds the right line.
    lacking: dict[str, tuple[float, Hit]] = {}
    for hit in hits:
        chance = exp(hit.score - hits[0].score) / total
        if _is_held(hit, held):
            found += chance
        else:
            lacking.setdefault(hit.text, (chance, hit))
    if found >= need.answered:
        return []
    chosen = []
    for chance, hit in sorted(lacking.values(), key=_worth, reverse=True)[: need.most_lines]:
        chosen.append(hit)
        found += chance
        if found >= need.enough:
            break
    return chosen


def _worth(candidate: tuple[float, Hit]) -> float:
    chance, hit = candidate
    return chance / (rough_tokens(hit.text) + _LABEL_TOKENS)


def _is_held(hit: Hit, held: str) -> bool:
    """Memory may have tidied a sentence's two ends."""
    return tidied(hit.text)[1:-1] in held


def _update(hits: Sequence[Hit], query: Query) -> Hit | None:
    """The latest line that may change what the best one says: it is on the same subject, with news or a new figure."""
    best = hits[0]
    updates = []
    for hit in hits:
        if hit.source <= best.source or hit.text.endswith(("?", "？")):
            continue
        if query.weight(hit.matched & best.matched) < max(_SUBJECT_WEIGHT, _SUBJECT_SHARE * query.weight(best.matched)):
            continue
        if announces_change(hit.text) or (figures(best.text) and figures(hit.text) - figures(best.text)):
            updates.append(hit)
    return max(updates, key=lambda hit: hit.source, default=None)
