"""Which messages hold which words, gathered only as far as it is asked for.

Every answer is about the messages before a cut, so later messages cannot change one.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from chatcompact.language.salience import weight_of
from chatcompact.language.sentences import Sentence
from chatcompact.language.voices import Voices
from chatcompact.language.words import is_pair, keys
from chatcompact.memory.chapters import Passage

_SCENE_MESSAGES = 4  # How far back to look for who "she" is.


class Entry(NamedTuple):
    sentence: Sentence
    keys: set[str]
    weight: float


class Index:
    def __init__(self, passages: Sequence[Passage]) -> None:
        self.passages = passages
        self._length = 0
        self._postings: defaultdict[str, list[int]] = defaultdict(list)
        self._entries: dict[int, list[Entry]] = {}

    def rewind(self, length: int) -> None:
        if length < self._length:
            for postings in self._postings.values():
                del postings[bisect_left(postings, length) :]
            self._entries = {number: entries for number, entries in self._entries.items() if number < length}
            self._length = length

    def holders(self, term: str, cut: int) -> list[int]:
        """The messages that hold a term, in order."""
        if is_pair(term):
            rarer = min(term, key=lambda character: self.spread(character, cut))
            return [number for number in self.holders(rarer, cut) if term in self.passages[number].text]
        spread = self.spread(term, cut)
        return self._postings[term][:spread] if spread else []

    def spread(self, key: str, cut: int) -> int:
        """How many messages hold a key."""
        if cut > self._length:
            self._extend(cut)
        return bisect_left(self._postings.get(key, ()), cut)

    def entries(self, number: int) -> list[Entry]:
        """A message's sentences."""
        if number not in self._entries:
            scene = [(each.speaker, each.text) for each in self.passages[max(0, number - _SCENE_MESSAGES) : number + 1]]
            found = Voices(scene).sentences_of(len(scene) - 1)
            self._entries[number] = [Entry(sentence, keys(sentence.text), weight_of(sentence)) for sentence in found]
        return self._entries[number]

    def _extend(self, length: int) -> None:
        for number in range(self._length, length):
            for key in keys(self.passages[number].text):
                self._postings[key].append(number)
        self._length = length
