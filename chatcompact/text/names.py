"""Find the people, places and named things that set each chapter apart, with no dictionary or model.

People come from the cast. Any other name is capitalised in mid-sentence and seldom otherwise or, in Chinese, is a
title in brackets or ends as a place's name does. What might be an ordinary word is left out.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence

from chatcompact.text.clues import LOWER, NAME, split_title, without_opener
from chatcompact.text.patterns import regex
from chatcompact.text.person_words import PLACES, ROLES, STRANGERS, TITLES
from chatcompact.text.roster import Person
from chatcompact.text.words import SMALL_CHARACTERS, has_han

_MOST_NAMES = 5
_MOST_SPREAD = 0.6  # Of the chapters. A name in more of them would call up an entry on most turns.
_NOTED_WEIGHT = 4
_SAMPLE_CHARACTERS = 500_000  # Enough to tell which words are everyday ones.
_MOST_CAPITALS = 0.2  # For each word in lower case. With more, every noun has one, as in German.
_NEARBY_CHARACTERS = 60_000
_LEAST_COHESION = 0.6  # How often 青石 must come as 青石镇, for that to be one word.

_CAPITALISED = regex(NAME)
_MID_SENTENCE = regex(rf" (?<=[{LOWER},] )({NAME})")
_LOWER_CASE = regex(rf" ([{LOWER}]+)")
_CAPITALISED_ANYWAY = {*PLACES, *ROLES, *STRANGERS, *map(str.lower, TITLES)}.union(
    """monday tuesday wednesday thursday friday saturday sunday
    january february march april may june july august september october november december spring summer autumn
    winter christmas north south east west mama papa english french german spanish italian latin chinese
    japanese american""".split()
)

_GRAMMAR = (
    SMALL_CHARACTERS
    + "一两几每各整半满全不没沒有个個座条家间片"
    + "说說来來去到得过過给給要会能可上下里裡从從对對让再才只已些什怎进出回往离叫连"
)
# Endings such as 馆 and 院 make everyday words too, as in 图书馆, so with those it takes a longer word to be a name.
_HAN_NAME = (
    "(?<![^{grammar}\\W])(?:{han}州|{han}{{2,3}}?[山岭峰谷崖坡河江湖岛滩湾港县城镇村庄寨渡桥寺庙观宫阁楼宗堂街巷社号]"
    "|{han}{{2}}(?:镖局|客栈|茶楼|茶馆|酒馆|书院|学院|医院|大学|中学|集团|戏院|当铺|帝国|王国))"
).format(grammar=_GRAMMAR, han=f"[^\x00-\u33ff\uff00-\uffef{_GRAMMAR}]")
_HAN_TITLE = r"《(\w{2,10})》"


def distinctive_names(
    stories: Sequence[str], notes: Sequence[str], cast: Sequence[Person], authors: set[str]
) -> list[list[str]]:
    """For each chapter, best first. A name stands for the chapter that brings it in, and the two that use it most."""
    keys = _keys("\n".join(stories), cast, authors)
    uses = _uses(stories, keys)
    worths: list[dict[tuple[str, ...], float]] = [{} for _ in notes]
    for names, counts in uses.items():
        if len(counts) > max(2, _MOST_SPREAD * len(notes)):
            continue
        for number in {min(counts), *dict(counts.most_common(2))}:
            is_noted = any(name in notes[number] for name in names)
            worths[number][names] = counts[number] / len(counts) ** 0.5 * (_NOTED_WEIGHT if is_noted else 1)
    found = []
    for worth in worths:
        best = sorted(worth, key=worth.__getitem__, reverse=True)[:_MOST_NAMES]
        found.append([name for names in best for name in names])
    for names, counts in sorted(uses.items(), key=lambda use: len(use[1])):
        for number in counts:
            found[number] = found[number] or list(names)  # With no name of its own, the rarest that it has.
    return found


def _keys(text: str, cast: Sequence[Person], authors: set[str]) -> dict[str, tuple[str, ...]]:
    """For each name as it is written, all the words that call it up. An author is named on every turn, so has none."""
    lower_case = Counter(_LOWER_CASE.findall(text, 0, _SAMPLE_CHARACTERS))
    things = _cased_names(text, lower_case) + _han_names(text)
    keys: dict[str, tuple[str, ...]] = {name: (name,) for name in things}
    for person in cast:
        names = [name for name in (person.name, *person.other_names) if not name.startswith("the ")]
        shortest = () if authors.intersection(names) else _shortest(names, lower_case)
        keys.update(dict.fromkeys(names, shortest))
    return {name: words for name, words in keys.items() if words and name not in authors}


def _shortest(names: list[str], lower_case: Counter[str]) -> tuple[str, ...]:
    """ "Pell" calls up whatever "Mr. Pell" would. "Mr. Finch" keeps his title where there are finches."""
    plain = {name if name >= "\u3040" else split_title(name)[1] for name in names}
    plain = {name for name in plain if not lower_case[name.lower()] and name.lower() not in _CAPITALISED_ANYWAY}
    names = sorted(plain or names)
    return tuple(name for name in names if not any(other != name and _holds(name, other) for other in names))


def _holds(name: str, part: str) -> bool:
    return part in (name if name >= "\u3040" else name.split())


def _uses(stories: Sequence[str], keys: dict[str, tuple[str, ...]]) -> dict[tuple[str, ...], Counter[int]]:
    """How often each chapter uses each name."""
    uncased = sorted((name for name in keys if not _CAPITALISED.fullmatch(name)), key=len, reverse=True)
    any_uncased = regex("|".join(map(re.escape, uncased)))
    uses: defaultdict[tuple[str, ...], Counter[int]] = defaultdict(Counter)
    for number, text in enumerate(stories):
        found = _CAPITALISED.findall(text)
        if uncased:
            found += any_uncased.findall(text)
        for name, count in Counter(found).items():
            names = keys.get(name) or keys.get(without_opener(name))
            if names:
                uses[names][number] += count
    return uses


def _cased_names(text: str, lower_case: Counter[str]) -> list[str]:
    if len(_MID_SENTENCE.findall(text, 0, _SAMPLE_CHARACTERS)) > _MOST_CAPITALS * lower_case.total() + 10:
        return []
    names = []
    for words, count in Counter(_MID_SENTENCE.findall(text)).items():
        name = without_opener(words)
        word = name.lower()
        is_ordinary = not _CAPITALISED_ANYWAY.isdisjoint([word, word.removesuffix("s")])
        is_ordinary = is_ordinary or 10 * (lower_case[word] + lower_case[word.removesuffix("s")]) > count
        if len(name) > 2 and not is_ordinary:
            names.append(name)
    return names


def _han_names(text: str) -> list[str]:
    if not has_han(text):
        return []
    names = re.findall(_HAN_TITLE, text)
    for name in dict.fromkeys(re.findall(_HAN_NAME, text)):
        start = text.find(name)
        nearby = text[max(0, start - _NEARBY_CHARACTERS) : start + _NEARBY_CHARACTERS]
        count = nearby.count(name)
        if count > 1 and count >= _LEAST_COHESION * nearby.count(name[:2]):
            names.append(name)
    return names
