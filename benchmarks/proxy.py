"""What the proxy adds to a warm request, and whether many chats at once stay apart in level memory.

usage: python benchmarks/proxy.py CHAT.jsonl [OPTION FOR SERVE...]

The proxy is a real process. The provider answers at once, with the marks of the chats whose text it was sent.
Memory is the proxy's own `process_resident_memory_bytes`, which only Linux reports.
"""

import asyncio
import re
import statistics
import sys
import tempfile
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from io import BytesIO

import aiohttp
import orjson
from aiohttp import web
from aiohttp.test_utils import TestServer

from chatcompact import read_chat

WARM_TURNS = 50
CHATS_AT_ONCE = 50
MESSAGES_EACH = 200
WAVES = 8
TURNS_A_WAVE = 5

History = list[dict[str, str]]


def body_for(history: History) -> bytes:
    """As SillyTavern sends it: a card, a note four from the end, and closing instructions."""
    card, note, rule = ({"role": "system", "content": text} for text in ("A card.", "[A note.]", "Stay in character."))
    return orjson.dumps({"model": "bench", "messages": [card, *history[:-4], note, *history[-4:], rule]})


async def provider(request: web.Request) -> web.Response:
    body = await request.read()
    return web.Response(body=b" ".join(set(re.findall(rb"guest\d+z", body))) if "x-marks" in request.headers else b"")


@asynccontextmanager
async def serving(upstream: str, options: list[str]) -> AsyncIterator[str]:
    with tempfile.TemporaryDirectory() as cache:
        arguments = ["serve", "--upstream", upstream, "--port", "0", "--cache", cache, *options]
        process = await asyncio.create_subprocess_exec(sys.executable, "-m", "chatcompact", *arguments, stderr=-1)
        greeting = (await process.stderr.readline()).decode()
        log = asyncio.create_task(process.stderr.read())
        try:
            yield (re.search(r"serving (\S+)/v1", greeting) or sys.exit(greeting))[1]
        finally:
            process.terminate()
            await asyncio.gather(process.wait(), log)


async def post(session: aiohttp.ClientSession, url: str, body: bytes, **headers: str) -> tuple[float, int, bytes]:
    started = time.perf_counter()
    headers["content-type"] = "application/json"
    async with session.post(f"{url}/v1/chat/completions", data=BytesIO(body), headers=headers) as response:
        data = await response.read()
    return 1000 * (time.perf_counter() - started), response.status, data


async def metric(session: aiohttp.ClientSession, url: str, name: str) -> float:
    async with session.get(f"{url}/metrics") as response:
        found = re.search(rf"(?m)^{name} (\S+)$", await response.text())
    return float(found[1]) if found else float("nan")


async def latency(session: aiohttp.ClientSession, direct: str, proxied: str, history: History) -> None:
    """Each request is the chat's next turn, sent both ways."""
    lengths = [length for length, message in enumerate(history, 1) if message["role"] == "user"][-WARM_TURNS - 1 :]
    times: dict[str, list[float]] = {direct: [], proxied: []}
    for length in lengths:
        body = body_for(history[:length])
        for url, some in times.items():
            milliseconds, status, data = await post(session, url, body)
            assert status == 200, data
            some.append(milliseconds)
    alone, through = (statistics.median(some[1:]) for some in times.values())
    print(f"{lengths[-1]:,} messages, {len(body) / 1e6:.1f} MB; the first request took {times[proxied][0]:.0f} ms")
    print(f"median of {len(lengths) - 1} warm turns: {alone:.1f} ms direct, {through:.1f} ms through the proxy")
    print(f"added: {through - alone:.1f} ms ({through / alone:.1f} times); slowest: {max(times[proxied][1:]):.0f} ms")


async def crowd(session: aiohttp.ClientSession, proxied: str, history: History) -> None:
    """Each wave is a new set of chats, so memory is level only if the proxy lets old ones go."""

    async def play(number: int) -> list[str]:
        mark = f"guest{number}z"
        own = [history[0], *(each | {"content": f"{mark} {each['content']}"} for each in history[1:MESSAGES_EACH])]
        outcomes = []
        for length in range(len(own) - 2 * TURNS_A_WAVE, len(own), 2):
            _, status, marks = await post(session, proxied, body_for(own[:length]), **{"x-marks": "yes"})
            outcomes.append("error" if status != 200 else "right" if marks == mark.encode() else "crossed")
        return outcomes

    outcomes, megabytes = [], []
    for wave in range(WAVES):
        for some in await asyncio.gather(*(play(wave * CHATS_AT_ONCE + n) for n in range(CHATS_AT_ONCE))):
            outcomes += some
        megabytes.append(await metric(session, proxied, "process_resident_memory_bytes") / 1e6)
    fallbacks = await metric(session, proxied, "chatcompact_fallbacks_total")
    print(
        f"{WAVES} waves of {CHATS_AT_ONCE} chats at once, {len(outcomes):,} requests: "
        f"{outcomes.count('error')} errors, {fallbacks:.0f} fallbacks, {outcomes.count('crossed')} with crossed text"
    )
    print("memory after each wave, in MB:", *(f"{each:.0f}" for each in megabytes))


async def main(path: str, *options: str) -> None:
    history = [{"role": message.role, "content": message.content} for message in read_chat(path)]
    app = web.Application(client_max_size=0)
    app.router.add_post("/v1/chat/completions", provider)
    async with TestServer(app) as server, aiohttp.ClientSession() as session:
        direct = f"http://127.0.0.1:{server.port}"
        async with serving(f"{direct}/v1", list(options)) as proxied:
            await latency(session, direct, proxied, history)
            await crowd(session, proxied, history)


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:])) if len(sys.argv) > 1 else sys.exit(__doc__)
