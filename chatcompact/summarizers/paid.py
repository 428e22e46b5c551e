"""A model's summaries: asked for in parallel, each paid for once, and stored as it arrives.

`StoredOnly` and `Background` wrap that, for callers who must not pay or must not wait. On whatever thread, the endpoint
sees the context variables of the caller who wanted the summary.
"""

import logging
import threading
import time
from collections import Counter
from collections.abc import Callable, Hashable, Mapping
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextvars import Context, copy_context
from typing import Protocol

from chatcompact.errors import without_chat_text
from chatcompact.results import Receipt
from chatcompact.store.base import Store, key_for
from chatcompact.store.usage import add_usage, usage_counts
from chatcompact.summarizers.endpoint import Endpoint
from chatcompact.summarizers.request import Reply, Request
from chatcompact.tokens import rough_tokens

Progress = Callable[[int, int], None]  # Told how many more requests were queued, and how many more have ended.

_BACKGROUND_CHATS = 16

_log = logging.getLogger(__name__)


class Summarizer(Protocol):
    endpoint: Endpoint
    tries_again: bool  # Whether a summary that is lacking now may be there on the next call.

    def stored(self, key: str) -> Reply | None: ...

    def ask(self, requests: Mapping[str, Request]) -> dict[str, Reply]:
        """The replies by key. A request that was not sent has none."""


Job = Callable[[Summarizer], Receipt]


def summary_key(endpoint: Endpoint, request: Request) -> str:
    """Our own wording and hints are left out, so that what was paid for outlives a release that improves them."""
    size = request.allowance_tokens if request.task == "arc" else None
    instructions = endpoint.instructions if request.task == "notes" else None
    asked = request.task, instructions, request.lead_in, request.text, size
    return key_for("paid", endpoint.server.identity, endpoint.model, asked)


def rejection_key(key: str) -> str:
    return key_for("free", "rejected", key)


class PaidSummarizer:
    tries_again = True

    def __init__(self, store: Store, endpoint: Endpoint, *, jobs: int, retry: bool, progress: Progress | None) -> None:
        self.endpoint = endpoint
        self._store = store
        self._retry = retry
        self._progress = progress or (lambda queued, ended: None)
        self._pool = ThreadPoolExecutor(jobs, "chatcompact")
        self._is_closed = False

    def close(self) -> None:
        """Send nothing more. The requests in flight are stored when they end."""
        self._is_closed = True

    def stored(self, key: str) -> Reply | None:
        text = self._store.read(key)
        if text:
            return Reply(text=text.decode(), from_cache=True)
        reason = None if self._retry else self._store.read(rejection_key(key))
        return Reply(failure=reason.decode(), rejected=True, from_cache=True) if reason else None

    def ask(self, requests: Mapping[str, Request], *, afresh: bool = False) -> dict[str, Reply]:
        """With `afresh`, the model is asked in any case, and a good reply replaces the stored one."""
        if self._is_closed:  # The process may be ending, and then the pool takes no more.
            return {}
        self._progress(len(requests), 0)
        futures = {
            self._pool.submit(copy_context().run, self._ask_once, key, request, afresh): key
            for key, request in requests.items()
        }
        replies = {}
        try:
            for future in as_completed(futures):
                reply = future.result()
                if reply:
                    replies[futures[future]] = reply
                self._progress(0, 1)
        finally:
            for future in futures:
                future.cancel()
        return replies

    def _ask_once(self, key: str, request: Request, afresh: bool) -> Reply | None:
        if self._is_closed:
            return None
        with self._store.lock(key):
            # Another run may have paid for it while we waited for the lock.
            reply = None if afresh else self.stored(key) or self._given_up(key)
            if reply:
                return reply
            started = time.monotonic()
            reply = self.endpoint.summarize(request)
            if reply.text:
                self._store.write(key, reply.text.encode())
            elif reply.rejected:
                self._store.write(rejection_key(key), reply.failure.encode())
            elif reply.usage:
                self.endpoint.wasted.setdefault(key, []).append(reply.failure)
        self._count(request, reply, time.monotonic() - started)
        return reply

    def _given_up(self, key: str) -> Reply | None:
        """A kept `Compactor` would otherwise pay for the same bad reply at every fold."""
        failures = self.endpoint.wasted.get(key, [])
        return Reply(failure=failures[-1]) if len(failures) >= self.endpoint.most_wasted else None

    def _count(self, request: Request, reply: Reply, seconds: float) -> None:
        spent_tokens = 0  # Savings are net of these.
        for usage in reply.usage:
            spent_tokens += usage.input_tokens or rough_tokens(request.text)
            spent_tokens += usage.output_tokens or rough_tokens(reply.text)
        counts = {"requests": 1, "failures": int(not reply.text), "seconds": seconds, "saved_tokens": -spent_tokens}
        add_usage(self._store, self.endpoint.model, counts | usage_counts(reply.usage))


class StoredOnly:
    """Gives what has been paid for, and asks for nothing."""

    tries_again = False

    def __init__(self, summarizer: Summarizer) -> None:
        self.endpoint = summarizer.endpoint
        self._summarizer = summarizer

    def stored(self, key: str) -> Reply | None:
        return self._summarizer.stored(key)

    def ask(self, requests: Mapping[str, Request]) -> dict[str, Reply]:
        return {}


class Background(StoredOnly):
    """Gives what is ready, and takes jobs that no one waits for. One chat's jobs run in turn."""

    tries_again = True

    def __init__(self, summarizer: Summarizer) -> None:
        super().__init__(summarizer)
        self.outcomes = Counter(made=0, failed=0)
        self._pool = ThreadPoolExecutor(_BACKGROUND_CHATS, "chatcompact-background")
        self._jobs: dict[Hashable, list[tuple[Job, Context]]] = {}
        self._lock = threading.Lock()

    @property
    def is_idle(self) -> bool:
        return not self._jobs

    def later(self, chat: Hashable, job: Job) -> None:
        with self._lock:
            if chat in self._jobs:
                self._jobs[chat].append((job, copy_context()))
            else:
                self._jobs[chat] = [(job, copy_context())]
                self._pool.submit(self._work, chat)

    def _work(self, chat: Hashable) -> None:
        while True:
            with self._lock:
                if not self._jobs[chat]:
                    del self._jobs[chat]
                    return
                job, context = self._jobs[chat].pop(0)
            made, failed = context.run(self._run, job)
            with self._lock:
                self.outcomes.update(made=made, failed=failed)

    def _run(self, job: Job) -> tuple[int, int]:
        """How many summaries it made, and how many failed."""
        try:
            receipt = job(self._summarizer)
        except Exception as error:  # No one waits for it, so a bug would otherwise go unseen.
            _log.error("a summary failed: %s", without_chat_text(error))
            return 0, 1
        for stand_in in receipt.stand_ins:  # A server's own words follow the colon, and may quote the chat.
            _log.warning("a summary failed: %s", stand_in.reason.partition(": ")[0])
        return receipt.summarizer_calls, len(receipt.stand_ins)
