"""The story so far as Markdown, by chapter. Chat text stays text: none of it becomes a link, an image or HTML."""

import re

from chatcompact.results import Summary

_MARKUP = re.compile(r"[\\`*_\[\]<>#|~&$]|^[-+=]|(?<=^\d)[.)]|(?<=^\d\d)[.)]")
_NARRATION = re.compile(r"(?<!\S)\*([^*\s](?:[^*]*[^*\s])?)\*(?!\S)")


def markdown(summary: Summary, title: str) -> str:
    sections = [
        ("Pinned", summary.pinned),
        ("Who is who", summary.cast_text),
        ("Before this chat", summary.earlier),
        *((f"Chapter {part.chapter}: {part.heading}", part.text) for part in summary.parts),
        ("Where things stand", summary.now),
    ]
    blocks = [f"## {heading}\n\n{_bullets(text)}" for heading, text in sections if text]
    return "\n\n".join([f"# {_escaped(' '.join(title.split()))}", *blocks])


def _bullets(text: str) -> str:
    return "\n".join(f"- {_note(line.strip().removeprefix('- '))}" for line in text.splitlines())


def _note(line: str) -> str:
    """Narration stays in italics."""
    pieces = _NARRATION.split(line)
    return "*".join(map(_escaped, pieces))


def _escaped(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", text)
