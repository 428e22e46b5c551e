"""Read what a server sent, whatever its shape. No I/O."""

import json


def parsed(text: str) -> object:
    """The JSON in a body, or else its text. A relay may stream unasked, so a stream is joined into one completion."""
    try:
        return json.loads(text)  # Not orjson, which refuses half an emoji.
    except (ValueError, RecursionError):
        events = _events(text)
    return _joined(events, ended=text.rstrip().endswith("[DONE]")) if events else text


def field(value: object, *path: str | int) -> object:
    """Look into JSON of any shape: field({"a": [7]}, "a", 0) -> 7, and None wherever the path breaks off."""
    for step in path:
        if isinstance(value, dict):
            value = value.get(step)
        elif isinstance(value, list) and isinstance(step, int) and step < len(value):
            value = value[step]
        else:
            return None
    return value


def _events(stream: str) -> list[object]:
    events = []
    for line in stream.split("\n"):
        if line.startswith("data:"):
            try:
                events.append(json.loads(line.removeprefix("data:")))
            except (ValueError, RecursionError):
                continue  # "[DONE]", or a last line that was cut off.
    return events


def _joined(events: list[object], *, ended: bool) -> object:
    choices = [field(event, "choices", 0) for event in events]
    deltas = [field(choice, "delta") or field(choice, "message") for choice in choices]
    message = {}
    for name in ("content", "reasoning_content", "reasoning", "refusal"):
        pieces = [field(delta, name) for delta in deltas]
        message[name] = "".join(piece for piece in pieces if isinstance(piece, str))
    finish = _last(choices, "finish_reason") or ("stop" if ended else "aborted")
    return {
        "choices": [{"message": message, "finish_reason": finish}],
        "usage": _last(events, "usage"),
        "error": _last(events + choices, "error"),
    }


def _last(objects: list[object], name: str) -> object:
    for each in reversed(objects):
        value = field(each, name)
        if value:
            return value
    return None
