"""A cache in a folder: one owner-only file an entry, written atomically and checked when read."""

import os
import re
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeVar

from chatcompact.errors import CacheError
from chatcompact.store.base import PLAIN_LAYOUT, Kind, checked, with_checksum

T = TypeVar("T")

_REBUILDABLE = ("free/", "files/", "chats/", "usage/")
_ABANDONED_SECONDS = 3600
_PAUSES_SECONDS = (0.002, 0.01, 0.05, 0.2)
_LAYOUT = re.compile(r"v\d+(-sealed-[0-9a-f]+)?")


class DirectoryStore:
    def __init__(self, folder: Path, layout: str = PLAIN_LAYOUT) -> None:
        self.location = str(folder)
        self._root = folder / layout

    def layouts(self) -> set[str]:
        """Every layout that has been written here."""
        try:
            return {path.name for path in self._root.parent.glob("v*") if _LAYOUT.fullmatch(path.name)}
        except OSError as error:
            raise self._failure("read", error) from error

    def read(self, key: str) -> bytes | None:
        try:
            data = _patiently((self._root / key).read_bytes)
        except FileNotFoundError:
            return None
        except OSError as error:
            raise self._failure("read", error) from error
        return data if key.startswith("files/") else checked(key, data)

    def write(self, key: str, body: bytes) -> None:
        data = body if key.startswith("files/") else with_checksum(key, body)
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
            _patiently(lambda: (self._root / key).unlink(missing_ok=True))
        except OSError as error:
            raise self._failure("delete from", error) from error

    def touch(self, keys: Iterable[str]) -> None:
        """Nothing expires here."""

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
            lock.acquire(poll_interval=0.1 if key.startswith("paid/") else 0.01)  # A model takes seconds.
        except OSError as error:
            raise self._failure("write to", error) from error
        try:
            yield
        finally:
            lock.release()
            # Removing a lock's file could let two callers in, but once a summary is stored both only read it.
            with suppress(OSError):
                if key.startswith("paid/") and (self._root / key).exists():
                    Path(lock.lock_file).unlink()

    def path(self, key: str) -> Path:
        return self._root / key

    def sweep(self) -> None:
        for path in [*self._root.glob("tmp/*"), *self._root.glob("locks/paid-*")]:
            with suppress(OSError):
                # A draft holds chat text, so it goes at any age. A live writer that misses its own writes another.
                if path.parent.name == "tmp" or time.time() - path.stat().st_mtime > _ABANDONED_SECONDS:
                    path.unlink()

    def _publish(self, key: str, data: bytes) -> None:
        handle, name = tempfile.mkstemp(dir=self._root / "tmp")
        try:
            with os.fdopen(handle, "wb") as file:
                file.write(data)
                if not key.startswith(_REBUILDABLE):
                    file.flush()
                    os.fsync(file.fileno())
            _patiently(lambda: Path(name).replace(self._root / key))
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


def _patiently(action: Callable[[], T]) -> T:
    """Windows denies access to a file for the moment that another process is reading or replacing it."""
    for pause_seconds in _PAUSES_SECONDS:
        with suppress(PermissionError):
            return action()
        time.sleep(pause_seconds)
    return action()
