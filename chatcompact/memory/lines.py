"""Notes as lines of text. A line that starts with "Name:" claims its words for that name, and no other line does.

Teshka: "Wear those whenever the sun is up."
"We leave at the second bell."
*The steward presses his own goggles on you.*
Ansel: *I put them on.* Thanks, these will do.
"""

import re
from collections.abc import Iterable

from chatcompact.memory.notes import Note
from chatcompact.text.patterns import regex
from chatcompact.text.sentences import Sentence
from chatcompact.text.words import has_han

GAP = "…"  # Starts a line that leans on one that is not there.

_OPENER = regex(
    r"(?:(?:oh|ah|um|uh|well|hey|hi|wow|ha|haha|lol|ok|okay|so|now|anyway|honestly|actually|besides|by the way|"
    r"of course|look|listen|thanks|yeah|yep|all right|you know|i mean)(?-i: [A-Z][a-z]{2,})?[,!.]++ ++"
    r"|(?:and|so) (?=(?:i|we|you|he|she|it|they|the)\b))++",
    re.IGNORECASE,
)
_STOPS = tuple(".!?…。！？～~)）।")
_CLOSERS = "\"”」』’'"
_FIRST_PERSON = regex(r"^…?[a-z]|\b(?:I|[Mm]y|me|[Ww]e|[Oo]ur|us)\b|我")  # "*pays him*" leaves out its "I".
_JOINTS = {'""': " ", "**": " ", "”“": ""}  # What stands between two sentences that share their marks.


def quote(sentence: Sentence, weight: float, message: int, *, is_prose: bool = True) -> Note:
    """Narration goes between stars, and needs a name only to say who "I" is.

    Speech goes in quotation marks, unless it has a name and its message is not prose and so had none either.
    """
    text = tidied(sentence.text)
    if not sentence.spoken:
        return Note(f"*{text}*", weight, sentence.speaker if _FIRST_PERSON.search(text) else "", message)
    if sentence.speaker and not is_prose:
        return Note(text, weight, sentence.speaker, message)
    if text.count('"') == 1:  # One end of a quotation within the speech.
        text = text.strip('"')
    return Note(f"“{text}”" if has_han(text) else f'"{text}"', weight, sentence.speaker, message)


def tidied(text: str) -> str:
    """A sentence whole, but for a "Well," at its start, and closed with a stop."""
    if (opener := _OPENER.match(text)) and opener.end() < len(text):
        text = text[opener.end()].upper() + text[opener.end() + 1 :]
    text = text.strip(" ,;:，；：、") or text
    if text.rstrip(_CLOSERS).endswith(_STOPS):
        return text
    return text + ("。" if has_han(text) else ".")


def render(notes: Iterable[Note]) -> str:
    """What one named speaker says in one message shares a line. Any other note has a line to itself."""
    lines: list[str] = []
    voice = None
    for note in notes:
        if note.speaker and note.message is not None and voice == (note.speaker, note.message):
            lines[-1] = _continued(lines[-1], note.text)
        else:
            lines.append(f"{note.speaker}: {note.text}" if note.speaker else note.text)
        voice = note.speaker, note.message
    return "\n".join(lines)


def join_sentences(sentences: Iterable[str]) -> str:
    return re.sub("(?<=[。！？]) ", "", " ".join(sentences).replace("* *", " "))


def _continued(line: str, text: str) -> str:
    if line[-1] in "。！？" and has_han(text[0]):
        return line + text
    joint = _JOINTS.get(line[-1] + text[0])
    return f"{line} {text}" if joint is None else line[:-1] + joint + text[1:]
