"""Summaries from any OpenAI-compatible endpoint: what is tried again, what is given up, and what stops the run.

Caching, running requests side by side, and standing in for a failure are left to the caller.
"""

import random
import threading
import time
from dataclasses import replace
from typing import TYPE_CHECKING

from chatcompact.errors import SettingsError, SummarizerError
from chatcompact.providers import servers
from chatcompact.providers.faults import Answer, Fault, NoAnswer, fault_in
from chatcompact.summarizers import prompts, replies
from chatcompact.summarizers.request import Reply, Request, Usage

if TYPE_CHECKING:
    from chatcompact.providers.connection import Connection

BACKOFF_SECONDS = (0.5, 1.5, 4.0)
SILENCES_BEFORE_REST = 3
REST_SECONDS = 30.0

_LONGEST_QUOTE = 200


class Endpoint:
    """Thread-safe. Needs neither the network, a key nor the openai package until a summary is asked for."""

    def __init__(
        self,
        *,
        model: str | None,
        base_url: str | None,
        api_key: str | None = None,
        instructions: str | None = None,
        timeout_seconds: float = 300,
    ) -> None:
        if not model:
            raise SettingsError("--base-url needs --model, the name of the model to ask there")
        if not timeout_seconds > 0:
            raise SettingsError("the timeout must be more than 0 seconds")
        self.model = model
        self._server = servers.server_for(model, base_url)
        self._api_key = api_key
        self._instructions = instructions
        self._timeout_seconds = timeout_seconds
        self._lock = threading.Lock()
        self._connection: Connection | None = None
        self._refused: frozenset[str] = frozenset()
        self._fix: str | None = None
        self._silences = 0
        self._resting_until = 0.0

    def messages(self, request: Request) -> list[dict[str, str]]:
        return prompts.messages_for(request, self._instructions)

    def identity(self, request: Request) -> object:
        """All that shapes the reply, as JSON. What a server turns out to refuse is left out, so that keys stay put."""
        wishes = servers.parameters(self._server, self.model, limit_tokens=prompts.limit_tokens(request))
        return {"server": self._server.identity, "model": self.model, "messages": self.messages(request), **wishes}

    def summarize(self, request: Request) -> Reply:
        """A checked summary or the reason for none. Raises SummarizerError if no request can succeed."""
        if self._fix:
            raise SummarizerError(self._fix)
        if time.monotonic() < self._resting_until:
            return Reply(failure=f"{self._server.url} is not answering")
        self._connected()  # The import is slow, and should not use up the deadline.
        usage: list[Usage] = []
        deadline = time.monotonic() + self._timeout_seconds
        try:
            reply = self._ask(request, deadline, usage)
        except NoAnswer as silence:
            self._count_silence()
            reply = Reply(failure=f"{self._server.url} {silence}")
        return replace(reply, usage=tuple(usage))

    def _ask(self, request: Request, deadline: float, usage: list[Usage]) -> Reply:
        sent = "\n".join(message["content"] for message in self.messages(request))
        for _ in range(2):  # A bad reply is often bad luck, but each try is billed.
            outcome = self._complete(request, deadline, usage)
            if isinstance(outcome, Fault):
                return self._failure(outcome)
            reply = replies.checked(outcome.body, request, sent=sent)
            usage += reply.usage
            if reply.text or reply.rejected:
                break
        return reply

    def _complete(self, request: Request, deadline: float, usage: list[Usage]) -> Answer | Fault:
        """Send the request until it is answered, backing off from passing faults."""
        pauses = list(BACKOFF_SECONDS)
        while True:
            try:
                answer = self._post(request, deadline)
            except NoAnswer:
                # One more try mends a dropped connection. A server that is down is not worth the longer waits.
                if len(pauses) < len(BACKOFF_SECONDS) or not _waited(pauses.pop(0), deadline):
                    raise
                continue
            fault = fault_in(answer)
            if fault is None:
                return answer
            if replies.field(answer.body, "usage"):
                usage.append(replies.usage_of(answer.body))
            if fix := fault.fix(self._server, self.model):
                self._fix = fix
                raise SummarizerError(fix)
            if fault.is_moderation or not fault.is_passing or not pauses:
                return fault
            if not _waited(pauses.pop(0), deadline, answer.retry_after):
                return fault

    def _post(self, request: Request, deadline: float) -> Answer:
        """Send the request, again without any parameter that the server refuses. Later requests leave it out too."""
        limit_tokens = prompts.limit_tokens(request)
        while True:
            if self._fix:  # Another thread may have found it meanwhile.
                raise SummarizerError(self._fix)
            seconds_left = deadline - time.monotonic()
            if seconds_left <= 0:
                raise NoAnswer("did not answer in time")
            refused = self._refused
            wishes = servers.parameters(self._server, self.model, limit_tokens=limit_tokens, refused=refused)
            body = {"model": self.model, "messages": self.messages(request), **wishes}
            answer = self._connected().post("/chat/completions", body, timeout_seconds=seconds_left)
            fault = fault_in(answer)
            newly_refused = fault.refused(wishes) - refused if fault else set()
            with self._lock:
                self._silences, self._resting_until = 0, 0.0
                self._refused |= newly_refused
            if not newly_refused:
                return answer

    def _failure(self, fault: Fault) -> Reply:
        if fault.is_moderation:
            return Reply(failure="the provider's moderation rejected the text", rejected=True)
        words = " ".join(self._connected().without_key(fault.message).split())
        quote = "".join(filter(str.isprintable, words[:_LONGEST_QUOTE]))  # It is bound for a terminal.
        return Reply(failure=f"HTTP {fault.status}: {quote}".removesuffix(": "))

    def _count_silence(self) -> None:
        with self._lock:
            self._silences += 1
            if self._silences >= SILENCES_BEFORE_REST:
                self._resting_until = time.monotonic() + REST_SECONDS

    def _connected(self) -> "Connection":
        with self._lock:
            if self._connection is None:
                from chatcompact.providers.connection import Connection

                self._connection = Connection(self._server, self._api_key)
            return self._connection


def _waited(seconds: float, deadline: float, retry_after: str = "") -> bool:
    """Pause before another try, for as long as the server asks if it does, unless that would pass the deadline."""
    if retry_after.replace(".", "", 1).isdecimal():
        seconds = float(retry_after)
    seconds *= random.uniform(1, 1.25)  # So that requests which failed together do not come back together.
    if time.monotonic() + seconds >= deadline:
        return False
    time.sleep(seconds)
    return True
