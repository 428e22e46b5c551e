"""Which compactor serves a request. With `--model same`, each key and model has one of its own.

So a key pays only for the chats that were sent with it. It goes to the upstream alone, and is held in memory alone.
"""

from collections import Counter
from dataclasses import dataclass, field, replace

from chatcompact.compactor import Compactor
from chatcompact.errors import SettingsError
from chatcompact.providers.servers import SAME_MODEL, Server
from chatcompact.server.recent import RecentCompactors
from chatcompact.settings import Settings

_CALLERS_FOLLOWED = 16


@dataclass(frozen=True)
class Caller:
    model: str
    key: str = field(repr=False)


class Compactors:
    """Thread-safe."""

    def __init__(self, settings: Settings, upstream: Server) -> None:
        self._settings = settings
        self._upstream = upstream
        self.shared = Compactor(_shared_settings(settings), background=True)
        self.outcomes = self.shared.background.outcomes if self.shared.background else Counter(made=0, failed=0)
        self._by_caller = RecentCompactors(self._new, most=_CALLERS_FOLLOWED)
        if settings.model == SAME_MODEL:
            self._new(Caller(SAME_MODEL, "")).close()  # So that a wrong setting shows now, and not in mid-chat.

    def of(self, caller: Caller) -> Compactor:
        can_ask = caller.model and caller.key.isascii() and caller.key.isprintable()
        if self._settings.model != SAME_MODEL or not can_ask:
            return self.shared
        return self._by_caller.get(caller)

    def forget(self, caller: Caller) -> None:
        """A summariser rests after its key is refused. After this, a key that is topped up is tried at once."""
        self._by_caller.forget(caller)

    def close(self) -> None:
        for compactor in (self.shared, *self._by_caller):
            compactor.close()

    def _new(self, caller: Caller) -> Compactor:
        from chatcompact.providers.connection import Connection
        from chatcompact.summarizers.endpoint import Endpoint

        settings, upstream = self._settings, self._upstream
        endpoint = Endpoint(
            model=caller.model,
            base_url=upstream.url,
            api_key=caller.key,
            instructions=settings.instructions(),
            timeout_seconds=settings.timeout,
            transport=Connection(upstream, caller.key),  # Or a caller with no key would be given the environment's.
        )
        compactor = Compactor(settings, background=True, endpoint=endpoint)
        if compactor.background:
            compactor.background.outcomes = self.outcomes
        return compactor


def _shared_settings(settings: Settings) -> Settings:
    """With `--model same`, they are for a request that names no model, which gets offline notes."""
    if settings.model != SAME_MODEL:
        return settings
    if settings.base_url:
        raise SettingsError("--model same asks the upstream with each request's own key, so it takes no --base-url")
    return replace(settings, model=None, prompt=None)
