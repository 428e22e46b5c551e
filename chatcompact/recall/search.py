"""Rank the folded sentences for a query. Scores are log-odds, so that different kinds of evidence add up.

The sentence that answers seldom holds the question's words itself: they are in its message or those around it. So
the words find the place, and within it the sentence that says most wins.
"""

import heapq
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from math import fsum, log, log1p
from typing import NamedTuple

from chatcompact.recall.index import Index
from chatcompact.text.sentences import Sentence
from chatcompact.text.words import is_pair, is_scrap, is_unspaced

# Each stage looks more closely at fewer candidates, so a search takes about as long in a chat of any length.
_MOST_TERMS = 24
_LEAST_RARITY = 0.8  # A word in half the messages points to none of them.
_MOST_HOLDERS = 100
_TOKENS_A_MESSAGE = 24  # One message is looked at for each so many tokens that there is room for,
_TOKENS_A_SENTENCE = 7  # and one sentence closely.

# What a term counts for a message, by how far after its holder the message stands. An answer follows its question.
# Weakest first, so that the nearest holder has the last word.
_NEARNESS = {**dict.fromkeys((-6, -5, -4, -3, 3, 4, 5, 6), 0.3), -2: 0.5, 2: 0.5, -1: 0.55, 1: 0.9, 0: 1.0}
_NAMED_SPEAKER = 2.0


class Closeness(NamedTuple):
    """What an embedding model makes of a query."""

    messages: Collection[int]  # Those with the closest sentences.
    odds: Callable[[int, int], float]  # For any sentence, by message and place in it.


@dataclass(frozen=True, kw_only=True)
class Query:
    holders: Mapping[str, list[int]]  # For each of its terms, the folded messages that hold it.
    speakers: frozenset[str]  # Whom it names.
    answer: Callable[[str], bool] | None  # Whether a sentence looks like the kind of answer that it wants.
    closeness: Closeness | None


class Hit(NamedTuple):
    score: float
    message: int
    place: int
    sentence: Sentence
    matched: set[str]


def rarity(term: str, spread: int, cut: int) -> float:
    """A character or a pair of them says less than a word."""
    return log((cut + 1) / (spread + 0.5)) * (0.8 if is_unspaced(term) else 1)


def search(index: Index, query: Query, cut: int, room_tokens: int) -> list[Hit]:
    """The best sentences, best first, and more of them than there is room for."""
    rarities = ((rarity(term, len(holders), cut), term) for term, holders in query.holders.items() if holders)
    weights = {term: weight for weight, term in heapq.nlargest(_MOST_TERMS, rarities) if weight >= _LEAST_RARITY}
    wanted, pairs = set(weights), [term for term in weights if is_pair(term)]
    candidates = []
    for number, context in _best_messages(index, query, weights, cut, 2 + room_tokens // _TOKENS_A_MESSAGE).items():
        for place, (sentence, keys, promise) in enumerate(index.entries(number)):
            score = context + promise + _NAMED_SPEAKER * (sentence.speaker in query.speakers)
            if matched := wanted & keys:
                matched.update(pair for pair in pairs if pair in sentence.text)
                score += 0.8 + 0.2 * fsum(map(weights.__getitem__, matched))
            elif is_scrap(keys):
                score -= 2
            if query.closeness:
                score += query.closeness.odds(number, place)
            candidates.append((score, number, -place, matched))
    hits = []
    for score, number, place, matched in heapq.nlargest(room_tokens // _TOKENS_A_SENTENCE, candidates):
        sentence, keys, _ = index.entries(number)[-place]
        score += 2.1 * _novelty(index, keys, cut) + 1.3 * bool(query.answer and query.answer(sentence.text))
        hits.append(Hit(score, number, -place, sentence, matched))
    if len(weights) == 1 < len(query.holders) and not query.closeness:
        hits = [hit for hit in hits if hit.matched]  # One word of several is too little to vouch for its neighbours.
    return _latest_first(sorted(hits, key=lambda hit: hit[:2], reverse=True), weights)


def _best_messages(index: Index, query: Query, weights: Mapping[str, float], cut: int, most: int) -> dict[int, float]:
    shared: defaultdict[int, float] = defaultdict(float)
    for term, weight in weights.items():
        for number in query.holders[term][-_MOST_HOLDERS:]:
            shared[number] += weight
    seeds = heapq.nlargest(most, zip(shared.values(), shared, strict=True))
    nearby = {near for _, seed in seeds for near in range(max(0, seed - 1), min(cut, seed + 3))}
    close = set(query.closeness.messages if query.closeness else ())
    scores = {number: 0.3 * number / cut for number in nearby | close}
    within_reach = {number - distance for number in scores for distance in _NEARNESS}
    for term, weight in weights.items():
        nearness: dict[int, float] = {}
        holders = within_reach.intersection(query.holders[term])
        for distance, share in _NEARNESS.items():
            for holder in holders:
                nearness[holder + distance] = share
        for number in nearness.keys() & scores.keys():
            scores[number] += 0.5 * weight * nearness[number]
    ranked = (
        (scores[each] + _NAMED_SPEAKER * (index.passages[each].speaker in query.speakers), each) for each in nearby
    )
    return {number: scores[number] for number in close.union(number for _, number in heapq.nlargest(most, ranked))}


def _novelty(index: Index, keys: set[str], cut: int) -> float:
    """How much a sentence says that the chat seldom says elsewhere. A lone character says less than a word."""
    return log1p(fsum([(3 if len(key) > 1 else 0.9) / (2 + spread) for key, spread in index.spreads(keys, cut)]))


def _latest_first(hits: list[Hit], weights: Mapping[str, float]) -> list[Hit]:
    """A fact may have changed, so the last statement on the best hit's subject goes in ahead of it."""
    if not (subject := next((hit.matched for hit in hits if hit.matched), None)):
        return hits
    whole = fsum(weights[term] for term in subject)
    alike = [
        hit
        for hit in hits
        if hit.sentence.text[-1] not in "?？" and fsum(weights[term] for term in hit.matched & subject) >= whole / 2
    ]
    latest = max(alike, key=lambda hit: hit.message, default=hits[0])
    return [latest._replace(score=hits[0].score), *(hit for hit in hits if hit is not latest)]
