"""Tell passing text in a history (an author's note, lore at a depth, a nudge, a prefill) from the story. No I/O.

Nothing marks it: it is a system message, as narration is, or a paragraph glued onto a user message. But it moves, so
two requests from one chat give it away. A paragraph is passing if it

- has left the place where the last request had it,
- has turned up in old history, beside all that was there before, or
- is a system message near the end, and there is no telling yet,

until it has stayed put for two replies. So are replies that close one request after another, which a preset makes up.
A wrong guess loses no text: at worst, a chapter is summarised again.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple
from zlib import crc32

from chatcompact.chat import Message
from chatcompact.memory.timeline import common_start

_BREAK = "\n\n"  # What SillyTavern joins messages with.
_SETTLING_REPLIES = 2
_DOUBTFUL_DEPTH = 10
_LONGEST_CLOSING = 12  # Messages.


class Place(NamedTuple):
    """The gap after a reply, where the user's messages and passing text stand."""

    start: int  # The index after the reply.
    indexes: list[int]
    paragraphs: list[int]  # Hashes.


Places = dict[int, Place]  # In order, each named by a checksum of every reply before it.


@dataclass(frozen=True, kw_only=True)
class Trace:
    """What is kept of a history, to compare the next one with. It holds hashes, and no text."""

    messages: list[int] = field(default_factory=list)
    places: Places = field(default_factory=dict)
    passing: dict[tuple[int, int], int] = field(default_factory=dict)  # (place, paragraph): the places when it came.
    closing: int = 0  # How many messages at the end are a prefill, or a preset's made-up exchange.
    instructions: frozenset[int] = frozenset()  # The paragraphs after the user's newest message.
    moved: bool = False  # Whether any other paragraph has left its place since the request before.

    @property
    def hashes(self) -> int:
        return len(self.messages) + sum(len(place.paragraphs) for place in self.places.values())


def trace_of(history: Sequence[Message], last: Trace) -> Trace:
    """`last` is that of the chat's last request, or empty."""
    messages = list(map(message_hash, history))
    closing = _closing(history, messages, last)
    history = history[: len(history) - closing]
    places = _places(history, last.places, common_start(messages[: len(history)], last.messages))
    gone = _gone(places, last)
    passing = {}
    for suspect in _suspects(history, places, gone, last):
        since = last.passing.get(suspect, len(places))
        if len(places) - since < _SETTLING_REPLIES:
            passing[suspect] = since
    after = [message.text for message in history[_newest_user_message(history) :] if message.role == "system"]
    return Trace(
        messages=messages,
        places=places,
        passing=passing,
        closing=closing,
        instructions=frozenset(map(hash, _BREAK.join(after).split(_BREAK))),
        moved=bool(gone - last.instructions),
    )


def message_hash(message: Message) -> int:
    return hash((message.role, message.text))


def with_passing(history: Sequence[Message], trace: Trace) -> list[Message]:
    """The history with whole messages marked as `passing`, and glued paragraphs moved from `text` to `glued`."""
    messages = list(history)
    for name in {name for name, _ in trace.passing}:
        for index in trace.places[name].indexes:
            paragraphs = messages[index].text.split(_BREAK)
            glued = [each for each in paragraphs if (name, hash(each)) in trace.passing]
            story = [each for each in paragraphs if (name, hash(each)) not in trace.passing]
            if not story:
                messages[index] = messages[index]._replace(passing=True)
            elif glued:
                messages[index] = messages[index]._replace(text=_BREAK.join(story), glued=_BREAK.join(glued))
    for index in range(len(messages) - trace.closing, len(messages)):
        messages[index] = messages[index]._replace(passing=True)
    if trace.passing and all(one.role != other.role for one, other in pairwise(history)):
        _rejoin(messages)
    return messages


def _rejoin(history: list[Message]) -> None:
    """This client joins neighbours of one role, so two replies that a note parts are one message once it moves on."""
    for index in reversed(range(len(history) - 2)):
        first, between, second = history[index : index + 3]
        if between.passing and not second.passing and first.role == second.role == "assistant":
            history[index] = first._replace(text=first.text + _BREAK + second.text)
            history[index + 2] = second._replace(passing=True)


def _closing(history: Sequence[Message], messages: list[int], last: Trace) -> int:
    """How many messages there are from the first reply that ended the last request too, or that ends this one."""
    longest = last.closing if len(messages) == len(last.messages) else _LONGEST_CLOSING  # A swipe repeats them all.
    closing = int(bool(history) and history[-1].role == "assistant")
    ends = zip(reversed(history), reversed(messages), reversed(last.messages), range(1, longest + 1), strict=False)
    for message, now, before, length in ends:
        if now != before or message.role == "tool":
            break
        if message.role == "assistant":
            closing = length
    return closing


def _places(history: Sequence[Message], known: Places, unchanged: int) -> Places:
    """Those that are `known` hold good within the first `unchanged` messages.

    A place has the same name whether or not the replies before it were joined into one message.
    """
    places = {name: place for name, place in known.items() if place.start <= unchanged}
    name, last = places.popitem() if places else (0, Place(0, [], []))
    places[name] = Place(last.start, [], [])
    for index, message in enumerate(history[last.start :], last.start):
        if message.role in ("user", "system"):
            places[name].indexes.append(index)
            places[name].paragraphs.extend(map(hash, message.text.split(_BREAK)))
        else:
            name = crc32((message.text + _BREAK).encode(), name)
            places[name] = Place(index + 1, [], [])
    return places


def _gone(places: Places, last: Trace) -> set[int]:
    """The paragraphs that are no longer where the last request had them."""
    newest, old = next(reversed(places)), _old_places(last.places, places)
    gone = set()
    for name, place in last.places.items():
        now = _paragraphs_at(places, name)
        if now == place.paragraphs:
            continue
        settled = name != newest and (name in old or name in places)
        for paragraph in set(place.paragraphs).difference(now):
            if settled or (name, paragraph) in last.passing:
                gone.add(paragraph)
    return gone


def _suspects(history: Sequence[Message], places: Places, gone: set[int], last: Trace) -> Iterator[tuple[int, int]]:
    old = _old_places(places, last.places)
    # If text vanishes without turning up elsewhere, the client's passing text changes from turn to turn.
    changing = not last.places or gone.difference(*(place.paragraphs for place in places.values()))
    doubtful_from = len(history) - _DOUBTFUL_DEPTH if changing else _newest_user_message(history)
    unsettled = {name for name, _ in last.passing}
    for name, place in places.items():
        before = _paragraphs_at(last.places, name)
        if place.paragraphs == before and name not in unsettled:
            continue
        story = {paragraph for paragraph in before if (name, paragraph) not in last.passing}
        undisturbed = name in old and story.issubset(place.paragraphs)
        for index in place.indexes:
            doubtful = history[index].role == "system" and index >= doubtful_from
            for paragraph in map(hash, filter(None, history[index].text.split(_BREAK))):
                suspect = undisturbed or doubtful or paragraph in gone or (name, paragraph) in last.passing
                if suspect and paragraph not in story:
                    yield name, paragraph


def _paragraphs_at(places: Places, name: int) -> list[int]:
    return places[name].paragraphs if name in places else []


def _old_places(places: Places, others: Places) -> set[int]:
    """The places up to the last that both requests have, but for the newest, which the user may be retyping."""
    names = list(places)
    shared = len(names)
    while shared and names[shared - 1] not in others:
        shared -= 1
    return set(names[: min(shared, len(names) - 1)])


def _newest_user_message(history: Sequence[Message]) -> int:
    return next((index for index in reversed(range(len(history))) if history[index].role == "user"), 0)
