"""The player's own connection as an `Endpoint`, whose replies pass the usual checks, and how it has fared."""

import ipaddress
import threading
from contextvars import ContextVar
from dataclasses import dataclass
from typing import TypedDict
from urllib.parse import urlsplit

from chatcompact.errors import SummarizerError
from chatcompact.providers.prices import Tariff, total_usd
from chatcompact.providers.usage import Usage
from chatcompact.server.extension.relay import Relay
from chatcompact.summarizers.endpoint import Endpoint
from chatcompact.summarizers.request import Reply, Request
from chatcompact.tokens import rough_tokens

paying_chat = ContextVar("paying_chat", default="")  # The page's key for the chat that notes are ordered for.

# As the command line would name them, so that both find the same notes.
_OWN_ADDRESSES = {
    "claude": "https://api.anthropic.com/v1",
    "deepseek": "https://api.deepseek.com",
    "makersuite": "https://generativelanguage.googleapis.com/v1beta/openai",
    "openai": "https://api.openai.com/v1",
    "openrouter": "https://openrouter.ai/api/v1",
}
_TIMEOUT_SECONDS = 900  # Calls wait while a reply is being written.
_FAILURES_BEFORE_STOPPING = 3  # In a row. SillyTavern often hides why a call failed, so a bad key looks like bad luck.


@dataclass(frozen=True, kw_only=True)
class Summarizer:
    """As the page names it."""

    connection: str
    source: str
    url: str
    model: str
    instructions: str

    @property
    def base_url(self) -> str:
        """Only ever a name for stored notes: nothing here calls it. It is shown, so it must hold no password."""
        if self.source == "openrouter" or not self.url:
            return _OWN_ADDRESSES.get(self.source, f"https://{self.source}.invalid")
        parts = urlsplit(self.url.strip())
        return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"

    @property
    def is_local(self) -> bool:
        host = urlsplit(self.base_url).hostname or ""
        try:
            return ipaddress.ip_address(host).is_private
        except ValueError:
            return host == "localhost"


class Cost(TypedDict):
    """Of one billed reply."""

    chat_key: str
    usd: float | None  # None if the model has no known price.


class RelayedEndpoint(Endpoint):
    most_wasted = 1  # A player can press Redo.

    def __init__(self, summarizer: Summarizer, relay: Relay, tariff: Tariff) -> None:
        super().__init__(
            model=summarizer.model or summarizer.source,
            base_url=summarizer.base_url,
            instructions=summarizer.instructions or None,
            timeout_seconds=_TIMEOUT_SECONDS,
            transport=relay,
        )
        self.failure = ""  # The latest.
        self.left_some_unanswered = False  # Those cost nothing, so they are worth asking again.
        self._relay = relay
        self._tariff = tariff
        self._failures_in_a_row = 0
        self._costs: list[Cost] = []  # Since they were last asked for.
        self._summarizer = summarizer
        self._lock = threading.Lock()

    def summarize(self, request: Request) -> Reply:
        if self._failures_in_a_row >= _FAILURES_BEFORE_STOPPING:
            raise SummarizerError(self.failure.partition(": ")[0])  # It is logged, and the rest may quote the chat.
        try:
            reply = super().summarize(request)
        except SummarizerError:  # Its advice is about options and variables, which a player does not have.
            reply = Reply(failure=self._relay.last_error)
        unanswered = not (reply.text or reply.rejected or reply.usage)
        with self._lock:
            self.failure = reply.failure or self.failure
            self.left_some_unanswered |= unanswered
            self._failures_in_a_row = self._failures_in_a_row + 1 if unanswered else 0
            for usage in reply.usage:
                self._costs.append(Cost(chat_key=paying_chat.get(), usd=self._cost_usd(request, reply, usage)))
        return reply

    def renewed(self) -> "RelayedEndpoint":
        """One that has forgotten its failures, but not what was paid."""
        endpoint = RelayedEndpoint(self._summarizer, self._relay, self._tariff)
        endpoint.wasted, endpoint._costs = self.wasted, self.new_costs()
        return endpoint

    def new_costs(self) -> list[Cost]:
        with self._lock:
            costs, self._costs = self._costs, []
        return costs

    def _cost_usd(self, request: Request, reply: Reply, usage: Usage) -> float | None:
        """SillyTavern drops some providers' usage, and then it is reckoned from the text."""
        if usage.cost_usd:
            return usage.cost_usd
        sent = usage.input_tokens or sum(rough_tokens(message["content"]) for message in self.messages(request))
        cost_usd = total_usd(self._tariff.cost(sent, usage.output_tokens or rough_tokens(reply.text)))
        if cost_usd is None:
            return 0.0 if self._summarizer.is_local else None
        return float(cost_usd)
