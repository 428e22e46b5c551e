"""The model that the player agreed to, writing notes in the background by way of their page."""

import threading
from collections.abc import Collection
from contextvars import copy_context
from datetime import UTC, datetime

from chatcompact.chat import Chat
from chatcompact.compactor import Compactor
from chatcompact.providers.caches import rule_for
from chatcompact.providers.prices import Tariff
from chatcompact.replay.bills import Meter, Service
from chatcompact.replay.calls import planned_calls
from chatcompact.server.extension.connection import RelayedEndpoint, Summarizer
from chatcompact.server.extension.pipe import Json, reported
from chatcompact.server.extension.relay import Relay
from chatcompact.server.recent import RecentCompactors
from chatcompact.settings import Settings

_JOBS = 3  # A browser opens six connections to a site, and a send must find one free.
_POLL_SECONDS = 1.0


class Writer:
    def __init__(self, summarizer: Summarizer, tariff: Tariff) -> None:
        self.relay = Relay()
        self._summarizer = summarizer
        self._tariff = tariff
        self._endpoint = RelayedEndpoint(summarizer, self.relay, tariff)
        self._readers = RecentCompactors(self._reader)
        self._spenders = RecentCompactors(self._spender)
        self._redos: list[threading.Thread] = []
        self._done = self._total = 0
        self._lock = threading.Lock()

    def compactor(self, settings: Settings, *, spend: bool) -> Compactor:
        """Either gives the same prompt. One that may `spend` also orders the notes that are lacking."""
        if not spend:
            return self._readers.get(settings)
        with self._lock:
            if self._is_idle():
                self._done = self._total = 0
                self._endpoint.failure = ""
                if self._endpoint.left_some_unanswered:  # A warm Compactor would not ask again before the next fold.
                    self._endpoint = self._endpoint.renewed()
                    self._spenders = RecentCompactors(self._spender)
        return self._spenders.get(settings)

    def estimate(self, chat: Chat, settings: Settings) -> Json:
        """What catching up would take: every chapter's notes, and the merging of those that do not fit."""
        compactor = Compactor(settings, endpoint=self._endpoint, dry_run=True)
        notes = compactor.summarize(chat, by_chapter=True).receipt.unsent
        for_the_prompt = compactor.compact(chat, overflow=True).receipt.unsent
        arcs = {key: request for key, request in for_the_prompt.items() if request.task == "arc"}
        calls = planned_calls(compactor, notes | arcs)
        meter = Meter(Service(self._tariff, rule_for(self._summarizer.model)))
        cost_usd = meter.summarize(calls, datetime.now(UTC)).total_usd
        return {"calls": len(calls), "cost_usd": None if cost_usd is None else float(cost_usd)}

    def redo(self, chat: Chat, settings: Settings, chapter: int) -> None:
        compactor = self.compactor(settings, spend=True)

        def work() -> None:
            try:
                with compactor.editing(chat) as editor:
                    editor.redo(chapter)
            except Exception as error:
                self._endpoint.failure = reported(error)

        thread = threading.Thread(target=copy_context().run, args=(work,), daemon=True)
        thread.start()
        self._redos = [*filter(threading.Thread.is_alive, self._redos), thread]

    def calls(self, in_hand: Collection[str]) -> Json:
        """The calls for the page to make, and the progress."""
        bodies = self.relay.collect(in_hand, 0 if self._is_idle() else _POLL_SECONDS)
        return {
            "calls": [self._call(call_id, body) for call_id, body in bodies.items()],
            "busy": not self._is_idle(),
            "done": self._done,
            "total": self._total,
            "failure": self._endpoint.failure,
            "costs": self._endpoint.new_costs(),
        }

    def _spender(self, settings: Settings) -> Compactor:
        jobs = 1 if self._summarizer.is_local else _JOBS
        return Compactor(settings, endpoint=self._endpoint, background=True, progress=self._advance, jobs=jobs)

    def _reader(self, settings: Settings) -> Compactor:
        """Not a dry run, which would not know of the stand-ins that are held until the next fold."""
        compactor = Compactor(settings, endpoint=self._endpoint, background=True)
        compactor.close()
        return compactor

    def _is_idle(self) -> bool:
        is_writing = any(each.background and not each.background.is_idle for each in self._spenders)
        return not is_writing and not any(thread.is_alive() for thread in self._redos)

    def _advance(self, queued: int, ended: int) -> None:
        with self._lock:
            self._total += queued
            self._done += ended

    def _call(self, call_id: str, body: Json) -> Json:
        return {
            "id": call_id,
            "messages": body["messages"],
            "max_tokens": body.get("max_tokens") or body["max_completion_tokens"],
            "temperature": body.get("temperature"),
            "local": self._summarizer.is_local,
        }
