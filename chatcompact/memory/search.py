"""Rank the folded sentences for a query. Scores are log-odds, so that different kinds of evidence add up.

The sentence that answers seldom holds the question's words itself: they are in its message or those around it. So
the words find the place, and within it the sentence that says most wins.
"""

import heapq
import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from math import fsum, log, log1p
from typing import NamedTuple

from chatcompact.language.sentences import Sentence
from chatcompact.language.words import is_unspaced
from chatcompact.memory.index import Entry, Index
from chatcompact.tokens import rough_tokens

# Each stage looks more closely at fewer candidates, so a search takes about as long in a chat of any length.
_MOST_TERMS = 24
_MOST_HOLDERS = 300
_MOST_MESSAGES = 28
_MOST_SENTENCES = 100

# What a term counts for a message, by how far after its holder the message stands. An answer follows its question.
_NEARNESS = {**dict.fromkeys(range(-6, 7), 0.3), -2: 0.5, -1: 0.55, 0: 1.0, 1: 0.9, 2: 0.5}
_NAMED_SPEAKER = 2.0

Closeness = Mapping[tuple[int, int], float]  # Log-odds from meaning, by message and place in it.


@dataclass(frozen=True, kw_only=True)
class Query:
    holders: Mapping[str, list[int]]  # For each of its terms, the folded messages that hold it.
    speakers: frozenset[str]  # Whom it names.
    answer: re.Pattern[str] | None  # What its answer would look like.
    closeness: Closeness


class Hit(NamedTuple):
    score: float
    message: int
    place: int
    sentence: Sentence
    matched: frozenset[str]


def rarity(term: str, spread: int, cut: int) -> float:
    """A character or a pair of them says less than a word."""
    return log((cut + 1) / (spread + 0.5)) * (0.8 if is_unspaced(term) else 1)


def search(index: Index, query: Query, cut: int) -> list[Hit]:
    """The best sentences, best first."""
    rarities = ((rarity(term, len(holders), cut), term) for term, holders in query.holders.items() if holders)
    weights = {term: weight for weight, term in heapq.nlargest(_MOST_TERMS, rarities)}
    unspaced = {term for term in weights if is_unspaced(term)}
    hits = []
    for number, context in _best_messages(index, query, weights, cut).items():
        for place, entry in enumerate(index.entries(number)):
            matched = (weights.keys() & entry.keys) | {term for term in unspaced if term in entry.sentence.text}
            own = 0.8 + 0.2 * fsum(weights[term] for term in matched) if matched else 0
            score = context + own + _promise(entry, query) + query.closeness.get((number, place), 0)
            hits.append(Hit(score, number, place, entry.sentence, frozenset(matched)))
    hits = heapq.nlargest(_MOST_SENTENCES, hits, key=_rank)
    hits = [hit._replace(score=hit.score + 2.1 * _novelty(index, hit, cut)) for hit in hits]
    return _latest_first(sorted(hits, key=_rank, reverse=True), weights)


def _best_messages(index: Index, query: Query, weights: Mapping[str, float], cut: int) -> dict[int, float]:
    shared: defaultdict[int, float] = defaultdict(float)
    for term, weight in weights.items():
        for number in query.holders[term][-_MOST_HOLDERS:]:
            shared[number] += weight
    seeds = heapq.nlargest(_MOST_MESSAGES, shared, key=lambda number: (shared[number], number))
    nearby = {near for seed in seeds for near in range(max(0, seed - 1), min(cut, seed + 3))}
    close = {number for number, _ in query.closeness}
    scores = {
        number: 0.5 * sum(weight * _nearness(query.holders[term], number) for term, weight in weights.items())
        + 0.3 * number / cut
        for number in nearby | close
    }
    named = {number: _NAMED_SPEAKER * (index.passages[number].speaker in query.speakers) for number in nearby}
    best = heapq.nlargest(_MOST_MESSAGES, nearby, key=lambda number: (scores[number] + named[number], number))
    return {number: scores[number] for number in close.union(best)}


def _nearness(holders: list[int], number: int) -> float:
    after = bisect_left(holders, number)
    ahead = _NEARNESS.get(number - holders[after], 0) if after < len(holders) else 0
    return max(ahead, _NEARNESS.get(number - holders[after - 1], 0)) if after else ahead


def _promise(entry: Entry, query: Query) -> float:
    """How much a sentence looks like an answer, for the tokens that it takes."""
    text = entry.sentence.text
    return (
        0.6 * entry.weight
        + _NAMED_SPEAKER * (entry.sentence.speaker in query.speakers)
        + 1.3 * bool(query.answer and query.answer.search(text))
        - 0.6 * (text[-1] in "?？")
        - 1.2 * log(rough_tokens(text) + 10)
    )


def _novelty(index: Index, hit: Hit, cut: int) -> float:
    """How much a sentence says that the chat seldom says elsewhere."""
    found = index.entries(hit.message)[hit.place].keys
    return log1p(fsum((0.9 if is_unspaced(key) else 3) / (2 + index.spread(key, cut)) for key in found))


def _latest_first(hits: list[Hit], weights: Mapping[str, float]) -> list[Hit]:
    """A fact may have changed, so the last statement on the best hit's subject goes in ahead of it."""
    if not hits or not (subject := hits[0].matched):
        return hits
    whole = fsum(weights[term] for term in subject)
    alike = [
        hit
        for hit in hits
        if hit.sentence.text[-1] not in "?？" and fsum(weights[term] for term in hit.matched & subject) >= whole / 2
    ]
    latest = max(alike, key=lambda hit: hit.message, default=hits[0])
    return [latest._replace(score=hits[0].score), *(hit for hit in hits if hit is not latest)]


def _rank(hit: Hit) -> tuple[float, int, int]:
    return hit.score, hit.message, -hit.place
