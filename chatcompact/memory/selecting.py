"""Fit notes into an allowance by shedding their least useful lines. This is how the embedded summariser merges.

A line is worth its own weight plus what it adds: words that are rare in these notes and not yet in a line kept.
Age plays no part, so the beginning of a long chat has the same chance as its end.
"""

import heapq
from collections import Counter
from collections.abc import Sequence
from itertools import chain
from math import fsum, log, log1p

from chatcompact.memory.lines import render
from chatcompact.memory.notes import Note, Scene
from chatcompact.text.trimming import trimmed
from chatcompact.text.words import is_scrap, terms
from chatcompact.tokens import Count, rough_tokens

VERSION = 1  # Part of every key: raise it when the choice of lines changes.
WRITTEN_WEIGHT = 5.0  # A model's line counts as a good sentence.
KEPT_WEIGHT = 1000.0  # What the user wrote outranks everything.

_POOL = 6  # Lines are weighed against each other until there are this many times more than fit.
_MOST_MISFITS = 8  # How many lines may be too long for what is left before the search for a shorter one ends.


def select(notes: Sequence[Scene], allowance_tokens: int, count: Count, *, gist: bool = False) -> list[Scene]:
    """What is left of each of the notes. Rendered, with a line break after each line, they fit the allowance.

    For the `gist` of a story, the words that count are those that it keeps coming back to.
    """
    pool = _pool(notes, allowance_tokens)
    line_terms = [terms(line.text) for _, _, line in pool]
    spread = Counter(chain.from_iterable(line_terms))
    novelty = {
        # A pair of Chinese characters is about half a word.
        term: (0.5 if term >= "\u3000" else 1) * (log(lines) ** 2 if gist else 3 / (2 + lines))
        for term, lines in spread.items()
    }

    def worth(number: int) -> float:
        line = pool[number][2]
        new = fsum(map(novelty.__getitem__, line_terms[number]))
        # A long written line says more; a long quoted one is often only wordier.
        length = (1.8 if line.speaker else 1.0) * log(rough_tokens(line.text) + 3)
        return line.weight + 1.3 * log1p(new) - length - 1.5 * is_scrap(line_terms[number])

    queue = [(-worth(number), number) for number in range(len(pool))]
    heapq.heapify(queue)
    turns: dict[tuple[int, int], tuple[dict[int, Note], int]] = {}
    said: set[str] = set()
    misfits = 0
    while queue and misfits < _MOST_MISFITS:
        _, number = heapq.heappop(queue)
        if queue and (current := -worth(number)) > queue[0][0]:  # Lines kept since have made it less new.
            heapq.heappush(queue, (current, number))
            continue
        which, place, line = pool[number]
        if line.speaker:  # The chat's own words. Written notes are terse already.
            line = line._replace(text=trimmed(line.text))
        if (line.text in said or (misfits and is_scrap(line_terms[number]))) and line.weight < KEPT_WEIGHT:
            continue
        # A message's lines share one label, so a line costs what it adds to its message.
        turn = which, place if line.message is None else line.message
        together, before = turns.get(turn, ({}, 0))
        together = dict(sorted({**together, place: line}.items()))
        size = count(render(together.values()) + "\n")
        if size - before > allowance_tokens:
            misfits += bool(turns)
            continue
        allowance_tokens -= size - before
        turns[turn] = together, size
        said.add(line.text)
        for term in line_terms[number]:
            novelty[term] *= 0.3
    lines: list[list[Note]] = [[] for _ in notes]
    for (which, _), (together, _) in sorted(turns.items()):
        lines[which] += together.values()
    return [some._replace(notes=tuple(kept)) for some, kept in zip(notes, lines, strict=True)]


def _pool(notes: Sequence[Scene], allowance_tokens: int) -> list[tuple[int, int, Note]]:
    size = max(40, _POOL * allowance_tokens // 20)
    least = min(heapq.nlargest(size, [line.weight for some in notes for line in some.notes]), default=0)
    return [
        (which, place, line)
        for which, some in enumerate(notes)
        for place, line in enumerate(some.notes)
        if line.weight >= least
    ]
