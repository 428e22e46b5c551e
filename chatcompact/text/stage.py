"""Follow who is on stage through a run of narration, so as to tell who "she" or "the doctor" is."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from chatcompact.text.clues import NAME, split_title, without_opener
from chatcompact.text.mentions import Kind, english_mentions, han_mentions
from chatcompact.text.patterns import regex
from chatcompact.text.person_words import ROLES, STRANGERS, TITLES, Gender
from chatcompact.text.roster import Person
from chatcompact.text.words import has_han

_MOST_RECENT = 8
_AGENT_ENDINGS = ("tor", "sor", "er", "ist", "ian", "man", "ess")  # Of a word that a tag shows to be a person.
_YOU_SAY = regex(
    r"you (?:say|ask|tell|call|shout|whisper|reply|answer|add|admit|mutter)\b|You (?:say|ask)\b.{0,12}[,:]$"
    r"|你.{0,6}(?:[说道问][。，]|：)$"
)
_HIM = regex(r"\b(?:him\b|(?:at|to|behind|beside) her[,.])|[在着了向给对朝跟][他她]")
_NAME = regex(NAME)


@dataclass(eq=False, slots=True)
class Figure:
    """Somebody in the scene. One who comes in as "a tall man" gets a name when he gives it."""

    name: str = ""
    gender: Gender = ""
    noun: str = ""  # What the narration called them before they had a name: "man", or "doctor".

    @property
    def label(self) -> str:
        if self.noun.isupper():
            return self.noun  # "says HAL"
        if self.name or self.noun in STRANGERS or not (self.noun in ROLES or self.noun.endswith(_AGENT_ENDINGS)):
            return self.name
        return f"The {self.noun}" if self.noun.isascii() else self.noun

    def become(self, person: "Figure") -> None:
        """A figure with no name turns out to be somebody."""
        if not person.gender or self.gender in ("", person.gender):
            self.name, person.noun, person.gender = person.name, self.noun, person.gender or self.gender


class Beat(NamedTuple):
    """Who a sentence of narration is about."""

    subjects: Sequence[Figure] = ()  # Clause by clause.
    others: Sequence[Figure] = ()


NOBODY = Beat()


class Stage:
    def __init__(self, people: Sequence[Person], text: str) -> None:
        """`text` is all that will be read."""
        self._text = text
        self.figures: dict[str, Figure] = {}  # By each of their names.
        self.author: Figure | None = None  # Of the message being read, unless that is a narrator.
        self.player: Figure | None = None
        self.recent: list[Figure] = []  # The likeliest to be "he" or "she" comes first.
        self.voices: Counter[Figure] = Counter()  # How many paragraphs of prose each has spoken.
        self._authors: set[Figure | None] = set()
        self._topic: Figure | None = None  # The latest subject.
        self._in_play: set[Figure] = set()  # Those who have come up since the player's turn began.
        self._sharing: dict[str, Figure | None] = {}  # Whom a title or one word of a name means, if only one.
        for person in people:
            figure = Figure(person.name, person.gender)
            self.figures.update(dict.fromkeys((person.name, *person.other_names), figure))
            for word in _words_of(person):
                self._sharing[word] = None if word in self._sharing else figure
        self._han_names = list(self.figures)

    def begin(self, author: Figure | None, *, is_player: bool) -> None:
        self.author = author
        self._authors.add(author)
        if is_player:
            self.player = author
            self._in_play.clear()
            self._topic = None
        elif author:
            front = self.recent[0] if self.recent else author
            self.bring_forward(author)
            if front is not author and front.name and front.gender and front.gender == author.gender:
                self.bring_forward(Figure(gender=front.gender))  # Until a name comes, "she" could be either.

    def bring_forward(self, figure: Figure, place: int = 0) -> None:
        self._in_play.add(figure)
        if figure not in self.recent:
            del self.recent[_MOST_RECENT:]
        elif self.recent.index(figure) <= place:
            return
        else:
            self.recent.remove(figure)
        self.recent.insert(place, figure)

    def spoken_to(self) -> Figure | None:
        """Who opens a reply: the card's character, unless the player has just turned to somebody else."""
        return self.author if self._in_play <= self._authors else None

    def present(self) -> set[Figure]:
        """Those who have come up since the player's turn began, but for the player."""
        return self._in_play - {self.player}

    def named_in(self, text: str) -> list[Figure]:
        if has_han(text):
            names = sorted((name for name in self._han_names if name in text), key=text.index)
        else:
            names = list(map(without_opener, _NAME.findall(text)))
        return list(filter(None, map(self._named, names)))

    def read(self, narration: str, besides: Figure | None = None) -> Beat:
        """Take in a sentence. `besides` has just spoken, so a tag for the answer is not about them."""
        if _YOU_SAY.match(narration):
            return Beat([self.player or Figure()])
        mentions = han_mentions(narration, self._han_names) if has_han(narration) else english_mentions(narration)
        if not mentions:
            return NOBODY
        subjects, others = [], []
        front = self.recent[0] if self.recent else None
        for kind, words, is_subject in mentions:
            if is_subject:
                subjects.append(self._subject(kind, words, besides))
            elif kind not in ("he", "she", "I", "crowd"):
                figure = self._referent(kind, words)
                if figure and figure is not self.player:
                    others.append(figure)
        # A sentence about somebody leaves them in front. One such as "You turn to Petra." puts her there.
        for figure in reversed(others):
            if figure.name or figure.gender:
                self.bring_forward(figure, 1 if any(subject.label for subject in subjects) else 0)
        if others and mentions[0][0] == "crowd":
            self.bring_forward(Figure())  # Its subject may be a Chinese name that we do not know yet.
        if len(subjects) > 1 and subjects[0].label:
            self.bring_forward(subjects[0])
        is_rival = front and subjects and subjects[0] is not front and subjects[0].gender == front.gender
        if is_rival and _HIM.search(narration):
            self.bring_forward(Figure(gender=subjects[0].gender))  # After "Odo stands behind him", "he" is either.
        return Beat(subjects, others)

    def _subject(self, kind: Kind, words: str, besides: Figure | None) -> Figure:
        if kind == "I":
            return self.author or Figure()
        if kind == "crowd":
            return Figure()
        figure = self._latest(kind, besides) if kind in ("he", "she") else self._referent(kind, words)
        if not figure:
            if kind == "name" and (self._text.count(words) > 1 or f"The {words}" in self._text):
                self.bring_forward(Figure())  # Most likely somebody whom we do not know yet, and the next "he".
            return Figure()  # "Tomas leans in" or "Rain falls": we cannot tell.
        self._topic = figure
        self.bring_forward(figure)
        return figure

    def _referent(self, kind: Kind, words: str) -> Figure | None:
        if kind == "name":
            return self._named(words)
        return self._described(words) if kind == "definite" else _newcomer(words)

    def _named(self, name: str) -> Figure | None:
        if name in self.figures:
            return self.figures[name]
        if name.lower() in ROLES or (name in TITLES and name != "Old"):
            return self._described(name.lower())
        return self._sharing.get(name)

    def _described(self, noun: str) -> Figure:
        for figure in self.recent:
            if figure.noun == noun and (noun in ROLES or figure in self._in_play or not figure.name):
                return figure
        titled = None if noun in STRANGERS else self._sharing.get(noun)  # "The old lady" need not be Lady Hale.
        return titled or _newcomer(noun)

    def _latest(self, gender: Gender, besides: Figure | None) -> Figure:
        """Who "he" or "she" is. Where it could be either of two, it is a new figure with no name."""
        genders, ruled_out = (gender, ""), (besides, self.player)
        fitting = [each for each in self.recent if each.gender in genders and each not in ruled_out]
        if not fitting:
            return besides if besides and besides.gender == gender else Figure(gender=gender)
        latest = fitting[0]
        if self._is_in_doubt(latest, self._in_play.intersection(fitting[1:])):
            return Figure(gender=gender)
        latest.gender = gender
        return latest

    def _is_in_doubt(self, latest: Figure, rivals: set[Figure]) -> bool:
        if self._topic and self._topic is self.player and self.author is not self.player:
            return True  # A reply seldom speaks for the player, but it may.
        if latest is self.author:
            return self._topic in rivals and bool(self._topic.gender)  # "The landlady frowns. It takes Petra an hour."
        if latest is not self.recent[0] and latest.name and any(rival.name for rival in rivals):
            return True
        if latest.gender:
            return False
        if latest is not self._topic:
            return bool(rivals) or latest not in self._in_play
        return any(rival.gender and (rival is self.author or not latest.name) for rival in rivals)


@lru_cache(maxsize=1024)
def _words_of(person: Person) -> set[str]:
    words: set[str] = set()
    for name in (person.name, *person.other_names):
        title, rest = split_title(name)
        words.update(title.lower().split(), rest.split())
    return words


def _newcomer(noun: str) -> Figure:
    return Figure(gender=ROLES.get(noun) or STRANGERS.get(noun, ""), noun=noun)
