"""A transport whose calls are made by the player's page, through SillyTavern's own connection and key.

The page keeps asking for calls, and says which it has in hand. One that no page has asked about for a while is given
up. If its answer comes after all, as from a phone that slept, it is kept for the next try, so it is paid for once.
"""

import threading
import time
from collections.abc import Collection
from hashlib import sha256
from http import HTTPStatus
from typing import Any

import orjson

from chatcompact.providers.bodies import field
from chatcompact.providers.faults import Answer, NoAnswer

UNATTENDED_SECONDS = 10.0

_OUT_OF_ROOM = {"stop_type": "limit", "stopped_limit": True, "done_reason": "length"}  # Text Completion servers say.


class Relay:
    def __init__(self) -> None:
        self.last_error = ""
        self._changed = threading.Condition()
        self._waiting: dict[str, dict[str, Any]] = {}  # Request bodies, by id.
        self._handed_at: dict[str, float] = {}
        self._answers: dict[str, Answer] = {}
        self._attended_at = 0.0

    def post(self, path: str, body: dict[str, object], *, timeout_seconds: float) -> Answer:
        call_id = sha256(orjson.dumps(body)).hexdigest()
        started = time.monotonic()
        with self._changed:
            self._waiting[call_id] = body
            self._changed.notify_all()
            try:
                while call_id not in self._answers:
                    deadline = min(started + timeout_seconds, max(started, self._attended_at) + UNATTENDED_SECONDS)
                    if time.monotonic() >= deadline:
                        raise NoAnswer("did not answer in time")
                    self._changed.wait(deadline - time.monotonic())
                return self._answers.pop(call_id)
            finally:
                self._waiting.pop(call_id, None)

    def collect(self, in_hand: Collection[str], wait_seconds: float) -> dict[str, dict[str, Any]]:
        """The calls that no page is making, waiting a little for some."""
        with self._changed:
            self._attended_at = time.monotonic()
            self._handed_at |= dict.fromkeys(self._handed_at.keys() & in_hand, self._attended_at)
            calls = self._changed.wait_for(self._unclaimed, wait_seconds)
            self._handed_at |= dict.fromkeys(calls, time.monotonic())
            return calls

    def answer(self, call_id: str, reply: object, text: str) -> None:
        """Any source's reply, and the text that SillyTavern finds in it."""
        self._settle(call_id, Answer(HTTPStatus.OK, _as_completion(reply, text)))

    def fail(self, call_id: str, error: str) -> None:
        """SillyTavern passes on a failed call's status only as its phrase, such as "Too Many Requests"."""
        self.last_error = error
        status = next((status for status in HTTPStatus if status.phrase == error), HTTPStatus.BAD_GATEWAY)
        self._settle(call_id, Answer(status, {"error": {"message": error}}))

    def _settle(self, call_id: str, answer: Answer) -> None:
        with self._changed:
            self._handed_at.pop(call_id, None)
            self._answers[call_id] = answer
            self._changed.notify_all()

    def _unclaimed(self) -> dict[str, dict[str, Any]]:
        recently = time.monotonic() - UNATTENDED_SECONDS
        claimed = self._answers.keys() | {call_id for call_id, at in self._handed_at.items() if at > recently}
        return {call_id: body for call_id, body in self._waiting.items() if call_id not in claimed}


def _as_completion(reply: object, text: str) -> object:
    message = field(reply, "choices", 0, "message")
    finish = field(reply, "choices", 0, "finish_reason")
    if any(field(reply, name) == value for name, value in _OUT_OF_ROOM.items()):
        finish = "length"
    choice = {"message": (message if isinstance(message, dict) else {}) | {"content": text}, "finish_reason": finish}
    return {"choices": [choice], "usage": field(reply, "usage")}
