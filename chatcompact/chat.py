"""What a chat is once it has been read, whatever it was read from."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path
from typing import Any, Literal, NamedTuple, Self, overload

from chatcompact.errors import ChatError
from chatcompact.memory.notes import Scene
from chatcompact.text.dates import parse_date

Role = Literal["system", "user", "assistant", "tool"]

MAX_MESSAGE_CHARACTERS = 4_000_000
MAX_NAME_CHARACTERS = 500  # A name is repeated for each {{char}}, and beside each line of notes.
UNNAMED = {"system": "Narrator", "user": "User", "assistant": "Assistant", "tool": "Tool"}


class Message(NamedTuple):
    """A named tuple, because each turn builds and compares every message of the chat."""

    role: Role
    text: str
    name: str = ""
    position: int = 0  # Its number in the source, counting hidden messages, as SillyTavern shows it.
    sent: str | float | None = None  # As the file spells it.
    swipes: int = 1  # How many versions were generated.
    labelled: bool = False  # Whether the prompt names the speaker, as it must in a group.
    original: Mapping[str, Any] | None = None  # The caller's own dict, which goes back out untouched.
    passing: bool = False  # The caller's own text (card, lore, a moving note): never hashed, counted or folded.
    carried: "Carried | None" = None  # On a chat's first message, so that a list of its messages keeps its memory.
    beside: str = ""  # Text that is sent and counted, but is not story, such as reasoning.
    media_tokens: int = 0  # What its pictures and the like are reckoned to take.
    opaque_bytes: int = 0  # About how much `original` holds besides the text.
    glued: str = ""  # Passing text that a client joined onto it. It is in `original`, and not in `text`.

    @property
    def speaker(self) -> str:
        return self.name or UNNAMED[self.role]

    @property
    def content(self) -> str:
        """The text as it stands in a prompt."""
        return f"{self.name}: {self.text}" if self.labelled else self.text

    @property
    def date(self) -> datetime | None:
        return parse_date(self.sent)


class Passing(NamedTuple):
    place: int  # How many of the story's messages come before it.
    message: Message


class CarriedCorrection(NamedTuple):
    id: str
    text: str
    covers: str
    replies: tuple[str, ...]  # Those of the branch that it was made in.


@dataclass(frozen=True, kw_only=True)
class Carried:
    """What an exported chat holds besides its messages, so that it needs nothing from the cache that made it."""

    pins: dict[str, str] = field(default_factory=dict)  # By id.
    corrections: tuple[CarriedCorrection, ...] = ()
    scenes: tuple[Scene, ...] = ()  # The notes on the chat that this one continues.
    story_tokens: int = 0  # The size of the messages that they stand for.


@dataclass(frozen=True)
class Chat(Sequence[Message]):
    """The visible messages, in order. A slice is a chat too."""

    messages: tuple[Message, ...]
    path: Path | None = None
    user_name: str = ""
    character_name: str = ""
    hidden_story: int = 0  # Hidden messages that look like story and were left out.
    warnings: tuple[str, ...] = ()
    carried: Carried = field(default_factory=Carried, hash=False)

    def __len__(self) -> int:
        return len(self.messages)

    def __iter__(self) -> Iterator[Message]:
        return iter(self.messages)

    @overload
    def __getitem__(self, index: int) -> Message: ...
    @overload
    def __getitem__(self, index: slice) -> Self: ...
    def __getitem__(self, index: int | slice) -> Message | Self:
        if isinstance(index, slice):
            return replace(self, messages=self.messages[index], path=None)  # It is no longer what the file holds.
        return self.messages[index]


def split_passing(messages: Iterable[Message]) -> tuple[list[Message], list[Passing]]:
    """The story, and the caller's own messages with their places in it."""
    story: list[Message] = []
    passing: list[Passing] = []
    for message in messages:
        if message.passing:
            passing.append(Passing(len(story), message))
        else:
            story.append(message)
    return story, passing


def check_size(what: str, *, text: str, name: str) -> None:
    if len(text) > MAX_MESSAGE_CHARACTERS:
        raise ChatError(f"{what} is over the limit of {MAX_MESSAGE_CHARACTERS:,} characters")
    if len(name) > MAX_NAME_CHARACTERS:
        raise ChatError(f"{what} has a name over the limit of {MAX_NAME_CHARACTERS} characters")


def whole_characters(text: str) -> str:
    """Replace half an emoji (a lone surrogate) with U+FFFD, since UTF-8 cannot hold it."""
    if not text.isascii():
        try:
            text.encode()
        except UnicodeEncodeError:
            return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return text
