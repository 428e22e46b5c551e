"""A real SillyTavern on loopback, driven in Chromium, since it builds its prompts in the browser.

    tavern.connect(base_url)                        # `tavern` is a fixture of in_sillytavern/
    tavern.import_chat(path)                        # as a chat with Orrin, or with group=True, with Orrin and Petra
    reply = tavern.send("Hello")
    tavern.export_chat(other_path)

CHATCOMPACT_TEST_SILLYTAVERN names the folder of the npm package. Nothing is written there, and nothing is downloaded.
A copy of it is run, into which chatcompact is installed from a wheel. The extension starts switched off.
"""

import json
import os
import re
import shutil
import subprocess
import sys
import threading
import venv
from contextlib import ExitStack, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import urlsplit

from programs import free_port, running

PACKAGE = Path(os.environ.get("CHATCOMPACT_TEST_SILLYTAVERN", "")).absolute()
MODEL = "loopback-chat"
USER = "Tamsin"
CARDS = {"Orrin": "{{char}} keeps the lighthouse at Quillmere.", "Petra": "{{char}} pilots the Quillmere ferry."}

_PATIENCE_SECONDS = 300  # The first start compiles SillyTavern's front end.
_STEP_SECONDS = 60
_CHROMIUM_FLAGS = (
    "--disable-quic --no-first-run --disable-background-networking --disable-component-update --disable-sync"
)
_CONFIG = """\
listen: false
browserLaunch: {enabled: false}
extensions: {autoUpdate: false, models: {autoDownload: false}}
enableDownloadableTokenizers: false
enableServerPluginsAutoUpdate: false
whitelistDockerHosts: false
enableUserAccounts: true
logging: {minLogLevel: 1}
backups: {chat: {enabled: false}}
"""
_CALLS_OUT = r"/api/(backends|horde|sd|openrouter|translate|speech|search|novelai|extra)\b"
_UNUSED_EXTENSIONS = "assets attachments caption expressions gallery stable-diffusion translate tts".split()
_EXTRAS = "aiohttp cryptography huggingface_hub numpy prometheus_client redis tokenizers".split()
_PLAIN_SETTINGS = {
    "custom_model": MODEL,
    "proxy_password": "any",
    "squash_system_messages": False,
    "stream_openai": True,
}
_ADDRESS_FIELDS = {"custom": "custom_url", "llamacpp": "api_server"} | dict.fromkeys(
    ("claude", "deepseek", "makersuite"), "reverse_proxy"
)


@contextmanager
def running_tavern(folder):
    """For a benchmark, which has no fixtures."""
    with Server(folder) as server, server.visited() as opened:
        yield opened


class Server:
    """A copy of SillyTavern in `folder`, and beside it the `command` of a chatcompact that came from a wheel."""

    def __init__(self, root):
        self.folder, self.cache = root / "SillyTavern", root / "cache"
        self.command = _installed_wheel(root / "venv")
        self._port = free_port()
        self._running = ExitStack()
        shutil.copytree(PACKAGE, self.folder, ignore=lambda at, _: ["dist"] if Path(at) == PACKAGE else [])
        (root / "node_modules").symlink_to(PACKAGE.parent)
        (self.folder / "config.yaml").write_text(f"port: {self._port}\n{_CONFIG}")
        bundler = self.folder / "webpack.config.js"  # Minifying its libraries would take most of the start.
        bundler.write_text(bundler.read_text().replace("devtool:", "optimization: { minimize: false }, devtool:"))
        self._reset_settings()
        self.run("install", self.folder, "--yes")

    def __enter__(self):
        self.restart()
        return self

    def __exit__(self, *_):
        self._running.close()

    def run(self, *arguments):
        """Run the installed command, on the cache that the plugin uses."""
        done = subprocess.run([self.command, *arguments], env=self._environment(), capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def restart(self):
        self._running.close()
        log = self.folder.parent / "server.log"
        options = {"start_seconds": _PATIENCE_SECONDS, "cwd": self.folder, "env": self._environment()}
        server = running(["node", "server.js"], log, lambda: b"is listening" in log.read_bytes(), **options)
        self.process = self._running.enter_context(server)

    @contextmanager
    def visited(self, **page_options):
        from playwright.sync_api import sync_playwright

        self._reset_settings()
        with sync_playwright() as driver:
            browser = driver.chromium.launch(executable_path=shutil.which("chromium"), args=_CHROMIUM_FLAGS.split())
            page = browser.new_context(service_workers="block", reduced_motion="reduce", **page_options).new_page()
            yield Tavern(page, f"http://127.0.0.1:{self._port}")
            browser.close()

    def _environment(self):
        kept = {name: value for name, value in os.environ.items() if not name.startswith("CHATCOMPACT_")}
        return kept | {"CHATCOMPACT_CACHE": str(self.cache), "CHATCOMPACT_CONFIG": os.devnull}

    def _reset_settings(self):
        settings = json.loads((self.folder / "default/content/settings.json").read_bytes())
        settings |= {"firstRun": False, "username": USER, "main_api": "openai"}
        settings["oai_settings"] |= {"chat_completion_source": "custom", "custom_model": MODEL}
        settings["power_user"] |= {"chat_truncation": 10, "reduced_motion": True, "fast_ui_mode": True}
        settings["extension_settings"] |= {"disabledExtensions": _UNUSED_EXTENSIONS, "chatcompact": {"enabled": False}}
        (self.folder / "data/default-user").mkdir(parents=True, exist_ok=True)
        (self.folder / "data/default-user/settings.json").write_text(json.dumps(settings))


def _installed_wheel(folder):
    """Build the wheel and install it in a new environment, which borrows this one's dependencies but no extra."""
    venv.create(folder, symlinks=True)
    build = [sys.executable, "-m", "hatchling", "build", "--target", "wheel", "--directory", folder]
    subprocess.run(build, cwd=Path(__file__).parent.parent, check=True, capture_output=True)
    pip = [sys.executable, "-m", "pip", "--python", folder / "bin/python", "install", "--no-deps", "--no-index"]
    subprocess.run([*pip, *folder.glob("*.whl")], check=True, capture_output=True)
    (packages,) = folder.glob("lib/*/site-packages")
    borrowed = [path for path in sys.path if path.endswith("-packages")]
    without_extras = f"import sys; sys.modules.update(dict.fromkeys({_EXTRAS}))"
    (packages / "dependencies.pth").write_text("\n".join([*borrowed, without_extras]))
    return folder / "bin/chatcompact"


class Tavern:
    def __init__(self, page, origin):
        self.page = page
        self.origin = origin
        self._endpoints = set()
        page.set_default_timeout(_STEP_SECONDS * 1000)
        page.context.route(re.compile(f"^(?!{origin}/)|{_CALLS_OUT}"), self._check)
        self.load()
        if not page.evaluate("st().groups.length"):
            for name, text in CARDS.items():
                self.post("/api/characters/create", {"ch_name": name, "description": text, "first_mes": "Hello."})
            self.post("/api/groups/create", {"name": "Crew", "members": [f"{name}.png" for name in CARDS]})
            page.evaluate("st().getCharacters()")
        self._group = page.evaluate("st().groups[0].id")

    def load(self):
        self.page.goto(self.origin)
        self.page.wait_for_function("window.SillyTavern?.getContext")
        self.page.evaluate("() => { window.st = SillyTavern.getContext }")
        self.page.evaluate("new Promise(ready => st().eventSource.on(st().eventTypes.APP_READY, ready))")

    def set_extension(self, **settings):
        self.page.evaluate("all => { st().extensionSettings.chatcompact = all; toastr.remove() }", settings)

    def connect(self, base_url, *, source="custom", context_tokens=4095, **settings):
        """Use an endpoint on loopback for Chat Completion. `settings` are SillyTavern's own, such as stream_openai."""
        self.allow(base_url)
        settings = _PLAIN_SETTINGS | {_ADDRESS_FIELDS[source]: base_url} | settings
        self._choose("#main_api", "openai")
        self._choose("#chat_completion_source", source)
        self.page.evaluate(  # As if the player had confirmed the proxy.
            """async url => {
                const hash = (await import('/scripts/utils.js')).getStringHash(url);
                st().accountStorage.setItem(`Proxy_SkipConfirm_${hash}`, 'true');
            }""",
            base_url,
        )
        self.page.evaluate("settings => { Object.assign(st().chatCompletionSettings, settings) }", settings)
        self.page.evaluate("async () => { await $('#api_button_openai').triggerHandler('click') }")
        self.page.wait_for_function("st().onlineStatus !== 'no_connection'")
        self.page.evaluate("tokens => { st().chatCompletionSettings.openai_max_context = tokens }", context_tokens)

    def connect_llama(self, url, *, context_tokens):
        """Use a llama-server on loopback for Text Completion."""
        self.allow(url)
        self._choose("#main_api", "textgenerationwebui")
        self._choose("#textgen_type", "llamacpp")
        self.page.evaluate("url => { $('#llamacpp_api_url_text').val(url).trigger('input') }", url)
        with self.page.expect_response("**/text-completions/status"):
            self.page.evaluate("() => { $('#api_button_textgenerationwebui').trigger('click') }")
        self.page.wait_for_function("st().onlineStatus !== 'no_connection'")
        self.page.evaluate("() => { $('#amount_gen').val(16).trigger('input') }")
        self.page.evaluate("tokens => { $('#max_context').val(tokens).trigger('input') }", context_tokens)

    def allow(self, url):
        assert urlsplit(url).hostname == "127.0.0.1"
        self._endpoints.add(url)

    def import_chat(self, path, *, group=False):
        """Import a file as "Manage chat files" does, and open it."""
        if group:
            self.page.evaluate("async id => (await import('/scripts/group-chats.js')).openGroupById(id)", self._group)
        else:
            self._select_orrin()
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

    def open_chat(self, name):
        self._select_orrin()
        self.page.evaluate("name => st().openCharacterChat(name)", name)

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
        path.write_bytes(json.loads(self.post("/api/chats/export", request))["result"].encode())
        return path

    def _select_orrin(self):
        self.page.evaluate("st().selectCharacterById(st().characters.findIndex(card => card.name === 'Orrin'))")

    def _choose(self, selector, value):
        script = "([selector, value]) => { $(selector).val() === value || $(selector).val(value).trigger('change') }"
        self.page.evaluate(script, [selector, value])

    def post(self, route, body):
        return self.page.evaluate(
            """async ([route, body]) => {
                const reply = await fetch(route, {method: 'POST', headers: st().getRequestHeaders(), body});
                if (!reply.ok) throw new Error(`${route}: ${reply.status}`);
                return reply.text();
            }""",
            [route, json.dumps(body)],
        )

    def _check(self, route):
        """Refuse other hosts, and whatever would make SillyTavern's server call anyone but an allowed endpoint."""
        body = route.request.post_data_json if route.request.url.startswith(f"{self.origin}/api/backends/") else {}
        address = _ADDRESS_FIELDS.get(body.get("chat_completion_source") or body.get("api_type"))
        if body.get(address) in self._endpoints:
            route.continue_()
        else:
            route.abort()


class ChatModel(ThreadingHTTPServer):
    """The model that is played with. It gives the replies, or "Reply 1." and so on, and keeps each request's body.

    It speaks as OpenAI does, and at /messages as Claude does when streaming.
    """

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
        text = next(self.server.replies, f"Reply {len(self.server.requests)}.")
        if self.path.endswith("/messages"):
            usage = {"input_tokens": 100, "cache_read_input_tokens": 900, "cache_creation_input_tokens": 0}
            start = {"type": "message_start", "message": {"usage": usage}}
            events = [start, {"type": "content_block_delta", "delta": {"type": "text_delta", "text": text}}]
            self._send("text/event-stream", "".join(f"data: {json.dumps(event)}\n\n" for event in events))
            return
        message = {"role": "assistant", "content": text}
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
