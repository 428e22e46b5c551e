"""What the rest of the program needs from a cache, wherever its entries are kept."""

from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager
from hashlib import sha256
from pathlib import Path
from typing import Literal, Protocol, get_args

import orjson

FORMAT_VERSION = 1
PLAIN_LAYOUT = f"v{FORMAT_VERSION}"  # A layout names a format and any encryption key. No two share an entry.

Kind = Literal[
    "user",  # pins and corrections, which only the user removes
    "paid",  # a model's summaries
    "free",  # whatever can be rebuilt at no cost
    "files",  # each chat's latest summary and prompt, as plain files
    "chats",  # manifests
    "usage",  # lifetime counters
]
KINDS: tuple[Kind, ...] = get_args(Kind)


def key_for(kind: Kind, *parts: object) -> str:
    """Name an entry by everything that shaped it: key_for("paid", model, prompt) -> "paid/9f86d081..."."""
    return f"{kind}/{sha256(orjson.dumps(parts, default=list)).hexdigest()[:32]}"


def file_key(owner: str, body: bytes, suffix: str) -> str:
    """A plain file has no room for a checksum, so its name is one. The owner keeps two chats' copies apart."""
    return f"files/{owner[-8:]}-{sha256(body).hexdigest()[:24]}{suffix}"


def with_checksum(key: str, body: bytes) -> bytes:
    """The checksum covers the key too, which exposes an intact entry that was copied under another name."""
    return sha256(key.encode() + b"\n" + body).hexdigest().encode() + b"\n" + body


def checked(key: str, data: bytes) -> bytes | None:
    """Undo `with_checksum`, or return None if the data is damaged."""
    body = data.partition(b"\n")[2]
    return body if data == with_checksum(key, body) else None


class Store(Protocol):
    """Every method may be called from many threads and processes at once, and may raise `CacheError`."""

    location: str  # For the user to see, so it holds no password.

    def read(self, key: str) -> bytes | None:
        """Return the body, or None if the entry is absent or damaged."""

    def write(self, key: str, body: bytes) -> None:
        """Publish an entry whole or not at all."""

    def delete(self, key: str) -> None: ...

    def touch(self, keys: Iterable[str]) -> None:
        """Note that entries are still in use, where unused ones expire."""

    def sizes(self, kind: Kind) -> Iterator[tuple[str, int]]:
        """Yield the key and stored bytes of each entry of a kind, damaged ones too."""

    def lock(self, key: str) -> AbstractContextManager[object]:
        """Wait until no one else holds this key. A holder's death releases it."""

    def path(self, key: str) -> Path | None:
        """Where a "files" entry can be read as a plain file, if anywhere."""

    def sweep(self) -> None:
        """Remove what killed runs left behind."""
