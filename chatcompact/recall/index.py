"""All that a search reads of a chat: who holds which words, and each message's sentences. None is read twice."""

from collections.abc import Sequence
from math import log
from typing import NamedTuple

from chatcompact.memory.chapters import Passage
from chatcompact.memory.volumes import VolumeCache
from chatcompact.recall.postings import Postings
from chatcompact.text.cast import Cast
from chatcompact.text.salience import weight_of
from chatcompact.text.sentences import Sentence, sentences
from chatcompact.text.words import keys, terms
from chatcompact.tokens import rough_tokens

PROMISE_WEIGHTS = {
    "salience": 0.7,
    "spoken": 0.6,
    "question": -0.5,
    "tag": -3.0,
    "edge": -0.9,  # A long reply opens with a reaction and closes with a cue.
    "size": -0.9,  # For its logarithm. A long sentence looks salient for its length alone.
}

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
        self.postings = Postings(passages, "english", volume_cache)
        self._entries: dict[int, list[Entry]] = {}
        self._with_speakers: dict[int, list[Sentence]] = {}
        self._note_terms: dict[str, set[str]] = {}

    def rewind(self, length: int) -> None:
        self.postings.rewind(length)
        self._entries = {number: entries for number, entries in self._entries.items() if number < length}
        self._with_speakers = {number: found for number, found in self._with_speakers.items() if number < length}

    def read_as(self, language: str) -> None:
        """Stem words as this language does."""
        if language != self.postings.language:
            self.postings = Postings(self.passages, language, self._volume_cache)
            self._entries, self._note_terms = {}, {}

    def entries(self, number: int) -> list[Entry]:
        """A message's sentences, as yet without their speakers."""
        if number not in self._entries:
            self._entries[number] = _entries(self.passages[number].text, self.postings.language)
        return self._entries[number]

    def with_speaker(self, number: int, place: int) -> Sentence:
        """One of its `entries`. This is slow work, so it is left until a sentence is wanted."""
        if number not in self._with_speakers:
            self._with_speakers[number] = self._cast.sentences(number)
        return self._with_speakers[number][place]

    def note_terms(self, text: str) -> set[str]:
        """Notes outlive many folds, so each is read once."""
        if text not in self._note_terms:
            self._note_terms[text] = keys(text, self.postings.language) | terms(text, self.postings.language)
        return self._note_terms[text]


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
