"""Providers' prompt caches: a table of rules, and the one cache that follows any of them.

It sees no text, only the names and sizes of prefixes, so a request costs the same however long its prompt is.
docs/replay.md states what each rule assumes.
"""

import math
import re
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import chain
from typing import Literal, NamedTuple

from chatcompact.errors import SettingsError

StorePoint = Literal[
    "anywhere",  # every prefix of a request
    "system",  # the end of its leading system message
    "request",  # its end
    "reply",  # the end of its reply
    "parting",  # where it parts from an earlier one
]


@dataclass(frozen=True)
class Rule:
    name: str
    stores: tuple[StorePoint, ...]  # A hit is the longest stored prefix that a request starts with.
    life_minutes: float = math.inf
    minimum_tokens: int = 0
    step_tokens: int = 1
    write_fee: bool = False


_DAY_MINUTES = 24 * 60
RULES = {
    rule.name: rule
    for rule in (
        Rule("deepseek", ("request", "reply", "parting"), _DAY_MINUTES),
        Rule("openai", ("request",), 30, minimum_tokens=1024, write_fee=True),
        Rule("openai-old", ("anywhere",), _DAY_MINUTES, minimum_tokens=1024, step_tokens=128),
        Rule("anthropic", ("system", "request"), 5, minimum_tokens=512, write_fee=True),
        Rule("gemini", ("anywhere",), 60, minimum_tokens=4096),
        Rule("prefix", ("anywhere", "reply")),
        Rule("none", ()),
    )
}
_RULES_BY_MODEL = (
    (r"^[^/]*:|gpt-oss", RULES["prefix"]),  # A local server's tag, or open weights.
    (r"deepseek", RULES["deepseek"]),
    (r"gpt-(5\.[6-9]|[6-9])", RULES["openai"]),
    (r"gpt-\d|(^|/)o\d", RULES["openai-old"]),
    (r"claude-(opus-4[-.][56]|haiku-4)", replace(RULES["anthropic"], minimum_tokens=4096)),
    (r"claude-opus-4[-.]7", replace(RULES["anthropic"], minimum_tokens=2048)),
    (r"claude-(3|opus-4|sonnet-4|sonnet-5(?![-.][5-9]))", replace(RULES["anthropic"], minimum_tokens=1024)),
    (r"claude", RULES["anthropic"]),
    (r"gemini-2", replace(RULES["gemini"], minimum_tokens=2048)),
    (r"gemini", RULES["gemini"]),
)


def rule_for(model: str, name: str | None = None, life_minutes: float | None = None) -> Rule:
    """The model's own rule, unless another one or another life is named."""
    rule = next((rule for pattern, rule in _RULES_BY_MODEL if re.search(pattern, model.lower())), RULES["prefix"])
    if name and name != rule.name:
        if name not in RULES:
            raise SettingsError(f"there is no cache rule {name}; choose from {', '.join(RULES)}")
        rule = RULES[name]
    if life_minutes is not None and not life_minutes >= 0:
        raise SettingsError(f"cache-minutes must be at least 0, not {life_minutes:g}")
    return rule if life_minutes is None else replace(rule, life_minutes=life_minutes)


class Prefix(NamedTuple):
    """The start of a prompt. Of two prefixes with one key, the longer begins with the shorter."""

    key: int = 0
    tokens: int = 0

    def then(self, name: Hashable, tokens: int) -> "Prefix":
        return Prefix(hash((self.key, name)), self.tokens + tokens)


class Outline(NamedTuple):
    """A prompt, as the prefixes at which another prompt could part from it."""

    system: tuple[Prefix, ...]  # Within the leading system message, shortest first.
    tail: tuple[Prefix, ...]  # Those after it, of which there is at least one.

    @property
    def whole(self) -> Prefix:
        return self.tail[-1]

    def longest_first(self) -> Iterator[Prefix]:
        return chain(reversed(self.tail), reversed(self.system))


class Served(NamedTuple):
    cached_tokens: int
    written_tokens: int  # Billed at the write rate.
    expired_tokens: int  # Would have been cached, but for a pause.


class ProviderCache:
    def __init__(self, rule: Rule) -> None:
        self._rule = rule
        self._seen: dict[int, int] = {}  # For each key, the most tokens.
        self._stored: dict[int, int] = {}
        self._last_used: datetime | None = None

    def send(self, outline: Outline, at: datetime | None = None, *, reply_tokens: int = 0) -> Served:
        rule, tokens = self._rule, outline.whole.tokens
        hit = _longest(outline, self._seen if "anywhere" in rule.stores else self._stored).tokens
        cached = hit - hit % rule.step_tokens if hit >= rule.minimum_tokens else 0
        expired = 0
        if at and self._last_used and (at - self._last_used).total_seconds() > 60 * rule.life_minutes:
            self._seen, self._stored, cached, expired = {}, {}, 0, cached
        self._last_used = at or self._last_used
        self._store(outline, reply_tokens)
        return Served(cached, tokens - cached if rule.write_fee and tokens >= rule.minimum_tokens else 0, expired)

    def _store(self, outline: Outline, reply_tokens: int) -> None:
        stores, whole = self._rule.stores, outline.whole
        answered = Prefix(whole.key, whole.tokens + reply_tokens) if "reply" in stores else whole
        places = {
            "system": outline.system[-1] if outline.system else Prefix(),
            "request": whole,
            "reply": answered,
            "parting": _longest(outline, self._seen),
        }
        for place, (key, tokens) in places.items():
            if place in stores:
                self._stored[key] = max(tokens, self._stored.get(key, 0))
        for key, tokens in outline.longest_first():
            known = self._seen.get(key)
            self._seen[key] = max(tokens, known or 0)
            if known is not None:  # Then so are all the shorter ones.
                break
        self._seen[whole.key] = max(answered.tokens, self._seen[whole.key])


def _longest(outline: Outline, known: dict[int, int]) -> Prefix:
    for key, tokens in outline.longest_first():
        if key in known:
            return Prefix(key, min(tokens, known[key]))
    return Prefix()
