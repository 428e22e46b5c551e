"""Which messages hold which words, gathered only as far as it is asked for.

Every answer is about the messages before a cut, so later messages cannot change one.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import partial

from chatcompact.memory.chapters import Passage
from chatcompact.memory.volumes import VolumeCache, volumes
from chatcompact.text.words import is_pair, keys

_VERSION = 2  # Raise it when `keys` changes.

# For each key in a volume, a character for each message that holds it: chr(0) for the first. Text loads quickest.
_Places = dict[str, str]


class Postings:
    def __init__(self, passages: Sequence[Passage], language: str, volume_cache: VolumeCache) -> None:
        self.language = language
        self._passages = passages
        self._volume_cache = volume_cache
        self._volumes: list[tuple[range, _Places]] = []
        self._holders: dict[str, list[int]] = {}  # For the keys that have been asked about.
        self._pairs: dict[str, tuple[list[int], int]] = {}  # Their holders, and how far we have looked.

    def rewind(self, length: int) -> None:
        while self._length > length:
            self._volumes.pop()
            self._holders, self._pairs = {}, {}

    def holders(self, term: str, cut: int) -> list[int]:
        """The messages that hold a term, in order."""
        self._extend(cut)
        holders = self._pair_holders(term, cut) if is_pair(term) else self._key_holders(term)
        return holders[: bisect_left(holders, cut)]

    def spreads(self, keys: Iterable[str], cut: int) -> list[int]:
        """How many messages hold each key."""
        self._extend(cut)
        return [bisect_left(self._holders.get(key) or self._key_holders(key), cut) for key in keys]

    @property
    def _length(self) -> int:
        return self._volumes[-1][0].stop if self._volumes else 0

    def _key_holders(self, key: str) -> list[int]:
        if key not in self._holders:
            holders = self._holders[key] = []
            for volume, places in self._volumes:
                if key in places:
                    holders += _numbers(volume, places[key])
        return self._holders[key]

    def _pair_holders(self, pair: str, cut: int) -> list[int]:
        """Pairs are too many to index, so one is looked for among the holders of its rarer character."""
        holders, searched = self._pairs.get(pair, ([], 0))
        if searched < cut:
            rarer = min(map(self._key_holders, pair), key=len)
            unsearched = rarer[bisect_left(rarer, searched) : bisect_left(rarer, cut)]
            holders += [number for number in unsearched if pair in self._passages[number].text]
            self._pairs[pair] = holders, cut
        return holders

    def _extend(self, length: int) -> None:
        if length <= self._length:
            return
        texts = {}
        for volume in volumes(self._length, length):
            texts[volume] = [passage.text for passage in self._passages[volume.start : volume.stop]]
        results = self._volume_cache(f"postings {_VERSION} {self.language}", partial(_places, self.language), texts)
        for volume, places in zip(texts, results, strict=True):
            self._volumes.append((volume, places))
            for key in places.keys() & self._holders.keys():
                self._holders[key] += _numbers(volume, places[key])


def _numbers(volume: range, places: str) -> Iterable[int]:
    return map(volume.start.__add__, map(ord, places))


def _places(language: str, texts: Sequence[str]) -> _Places:
    places: defaultdict[str, str] = defaultdict(str)
    for place, text in enumerate(texts):
        character = chr(place)
        for key in keys(text, language):
            places[key] += character
    return places
