"""The head of a summary: the main people, and the story's own words on who they are.

Cast: Robin (you), Osric Pell, Button
"Osric Pell, head steward."
"""

import re
from collections.abc import Sequence

from chatcompact.chat import UNNAMED
from chatcompact.memory.chapters import Passage
from chatcompact.memory.lines import join_sentences, quote, tidied
from chatcompact.text.cast import Person
from chatcompact.text.clues import split_title
from chatcompact.text.person_words import HAN_TITLES, SURNAMES
from chatcompact.text.sentences import Sentence, marks_speech, sentences
from chatcompact.text.words import has_han, is_chinese
from chatcompact.tokens import rough_tokens

_MOST_PEOPLE = 12
_LEADS = 6
_MOST_FEATURED = 20  # Further down the cast, a name may be no person's.
_NEARBY_MESSAGES = 4
_BARE_NAME_BYTES = 26
_BEFORE_NAME = (
    "This is ",
    "That's ",
    "That is ",
    "name is ",
    "call me ",
    "called ",
    "named ",
    "叫",
    "叫她",
    "叫他",
    "这是",
)
_AFTER_NAME = tuple(",.，。")
_TURNS_AWAY = re.compile("That|This|There|And ")


def cast_list(people: Sequence[Person], passages: Sequence[Passage], room_tokens: int, recap: str = "") -> str:
    """`people` are the most prominent first. They are introduced while there is room, unless `recap` does it."""
    people = [person for person in people if person.name not in UNNAMED.values()][:_MOST_PEOPLE]
    if not people:
        return ""
    players = {passage.speaker for passage in passages if passage.role == "user"}
    if is_chinese("".join(passage.text for passage in passages[:2])):
        label, joint, you = "人物：", "、", "（你）"
    else:
        label, joint, you = "Cast: ", ", ", " (you)"
    lines = [label + joint.join(person.name + you * (person.name in players) for person in people)]
    for person in people:
        start = max(0, person.first_message - _NEARBY_MESSAGES)
        line = _introduction(person, passages[start : person.first_message + _NEARBY_MESSAGES + 1])
        if line.strip('*"“”') not in recap and line not in lines and rough_tokens(line) <= room_tokens:
            lines.append(line)
            room_tokens -= rough_tokens(line)
    return "\n".join(lines)


def featured(people: Sequence[Person], recap: str) -> list[Person]:
    """The leads, and then those whom a recap speaks of."""

    def is_in_it(person: Person) -> bool:
        return any(name in recap for name in (person.name, *person.other_names))

    listed = [*people[:_LEADS], *filter(is_in_it, people[_LEADS:_MOST_FEATURED])]
    # Part of another's name is counted wherever that is.
    return [each for each in listed if sum(each.name in other.name for other in listed) == 1 or each in people[:_LEADS]]


def _introduction(person: Person, passages: Sequence[Passage]) -> str:
    """The one that the cast knows, or else the sentence that gives their name, and what follows in the same breath."""
    known = person.introduction.strip('"')
    if known and any(known in passage.text for passage in passages):
        return quote(Sentence(known, known != person.introduction, 0, ""), 0, 0).text
    for passage in passages:
        if passage.role == "user" or person.name not in passage.text or not marks_speech(passage.text):
            continue
        found = sentences(passage.text)
        for sentence, following in zip(found, [*found[1:], None], strict=True):
            if _presents(sentence, person):
                text = sentence.text
                if len(text.encode()) < _BARE_NAME_BYTES:
                    if not following or following[1:] != sentence[1:] or _TURNS_AWAY.match(following.text):
                        continue
                    text = join_sentences([tidied(text), following.text])
                return quote(sentence._replace(text=text, speaker=""), 0, 0).text
    return ""


def _presents(sentence: Sentence, person: Person) -> bool:
    before, name, after = sentence.text.partition(person.name)
    if not name or after.endswith(("?", "？")):
        return False
    if before:
        return before.endswith(_BEFORE_NAME) and after.startswith(_AFTER_NAME)
    is_titled = bool(split_title(name)[0]) or name.endswith(tuple(HAN_TITLES))  # "Miss Ott, some tea." only calls her.
    is_full_name = " " in name or (has_han(name) and name[0] in SURNAMES and len(name) > 2)
    return sentence.spoken and is_full_name and not is_titled and after.startswith(_AFTER_NAME)
