"""Choose the store that `--cache` names, and refuse one that was written in another format or with another key."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

from chatcompact.errors import CacheError, SettingsError, needing_extra
from chatcompact.store.base import PLAIN_LAYOUT, Store
from chatcompact.store.directory import DirectoryStore

if TYPE_CHECKING:
    from chatcompact.store.redis import RedisStore

KEY_VARIABLE = "CHATCOMPACT_ENCRYPTION_KEY"
_SHORTEST_KEY = 16


def default_folder() -> Path:
    """In the data folder, not the cache folder, because cleaners must leave paid and typed work alone."""
    import platformdirs

    return platformdirs.user_data_path("chatcompact", appauthor=False)


def open_store(location: str | os.PathLike[str] | None) -> Store:
    """A folder or a Redis URL, encrypted if the environment holds a key. Opening writes nothing."""
    secret = os.environ.get(KEY_VARIABLE, "").strip()
    if not secret:
        return _opened(location, PLAIN_LAYOUT)
    if len(secret) < _SHORTEST_KEY:
        raise SettingsError(f"{KEY_VARIABLE} must be at least {_SHORTEST_KEY} characters, and should be random")
    with needing_extra("encryption"):
        from chatcompact.store.sealed import SealedStore, seal_for
    seal = seal_for(secret)
    return SealedStore(_opened(location, f"{PLAIN_LAYOUT}-sealed-{seal.fingerprint}"), seal)


def _opened(location: str | os.PathLike[str] | None, layout: str) -> Store:
    store: DirectoryStore | RedisStore
    if isinstance(location, str) and "://" in location:
        with needing_extra("redis"):
            from chatcompact.store import redis
        store = redis.RedisStore(location, layout)
    else:
        store = DirectoryStore(Path(location).expanduser().absolute() if location else default_folder(), layout)
    found = store.layouts()
    if found and layout not in found:
        raise CacheError(f"the cache at {store.location} {_mismatch(max(found), layout)}, or name another with --cache")
    return store


def _mismatch(found: str, wanted: str) -> str:
    version = found.partition("-")[0]
    if version != PLAIN_LAYOUT:
        return f"is in a newer format ({version}); upgrade chatcompact"
    if found == PLAIN_LAYOUT:
        return f"is not encrypted; unset {KEY_VARIABLE}"
    return f"is encrypted{'' if wanted == PLAIN_LAYOUT else ' with another key'}; set {KEY_VARIABLE} to its key"
