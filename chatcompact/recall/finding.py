"""Find the lines for one callback: notes first, since they stand alone, and the messages' own sentences after them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from typing import NamedTuple

from chatcompact.memory.chapters import Passage
from chatcompact.memory.lines import quote
from chatcompact.memory.notes import CARRIED, Scene
from chatcompact.memory.timeline import Timeline
from chatcompact.recall.callbacks import Callback
from chatcompact.recall.index import Index
from chatcompact.recall.lines import RecalledLine
from chatcompact.recall.notes import search_notes
from chatcompact.recall.picking import NEEDS, is_close, picked
from chatcompact.recall.search import Closeness, Hit, best_messages, message_query, search
from chatcompact.text.sentences import marks_speech, sentences
from chatcompact.tokens import rough_tokens

_TOKENS_A_MESSAGE = 16  # One message is read for each so many tokens that there is room for.
_CARRIED_AGE = 100  # Messages.
_PLAIN_TALK_MESSAGES = 20
_PLAIN_TALK_TOKENS = 100
_NARRATED_SHARE = 0.1  # Even plain talk quotes somebody now and then.


@dataclass(frozen=True, kw_only=True)
class Folded:
    """All that there is to recall."""

    timeline: Timeline
    index: Index
    cut: int
    scenes: Sequence[Scene]  # The written and carried notes in full.
    corrected: Sequence[range]  # Their own lines could contradict the user's notes on them.


class Found(NamedTuple):
    order: tuple[int, int, int]  # In the story.
    line: RecalledLine


class Search:
    """For the callback in message `index`. Telling whether it calls back is quick, and reads no sentence."""

    def __init__(self, folded: Folded, callback: Callback, index: int) -> None:
        self._folded = folded
        self._callback = callback
        folded.index.read_as(callback.language)
        self._query = message_query(folded.index, callback, folded.cut)
        self._notes, self._notes_query = search_notes(folded.index, folded.scenes, callback)
        self._index = index

    @property
    def chance(self) -> float:
        """That the message calls back."""
        chances = [self._callback.chance(0, 1)]
        for number in self._query.closest(1):
            chances.append(self._callback.chance(self._query.shared[number], self._index - number))
        if self._notes and self._folded.scenes[self._notes[0].source].start == CARRIED:
            chances.append(self._callback.chance(self._notes_query.weight(self._notes[0].matched), _CARRIED_AGE))
        return max(chances)

    def lines(self, held: str, room_tokens: int, closeness: Closeness | None) -> Iterator[Found]:
        """The lines that `held` lacks, the most needed first."""
        folded, callback = self._folded, self._callback
        latest = folded.timeline.chapters.passages[max(0, self._index - _PLAIN_TALK_MESSAGES) : self._index]
        is_dated = callback.asks_when and _is_plain_talk(latest)
        for hit in picked(self._notes, self._notes_query, held, NEEDS["notes"]):
            yield self._note(hit, is_dated=is_dated)
        if is_close(self._notes, self._notes_query):
            return
        messages = best_messages(folded.index, self._query, room_tokens // _TOKENS_A_MESSAGE, closeness)
        for corrected in folded.corrected:
            messages = {number: score for number, score in messages.items() if number not in corrected}
        hits = search(folded.index, self._query, messages, closeness)
        need = NEEDS["question"]
        if not callback.is_question or is_close(hits, self._query):
            need = NEEDS["close match"]
        elif self._notes and folded.scenes[self._notes[0].source].start != CARRIED:
            need = NEEDS["after notes"]
        for hit in picked(hits, self._query, held, need):
            yield self._quotation(hit, is_dated=is_dated)

    def _note(self, hit: Hit, *, is_dated: bool) -> Found:
        scene = self._folded.scenes[hit.source]
        note = scene.notes[hit.place]
        if scene.start == CARRIED:
            return Found((CARRIED, hit.source, hit.place), RecalledLine(note.text, note.speaker, None))
        sent = self._sent(scene.start)
        if not is_dated or sent != self._sent(scene.stop - 1):
            sent = None
        return Found((scene.start, -1, hit.place), RecalledLine(note.text, note.speaker, scene.numbers, sent))

    def _quotation(self, hit: Hit, *, is_dated: bool) -> Found:
        note = quote(self._folded.index.with_speaker(hit.source, hit.place), 0, hit.source)
        numbers = self._folded.timeline.numbers(hit.source, hit.source + 1)
        sent = self._sent(hit.source) if is_dated else None
        return Found((hit.source, 0, hit.place), RecalledLine(note.text, note.speaker, numbers, sent))

    def _sent(self, index: int) -> date | None:
        sent = self._folded.timeline.messages[index].date
        return sent.date() if sent else None


def _is_plain_talk(passages: Sequence[Passage]) -> bool:
    """A story has narration, and a calendar of its own. Only in plain talk do the dates of sending tell when."""
    return sum(_is_narrated(passage.text) for passage in passages) <= _NARRATED_SHARE * len(passages)


def _is_narrated(text: str) -> bool:
    if rough_tokens(text) > _PLAIN_TALK_TOKENS or marks_speech(text):
        return True
    return not all(sentence.spoken for sentence in sentences(text))
