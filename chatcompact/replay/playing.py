"""Play a chat under every policy and bill each one. Nothing is sent, and nothing is added to the lifetime counters."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from chatcompact.compactor import Compactor
from chatcompact.replay.bills import Bill, Service, Totals, bill, combined
from chatcompact.replay.policies import OURS, POLICIES, Policy
from chatcompact.replay.script import Script, Turn

SWEEP_BUDGETS_TOKENS = (2048, 4096, 8192, 16384, 32768, 65536)


@dataclass(frozen=True, kw_only=True)
class Replay:
    budget_tokens: int
    messages: int
    preamble_tokens: int
    turns: list[Turn]
    left_out: list[Turn]  # From every policy's bill, since their newest message is over the budget.
    bills: dict[Policy, Bill]

    @property
    def requests(self) -> int:
        return sum(turn.requests for turn in self.turns)


def replay(
    script: Script, compactor: Compactor, chat: Service, summarizer: Service, policies: Iterable[Policy] = POLICIES
) -> Replay:
    """The compactor must have been made with `dry_run`, or its model would be asked."""
    played = script.within(compactor.budget_tokens)
    left_out = [turn for turn in script.turns if turn.needed_tokens > compactor.budget_tokens]
    return Replay(
        budget_tokens=compactor.budget_tokens,
        messages=len(script.chat),
        preamble_tokens=script.preamble_tokens,
        turns=played.turns,
        left_out=left_out,
        bills={
            policy: bill(
                played,
                [*policy.steps(played, compactor)],
                chat,
                summarizer,
                recalls=policy is OURS and compactor.settings.recall,
            )
            for policy in policies
        },
    )


def totals_of(replays: Sequence[Replay]) -> dict[Policy, Totals]:
    return {policy: combined([each.bills[policy].totals for each in replays]) for policy in POLICIES}
