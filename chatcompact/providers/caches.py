"""Providers' prompt caches: a table of rules, and the one cache that follows any of them.

It sees no text, only the names and sizes of prefixes, so a request costs the same however long its prompt is.
docs/replay-reference.md states what each rule assumes.
"""

import math
import re
from bisect import bisect_right, insort
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import chain
from typing import Literal, NamedTuple

from chatcompact.errors import SettingsError
from chatcompact.providers.breakpoints import ANTHROPIC, OPENAI, Breakpoint, breakpoint_for

StorePoint = Literal[
    "anywhere",  # every prefix of a request
    "request",  # its end
    "reply",  # the end of its reply
    "parting",  # where it parts from an earlier one
]


@dataclass(frozen=True)
class Rule:
    """A hit is the longest stored prefix that a request starts with."""

    name: str
    stores: tuple[StorePoint, ...]  # Unasked. What a request marks is stored too.
    life_minutes: float = math.inf
    promised_minutes: float = math.inf  # After a pause of this length, a hit is likely at best.
    minimum_tokens: int = 0
    step_tokens: int = 1
    write_fee: bool = False
    breakpoint: Breakpoint | None = None  # How chatcompact marks its prompts.
    lookback_blocks: int = 1  # How many blocks, ending at a mark, are tried for a hit.
    client_marks: bool = False  # Whether prompts are marked without chatcompact too.


_DAY_MINUTES = 24 * 60
_DEEPSEEK = Rule("deepseek", ("request", "reply", "parting"), _DAY_MINUTES)
# A reply's thinking is left out of the next request, so what was stored at the reply's end never matches.
_THINKING = replace(_DEEPSEEK, name="deepseek-thinking", stores=("request", "parting"))
_OPENAI = Rule("openai", ("request",), 30, minimum_tokens=1024, write_fee=True, breakpoint=OPENAI)
_OPENAI_OLD = Rule("openai-old", ("anywhere",), 30, promised_minutes=0, minimum_tokens=1024, step_tokens=128)
_ANTHROPIC = Rule("anthropic", (), 5, minimum_tokens=512, write_fee=True, breakpoint=ANTHROPIC, lookback_blocks=20)
_ANTHROPIC_ALL = replace(_ANTHROPIC, name="anthropic-all", client_marks=True)
_GEMINI = Rule("gemini", ("anywhere",), 60, promised_minutes=0, minimum_tokens=4096)
_PREFIX = Rule("prefix", ("anywhere", "reply"))
_NONE = Rule("none", ())
RULES = {
    rule.name: rule
    for rule in (_DEEPSEEK, _THINKING, _OPENAI, _OPENAI_OLD, _ANTHROPIC, _ANTHROPIC_ALL, _GEMINI, _PREFIX, _NONE)
}

_UNMARKED_MODELS = (
    (r"^[^/]*:", _PREFIX),  # A local server's tag.
    (r"deepseek.*/", replace(_THINKING, promised_minutes=10)),  # OpenRouter keeps to one host for that long.
    (r"deepseek-chat", _DEEPSEEK),
    (r"deepseek", _THINKING),
    (r"gpt-5\.5", replace(_OPENAI_OLD, step_tokens=2048)),
    (r"gpt-4o|(^|/)o\d", replace(_OPENAI_OLD, life_minutes=10)),
    (r"gpt-\d", _OPENAI_OLD),
    (r"claude", _NONE),  # Anthropic's own OpenAI-compatible endpoint has no cache.
    (r"gemini-2", replace(_GEMINI, minimum_tokens=2048)),
    (r"gemini", _GEMINI),
)
_CLAUDE_MINIMUM_TOKENS = (
    (r"claude-(opus-4[-.][56]|haiku-4)", 4096),
    (r"claude-opus-4[-.]7", 2048),
    (r"claude-(3|opus-4|sonnet-4|sonnet-5(?![-.][5-9]))", 1024),
)


def rule_for(model: str, name: str | None = None, life_minutes: float | None = None) -> Rule:
    """What a user of this model gets by default, unless another rule or another life is named."""
    model = model.lower()
    rule = _default_rule(model)
    if name and name != rule.name:
        if name not in RULES:
            raise SettingsError(f"there is no cache rule {name}; choose from {', '.join(RULES)}")
        rule = RULES[name]
    if rule.breakpoint is ANTHROPIC:
        minimums = (tokens for pattern, tokens in _CLAUDE_MINIMUM_TOKENS if re.search(pattern, model))
        rule = replace(rule, minimum_tokens=next(minimums, rule.minimum_tokens))
    if life_minutes is None:
        return rule
    if not life_minutes >= 0:
        raise SettingsError(f"cache-minutes must be at least 0, not {life_minutes:g}")
    return replace(rule, life_minutes=life_minutes)


def _default_rule(model: str) -> Rule:
    breakpoint = breakpoint_for(model)
    if breakpoint:
        return _ANTHROPIC if breakpoint is ANTHROPIC else _OPENAI
    for pattern, rule in _UNMARKED_MODELS:
        if re.search(pattern, model):
            return rule
    return replace(_PREFIX, promised_minutes=0)  # Its host may have no cache at all.


class Prefix(NamedTuple):
    """The start of a prompt. Of two prefixes with one key, the longer begins with the shorter."""

    key: int = 0
    tokens: int = 0

    def then(self, name: Hashable, tokens: int) -> "Prefix":
        return Prefix(hash((self.key, name)), self.tokens + tokens)


class Outline(NamedTuple):
    """A prompt, as the prefixes at which another prompt could part from it, shortest first."""

    head: Sequence[Prefix]  # Apart from the rest, since it is long and many prompts share it.
    tail: Sequence[Prefix]  # The last is the whole prompt.
    marks: Sequence[Prefix] = ()

    def longest_first(self) -> Iterator[Prefix]:
        return chain(reversed(self.tail), reversed(self.head))


class Served(NamedTuple):
    cached_tokens: int
    written_tokens: int  # Billed at the write rate.
    expired_tokens: int  # Would have been cached, but for a pause.
    promised: bool  # Whether the hit can be counted on.


class ProviderCache:
    def __init__(self, rule: Rule) -> None:
        self._rule = rule
        self._seen: dict[int, int] = {}  # For each key, the most tokens.
        self._stored: dict[int, list[int]] = {}  # For each key, the sizes in order.
        self._last_used: datetime | None = None

    def send(self, outline: Outline, at: datetime | None = None, *, reply_tokens: int = 0) -> Served:
        rule = self._rule
        pause_minutes = (at - self._last_used).total_seconds() / 60 if at and self._last_used else 0
        self._last_used = at or self._last_used
        cached, expired = self._hit_tokens(outline), 0
        if pause_minutes > rule.life_minutes:
            self._seen, self._stored = {}, {}
            cached, expired = 0, cached
        stored = self._store(outline, reply_tokens)
        written = max(0, stored - cached) if rule.write_fee else 0
        return Served(cached, written, expired, max(0, pause_minutes) < rule.promised_minutes)

    def _hit_tokens(self, outline: Outline) -> int:
        rule = self._rule
        tokens = self._longest_seen(outline).tokens if "anywhere" in rule.stores else self._longest_stored(outline)
        return tokens - tokens % rule.step_tokens if tokens >= rule.minimum_tokens else 0

    def _longest_seen(self, outline: Outline) -> Prefix:
        for key, tokens in outline.longest_first():
            if key in self._seen:
                return Prefix(key, min(tokens, self._seen[key]))
        return Prefix()

    def _longest_stored(self, outline: Outline) -> int:
        for key, tokens in outline.longest_first():
            sizes = self._stored.get(key)
            if sizes and sizes[0] <= tokens:
                return sizes[bisect_right(sizes, tokens) - 1]
        return 0

    def _store(self, outline: Outline, reply_tokens: int) -> int:
        """Returns the size of the longest prefix that was stored."""
        stores, whole = self._rule.stores, outline.tail[-1]
        places = list(outline.marks)
        if "request" in stores:
            places.append(whole)
        if "parting" in stores:
            places.append(self._longest_seen(outline))
        if "reply" in stores:
            whole = Prefix(whole.key, whole.tokens + reply_tokens)
            places.append(whole)
        longest = 0
        for key, tokens in places:
            if tokens >= self._rule.minimum_tokens:
                insort(self._stored.setdefault(key, []), tokens)
                longest = max(longest, tokens)
        for key, tokens in outline.longest_first():
            known = self._seen.get(key)
            self._seen[key] = max(tokens, known or 0)
            if known is not None:  # Then so are all the shorter ones.
                break
        self._seen[whole.key] = max(whole.tokens, self._seen[whole.key])
        return longest
