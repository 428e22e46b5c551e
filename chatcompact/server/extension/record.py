"""A chat's running figures, which the page keeps in the chat's metadata. No I/O. None is unknown, not zero."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Self

from chatcompact.providers import bodies
from chatcompact.providers.usage import Usage, usage_of
from chatcompact.server.extension.sends import Breaker

_RECENT_SENDS = 10
_HABIT_SENDS = 2  # Of the recent ones. A single break is more likely an edit.


@dataclass(frozen=True, kw_only=True)
class Record:
    preambles: list[int] = field(default_factory=list)  # Of the recent sends, in SillyTavern's tokens.
    breaks: list[list[str]] = field(default_factory=list)  # Of the recent sends: a Breaker, or nothing.
    input_tokens: int = 0  # Of the sends whose cached tokens are known.
    cached_tokens: int = 0
    saved_usd: float | None = None

    @classmethod
    def read(cls, saved: dict[str, Any] | None) -> Self:
        return cls(**{name: value for name, value in (saved or {}).items() if name in cls.__dataclass_fields__})

    def after(self, *, preamble_tokens: int, breaker: Breaker | None, usage: Usage, saved_usd: float | None) -> Self:
        record = replace(
            self,
            preambles=[*self.preambles, preamble_tokens][-_RECENT_SENDS:],
            breaks=[*self.breaks, list(breaker or ())][-_RECENT_SENDS:],
        )
        if usage.input_tokens and usage.cached_tokens is not None:
            record = replace(
                record,
                input_tokens=self.input_tokens + usage.input_tokens,
                cached_tokens=self.cached_tokens + usage.cached_tokens,
            )
        if saved_usd is not None:
            record = replace(record, saved_usd=(self.saved_usd or 0) + saved_usd)
        return record

    def fields(self) -> dict[str, Any]:
        """With what the panel shows of it."""
        habits = Counter(tuple(each) for each in self.breaks if each)
        breakers = [{"kind": kind, "name": name} for (kind, name), times in habits.items() if times >= _HABIT_SENDS]
        hit_rate = self.cached_tokens / self.input_tokens if self.input_tokens else None
        return asdict(self) | {"hit_rate": hit_rate, "breakers": breakers}


def usage_in(lines: Iterable[str]) -> Usage:
    """From those lines of a reply that hold usage, in the words of OpenAI, Claude, Gemini or llama.cpp."""
    said: dict[str, Any] = {}
    for line in lines:
        event = bodies.parsed(line.removeprefix("data:"))
        for path in (["usage"], ["message", "usage"], ["usageMetadata"], ["timings"]):
            figures = bodies.field(event, *path)
            if isinstance(figures, dict):
                said |= {name: value for name, value in figures.items() if value is not None}
    counts = Counter({name: value for name, value in said.items() if isinstance(value, int)})
    if "cache_n" in counts:
        return Usage(input_tokens=counts["cache_n"] + counts["prompt_n"], cached_tokens=counts["cache_n"])
    if "promptTokenCount" in counts:
        return Usage(input_tokens=counts["promptTokenCount"], cached_tokens=counts["cachedContentTokenCount"])
    if "input_tokens" in counts and "prompt_tokens" not in counts:
        cached, written = counts["cache_read_input_tokens"], counts["cache_creation_input_tokens"]
        whole = counts["input_tokens"] + cached + written
        return Usage(input_tokens=whole, cached_tokens=cached, written_tokens=written)
    return usage_of({"usage": said})
