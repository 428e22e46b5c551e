"""Set replay's tokens and hits beside a slow count that compares the real prompts' text, line by line.

usage: python benchmarks/replay_agreement.py BUDGET CHAT.jsonl...

The count shares no code with replay. Neither lets the cache expire, and swipes are left out.
"""

import math
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import Any

from chatcompact import Chat, Compactor, read_chat
from chatcompact.providers.caches import rule_for
from chatcompact.providers.prices import Prices
from chatcompact.replay.bills import Service
from chatcompact.replay.playing import replay
from chatcompact.replay.policies import OURS
from chatcompact.replay.script import script_of

Messages = list[dict[str, Any]]
Counts = dict[str, tuple[int, int]]  # For each rule: tokens sent, and tokens cached.


def bill(turns: Iterable[tuple[Messages, str]], count: Callable[[str], int]) -> Counts:
    """Bill each prompt, given with its reply. What is cached depends on the rule:

    deepseek  the longest stored prefix: stored at the end of a request and of its reply, and where two requests part
    prefix    the longest prefix shared with any earlier request or reply, as in llama.cpp and vLLM
    """
    seen: set[int] = set()
    stored: set[int] = set()
    sent = shared = reused = 0
    for prompt, reply in turns:
        request = dict(_prefixes(prompt, count))
        answered = dict(_prefixes([*prompt, {"role": "assistant", "content": reply}], count))
        parting = max(seen.intersection(request), key=request.__getitem__, default=0)
        sent += max(request.values())
        shared += request.get(parting, 0)
        reused += max((request[key] for key in stored.intersection(request)), default=0)
        stored |= {next(reversed(request)), next(reversed(answered)), parting}
        seen.update(answered)
    return {"deepseek": (sent, reused), "prefix": (sent, shared)}


def counted(chat: Chat, compactor: Compactor) -> Counts:
    turns = (
        (compactor.compact(chat[:length]).messages, reply.content)
        for length, reply in enumerate(chat)
        if length and reply.role == "assistant"
    )
    return bill(turns, cache(compactor.tokenizer.count))


def replayed(chat: Chat, compactor: Compactor) -> Counts:
    script = script_of(Chat(tuple(message._replace(swipes=1) for message in chat)), compactor)
    found = {}
    for rule in ("prefix", "deepseek"):
        service = Service(
            Prices().tariff(compactor.settings.chat_model), rule_for(compactor.settings.chat_model, rule, math.inf)
        )
        totals = replay(script, compactor, service, service, [OURS]).bills[OURS].totals
        found[rule] = totals.sent_tokens, totals.cached_tokens
    return found


def _prefixes(messages: Messages, count: Callable[[str], int]) -> Iterator[tuple[int, int]]:
    key = tokens = 0
    for message in messages:
        lines = message["content"].splitlines(keepends=True)
        for piece, size in [((message["role"],), 4), *((line, count(line)) for line in lines)]:
            key, tokens = hash((key, piece)), tokens + size
            yield key, tokens


def main(budget: str, *paths: str) -> None:
    print("| Chat | Rule | Tokens sent | Against the count | Tokens cached | Against the count |")
    print("| --- " * 6 + "|")
    for path in paths:
        with tempfile.TemporaryDirectory() as folder:
            chat, compactor = read_chat(path), Compactor(budget=int(budget), tokenizer="cl100k_base", cache=folder)
            expected = counted(chat, compactor)
            for rule, (sent, cached) in replayed(chat, compactor).items():
                print(
                    f"| {Path(path).stem} | {rule} | {sent:,} | {sent / expected[rule][0] - 1:+.2%} "
                    f"| {cached:,} | {cached / expected[rule][1] - 1:+.2%} |"
                )


if __name__ == "__main__":
    main(*sys.argv[1:]) if len(sys.argv) > 2 else sys.exit(__doc__)
