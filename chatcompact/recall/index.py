"""Which messages hold which words, gathered only as far as it is asked for.

Every answer is about the messages before a cut, so later messages cannot change one.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import partial
from math import log
from typing import NamedTuple

from chatcompact.memory.chapters import Passage
from chatcompact.memory.volumes import VolumeCache, by_volume
from chatcompact.text.cast import Cast
from chatcompact.text.salience import weight_of
from chatcompact.text.sentences import Sentence, sentences
from chatcompact.text.words import is_pair, keys, terms
from chatcompact.tokens import rough_tokens

PROMISE_WEIGHTS = {
    "salience": 0.7,
    "spoken": 0.6,
    "question": -0.5,
    "tag": -3.0,
    "edge": -0.9,  # A long reply opens with a reaction and closes with a cue.
    "size": -0.9,  # For its logarithm. A long sentence looks salient for its length alone.
}

_VERSION = 1  # Raise it when `keys` changes.
_LONG_REPLY_SENTENCES = 9


class Entry(NamedTuple):
    sentence: Sentence
    keys: set[str]
    promise: float  # Log-odds that it is what is wanted, whatever is asked.


class Index:
    def __init__(self, passages: Sequence[Passage], cast: Cast, volume_cache: VolumeCache) -> None:
        self._cast = cast
        self._volume_cache = volume_cache
        self.passages = passages
        self._language = "english"
        self._length = 0
        self._postings: defaultdict[str, list[int]] = defaultdict(list)
        self._pairs: dict[str, tuple[list[int], int]] = {}  # Their holders, and how far we have looked.
        self._entries: dict[int, list[Entry]] = {}
        self._with_speakers: dict[int, list[Sentence]] = {}
        self._note_terms: dict[str, set[str]] = {}

    def rewind(self, length: int) -> None:
        if length < self._length:
            for postings in self._postings.values():
                del postings[bisect_left(postings, length) :]
            self._entries = {number: entries for number, entries in self._entries.items() if number < length}
            self._length, self._pairs, self._with_speakers = length, {}, {}

    def read_as(self, language: str) -> None:
        """Stem words as this language does."""
        if language != self._language:
            self.rewind(0)
            self._language, self._entries, self._note_terms = language, {}, {}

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
        """A message's sentences, as yet without their speakers."""
        if number not in self._entries:
            self._entries[number] = _entries(self.passages[number].text, self._language)
        return self._entries[number]

    def with_speaker(self, number: int, place: int) -> Sentence:
        """One of its `entries`. This is slow work, so it is left until a sentence is wanted."""
        if number not in self._with_speakers:
            self._with_speakers[number] = self._cast.sentences(number)
        return self._with_speakers[number][place]

    def note_terms(self, text: str) -> set[str]:
        """Notes outlive many folds, so each is read once."""
        if text not in self._note_terms:
            self._note_terms[text] = keys(text, self._language) | terms(text, self._language)
        return self._note_terms[text]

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
        name, work = f"postings {_VERSION} {self._language}", partial(_postings, self._language)
        for postings in by_volume(self._volume_cache, name, self._length, texts, work):
            for key, numbers in postings.items():
                self._postings[key] += numbers
        self._length = length


def _entries(text: str, language: str) -> list[Entry]:
    found = sentences(text)
    edges = (0, found[-1].paragraph) if len(found) >= _LONG_REPLY_SENTENCES else ()
    entries = []
    for place, sentence in enumerate(found):
        # "says Petra, pushing the bowl away."
        follows_speech = place > 0 and found[place - 1].spoken and not sentence.spoken
        is_tag = sentence.is_tag or (follows_speech and sentence.text[0].islower())
        promise = (
            PROMISE_WEIGHTS["salience"] * weight_of(sentence)
            + PROMISE_WEIGHTS["spoken"] * sentence.spoken
            + PROMISE_WEIGHTS["question"] * sentence.text.endswith(("?", "？"))
            + PROMISE_WEIGHTS["tag"] * is_tag
            + PROMISE_WEIGHTS["edge"] * (sentence.paragraph in edges)
            + PROMISE_WEIGHTS["size"] * log(rough_tokens(sentence.text) + 5)
        )
        entries.append(Entry(sentence, keys(sentence.text, language), promise))
    return entries


def _postings(language: str, start: int, texts: Sequence[str]) -> dict[str, list[int]]:
    postings = defaultdict(list)
    for number, text in enumerate(texts, start):
        for key in keys(text, language):
            postings[key].append(number)
    return postings
