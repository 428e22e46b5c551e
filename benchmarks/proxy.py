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
from asyncio.subprocess import PIPE
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from io import BytesIO
from pathlib import Path

import aiohttp
import orjson
from aiohttp import web
from aiohttp.test_utils import TestServer
from chats import History, read_history, turn_lengths
from harness import COMMAND, ENVIRONMENT, print_table

WARM_TURNS = 50
CHATS_AT_ONCE = 50
MESSAGES_EACH = 200
WAVES = 8
TURNS_A_WAVE = 5


def body_for(history: History) -> bytes:
    """As SillyTavern sends it: a card, a note four from the end, and closing instructions."""
    card, note, rule = ({"role": "system", "content": text} for text in ("A card.", "[A note.]", "Stay in character."))
    return orjson.dumps({"model": "bench", "messages": [card, *history[:-4], note, *history[-4:], rule]})


async def provider(request: web.Request) -> web.Response:
    body = await request.read()
    if "x-echo" in request.headers:
        return web.Response(body=body)
    return web.Response(body=b" ".join(set(re.findall(rb"guest\d+z", body))) if "x-marks" in request.headers else b"")


@asynccontextmanager
async def serving(*options: str) -> AsyncIterator[tuple[aiohttp.ClientSession, str, str]]:
    """A client, the provider's address, and the address of a new proxy in front of it."""
    app = web.Application(client_max_size=0)
    app.router.add_post("/v1/chat/completions", provider)
    with tempfile.TemporaryDirectory() as cache:
        async with TestServer(app) as server, aiohttp.ClientSession() as session:
            direct = f"http://127.0.0.1:{server.port}"
            arguments = ["serve", "--upstream", f"{direct}/v1", "--port", "0", "--cache", cache, *options]
            process = await asyncio.create_subprocess_exec(*COMMAND, *arguments, env=ENVIRONMENT, stderr=PIPE)
            greeting = (await process.stderr.readline()).decode()
            log = asyncio.create_task(process.stderr.read())
            try:
                yield session, direct, (re.search(r"serving (\S+)/v1", greeting) or sys.exit(greeting))[1]
            finally:
                process.terminate()
                await asyncio.gather(process.wait(), log)


async def post(session: aiohttp.ClientSession, url: str, body: bytes, **headers: str) -> tuple[float, int, bytes]:
    started = time.perf_counter()
    headers["content-type"] = "application/json"
    async with session.post(f"{url}/v1/chat/completions", data=BytesIO(body), headers=headers) as response:
        data = await response.read()
    return time.perf_counter() - started, response.status, data


async def metric(session: aiohttp.ClientSession, url: str, name: str) -> float:
    async with session.get(f"{url}/metrics") as response:
        found = re.search(rf"(?m)^{name} (\S+)$", await response.text())
    return float(found[1]) if found else float("nan")


async def resident_megabytes(session: aiohttp.ClientSession, proxied: str) -> float:
    return await metric(session, proxied, "process_resident_memory_bytes") / 1e6


async def time_turns(session: aiohttp.ClientSession, url: str, history: History, lengths: list[int]) -> list[float]:
    """The seconds that each request takes. One that the proxy passed on uncompacted would prove nothing."""
    times = []
    for length in lengths:
        seconds, status, data = await post(session, url, body_for(history[:length]))
        if status != 200:
            sys.exit(f"the request for {length} messages failed: {status} {data!r}")
        times.append(seconds)
    if await metric(session, url, "chatcompact_fallbacks_total") > 0:
        sys.exit("a request was not compacted")
    return times


async def latency(session: aiohttp.ClientSession, direct: str, proxied: str, history: History) -> None:
    """Each request is the chat's next turn, sent both ways."""
    lengths = turn_lengths(history, WARM_TURNS + 1)
    rows = []
    for name, url in (("Direct", direct), ("Through the proxy", proxied)):
        (first,) = await time_turns(session, url, history, lengths[:1])
        started = await metric(session, proxied, "process_cpu_seconds_total")
        warm = await time_turns(session, url, history, lengths[1:])
        cpu = (await metric(session, proxied, "process_cpu_seconds_total") - started) / len(warm)
        rows.append([name, *(f"{1000 * each:.1f} ms" for each in (first, statistics.median(warm), max(warm), cpu))])
    title = f"{lengths[-1]:,} messages, {len(body_for(history)) / 1e6:.1f} MB"
    header = ["", "First request", f"Median of {len(warm)} warm turns", "Slowest of them", "Proxy's CPU, mean"]
    print_table(title, header, rows)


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
        megabytes.append(f"{await resident_megabytes(session, proxied):.0f}")
    fallbacks = await metric(session, proxied, "chatcompact_fallbacks_total")
    print_table(
        f"{WAVES} waves of {CHATS_AT_ONCE} chats at once",
        ["Requests", "Errors", "Fallbacks", "With crossed text", "MB after each wave"],
        [[len(outcomes), outcomes.count("error"), int(fallbacks), outcomes.count("crossed"), ", ".join(megabytes)]],
    )


async def main(path: str, *options: str) -> None:
    history = read_history(Path(path))
    async with serving(*options) as (session, direct, proxied):
        await latency(session, direct, proxied, history)
        await crowd(session, proxied, history)


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:])) if len(sys.argv) > 1 else sys.exit(__doc__)
