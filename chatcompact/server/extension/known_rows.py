"""The rows of recent requests, so that a phone uploads a turn and not the whole chat. No I/O."""

import threading

from chatcompact.server.extension.pipe import Json

FORGOTTEN = "rows forgotten"  # The page then sends them all.

_KEPT = 8  # Requests overlap, and a user may have several pages open.


class KnownRows:
    def __init__(self) -> None:
        self._rows: dict[str, list[Json]] = {}  # By the page's id for them. The newest come last.
        self._lock = threading.Lock()

    def whole(self, body: Json) -> list[Json] | None:
        """The first `kept` of an earlier request's rows, and then this one's. None if those are not known."""
        earlier = body["earlier_rows"]
        with self._lock:
            if earlier["kept"] and earlier["id"] not in self._rows:
                return None
            rows: list[Json] = self._rows.get(earlier["id"], [])[: earlier["kept"]] + body["rows"]
            self._rows[body["rows_id"]] = rows
            if len(self._rows) > _KEPT:
                del self._rows[next(iter(self._rows))]
            return rows
