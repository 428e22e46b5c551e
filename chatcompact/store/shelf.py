"""Work on a long chat that is slower to redo than to read back, kept a volume of messages at a time."""

from collections.abc import Callable, Sequence
from typing import Any

import orjson

from chatcompact.store.base import Store, key_for


class StoredVolumes:
    """One chat's. It remembers which entries it has used, for the chat's manifest."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._keys: dict[str, dict[int, str]] = {}
        self._changed: set[str] = set()

    def __call__(self, name: str, start: int, texts: Sequence[str], make: Callable[[], Any]) -> Any:
        key = key_for("free", name, start, texts)
        self._keys.setdefault(name, {})[start] = key
        self._changed.add(name)
        if stored := self._store.read(key):
            return orjson.loads(stored)
        made = make()
        self._store.write(key, orjson.dumps(made))
        return made

    def changes(self) -> dict[str, list[str]]:
        """All the keys under each name that has been used since the last call."""
        changed, self._changed = self._changed, set()
        return {name: list(self._keys[name].values()) for name in changed}
