"""Check the proxy's settings, so that a mistake shows now and not in mid-chat, and serve until stopped."""

import logging
import os
import socket
from collections.abc import Callable

from aiohttp import web
from aiohttp.http import HttpProcessingError
from aiohttp.log import server_logger

from chatcompact.errors import ChatCompactError, SettingsError, without_chat_text
from chatcompact.providers.servers import SAME_MODEL, Server, server_for
from chatcompact.server.access import TOKEN_VARIABLE, UPSTREAM_KEY_VARIABLE, Access, is_loopback
from chatcompact.server.callers import Compactors
from chatcompact.server.proxy import Proxy
from chatcompact.settings import Settings

_SHORTEST_TOKEN = 16
_SHUTDOWN_SECONDS = 2  # For replies that are still streaming.


def run_proxy(
    settings: Settings, *, upstream: str, host: str, port: int, reply_ttl_seconds: float, say: Callable[[str], None]
) -> None:
    """Returns on Ctrl-C or SIGTERM."""
    address = f"[{host}]" if ":" in host else host
    server = _upstream(upstream)
    compactors = Compactors(settings, server)
    if settings.model and settings.model != SAME_MODEL:
        server_for(settings.model, settings.base_url).key()  # A missing key would otherwise show only at a fold.
    proxy = Proxy(compactors, server, _access(address), reply_ttl_seconds=reply_ttl_seconds)
    compactors.shared.tokenizer.count("")  # Loads its vocabulary, which the first chat would otherwise wait for.
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise ChatCompactError(f"cannot listen: {error.strerror}; try another --port or --host") from error
    greeting = f"serving http://{address}:{listener.getsockname()[1]}/v1 for {server.url}; Ctrl-C stops it"
    server_logger.addFilter(_without_request_text)
    web.run_app(
        proxy.application(),
        sock=listener,
        print=lambda _: say(greeting),
        access_log=None,
        handler_cancellation=True,
        shutdown_timeout=_SHUTDOWN_SECONDS,
    )


def _without_request_text(record: logging.LogRecord) -> bool:
    """aiohttp's errors quote the bytes that it could not parse, which may be a key or a chat."""
    error = record.exc_info[1] if record.exc_info else None
    if error:
        malformed = isinstance(error, HttpProcessingError | web.RequestPayloadError)
        record.msg = "a request was not valid HTTP" if malformed else f"a request failed: {without_chat_text(error)}"
        record.args = record.exc_info = None
    return True


def _upstream(url: str) -> Server:
    try:
        return server_for("", url)
    except SettingsError:
        raise SettingsError(
            "--upstream needs the provider's base URL, with no password or query, such as https://api.deepseek.com"
        ) from None


def _access(address: str) -> Access:
    token, key = (os.environ.get(name, "").strip() for name in (TOKEN_VARIABLE, UPSTREAM_KEY_VARIABLE))
    if not token and not is_loopback(address):
        raise SettingsError(f"other machines could reach {address}, so it needs a token; set {TOKEN_VARIABLE}")
    if key and not token:
        raise SettingsError(f"any program here could spend {UPSTREAM_KEY_VARIABLE}; set {TOKEN_VARIABLE} as well")
    if token and len(token) < _SHORTEST_TOKEN:
        raise SettingsError(f"{TOKEN_VARIABLE} must be at least {_SHORTEST_TOKEN} characters, and should be random")
    if not ((token + key).isascii() and (token + key).isprintable()):
        raise SettingsError(f"{TOKEN_VARIABLE} and {UPSTREAM_KEY_VARIABLE} must be printable ASCII, to fit in a header")
    return Access(token=token, upstream_key=key)
