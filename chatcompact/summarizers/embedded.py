"""The embedded summariser: it picks a chapter's telling sentences and says whose they are. It invents nothing."""

from chatcompact.chats.sentences import sentences
from chatcompact.chats.words import terms
from chatcompact.memory.chapters import Chapter
from chatcompact.memory.notes import Line, Notes

VERSION = 1  # Part of every key: raise it when the notes change.


def take_notes(chapter: Chapter) -> Notes:
    lines = [
        Line(sentence.text, len(terms(sentence.text)) / 10, sentence.speaker or passage.speaker, turn)
        for turn, passage in enumerate(chapter.passages)
        for sentence in sentences(passage.text)
    ]
    return Notes(chapter.start, chapter.stop, (chapter.id,), tuple(lines))
