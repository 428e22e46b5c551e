"""A real SillyTavern on loopback, driven in Chromium, since it builds its prompts in the browser.

    from sillytavern import ChatModel, tavern       # `tavern` is a fixture

    tavern.connect(base_url)
    tavern.import_chat(path)                        # as a chat with Orrin, or with group=True, with Orrin and Petra
    reply = tavern.send("Hello")
    tavern.export_chat(other_path)

CHATCOMPACT_TEST_SILLYTAVERN names the folder of the npm package. Nothing is written there, and nothing is downloaded.
"""

import json
import os
import re
import shutil
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from programs import free_port, running

MODEL = "loopback-chat"
USER = "Tamsin"
CARDS = {"Orrin": "{{char}} keeps the lighthouse at Quillmere.", "Petra": "{{char}} pilots the Quillmere ferry."}

_FOLDER = os.environ.get("CHATCOMPACT_TEST_SILLYTAVERN", "")
_PATIENCE_SECONDS = 300  # The first start compiles SillyTavern's front end.
_CHROMIUM_FLAGS = (
    "--disable-quic --no-first-run --disable-background-networking --disable-component-update --disable-sync"
)
_CALLS_OUT = re.compile(r"/api/(horde|sd|openrouter|translate|speech|search|novelai|extra)\b")
_CALLS_MODEL = re.compile(r"/api/backends/")


@pytest.fixture(scope="module")
def tavern(tmp_path_factory):
    if not _FOLDER or not Path(_FOLDER, "server.js").is_file():
        pytest.skip("CHATCOMPACT_TEST_SILLYTAVERN does not name the folder of the sillytavern npm package")
    for program in ("node", "chromium"):
        if not shutil.which(program):
            pytest.skip(f"{program} is not on PATH")
    pytest.importorskip("playwright.sync_api")
    with running_tavern(tmp_path_factory.mktemp("sillytavern")) as started:
        yield started


@contextmanager
def running_tavern(folder):
    from playwright.sync_api import sync_playwright

    with _server(folder) as origin, sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"), args=_CHROMIUM_FLAGS.split())
        yield Tavern(browser.new_context(service_workers="block", reduced_motion="reduce").new_page(), origin)
        browser.close()


class Tavern:
    def __init__(self, page, origin):
        self.page = page
        self._origin = origin
        self._base_url = None
        page.set_default_timeout(_PATIENCE_SECONDS * 1000 / 3)
        page.context.route(self._needs_checking, self._check)
        page.goto(origin)
        page.wait_for_function("window.SillyTavern?.getContext")
        page.evaluate("() => { window.st = SillyTavern.getContext }")
        page.evaluate("new Promise(ready => st().eventSource.on(st().eventTypes.APP_READY, ready))")
        for name, description in CARDS.items():
            self._post("/api/characters/create", {"ch_name": name, "description": description, "first_mes": "Hello."})
        members = [f"{name}.png" for name in CARDS]
        self._group = json.loads(self._post("/api/groups/create", {"name": "Crew", "members": members}))["id"]
        page.evaluate("st().getCharacters()")

    def connect(self, base_url, *, context_tokens=4095, **settings):
        """Use an endpoint on loopback as the Custom source. `settings` are SillyTavern's own, such as stream_openai."""
        assert urlsplit(base_url).hostname == "127.0.0.1"
        self._base_url = base_url
        settings |= {"custom_url": base_url, "openai_max_context": context_tokens}
        self.page.evaluate("settings => { Object.assign(st().chatCompletionSettings, settings) }", settings)
        with self.page.expect_response("**/chat-completions/status"):
            self.page.evaluate("() => { $('#api_button_openai').trigger('click') }")
        self.page.wait_for_function("st().onlineStatus !== 'no_connection'")

    def import_chat(self, path, *, group=False):
        """Import a file as "Manage chat files" does, and open it."""
        if group:
            self.page.evaluate("async id => (await import('/scripts/group-chats.js')).openGroupById(id)", self._group)
        else:
            self.page.evaluate("st().selectCharacterById(st().characters.findIndex(card => card.name === 'Orrin'))")
        with (
            self.page.expect_response("**/api/chats/search"),  # The list of chats is drawn again once it is done.
            self.page.expect_response(re.compile("/api/chats/(group/)?import")) as response,
        ):
            self.page.set_input_files("#chat_import_file", path)
        result = response.value.json()
        assert not result.get("error"), result
        if group:
            self.page.evaluate("id => st().openGroupChat(st().groupId, id)", result["res"])
        else:
            self.page.evaluate("name => st().openCharacterChat(name)", result["fileNames"][0].removesuffix(".jsonl"))

    def import_lorebook(self, path):
        """Import a World Info file, and switch it on for every chat."""
        self.page.set_input_files("#world_import_file", path)
        self.page.wait_for_function("name => $('#world_info option').text().includes(name)", arg=path.stem)
        self.command(f"/world state=on silent=true {path.stem}")

    def send(self, text):
        """Type a message, send it, and return the reply."""
        length = self.page.evaluate("st().chat.length")
        self.page.evaluate("text => { $('#send_textarea').val(text) }", text)
        self.page.evaluate("async () => { await (await import('/script.js')).sendTextareaMessage() }")
        assert self.page.evaluate("st().chat.length") >= length + 2
        return self.page.evaluate("st().chat.at(-1).mes")

    def command(self, text):
        """Run a slash command, such as "/hide 3", and return its result."""
        return self.page.evaluate("async text => (await st().executeSlashCommandsWithOptions(text))?.pipe", text)

    def export_chat(self, path):
        """Save the open chat, and fetch it as the export button does."""
        self.page.evaluate("st().saveChat()")
        request = self.page.evaluate(
            """({is_group: !!st().groupId, avatar_url: st().characters[st().characterId]?.avatar,
                 file: `${st().chatId}.jsonl`, exportfilename: 'chat.jsonl', format: 'jsonl'})"""
        )
        path.write_bytes(json.loads(self._post("/api/chats/export", request))["result"].encode())
        return path

    def _post(self, route, body):
        return self.page.evaluate(
            """async ([route, body]) => {
                const reply = await fetch(route, {method: 'POST', headers: st().getRequestHeaders(), body});
                if (!reply.ok) throw new Error(`${route}: ${reply.status}`);
                return reply.text();
            }""",
            [route, json.dumps(body)],
        )

    def _needs_checking(self, url):
        return not url.startswith(f"{self._origin}/") or bool(_CALLS_OUT.search(url) or _CALLS_MODEL.search(url))

    def _check(self, route):
        """Refuse other hosts, and whatever would make SillyTavern's server call anyone but the connected endpoint."""
        is_chat = route.request.url.startswith(f"{self._origin}/api/backends/chat-completions/")
        body = route.request.post_data_json if is_chat else {}
        if body.get("chat_completion_source") == "custom" and self._base_url and body["custom_url"] == self._base_url:
            route.continue_()
        else:
            route.abort()


@contextmanager
def _server(folder):
    port = free_port()
    config = {
        "port": port,
        "listen": False,
        "browserLaunch": {"enabled": False},
        "extensions": {"autoUpdate": False, "models": {"autoDownload": False}},
        "enableDownloadableTokenizers": False,
        "enableServerPluginsAutoUpdate": False,
        "whitelistDockerHosts": False,
    }
    (folder / "config.yaml").write_text(json.dumps(config))  # JSON is YAML, and SillyTavern fills in the rest.
    settings = json.loads(Path(_FOLDER, "default/content/settings.json").read_bytes())
    settings |= {"firstRun": False, "username": USER, "main_api": "openai"}
    settings["oai_settings"] |= {"chat_completion_source": "custom", "custom_model": MODEL}
    settings["extension_settings"]["sd"]["horde"] = False
    (folder / "data/default-user").mkdir(parents=True)
    (folder / "data/default-user/settings.json").write_text(json.dumps(settings))
    log = folder / "server.log"
    command = ["node", "server.js", "--configPath", folder / "config.yaml", "--dataRoot", folder / "data"]
    with running(
        command, log, lambda: b"is listening" in log.read_bytes(), start_seconds=_PATIENCE_SECONDS, cwd=_FOLDER
    ):
        yield f"http://127.0.0.1:{port}"


class ChatModel(ThreadingHTTPServer):
    """The model that is played with. It gives the replies, or "Reply 1." and so on, and keeps each request's body."""

    def __init__(self, replies=()):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.requests = []
        self.replies = iter(replies)
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self._send("application/json", json.dumps({"object": "list", "data": [{"id": MODEL, "object": "model"}]}))

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append(body)
        message = {"role": "assistant", "content": next(self.server.replies, f"Reply {len(self.server.requests)}.")}
        choice = {"index": 0, "finish_reason": "stop", "delta" if body.get("stream") else "message": message}
        reply = json.dumps({"model": MODEL, "choices": [choice]})
        if body.get("stream"):
            self._send("text/event-stream", f"data: {reply}\n\ndata: [DONE]\n\n")
        else:
            self._send("application/json", reply)

    def _send(self, content_type, text):
        self.send_response(200)
        self.send_header("Content-Type", content_type)
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, format, *args):
        """Keep the tests' output clean."""
