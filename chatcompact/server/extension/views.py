"""A prompt as the page needs it: with SillyTavern's message numbers, and with no macro left that could run. No I/O."""

from difflib import SequenceMatcher

from chatcompact import __version__
from chatcompact.chat import Chat
from chatcompact.errors import ChatError
from chatcompact.formats.macros import inert
from chatcompact.formats.sillytavern_export import ChatFile
from chatcompact.memory.lines import render
from chatcompact.memory.notes import Memory, Scene
from chatcompact.memory.rendering import joined, memory_text, scene_text
from chatcompact.pipeline.editor import Editor
from chatcompact.pipeline.edits import set_aside_notice
from chatcompact.results import Prompt
from chatcompact.server.extension.pipe import Json


def view_of(prompt: Prompt, chat: Chat, header: Json, rows: list[Json]) -> Json:
    tail = [message.position for message in prompt.tail.values()]
    tail_start = chat[prompt.folded].position if prompt.folded else 0
    last_said = max((index for index, message in prompt.tail.items() if message.role == "user"), default=-1)
    memory = inert(memory_text(prompt.summary))
    scenes = [{"first": chat[scene.start].position, "lines": _lines(scene)} for scene in prompt.memory.scenes]
    opening, closing = memory, ""
    if scenes:
        opening, _, closing = memory.rpartition(inert(joined(map(scene_text, prompt.memory.scenes))))
    return {
        "version": __version__,
        "memory": memory,
        "tail_start": tail_start,
        "kept_earlier": [number for number in tail if number < tail_start],
        "revived": [number for number in tail if rows[number].get("is_system")],
        # An export's memory that the player has rewritten is their own text now.
        "replaces_export": not ChatFile(iter([header]), chat).memory_was_changed,
        "recall": {str(chat[index].position): inert(recalled.text) for index, recalled in prompt.recall.items()},
        "recalled": prompt.recall[last_said].text.strip() if last_said in prompt.recall else "",
        "pins": [{"id": id, "text": text} for id, text in prompt.memory.pins.items()],
        "opening": opening.strip(),
        "scenes": scenes,
        "closing": closing.strip(),
        "tokens": prompt.tokens,
        "chat_tokens": prompt.chat_tokens,
        "notices": prompt.receipt.notices,
        "advice": prompt.advice,
        "set_aside": [],
    }


def set_aside_of(prompt: Prompt, editor: Editor) -> Json:
    """Corrections whose messages have changed, in place of the notices that send the player to a terminal for them."""
    replaced = set(map(set_aside_notice, editor.set_aside))
    return {
        "set_aside": [{"id": edit.id, "text": edit.text} for edit in editor.set_aside],
        "notices": [notice for notice in prompt.receipt.notices if notice not in replaced],
    }


def chapter_behind(first: int, line: str, memory: Memory, editor: Editor, chat: Chat) -> Json:
    """The chapter that a line of memory comes from, and its notes, for the player to correct."""
    scene = next((each for each in memory.scenes if chat[each.start].position == first and line in _lines(each)), None)
    if scene is None:
        raise ChatError("memory has changed since it was shown; close the panel and open it again")
    chapters = dict(enumerate(editor.chapters, 1))
    quoted = max(scene.notes, key=lambda note: _likeness(line, render([note]))).message
    if quoted is None:
        within = [number for number, each in chapters.items() if each.start < scene.stop and scene.start < each.stop]
        notes = {number: editor.notes(number) for number in within}
        number = max(notes, key=lambda each: max(_likeness(line, other) for other in notes[each].split("\n")))
        text = notes[number]
    else:
        # Offline notes are a choice among many, and a correction is kept whole, so it starts from those in memory.
        number = next(number for number, messages in chapters.items() if quoted in messages)
        text = render(note for each in memory.scenes for note in each.notes if note.message in chapters[number])
    messages = chapters[number]
    return {
        "number": number,
        "first": chat[messages[0]].position,
        "last": chat[messages[-1]].position,
        "message": chat[messages[0] if quoted is None else quoted].position,
        "text": text,
        "corrected": bool(editor.corrections(number)),
    }


def _lines(scene: Scene) -> list[str]:
    return inert(scene_text(scene)).split("\n")


def _likeness(line: str, other: str) -> float:
    return SequenceMatcher(None, line, other, autojunk=False).ratio()
