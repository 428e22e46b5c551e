"""Fit notes into an allowance by choosing the lines that are worth most. This is how the offline summariser merges.

A line is worth its own weight for its size, and more if it says something new, names someone that the story returns
to, or changes a figure that is kept. Age plays no part, so a long chat's beginning has the same chance as its end.
"""

import heapq
from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import lru_cache
from itertools import chain
from math import fsum, log, log1p

from chatcompact.memory.lines import render
from chatcompact.memory.notes import Note, Scene
from chatcompact.text.languages import language_of
from chatcompact.text.lexicon import announces_change, figures
from chatcompact.text.patterns import regex
from chatcompact.text.words import is_scrap, names, terms
from chatcompact.tokens import Count, rough_tokens

VERSION = 7  # Part of every key: raise it when the choice of lines changes.
WRITTEN_WEIGHT = 5.0  # A model's line outranks a quoted one.
KEPT_WEIGHT = 1000.0  # What the user wrote outranks everything.

# In log-odds, like a note's weight.
WEIGHTS = {
    "written size": -1.0,  # A quoted line's weight allows for its size already.
    "new words": 1.1,
    "known name": -1.2,  # A chapter takes every name for new, which few are.
    "thread": 0.7,
    "digression": -2.0,  # A scene full of names that never come up again, such as talk about films.
    "scrap": -1.5,  # "Suits me fine."
    "adrift": -1.2,  # "You've been able to for three years.", where nothing tells who speaks to whom.
    "tally": -3.0,  # "Four, nine, twelve, so 23."
    "change": 1.0,  # "The fair is pushed back to the ninth."
    "update": 5.0,  # The same, when a line that is kept gives the old date.
    "repeat": -5.0,
}

_CANDIDATES = 3  # Lines are weighed against each other until there are about this many times more than fit.
_LINE_TOKENS = 20
_LABEL_TOKENS = 6  # About what a line takes besides its words.
_LEAST_CANDIDATES = 20
_MOST_MISFITS = 4  # How many lines may be too long for what is left before the search for a shorter one ends.
_NOVELTY_LEFT = 0.3  # Of a word's, each time that it is kept.
_THREAD_LEFT = 0.8  # Likewise, of what a name adds.
_THREAD_SCENES = 3  # A name in more scenes than this adds to a line, and one in fewer takes from it.
_MOST_THREAD_SCENES = 8
_SPARE_STRANGERS = 3  # How many more passing names than usual a scene may have and still be story.
_USUAL_CROWDING = 4  # Notes are this many times their allowance before threads count at all.
_RARE_LINES = 5  # Two figures are for the same thing only if they share a word that few other lines have.
_REPEAT_SHARE = 0.7  # A line with this much of its words in one that is kept says the same.
_PERSONAL_SPEECH = regex(r'".*\b(?:I|[Mm]y|me|[Yy]our?)\b')


@lru_cache(maxsize=4096)  # Each merge weighs much the same lines as the last.
def _words_of(text: str, language: str) -> tuple[frozenset[str], frozenset[str], frozenset[str]]:
    return frozenset(terms(text, language)), frozenset(names(text)), frozenset(figures(text))


class _Line:
    """A note that stands a chance, with its words looked at."""

    def __init__(self, scene: int, place: int, note: Note, language: str) -> None:
        self.scene = scene
        self.place = place
        self.note = note
        self.terms, self.names, self.figures = _words_of(note.text, language)
        self.worth = note.weight  # All but what new words and threads add, which falls as other lines are kept.
        if not note.speaker and not self.names and _PERSONAL_SPEECH.match(note.text):
            self.worth += WEIGHTS["adrift"]
        if is_scrap(self.terms):
            self.worth += WEIGHTS["scrap"]
        elif len(self.figures) > max(2, len(self.terms) / 3):
            self.worth += WEIGHTS["tally"]
        elif self.figures and announces_change(note.text):
            self.worth += WEIGHTS["change"]

    def updates(self, other: "_Line") -> bool:
        """Whether it gives a later figure for the same thing, as "Your pay goes up to nine crowns a week." does."""
        if self.scene <= other.scene or not other.figures or self.figures <= other.figures:
            return False
        subject = (self.terms & other.terms) - terms(" ".join(self.figures))
        return len(subject) >= 2 and (announces_change(self.note.text) or 2 * len(subject) > len(self.terms))


def select(scenes: Sequence[Scene], allowance_tokens: int, count: Count) -> list[Scene]:
    """What is left of each scene. Rendered, with a line break after each line, they fit the allowance."""
    ranking = _Ranking(scenes, allowance_tokens)
    page = _Page(allowance_tokens, count)
    misfits = 0
    while misfits < _MOST_MISFITS and (line := ranking.best()):
        if misfits and is_scrap(line.terms) and line.note.weight < KEPT_WEIGHT:
            continue
        if page.add(line):
            ranking.keep(line)
        elif page.turns:
            misfits += 1
    kept: list[list[Note]] = [[] for _ in scenes]
    for (scene, _), (notes, _) in sorted(page.turns.items()):
        kept[scene] += notes.values()
    return [scene._replace(notes=tuple(notes)) for scene, notes in zip(scenes, kept, strict=True)]


class _Page:
    """The lines that are kept. Those of one message may share a label, so a line costs what it adds to them."""

    def __init__(self, room_tokens: int, count: Count) -> None:
        self._room_tokens = room_tokens
        self._count = count
        self.turns: dict[tuple[int, int], tuple[dict[int, Note], int]] = {}  # Notes by their place, and their tokens.

    def add(self, line: _Line) -> bool:
        turn = line.scene, line.place if line.note.message is None else line.note.message
        notes, before = self.turns.get(turn, ({}, 0))
        notes = dict(sorted({**notes, line.place: line.note}.items()))
        after = self._count(render(notes.values()) + "\n")
        if after - before > self._room_tokens:
            return False
        self._room_tokens -= after - before
        self.turns[turn] = notes, after
        return True


class _Ranking:
    """Hands out the best line that is left. Each one that is kept changes the worth of the others."""

    def __init__(self, scenes: Sequence[Scene], allowance_tokens: int) -> None:
        texts = ["\n".join(note.text for note in scene.notes) for scene in scenes]
        language = language_of(" ".join(texts[:10]))
        self._lines = _candidates(scenes, allowance_tokens, language)
        self._waiting = set(range(len(self._lines)))
        self._holders: defaultdict[str, list[int]] = defaultdict(list)
        for number, line in enumerate(self._lines):
            for term in line.terms:
                self._holders[term].append(number)
        # A pair of Chinese characters is about half a word.
        self._novelty = {
            term: (0.5 if term >= "\u3000" else 1) * 3 / (2 + len(holders)) for term, holders in self._holders.items()
        }
        named = [set(names(text)) for text in texts]
        # The less room there is, the more it counts what the story returns to.
        pressure = log(max(1, sum(map(rough_tokens, texts)) / max(1, allowance_tokens) / _USUAL_CROWDING))
        spread = Counter(chain.from_iterable(named))
        self._threads = {name: pressure * _for_thread(scenes) for name, scenes in spread.items()}
        _discount_known_names(self._lines, named)
        digressions = _for_digressions(named, spread)
        for line in self._lines:
            line.worth += pressure * digressions[line.scene]
        self._queue = [(-self._worth(line), number) for number, line in enumerate(self._lines)]
        heapq.heapify(self._queue)

    def best(self) -> _Line | None:
        while self._queue:
            _, number = heapq.heappop(self._queue)
            if number not in self._waiting:
                continue
            entry = -self._worth(self._lines[number]), number
            if self._queue and entry > self._queue[0]:  # Lines kept since have lowered its worth.
                heapq.heappush(self._queue, entry)
            else:
                self._waiting.remove(number)
                return self._lines[number]
        return None

    def keep(self, kept: _Line) -> None:
        for term in kept.terms:
            self._novelty[term] *= _NOVELTY_LEFT
        for name in kept.names:
            if self._threads[name] > 0:
                self._threads[name] *= _THREAD_LEFT
        shared = Counter(chain.from_iterable(map(self._holders.__getitem__, kept.terms)))
        least = min(2, len(kept.terms))
        for number, common in shared.items():
            if common >= least and number in self._waiting:
                self._compare(number, kept, common)

    def _compare(self, number: int, kept: _Line, common: int) -> None:
        """A line that has `common` terms in common with one that is kept may repeat it, or update it."""
        line = self._lines[number]
        if line.note.weight >= KEPT_WEIGHT:
            return
        if line.note.text == kept.note.text:
            self._waiting.remove(number)
        elif line.updates(kept) and self._have_a_rare_word(line, kept):
            line.worth += WEIGHTS["update"]
            heapq.heappush(self._queue, (-self._worth(line), number))
        elif common >= max(3, _REPEAT_SHARE * len(line.terms)):
            line.worth += WEIGHTS["repeat"]

    def _have_a_rare_word(self, line: _Line, other: _Line) -> bool:
        shared = (line.terms & other.terms) - terms(" ".join(line.figures))
        return any(len(self._holders[term]) <= _RARE_LINES for term in shared)

    def _worth(self, line: _Line) -> float:
        new_words = fsum(map(self._novelty.__getitem__, line.terms))
        thread = max(map(self._threads.__getitem__, line.names), default=0)
        return line.worth + WEIGHTS["new words"] * log1p(new_words) + thread


def _candidates(scenes: Sequence[Scene], allowance_tokens: int, language: str) -> list[_Line]:
    """The weightiest notes, in order."""
    wanted = max(_LEAST_CANDIDATES, _CANDIDATES * allowance_tokens // _LINE_TOKENS)
    weights = heapq.nlargest(wanted, [note.weight for scene in scenes for note in scene.notes])
    lines = []
    for number, scene in enumerate(scenes):
        for place, note in enumerate(scene.notes):
            if note.weight >= weights[-1]:
                line = _Line(number, place, note, language)
                if note.message is None:
                    line.worth += WEIGHTS["written size"] * log(rough_tokens(note.text) + _LABEL_TOKENS)
                lines.append(line)
    return lines


def _discount_known_names(lines: Sequence[_Line], named: Sequence[set[str]]) -> None:
    first_scenes: dict[str, int] = {}
    for number, found in enumerate(named):
        for name in found:
            first_scenes.setdefault(name, number)
    for line in lines:
        if all(first_scenes[name] < line.scene for name in line.names):
            line.worth += WEIGHTS["known name"] * min(2, len(line.names))


def _for_digressions(named: Sequence[set[str]], spread: Counter[str]) -> list[float]:
    """What each scene's lines lose, by how many of its names hardly come up again."""
    strangers = [sum(spread[name] < _THREAD_SCENES for name in found) for found in named]
    usual = sorted(strangers)[len(strangers) // 2] + _SPARE_STRANGERS if strangers else 1
    return [WEIGHTS["digression"] * log(max(1, some / usual)) for some in strangers]


def _for_thread(scenes: int) -> float:
    """What a name adds to a line, by how many scenes have it."""
    return WEIGHTS["thread"] * log(min(scenes, _MOST_THREAD_SCENES) / _THREAD_SCENES)
