"""Fit the weights in chatcompact/text/salience.py by logistic regression, and print them as its table.

usage: python benchmarks/train_salience.py [CHAT.jsonl...]   (needs numpy)

A sentence is a positive example if a question in CHAT.questions.json, which is model-labelled, quotes it. The shipped
weights come from the 12 stories that TRAINING lists. The share of facts that is printed for each story comes from
weights that were fitted without it.
"""

import json
import re
import sys
from difflib import SequenceMatcher
from pathlib import Path
from typing import NamedTuple

import numpy as np

from chatcompact import read_chat
from chatcompact.memory.chapters import Chapters, Passage
from chatcompact.text.markup import story_of
from chatcompact.text.salience import SLIGHT, TRAINED_WEIGHTS, Scorer
from chatcompact.text.sentences import Sentence, sentences

ROOT = Path(__file__).parent.parent
TRAINING = [
    *(f"benchmarks/stories/en-{name}.jsonl" for name in ("academy", "bakery", "noir", "ranch", "station")),
    *(f"benchmarks/stories/zh-{name}.jsonl" for name in ("campus", "island", "sect", "starship", "teahouse")),
    "sample_chats/en-caravan.jsonl",
    "sample_chats/zh-escort.jsonl",
]
KEPT_SHARE = 0.08  # Of a story's bytes, for the figure that is printed.
PROBE = 2**-10  # A weight so small that no sum reaches the scorer's ceiling.
NEWTON_STEPS = 12


class Examples(NamedTuple):
    features: np.ndarray  # A row for each sentence, and a column for each weight.
    is_fact: np.ndarray
    sizes: np.ndarray


def examples(path: Path) -> Examples:
    story = Chapters()
    for message in read_chat(path):
        story.append(Passage(message.speaker, message.role, story_of(message.text).text))
    messages = [sentences(passage.text) for passage in story.passages]
    chapters = [messages[chapter.start : chapter.stop] for chapter in story.between(0, len(messages))]

    def weights_with(probed: dict[str, float]) -> np.ndarray:
        scorer = Scorer(probed)
        return np.array([weight for chapter in chapters for message in scorer.weigh(chapter) for weight in message])

    # The score is linear, so the product's own scorer gives each feature when that feature alone has a weight.
    features = np.column_stack([weights_with({name: PROBE}) / PROBE for name in TRAINED_WEIGHTS])
    facts = quoted(path, messages)
    is_fact = np.array([(number, each) in facts for number, message in enumerate(messages) for each in message])
    sizes = np.array([len(each.text.encode()) for message in messages for each in message])
    weighed = weights_with({}) != SLIGHT
    return Examples(features[weighed], is_fact[weighed], sizes[weighed])


def quoted(path: Path, messages: list[list[Sentence]]) -> set[tuple[int, Sentence]]:
    """For each question, the sentence of its evidence that holds its answer and most of its quotation."""
    found = set()
    for question in json.loads(path.with_suffix(".questions.json").read_text("utf-8")):
        candidates = [(number, each) for number in question["evidence"] for each in messages[number]]
        fits = [fit_to(question, each.text) for _, each in candidates]
        if fits:
            found.add(candidates[fits.index(max(fits))])
    return found


def fit_to(question: dict, text: str) -> int:
    shared = SequenceMatcher(None, bare(text), bare(question["quote"]), autojunk=False).find_longest_match().size
    return shared * (10 if bare(question["answer"]) in bare(text) else 1)


def bare(text: str) -> str:
    return re.sub(r"\W+", "", text.lower())


def fitted(stories: list[Examples]) -> np.ndarray:
    features = np.vstack([story.features for story in stories])
    is_fact = np.concatenate([story.is_fact for story in stories])
    penalty = np.array([0.01 if name == "base" else 1.0 for name in TRAINED_WEIGHTS])
    weights = np.zeros(len(penalty))
    for _ in range(NEWTON_STEPS):
        chance = 1 / (1 + np.exp(-features @ weights))
        slope = features.T @ (chance - is_fact) + penalty * weights
        curvature = (features.T * (chance * (1 - chance))) @ features + np.diag(penalty)
        weights -= np.linalg.solve(curvature, slope)
    return weights


def facts_kept(story: Examples, weights: np.ndarray) -> float:
    order = np.argsort(np.log(story.sizes + 12) - story.features @ weights)
    kept = order[np.cumsum(story.sizes[order]) <= KEPT_SHARE * story.sizes.sum()]
    return story.is_fact[kept].sum() / story.is_fact.sum()


def main(paths: list[Path]) -> None:
    stories = [examples(path) for path in paths]
    shares = []
    for path, story in zip(paths, stories, strict=True):
        shares.append(facts_kept(story, fitted([other for other in stories if other is not story])))
        print(f"{path.stem}: {shares[-1]:.0%}", file=sys.stderr)
    print(f"facts in the best {KEPT_SHARE:.0%} of an unseen story: {np.mean(shares):.1%}", file=sys.stderr)
    print("TRAINED_WEIGHTS = {")
    for name, weight in zip(TRAINED_WEIGHTS, fitted(stories), strict=True):
        print(f'    "{name}": {weight:.2f},')
    print("}")


if __name__ == "__main__":
    main([Path(name) for name in sys.argv[1:]] or [ROOT / name for name in TRAINING])
