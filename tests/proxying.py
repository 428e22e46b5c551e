"""A proxy and a redis-server on loopback, and the requests that SillyTavern would send."""

import asyncio
import http.client
import json
import lzma
import os
import re
import shutil
import subprocess
import threading
import time
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from urllib.parse import urlsplit

import pytest
from aiohttp.test_utils import TestServer
from helpers import CASES, COMMAND, story_rows
from programs import free_port

from chatcompact.providers.servers import Server
from chatcompact.server.access import Access
from chatcompact.server.callers import Compactors
from chatcompact.server.proxy import Proxy
from chatcompact.server.rewriting import Rewriter
from chatcompact.settings import Settings

CARD = "Orrin keeps the lighthouse."
NOTE = "[Note: it is late autumn.]"
RULE = "Stay in character as Orrin."
BUDGET = 2048


def scenario(name):
    """Consecutive requests, as SillyTavern 1.19.0 made them."""
    (path,) = (CASES / "requests").glob(f"{name}.jsonl*")
    data = lzma.decompress(path.read_bytes()) if path.suffix == ".xz" else path.read_bytes()
    return [json.loads(line) for line in data.splitlines()]


def story(length, **options):
    rows = story_rows(length, **options)
    return [{"role": "user" if row["is_user"] else "assistant", "content": row["mes"]} for row in rows]


def system(text):
    return {"role": "system", "content": text}


def request_for(history, *, note=None, depth=4, rule=None, processing="none", card=CARD):
    history = list(history)
    if note:
        history.insert(max(0, len(history) - depth), system(note))
    messages = [system(card), system("[Start a new Chat]"), *history, *([system(rule)] if rule else [])]
    if processing != "none":
        messages = _merged(messages)
    if processing in ("semi", "strict"):
        later = [each | {"role": "user"} if each["role"] == "system" else each for each in messages[1:]]
        filler = [{"role": "user", "content": "[Start a new chat]"}] if processing == "strict" else []
        messages = _merged([messages[0], *filler, *later])
    return {"model": "mock-chat", "messages": messages}


def _merged(messages):
    merged = []
    for message in messages:
        if merged and merged[-1]["role"] == message["role"]:
            merged[-1] = message | {"content": f"{merged[-1]['content']}\n\n{message['content']}"}
        else:
            merged.append(message)
    return merged


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.005)


def turns(history, start=2, **options):
    lengths = [n for n in range(start, len(history) + 1) if history[n - 1]["role"] == "user"]
    return [request_for(history[:n], **options) for n in lengths]


def parts(message):
    content = message["content"]
    return content if isinstance(content, list) else [{"type": "text", "text": content or ""}]


def text(messages):
    return "\n".join("".join(part.get("text", "") for part in parts(message)) for message in messages)


class Session:
    """The proxy without its HTTP."""

    def __init__(self, cache, model=None, **options):
        summariser = {"model": "fake", "base_url": model.url} if model else {}
        settings = Settings(cache=cache, **{"budget": BUDGET, **summariser, **options})
        compactors = Compactors(settings, Server("http://127.0.0.1/unused"))
        self.compactor, self.rewriter = compactors.shared, Rewriter(compactors)

    def send(self, request):
        self.last = self.rewriter.rewrite(json.dumps(request).encode())
        return json.loads(self.last.body)["messages"]

    def play(self, requests):
        """With time to think between turns, as a person has."""
        sent = []
        for request in requests:
            sent.append(self.send(request))
            assert not self.last.fell_back
            self.settle()
        return sent

    def settle(self):
        if background := self.compactor.background:
            wait_until(lambda: background.is_idle)


@dataclass(frozen=True)
class Client:
    url: str  # Ends in /v1.

    def connect(self):
        return closing(http.client.HTTPConnection(urlsplit(self.url).netloc, timeout=60))

    def send(self, method, path, body=None, headers=None):
        """The response, with its body in `data`."""
        with self.connect() as connection:
            connection.request(method, path, body, {"Content-Type": "application/json", **(headers or {})})
            response = connection.getresponse()
            response.data = response.read()
            return response

    def chat(self, request, headers=None):
        return self.send("POST", "/v1/chat/completions", json.dumps(request), headers)

    def metric(self, name):
        text = self.send("GET", "/metrics").data.decode()
        return float(re.search(rf"^{re.escape(name)} (\S+)$", text, re.MULTILINE)[1])


@contextmanager
def proxy(settings, upstream, *, access=None, **options):
    """A proxy in this process."""
    app = Proxy(Compactors(settings, Server(upstream)), Server(upstream), access or Access(), **options).application()
    with asyncio.Runner() as runner:
        server, stop = TestServer(app), asyncio.Event()
        runner.run(server.start_server())
        thread = threading.Thread(target=runner.run, args=(stop.wait(),))
        loop = runner.get_loop()
        thread.start()
        try:
            yield Client(str(server.make_url("/v1")))
        finally:
            loop.call_soon_threadsafe(stop.set)
            thread.join()
            runner.run(server.close())


@contextmanager
def serve_command(log, *arguments, env=None):
    """`chatcompact serve` as a real process, with its stderr in the file `log`."""
    command = [*COMMAND, "serve", "--port", "0", *map(str, arguments)]
    with log.open("wb") as output, subprocess.Popen(command, stderr=output, env=os.environ | (env or {})) as process:
        try:
            wait_until(lambda: "Ctrl-C" in log.read_text("utf-8") or process.poll() is not None)
            assert process.poll() is None, log.read_text("utf-8")
            yield Client(re.search(r"serving (\S+)", log.read_text("utf-8"))[1])
        finally:
            process.terminate()
    assert "Traceback" not in log.read_text("utf-8")


class RedisServer(ExitStack):
    """A real one, which a test may stop and start again, empty."""

    def __init__(self, *options):
        super().__init__()
        if not shutil.which("redis-server"):
            pytest.skip("redis-server is not on PATH")
        self.port = free_port()
        self.url = f"redis://127.0.0.1:{self.port}"
        self._options = ["--port", str(self.port), "--bind", "127.0.0.1", "--save", "", *options]
        self.start()

    def start(self):
        process = self.enter_context(subprocess.Popen(["redis-server", *self._options], stdout=subprocess.PIPE))
        self.callback(process.kill)
        assert any(b"Ready to accept" in line for line in process.stdout)
