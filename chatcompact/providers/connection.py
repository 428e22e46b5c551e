"""One exchange with an OpenAI-compatible server: bounded in time and size, and carrying no secret but its own key.

Importing this takes half a second, so it is left until a request has to be made.
"""

import time
import weakref
from contextlib import closing
from typing import Any

import httpx2
import openai

from chatcompact.errors import SummarizerError
from chatcompact.providers.faults import Answer, NoAnswer
from chatcompact.providers.servers import OPENAI, Server

_CONNECT_SECONDS = 10
_LARGEST_BODY_BYTES = 16 * 2**20  # Room for a batch of embeddings.
_SHORTEST_SECRET = 16  # Local servers take placeholders such as "anything", which a story may well contain.


class Connection:
    """The usual transport. Thread-safe."""

    def __init__(self, server: Server, key: str) -> None:
        self._key = key
        try:
            http_client = _GuardedClient(server, key)
        except (ImportError, ValueError, httpx2.InvalidURL):  # The error would quote the proxy's password.
            raise SummarizerError(
                "the proxy in HTTPS_PROXY or ALL_PROXY cannot be used; check it (SOCKS needs: pip install socksio)"
            ) from None
        except OSError as error:
            raise SummarizerError(f"cannot load the certificates in SSL_CERT_FILE: {error.strerror}") from None
        # The client's own retries know nothing of our deadline, of errors inside a 200, or of a 429 that means no
        # balance. It gets a dummy key so that it reads none from the environment and has none to log.
        self._client = openai.OpenAI(base_url=server.url, api_key="unused", max_retries=0, http_client=http_client)
        weakref.finalize(self, self._client.close)

    def post(self, path: str, body: dict[str, object], *, timeout_seconds: float) -> Answer:
        """Return the answer whatever its status, or raise NoAnswer."""
        timeout = httpx2.Timeout(timeout_seconds, connect=min(timeout_seconds, _CONNECT_SECONDS))
        try:
            response = self._client.post(path, body=body, cast_to=httpx2.Response, options={"timeout": timeout})
        except openai.APIStatusError as error:
            response = error.response
        except openai.APITimeoutError:
            raise NoAnswer("did not answer in time") from None
        except openai.APIConnectionError:
            raise NoAnswer("cannot be reached, or hung up") from None
        text = response.content.decode("utf-8-sig", errors="replace")
        if len(self._key) >= _SHORTEST_SECRET:
            text = text.replace(self._key, "[key]")
        return Answer(response.status_code, text, response.headers.get("retry-after", ""))


class _GuardedClient(httpx2.Client):
    def __init__(self, server: Server, key: str) -> None:
        super().__init__(trust_env=not server.is_loopback)  # A chat for a local server must not go by way of a proxy.
        self._own_headers = {"Content-Type": "application/json", "User-Agent": "chatcompact"}
        if key:
            self._own_headers["Authorization"] = f"Bearer {key}"
        self._passed_on = ("openai-organization", "openai-project") if server.provider is OPENAI else ()

    def send(self, request: httpx2.Request, **_: Any) -> httpx2.Response:
        # The openai client fills its headers from OPENAI_* variables whatever the host, so they are written afresh.
        passed_on = {name: value for name, value in request.headers.items() if name in self._passed_on}
        headers = self._own_headers | passed_on
        bare = httpx2.Request(
            request.method, request.url, headers=headers, content=request.read(), extensions=request.extensions
        )
        # A read timeout starts again with each byte, and a queueing server sends blank lines for minutes.
        deadline = time.monotonic() + request.extensions["timeout"]["read"]
        body = bytearray()
        with closing(super().send(bare, stream=True, follow_redirects=False)) as response:
            for chunk in response.iter_bytes():
                if time.monotonic() > deadline:
                    raise httpx2.ReadTimeout("deadline passed", request=request)
                body += chunk
                if len(body) > _LARGEST_BODY_BYTES:
                    body = bytearray(b"the reply is too large")
                    break
        kept = [(name, value) for name, value in response.headers.raw if name.lower() == b"retry-after"]
        return httpx2.Response(response.status_code, headers=kept, content=bytes(body), request=request)
