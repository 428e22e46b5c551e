"""A chat's report for other programs: JSON and CSV. docs/replay.md lists the fields, which are only ever added to."""

import csv
import io
from dataclasses import asdict
from typing import Any

from chatcompact.cli.figures import as_float, ratio
from chatcompact.cli.report.terms import Report, Terms
from chatcompact.replay.advice import advice, best_budget, break_even, outgrown_at, trials
from chatcompact.replay.bills import MISS_CAUSES, Totals
from chatcompact.replay.policies import EVERYTHING, OURS, WINDOW

_COUNTS = ("prompt_tokens", "sent_tokens", "cached_tokens", "written_tokens", "folds", "summarizer_calls")
_COSTS = ("input_usd", "output_usd", "summarizer_usd", "total_usd")
CSV_HEADING = ",".join(("path", "message", "date", "requests", "policy", *_COUNTS, *_COSTS))


def json_fields(report: Report, terms: Terms) -> dict[str, Any]:
    replay, tariff, rule = report.replay, terms.chat.tariff, terms.chat.rule
    everything, ours = replay.bills[EVERYTHING].totals, replay.bills[OURS]
    policies = {
        policy.name: {"simulated": policy.simulated, **_totals(bill.totals, everything)}
        for policy, bill in replay.bills.items()
    }
    policies[OURS.name] |= {
        "summary_cache_hit_rate": ratio(ours.totals.summary_hits, ours.totals.summaries_needed),
        "missed_tokens": {cause: ours.missed_tokens[cause] for cause in MISS_CAUSES},
        "break_even": {
            rival.name: point._asdict() if (point := break_even(replay, rival)) else None
            for rival in (EVERYTHING, WINDOW)
        },
    }
    fields = {
        "path": report.name,
        "messages": replay.messages,
        "requests": replay.requests,
        "turns_left_out": len(replay.left_out),
        "budget_tokens": replay.budget_tokens,
        "card_tokens": terms.card_tokens,
        "preamble_tokens": replay.preamble_tokens,
        "tokens_exact": terms.tokens_exact,
        "chat_model": tariff.model,
        "model": terms.settings.model,
        "price_source": tariff.source or None,
        "priced_on": tariff.day,
        "cache_rule": rule.name,
        "cache_minutes": rule.life_minutes,  # JSON has no infinity, so "for ever" becomes null.
        "outgrows_context_at": outgrown_at(replay, tariff.context_tokens),
        "policies": policies,
        "advice": advice([replay], tariff.context_tokens),
    }
    if report.sweep:
        tried = trials([report.sweep])
        fields["sweep"] = [
            {"budget_tokens": budget, "turns_left_out": left_out, **_totals(totals)}
            for budget, totals, left_out in tried
        ]
        fields["best_budget_tokens"] = best_budget(tried)
    return fields


def csv_rows(report: Report) -> str:
    """An unknown cost is an empty cell."""
    text = io.StringIO()
    writer = csv.writer(text)
    # A spreadsheet would run a name that starts like a formula.
    name = f"'{report.name}" if report.name.lstrip().startswith(("=", "+", "-", "@")) else report.name
    for index, turn in enumerate(report.replay.turns):
        date = turn.at.isoformat() if turn.at else ""
        for policy, bill in report.replay.bills.items():
            charge = bill.charges[index]
            counts = (int(getattr(charge, field)) for field in _COUNTS)
            costs = ("" if (cost := getattr(charge, field)) is None else f"{cost:.9f}" for field in _COSTS)
            writer.writerow([name, turn.position, date, turn.requests, policy.name, *counts, *costs])
    return text.getvalue().rstrip()


def _totals(totals: Totals, everything: Totals | None = None) -> dict[str, Any]:
    fields = asdict(totals) | {field: as_float(getattr(totals, field)) for field in _COSTS}
    del fields["summaries_needed"]
    fields["hit_rate"] = ratio(totals.cached_tokens, totals.sent_tokens)
    return fields | ({"saved_tokens": everything.sent_tokens - totals.sent_tokens} if everything else {})
