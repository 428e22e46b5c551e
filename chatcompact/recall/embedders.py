"""Turn texts into vectors: with a model on this machine, or at an OpenAI-compatible endpoint."""

import threading
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from chatcompact.errors import ChatCompactError, SettingsError, needing_extra
from chatcompact.providers.client import Client
from chatcompact.providers.faults import Answer, Fault, NoAnswer
from chatcompact.providers.servers import server_for
from chatcompact.providers.usage import Usage

KEY_VARIABLE = "CHATCOMPACT_EMBEDDING_API_KEY"  # Not the summariser's key, whose host may be another.
_BATCH_TEXTS = 100  # Gemini's limit. Some servers take fewer, and are found out.
_FEWEST_BATCH_TEXTS = 8
_TOO_MUCH_STATUSES = (400, 413, 422)


class Embeddings(NamedTuple):
    vectors: Any  # One a text, in any form that NumPy reads.
    usage: tuple[Usage, ...] = ()  # Of each request that was billed.


class Embedder(Protocol):
    model: str
    identity: str
    paid: bool

    def embed(self, texts: Sequence[str]) -> Embeddings: ...


def embedder_for(model: str | None, url: str | None, timeout_seconds: float) -> Embedder:
    if not model:
        raise SettingsError("--embedding-url needs --embedding-model, the name of the model to ask there")
    return RemoteEmbedder(model, url, timeout_seconds) if url else LocalEmbedder(model)


class LocalEmbedder:
    """A sentence-transformers model from a folder or the Hub, loaded when it is first needed."""

    paid = False

    def __init__(self, model: str) -> None:
        folder = Path(model).expanduser()
        self.model = model
        self.identity = str(folder.resolve()) if folder.is_dir() else model
        self._lock = threading.Lock()

    def embed(self, texts: Sequence[str]) -> Embeddings:
        with self._lock:
            return Embeddings(self._model.encode(list(texts), show_progress_bar=False))

    @cached_property
    def _model(self) -> Any:
        with needing_extra("local-embeddings"):
            from sentence_transformers import SentenceTransformer
        try:
            return SentenceTransformer(self.identity)
        except (OSError, ValueError) as error:
            raise SettingsError(f"cannot load the embedding model {self.identity}: {error}") from error


class RemoteEmbedder:
    paid = True

    def __init__(self, model: str, url: str, timeout_seconds: float) -> None:
        self._server = replace(server_for(model, url.rstrip("/").removesuffix("/embeddings")), variable=KEY_VARIABLE)
        self.model = model
        self._client = Client(self._server, timeout_seconds=timeout_seconds)
        self._batch_texts = _BATCH_TEXTS
        self.identity = f"{self._server.identity} {model}"

    def embed(self, texts: Sequence[str]) -> Embeddings:
        vectors: list[Any] = []
        billed: list[Usage] = []
        while batch := texts[len(vectors) : len(vectors) + self._batch_texts]:
            outcome = self._send(batch, billed)
            if isinstance(outcome, Answer):
                vectors += self._vectors_in(outcome.body, len(batch))
            elif outcome.status in _TOO_MUCH_STATUSES and len(batch) > _FEWEST_BATCH_TEXTS:
                self._batch_texts = max(len(batch) // 2, _FEWEST_BATCH_TEXTS)
            else:
                raise self._failure(f"answered {self._client.reason(outcome)}")
        return Embeddings(vectors, tuple(billed))

    def _send(self, texts: Sequence[str], billed: list[Usage]) -> Answer | Fault:
        body: dict[str, object] = {"model": self.model, "input": list(texts), "encoding_format": "float"}
        try:
            return self._client.send("/embeddings", body, self._client.deadline(), billed)
        except NoAnswer as silence:
            raise self._failure(str(silence)) from None

    def _vectors_in(self, body: Any, count: int) -> list[Any]:
        try:
            vectors = [item["embedding"] for item in sorted(body["data"], key=lambda item: item.get("index", 0))]
        except (AttributeError, KeyError, TypeError):
            vectors = []
        if len(vectors) != count:
            raise self._failure("did not answer with one embedding for each text")
        return vectors

    def _failure(self, what: str) -> ChatCompactError:
        return ChatCompactError(
            f"{self._server.url} {what}; check --embedding-url, --embedding-model and {self._server.key_variables}"
        )
