"""The people of one story, found once for notes, recall and lorebook keys alike.

What it says of a place in the story never depends on a later message, and it reads only as far as it is asked about.
"""

from bisect import bisect_left
from collections.abc import Sequence
from itertools import chain
from math import log

from chatcompact.memory.chapters import Chapter, Chapters, Passage
from chatcompact.text.clues import Clues, clues_in
from chatcompact.text.introductions import introduction
from chatcompact.text.roster import Person, Roster
from chatcompact.text.sentences import Sentence
from chatcompact.text.voices import Context, with_speakers

__all__ = ["Cast", "Context", "Person", "context_of"]

_SCENE_MESSAGES = 4  # How far back to look for who "she" is.
_REMEMBERED_MESSAGES = 12  # How long after someone was last named "the doctor" still means them.
_INTRODUCED_WITHIN = 6  # Messages, either side of the one that shows somebody to be a person.


class Cast:
    def __init__(self, story: Chapters) -> None:
        self._story = story
        self._offered: dict[int, Clues] = {}
        self._roster = Roster()
        self._introductions: dict[tuple[Person, int], Person] = {}

    def offer(self, index: int, clues: Clues) -> None:
        """A message's clues, which then need not be looked for."""
        self._offered[index] = clues

    def rewind(self, length: int) -> None:
        """Forget all that was learnt from the messages after the first `length`."""
        self._roster.rewind(length)
        self._offered = {index: clues for index, clues in self._offered.items() if index < length}
        self._introductions = {key: person for key, person in self._introductions.items() if key[1] <= length}

    def people(self, stop: int) -> list[Person]:
        """Those in the first `stop` messages, the most prominent first."""
        self._read(stop)
        return self._ranked(set(self._roster.known(stop).values()), 0, stop)

    def around(self, chapter: Chapter) -> list[Person]:
        """Those who are in a chapter or were just before it, the most prominent first."""
        start = max(0, chapter.start - _SCENE_MESSAGES)
        return self._ranked(self._named(start, chapter.stop, since=start), start, chapter.stop)

    def context(self, chapter: Chapter) -> Context:
        """All that reading a chapter takes from the story before it. It is part of a cache key."""
        return self._context(chapter.start, chapter.stop)

    def newness(self, chapter: Chapter, stop: int) -> float:
        """How much a chapter brings in that the first `stop` messages return to."""
        self._read(stop)
        names = sorted(chain.from_iterable(self._roster.firsts[chapter.start : chapter.stop]))
        return sum(log(1 + bisect_left(self._roster.sightings(name), stop)) for name in names)

    def sentences(self, index: int) -> list[Sentence]:
        """A message's sentences, with their speakers."""
        start = max(0, index - _SCENE_MESSAGES)
        return with_speakers(self._story.passages[start : index + 1], self._context(start, index + 1))[-1]

    def _context(self, start: int, stop: int) -> Context:
        people = self._named(start, stop, since=max(0, start - _REMEMBERED_MESSAGES))
        # Without their message numbers, which would all change when an earlier message is deleted.
        return tuple(sorted(Person(each.name, each.other_names, gender=each.gender) for each in people))

    def _named(self, start: int, stop: int, *, since: int) -> set[Person]:
        self._read(stop)
        known = self._roster.known(stop)
        passages = self._story.passages[start:stop]
        names = {passage.speaker for passage in passages}.union(*self._roster.clues[since:stop])
        unspaced = [name for name in known.keys() - names if name >= "\u3040"]
        if unspaced:  # Clues hold a Chinese name only where it is a subject.
            text = "".join(passage.text for passage in passages)
            names.update(name for name in unspaced if name[-1] in text and name in text)
        return {known[name] for name in names if name in known}

    def _ranked(self, people: set[Person], start: int, stop: int) -> list[Person]:
        # "The Auditor" may be somebody whom the list has by name.
        people = {
            each for each in people if not each.name.startswith("The ") or self._roster.sightings(f"@{each.name}")
        }
        ranked = sorted(people, key=lambda person: (-self._roster.prominence(person, start, stop), person))
        return [self._introduced(person, stop) for person in ranked]

    def _introduced(self, person: Person, stop: int) -> Person:
        names = (person.name, *person.other_names)
        first = min(
            [person.first_message, *(self._roster.sightings(name)[0] for name in names if self._roster.sightings(name))]
        )
        stop = min(stop, person.first_message + _INTRODUCED_WITHIN)
        if (person, stop) not in self._introductions:
            near = {
                *range(max(0, first - 2), first + 3),
                *range(max(0, person.first_message - _INTRODUCED_WITHIN), stop),
            }
            words, epithet = introduction(
                names, (self._story.passages[each].text for each in sorted(near) if each < stop)
            )
            other_names = (*person.other_names, epithet) if epithet else person.other_names
            self._introductions[person, stop] = Person(person.name, other_names, words, first, person.gender)
        return self._introductions[person, stop]

    def _read(self, stop: int) -> None:
        for index in range(len(self._roster.clues), stop):
            speaker, role, text, _ = self._story.passages[index]
            self._roster.learn(speaker, role, self._offered.pop(index, {}) or clues_in(text))


def context_of(passages: Sequence[Passage]) -> Context:
    """For passages that stand alone."""
    roster = Roster()
    for passage in passages:
        roster.learn(passage.speaker, passage.role, clues_in(passage.text))
    return tuple(sorted(set(roster.known(len(passages)).values())))
