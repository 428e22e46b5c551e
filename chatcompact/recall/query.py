"""A callback's terms, each with the texts that hold it and with how much a match on it says."""

import heapq
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from math import fsum, log, sqrt

from chatcompact.recall.callbacks import Callback, weak_terms
from chatcompact.text.words import is_pair, is_unspaced

# A term weighs as much as it is rare, in nats, but for these.
TERM_WEIGHTS = {
    "character": 0.7,
    "pair": 0.5,
    "idle": 0.3,  # An allusion is not made by words that say little, or that have just been said.
}

_LEAST_WEIGHT = 0.3
_MOST_TERMS = 24
_MOST_HOLDERS = 100  # Of a term's, the latest. So a search takes about as long in a chat of any length.


class Query:
    """For searching `size` texts, which are messages or notes. `holders` has those with each term, in order."""

    def __init__(self, callback: Callback, holders: Mapping[str, Sequence[int]], size: int) -> None:
        self.callback = callback
        self.holders = holders
        self.size = size
        weighed = [(self._weight_of(term), term) for term in holders if holders[term]]
        self.weights = {term: weight for weight, term in heapq.nlargest(_MOST_TERMS, weighed) if weight > _LEAST_WEIGHT}
        self.terms = set(self.weights)
        self.pairs = list(filter(is_pair, self.weights))
        self.shared: defaultdict[int, float] = defaultdict(float)  # The weight of the terms that each text holds.
        for term, weight in self.weights.items():
            for number in holders[term][-_MOST_HOLDERS:]:
                self.shared[number] += weight
        self._ranking = sorted(sorted(self.shared), key=self.shared.__getitem__, reverse=True)  # Ties stay in order.
        # A long message has more words to match by chance.
        self._scale = 1 / sqrt(max(1, self.weight(self.weights)))

    def weight(self, terms: Iterable[str]) -> float:
        return fsum(map(self.weights.__getitem__, terms))

    def evidence(self, terms: Iterable[str]) -> float:
        """Their weight, on a scale that is the same for short and long messages."""
        return self.weight(terms) * self._scale

    def closest(self, most: int) -> list[int]:
        """The texts that share most with it, the closest first."""
        return self._ranking[:most]

    def _weight_of(self, term: str) -> float:
        weight = log((self.size + 1) / (len(self.holders[term]) + 0.5))
        if is_unspaced(term):
            weight *= TERM_WEIGHTS["pair" if is_pair(term) else "character"]
        if not self.callback.is_question and (term in weak_terms() or term in self.callback.just_said):
            weight *= TERM_WEIGHTS["idle"]
        return weight
