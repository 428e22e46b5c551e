"""A one-page recap with no model: how the story began, its turns and how it stands.

A story's conflict has its own names: those that keep coming up beside "debt", "steal" or "trial". The recap quotes the
weighty notes that have such names and such words, each with the sentences around it, so that it reads alone.
"""

import heapq
from collections import defaultdict
from collections.abc import Sequence
from math import fsum, log, log1p
from typing import NamedTuple

from chatcompact.memory.chapters import Passage
from chatcompact.memory.lines import GAP, join_sentences, quote, render, tidied
from chatcompact.memory.notes import CARRIED, Note, Scene
from chatcompact.text.cast import Person
from chatcompact.text.lexicon import stakes
from chatcompact.text.sentences import Sentence, leans_back, marks_speech, sentences
from chatcompact.text.words import has_han, is_chinese, names, terms, words
from chatcompact.tokens import rough_tokens


class _Act(NamedTuple):
    english: str
    chinese: str
    end: float  # As a share of the story.
    tokens: int


_ACTS = (
    _Act("How it began:", "开端：", 0.15, 110),
    _Act("Turning points:", "转折：", 0.8, 300),
    _Act("Lately:", "近况：", 1.0, 70),
)
WEIGHTS = {"note": 0.6, "stakes": 2.2, "conflict": 2.2, "short": -1.0, "loose end": -2.0}
_MOST_NOTES = 3000  # Of a very long story, only the weightiest are looked at.
_MOST_PEOPLE = 40
_MOST_WEIGHT = 5  # What the user wrote is weighed to outlast everything, but need not be the plot.
_CANDIDATES = 40  # For each act.
_SHORT_TOKENS = 16
_EXCERPT_TOKENS = 50
_OPENING_WORDS = 6  # Notes that open alike are one speech, given again.
_THING_SHARE = 0.4
_WORTH_LEFT = 0.7  # Of a word's, each time that it is quoted.


class _Excerpt(NamedTuple):
    scene: int
    note: Note
    names: set[str]
    stakes: set[str]


class Overview:
    def __init__(self, scenes: Sequence[Scene], passages: Sequence[Passage], people: Sequence[Person]) -> None:
        """From every chapter's notes."""
        self._scenes = scenes
        self._passages = passages
        known = [name for person in people[:_MOST_PEOPLE] for name in (person.name, *person.other_names)]
        self._unspaced_names = list(filter(has_han, known))
        self._notes = self._bare_notes()
        self._conflict = _conflict_names(self._notes, {*words(" ".join(known)), *known})
        self._stakes: defaultdict[str, float] = defaultdict(lambda: 1.0)
        self._said: list[set[str]] = []

    def text(self) -> str:
        chinese = is_chinese("".join(each.note.text for each in self._notes[:30]))
        # The first message sets the scene, whatever is at stake in it.
        chosen = self._best([each for each in self._notes if each.note.message == 0 == each.scene], 1)
        blocks = []
        start, length = 0, len(self._scenes)
        for number, act in enumerate(_ACTS):
            stop = min(length, max(start + 1, round(act.end * length)))
            tokens = act.tokens if stop < length else sum(later.tokens for later in _ACTS[number:])
            chosen += self._best([each for each in self._notes if start <= each.scene < stop], tokens)
            if chosen:
                lines = [render([each.note]) for each in chosen]
                blocks.append("\n".join([act.chinese if chinese else act.english, *lines]))
            start, chosen = stop, []
        return "\n\n".join(blocks)

    def _bare_notes(self) -> list[_Excerpt]:
        weights = heapq.nlargest(_MOST_NOTES, [note.weight for scene in self._scenes for note in scene.notes])
        openings: set[tuple[str, ...]] = set()
        excerpts = []
        for number, scene in enumerate(self._scenes):
            for note in scene.notes:
                if note.weight < weights[-1]:
                    continue
                opening = tuple(words(note.text)[:_OPENING_WORDS]) or (note.text,)
                if opening not in openings:
                    openings.add(opening)
                    excerpts.append(_Excerpt(number, note, self._names(note.text), stakes(note.text)))
        return excerpts

    def _names(self, text: str) -> set[str]:
        return {*names(text), *filter(text.__contains__, self._unspaced_names)}

    def _best(self, notes: Sequence[_Excerpt], room_tokens: int) -> list[_Excerpt]:
        """In the story's order."""
        waiting = heapq.nlargest(_CANDIDATES, range(len(notes)), key=lambda place: self._worth(notes[place]))
        chosen = {}
        while waiting and room_tokens > 0:
            place = max(waiting, key=lambda place: self._worth(notes[place]))
            waiting.remove(place)
            best = self._widened(notes[place])
            its_terms = terms(best.note.text)
            if any(3 * len(its_terms & said) > min(len(its_terms), len(said)) for said in self._said):
                continue
            chosen[place] = best
            room_tokens -= rough_tokens(best.note.text)
            self._said.append(its_terms)
            for name in best.names:
                self._conflict[name] *= _WORTH_LEFT
            for word in best.stakes:
                self._stakes[word] *= _WORTH_LEFT
        return [chosen[place] for place in sorted(chosen)]

    def _worth(self, excerpt: _Excerpt) -> float:
        worth = WEIGHTS["note"] * min(excerpt.note.weight, _MOST_WEIGHT)
        worth += WEIGHTS["stakes"] * log1p(fsum(map(self._stakes.__getitem__, excerpt.stakes)))
        worth += WEIGHTS["conflict"] * fsum(heapq.nlargest(3, map(self._conflict.__getitem__, excerpt.names)))
        worth += WEIGHTS["short"] * (rough_tokens(excerpt.note.text) < _SHORT_TOKENS)
        return worth + WEIGHTS["loose end"] * leans_back(excerpt.note.text.lstrip(f'*"“{GAP}'))

    def _widened(self, excerpt: _Excerpt) -> _Excerpt:
        note = excerpt.note
        if note.message is None or self._scenes[excerpt.scene].start == CARRIED:
            return excerpt
        story = self._passages[note.message].text
        message = sentences(story)
        held = [place for place, each in enumerate(message) if each.text[1:-1] in note.text]
        if not held:
            return excerpt
        place = max(held, key=lambda place: len(message[place].text))
        text = join_sentences(tidied(each.text) for each in _around(message, place))
        wide = message[place]._replace(text=GAP * leans_back(text) + text, speaker=note.speaker)
        note = quote(wide, note.weight, note.message, is_prose=marks_speech(story))
        return excerpt._replace(note=note, names=self._names(text), stakes=stakes(text))


def _conflict_names(excerpts: Sequence[_Excerpt], people: set[str]) -> defaultdict[str, float]:
    """Each name's worth, by how many scenes have it where something is at stake, and how few have it elsewhere.

    A place or thing that keeps coming up is what the story is about, even where no word says so.
    """
    scenes: defaultdict[str, set[int]] = defaultdict(set)
    tense: defaultdict[str, set[int]] = defaultdict(set)
    for excerpt in excerpts:
        for name in excerpt.names:
            scenes[name].add(excerpt.scene)
            if excerpt.stakes:
                tense[name].add(excerpt.scene)
    worths: defaultdict[str, float] = defaultdict(float)
    for name, some in tense.items():
        worths[name] = log(len(some)) * len(some) / len(scenes[name])
    for name in scenes.keys() - people:
        worths[name] += _THING_SHARE * log(len(scenes[name]))
    return worths


def _around(message: Sequence[Sentence], place: int) -> Sequence[Sentence]:
    """A sentence with as much as fits of the same speech or narration: first what leads up to it, then what follows."""
    start, stop = place, place + 1
    room = _EXCERPT_TOKENS - rough_tokens(message[place].text)

    def fits(other: int) -> bool:
        is_there = 0 <= other < len(message) and message[other][1:] == message[place][1:]
        return is_there and rough_tokens(message[other].text) <= room

    while fits(start - 1):
        start -= 1
        room -= rough_tokens(message[start].text)
    while start < place and leans_back(message[start].text):
        room += rough_tokens(message[start].text)
        start += 1
    while fits(stop):
        room -= rough_tokens(message[stop].text)
        stop += 1
    return message[start:stop]
