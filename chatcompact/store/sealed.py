"""Encryption at rest, around any store. An entry's kind, size and age show; its name and body do not.

Names are sealed with AES-SIV, which gives the same result each time, so an entry can be found and listed.
Bodies are sealed with AES-GCM and bound to their names, so one that was altered or moved is a miss.
"""

import os
from base64 import b32decode, b32encode
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass
from functools import lru_cache

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM, AESSIV
from cryptography.hazmat.primitives.kdf.scrypt import Scrypt

from chatcompact.store.base import Kind, Store

_SALT = b"chatcompact cache"  # Fixed, because a stored salt would be one entry whose loss loses all the others.
_NONCE_BYTES = 12


@dataclass(frozen=True, kw_only=True)
class Seal:
    names: AESSIV
    bodies: AESGCM
    fingerprint: str  # Tells one key from another, and may be shown.


@lru_cache(maxsize=1)  # Slow by design, and a batch opens the store for each chat.
def seal_for(secret: str) -> Seal:
    keys = Scrypt(_SALT, length=104, n=2**15, r=8, p=1).derive(secret.encode(errors="surrogatepass"))
    return Seal(names=AESSIV(keys[:64]), bodies=AESGCM(keys[64:96]), fingerprint=keys[96:].hex())


class SealedStore:
    def __init__(self, store: Store, seal: Seal) -> None:
        self.location = store.location
        self._store = store
        self._seal = seal

    def read(self, key: str) -> bytes | None:
        data = self._store.read(self._sealed(key)) or b""
        try:
            return self._seal.bodies.decrypt(data[:_NONCE_BYTES], data[_NONCE_BYTES:], key.encode())
        except (InvalidTag, ValueError):
            return None

    def write(self, key: str, body: bytes) -> None:
        nonce = os.urandom(_NONCE_BYTES)
        self._store.write(self._sealed(key), nonce + self._seal.bodies.encrypt(nonce, body, key.encode()))

    def delete(self, key: str) -> None:
        self._store.delete(self._sealed(key))

    def touch(self, keys: Iterable[str]) -> None:
        self._store.touch(map(self._sealed, keys))

    def sizes(self, kind: Kind) -> Iterator[tuple[str, int]]:
        for sealed_key, size in self._store.sizes(kind):
            name = sealed_key.partition("/")[2]
            with suppress(InvalidTag, ValueError):  # A stray file is not ours to list or remove.
                sealed_name = b32decode(name + "=" * (-len(name) % 8), casefold=True)
                yield f"{kind}/{self._seal.names.decrypt(sealed_name, [kind.encode()]).decode()}", size

    def lock(self, key: str) -> AbstractContextManager[object]:
        return self._store.lock(self._sealed(key))

    def path(self, key: str) -> None:
        return None

    def sweep(self) -> None:
        self._store.sweep()

    def _sealed(self, key: str) -> str:
        """In base 32, since Windows and macOS ignore case in file names."""
        kind, _, name = key.partition("/")
        sealed_name = self._seal.names.encrypt(name.encode(), [kind.encode()])
        return f"{kind}/{b32encode(sealed_name).decode().rstrip('=').lower()}"
