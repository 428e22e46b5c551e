"""Weigh each message's clues in turn, to learn who the people are and which names are one person's.

Two names are joined only when that is safe. Left apart, each is still true; joined wrongly, one is false.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

from chatcompact.chat import UNNAMED, Role
from chatcompact.text import clues as clue
from chatcompact.text.clues import Clues, split_title
from chatcompact.text.person_words import (
    GIVEN_NAMES,
    HAN_NARRATORS,
    HAN_TITLES,
    NARRATORS,
    PLACES,
    ROLES,
    STRANGERS,
    SURNAMES,
    TITLES,
    Gender,
)

_MOST_NAMES = 1500
_NEW_FOR_MESSAGES = 8  # A fuller name that comes later than this may be a relative's.
_SETTLED_AT = 128  # Sightings of a name.
_REVIEWED_AT = frozenset({1, 2, 3, 4, 5, 6, 8, 12, 16, 32, 64, _SETTLED_AT})
_EVIDENCE = {
    clue.NAMED: 5,
    clue.SPEAKS: 4,
    clue.BESIDE_SPEECH: 2,
    clue.HE: 2,
    clue.SHE: 2,
    clue.ACTS: 1,
    clue.PROPER: 0.5,
    clue.THING: -2,
}


class Person(NamedTuple):
    name: str
    other_names: tuple[str, ...] = ()  # "Pell" and "the steward", for Osric Pell.
    introduction: str = ""  # The story's own words on who this is.
    first_message: int = 0
    gender: Gender = ""


class Roster:
    def __init__(self) -> None:
        self.clues: list[Clues] = []  # Each message's. Those about its author are under "@" and the author's name.
        self.firsts: list[list[str]] = []  # For each message, the names that no earlier one has.
        self._known: list[dict[str, Person]] = [{}]  # After each message. Most are the same dict as the one before.
        self._sightings: defaultdict[str, list[int]] = defaultdict(list)
        self._evidence: defaultdict[str, list[str]] = defaultdict(list)  # The clues of each of those sightings.
        self._sharing: defaultdict[str, set[str]] = defaultdict(set)  # The names that hold a word.

    def known(self, stop: int) -> Mapping[str, Person]:
        """The people of the first `stop` messages, by each of their names."""
        return self._known[stop]

    def sightings(self, name: str) -> list[int]:
        return self._sightings.get(name, [])

    def prominence(self, person: Person, start: int, stop: int) -> int:
        """How many of these messages name a person, or are theirs."""
        count = 0
        for name in (f"@{person.name}", person.name, *person.other_names):
            sightings = self.sightings(name)
            count += bisect_left(sightings, stop) - bisect_left(sightings, start)
        return count

    def rewind(self, length: int) -> None:
        while len(self.clues) > length:
            self._known.pop()
            self.firsts.pop()
            for name in self.clues.pop():
                self._sightings[name].pop()
                self._evidence[name].pop()

    def learn(self, author: str, role: Role, found: Clues) -> None:
        number, clues = len(self.clues), dict(found)
        manner = clues.pop(clue.AUTHOR)
        clues[f"@{author}"] = manner.rstrip(clue.HE + clue.SHE) if role == "user" else manner
        self.clues.append(clues)
        self._known.append(self._known[-1])
        due = []
        for name, kinds in clues.items():
            sightings = self._sightings[name]
            sightings.append(number)
            self._evidence[name].append(kinds)
            if len(sightings) in _REVIEWED_AT:
                due.append(name)
                for word in _words(name):
                    self._sharing[word].add(name)
        self.firsts.append([name for name in due if len(self._sightings[name]) == 1])
        if due and len(self._known[-1]) < _MOST_NAMES:
            if len(self._sightings[f"@{author}"]) in _REVIEWED_AT or author in due:
                self._review_author(author, role)
            for name in sorted(due, key=len, reverse=True)[:100]:
                if not name.startswith("@"):
                    self._review(name)

    def _review_author(self, author: str, role: Role) -> None:
        known = self._known[-1]
        if author in UNNAMED.values() or role in ("system", "tool") or not author.strip():
            return
        if role == "user" or self._is_character(author):
            if author not in known:
                self._enrol(self._namesake(author) or self._newcomer(author), author)
            elif role != "user" and not known[author].gender:
                self._enrol(known[author], author)  # It may have become clear.
        elif author in known:
            self._known[-1] = {name: person for name, person in known.items() if person.name != author}

    def _is_character(self, card: str) -> bool:
        """Whether a card is somebody in the story, and not its narrator."""
        manner = self._tally(f"@{card}")
        if 2 * manner.count(clue.FIRST_PERSON) > manner.count(clue.NARRATES) + (2 if names_a_narrator(card) else 0):
            return True
        if names_a_narrator(card):
            return False
        if clue.NARRATES not in manner or split_title(card)[0]:
            return True
        own = self._tally(card, *_words(card))
        if card[0] in SURNAMES and clue.ACTS in own:
            return True
        return not {clue.SPEAKS, clue.HE, clue.SHE}.isdisjoint(own)

    def _review(self, name: str) -> None:
        person = self._known[-1].get(name)
        if person:
            self._enrol(person, name)
            return
        if self.sightings(f"@{name}") and names_a_narrator(name):
            return
        is_person = self._is_person(name)
        namesake = self._namesake(name)
        if namesake and (is_person or self._adds_to(namesake, name)):
            self._enrol(namesake, name)
        elif is_person:
            self._enrol(self._newcomer(name), name)
            fuller = [each for each in self._relatives(name) if len(each) > len(name)]
            if len({split_title(each)[1] for each in fuller} - {name}) <= 1:
                for each in fuller:
                    self._review(each)

    def _is_person(self, name: str) -> bool:
        if _is_common_noun(name) or _is_place(name):
            return False
        if split_title(name)[0] not in ("", "Old"):
            return True
        tally = self._tally(name)
        evidence = sum(_EVIDENCE.get(kind, 0) * min(tally.count(kind), 3) for kind in set(tally))
        if not _is_han(name):
            if clue.SPEAKS in tally or clue.NAMED in tally or tally.count(clue.LABELS) > 1:
                return True
            if clue.ACTS not in tally and clue.BESIDE_SPEECH not in tally:
                return False
            fuller = self._tally(*(each for each in self._relatives(name) if name in each and not _is_place(each)))
            evidence += 3 * (clue.CALLED_OUT in fuller) + bool(fuller)
            return clue.PROPER in tally + fuller and evidence >= 3
        if any(name[:size] in self._known[-1] for size in (2, 3)):
            return False  # A name and the first character of its verb.
        if tally in (clue.BESIDE_SPEECH, clue.SPEAKS) or tally.rstrip(clue.HE + clue.SHE) == clue.ACTS:
            return False  # One such sighting does not show where a name ends.
        if name[0] in SURNAMES + "老小阿" and len(name) < 4:
            given = sum(character in GIVEN_NAMES for character in name[1:])
            evidence += 2 + 2 * given + 2 * (clue.BESIDE_SPEECH in tally)
            if len(name) == 3:
                evidence += 2 if tally.count(clue.ACTS) > 1 else 1
        return evidence >= 8

    def _namesake(self, name: str) -> Person | None:
        """The one known person whom this name could also be."""
        known = self._known[-1]
        people = {known[each] for each in self._relatives(name) if each in known}
        fitting = [person for person in people if self._could_be(person, name)]
        if len(people) > 1 and " " in name and not split_title(name)[0]:
            fitting = [person for person in fitting if _words(person.name)[0] == _words(name)[0]]  # One of a family.
        return fitting[0] if len(fitting) == 1 else None

    def _could_be(self, person: Person, name: str) -> bool:
        if _is_han(name):
            return name not in HAN_TITLES and (person.name.endswith(name) or name.endswith(person.name))
        names = (person.name, *person.other_names)
        title, words, theirs = split_title(name)[0], _words(name), _words(max(names, key=_fullness))
        if {TITLES.get(title), person.gender} == {"he", "she"} or _is_place(name):
            return False
        if not (set(words) <= set(theirs) or set(theirs) <= set(words)):
            return False
        if len(words) > len(theirs) + 1 and not self._is_new(person):
            return False  # "Matt Scarlet Witch" is a name run together with the next.
        if (words[0] == theirs[0] and (len(words) > 1 or not title)) or (not title and len(words) == 1):
            return True
        if len(words) == 1 and (title in ("Miss", "Ms") or not TITLES[title] or words[0] in names):
            return True
        # A family shares its surname, so "Mrs. Pell" or "Anton Pell" is our Pell only if the two names came together.
        return self._is_new(person) and not self.sightings(f"@{person.name}")

    def _is_new(self, person: Person) -> bool:
        return len(self.clues) - person.first_message <= _NEW_FOR_MESSAGES

    def _adds_to(self, person: Person, name: str) -> bool:
        """Whether a name that has done nothing yet is worth knowing a person by."""
        if _is_han(name):
            return len(name) < len(person.name) or (len(name) == 3 and name[0] in SURNAMES)
        is_surname = _words(name) == _words(person.name)[1:]
        tally = self._tally(name)
        return len(tally) > tally.count(clue.PROPER) if is_surname else clue.PROPER in tally

    def _newcomer(self, name: str) -> Person:
        tally = self._tally(name)
        is_epithet = 2 * tally.count(clue.EPITHET) > tally.count(clue.PROPER) and not split_title(name)[0]
        return Person(f"The {name}" if is_epithet else name, first_message=len(self.clues) - 1)

    def _enrol(self, person: Person, name: str) -> None:
        names = list(dict.fromkeys([person.name, *person.other_names, name]))
        best = max(names, key=lambda each: (self._is_given_as_label(each), *_fullness(each)))
        others = tuple(each for each in names if each != best)
        person = person._replace(name=best, other_names=others, gender=self._gender(*names))
        if self._known[-1].get(name) != person:
            self._known[-1] = self._known[-1] | dict.fromkeys(names, person)

    def _is_given_as_label(self, name: str) -> bool:
        return bool(self.sightings(f"@{name}")) or clue.LABELS in self._tally(name)

    def _gender(self, *names: str) -> Gender:
        for name in names:
            title = split_title(name)[0] or name
            if gender := TITLES.get(title) or HAN_TITLES.get(title):
                return gender
        tally = self._tally(*names, f"@{names[0]}")
        votes = {"he": tally.count(clue.HE), "she": tally.count(clue.SHE), "": 0}
        for character in names[0][1:]:
            votes[GIVEN_NAMES.get(character, "")] += 2
        if votes["he"] > 1.5 * votes["she"]:
            return "he"
        return "she" if votes["she"] > 1.5 * votes["he"] else ""

    def _relatives(self, name: str) -> list[str]:
        """The other names seen so far that share a word with it."""
        names: set[str] = set()
        for word in _words(name):
            names.update(self._sharing.get(word, ()))
        names.discard(name)
        return sorted([each.lstrip("@") for each in names if self._sightings[each]])

    def _tally(self, *names: str) -> str:
        """The clues to some names, a letter each."""
        clues = ""
        for name in set(names):
            clues += "".join(self._evidence.get(name, ())[:_SETTLED_AT])
        return clues


@lru_cache(maxsize=20_000)
def _words(name: str) -> list[str]:
    """Without any title. Of a Chinese name it is the given name, by which the person may also go."""
    name = name.lstrip("@")
    if _is_han(name):
        return [name[-2:]]
    return split_title(name)[1].split() if name else []


def _fullness(name: str) -> tuple[int, bool]:
    """ "Osric Pell" is better than "Mr. Osric Pell", and that than "Mr. Pell", and that than "Pell"."""
    if _is_han(name):
        return min(3, len(name)), False
    words = min(2, len(_words(name)))
    return words, bool(split_title(name)[0]) == (words == 1)


def _is_han(name: str) -> bool:
    return name >= "\u3040"


def _is_common_noun(name: str) -> bool:
    """ "the Captain" may be somebody whom we know by name."""
    noun = name.lower()
    return noun in STRANGERS or noun in ROLES or name in TITLES or name.lstrip("老小") in HAN_TITLES


def _is_place(name: str) -> bool:
    return " " in name and not split_title(name)[0] and name.rpartition(" ")[2].lower() in PLACES


@lru_cache(maxsize=256)
def names_a_narrator(card: str) -> bool:
    words = card.lower().split()
    if "the" in words[1:]:
        words = words[: words.index("the", 1)]  # Seraphina the Guardian is somebody.
    return not NARRATORS.isdisjoint(words) or _is_place(card) or any(word in card for word in HAN_NARRATORS.split())
