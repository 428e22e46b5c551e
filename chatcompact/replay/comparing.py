"""What a replay means: where compacting breaks even, and which budget is best."""

from collections.abc import Mapping, Sequence
from decimal import Decimal
from itertools import accumulate
from typing import NamedTuple

from chatcompact.replay.bills import Bill, Totals, combined
from chatcompact.replay.playing import Replay
from chatcompact.replay.policies import EVERYTHING, OURS, Policy

SWEEP_BUDGETS_TOKENS = (2048, 4096, 8192, 16384, 32768, 65536)
NEAR_CHEAPEST = Decimal("1.25")  # What remembering more may cost.

_MOST_FOLDS_A_TURN = 0.25  # With more, the budget holds little but the last few messages.
_FOLDS_TO_PROJECT = 3
_FURTHEST_PROJECTION = 20  # Times the chat's length.

Sweep = Mapping[int, Totals]  # Our totals, by rising budget.


class BreakEven(NamedTuple):
    message: int
    projected: bool = False  # It lies past the chat's end.


def break_even(replay: Replay, rival: Policy) -> BreakEven | None:
    """The message from which our running total stays below the rival's."""
    ours, theirs = turn_costs(replay.bills[OURS]), turn_costs(replay.bills[rival])
    if not ours or not theirs:
        return None
    savings = list(accumulate(their - our for our, their in zip(ours, theirs, strict=True)))
    if savings[-1] > 0:
        behind = max((index for index, saved in enumerate(savings) if saved <= 0), default=-1)
        return BreakEven(replay.turns[behind + 1].position)
    return _projected(replay, ours, theirs) if rival is EVERYTHING else None


def turn_costs(bill: Bill) -> list[Decimal]:
    """Empty if a price is unknown."""
    if bill.totals.charge.total_usd is None:
        return []
    return [charge.total_usd or Decimal(0) for charge in bill.charges]


def outgrown_at(replay: Replay, context_tokens: int | None) -> int | None:
    """The first message for which the whole chat no longer fits the model's context."""
    for turn, tokens in zip(replay.turns, replay.bills[EVERYTHING].prompt_tokens, strict=True):
        if context_tokens and tokens > context_tokens:
            return turn.position
    return None


def is_cramped(ours: Totals) -> bool:
    return ours.charge.folds > max(1, _MOST_FOLDS_A_TURN * ours.turns)


def joint_sweep(sweeps: Sequence[Sweep]) -> Sweep:
    """The totals of all the chats, at each budget up to the first that holds every one of them."""
    joint = {}
    for budget in sweeps[0]:
        joint[budget] = combined([sweep[budget] for sweep in sweeps])
        if not joint[budget].charge.folds:
            break
    return joint


def best_budget(sweep: Sweep) -> int:
    """The largest, which remembers most, of those near the cheapest. A cramped one is not cheap at any price."""
    roomy = {budget: totals for budget, totals in sweep.items() if not is_cramped(totals)}
    if not roomy:
        return max(sweep)
    costs = {budget: totals.with_model_usd or Decimal(0) for budget, totals in roomy.items()}
    if not all(costs.values()):
        costs = {budget: Decimal(totals.charge.uncached_tokens) for budget, totals in roomy.items()}
    return max(budget for budget, cost in costs.items() if cost <= NEAR_CHEAPEST * min(costs.values()))


def _projected(replay: Replay, our_costs: list[Decimal], their_costs: list[Decimal]) -> BreakEven | None:
    """Play on at the same pace: our cost a turn stays level, while sending everything costs more with each turn."""
    from statistics import fmean, linear_regression

    folds = [index for index, charge in enumerate(replay.bills[OURS].charges) if charge.folds]
    if len(folds) < _FOLDS_TO_PROJECT:
        return None
    ours, theirs = list(map(float, our_costs)), list(map(float, their_costs))
    level = fmean(ours[folds[0] : folds[-1]])  # Whole cycles, each with one fold.
    slope, intercept = linear_regression(range(len(theirs)), theirs)
    saved = sum(theirs) - sum(ours)
    for turn in range(len(ours), _FURTHEST_PROJECTION * len(ours)):
        saved += intercept + slope * turn - level
        if saved > 0:
            last = replay.turns[-1].position
            message = last * (turn + 1) // len(ours)
            return BreakEven(max(last + 1, round(message, 2 - len(str(message)))), projected=True)
    return None
