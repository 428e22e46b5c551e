"""An OpenAI-compatible server on loopback that records what it is sent and misbehaves to order.

with FakeModel() as model:                  # Summarises by quoting the text, at about the length asked for.
    model.respond = lambda body: error(503, "busy")
    model.play(error(429), "Ada left.")     # These answers in turn, then summaries again.
"""

import json
import re
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Self

Json = dict[str, Any]


@dataclass(frozen=True)
class Response:
    body: Json | bytes = b""
    status: int = 200
    headers: Mapping[str, str] = field(default_factory=dict)
    drip_seconds: float = 0  # Send blank lines for this long first, as a queueing server does.
    hang_up: bool = False


@dataclass(frozen=True)
class Received:
    path: str
    headers: dict[str, str]  # Names are in lower case.
    body: Json

    @property
    def text(self) -> str:
        """The chapter or notes that the request quotes."""
        return quoted_text(self.body)


Outcome = Response | Json | str  # A whole response, the JSON of a 200, or the content of a completion.


def completion(content: str | None, *, finish_reason: str = "stop", **usage: object) -> Json:
    choice = {"index": 0, "finish_reason": finish_reason, "message": {"role": "assistant", "content": content}}
    return {"object": "chat.completion", "choices": [choice]} | ({"usage": usage} if usage else {})


def error(status: int, message: str = "it failed", **details: object) -> Response:
    return Response({"error": {"message": message, **details}}, status)


def quoted_text(body: Json) -> str:
    content: str = body["messages"][-1]["content"]
    return content.partition("<text>\n")[2].rpartition("\n</text>")[0] or content


def summary(body: Json) -> str:
    """The openings of evenly spaced lines of the text, in the form and at about the length that the request asks."""
    order = body["messages"][-1]["content"].rpartition("\n")[2]
    asked = re.search(r"(\d+) (words|characters)", order)
    size, unit = (int(asked[1]), asked[2]) if asked else (50, "words")
    width, room = (70, 6 * size) if unit == "words" else (20, size)
    source = [line for line in quoted_text(body).splitlines() if line.strip() and not line.startswith("Now:")]
    count = min(len(source), max(1, room // width - 1))
    lines = [_opening(source[index * len(source) // count], width) for index in range(count)]
    if "recap" in order:
        return " ".join(lines)
    if 'starting "Now:"' in body["messages"][0]["content"] and source:
        lines.append(f"Now: {_opening(source[-1], width)}")
    return "\n".join(lines)


def _opening(line: str, width: int) -> str:
    return line.replace("*", "")[:width].strip()


class FakeModel:
    def __init__(self, *, delay_seconds: float = 0) -> None:
        self.delay_seconds = delay_seconds
        self.respond: Callable[[Json], Outcome] = summary
        self.requests: list[Received] = []
        self.closing = threading.Event()
        self._server = _Server(self)
        self.url = f"http://127.0.0.1:{self._server.server_port}/v1"

    def play(self, *outcomes: Outcome) -> None:
        script = iter(outcomes)
        self.respond = lambda body: next(script, summary(body))

    def __enter__(self) -> Self:
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.closing.set()
        self._server.shutdown()
        self._server.server_close()


class _Server(ThreadingHTTPServer):
    request_queue_size = 256  # The default of 5 stalls a burst of connections for a second.

    def __init__(self, model: FakeModel) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.model = model


class _Handler(BaseHTTPRequestHandler):
    server: _Server

    def do_POST(self) -> None:
        model = self.server.model
        length = int(self.headers["Content-Length"])
        sent = self.rfile.read(length)
        if len(sent) < length:  # The client was killed.
            return
        body = json.loads(sent)
        model.requests.append(Received(self.path, {name.lower(): value for name, value in self.headers.items()}, body))
        model.closing.wait(model.delay_seconds)
        outcome = model.respond(body)
        if isinstance(outcome, str):
            sent_bytes = sum(len(str(message["content"]).encode()) for message in body["messages"])
            reply_bytes = len(outcome.encode(errors="replace"))
            outcome = completion(outcome, prompt_tokens=sent_bytes // 4, completion_tokens=reply_bytes // 4)
        with suppress(ConnectionError):  # A client may give up, or be killed.
            self._send(outcome if isinstance(outcome, Response) else Response(outcome))

    def _send(self, response: Response) -> None:
        if response.hang_up:
            return
        self.send_response(response.status)
        for name, value in {"Content-Type": "application/json", **response.headers}.items():
            self.send_header(name, value)
        self.end_headers()
        for _ in range(round(response.drip_seconds / 0.02)):
            self.wfile.write(b"\n")
            if self.server.model.closing.wait(0.02):
                return
        self.wfile.write(response.body if isinstance(response.body, bytes) else json.dumps(response.body).encode())

    def log_message(self, format: str, *args: object) -> None:
        """Keep the tests' output clean."""
