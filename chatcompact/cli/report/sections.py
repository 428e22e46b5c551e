"""The report's tables and sentences, as plain text that the terminal and the page both show."""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from chatcompact.cli.figures import UNKNOWN, percent, short, usd
from chatcompact.cli.report.terms import Report, Terms
from chatcompact.cli.terminal import counted
from chatcompact.providers.prices import Tariff
from chatcompact.replay.advice import NEAR_CHEAPEST, Trial, advice, best_budget, break_even, outgrown_at, trials
from chatcompact.replay.bills import MISS_CAUSES, Totals
from chatcompact.replay.playing import Replay, totals_of
from chatcompact.replay.policies import EVERYTHING, OURS, POLICIES, SUMMARY_TOKENS, WINDOW, Policy

DEAREST_CHATS = 10


@dataclass(frozen=True)
class Grid:
    headings: Sequence[str]
    rows: Sequence[Sequence[str]]


Section = Grid | list[str]


def sections(reports: Sequence[Report], terms: Terms) -> list[Section]:
    """A heading first, and the advice last."""
    replays = [report.replay for report in reports]
    heading = [title(reports), scope(replays)]
    verdict = advice(replays, terms.chat.tariff.context_tokens)
    if not any(each.turns for each in replays):
        return [heading, [verdict]]
    found: list[Section] = [heading, _comparison(totals_of(replays)), [*_ours(replays)], [*_basis(replays, terms)]]
    if len(reports) > 1:
        found.append(_chats(dearest(reports)))
    if reports[0].sweep:
        tried = trials([report.sweep for report in reports])
        found += [_budgets(tried), [_best(tried)]]
    return [*found, [verdict]]


def title(reports: Sequence[Report]) -> str:
    return reports[0].name if len(reports) == 1 else counted(len(reports), "chat")


def scope(replays: Sequence[Replay]) -> str:
    messages, requests = sum(each.messages for each in replays), sum(each.requests for each in replays)
    swipes = requests - sum(len(each.turns) for each in replays)
    among = f" ({counted(swipes, 'swipe')} among them)" if swipes else ""
    budget = f"a budget of {replays[0].budget_tokens:,} tokens"
    return f"{counted(messages, 'message')}, {counted(requests, 'request')}{among}, {budget}"


def dearest(reports: Sequence[Report]) -> list[Report]:
    def cost(report: Report) -> tuple[float, int]:
        totals = report.replay.bills[EVERYTHING].totals
        return float(totals.total_usd or 0), totals.sent_tokens

    return sorted(reports, key=cost, reverse=True)[:DEAREST_CHATS]


def _comparison(totals: Mapping[Policy, Totals]) -> Grid:
    everything = totals[EVERYTHING].sent_tokens
    figures: dict[str, Callable[[Totals], str]] = {
        "Tokens sent": lambda each: short(each.sent_tokens),
        "Tokens saved": lambda each: short(everything - each.sent_tokens),
        "Largest prompt": lambda each: short(each.largest_prompt_tokens),
        "Cache hit rate": lambda each: percent(each.cached_tokens, each.sent_tokens),
        "Summariser calls": lambda each: short(each.summarizer_calls),
        "Cost of prompts": lambda each: usd(each.input_usd),
        "Cost of replies": lambda each: usd(each.output_usd),
        "Cost of summaries": lambda each: usd(each.summarizer_usd),
        "Total": lambda each: usd(each.total_usd),
        "Reach at the end": lambda each: "",
        "  word for word": lambda each: percent(each.verbatim_tokens, each.said_tokens),
        "  through memory": lambda each: percent(each.summarized_tokens, each.said_tokens),
        "    shortened": lambda each: (
            f"{each.summarized_tokens / each.memory_tokens:,.0f} to 1" if each.summarized_tokens else "-"
        ),
        "  through recall": lambda each: percent(each.recallable_tokens, each.said_tokens),
    }
    headings = ["", *(policy.title.replace(" ", "\n", 1) + "*" * policy.simulated for policy in POLICIES)]
    return Grid(headings, [[name, *(show(totals[policy]) for policy in POLICIES)] for name, show in figures.items()])


def _ours(replays: Sequence[Replay]) -> Iterator[str]:
    ours = totals_of(replays)[OURS]
    if not ours.folds:
        return
    hit_rate = percent(ours.summary_hits, ours.summaries_needed)
    yield f"chatcompact folds {counted(ours.folds, 'time')}; its summary cache's hit rate is {hit_rate}."
    missed = sum((each.bills[OURS].missed_tokens for each in replays), Counter[str]())
    causes = (
        f"{cause.replace('_', ' ')} {percent(missed[cause], missed.total())}" for cause in MISS_CAUSES if missed[cause]
    )
    yield f"Its {missed.total():,} uncached tokens: {', '.join(causes)}."
    if len(replays) == 1:
        for rival, name in ((EVERYTHING, "sending everything"), (WINDOW, "the sliding window")):
            yield f"Cheaper than {name}: {_since(replays[0], rival)}."


def _since(replay: Replay, rival: Policy) -> str:
    if point := break_even(replay, rival):
        return (
            f"from about message {point.message:,} (projected)"
            if point.projected
            else f"from message {point.message:,}"
        )
    return UNKNOWN if replay.bills[OURS].totals.total_usd is None else "not at this length"


def _basis(replays: Sequence[Replay], terms: Terms) -> Iterator[str]:
    """What was counted, and what was assumed."""
    rule, tariff, summarizer = terms.chat.rule, terms.chat.tariff, terms.summarizer.tariff
    yield f"* Simulated from sizes: summaries of up to {SUMMARY_TOKENS} tokens, by {summarizer.model}."
    yield _price(tariff)
    if terms.settings.model:
        if summarizer is not tariff:
            yield _price(summarizer)
        yield "The cost of chatcompact's summaries is estimated, and includes those already stored."
    life = f"a pause of over {_duration(rule.life_minutes)} empties it" if rule.life_minutes < math.inf else ""
    tokens = "" if terms.tokens_exact else " Token counts are estimates."
    yield f"Cache rule: {'; '.join(filter(None, [rule.name, life]))}.{tokens}"
    if life and any(turn.at is None for each in replays for turn in each.turns):
        yield "Turns with no date are taken as off-peak, with no pause before them."
    yield _preamble(replays, terms)
    if left_out := sum(len(each.left_out) for each in replays):
        yield f"Left out of every bill: {counted(left_out, 'turn')} whose newest message is over the budget."
    if outgrown := [message for each in replays if (message := outgrown_at(each, tariff.context_tokens))]:
        where = f"from message {outgrown[0]:,}" if len(replays) == 1 else f"in {counted(len(outgrown), 'chat')}"
        yield f"Sending everything overflows the context of {tariff.context_tokens:,} tokens {where}."


def _price(tariff: Tariff) -> str:
    if not tariff.source:
        return f"{tariff.model} has no known price; --prices gives it one."
    return f"Prices: {tariff.model} on {tariff.day} ({tariff.source})."


def _duration(minutes: float) -> str:
    return f"{minutes / 60:g} hours" if minutes >= 120 else f"{minutes:g} min"


def _preamble(replays: Sequence[Replay], terms: Terms) -> str:
    own_tokens = max(each.preamble_tokens for each in replays) - terms.card_tokens - terms.preamble_tokens
    parts = {
        "the card": terms.card_tokens,
        "the preamble": terms.preamble_tokens,
        "the chat's own system text": own_tokens,
    }
    if counted_parts := [f"{name} ({counted(tokens, 'token')})" for name, tokens in parts.items() if tokens]:
        return f"Counted in every prompt: {', '.join(counted_parts)}."
    return "No card or preset is counted; --card and --preamble-tokens add them."


def _chats(reports: Sequence[Report]) -> Grid:
    shown = (EVERYTHING, WINDOW, OURS)
    rows = [
        [report.name, f"{report.replay.messages:,}", *(usd(report.replay.bills[p].totals.total_usd) for p in shown)]
        for report in reports
    ]
    return Grid(["Dearest chats", "Messages", *(policy.title.replace(" ", "\n") for policy in shown)], rows)


def _budgets(tried: Sequence[Trial]) -> Grid:
    rows = [
        [
            f"{budget:,}",
            usd(totals.total_usd),
            short(totals.uncached_tokens),
            short(totals.folds),
            percent(totals.verbatim_tokens, totals.said_tokens),
            short(totals.memory_tokens),
            short(left_out),
        ]
        for budget, totals, left_out in tried
    ]
    headings = ["Budget", "Total", "Uncached\ntokens", "Folds", "Word\nfor word", "Memory\ntokens", "Turns\nleft out"]
    return Grid(headings, rows)


def _best(tried: Sequence[Trial]) -> str:
    measure = "cheapest" if all(trial.totals.total_usd is not None for trial in tried) else "fewest uncached tokens"
    best = best_budget(tried)
    folds = any(totals.folds for budget, totals, _ in tried if budget == best)
    whole = "" if folds else " It holds the whole chat, so it sends everything."
    return f"Best budget: {best:,}, the largest within {NEAR_CHEAPEST - 1:.0%} of the {measure}.{whole}"
