"""How likely a sentence is to hold a fact that the story will need again, as log-odds, from its own wording."""

import re
from functools import cache
from math import fsum, log

from chatcompact.language.lexicon import WORD_CLASSES
from chatcompact.language.sentences import Sentence
from chatcompact.language.words import stem, words

_NAME = re.compile(r"(?<=[a-z,] )[A-Z][A-Za-z]")
_FIRST_PERSON = re.compile(r"\b(?:I|[Mm]y|[Ww]e)\b|我")
_TITLE = re.compile('[ \\w]["“《‘]')
_POINTS_BACK = re.compile(r"(?:That|It|This|They)\b")
_MOST_FOR_WORDING = 2.5


def weight_of(sentence: Sentence) -> float:
    text = sentence.text
    tokens = len(text) * 1.2 if text[-1] >= "\u3000" or text[0] >= "\u3400" else len(text) / 4
    return (
        min(_MOST_FOR_WORDING, wording_weight(text))
        + 0.8 * log(tokens + 1)
        + (1.9 if _FIRST_PERSON.search(text) else 1.6 if sentence.spoken else 0)
        + (0.6 if _TITLE.search(text) else 0)
        - (1.0 if text[-1] in "?？" else 0)
        - (0.4 if _POINTS_BACK.match(text) else 0)
    )


def wording_weight(text: str) -> float:
    weight = fsum(map(_word_weight, set(words(text)))) + 0.7 * min(2, len(_NAME.findall(text)))
    if not text.isascii():
        pattern, weights = _chinese()
        weight += fsum(map(weights.__getitem__, set(pattern.findall(text))))
    return weight


@cache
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
    longer = sorted((word for word in weights if len(word) > 1), key=len, reverse=True)
    return re.compile("|".join(longer) + f"|[{''.join(word for word in weights if len(word) == 1)}]"), weights
