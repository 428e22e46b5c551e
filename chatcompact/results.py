"""What a `Compactor` gives back."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import Any

from chatcompact.chat import Carried, Message, Passing
from chatcompact.formats.prompt import prompt_messages
from chatcompact.memory.notes import Memory
from chatcompact.memory.rendering import summary_text
from chatcompact.providers.breakpoints import breakpoint_for
from chatcompact.recall.lines import Recalled
from chatcompact.summarizers.request import Request
from chatcompact.text.cast import Person
from chatcompact.text.dates import date_range


@dataclass(frozen=True)
class StandIn:
    """Messages for which the offline summariser stood in for the model."""

    first: int
    last: int
    reason: str
    rejected: bool  # The model is not asked again without `retry`.


@dataclass(kw_only=True)
class Receipt:
    """What a piece of work made, found and lacked."""

    summarizer_calls: int = 0  # Summaries made, by either summariser.
    cache_hits: int = 0
    stand_ins: list[StandIn] = field(default_factory=list)
    unsent: dict[str, Request] = field(default_factory=dict)  # What the model was not asked, by key.
    stored: dict[str, Request] = field(default_factory=dict)  # What the model had been paid for already, by key.
    unembedded: dict[str, int] = field(default_factory=dict)  # Tokens kept from an embedding endpoint, by key.
    notices: list[str] = field(default_factory=list)  # For the user. They hold no chat text.

    def add(self, other: "Receipt") -> None:
        self.summarizer_calls += other.summarizer_calls
        self.cache_hits += other.cache_hits
        self.stand_ins += other.stand_ins
        self.unsent |= other.unsent
        self.stored |= other.stored
        self.unembedded |= other.unembedded
        self.notices += other.notices


@dataclass(frozen=True, kw_only=True)
class Prompt:
    """Messages are known here by their index in the story, which leaves out the caller's passing ones."""

    memory: Memory
    tail: Mapping[int, Message]
    recall: Mapping[int, Recalled] = field(default_factory=dict)  # By the message that each goes in front of.
    passing: Sequence[Passing] = ()
    tokens: int  # What the budget counts: memory, tail and recall, but not the caller's own text.
    chat_tokens: int  # The same count for sending everything.
    memory_tokens: int
    folded: int  # How many messages come before the tail.
    folded_at: int  # How many messages the chat had at the last fold.
    receipt: Receipt
    chat_model: str = ""
    advice: str = ""  # On a budget that is too small for this chat's messages.
    summary_file: Path | None = None
    prompt_file: Path | None = None
    carried: Carried = field(default_factory=Carried)  # From `export`: what the written chat must hold too.

    @property
    def recall_tokens(self) -> int:
        return sum(recalled.tokens for recalled in self.recall.values())

    @cached_property
    def summary(self) -> str:
        """Memory as text, without its heading. If the chat fits, only its pins."""
        return summary_text(self.memory)

    @cached_property
    def messages(self) -> list[dict[str, Any]]:
        """Ready for the openai client, and marked for caching if `chat_model` needs that."""
        recalls = {index: recalled.text for index, recalled in self.recall.items()}
        return prompt_messages(self.memory, self.tail, recalls, self.passing, breakpoint_for(self.chat_model))


@dataclass(frozen=True, kw_only=True)
class Part:
    """A scene of a summary, and the numbers and dates of the first and last messages that it covers."""

    text: str
    chapter: int  # The one that it starts in, as `edit` numbers them.
    first: int
    last: int
    first_date: datetime | None
    last_date: datetime | None
    cast: tuple[str, ...] = ()

    @property
    def heading(self) -> str:
        """Such as "Messages 12-30, 2026-10-01 to 2026-10-02"."""
        return f"Messages {self.first}-{self.last}, {date_range(self.first_date, self.last_date)}"


@dataclass(frozen=True, kw_only=True)
class Summary:
    text: str
    cast: list[Person]  # The most prominent first.
    cast_text: str  # The main ones, and what the story says of them.
    pinned: str
    earlier: str  # The notes carried over from the chat that this one continues.
    parts: list[Part]
    stories: Sequence[str] = field(default=(), repr=False)  # What each part summarises, if they are chapters.
    now: str
    receipt: Receipt
    summary_file: Path | None = None
