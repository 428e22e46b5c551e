"""Turn texts into vectors: with a model on this machine, or at an OpenAI-compatible endpoint."""

import threading
import time
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

from chatcompact.errors import ChatCompactError, SettingsError, needing_extra
from chatcompact.providers.faults import NoAnswer, fault_in
from chatcompact.providers.servers import server_for
from chatcompact.summarizers.endpoint import BACKOFF_SECONDS

if TYPE_CHECKING:
    from chatcompact.providers.connection import Connection

KEY_VARIABLE = "CHATCOMPACT_EMBEDDING_API_KEY"  # Not the summariser's key, whose host may be another.
_BATCH_TEXTS = 128


class Embedder(Protocol):
    identity: str
    paid: bool

    def embed(self, texts: Sequence[str]) -> Any:
        """One vector a text, in any form that NumPy reads."""


def embedder_for(model: str | None, url: str | None, timeout_seconds: float) -> Embedder:
    if not model:
        raise SettingsError("--embedding-url needs --embedding-model, the name of the model to ask there")
    return RemoteEmbedder(model, url, timeout_seconds) if url else LocalEmbedder(model)


class LocalEmbedder:
    """A sentence-transformers model from a folder or the Hub, loaded when it is first needed."""

    paid = False

    def __init__(self, model: str) -> None:
        folder = Path(model).expanduser()
        self.identity = str(folder.resolve()) if folder.is_dir() else model
        self._lock = threading.Lock()

    def embed(self, texts: Sequence[str]) -> Any:
        with self._lock:
            return self._model.encode(list(texts), show_progress_bar=False)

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
        self._model = model
        self._timeout_seconds = timeout_seconds
        self.identity = f"{self._server.identity} {model}"

    def embed(self, texts: Sequence[str]) -> list[Any]:
        batches = (texts[start : start + _BATCH_TEXTS] for start in range(0, len(texts), _BATCH_TEXTS))
        return [vector for batch in batches for vector in self._batch(batch)]

    def _batch(self, texts: Sequence[str]) -> list[Any]:
        body: dict[str, object] = {"model": self._model, "input": list(texts), "encoding_format": "float"}
        for pause_seconds in (*BACKOFF_SECONDS, None):
            try:
                answer = self._connection.post("/embeddings", body, timeout_seconds=self._timeout_seconds)
            except NoAnswer as silence:
                raise self._failure(str(silence)) from None
            if (fault := fault_in(answer)) is None:
                break
            if not fault.is_passing or pause_seconds is None:
                raise self._failure(f"answered HTTP {fault.status}")
            time.sleep(pause_seconds)
        items: Any = answer.body
        try:
            return [item["embedding"] for item in sorted(items["data"], key=lambda item: item.get("index", 0))]
        except (AttributeError, KeyError, TypeError):
            raise self._failure("answered with no embeddings") from None

    @cached_property
    def _connection(self) -> "Connection":
        from chatcompact.providers.connection import Connection

        return Connection(self._server)

    def _failure(self, what: str) -> ChatCompactError:
        return ChatCompactError(
            f"{self._server.url} {what}; check --embedding-url, --embedding-model and {self._server.key_variables}"
        )
