"""A cache in Redis, for several machines: redis://[:password@]host[:port][/db][?ttl=SECONDS].

No message holds the password. A server that is away costs a caller a few seconds at most.
"""

import re
import threading
import time
import weakref
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import Any
from urllib.parse import parse_qsl, urlencode, urlsplit

import redis
from redis.lock import Lock

from chatcompact.errors import CacheError, SettingsError
from chatcompact.store.base import PLAIN_LAYOUT, Kind, checked, with_checksum

LEASE_SECONDS = 10.0  # How long a lock outlives its holder.

_TIMEOUT_SECONDS = 3
_REST_SECONDS = 5
_MOST_CONNECTIONS = 4096  # The default of 100 is an error, not a queue, for a run with more jobs.
_EXPIRING = ("paid/", "free/", "files/")  # Manifests stay, since `forget` finds pins and corrections by them.
_LAYOUTS = "chatcompact:layouts"


class RedisStore:
    def __init__(self, url: str, layout: str = PLAIN_LAYOUT) -> None:
        self._layout = layout
        self._prefix = f"chatcompact:{layout}:"
        self._resting_until = 0.0
        try:
            self.location, self._ttl_seconds, self._client = _parsed(url)
        except (ValueError, TypeError, redis.RedisError):  # The error may quote part of a password.
            raise SettingsError(
                "--cache takes a folder, or redis://[:password@]host[:port][/db][?ttl=SECONDS] (rediss:// for TLS), "
                "with any / ? # or @ in the password percent-encoded"
            ) from None
        weakref.finalize(self, self._client.close)

    def layouts(self) -> set[str]:
        """Every layout that has been written here."""
        with self._reaching():
            return {layout.decode() for layout in self._client.smembers(_LAYOUTS)}

    def read(self, key: str) -> bytes | None:
        with self._reaching():
            return checked(key, self._client.get(self._prefix + key) or b"")

    def write(self, key: str, body: bytes) -> None:
        ttl_seconds = self._ttl_seconds if key.startswith(_EXPIRING) else None
        with self._reaching(), self._client.pipeline() as pipeline:
            pipeline.sadd(_LAYOUTS, self._layout)  # Each time, since the server may have restarted empty.
            pipeline.set(self._prefix + key, with_checksum(key, body), ex=ttl_seconds).execute()

    def delete(self, key: str) -> None:
        with self._reaching():
            self._client.delete(self._prefix + key)

    def touch(self, keys: Iterable[str]) -> None:
        if self._ttl_seconds:
            with self._reaching(), self._client.pipeline(transaction=False) as pipeline:
                for key in keys:
                    pipeline.expire(self._prefix + key, self._ttl_seconds)
                pipeline.execute()

    def sizes(self, kind: Kind) -> Iterator[tuple[str, int]]:
        with self._reaching(), self._client.pipeline(transaction=False) as pipeline:
            names = sorted(set(self._client.scan_iter(f"{self._prefix}{kind}/*", count=1000)))  # A scan may repeat.
            for name in names:
                pipeline.strlen(name)
            sizes = pipeline.execute()
        for name, size in zip(names, sizes, strict=True):
            yield name.decode().removeprefix(self._prefix), size

    @contextmanager
    def lock(self, key: str) -> Iterator[None]:
        """A short lease that its holder keeps renewing, so a slow model keeps it and a dead process does not."""
        lock = self._client.lock(f"{self._prefix}locks/{key}", timeout=LEASE_SECONDS, sleep=0.02, thread_local=False)
        with self._reaching():
            lock.acquire()
        done = threading.Event()
        threading.Thread(target=_renew, args=(lock, done), daemon=True).start()
        try:
            yield
        finally:
            done.set()
            with suppress(CacheError), self._reaching():  # The lease runs out by itself.
                lock.release()

    def path(self, key: str) -> None:
        return None

    def sweep(self) -> None:
        """Writes are atomic and locks expire, so a killed run leaves nothing."""

    @contextmanager
    def _reaching(self) -> Iterator[None]:
        """After a timeout, fail at once for a while, so that callers do not queue up behind a silent server."""
        if time.monotonic() < self._resting_until:
            raise CacheError(f"the cache at {self.location} is not answering")
        try:
            yield
        except redis.RedisError as error:
            if isinstance(error, redis.TimeoutError):
                self._resting_until = time.monotonic() + _REST_SECONDS
            reason = "check its password" if isinstance(error, redis.AuthenticationError) else str(error).rstrip(".")
            raise CacheError(f"cannot use the cache at {self.location}: {reason}") from None


def _parsed(url: str) -> tuple[str, int | None, Any]:
    """The address without its secrets, the TTL, and a client. Options other than `ttl` are redis-py's."""
    parts = urlsplit(url)
    options = dict(parse_qsl(parts.query, keep_blank_values=True))
    ttl_seconds = int(options.pop("ttl")) if "ttl" in options else None
    # An unescaped password spills into the path, query or fragment, and its start would be taken for the host.
    spilt = "@" in parts.query or parts.fragment or not re.fullmatch(r"/?\d*", parts.path)
    if spilt or not parts.hostname or (ttl_seconds is not None and ttl_seconds < 1):
        raise ValueError
    client = redis.Redis.from_url(
        parts._replace(query=urlencode(options)).geturl(),
        socket_timeout=_TIMEOUT_SECONDS,
        socket_connect_timeout=_TIMEOUT_SECONDS,
        max_connections=_MOST_CONNECTIONS,
    )
    pool = client.connection_pool
    pool.connection_class(**pool.connection_kwargs)  # Refuses an unknown option now, without connecting.
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}", ttl_seconds, client


def _renew(lock: Lock, done: threading.Event) -> None:
    while not done.wait(LEASE_SECONDS / 4):
        with suppress(redis.RedisError):
            lock.reacquire()
