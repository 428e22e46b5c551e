"""How much each way of handling a long chat remembers, and what its input costs.

Facts kept are scored as facts.py describes, for each chat that has CHAT.questions.json beside it. The bill is for one
request before each reply, in cl100k_base tokens at deepseek-flash's off-peak prices. There is no character card, the
cache never expires, and replies are left out, since every policy pays the same for them. Memory's share of the budget
is taken over the requests from the first fold on.
"""

import argparse
import math
import sys
import tempfile
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from statistics import mean

from baselines import bm25, size, window
from bills import bill
from chats import History, read_history
from facts import facts_kept, tokens
from harness import print_table

from chatcompact import Chat, Compactor, read_chat

HIT_USD_PER_MILLION = 0.003
MISS_USD_PER_MILLION = 0.15
HEADER = ["Policy", "Standing", "With recall", "Bill, deepseek rule", "Bill, prefix rule", "Memory: least / mean"]

Policy = Callable[[int, str | None], tuple[History, int]]  # (messages, the user's next) -> (prompt, memory's tokens)


@dataclass(frozen=True)
class Score:
    """One policy's figures, over as many chats as have been added."""

    standing: list[float] = field(default_factory=list)
    recalled: list[float] = field(default_factory=list)
    usd: Counter[str] = field(default_factory=Counter)
    memory_shares: list[float] = field(default_factory=list)

    def __add__(self, other: "Score") -> "Score":
        return Score(*(mine + theirs for mine, theirs in zip(vars(self).values(), vars(other).values(), strict=True)))

    def cells(self) -> list[str]:
        shares = self.memory_shares
        return [
            *(f"{mean(kept):.1%}" if kept else "" for kept in (self.standing, self.recalled)),
            *(f"${self.usd[rule]:.4f}" for rule in ("deepseek", "prefix")),
            f"{min(shares):.0%} / {mean(shares):.0%}" if shares else "",
        ]


def plain(choose: Callable[[History], History], history: History) -> Policy:
    return lambda length, text: (choose(history[:length] + ([{"role": "user", "content": text}] if text else [])), 0)


def ours(compactor: Compactor, chat: Chat) -> Policy:
    def policy(length: int, text: str | None) -> tuple[History, int]:
        prompt = compactor.compact(chat[:length], next_message=text)
        return prompt.messages, prompt.memory_tokens

    return policy


def policies(path: Path, budget: int, compactors: dict[str, Compactor]) -> Iterator[tuple[str, Policy, float]]:
    """Each one's name, and the most tokens that it may send."""
    history = read_history(path)
    yield "Send everything", plain(list, history), math.inf
    yield "Sliding window", plain(partial(window, budget_tokens=budget), history), budget
    yield "BM25, then a window", plain(partial(bm25, budget_tokens=budget), history), budget
    for name, compactor in compactors.items():
        yield name, ours(compactor, read_chat(path)), budget


def score(path: Path, budget: int, policy: Policy, limit_tokens: float) -> Score:
    history = read_history(path)
    memory_shares = []

    def prompt_for(length: int, text: str | None) -> History:
        prompt, memory_tokens = policy(length, text)
        if sum(map(size, prompt)) > limit_tokens:
            sys.exit(f"{path}: the prompt for {length} messages is over the budget")
        if (text or history[length - 1]["content"]).strip() not in prompt[-1]["content"]:
            sys.exit(f"{path}: the prompt for {length} messages does not end with the newest")
        if memory_tokens:
            memory_shares.append(memory_tokens / budget)
        return prompt

    turns = (
        (prompt_for(length, None), reply["content"])
        for length, reply in enumerate(history)
        if length and reply["role"] == "assistant"
    )
    usd = {
        rule: (usage.read * HIT_USD_PER_MILLION + (usage.sent - usage.read) * MISS_USD_PER_MILLION) / 1e6
        for rule, usage in bill(turns, tokens).items()
    }
    billed = Score(usd=Counter(usd), memory_shares=memory_shares.copy())
    if not path.with_suffix(".questions.json").exists():
        return billed
    return billed + Score(*facts_kept(path, budget, prompt_for))


def print_scores(title: str, scores: dict[str, Score]) -> None:
    questions = len(next(iter(scores.values())).standing)
    title += f", {questions} questions" if questions else ""
    print_table(title, HEADER, ([name, *each.cells()] for name, each in scores.items()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("budget", type=int)
    parser.add_argument("chats", type=Path, nargs="+")
    parser.add_argument("--embedding-model", metavar="NAME", help="add a row that recalls by meaning too")
    options = parser.parse_args()
    budget = options.budget
    totals: dict[str, Score] = defaultdict(Score)
    with tempfile.TemporaryDirectory() as cache:
        make = partial(Compactor, budget=budget, tokenizer="cl100k_base", cache=cache)
        compactors = {"chatcompact, no recall": make(recall=False), "chatcompact": make()}
        if options.embedding_model:
            compactors["chatcompact, with embeddings"] = make(embedding_model=options.embedding_model)
        for path in options.chats:
            scores = {name: score(path, budget, *policy) for name, *policy in policies(path, budget, compactors)}
            print_scores(f"{path.stem} at {budget}", scores)
            for name, each in scores.items():
                totals[name] += each
    if len(options.chats) > 1:
        print_scores(f"All {len(options.chats)} chats at {budget}", totals)


if __name__ == "__main__":
    main()
