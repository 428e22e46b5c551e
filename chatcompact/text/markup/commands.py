"""Take out what a message says to a program rather than to a reader: pictures, their prompts, and variable updates."""

import re

from chatcompact.text.markup.kinds import Kind, LeftOut
from chatcompact.text.patterns import regex

_PICTURE = regex(r"!\[[^\[\]]*+\]\([^()]*+\)")
# Each with a piece of text that it cannot lack, since looking for that is much quicker.
_COMMANDS: tuple[tuple[str, Kind, re.Pattern[str]], ...] = (
    ("<", "picture", regex(r'<(?:pic|img|image)\s++prompt="[^"]*+"[^<>]*+>|<lora:[^<>]*+>', re.IGNORECASE)),
    ("#", "picture", regex(r"image###[^#]*+###")),
    ("[", "picture", regex(r"\[(?:(?:image|img|sd)[ _]prompt|img:gen|生图|绘图提示词)[:：][^\[\]]*+\]", re.I)),
    ("{", "code", regex(r"\{\{(?:set|add)(?:global)?var::[^{}]*+\}\}")),
    ("_", "code", regex(r"^[ \t]*+_\.(?:set|add|assign|insert|remove|delete|unset)\(['\"].*+\n?", re.MULTILINE)),
)


def without_commands(text: str, left_out: list[LeftOut], *, generated: bool) -> str:
    if generated:
        for sign, kind, pattern in _COMMANDS:
            if sign in text:
                text = _without(pattern, kind, text, left_out)
    return _without(_PICTURE, "picture", text, left_out) if "[" in text else text


def _without(pattern: re.Pattern[str], kind: Kind, text: str, left_out: list[LeftOut]) -> str:
    left_out.extend(LeftOut(kind, found) for found in pattern.findall(text))
    return pattern.sub("", text)
