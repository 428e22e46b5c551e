"""What we note in a SillyTavern chat that we write, so that it can be read, compacted again and undone.

Notes sit on the rows themselves, so they stay true when messages are deleted or a branch is taken:

    {"mes": "...", "is_system": true, "chatcompact": {"was": {"is_system": false}}}     we hid it
    {"mes": "...", "is_system": true, "chatcompact": {"cut": true}}                     our comment
    {"chat_metadata": {"chatcompact": {"carried": {...}, "checksum": 12}}}              the header
"""

from collections.abc import Iterable
from itertools import groupby
from typing import Any, TypeVar
from zlib import crc32

from chatcompact.chat import Carried, CarriedCorrection, Message
from chatcompact.errors import ChatError
from chatcompact.formats.rows import Row
from chatcompact.memory.notes import CARRIED, Note, Scene, written_notes
from chatcompact.memory.selecting import KEPT_WEIGHT, WRITTEN_WEIGHT

T = TypeVar("T")

KEY = "chatcompact"

_FORMER_SCENE_NOTES = 12


def object_at(row: Row, *keys: str) -> Row:
    """A nested object, or an empty one where the file has none or something else."""
    for key in keys:
        value = row.get(key)
        row = value if isinstance(value, dict) else {}
    return row


def with_hidden(row: Row, hidden: bool) -> Row:
    if bool(row.get("is_system")) == hidden:
        return row
    was = {"is_system": row["is_system"]} if "is_system" in row else {}
    return row | {"is_system": hidden, KEY: {"was": was}}


def restored(row: Row) -> Row:
    """The row as it was before `with_hidden`."""
    if KEY not in row or "was" not in object_at(row, KEY):
        return row
    was = object_at(row, KEY, "was")
    return {key: was.get(key, value) for key, value in row.items() if key in was or key not in (KEY, "is_system")}


def is_cut(row: Row) -> bool:
    return bool(object_at(row, KEY).get("cut"))


def messages_checksum(messages: Iterable[Message]) -> int:
    return crc32("\0".join(message.text for message in messages).encode())


def is_as_written(header: Row, messages: Iterable[Message]) -> bool:
    return object_at(header, "chat_metadata", KEY).get("messages") == messages_checksum(messages)


def carried_in(header: Row, place: str) -> Carried:
    fields: Any = object_at(header, "chat_metadata", KEY).get("carried", {})
    try:
        scenes = map(_scene, fields.get("scenes", []))
        return Carried(
            pins={id: _checked(str, text) for id, text in fields.get("pins", {}).items()},
            corrections=tuple(map(_correction, fields.get("corrections", []))),
            scenes=(*_former_scenes(fields.get("notes", ""), fields.get("corrected", [])), *scenes),
            story_tokens=max(0, _checked(int, fields.get("story_tokens", 0))),
        )
    except (AttributeError, KeyError, TypeError, ValueError):
        raise ChatError(f"{place}: the memory that this chat carries is damaged; export the chat again") from None


def carried_fields(carried: Carried) -> Row:
    """The JSON that `carried_in` reads."""
    fields = {
        "pins": carried.pins,
        "corrections": [correction._asdict() for correction in carried.corrections],
        "scenes": [
            {"sources": scene.sources, "cast": scene.cast, "notes": list(map(list, scene.notes)), "now": scene.now}
            for scene in carried.scenes
        ],
        "story_tokens": carried.story_tokens,
    }
    return {name: value for name, value in fields.items() if value}


def _correction(fields: Row) -> CarriedCorrection:
    id, text, covers = _texts([fields["id"], fields["text"], fields["covers"]])
    int(covers, 16)  # Raises ValueError unless it is a mark.
    return CarriedCorrection(id, text, covers, _texts(fields["replies"]))


def _scene(fields: Row) -> Scene:
    notes = []
    for text, weight, speaker, message in fields["notes"]:
        if _checked(str, text):
            message = None if message is None else _checked(int, message)
            notes.append(Note(text, float(weight), _checked(str, speaker), message))
    now = _checked(str, fields["now"])
    return Scene(CARRIED, 0, _texts(fields["sources"]), tuple(notes), now, cast=_texts(fields["cast"]))


def _former_scenes(text: str, corrected: list[str]) -> list[Scene]:
    """0.1.0 carried memory as one text, with a list of the lines that the user wrote."""
    notes, now = written_notes(text, WRITTEN_WEIGHT)
    typed = set(_texts(corrected))
    scenes = []
    for is_typed, group in groupby(notes, lambda note: note.text in typed):
        run = [note._replace(weight=KEPT_WEIGHT) if is_typed else note for note in group]
        for start in range(0, len(run), _FORMER_SCENE_NOTES):
            some = tuple(run[start : start + _FORMER_SCENE_NOTES])
            scenes.append(Scene(CARRIED, 0, () if is_typed else (some[0].text,), some))
    return [*scenes[:-1], scenes[-1]._replace(now=now)] if scenes else []


def _texts(values: list[Any]) -> tuple[str, ...]:
    return tuple(_checked(str, value) for value in values)


def _checked(kind: type[T], value: object) -> T:
    if not isinstance(value, kind):
        raise TypeError
    return value
