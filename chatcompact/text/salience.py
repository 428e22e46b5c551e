"""How likely a sentence is to hold a fact that the story will need again, as log-odds, from its own wording."""

import re
from functools import cache, lru_cache
from math import fsum, log

from chatcompact.text.lexicon import WORD_CLASSES
from chatcompact.text.sentences import Sentence
from chatcompact.text.words import stem, words

_NAME = re.compile(r" (?<=[a-z,] )[A-Z][A-Za-z]")
_FIRST_PERSON = frozenset({"i", "my", "we"})
_TITLE = re.compile('["“《‘](?<=[ \\w].)')
_POINTS_BACK = ("That", "It ", "It'", "This ", "They")
_MOST_FOR_WORDING = 2.5


def weight_of(sentence: Sentence) -> float:
    text = sentence.text
    found = set(words(text))
    tokens = len(text) * 1.2 if text[-1] >= "\u3000" or text[0] >= "\u3400" else len(text) / 4
    wording = _wording(text, found)
    return (
        (wording if wording < _MOST_FOR_WORDING else _MOST_FOR_WORDING)
        + 0.8 * log(tokens + 1)
        + (1.9 if "我" in text or not _FIRST_PERSON.isdisjoint(found) else 1.6 if sentence.spoken else 0)
        + (0.6 if _TITLE.search(text) else 0)
        - (1.0 if text[-1] in "?？" else 0)
        - (0.4 if text.startswith(_POINTS_BACK) else 0)
    )


def wording_weight(text: str) -> float:
    return _wording(text, set(words(text)))


def _wording(text: str, found: set[str]) -> float:
    weight = fsum(map(_word_weight, found))
    if names := _NAME.findall(text):
        weight += 0.7 if len(names) == 1 else 1.4
    if not text.isascii():
        pattern, weights = _chinese()
        weight += fsum(map(weights.__getitem__, set(pattern.findall(text))))
    return weight


@lru_cache(maxsize=100_000)
def _word_weight(word: str) -> float:
    if word[0].isdigit():
        return 0.7
    weights = _english()
    if word in weights:
        return weights[word]
    root = stem(word)
    past = 0.25 if root and word.endswith("ed") else 0
    return weights.get(root, 0) + past


@cache
def _english() -> dict[str, float]:
    return {stem(word) or word: each.weight for each in WORD_CLASSES for word in each.english.split()}


@cache
def _chinese() -> tuple[re.Pattern[str], dict[str, float]]:
    weights = {word: each.weight for each in WORD_CLASSES for word in each.chinese.split()}
    # Alternatives that all start with a plain character let the engine skip the characters that start none.
    return re.compile("|".join(sorted(weights, key=len, reverse=True))), weights
