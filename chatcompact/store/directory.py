"""A cache in a folder: one owner-only file an entry, written atomically and checked when read."""

import os
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from hashlib import sha256
from pathlib import Path

from chatcompact.errors import CacheError
from chatcompact.store.base import FORMAT_VERSION, Kind

_REBUILDABLE = ("free/", "files/", "chats/", "usage/")
_ABANDONED_SECONDS = 3600


class DirectoryStore:
    def __init__(self, folder: Path) -> None:
        self.location = str(folder)
        self._root = folder / f"v{FORMAT_VERSION}"

    def read(self, key: str) -> bytes | None:
        try:
            data = (self._root / key).read_bytes()
        except FileNotFoundError:
            return None
        except OSError as error:
            raise self._failure("read", error) from error
        if key.startswith("files/"):
            return data
        header, _, body = data.partition(b"\n")
        return body if header == _checksum(key, body) else None

    def write(self, key: str, body: bytes) -> None:
        data = body if key.startswith("files/") else _checksum(key, body) + b"\n" + body
        try:
            try:
                self._publish(key, data)
            except FileNotFoundError:
                self._make_folders(key.partition("/")[0], "tmp")
                self._publish(key, data)
        except OSError as error:
            raise self._failure("write to", error) from error

    def delete(self, key: str) -> None:
        try:
            (self._root / key).unlink(missing_ok=True)
        except OSError as error:
            raise self._failure("delete from", error) from error

    def sizes(self, kind: Kind) -> Iterator[tuple[str, int]]:
        for path in (self._root / kind).glob("*"):
            with suppress(FileNotFoundError):  # Another run may be tidying up.
                yield f"{kind}/{path.name}", path.stat().st_size

    @contextmanager
    def lock(self, key: str) -> Iterator[None]:
        from filelock import FileLock

        lock = FileLock(self._root / "locks" / key.replace("/", "-"), mode=0o600)
        try:
            self._make_folders("locks")
            lock.acquire(poll_interval=0.01)
        except OSError as error:
            raise self._failure("write to", error) from error
        try:
            yield
        finally:
            lock.release()

    def path(self, key: str) -> Path:
        return self._root / key

    def sweep(self) -> None:
        for path in [*self._root.glob("tmp/*"), *self._root.glob("locks/paid-*")]:
            with suppress(OSError):
                if time.time() - path.stat().st_mtime > _ABANDONED_SECONDS:
                    path.unlink()

    def _publish(self, key: str, data: bytes) -> None:
        handle, name = tempfile.mkstemp(dir=self._root / "tmp")
        try:
            with os.fdopen(handle, "wb") as file:
                file.write(data)
                if not key.startswith(_REBUILDABLE):
                    file.flush()
                    os.fsync(file.fileno())
            Path(name).replace(self._root / key)
        except BaseException:
            Path(name).unlink(missing_ok=True)
            raise

    def _make_folders(self, *names: str) -> None:
        for folder in (self._root.parent, self._root, *(self._root / name for name in names)):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)

    def _failure(self, action: str, error: OSError) -> CacheError:
        return CacheError(
            f"cannot {action} the cache at {self.location}: {error.strerror}; mend that, or name another with --cache"
        )


def _checksum(key: str, body: bytes) -> bytes:
    """Covers the key too, which exposes an intact entry that was copied under another name."""
    return sha256(key.encode() + b"\n" + body).hexdigest().encode()
