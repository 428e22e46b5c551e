"""The embedded summariser: it picks a chapter's telling sentences, trims them, and says whose they are.

It uses the chat's own words in the chat's own order, so it invents nothing. It keeps more than memory has room for;
`shedding` makes the final choice, with the rest of the chat in view.
"""

import re

from chatcompact.language.salience import weight_of
from chatcompact.language.sentences import Sentence
from chatcompact.language.trimming import trimmed
from chatcompact.language.voices import Voices
from chatcompact.language.words import is_chinese
from chatcompact.memory.chapters import Chapter
from chatcompact.memory.notes import Line, Notes, join_sentences

VERSION = 1  # Part of every key: raise it when the notes change.

_KEPT_SHARE = 0.5
_LEAST_CHARACTERS = 600
_POINTS_BACK = re.compile(r"(?:He|She|It|They|His|Her|Its|Their)\b|[他她它]")
_INTRODUCES = re.compile(r"[a-z] [A-Z][a-z]|\b(?:an?|my) [a-z]|[叫姓]|[这那]位?是")
_WISH = re.compile(
    r"\b(?:[Ll]et's|(?:I|[Ww]e)(?: (?:want|need|must|have to|should|will)|'ll|'m going to|'re going to))\b"
    r"|(?:我们?|咱们)(?:想|要|得|先|去|打算|必须)"
)


def take_notes(chapter: Chapter) -> Notes:
    voices = Voices([(passage.speaker, passage.text) for passage in chapter.passages])
    messages = [_with_referents(voices.sentences_of(turn)) for turn in range(len(chapter.passages))]
    candidates = [
        (_weight(sentence, message, answers=turn > 0 and _asks(messages[turn - 1])), turn, sentence)
        for turn, message in enumerate(messages)
        for sentence in message
    ]
    room = max(_LEAST_CHARACTERS, _KEPT_SHARE * sum(len(passage.text) for passage in chapter.passages))
    kept = []
    for place in sorted(range(len(candidates)), key=lambda place: -candidates[place][0]):
        if room <= 0:
            break
        room -= len(candidates[place][2].text)
        kept.append(place)
    lines = tuple(_line(*candidates[place]) for place in sorted(kept))
    return Notes(chapter.start, chapter.stop, (chapter.id,), lines, _now(messages[-4:]))


def _with_referents(message: list[Sentence]) -> list[Sentence]:
    """Keep "That's Madam Orsolo." with the "She pays ninety marks." that follows it."""
    joined: list[Sentence] = []
    for sentence in message:
        last = joined[-1] if joined else None
        if last and last[1:] == sentence[1:] and _POINTS_BACK.match(sentence.text) and _introduces(last):
            joined[-1] = last._replace(text=join_sentences([last.text, sentence.text]))
        else:
            joined.append(sentence)
    return joined


def _introduces(sentence: Sentence) -> bool:
    return sentence.spoken and len(sentence.text.encode()) < 60 and bool(_INTRODUCES.search(sentence.text))


def _weight(sentence: Sentence, message: list[Sentence], *, answers: bool) -> float:
    weight = weight_of(sentence) + 0.4 * (answers and sentence.spoken)
    # A reply in several paragraphs tends to open with a reaction and close with a cue for the user.
    if message[-1].paragraph > 3 and sentence.paragraph in (0, message[-1].paragraph):
        weight -= 0.7
    return weight


def _asks(message: list[Sentence]) -> bool:
    return any(sentence.text[-1] in "?？" for sentence in message[-2:])


def _line(weight: float, turn: int, sentence: Sentence) -> Line:
    return Line(trimmed(sentence), round(weight, 2), sentence.speaker, turn)


def _now(messages: list[list[Sentence]]) -> str:
    """Who took part last, and the latest wishes or plans that they voiced."""
    said = [sentence for message in messages for sentence in message]
    if not said:
        return ""
    wishes = {
        each.speaker: each for each in said if each.spoken and each.text[-1] not in "?？" and _WISH.search(each.text)
    }
    people = list(dict.fromkeys(sentence.speaker for sentence in said if sentence.spoken))[-6:]
    present = f"在场：{'、'.join(people)}" if is_chinese(said[-1].text) else f"with {', '.join(people)}"
    quoted = [f"{speaker}: “{trimmed(wish)}”".replace("; ", ", ") for speaker, wish in list(wishes.items())[-2:]]
    return "; ".join([present, *quoted] if people else quoted)
