"""A chat's report for other programs: JSON and CSV. Fields are only ever added: see docs/replay-reference.md."""

import csv
import io
from dataclasses import asdict
from decimal import Decimal
from typing import Any

from chatcompact.cli.figures import as_float, ratio
from chatcompact.cli.report.advice import advice
from chatcompact.cli.report.terms import Report, Terms
from chatcompact.replay.bills import MISS_CAUSES, Totals
from chatcompact.replay.comparing import best_budget, break_even, joint_sweep, outgrown_at
from chatcompact.replay.playing import Replay
from chatcompact.replay.policies import EVERYTHING, OURS, WINDOW

# In the order of the CSV's columns, so a new one goes last.
_CHARGE_FIELDS = (
    *("sent_tokens", "cached_tokens", "written_tokens", "folds", "summarizer_calls"),
    *("input_usd", "output_usd", "summarizer_usd", "total_usd"),
    *("most_usd", "thinking_tokens", "embedding_tokens", "embedding_usd"),
)
CSV_HEADING = ",".join(("path", "message", "date", "requests", "policy", "prompt_tokens", *_CHARGE_FIELDS))


def json_fields(report: Report, terms: Terms) -> dict[str, Any]:
    replay, tariff, rule = report.replay, terms.services.chat.tariff, terms.services.chat.rule
    verdict = advice([report], terms)
    fields = {
        "path": report.name,
        "messages": replay.messages,
        "requests": replay.requests,
        "turns_left_out": 0,
        "budget_tokens": replay.budget_tokens,
        "context_tokens": terms.settings.context,
        "card_tokens": terms.card_tokens,
        "preamble_tokens": replay.preamble_tokens,
        "note_tokens": replay.note.tokens,
        "note_depth": replay.note.depth,
        "tokens_exact": terms.tokens_exact,
        "chat_model": tariff.model,
        "model": terms.settings.model,
        "price_source": tariff.source or None,
        "priced_on": tariff.day,
        "cache_rule": rule.name,
        "cache_minutes": rule.life_minutes,  # JSON has no infinity, so "for ever" becomes null.
        "outgrows_context_at": outgrown_at(replay, tariff.context_tokens),
        "policies": _policies(replay),
        "advice": str(verdict),
        "command": verdict.command or None,
    }
    if report.sweep:
        sweep = joint_sweep([report.sweep])
        fields["sweep"] = [{"budget_tokens": budget, "turns_left_out": 0, **_totals(sweep[budget])} for budget in sweep]
        fields["best_budget_tokens"] = best_budget(sweep)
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
            figures = [getattr(bill.charges[index], field) for field in _CHARGE_FIELDS]
            cells = [f"{figure:.9f}" if isinstance(figure, Decimal) else figure for figure in figures]
            writer.writerow([name, turn.position, date, turn.requests, policy.name, bill.prompt_tokens[index], *cells])
    return text.getvalue().rstrip()


def _policies(replay: Replay) -> dict[str, dict[str, Any]]:
    policies = {}
    for policy, bill in replay.bills.items():
        saved_tokens = replay.bills[EVERYTHING].totals.charge.sent_tokens - bill.totals.charge.sent_tokens
        policies[policy.name] = {"simulated": policy.simulated, **_totals(bill.totals), "saved_tokens": saved_tokens}
    ours = replay.bills[OURS].totals.charge
    points = {rival.name: break_even(replay, rival) for rival in (EVERYTHING, WINDOW)}
    policies[OURS.name] |= {
        "summary_cache_hit_rate": ratio(ours.summaries_reused, ours.summaries_reused + ours.summarizer_calls),
        "missed_tokens": {cause: replay.missed_tokens[cause] for cause in MISS_CAUSES},
        "note_usd": as_float(replay.note_usd),
        "break_even": {name: point and point._asdict() for name, point in points.items()},
    }
    return policies


def _totals(totals: Totals) -> dict[str, Any]:
    fields = {}
    for name in _CHARGE_FIELDS:
        figure = getattr(totals.charge, name)
        fields[name] = as_float(figure) if name.endswith("_usd") else figure
    fields["hit_rate"] = ratio(totals.charge.cached_tokens, totals.charge.sent_tokens)
    fields["largest_prompt_tokens"] = totals.largest_prompt_tokens
    fields["model_notes_usd"] = as_float(totals.model_notes_usd)
    return fields | asdict(totals.reach)
