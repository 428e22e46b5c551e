"""Which messages hold which words, gathered only as far as it is asked for.

Every answer is about the messages before a cut, so later messages cannot change one.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Sequence
from math import log
from typing import NamedTuple

from chatcompact.memory.chapters import Passage
from chatcompact.memory.volumes import VolumeCache, by_volume
from chatcompact.text.cast import context_of
from chatcompact.text.salience import weight_of
from chatcompact.text.sentences import Sentence
from chatcompact.text.voices import with_speakers
from chatcompact.text.words import is_pair, keys
from chatcompact.tokens import rough_tokens

_VERSION = 1  # Raise it when `keys` changes.
_SCENE_MESSAGES = 4  # How far back to look for who "she" is.


class Entry(NamedTuple):
    sentence: Sentence
    keys: set[str]
    promise: float  # Log-odds that it is worth its tokens, whatever is asked.


class Index:
    def __init__(self, passages: Sequence[Passage], volume_cache: VolumeCache) -> None:
        self._volume_cache = volume_cache
        self.passages = passages
        self._length = 0
        self._postings: defaultdict[str, list[int]] = defaultdict(list)
        self._pairs: dict[str, tuple[list[int], int]] = {}  # Their holders, and how far we have looked.
        self._entries: dict[int, list[Entry]] = {}

    def rewind(self, length: int) -> None:
        if length < self._length:
            for postings in self._postings.values():
                del postings[bisect_left(postings, length) :]
            self._entries = {number: entries for number, entries in self._entries.items() if number < length}
            self._length, self._pairs = length, {}

    def holders(self, term: str, cut: int) -> list[int]:
        """The messages that hold a term, in order."""
        if is_pair(term):
            return self._pair_holders(term, cut)
        ((_, spread),) = self.spreads([term], cut)
        return self._postings[term][:spread] if spread else []

    def spreads(self, keys: Iterable[str], cut: int) -> list[tuple[str, int]]:
        """Each key, and how many messages hold it."""
        if cut > self._length:
            self._extend(cut)
        return [(key, bisect_left(self._postings.get(key, ()), cut)) for key in keys]

    def entries(self, number: int) -> list[Entry]:
        """A message's sentences."""
        if number not in self._entries:
            scene = self.passages[max(0, number - _SCENE_MESSAGES) : number + 1]
            found = with_speakers(scene, context_of(scene))[-1]
            self._entries[number] = [Entry(sentence, keys(sentence.text), _promise(sentence)) for sentence in found]
        return self._entries[number]

    def _pair_holders(self, pair: str, cut: int) -> list[int]:
        """Pairs are too many to index, so one is looked for among the holders of its rarer character."""
        holders, searched = self._pairs.get(pair, ([], 0))
        if searched < cut:
            rarer, spread = min(self.spreads(pair, cut), key=lambda each: each[1])
            postings = self._postings.get(rarer, [])
            unsearched = postings[bisect_left(postings, searched) : spread]
            holders += [number for number in unsearched if pair in self.passages[number].text]
            self._pairs[pair] = holders, cut
        return holders[: bisect_left(holders, cut)]

    def _extend(self, length: int) -> None:
        texts = [passage.text for passage in self.passages[self._length : length]]
        for postings in by_volume(self._volume_cache, f"postings {_VERSION}", self._length, texts, _postings):
            for key, numbers in postings.items():
                self._postings[key] += numbers
        self._length = length


def _promise(sentence: Sentence) -> float:
    text = sentence.text
    return 0.6 * weight_of(sentence) - 0.6 * (text[-1] in "?？") - 1.2 * log(rough_tokens(text) + 10)


def _postings(start: int, texts: Sequence[str]) -> dict[str, list[int]]:
    postings = defaultdict(list)
    for number, text in enumerate(texts, start):
        for key in keys(text):
            postings[key].append(number)
    return postings
