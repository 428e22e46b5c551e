"""The people of one story, found once for notes, recall and lorebook keys alike.

What it says of a place in the story never depends on a later message.
"""

from collections import Counter
from typing import NamedTuple

from chatcompact.memory.chapters import Chapter, Chapters
from chatcompact.memory.volumes import VolumeCache
from chatcompact.text.sentences import Sentence
from chatcompact.text.voices import Context, Voices

__all__ = ["Cast", "Context", "Person"]

_SCENE_MESSAGES = 4  # How far back to look for who "she" is.


class Person(NamedTuple):
    name: str
    other_names: tuple[str, ...] = ()  # "Pell" and "the steward", for Osric Pell.
    introduction: str = ""  # The story's own words on who this is.
    first_message: int = 0


class Cast:
    def __init__(self, story: Chapters, volume_cache: VolumeCache) -> None:
        self._story = story

    def rewind(self, length: int) -> None:
        """Forget all that was learnt from the messages after the first `length`."""

    def people(self, stop: int) -> list[Person]:
        """Those in the first `stop` messages, the most prominent first."""
        turns = Counter(passage.speaker for passage in self._story.passages[:stop] if passage.role != "system")
        return [Person(name) for name, _ in turns.most_common()]

    def around(self, chapter: Chapter) -> list[Person]:
        """Those who are in a chapter or were just before it, the most prominent first."""
        return [Person(name) for name in dict.fromkeys(passage.speaker for passage in chapter.passages)]

    def context(self, chapter: Chapter) -> Context:
        """All that reading a chapter takes from the story before it. It is part of a cache key."""
        return ()

    def sentences(self, index: int) -> list[Sentence]:
        """A message's sentences, with their speakers."""
        passages = self._story.passages[max(0, index - _SCENE_MESSAGES) : index + 1]
        return Voices([(passage.speaker, passage.text) for passage in passages]).sentences_of(len(passages) - 1)
