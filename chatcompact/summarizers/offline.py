"""The embedded summariser: it picks a chapter's telling sentences and says whose they are.

It uses the chat's own words in the chat's own order, so it invents nothing. It keeps more than memory has room for;
`selecting` makes the final choice and trims what it keeps, with the rest of the chat in view.
"""

import re
from collections.abc import Iterator
from operator import attrgetter

from chatcompact.memory.chapters import Chapter
from chatcompact.memory.lines import join_sentences
from chatcompact.memory.notes import Note, Scene
from chatcompact.text.cast import Context
from chatcompact.text.salience import weight_of
from chatcompact.text.sentences import Sentence
from chatcompact.text.trimming import trimmed
from chatcompact.text.voices import with_speakers
from chatcompact.text.words import is_chinese

VERSION = 1  # Part of every key: raise it when the notes change.

_KEPT_SHARE = 0.45
_MANY_SENTENCES = 6
_SLIGHT_BYTES = 22  # Among many sentences, one this short ("Oh, come on.") is not worth weighing.
_LEAST_CHARACTERS = 600
POINTS_BACK = (*(word + end for word in "He She It They His Her Its Their".split() for end in " '"), *"他她它")
_INTRODUCES = re.compile(r"[a-z] [A-Z][a-z]|\b(?:an?|my) [a-z]|[叫姓]|[这那]位?是")
_WISH = re.compile(
    r"\b(?:[Ll]et's|(?:I|[Ww]e)(?: (?:want|need|must|have to|should|will)|'ll|'m going to|'re going to))\b"
    r"|(?:我们?|咱们)(?:想|要|得|先|去|打算|必须)"
)


def take_notes(chapter: Chapter, context: Context) -> Scene:
    """Follows from its arguments alone, so that it can be cached and run on any core."""
    messages = [_with_referents(message) for message in with_speakers(chapter.passages, context)]
    lines = [
        line
        for turn, message in enumerate(messages)
        for line in _weighed(message, chapter.start + turn, answers=turn > 0 and _asks(messages[turn - 1]))
    ]
    room = max(_LEAST_CHARACTERS, _KEPT_SHARE * sum(len(passage.text) for passage in chapter.passages))
    least = 0.0
    for line in sorted(lines, key=attrgetter("weight"), reverse=True):
        least, room = line.weight, room - len(line.text)
        if room <= 0:
            break
    kept = tuple(line for line in lines if line.weight >= least)
    return Scene(chapter.start, chapter.stop, (chapter.id,), kept, _now(messages[-4:]))


def _with_referents(message: list[Sentence]) -> list[Sentence]:
    """Keep "That's Madam Orsolo." with the "She pays ninety marks." that follows it."""
    joined: list[Sentence] = []
    for sentence in message:
        if (
            sentence.text.startswith(POINTS_BACK)
            and joined
            and _introduces(last := joined[-1])
            and last[1:] == sentence[1:]
        ):
            joined[-1] = last._replace(text=join_sentences([last.text, sentence.text]))
        else:
            joined.append(sentence)
    return joined


def _introduces(sentence: Sentence) -> bool:
    return sentence.spoken and len(sentence.text.encode()) < 60 and bool(_INTRODUCES.search(sentence.text))


def _weighed(message: list[Sentence], turn: int, *, answers: bool) -> Iterator[Note]:
    # A reply in several paragraphs tends to open with a reaction and close with a cue for the user.
    edges = (0, message[-1].paragraph) if message and message[-1].paragraph > 3 else ()
    for sentence in message:
        if len(message) < _MANY_SENTENCES or len(sentence.text.encode()) >= _SLIGHT_BYTES:
            weight = weight_of(sentence) + 0.4 * (answers and sentence.spoken) - 0.7 * (sentence.paragraph in edges)
            yield Note(sentence.line, weight, sentence.speaker, turn)


def _asks(message: list[Sentence]) -> bool:
    return any(sentence.text[-1] in "?？" for sentence in message[-2:])


def _now(messages: list[list[Sentence]]) -> str:
    """Who took part last, and the latest wishes or plans that they voiced."""
    said = [each for message in messages for each in message if each.spoken and each.speaker]
    if not said:
        return ""
    statements = (each for each in said[-30:] if each.text[-1] not in "?？" and not each.text.startswith(("(", "（")))
    wishes = {each.speaker: each for each in statements if _WISH.search(each.text)}
    people = list(dict.fromkeys(each.speaker for each in reversed(said)))[:6]
    present = f"在场：{'、'.join(people)}" if is_chinese(said[-1].text) else f"with {', '.join(people)}"
    quoted = [f"{speaker}: “{trimmed(wish.text)}”".replace("; ", ", ") for speaker, wish in list(wishes.items())[-2:]]
    return "; ".join([present, *quoted])
