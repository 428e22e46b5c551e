"""Ask a server until it answers: the one retry loop, which summaries and embeddings share."""

import random
import threading
import time
from dataclasses import replace
from typing import Protocol

from chatcompact.providers.bodies import field, parsed
from chatcompact.providers.faults import Answer, Fault, NoAnswer, fault_in
from chatcompact.providers.servers import Server
from chatcompact.providers.usage import Usage, usage_of

BACKOFF_SECONDS = (0.5, 1.5, 4.0)
SILENCES_BEFORE_REST = 3
REST_SECONDS = 30.0

_LONGEST_QUOTE = 200


class Transport(Protocol):
    """Carries one request to a server. It is called from several threads at once."""

    def post(self, path: str, body: dict[str, object], *, timeout_seconds: float) -> Answer:
        """Return the answer whatever its status, with its body as text or as parsed JSON, or raise NoAnswer."""


class Client:
    """Thread-safe. Needs neither the network, a key nor the openai package until it is used."""

    def __init__(
        self, server: Server, *, timeout_seconds: float, api_key: str | None = None, transport: Transport | None = None
    ) -> None:
        self._server = server
        self._timeout_seconds = timeout_seconds
        self._api_key = api_key
        self._transport = transport
        self._lock = threading.Lock()
        self._silences = 0
        self._resting_until = 0.0

    def deadline(self) -> float:
        """When a job that starts now must end, all its tries together."""
        self._connected()  # The import is slow, and should not use up the time.
        return time.monotonic() + self._timeout_seconds

    def send(self, path: str, body: dict[str, object], deadline: float, billed: list[Usage]) -> Answer | Fault:
        """The answer, or the fault that outlasted the tries. Raises NoAnswer. Adds what each try used to `billed`."""
        if time.monotonic() < self._resting_until:
            raise NoAnswer("is not answering")
        try:
            return self._persist(path, body, deadline, billed)
        except NoAnswer:
            with self._lock:
                self._silences += 1
                if self._silences >= SILENCES_BEFORE_REST:
                    self._resting_until = time.monotonic() + REST_SECONDS
            raise

    def reason(self, fault: Fault) -> str:
        """The status and the server's own words, as one line that is fit for a terminal."""
        message = fault.message.replace(self._api_key, "[key]") if self._api_key else fault.message
        words = " ".join(message.split())
        quote = "".join(filter(str.isprintable, words[:_LONGEST_QUOTE]))
        return f"HTTP {fault.status}: {quote}".removesuffix(": ")

    def _persist(self, path: str, body: dict[str, object], deadline: float, billed: list[Usage]) -> Answer | Fault:
        pauses = list(BACKOFF_SECONDS)
        while True:
            try:
                answer = self._post(path, body, deadline)
            except NoAnswer:
                # One more try mends a dropped connection. A server that is down is not worth the longer waits.
                if len(pauses) < len(BACKOFF_SECONDS) or not _waited(pauses.pop(0), deadline):
                    raise
                continue
            fault = fault_in(answer)
            if fault is None or field(answer.body, "usage"):
                billed.append(usage_of(answer.body))
            if fault is None:
                return answer
            if not fault.is_temporary or not pauses:
                return fault
            if not _waited(pauses.pop(0), deadline, answer.retry_after):
                return fault

    def _post(self, path: str, body: dict[str, object], deadline: float) -> Answer:
        seconds_left = deadline - time.monotonic()
        if seconds_left <= 0:
            raise NoAnswer("did not answer in time")
        answer = self._connected().post(path, body, timeout_seconds=seconds_left)
        with self._lock:
            self._silences, self._resting_until = 0, 0.0
        return replace(answer, body=parsed(answer.body)) if isinstance(answer.body, str) else answer

    def _connected(self) -> Transport:
        with self._lock:
            if self._transport is None:
                from chatcompact.providers.connection import Connection

                self._api_key = self._server.key(self._api_key)
                self._transport = Connection(self._server, self._api_key)
            return self._transport


def _waited(seconds: float, deadline: float, retry_after: str = "") -> bool:
    """Pause before another try, for as long as the server asks if it does, unless that would pass the deadline."""
    if retry_after.replace(".", "", 1).isdecimal():
        seconds = float(retry_after)
    seconds *= random.uniform(1, 1.25)  # So that requests which failed together do not come back together.
    if time.monotonic() + seconds >= deadline:
        return False
    time.sleep(seconds)
    return True
