"""Rank the written and carried notes for a callback. Each stands alone and names its people, so its own words tell."""

from collections import defaultdict
from collections.abc import Sequence

from chatcompact.memory.notes import CARRIED, Scene
from chatcompact.recall.callbacks import Callback
from chatcompact.recall.index import Index
from chatcompact.recall.query import Query
from chatcompact.recall.search import Hit

NOTE_WEIGHTS = {
    "terms": 2.6,
    "terms beside": 0.8,  # In the notes before and after it.
}

_MOST_NOTES = 20


def search_notes(index: Index, scenes: Sequence[Scene], callback: Callback) -> tuple[list[Hit], Query]:
    """The best notes, best first, and the query as it weighs among notes."""
    notes: list[Hit] = []
    holders = defaultdict(list)
    for source, scene in enumerate(scenes):
        if scene.stand_in and scene.start != CARRIED:
            continue  # It quotes messages, which are searched anyway.
        for place, note in enumerate(scene.notes):
            matched = callback.terms & index.note_terms(note.text)
            for term in matched:
                holders[term].append(len(notes))
            notes.append(Hit(0, source, place, note.text, matched))
    query = Query(callback, holders, len(notes))
    candidates: set[int] = set()
    for number in query.closest(_MOST_NOTES):
        candidates.update(range(max(0, number - 1), min(len(notes), number + 2)))
    hits = []
    for number in candidates:
        matched = notes[number].matched.intersection(query.weights)
        beside = set().union(*(note.matched for note in notes[max(0, number - 1) : number + 2])) - matched
        score = NOTE_WEIGHTS["terms"] * query.evidence(matched)
        score += NOTE_WEIGHTS["terms beside"] * query.evidence(beside.intersection(query.weights))
        hits.append(notes[number]._replace(score=score, matched=matched))
    return sorted(hits, reverse=True), query
