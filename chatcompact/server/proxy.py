"""The HTTP side: take a request, have it rewritten, and relay the provider's answer as it comes.

It connects to the upstream alone, and follows no redirect. Run it with `handler_cancellation`, so that a client
that hangs up ends the upstream call.
"""

import asyncio
import time
from collections.abc import AsyncIterator
from http import HTTPStatus
from io import BytesIO
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

import aiohttp
from aiohttp import web
from aiohttp.typedefs import Handler
from prometheus_client.aiohttp import make_aiohttp_handler

from chatcompact.errors import ChatError
from chatcompact.providers.servers import DEEPSEEK, Server
from chatcompact.server.access import Access, Refusal, passed_on
from chatcompact.server.callers import Compactors
from chatcompact.server.replies import KeptReply, ReplyCache, reply_key
from chatcompact.server.reporting import Exchange, Reporter
from chatcompact.server.rewriting import Rewriter

MAX_BODY_BYTES = 64 * 2**20

_TOO_LARGE = f"the request is over the limit of {MAX_BODY_BYTES >> 20} MiB"
_KEPT_REPLY_BYTES = 16 * 2**20  # A longer reply is relayed all the same, but its usage is not read.
_TIMEOUT = aiohttp.ClientTimeout(connect=30, sock_read=900)  # A queueing provider may be silent for ten minutes.
_KEY_REFUSED = (401, 402, 403, 404, 429)
_EXCHANGE = web.RequestKey("exchange", Exchange)


class Proxy:
    def __init__(
        self, compactors: Compactors, upstream: Server, access: Access, *, reply_ttl_seconds: float = 0
    ) -> None:
        self._compactors = compactors
        self._upstream = upstream
        self._access = access
        self._rewriter = Rewriter(compactors)
        self._reporter = Reporter(compactors)
        self._replies = ReplyCache(reply_ttl_seconds) if reply_ttl_seconds else None

    def application(self) -> web.Application:
        app = web.Application(client_max_size=MAX_BODY_BYTES, middlewares=[self._guarded])
        app.router.add_post("/v1/chat/completions", self._chat)
        app.router.add_get("/v1/models", self._models, allow_head=False)
        app.router.add_get("/metrics", make_aiohttp_handler(self._reporter.registry))
        app.cleanup_ctx.append(self._running)
        return app

    async def _running(self, _: web.Application) -> AsyncIterator[None]:
        async with aiohttp.ClientSession(
            # A server may close a kept connection just as we use it, and sending again could be billed twice.
            connector=aiohttp.TCPConnector(limit=0, force_close=True),
            cookie_jar=aiohttp.DummyCookieJar(),  # One caller's cookie must not go out with another's request.
            headers={"accept-encoding": "identity"},  # A compressed stream would arrive in lumps.
            proxy=_outbound_proxy(self._upstream),
            timeout=_TIMEOUT,
        ) as self._session:
            yield
        self._compactors.close()
        self._reporter.close()

    @web.middleware
    async def _guarded(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        started = time.monotonic()
        unrouted = request.match_info.http_exception
        request[_EXCHANGE] = exchange = Exchange(route=f"{request.method} {'(other)' if unrouted else request.path}")
        try:
            self._access.check(request.headers)
            if unrouted:
                raise Refusal(unrouted.status, "this proxy serves POST /v1/chat/completions, /v1/models and /metrics")
            return await handler(request)
        except Refusal as refusal:
            exchange.status, exchange.remark = refusal.status, str(refusal)
            error = {"message": f"chatcompact: {refusal}", "type": "chatcompact_error"}
            return web.json_response({"error": error}, status=refusal.status)
        except Exception:
            exchange.status = 500
            raise
        finally:
            if request.path != "/metrics" or exchange.remark:
                self._reporter.report(exchange, time.monotonic() - started)

    async def _models(self, request: web.Request) -> web.StreamResponse:
        return await self._relay(request, None)

    async def _chat(self, request: web.Request) -> web.StreamResponse:
        exchange = request[_EXCHANGE]
        body = await _body(request)
        key = None
        if self._replies:
            key = await asyncio.to_thread(reply_key, request.path_qs, passed_on(request.headers), body)
            reply = self._replies.get(key)
            if reply:
                exchange.status, exchange.from_reply_cache = reply.status, True
                return web.Response(status=reply.status, body=reply.body, headers={"content-type": reply.content_type})
        started = time.monotonic()
        try:
            api_key = self._access.upstream_key_in(request.headers)
            exchange.rewritten = await asyncio.to_thread(self._rewriter.rewrite, body, api_key)
        except ChatError as error:
            raise Refusal(400, str(error)) from None
        exchange.compaction_seconds = time.monotonic() - started
        return await self._relay(request, exchange.rewritten.body, key)

    async def _relay(self, request: web.Request, body: bytes | None, key: bytes | None = None) -> web.StreamResponse:
        exchange = request[_EXCHANGE]
        started = time.monotonic()
        try:
            answer = await self._answer(request, body)
        except (aiohttp.ClientError, TimeoutError) as error:  # Its message may hold an outbound proxy's password.
            raise Refusal(502, f"no answer from {self._upstream.url} ({type(error).__name__})") from None
        exchange.upstream_seconds = time.monotonic() - started
        if exchange.rewritten and answer.status in _KEY_REFUSED:
            self._compactors.forget(exchange.rewritten.caller)
        kept = bytearray()
        try:
            async with answer:
                return await _stream(request, answer, kept)
        finally:  # Also when the client hangs up, as many do on the stream's last event.
            reply = KeptReply(
                status=answer.status, content_type=answer.headers.get("content-type", ""), body=bytes(kept)
            )
            if reply.succeeded:
                exchange.status = answer.status
            if exchange.rewritten and answer.status == 200:
                exchange.usage = reply.usage
            if self._replies and key:
                self._replies.put(key, reply)

    async def _answer(self, request: web.Request, body: bytes | None) -> aiohttp.ClientResponse:
        """DeepSeek takes a prefill under /beta alone, and lists no models there."""
        rewritten, url = request[_EXCHANGE].rewritten, self._upstream.url
        root = url.removesuffix("/v1").removesuffix("/beta")
        if url.endswith("/beta"):
            return await self._send(request, url if rewritten else root, body)
        if not rewritten or not rewritten.has_prefill:
            return await self._send(request, url, body)
        if self._upstream.provider is DEEPSEEK:
            return await self._send(request, f"{root}/beta", body)
        # A gateway to DeepSeek refuses it likewise, while others that know prefills, such as Mistral, have no /beta.
        answer = await self._send(request, url, body)
        if answer.status != HTTPStatus.BAD_REQUEST:
            return answer
        under_beta = await self._send(request, f"{root}/beta", body)
        if _is_reply(under_beta):
            answer.close()
            return under_beta
        under_beta.close()
        return answer

    async def _send(self, request: web.Request, base_url: str, body: bytes | None) -> aiohttp.ClientResponse:
        return await self._session.request(
            request.method,
            base_url + request.path.removeprefix("/v1"),
            params=request.query,
            headers=self._access.upstream_headers(request.headers),
            data=None if body is None else BytesIO(body),
            allow_redirects=False,
        )


def _is_reply(answer: aiohttp.ClientResponse) -> bool:
    """Some gateways answer any unknown path with their home page."""
    return answer.status == HTTPStatus.OK and answer.content_type != "text/html"


async def _body(request: web.Request) -> bytes:
    if (request.content_length or 0) > MAX_BODY_BYTES:
        raise Refusal(413, _TOO_LARGE)
    if request.content_type != "application/json":  # A web form cannot send this type.
        raise Refusal(415, "the request needs the header Content-Type: application/json")
    try:
        return await request.read()
    except web.HTTPRequestEntityTooLarge:
        raise Refusal(413, _TOO_LARGE) from None
    except (web.RequestPayloadError, ConnectionError):
        raise Refusal(400, "the request's body cannot be read") from None


async def _stream(request: web.Request, answer: aiohttp.ClientResponse, kept: bytearray) -> web.StreamResponse:
    exchange = request[_EXCHANGE]
    response = web.StreamResponse(status=answer.status, headers=passed_on(answer.headers))
    try:
        await response.prepare(request)
        async for chunk in answer.content.iter_any():
            if len(kept) < _KEPT_REPLY_BYTES:
                kept += chunk
            await response.write(chunk)
        exchange.status = answer.status
    except (aiohttp.ClientError, OSError):
        if request.transport and not request.transport.is_closing():
            exchange.status, exchange.remark = 502, "the provider broke off its reply"
            request.transport.close()  # A clean end would pass half a reply off as a whole one.
    return response


def _outbound_proxy(upstream: Server) -> str | None:
    """HTTPS_PROXY and the like. aiohttp's own `trust_env` would also send passwords from .netrc."""
    parts = urlsplit(upstream.url)
    proxies = getproxies()
    url = proxies.get(parts.scheme, proxies.get("all"))
    if not url or upstream.is_loopback or proxy_bypass(parts.netloc):
        return None
    return url if "://" in url else f"http://{url}"
