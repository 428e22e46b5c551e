"""A provider's finished reply: what it says that it used, and an optional cache of whole replies."""

import json
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from hashlib import sha256

from chatcompact.providers.bodies import field
from chatcompact.providers.faults import Answer, fault_in
from chatcompact.providers.usage import Usage, usage_of

_CACHE_BYTES = 64 * 2**20
_ENTRY_OVERHEAD_BYTES = 1000
_LAST_EVENTS = 4  # Usage or an error comes at the end of a stream.
# Any other header may be a credential, or may shape the reply.
_INCIDENTAL_HEADERS = ("x-stainless-", "x-request-id", "traceparent", "tracestate")


@dataclass(frozen=True, kw_only=True)
class KeptReply:
    status: int
    content_type: str
    body: bytes

    @property
    def usage(self) -> Usage:
        return usage_of(next((each for each in reversed(self._objects) if field(each, "usage")), None))

    @property
    def succeeded(self) -> bool:
        """Whether it ran to its end with no error, which may hide inside a 200."""
        ended = self.body.rstrip().endswith(b"[DONE]") or not self._is_stream
        return ended and bool(self._objects) and not any(fault_in(Answer(self.status, each)) for each in self._objects)

    @property
    def _is_stream(self) -> bool:
        return self.content_type.startswith("text/event-stream")

    @cached_property
    def _objects(self) -> list[object]:
        texts = [self.body]
        if self._is_stream:
            texts = [line[5:] for line in self.body.splitlines() if line.startswith(b"data:")][-_LAST_EVENTS:]
        objects = []
        for text in texts:
            with suppress(ValueError, RecursionError):
                objects.append(json.loads(text))
        return objects


def reply_key(url: str, headers: Mapping[str, str], body: bytes) -> bytes:
    """Covers the whole request as the client sent it, credentials included."""
    kept = sorted((name, value) for name, value in headers.items() if not name.startswith(_INCIDENTAL_HEADERS))
    return sha256(json.dumps([url, kept]).encode() + body).digest()


class ReplyCache:
    """In memory, and for one thread. Every entry lives equally long, so the oldest is always the first to go."""

    def __init__(self, ttl_seconds: float) -> None:
        self._ttl_seconds = ttl_seconds
        self._entries: dict[bytes, tuple[float, KeptReply]] = {}
        self._size_bytes = 0

    def get(self, key: bytes) -> KeptReply | None:
        self._trim()
        return self._entries[key][1] if key in self._entries else None

    def put(self, key: bytes, reply: KeptReply) -> None:
        if reply.succeeded and key not in self._entries:
            self._entries[key] = (time.monotonic() + self._ttl_seconds, reply)
            self._size_bytes += len(reply.body) + _ENTRY_OVERHEAD_BYTES
            self._trim()

    def _trim(self) -> None:
        while self._entries:
            key, (expiry, reply) = next(iter(self._entries.items()))
            if expiry > time.monotonic() and self._size_bytes <= _CACHE_BYTES:
                break
            del self._entries[key]
            self._size_bytes -= len(reply.body) + _ENTRY_OVERHEAD_BYTES
