"""Rank the folded sentences for a query. Scores are log-odds, so that different kinds of evidence add up.

The sentence that answers seldom holds the question's words itself: they are in its message or those around it. So
the words find the place, and within it the sentence that says most wins.
"""

import heapq
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from math import fsum, log1p
from typing import NamedTuple

from chatcompact.recall.callbacks import Callback
from chatcompact.recall.index import Entry, Index
from chatcompact.recall.query import Query

# What a term counts for a message, by how far after its nearest holder the message stands. Answers follow questions.
NEARNESS = {0: 1.0, 1: 1.15, -1: 0.45, 2: 0.45, -2: 0.45}
MESSAGE_WEIGHTS = {
    "terms": 1.4,
    "named author": 2.2,
    "player": -0.6,
    "lateness": 1.5,  # For its place in the chat, from 0 to 1, if the question is about now or about the beginning.
}
SENTENCE_WEIGHTS = {
    "any term": 0.5,
    "terms": 0.8,
    "terms before": 0.6,  # In the two sentences before it,
    "terms after": 0.35,  # and the two after.
    "novelty": 2.1,
}

_SENTENCES_A_MESSAGE = 4  # How many are looked at closely, on average.
_MOST_PROMISE = -1.0  # With novelty. A sentence that is dense with facts would otherwise win whatever was asked.


class Closeness(NamedTuple):
    """What an embedding model makes of a query."""

    messages: Collection[int]  # Those with the closest sentences.
    odds: Callable[[int, int], float]  # For any sentence, by message and place in it.


class Hit(NamedTuple):
    score: float
    source: int  # Its message, or its scene if it is a note.
    place: int  # Among that one's sentences or notes.
    text: str
    matched: set[str]


def message_query(index: Index, callback: Callback, cut: int) -> Query:
    return Query(callback, {term: index.postings.holders(term, cut) for term in callback.terms}, cut)


def search(index: Index, query: Query, places: dict[int, float], closeness: Closeness | None) -> list[Hit]:
    """The best sentences of these messages, best first."""
    candidates = []
    for number, message_score in places.items():
        for score, place, matched in _sentences(index.entries(number), query):
            meaning = closeness.odds(number, place) if closeness else 0
            candidates.append((message_score + score + meaning, number, place, matched))
    hits = []
    for score, number, place, matched in heapq.nlargest(_SENTENCES_A_MESSAGE * len(places), candidates):
        sentence, keys, promise = index.entries(number)[place]
        novelty = SENTENCE_WEIGHTS["novelty"] * _novelty(index, keys, query.size)
        score += min(novelty, _MOST_PROMISE - promise)
        hits.append(Hit(score, number, place, sentence.text, matched))
    return sorted(hits, reverse=True)


def best_messages(index: Index, query: Query, most: int, closeness: Closeness | None) -> dict[int, float]:
    """The likeliest places, with their scores."""
    close = set(closeness.messages if closeness else ())
    nearby = set(close)
    for number in query.closest(2 * most):
        nearby.update(range(max(0, number - 1), min(query.size, number + 3)))
    within_reach = {number - distance for number in nearby for distance in NEARNESS}
    matches: defaultdict[int, float] = defaultdict(float)
    for term in query.weights:
        holders = within_reach.intersection(query.holders[term])
        nearness = {}
        for distance, share in reversed(NEARNESS.items()):  # So that the nearest holder has the last word.
            for holder in holders:
                nearness[holder + distance] = share
        evidence = query.evidence([term])
        for number in nearby & nearness.keys():
            matches[number] += evidence * nearness[number]
    for_lateness = MESSAGE_WEIGHTS["lateness"] * query.callback.lateness
    scores = {}
    for number in sorted(nearby):
        passage = index.passages[number]
        scores[number] = MESSAGE_WEIGHTS["terms"] * matches[number]
        scores[number] += MESSAGE_WEIGHTS["named author"] * (passage.speaker in query.callback.speakers)
        scores[number] += MESSAGE_WEIGHTS["player"] * (passage.role == "user")
        scores[number] += for_lateness * number / query.size
    best = close.union(heapq.nlargest(most, scores, key=scores.__getitem__))
    return {number: scores[number] for number in best}


def _sentences(entries: Sequence[Entry], query: Query) -> Iterator[tuple[float, int, set[str]]]:
    """For each of a message's sentences, a first score, its place, and the terms that it holds."""
    weights = SENTENCE_WEIGHTS
    matches = [entry.keys & query.terms for entry in entries]
    whole = " ".join(entry.sentence.text for entry in entries)
    for pair in filter(whole.__contains__, query.pairs):
        for entry, matched in zip(entries, matches, strict=True):
            if pair in entry.sentence.text:
                matched.add(pair)
    padded: list[set[str]] = [set(), set(), *matches, set(), set()]
    for place, matched in enumerate(matches):
        score = entries[place].promise
        if matched:
            score += weights["any term"] + weights["terms"] * query.evidence(matched)
        before = (padded[place] | padded[place + 1]) - matched
        if before:
            score += weights["terms before"] * query.evidence(before)
        after = (padded[place + 3] | padded[place + 4]) - matched - before
        if after:
            score += weights["terms after"] * query.evidence(after)
        yield score, place, matched


def _novelty(index: Index, keys: set[str], cut: int) -> float:
    """How much a sentence says that the chat seldom says elsewhere. A lone character says less than a word."""
    spreads = zip(keys, index.postings.spreads(keys, cut), strict=True)
    return log1p(fsum([(3 if len(key) > 1 else 0.9) / (2 + spread) for key, spread in spreads]))
