"""A slow count of what each provider would cache, from the text of real requests. It shares no code with replay.

Texts are compared line by line, and no cache expires.
"""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

Messages = list[dict[str, Any]]
Count = Callable[[str], int]

_LINE = re.compile(r"[^\n]*\n+|[^\n]+")  # With the blank ones after it, which share a token with its end.
_ROLE_TOKENS = 4
_CLAUDE_LOOKBACK_BLOCKS = 20


class Point(NamedTuple):
    """A place in a request."""

    key: int = 0  # A hash of all that comes before it.
    tokens: int = 0


class Request(NamedTuple):
    lines: list[Point]  # The end of each role and each line.
    blocks: list[Point]  # The end of each content part.
    messages: list[Point]
    marks: list[int]  # Indexes of blocks.


@dataclass
class Usage:
    sent: int = 0
    read: int = 0
    written: int = 0


class Cache:
    """Each method is a rule. It takes a request, and the same with its reply, and gives the tokens read and written."""

    def __init__(self) -> None:
        self.seen: set[int] = set()
        self.stored: set[int] = set()

    def none(self, request: Request, answered: Request) -> tuple[int, int]:
        return 0, 0

    def prefix(self, request: Request, answered: Request) -> tuple[int, int]:
        """The longest prefix shared with any earlier request or reply, as in llama.cpp and vLLM."""
        return self._shared(request, answered).tokens, 0

    def gemini(self, request: Request, answered: Request) -> tuple[int, int]:
        shared = self._shared(request, request).tokens
        return shared if shared >= 4096 else 0, 0

    def openai_old(self, request: Request, answered: Request) -> tuple[int, int]:
        """As for GPT-5.5."""
        return self._shared(request, request).tokens // 2048 * 2048, 0

    def deepseek(self, request: Request, answered: Request) -> tuple[int, int]:
        """Stored at the end of a request and of its reply, and where two requests part."""
        read = _longest(request.lines, self.stored).tokens
        self.stored |= {request.lines[-1].key, answered.lines[-1].key, self._shared(request, answered).key}
        return read, 0

    def deepseek_thinking(self, request: Request, answered: Request) -> tuple[int, int]:
        return self.deepseek(request, request)

    def openai(self, request: Request, answered: Request) -> tuple[int, int]:
        """Stored at the last three marks and at the request's end, and looked for at marks and messages' ends."""
        marks = [request.blocks[index] for index in request.marks]
        read = _longest([*marks, *request.messages], self.stored).tokens
        return read, self._write([*marks[-3:], request.lines[-1]], 1024, read)

    def anthropic(self, request: Request, answered: Request) -> tuple[int, int]:
        """Stored at marks, and looked for in the blocks just before them."""
        read = 0
        for index in request.marks:
            nearby = request.blocks[: index + 1][-_CLAUDE_LOOKBACK_BLOCKS:]
            read = max(read, _longest(nearby, self.stored).tokens)
        return read, self._write([request.blocks[index] for index in request.marks], 512, read)

    def _shared(self, request: Request, remembered: Request) -> Point:
        shared = _longest(request.lines, self.seen)
        self.seen.update(point.key for point in remembered.lines)
        return shared

    def _write(self, points: list[Point], minimum_tokens: int, read_tokens: int) -> int:
        points = [point for point in points if point.tokens >= minimum_tokens]
        self.stored.update(point.key for point in points)
        return max([read_tokens, *(point.tokens for point in points)]) - read_tokens


def bill(
    turns: Iterable[tuple[Messages, str]], count: Count, rules: Iterable[str] = ("deepseek", "prefix")
) -> dict[str, Usage]:
    """The tokens under each rule, given each prompt with its reply."""
    usage = {rule: Usage() for rule in rules}
    caches = {rule: getattr(Cache(), rule.replace("-", "_")) for rule in usage}
    for prompt, reply in turns:
        request, answered = _parsed(prompt, count), _parsed([*prompt, {"role": "assistant", "content": reply}], count)
        for rule, serve in caches.items():
            read, written = serve(request, answered)
            usage[rule].sent += request.lines[-1].tokens
            usage[rule].read += read
            usage[rule].written += written
    return usage


def _longest(points: list[Point], known: set[int]) -> Point:
    return max((point for point in points if point.key in known), key=lambda point: point.tokens, default=Point())


def _parsed(messages: Messages, count: Count) -> Request:
    request = Request([], [], [], [])
    key = tokens = 0
    for message in messages:
        key, tokens = hash((key, message["role"])), tokens + _ROLE_TOKENS
        request.lines.append(Point(key, tokens))
        content = message["content"]
        for part in [{"text": content}] if isinstance(content, str) else content:
            for line in _LINE.findall(part["text"]):
                key, tokens = hash((key, line)), tokens + count(line)
                request.lines.append(Point(key, tokens))
            if "cache_control" in part or "prompt_cache_breakpoint" in part:
                request.marks.append(len(request.blocks))
            request.blocks.append(Point(key, tokens))
        request.messages.append(Point(key, tokens))
    return request
