"""Take out the JSON that a tracker has a model write before or after its story, and keep it as status."""

import json
import re
from collections.abc import Iterator

from chatcompact.text.markup.fields import GAME_KEY
from chatcompact.text.markup.kinds import LeftOut
from chatcompact.text.patterns import regex

_OBJECT = r"\{[^\n]*+(?<=\})$|\{[ \t]*+\n(?:[ \t\"][^\n]*+\n|\n)*+\}$"
_BLOCK = regex(rf"^```(?:json)?[ \t]*+\n(?P<fenced>\{{[^`]*+)```$|^(?P<bare>{_OBJECT})", re.MULTILINE)
_TRACKER_KEY = regex(r"stats\b|stat_data|tracker|info_?box|characters_?present|present_?characters|状态栏", re.I)
_KEY = regex(r'"([^"\n]{1,40})"\s*+:')


def without_trackers(text: str, left_out: list[LeftOut]) -> str:
    if "{" not in text:
        return text

    def sifted(block: re.Match[str]) -> str:
        source = block["fenced"] or block["bare"]
        keys = " ".join(_KEY.findall(source))
        is_whole_reply = len(block[0]) == len(text)
        is_introduced = text[max(0, block.start() - 4) : block.start()].rstrip().endswith((":", "："))
        if is_whole_reply or is_introduced or not (_TRACKER_KEY.search(keys) or GAME_KEY.search(keys)):
            return block[0]
        try:
            left_out.append(LeftOut("status", "; ".join(_fields("", json.loads(source)))))
        except (ValueError, RecursionError):
            left_out.append(LeftOut("code", source))
        return ""

    return _BLOCK.sub(sifted, text)


def _fields(key: str, value: object) -> Iterator[str]:
    """{"stats": [{"name": "Health", "value": 85}], "place": "mill"} -> "Health: 85", "place: mill"."""
    if isinstance(value, dict) and "value" in value:
        yield from _fields(str(value.get("name", key)), value["value"])
    elif isinstance(value, dict):
        for name, inner in value.items():
            yield from _fields(name, inner)
    elif isinstance(value, list):
        for inner in value:
            yield from _fields(key, inner)
    elif value not in (None, ""):
        yield " ".join(f"{key}: {value}".encode(errors="replace").decode().split())
