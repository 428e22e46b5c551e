"""What we note in a SillyTavern chat that we write, so that it can be read, compacted again and undone.

Notes sit on the rows themselves, so they stay true when messages are deleted or a branch is taken:

    {"mes": "...", "is_system": true, "chatcompact": {"was": {"is_system": false}}}     we hid it
    {"mes": "...", "is_system": true, "chatcompact": {"cut": true}}                     our comment
    {"chat_metadata": {"chatcompact": {"carried": {...}, "checksum": 12}}}              the header
"""

from typing import Any

from chatcompact.chat import Carried
from chatcompact.errors import ChatError
from chatcompact.formats.rows import Row

KEY = "chatcompact"


def object_at(row: Row, *keys: str) -> Row:
    """A nested object, or an empty one where the file has none or something else."""
    for key in keys:
        value = row.get(key)
        row = value if isinstance(value, dict) else {}
    return row


def with_hidden(row: Row, hidden: bool) -> Row:
    if bool(row.get("is_system")) == hidden:
        return row
    return row | {"is_system": hidden, KEY: {"was": {key: row[key] for key in row.keys() & {"is_system"}}}}


def restored(row: Row) -> Row:
    """The row as it was before `with_hidden`."""
    if KEY not in row or "was" not in object_at(row, KEY):
        return row
    was = object_at(row, KEY, "was")
    return {key: was.get(key, value) for key, value in row.items() if key in was or key not in (KEY, "is_system")}


def is_cut(row: Row) -> bool:
    return bool(object_at(row, KEY).get("cut"))


def carried_in(header: Row, place: str) -> Carried:
    fields: Any = object_at(header, "chat_metadata", KEY).get("carried", {})
    match fields:
        case {"notes": str(notes), "corrected": list(corrected), "pins": dict(pins), "story_tokens": int(tokens)} if (
            tokens >= 0 and all(isinstance(text, str) for text in [*corrected, *pins.values()])
        ):
            return Carried(notes=notes, corrected=corrected, pins=pins, story_tokens=tokens)
    if fields != {}:
        raise ChatError(f"{place}: the memory that this chat carries is damaged; export the chat again")
    return Carried()
