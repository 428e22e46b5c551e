"""Ask a model for what the cache lacks: in parallel, each summary paid for once and stored as it arrives."""

import logging
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, as_completed

from chatcompact.errors import ChatCompactError
from chatcompact.pipeline.ledger import Ledger
from chatcompact.providers.usage import Usage
from chatcompact.store.base import Store, key_for
from chatcompact.store.usage import add_usage
from chatcompact.summarizers.endpoint import Endpoint
from chatcompact.summarizers.request import Order, Reply, Request
from chatcompact.tokens import rough_tokens

Progress = Callable[[int, int], None]  # Told how many more requests were queued, and how many more have ended.


_log = logging.getLogger(__name__)


class Dispatcher:
    """With `dry_run` nothing is sent. With `background`, only `send_later` sends, and no one waits for it."""

    def __init__(
        self,
        store: Store,
        endpoint: Endpoint,
        *,
        jobs: int,
        retry: bool,
        dry_run: bool,
        background: bool,
        progress: Progress | None,
    ) -> None:
        self.endpoint = endpoint
        self.dry_run = dry_run
        self.background = background
        self.outcomes = Counter(made=0, failed=0)  # Of the requests sent in the background.
        self._store = store
        self._retry = retry
        self._progress = progress or (lambda queued, ended: None)
        self._pool = ThreadPoolExecutor(jobs, "chatcompact")
        self._queued: set[str] = set()
        self._counting = threading.Lock()

    def fill(self, orders: Sequence[Order], ledger: Ledger, *, afresh: bool = False) -> list[str | None]:
        """Each order's summary, or None where the embedded summariser must stand in.

        With `afresh` the model is asked in any case, and a good reply replaces the stored one.
        """
        keys = [self._key(order) for order in orders]
        replies: dict[str, Reply] = {}
        missing: dict[str, Request] = {}
        for key, order in zip(keys, orders, strict=True):
            ledger.use(key, order.sources)
            if not afresh and (reply := self._stored(key)):
                replies[key] = reply
                if reply.text:
                    ledger.work.cache_hits += 1
                    ledger.work.stored[key] = order.request
            else:
                missing[key] = order.request
        if self.dry_run or self.background:
            ledger.work.unsent |= missing
        elif missing:
            ledger.save()  # First, so that a cache that cannot be written costs nothing, and a kill hides nothing.
            replies |= self._ask_all(missing, ledger, afresh)
        for key, order in zip(keys, orders, strict=True):
            if (reply := replies.get(key)) and not reply.text:
                ledger.stand_in(order.start, order.stop, reply.failure, rejected=reply.rejected)
                if reply.rejected:
                    ledger.use(_rejection_key(key), order.sources)
        return [replies[key].text or None if key in replies else None for key in keys]

    def send_later(self, orders: Sequence[Order], ledger: Ledger) -> None:
        requests = {}
        for order in orders:
            if (key := self._key(order)) not in self._queued and not self._stored(key):
                ledger.use(key, order.sources)
                requests[key] = order.request
        ledger.save()
        for key, request in requests.items():
            self._queued.add(key)
            self._pool.submit(self._ask_unwatched, key, request)

    def close(self) -> None:
        """Drop the requests that are still queued. Those in flight are stored when they end."""
        self._pool.shutdown(wait=False, cancel_futures=True)

    def _key(self, order: Order) -> str:
        return key_for("paid", self.endpoint.identity(order.request))

    def _ask_unwatched(self, key: str, request: Request) -> None:
        made = failed = False
        try:
            reply, asked = self._ask(key, request)
            made, failed = asked and bool(reply.text), not reply.text
            if failed:  # A server's own words follow the colon, and may quote the chat.
                _log.warning("a summary failed: %s", reply.failure.partition(": ")[0])
        except Exception as error:  # No one reads this future, so a bug would otherwise go unseen.
            failed = True
            _log.error("a summary failed: %s", error, exc_info=not isinstance(error, ChatCompactError))
        finally:
            self._queued.discard(key)
            with self._counting:
                self.outcomes.update(made=int(made), failed=int(failed))

    def _stored(self, key: str) -> Reply | None:
        if text := self._store.read(key):
            return Reply(text=text.decode())
        if not self._retry and (reason := self._store.read(_rejection_key(key))):
            return Reply(failure=reason.decode(), rejected=True)
        return None

    def _ask_all(self, requests: dict[str, Request], ledger: Ledger, afresh: bool) -> dict[str, Reply]:
        self._progress(len(requests), 0)
        futures: dict[Future[tuple[Reply, bool]], str] = {
            self._pool.submit(self._ask, key, request, afresh): key for key, request in requests.items()
        }
        replies = {}
        try:
            for future in as_completed(futures):
                reply, asked = future.result()
                replies[futures[future]] = reply
                ledger.work.summarizer_calls += bool(reply.text) and asked
                ledger.work.cache_hits += bool(reply.text) and not asked
                self._progress(0, 1)
        finally:
            for future in futures:
                future.cancel()
        return replies

    def _ask(self, key: str, request: Request, afresh: bool = False) -> tuple[Reply, bool]:
        """The reply, and whether we had to ask: another run may have paid for it while we waited for the lock."""
        with self._store.lock(key):
            if not afresh and (reply := self._stored(key)):
                return reply, False
            started = time.monotonic()
            reply = self.endpoint.summarize(request)
            if reply.text:
                self._store.write(key, reply.text.encode())
            elif reply.rejected:
                self._store.write(_rejection_key(key), reply.failure.encode())
        counts = {"requests": 1, "failures": int(not reply.text), "seconds": time.monotonic() - started}
        counts["saved_tokens"] = -sum(  # Savings are net of what the summaries took.
            (usage.input_tokens or rough_tokens(request.text)) + (usage.output_tokens or rough_tokens(reply.text))
            for usage in reply.usage
        )
        add_usage(self._store, self.endpoint.model, counts | usage_counts(reply.usage))
        return reply, True


def _rejection_key(key: str) -> str:
    return key_for("free", "rejected", key)


def usage_counts(usages: Iterable[Usage]) -> dict[str, float]:
    """Counters for `add_usage`. Tokens are counted only where they are needed to work out a cost."""
    counts: dict[str, float] = defaultdict(float)
    for usage in usages:
        if usage.cost_usd is not None:
            counts["reported_usd"] += usage.cost_usd
        elif usage.input_tokens is None or usage.output_tokens is None:
            counts["unreported"] += 1
        else:
            counts["input_tokens"] += usage.input_tokens
            counts["cached_tokens"] += usage.cached_tokens or 0
            counts["written_tokens"] += usage.written_tokens or 0
            counts["output_tokens"] += usage.output_tokens
    return counts
