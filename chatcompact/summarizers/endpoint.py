"""Summaries from any OpenAI-compatible endpoint: what is asked again, what is given up, and what stops the run.

Caching, running requests side by side, and standing in for a failure are left to the caller.
"""

import time
from dataclasses import replace

from chatcompact.errors import SettingsError, SummarizerError
from chatcompact.providers import servers
from chatcompact.providers.client import REST_SECONDS, Client, Transport
from chatcompact.providers.faults import Answer, Fault, NoAnswer
from chatcompact.providers.usage import Usage
from chatcompact.summarizers import prompts, replies
from chatcompact.summarizers.request import Reply, Request

_TRIES = 2  # A bad reply is often bad luck, but each try is billed.


class Endpoint:
    """Thread-safe. Needs neither the network, a key nor the openai package until a summary is asked for.

    With a `transport`, requests go through it and no key is needed; `base_url` then only says whose terms to use.
    """

    most_wasted = 2  # After so many, the caller gives that summary up.

    def __init__(
        self,
        *,
        model: str | None,
        base_url: str | None,
        api_key: str | None = None,
        instructions: str | None = None,
        timeout_seconds: float = 300,
        transport: Transport | None = None,
    ) -> None:
        if not model:
            raise SettingsError("--base-url needs --model, the name of the model to ask there")
        if not timeout_seconds > 0:
            raise SettingsError("the timeout must be more than 0 seconds")
        self.model = model
        self.server = servers.server_for(model, base_url)
        self.instructions = instructions
        self._client = Client(self.server, timeout_seconds=timeout_seconds, api_key=api_key, transport=transport)
        # What one request finds out spares the later ones.
        self.wasted: dict[str, list[str]] = {}  # Kept by the caller, by summary key: why each billed reply was no good.
        self._refused: set[str] = set()
        self._thinks = False
        self._fix = ""  # What the user must change. Until `_hopeless_until`, it is raised without asking again.
        self._hopeless_until = 0.0

    def messages(self, request: Request) -> list[dict[str, str]]:
        return prompts.messages_for(request, self.instructions)

    def summarize(self, request: Request) -> Reply:
        """A checked summary or the reason for none. Raises SummarizerError if no request can succeed."""
        billed: list[Usage] = []
        try:
            reply = self._ask(request, billed)
        except NoAnswer as silence:
            reply = Reply(failure=f"{self.server.url} {silence}")
        return replace(reply, usage=tuple(billed))

    def _ask(self, request: Request, billed: list[Usage]) -> Reply:
        deadline = self._client.deadline()
        sent = "\n".join(message["content"] for message in self.messages(request))
        ran_out = False
        for _ in range(_TRIES):
            outcome = self._complete(request, deadline, billed, room_to_think=ran_out or self._thinks)
            if isinstance(outcome, Fault):
                return self._failure(outcome)
            reply = replies.checked(outcome.body, request, sent=sent)
            # Some models think whatever they are told, and it may not show until they have room to finish.
            ran_out = ran_out or replies.ran_out(outcome.body)
            if ran_out and replies.shows_thinking(outcome.body):
                self._thinks = True
            if reply.text or reply.rejected:
                break
        return reply

    def _complete(
        self, request: Request, deadline: float, billed: list[Usage], *, room_to_think: bool
    ) -> Answer | Fault:
        """Send the request, again without any parameter that the server refuses."""
        limit_tokens = prompts.limit_tokens(request)
        while time.monotonic() >= self._hopeless_until:
            refused = self._refused.copy()
            wishes = servers.parameters(
                self.server, self.model, limit_tokens=limit_tokens, refused=refused, room_to_think=room_to_think
            )
            body = {"model": self.model, "messages": self.messages(request), "stream": False, **wishes}
            outcome = self._client.send("/chat/completions", body, deadline, billed)
            if isinstance(outcome, Answer):
                return outcome
            newly_refused = outcome.refused(wishes) - refused
            if newly_refused:
                self._refused.update(newly_refused)
                continue
            fix = outcome.fix(self.server, self.model)
            if not fix:
                return outcome
            self._fix = f"{fix} ({self._client.reason(outcome)})"
            self._hopeless_until = time.monotonic() + REST_SECONDS  # By then the account may have been topped up.
        raise SummarizerError(self._fix)

    def _failure(self, fault: Fault) -> Reply:
        reason = self._client.reason(fault)
        if fault.is_moderation:
            return Reply(failure=f"the provider's moderation rejected the text ({reason})", rejected=True)
        return Reply(failure=reason)
