"""Read a server's error. Providers disagree on statuses and bodies, so the wording often has to decide. No I/O."""

import re
from collections.abc import Collection
from dataclasses import dataclass

from chatcompact.providers.bodies import field
from chatcompact.providers.servers import DEEPSEEK, LIMIT_PARAMETERS, Server

_BAD_KEY = re.compile(r"(?:invalid|incorrect|valid)[ _]api[ _]key|api[ _]key (?:is )?(?:not valid|invalid)")
_NO_BALANCE = re.compile(r"insufficient[ _](?:quota|balance|credits)|credit balance")
_BAD_MODEL = re.compile(
    r"\bmodel\W+(?:\S+ )?(?:(?:is|was|does|has been) )?(?:not (?:exist|found)|retired|deprecated|decommissioned)"
    r"|model_not_found|(?:unknown|invalid|not a valid|no such|unsupported)[ _]model|supported (?:api )?model names"
)
_MODERATION = re.compile(r"content exists risk|moderation|flagged|content[ _](?:filter|policy|management)|inspection")
_UNSUPPORTED = re.compile(r"unsupported|not supported|unknown|unrecogni|not permitted|not allowed|instead")
_IN_FLIGHT = re.compile(r"in[-_ ]flight")
_MUST_THINK = re.compile(r"thinking (?:mode|level|budget)")
_LONGEST_MESSAGE = 4000


class NoAnswer(Exception):
    """The connection failed or the deadline passed."""


@dataclass(frozen=True)
class Answer:
    status: int
    body: object  # Parsed JSON, or else the text.
    retry_after: str = ""


@dataclass(frozen=True)
class Fault:
    status: int
    message: str
    labels: str = ""  # The error's code, type and parameter.

    @property
    def is_temporary(self) -> bool:
        if self.is_moderation or self._says(_NO_BALANCE) or self._says(_BAD_KEY):
            return False
        return self.status in (408, 409, 429) or self.status >= 500

    @property
    def is_moderation(self) -> bool:
        return self.status == 451 or self._says(_MODERATION)

    def fix(self, server: Server, model: str) -> str | None:
        """What the user must change, if no request can succeed until they do."""
        if self.status == 401 or self._says(_BAD_KEY):
            return f"{server.url} did not accept the API key; set {server.key_variables} to a valid one"
        if self.status == 402 or self._says(_NO_BALANCE):
            return f"the account at {server.url} has no balance left; top it up, or leave out --model"
        if self.status < 500 and self._says(_BAD_MODEL):
            example = " (deepseek-flash is DeepSeek's cheapest)" if server.provider is DEEPSEEK else ""
            return f"{server.url} does not know the model {model}, or has retired it; check --model{example}"
        if self.status in (404, 405, 410):
            return f"{server.url} answered HTTP {self.status}; check --base-url (most end in /v1) and --model {model}"
        if 300 <= self.status < 400:
            return f"{server.url} redirects elsewhere, which is not followed; give the final address as --base-url"
        if self.status == 403 and not self.is_moderation:
            return f"{server.url} denies access to {model}; check the key in {server.key_variables} and its permissions"
        return None

    def refused(self, parameters: Collection[str]) -> set[str]:
        """Those of the parameters that the server objects to."""
        if self.status not in (400, 422):
            return set()
        named = {name for name in parameters if self._says(re.compile(rf"\b{name}\b"))}
        if self._says(_MUST_THINK):  # Gemini does not name the parameter.
            named |= {"reasoning_effort"}.intersection(parameters)
        # An overfull context is reported with the limit's name too, and the limit's other name would not help.
        return named if self._says(_UNSUPPORTED) else named.difference(LIMIT_PARAMETERS)

    def _says(self, pattern: re.Pattern[str]) -> bool:
        return bool(pattern.search(f"{self.message[:_LONGEST_MESSAGE]} {self.labels}".lower()))


def fault_in(answer: Answer) -> Fault | None:
    """The error in an answer, if any. OpenRouter, for one, reports them with status 200 once it has begun."""
    error = field(answer.body, "error") or field(answer.body, "choices", 0, "error") or field(answer.body, 0, "error")
    status = answer.status
    if status < 300:
        if not error:
            return None
        code = str(field(error, "code"))
        status = int(code) if re.fullmatch(r"[45][0-9][0-9]", code) else 502
    error = error or answer.body
    labels = _joined(field(error, "code"), field(error, "type"), field(error, "param"))
    words = field(error, "message") or field(error, "detail") or error
    # OpenRouter passes on the provider's own words under "raw".
    message = _joined(words, field(error, "metadata", "raw"))
    if status == 402 and (answer.retry_after or _IN_FLIGHT.search(f"{message} {labels}")):
        status = 429  # OpenRouter's limit on what parallel requests may spend, not an empty account.
    return Fault(status, message, labels)


def _joined(*values: object) -> str:
    return " ".join(str(value) for value in values if value)
