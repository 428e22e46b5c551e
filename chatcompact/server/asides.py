"""Tell the client's own text in a history (an author's note, lore at a depth, a nudge) from the story. No I/O.

Nothing marks such an aside: it is a system message, as narration is, or a paragraph glued onto a user message. But
it moves, so two requests from one chat give it away. A paragraph is an aside if it

- has left the place where the last request had it,
- has turned up in old history, beside all that was there before, or
- is a system message near the end, and there is no telling yet,

until it has stayed put for two replies. A wrong guess loses no text: at worst, a chapter is summarised again.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple
from zlib import crc32

from chatcompact.chat import Message

BREAK = "\n\n"  # What SillyTavern joins messages with.

_SETTLING_REPLIES = 2
_DOUBTFUL_DEPTH = 10


class Place(NamedTuple):
    """The gap after a reply, where the user's messages and the client's asides stand."""

    indexes: list[int]
    paragraphs: list[int]  # Hashes, so that following a chat keeps none of its text.


@dataclass(frozen=True)
class Skeleton:
    """A history's places, in order. Each is named by a checksum of every reply before it."""

    places: dict[int, Place]
    replies: list[int]  # A hash of each one alone.
    asides: dict[tuple[int, int], int] = field(default_factory=dict)  # (place, paragraph): replies when it came.


def skeleton_of(history: Sequence[Message]) -> Skeleton:
    """A place has the same name whether or not the replies before it were joined into one message."""
    name = 0
    skeleton = Skeleton({name: Place([], [])}, [])
    for index, message in enumerate(history):
        if message.role in ("user", "system"):
            skeleton.places[name].indexes.append(index)
            skeleton.places[name].paragraphs.extend(map(hash, message.text.split(BREAK)))
        else:
            name = crc32((message.text + BREAK).encode(), name)
            skeleton.places[name] = Place([], [])
            skeleton.replies.append(hash(message.text))
    return skeleton


def find_asides(history: Sequence[Message], skeleton: Skeleton, last: Skeleton | None) -> Skeleton:
    """The skeleton with its asides, given that of the chat's last request."""
    asides = {}
    for name, paragraph in _suspects(history, skeleton, last or Skeleton({}, [])):
        since = (last.asides if last else {}).get((name, paragraph), len(skeleton.replies))
        if len(skeleton.replies) - since < _SETTLING_REPLIES:
            asides[name, paragraph] = since
    return Skeleton(skeleton.places, skeleton.replies, asides)


def marked(history: Sequence[Message], skeleton: Skeleton) -> tuple[list[Message], dict[int, str]]:
    """The history with asides passing or out of `text`, and the text that was glued onto each message."""
    messages, glued = list(history), {}
    for name in {name for name, _ in skeleton.asides}:
        for index in skeleton.places[name].indexes:
            story: list[str] = []
            asides: list[str] = []
            for paragraph in messages[index].text.split(BREAK):
                (asides if (name, hash(paragraph)) in skeleton.asides else story).append(paragraph)
            if not story:
                messages[index] = messages[index]._replace(passing=True)
            elif asides:
                messages[index], glued[index] = messages[index]._replace(text=BREAK.join(story)), BREAK.join(asides)
    return messages, glued


def _suspects(history: Sequence[Message], skeleton: Skeleton, last: Skeleton) -> Iterator[tuple[int, int]]:
    old, old_before = _old_places(skeleton.places, last.places), _old_places(last.places, skeleton.places)
    gone = _gone(skeleton, last, old_before)
    # If text vanishes without turning up elsewhere, the client's asides change from turn to turn.
    changing = not last.places or gone.difference(*(place.paragraphs for place in skeleton.places.values()))
    doubtful_from = len(history) - _DOUBTFUL_DEPTH if changing else _trailing_start(history)
    unsettled = {name for name, _ in last.asides}
    for name, place in skeleton.places.items():
        before = last.places[name].paragraphs if name in last.places else []
        if place.paragraphs == before and name not in unsettled:
            continue
        story = {paragraph for paragraph in before if (name, paragraph) not in last.asides}
        undisturbed = name in old and story.issubset(place.paragraphs)
        for index in place.indexes:
            doubtful = history[index].role == "system" and index >= doubtful_from
            for paragraph in map(hash, filter(None, history[index].text.split(BREAK))):
                suspect = undisturbed or doubtful or paragraph in gone or (name, paragraph) in last.asides
                if suspect and paragraph not in story:
                    yield name, paragraph


def _old_places(places: Mapping[int, Place], others: Mapping[int, Place]) -> set[int]:
    """The places up to the last that both requests have, but for the newest, which the user may be retyping."""
    names = list(places)
    shared = next((count for count in range(len(names), 0, -1) if names[count - 1] in others), 0)
    return set(names[: min(shared, len(names) - 1)])


def _gone(skeleton: Skeleton, last: Skeleton, old: set[int]) -> set[int]:
    """The paragraphs that are no longer where the last request had them."""
    newest = next(reversed(skeleton.places))
    gone = set()
    for name, place in last.places.items():
        now = skeleton.places[name].paragraphs if name in skeleton.places else []
        if now != place.paragraphs:
            settled = name != newest and (name in old or name in skeleton.places)
            gone |= {each for each in set(place.paragraphs).difference(now) if settled or (name, each) in last.asides}
    return gone


def _trailing_start(history: Sequence[Message]) -> int:
    """Where the instructions after the user's newest message would start."""
    return next((index for index in reversed(range(len(history))) if history[index].role == "user"), 0)
