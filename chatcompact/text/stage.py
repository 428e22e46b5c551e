"""Follow who is on stage through a run of narration, so as to tell who "she" or "the doctor" is."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from chatcompact.text.clues import split_title
from chatcompact.text.mentions import Mention, mentions
from chatcompact.text.person_words import ROLES, STRANGERS, TITLES, Gender
from chatcompact.text.roster import Person

_MOST_RECENT = 8
_AGENT_ENDINGS = ("tor", "sor", "er", "ist", "ian", "man", "ess")  # Of a word that a tag shows to be a person.
_YOU_SAY = re.compile(
    r"you (?:say|ask|tell|call|shout|whisper|reply|answer|add|admit|mutter)\b|You (?:say|ask)\b.{0,12}[,:]$"
    r"|你.{0,6}(?:[说道问][。，]|：)$"
)
_IS_CALLED = re.compile(r"(?:named |called |calls? (?:him|her) |名叫|叫作|人称|[正便竟]是[^，]{0,6})$")
_HIM = re.compile(r"\b(?:him\b|(?:at|to|behind|beside) her[,.])|[在着了向给对朝跟][他她]")
_THIRD_PERSON = re.compile(r"\b(?:[Ss]?[Hh]e|[Hh]i[sm]|[Hh]er)\b|[他她]")


@dataclass(eq=False)
class Figure:
    """Somebody in the scene. One who comes in as "a tall man" gets a name when he gives it."""

    name: str = ""
    gender: Gender = ""
    noun: str = ""  # What the narration called them before they had a name: "man", or "doctor".

    @property
    def label(self) -> str:
        if self.name or self.noun in STRANGERS or not (self.noun in ROLES or self.noun.endswith(_AGENT_ENDINGS)):
            return self.name
        return f"The {self.noun}" if self.noun.isascii() else self.noun

    def become(self, person: "Figure") -> None:
        """A figure with no name turns out to be somebody."""
        if self.could_be(person.gender):
            self.name, person.noun, person.gender = person.name, self.noun, person.gender or self.gender

    def could_be(self, gender: Gender) -> bool:
        return not gender or not self.gender or gender == self.gender


class Beat(NamedTuple):
    """Who a sentence of narration is about."""

    subjects: list[Figure]  # Clause by clause.
    others: list[Figure]


class Stage:
    def __init__(self, people: Sequence[Person]) -> None:
        self.figures: dict[str, Figure] = {}  # By each of their names.
        self.author: Figure | None = None  # Of the message being read, unless that is a narrator.
        self.player: Figure | None = None
        self._recent: list[Figure] = []  # The likeliest to be "he" or "she" comes first.
        self._topic: Figure | None = None  # The latest subject.
        self._in_play: set[Figure] = set()  # Those who have come up since the player's turn began.
        self._sharing: dict[str, set[Figure]] = {}  # Those whom a role or one word of a name could mean.
        for person in people:
            self._admit(person)
        self._han_names = tuple(sorted(self.figures))

    def begin(self, author: Figure | None, *, is_player: bool) -> None:
        self.author = author
        if is_player:
            self.player = author
            self._in_play.clear()
            self._topic = None
        elif author:
            front = self._recent[0] if self._recent else author
            self.bring_forward(author)
            if front is not author and front.name and front.gender and front.gender == author.gender:
                self.bring_forward(Figure(gender=front.gender))  # Until a name comes, "she" could be either.

    def bring_forward(self, figure: Figure, place: int = 0) -> None:
        self._in_play.add(figure)
        if figure not in self._recent[:place]:
            others = [each for each in self._recent[:_MOST_RECENT] if each is not figure]
            self._recent = [*others[:place], figure, *others[place:]]

    def add(self, name: str) -> Figure:
        self._admit(Person(name))
        return self.figures[name]

    def alone(self) -> Figure | None:
        figures = self._in_play - {self.player}
        return next(iter(figures)) if len(figures) == 1 else None

    def has_shown(self, figure: Figure) -> bool:
        return figure in self._recent

    def named_in(self, text: str) -> list[Figure]:
        found = [self._named(each.words) for each in mentions(text, self._han_names) if each.kind == "name"]
        return [figure for figure in found if figure]

    def read(self, narration: str, besides: Figure | None = None) -> Beat:
        """Take in a sentence. `besides` has just spoken, so a tag for the answer is not about them."""
        if _YOU_SAY.match(narration):
            return Beat([self.player or Figure()], [])
        beat, front = Beat([], []), self._recent[:1]
        for mention in mentions(narration, self._han_names):
            figure = self._referent(mention, besides)
            if figure and mention.is_subject:
                beat.subjects.append(figure)
                if mention.kind not in ("crowd", "I"):
                    self._topic = figure
                    self.bring_forward(figure)
            elif figure and figure is not self.player and mention.kind != "crowd":
                stranger = [*self._recent[:1], *beat.others][-1:]
                if (
                    stranger
                    and not stranger[0].name
                    and figure.name
                    and stranger[0] in (*self._in_play, *beat.others)
                    and _IS_CALLED.search(narration, max(0, mention.start - 12), mention.start)
                ):
                    for each in (stranger[0], *beat.subjects[:1]):
                        if not each.name:
                            each.become(figure)
                beat.others.append(figure)
        # A sentence about somebody leaves them in front. One such as "You turn to Petra." puts her there.
        is_about_somebody = any(figure.label for figure in beat.subjects) or _THIRD_PERSON.search(narration)
        for figure in reversed(beat.others):
            if figure.name or figure.gender:
                self.bring_forward(figure, 1 if is_about_somebody else 0)
        if len(beat.subjects) > 1 and beat.subjects[0].label:
            self.bring_forward(beat.subjects[0])
        for earlier, subject in zip(front, beat.subjects, strict=False):
            if subject is not earlier and subject.gender == earlier.gender and _HIM.search(narration):
                self.bring_forward(Figure(gender=subject.gender))  # After "Odo stands behind him", "he" is either.
        return beat

    def _admit(self, person: Person) -> None:
        figure = Figure(person.name, person.gender)
        for name in (person.name, *person.other_names):
            self.figures[name] = figure
            title, rest = split_title(name)
            for word in (title.lower(), *rest.split()):
                self._sharing.setdefault(word, set()).add(figure)

    def _referent(self, mention: Mention, besides: Figure | None) -> Figure | None:
        match mention.kind:
            case "name":
                return self._named(mention.words)
            case "I":
                return self.author or Figure()
            case "he" | "she":
                return self._latest(mention.kind, besides) if mention.is_subject else None
            case "definite":
                return self._described(mention.words)
            case _:
                return _newcomer(mention.words)

    def _named(self, name: str) -> Figure | None:
        if name in self.figures:
            return self.figures[name]
        if name.lower() in ROLES or (name in TITLES and name != "Old"):
            return self._described(name.lower())
        return self._only(name)

    def _latest(self, gender: Gender, besides: Figure | None) -> Figure:
        """Who "he" or "she" is. Where it could be either of two, it is a new figure with no name."""
        fitting = [each for each in self._recent if each.could_be(gender) and each not in (besides, self.player)]
        if not fitting:
            return besides if besides and besides.gender == gender else Figure(gender=gender)
        if self.author in fitting and self.author.gender:
            fitting = [each for each in fitting if each.gender or each in (self._topic, self._recent[0])]
        latest = fitting[0]
        if self._is_in_doubt(latest, [each for each in fitting[1:] if each in self._in_play]):
            return Figure(gender=gender)
        latest.gender = gender
        return latest

    def _is_in_doubt(self, latest: Figure, rivals: list[Figure]) -> bool:
        if latest is self.author:
            return False
        if self._topic is self.player is not None:
            return True  # A reply seldom speaks for the player, but it may.
        if latest is not self._recent[0] and latest.name and any(rival.name for rival in rivals):
            return True
        if latest.gender:
            return False
        if latest is not self._topic:
            return bool(rivals) or latest not in self._in_play
        return any(rival.gender and (rival is self.author or not latest.name) for rival in rivals)

    def _described(self, noun: str) -> Figure:
        for figure in self._recent:
            if figure.noun == noun and (noun in ROLES or figure in self._in_play or not figure.name):
                return figure
        return self._only(noun) or _newcomer(noun)

    def _only(self, word: str) -> Figure | None:
        figures = self._sharing.get(word, ())
        return next(iter(figures)) if len(figures) == 1 else None


def _newcomer(noun: str) -> Figure:
    return Figure(gender=ROLES.get(noun) or STRANGERS.get(noun, ""), noun=noun)
