"""The `Compactor` for each recent set of settings. They are kept, since a warm one does only what is new."""

import threading
from collections.abc import Callable

from chatcompact.compactor import Compactor
from chatcompact.settings import Settings

_KEPT = 4


class Compactors:
    def __init__(self, make: Callable[[Settings], Compactor]) -> None:
        self._make = make
        self._kept: dict[Settings, Compactor] = {}  # The most recently used comes last.
        self._lock = threading.Lock()

    def get(self, settings: Settings) -> Compactor:
        with self._lock:
            self._kept[settings] = self._kept.pop(settings) if settings in self._kept else self._make(settings)
            if len(self._kept) > _KEPT:
                self._kept.pop(next(iter(self._kept))).close()
            return self._kept[settings]

    @property
    def are_idle(self) -> bool:
        with self._lock:
            return all(each.background is None or each.background.is_idle for each in self._kept.values())
