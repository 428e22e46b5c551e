"""Markup that is only shown or talked about is story. Shield it, so that no later step takes it for the real thing."""

import re
from collections.abc import Iterator

from chatcompact.text.patterns import regex

# A message holds whole characters only, so halves of characters are free to stand in for the marks that steps look for.
_STAND_INS = {mark: chr(0xD800 + number) for number, mark in enumerate("<&:：[{(#?？")}

_FENCE = regex(r"^[ \t]*+```+([^`\n]*+)$", re.MULTILINE)
_PANEL_FRAME = regex(r"```+(?:html)?|<!doctype html>", re.IGNORECASE)
_INLINE_CODE = regex(r"(?<!`)`[^`\n]{1,300}+`(?!`)")
_PROGRAMMING_LANGUAGES = frozenset(
    "bash c c# c++ cpp cs csharp css diff dockerfile go java javascript js jsx kotlin lua php powershell py python "
    "ruby rust sh shell sql svelte swift toml ts tsx typescript vue".split()
)
_TALK_OF_CODE = regex(
    r"\b(?:html|css|json|xml|yaml|javascript|snippet|config\w*|(?:this|your) (?:code|script))\b"
    r"|代码|代碼|脚本|网页|配置",
    re.IGNORECASE,
)
_INTRODUCTION = regex(r"(?:\w \w+ \w+|[^\x00-\x7f]{6})[*_ ]*[:：][*_\s]*\Z")


def shielded(text: str) -> str:
    for mark, stand_in in _STAND_INS.items():
        text = text.replace(mark, stand_in)
    return text


def unshielded(text: str) -> str:
    for mark, stand_in in _STAND_INS.items():
        text = text.replace(stand_in, mark)
    return text


def shielding_code(text: str, *, generated: bool) -> str:
    """Role-play presets put panels and trackers in fences too, so a reply's fence is code only on some evidence."""
    if "`" not in text:
        return text
    pieces: list[str] = []  # Prose and fenced blocks in turn.
    languages: list[str] = []
    end = 0
    for start, stop, language in fences(text):
        pieces += [text[end:start], text[start:stop]]
        languages.append(language)
        end = stop
    pieces.append(text[end:])
    all_are_code = not generated or any(map(_TALK_OF_CODE.search, pieces[::2]))
    for number, language in enumerate(languages):
        introduced = _INTRODUCTION.search(pieces[2 * number][-80:])
        if all_are_code or introduced or language in _PROGRAMMING_LANGUAGES:
            pieces[2 * number + 1] = shielded(pieces[2 * number + 1])
        elif language == "html":  # A panel, which the player sees drawn.
            pieces[2 * number + 1] = _PANEL_FRAME.sub("", pieces[2 * number + 1])
    pieces[::2] = [_INLINE_CODE.sub(_shielded_markup, prose) for prose in pieces[::2]]
    return "".join(pieces)


def fences(text: str) -> Iterator[tuple[int, int, str]]:
    """The start, stop and language of each fenced block that is closed."""
    opening = None
    for line in _FENCE.finditer(text):
        if opening is None:
            opening = line
        elif not line[1].strip():
            yield opening.start(), line.end(), opening[1].strip().lower()
            opening = None


def is_quoted(tag: re.Match[str]) -> bool:
    """Whether a tag stands alone between backticks or quotation marks."""
    text, start, stop = tag.string, tag.start(), tag.end()
    marks = text[start - 1 : start] + text[stop : stop + 1]
    return marks in ("``", "“”", "「」") or (marks in ('""', "''") and text[start - 2 : start - 1] in (" ", "("))


def _shielded_markup(code: re.Match[str]) -> str:
    """Only markup, since a status line is often set in backticks."""
    return shielded(code[0]) if re.search(r"<|&\w|!\[|_\.", code[0]) else code[0]
