"""How much the rest of a story comes back to what a line says: its degree in a graph of like lines, as in LexRank."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from math import fsum, log, sqrt

_MOST_HOLDERS = 30  # A term in more lines than this links them to nothing in particular.
_SHORTNESS = 100  # Added to each line's squared length, so that two short lines are not alike by chance.
_LEAST_SHARED = 2


def echoes(lines: Sequence[set[str]], scenes: Sequence[int]) -> list[float]:
    """For each line's terms, the sum over the other scenes of its likeness to the nearest line there."""
    holders: defaultdict[str, list[int]] = defaultdict(list)
    for number, terms in enumerate(lines):
        for term in terms:
            holders[term].append(number)
    rarity = {term: log(len(lines) / len(some)) ** 2 for term, some in holders.items()}
    lengths = [sqrt(fsum(map(rarity.__getitem__, terms)) + _SHORTNESS) for terms in lines]
    found = []
    for number, terms in enumerate(lines):
        linked: Counter[int] = Counter()
        for term in terms:
            if len(holders[term]) <= _MOST_HOLDERS:
                linked.update(holders[term])
        nearest: defaultdict[int, float] = defaultdict(float)
        for other, links in linked.items():
            if links >= _LEAST_SHARED and scenes[other] != scenes[number]:
                likeness = fsum(map(rarity.__getitem__, terms & lines[other])) / lengths[number] / lengths[other]
                nearest[scenes[other]] = max(nearest[scenes[other]], likeness)
        found.append(fsum(nearest.values()))
    return found
