"""What a `Compactor` gives back."""

from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any

from chatcompact.chat import Carried
from chatcompact.summarizers.request import Request
from chatcompact.text.cast import Person


@dataclass(frozen=True)
class StandIn:
    """Messages for which the embedded summariser stood in for the model."""

    first: int
    last: int
    reason: str
    rejected: bool  # The model is not asked again without `retry`.


@dataclass(kw_only=True)
class Work:
    summarizer_calls: int = 0  # Summaries made, by either summariser.
    cache_hits: int = 0
    stand_ins: list[StandIn] = field(default_factory=list)
    unsent: dict[str, Request] = field(default_factory=dict)  # What a dry run would have asked the model, by key.
    stored: dict[str, Request] = field(default_factory=dict)  # What the model had been paid for already, by key.
    notices: list[str] = field(default_factory=list)  # On pins and corrections that are not in memory.


@dataclass(frozen=True, kw_only=True)
class Prompt:
    messages: list[dict[str, Any]]  # Ready for the openai client.
    tokens: int  # What the budget counts: memory, tail and recall, but not the caller's own system text.
    chat_tokens: int  # The same count for sending everything.
    summary: str  # The memory without its heading. If the chat fits, only its pins.
    memory_tokens: int
    recall_tokens: int
    folded: int  # How many messages come before the tail.
    folded_at: int  # How many messages the chat had at the last fold.
    work: Work
    summary_file: Path | None = None
    prompt_file: Path | None = None
    carried: Carried | None = None  # From `export`: the memory, for a new chat to start with.


@dataclass(frozen=True, kw_only=True)
class Part:
    """A stretch of a summary, and the numbers and dates of the first and last messages that it covers."""

    text: str
    chapter: int  # The one that it starts in, as `edit` numbers them.
    first: int
    last: int
    first_date: datetime | None
    last_date: datetime | None

    @property
    def heading(self) -> str:
        """Such as "Messages 12-30, 2026-10-01 to 2026-10-02"."""
        days = dict.fromkeys(f"{date:%Y-%m-%d}" for date in (self.first_date, self.last_date) if date)
        return f"Messages {self.first}-{self.last}, {' to '.join(days) or 'undated'}"


@dataclass(frozen=True, kw_only=True)
class Summary:
    text: str
    cast: list[Person]  # The most prominent first.
    pinned: str
    earlier: str  # The notes carried over from the chat that this one continues.
    parts: list[Part]
    now: str
    work: Work
    summary_file: Path | None = None
