"""The offline summariser: it picks a chapter's telling sentences and says whose they are.

It uses the chat's own sentences, whole and in the chat's own order, so it invents nothing. It keeps more than memory
has room for; `selecting` makes the final choice, with more of the chat in view.
"""

from bisect import bisect_left
from collections import Counter
from collections.abc import Sequence
from itertools import chain
from math import exp, log
from operator import attrgetter, itemgetter

from chatcompact.memory.chapters import Chapter
from chatcompact.memory.lines import GAP, join_sentences, quote, render, tidied
from chatcompact.memory.notes import Note, Scene
from chatcompact.text.cast import Context
from chatcompact.text.patterns import regex
from chatcompact.text.salience import SLIGHT, weigh
from chatcompact.text.sentences import Sentence, leans_back, marks_speech
from chatcompact.text.voices import with_speakers
from chatcompact.text.words import has_han

VERSION = 10  # Part of every key: raise it when the notes change.

_KEPT_SHARE = 0.4  # A little more than memory ever gives a chapter.
_LEAST_CHARACTERS = 600
_MOST_CAST = 5
_CLOSING_MESSAGES = 4
_SIZE_WEIGHT = -2.0  # A long sentence is often only wordier.
_RANK_WEIGHT = -0.7  # Every chapter has something that matters, and none has twenty such things.
_USUAL_BYTES = 100
_LABEL_BYTES = 24
_LOOSE_END_WEIGHT = -1.0  # For a "She pays." whose "she" cannot be brought along. Its scene's cast may still tell.
_WISH = regex(
    r"\b(?:[Ll]et's|(?:I|[Ww]e)(?: (?:want|need|must|have to|should|will)|'ll|'m going to|'re going to))\b"
    r"|(?:我们?|咱们)(?:想|要|得|先|去|打算|必须)"
)


def take_notes(chapter: Chapter, context: Context) -> Scene:
    """Follows from its arguments alone, so that it can be cached and run on any core."""
    messages = with_speakers(chapter.passages, context)
    weights = list(map(_for_their_size, messages, weigh(messages)))
    characters = sum(len(passage.text) for passage in chapter.passages)
    least = _least_weight(messages, weights, max(_LEAST_CHARACTERS, _KEPT_SHARE * characters))
    notes: list[Note] = []
    for turn, message in enumerate(messages):
        kept = _kept(message, weights[turn], least)
        is_prose = bool(kept) and marks_speech(chapter.passages[turn].text)
        notes += (quote(sentence, weight, chapter.start + turn, is_prose=is_prose) for sentence, weight in kept)
    now = _now(messages[-_CLOSING_MESSAGES:], weights[-_CLOSING_MESSAGES:])
    return Scene(chapter.start, chapter.stop, (chapter.id,), _ranked(notes), now, cast=_cast(messages))


def _for_their_size(message: list[Sentence], weights: list[float]) -> list[float]:
    return [weight + _for_size(sentence.text) for sentence, weight in zip(message, weights, strict=True)]


def _for_size(text: str) -> float:
    return _SIZE_WEIGHT * log((len(text.encode()) + _LABEL_BYTES) / _USUAL_BYTES)


def _least_weight(messages: Sequence[list[Sentence]], weights: Sequence[list[float]], room: float) -> float:
    """The weight down to which sentences fill a room of that many characters."""
    weighed = zip(chain.from_iterable(weights), chain.from_iterable(messages), strict=True)
    for weight, sentence in sorted(weighed, key=itemgetter(0), reverse=True):
        room -= len(sentence.text)
        if room <= 0:
            return max(weight, SLIGHT / 2)
    return 2 * SLIGHT


def _kept(message: list[Sentence], weights: list[float], least: float) -> list[tuple[Sentence, float]]:
    """A "She pays ninety marks." is kept together with the "That's Madam Orsolo." before it."""
    kept: dict[int, tuple[Sentence, float]] = {}
    for place, weight in enumerate(weights):
        if weight < least or message[place].is_tag:
            continue
        sentence = message[place]
        if _is_dependent(sentence):
            before = _referent(message, place)
            if before is None:
                # The gap shows, so that its "she" is not taken for whoever stands before it in the notes.
                sentence = sentence._replace(text=GAP + sentence.text)
                weight += _LOOSE_END_WEIGHT
            elif weights[before] > weight + 1 and least > SLIGHT:
                continue  # It would only weigh the better sentence down.
            else:
                sentence = sentence._replace(text=join_sentences([tidied(message[before].text), sentence.text]))
                odds = [exp(weights[each] - _for_size(message[each].text)) for each in (before, place)]
                weight = log(sum(odds)) + _for_size(sentence.text)
                kept.pop(before, None)
        kept[place] = sentence, weight
    return list(kept.values())


def _ranked(notes: list[Note]) -> tuple[Note, ...]:
    """The notes, each weighed down by how many others are better."""
    weights = sorted(note.weight for note in notes)
    ranked = []
    for text, weight, speaker, message in notes:
        rank = len(weights) - bisect_left(weights, weight)
        ranked.append(Note(text, round(weight + _RANK_WEIGHT * log(rank), 1), speaker, message))
    return tuple(ranked)


def _referent(message: list[Sentence], place: int) -> int | None:
    """The sentence before this one in the same voice and paragraph, if it stands on its own. A tag may lie between."""
    sentence = message[place]
    for before in reversed(range(max(0, place - 2), place)):
        other = message[before]
        if (other.spoken, other.paragraph, other.speaker) == (sentence.spoken, sentence.paragraph, sentence.speaker):
            return None if other.is_tag or _is_dependent(other) else before
    return None


def _is_dependent(sentence: Sentence) -> bool:
    """Like "She pays.", or the "says Pell, and bows." that follows a speech."""
    return leans_back(sentence.text) or (sentence.text[0].islower() and not sentence.speaker)


def _cast(messages: Sequence[list[Sentence]]) -> tuple[str, ...]:
    turns = Counter(map(attrgetter("speaker"), chain.from_iterable(messages)))
    del turns[""]
    return tuple(name for name, _ in turns.most_common(_MOST_CAST))


def _now(messages: Sequence[list[Sentence]], weights: Sequence[list[float]]) -> str:
    """Who took part last, and the weightiest wish or plan that one of them voiced."""
    people = _cast(messages)
    if not people:
        return ""
    wishes = []
    for message, some in zip(messages, weights, strict=True):
        for sentence, weight in zip(message, some, strict=True):
            if weight > SLIGHT / 2 and sentence.speaker and _is_wish(sentence.text):
                wishes.append(quote(sentence, weight, 0))
    last = next(message[-1] for message in reversed(messages) if message)
    present = f"在场：{'、'.join(people)}" if has_han(last.text) else f"with {', '.join(people)}"
    if not wishes:
        return present
    wish = render([max(wishes, key=attrgetter("weight"))])
    return f"{present}; {wish.replace('; ', ', ')}"  # Semicolons part the pieces of *now*.


def _is_wish(text: str) -> bool:
    return text[-1] not in "?？" and text[0] not in "(（" and bool(_WISH.search(text))
