"""Find the folded sentences that mean most nearly what a message does. Vectors are cached a chapter at a time."""

from collections.abc import Sequence
from itertools import groupby

import numpy as np
from numpy.typing import NDArray

from chatcompact.errors import ChatCompactError
from chatcompact.memory.chapters import Chapters
from chatcompact.pipeline.manifests import ChatCache
from chatcompact.recall.embedders import Embedder
from chatcompact.recall.search import Closeness
from chatcompact.store.base import key_for
from chatcompact.store.usage import add_embedding_usage
from chatcompact.text.sentences import sentences
from chatcompact.tokens import rough_tokens

Vectors = NDArray[np.int8]  # A byte a dimension is exact enough, and a quarter of the size.
_Span = tuple[int, int, tuple[str, ...]]  # Start, stop, and the ids of its chapters.
_Embedded = tuple[list[tuple[int, int]], Vectors]  # For each vector, its message and its place in that.

_SHORTEST_BYTES = 20
_MOST_MESSAGES = 50
# Log-odds for each standard deviation by which these stand out: a sentence, its message's best, the one before's best.
_OWN, _MESSAGE, _BEFORE = 0.6, 0.7, 0.5


class Meaning:
    """For one chat. With `dry_run`, nothing is paid for: what has no stored vector is not found."""

    def __init__(self, embedder: Embedder, story: Chapters, cache: ChatCache, *, dry_run: bool) -> None:
        self._embedder = embedder
        self._cache = cache
        self._story = story
        self._stored_only = dry_run and embedder.paid
        self._chapters: dict[_Span, _Embedded] = {}
        self._unsent: dict[str, int] = {}

    def take_unsent(self) -> dict[str, int]:
        """The tokens that a dry run has held back since the last call, by key."""
        unsent, self._unsent = self._unsent, {}
        return unsent

    def closeness(self, text: str, cut: int) -> Closeness | None:
        # The parts of a message larger than a chapter share one range, and are embedded as one.
        by_range = groupby(self._story.between(0, cut), lambda chapter: (chapter.start, chapter.stop))
        spans = [(start, stop, tuple(part.id for part in parts)) for (start, stop), parts in by_range]
        self._chapters = {span: self._chapters.get(span) or self._embedded(span) for span in spans}
        places = [place for some, _ in self._chapters.values() for place in some]
        query = self._vectors([text], 0, 0) if places else None
        if query is None:
            return None
        vectors = np.concatenate([vectors for some, vectors in self._chapters.values() if some])
        # What all of a chat's sentences have in common, such as its setting, tells none of them apart.
        similarities = np.einsum("ij,j->i", vectors, query[0] - vectors.mean(axis=0, dtype=np.float32))
        deviations = (similarities - similarities.mean()) / (similarities.std() or 1)
        own = dict(zip(places, deviations.tolist(), strict=True))
        best = np.zeros(cut + 1)  # The spare last item stands for the message before the first.
        np.maximum.at(best, [number for number, _ in places], deviations)
        return Closeness(
            np.argsort(-best[:cut], kind="stable")[:_MOST_MESSAGES].tolist(),
            lambda number, place: (
                _OWN * own.get((number, place), 0) + _MESSAGE * best[number] + _BEFORE * best[number - 1]
            ),
        )

    def _embedded(self, span: _Span) -> _Embedded:
        start, stop, _ = span
        found = {
            (number, place): sentence.text
            for number in range(start, stop)
            for place, sentence in enumerate(sentences(self._story.passages[number].text, ""))
            if len(sentence.text.encode()) >= _SHORTEST_BYTES
        }
        vectors = self._vectors(list(found.values()), start, stop) if found else None
        return ([], np.empty(0, np.int8)) if vectors is None else (list(found), vectors)

    def _vectors(self, texts: Sequence[str], start: int, stop: int) -> Vectors | None:
        key = key_for("paid" if self._embedder.paid else "free", "vectors", self._embedder.identity, texts)
        self._cache.use(key, start, stop)
        if (stored := self._cache.store.read(key)) is None:
            if self._stored_only:
                self._unsent[key] = sum(map(rough_tokens, texts))
                return None
            reply = self._embedder.embed(texts)
            add_embedding_usage(self._cache.store, self._embedder.model, reply.usage)
            stored = _quantized(self._embedder, texts, reply.vectors).tobytes()
            self._cache.store.write(key, stored)
        return np.frombuffer(stored, np.int8).reshape(len(texts), -1)


def _quantized(embedder: Embedder, texts: Sequence[str], reply: object) -> Vectors:
    try:
        vectors = np.asarray(reply, np.float32)
    except (TypeError, ValueError):
        vectors = np.empty(0, np.float32)
    if vectors.ndim != 2 or len(vectors) != len(texts) or not vectors.size or not np.isfinite(vectors).all():
        raise ChatCompactError(f"the embedding model {embedder.identity} did not give one vector for each text")
    lengths = np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-9)
    return np.asarray(np.rint(127 * vectors / lengths), np.int8)
