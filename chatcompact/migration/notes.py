"""The notes on one chat that 0.1.0 paid a model for."""

from collections.abc import Sequence, Set

from chatcompact.chat import Message
from chatcompact.memory.chapters import Chapter, ChapterPlace, Chapters
from chatcompact.migration.story import extend_story
from chatcompact.migration.summaries import notes_key
from chatcompact.summarizers.paid import Summarizer


class FormerNotes:
    def __init__(self, summarizer: Summarizer) -> None:
        self._summarizer = summarizer
        self._story = Chapters()
        self._keys: dict[ChapterPlace, str] = {}  # Empty where nothing is stored.

    def follow(self, messages: Sequence[Message]) -> None:
        extend_story(self._story, messages)

    def rewind(self, length: int) -> None:
        self._story.rewind(length)
        self._keys = {place: key for place, key in self._keys.items() if place[1] <= length}

    def found(self, taken: Set[int], start: int, stop: int, length: int) -> dict[Chapter, str]:
        """Its chapters that start in a range and have notes, with their keys. None holds a message past `length`."""
        chapters = [chapter for chapter in self._story.outside(taken, 0, length) if start <= chapter.start < stop]
        if chapters:  # It may have folded the last at any message.
            last = chapters[-1]
            end = last.stop
            while end > last.start + 1 and not self._key(chapters[-1]):
                end -= 1
                chapters[-1] = self._story.outside(taken, self._story.start_of(last.start), end)[-1]
        return {chapter: self._key(chapter) for chapter in chapters if self._key(chapter)}

    def _key(self, chapter: Chapter) -> str:
        if chapter.place not in self._keys:
            key = notes_key(self._summarizer.endpoint, self._story, chapter)
            reply = self._summarizer.stored(key)
            self._keys[chapter.place] = key if reply and reply.text else ""
        return self._keys[chapter.place]
