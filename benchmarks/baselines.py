"""The usual ways to handle a long chat. Each takes the messages so far and gives the prompt."""

import math
from collections import Counter
from collections.abc import Callable
from functools import cache

from chats import History
from facts import terms, tokens

HITS_SHARE = 3 / 4
K1, B = 1.5, 0.75
KEPT_MESSAGES = 5
SUMMARIZE = (
    "Write the story so far in about 300 words (500 characters if it is in Chinese), in its own language, from the "
    "summary and the messages below. Keep the names, facts and promises that will matter later. Write nothing else."
)


def size(message: dict[str, str]) -> int:
    return tokens(message["content"]) + 4


def window(history: History, budget_tokens: int) -> History:
    """The newest messages that fit."""
    start, room = len(history) - 1, budget_tokens - size(history[-1])
    while start and size(history[start - 1]) <= room:
        start -= 1
        room -= size(history[start])
    return history[start:]


def rolling_summary(history: History, budget_tokens: int, ask: Callable[[str], str]) -> History:
    """Whenever the budget is full, a model rewrites one summary to take in all but the newest messages."""
    prompt: History = []
    for message in history:
        prompt.append(message)
        if sum(map(size, prompt)) > budget_tokens:
            older = "\n\n".join(f"{each['role']}: {each['content']}" for each in prompt[:-KEPT_MESSAGES])
            prompt[:-KEPT_MESSAGES] = [{"role": "system", "content": ask(f"{SUMMARIZE}\n\n{older}")}]
    return prompt


def bm25(history: History, budget_tokens: int) -> History:
    """The older messages that best match the newest, in order, in 3/4 of the budget. A window takes the rest."""
    tail = window(history, budget_tokens - int(budget_tokens * HITS_SHARE))
    older, room = history[: -len(tail)], budget_tokens - sum(map(size, tail))
    hits = set()
    for index in _ranked(older, history[-1]["content"]):
        if size(older[index]) <= room:
            hits.add(index)
            room -= size(older[index])
    rest = [index for index in range(len(history)) if index not in hits]
    tail = window([history[index] for index in rest], room + sum(map(size, tail)))
    return [history[index] for index in sorted([*hits, *rest[-len(tail) :]])]


def _ranked(history: History, query: str) -> list[int]:
    """The messages that share a term with the query, best first."""
    bags = [_bag(message["content"]) for message in history]
    wanted = set(terms(query))
    matches = {index: shared for index, bag in enumerate(bags) if (shared := sorted(wanted & bag.keys()))}
    spread = Counter(term for shared in matches.values() for term in shared)
    rarity = {term: math.log(1 + (len(bags) - count + 0.5) / (count + 0.5)) for term, count in spread.items()}
    total_terms = sum(map(Counter.total, bags))

    def score(index: int) -> float:
        bag = bags[index]
        damping = K1 * (1 - B + B * bag.total() * len(bags) / total_terms)
        return sum(rarity[term] * bag[term] / (bag[term] + damping) for term in matches[index])

    return sorted(matches, key=score, reverse=True)


@cache
def _bag(text: str) -> Counter[str]:
    return Counter(terms(text))
