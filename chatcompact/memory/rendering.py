"""Memory as text. Nothing reads this text back."""

from collections.abc import Iterable

from chatcompact.memory.lines import render
from chatcompact.memory.notes import Memory, Scene
from chatcompact.text.words import is_chinese
from chatcompact.tokens import MESSAGE_OVERHEAD_TOKENS, Count


def summary_text(memory: Memory) -> str:
    return "\n".join(_paragraphs(memory))


def memory_pieces(memory: Memory) -> list[str]:
    """Its `memory_text`, cut after each scene. Adding a scene leaves the pieces before it as they are."""
    paragraphs = _paragraphs(memory)
    pieces = [f"\n{paragraph}" for paragraph in paragraphs]
    if pieces:
        pieces[0] = _heading("\n".join(paragraphs)) + pieces[0]
    return pieces


def memory_text(summary: str) -> str:
    """A summary as it stands in a prompt."""
    return f"{_heading(summary)}\n{summary}" if summary else ""


def memory_tokens(summary: str, count: Count) -> int:
    return count(memory_text(summary)) + MESSAGE_OVERHEAD_TOKENS if summary else 0


def scene_text(scene: Scene) -> str:
    return f"{scene_heading(scene)}\n{render(scene.notes)}"


def scene_heading(scene: Scene) -> str:
    """Such as "#8-15 Teshka, Ansel"."""
    place = "#{}-{}".format(*scene.numbers) if scene.numbers else "#earlier"
    return joined([place, ", ".join(scene.cast)], " ")


def pin_lines(pins: Iterable[str]) -> str:
    return "\n".join(f"切记：{pin}" if is_chinese(pin) else f"Remember: {pin}" for pin in pins)


def now_line(now: str) -> str:
    if not now:
        return ""
    return f"现在：{now}" if is_chinese(now) else f"Now: {now}"


def joined(texts: Iterable[str], separator: str = "\n") -> str:
    return separator.join(filter(None, texts))


def _paragraphs(memory: Memory) -> list[str]:
    """Pins, then scenes, then *now*."""
    scenes = map(scene_text, (*memory.carried, *memory.scenes))
    return list(filter(None, [pin_lines(memory.pins.values()), *scenes, now_line(memory.now)]))


def _heading(summary: str) -> str:
    return "[前情提要]" if is_chinese(summary) else "[Notes on the chat so far, oldest first]"
