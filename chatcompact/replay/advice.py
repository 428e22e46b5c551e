"""What a replay means: where compacting breaks even, which budget is best, and one sentence on what to do."""

from collections.abc import Sequence
from decimal import Decimal
from itertools import accumulate
from statistics import fmean, linear_regression
from typing import NamedTuple

from chatcompact.replay.bills import Bill, Totals, combined
from chatcompact.replay.playing import Replay, totals_of
from chatcompact.replay.policies import EVERYTHING, OURS, WINDOW, Policy

NEAR_CHEAPEST = Decimal("1.1")

_FOLDS_TO_PROJECT = 3
_FURTHEST_PROJECTION = 20  # Times the chat's length.


class BreakEven(NamedTuple):
    message: int
    projected: bool = False  # It lies past the chat's end.


class Trial(NamedTuple):
    """Our totals at one budget."""

    budget_tokens: int
    totals: Totals
    turns_left_out: int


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
    costs = [cost for charge in bill.charges if (cost := charge.total_usd) is not None]
    return costs if len(costs) == len(bill.charges) else []


def outgrown_at(replay: Replay, context_tokens: int | None) -> int | None:
    """The first message for which the whole chat no longer fits the model's context."""
    turns = zip(replay.turns, replay.bills[EVERYTHING].charges, strict=True)
    over = (turn.position for turn, charge in turns if context_tokens and charge.prompt_tokens > context_tokens)
    return next(over, None)


def advice(replays: Sequence[Replay], context_tokens: int | None) -> str:
    totals = totals_of(replays)
    ours, everything, window = totals[OURS], totals[EVERYTHING], totals[WINDOW]
    if not ours.sent_tokens:
        return "There are no replies yet, so there is nothing to bill."
    if not ours.folds:
        return "Everything fits the budget so far, so send it all: there is nothing to compact yet."
    if ours.total_usd is None or everything.total_usd is None or window.total_usd is None:
        return (
            f"With a price unknown (see --prices), go by uncached tokens: {ours.uncached_tokens:,} compacted, "
            f"{everything.uncached_tokens:,} sending everything, {window.uncached_tokens:,} with a sliding window."
        )
    if not everything.total_usd or not window.total_usd:
        return "This model is free, so compact only to fit its context or to shorten the wait."
    against_all = f"{_difference(ours.total_usd, everything.total_usd)} sending everything"
    against_window = f"{_difference(ours.total_usd, window.total_usd)} a sliding window"
    if len(replays) > 1:
        wins = sum(bool((point := break_even(each, EVERYTHING)) and not point.projected) for each in replays)
        return (
            f"Compacting beats sending everything on {wins:,} of these {len(replays):,} chats; "
            f"over all of them it costs {against_all} and {against_window}."
        )
    point = break_even(replays[0], EVERYTHING)
    if point and not point.projected:
        return f"Compact: it costs {against_all} and {against_window}, and pays from message {point.message:,}."
    if message := outgrown_at(replays[0], context_tokens):
        return f"Compact: the chat outgrows the model's context at message {message:,}, and it costs {against_window}."
    until = f"until about message {point.message:,}, at this pace" if point else "at this length"
    return f"Sending everything is cheaper {until}; if you must keep to the budget, compacting costs {against_window}."


def trials(sweeps: Sequence[Sequence[Replay]]) -> list[Trial]:
    """From each chat's replays by rising budget, a trial for each budget up to the first that holds every chat."""
    by_budget = [{replay.budget_tokens: replay for replay in sweep} for sweep in sweeps]
    # A chat has no replay at a budget that is too small for its pins.
    common = set.intersection(*map(set, by_budget)) if by_budget else set()
    found = []
    for budget in sorted(common):
        replays = [sweep[budget] for sweep in by_budget]
        totals = combined([each.bills[OURS].totals for each in replays])
        found.append(Trial(budget, totals, sum(len(each.left_out) for each in replays)))
        if not totals.folds and not found[-1].turns_left_out:
            break
    return found


def best_budget(tried: Sequence[Trial]) -> int:
    """The largest, which remembers most, of those near the cheapest. One that leaves turns out is not cheap."""
    fewest = min(trial.turns_left_out for trial in tried)
    whole = {trial.budget_tokens: trial.totals for trial in tried if trial.turns_left_out == fewest}
    costs = {budget: cost for budget, totals in whole.items() if (cost := totals.total_usd) is not None}
    if len(costs) < len(whole):
        costs = {budget: Decimal(totals.uncached_tokens) for budget, totals in whole.items()}
    return max(budget for budget, cost in costs.items() if cost <= NEAR_CHEAPEST * min(costs.values()))


def _projected(replay: Replay, our_costs: list[Decimal], their_costs: list[Decimal]) -> BreakEven | None:
    """Play on at the same pace: our cost a turn stays level, while sending everything costs more with each turn."""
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


def _difference(ours: Decimal, theirs: Decimal) -> str:
    share = abs(ours - theirs) / theirs
    return "about the same as" if round(share, 2) == 0 else f"{share:.0%} {'less' if ours < theirs else 'more'} than"
