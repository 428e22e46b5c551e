"""Replay each chat, and put out the report in the form that was asked for."""

import shutil
import textwrap
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from chatcompact.chat import Chat
from chatcompact.cli.batch import run_batch
from chatcompact.cli.report.advice import advice
from chatcompact.cli.report.data import CSV_HEADING, csv_rows, json_fields
from chatcompact.cli.report.sections import Grid, scope, sections, title
from chatcompact.cli.report.terms import Report, Terms, dry_compactor
from chatcompact.cli.sources import Source, check_targets, find_sources, write_file
from chatcompact.cli.terminal import as_json, print_table, say, show, table
from chatcompact.replay.comparing import SWEEP_BUDGETS_TOKENS, Sweep
from chatcompact.replay.extras import extras_of
from chatcompact.replay.playing import Replay, our_totals, replay
from chatcompact.replay.policies import OURS
from chatcompact.replay.script import Script, script_of

_WIDTH = 80


def run_replay(terms: Terms, *, sweep: bool, json: bool, csv: bool, html: Path | None) -> None:
    sources = find_sources(terms.paths)
    cards = [Path(terms.settings.card).expanduser()] if terms.settings.card else []
    check_targets([html] if html else [], [*sources, *(Source(card, card) for card in cards)])
    reports = []

    def put(_: Source, report: Report) -> None:
        reports.append(report)
        for notice in report.notices:
            say(notice)
        if json:
            show(as_json(json_fields(report, terms)))
        elif csv and report.replay.turns:
            show(csv_rows(report))

    def finish() -> None:
        if reports and not json and not csv:
            _print(reports, terms)
        if reports and html:
            from chatcompact.cli.report.page import page

            write_file(html, page(reports, terms))
            say(f"wrote {html}")

    if csv:
        show(CSV_HEADING)
    run_batch(
        sources, partial(_report, terms, sweep), put, finish, include_hidden=terms.billing.include_hidden, json=json
    )


def _report(terms: Terms, sweep: bool, source: Source, chat: Chat) -> Report:
    compactor = dry_compactor(terms.settings)
    extras = extras_of(source.rows(), compactor.tokenizer.count)
    extras = replace(extras, note=extras.note.changed(terms.billing.note_tokens, terms.billing.note_depth))
    script = script_of(chat, compactor, extras)
    played = replay(script, compactor, terms.services)
    with compactor.editing(chat) as editor:
        notices = list(source.warnings(editor.receipt.notices))
    return Report(source.name, played, _sweep(script, played, terms) if sweep else {}, notices)


def _sweep(script: Script, played: Replay, terms: Terms) -> Sweep:
    totals = {played.budget_tokens: played.bills[OURS].totals}
    most_tokens = terms.services.chat.tariff.context_tokens
    for budget in SWEEP_BUDGETS_TOKENS:
        compactor = dry_compactor(replace(terms.settings, budget=budget))  # The user's context may hold it down.
        if compactor.budget_tokens not in totals and not (most_tokens and budget >= most_tokens):
            totals[compactor.budget_tokens] = our_totals(script, compactor, terms.services)
    return dict(sorted(totals.items()))


def _print(reports: Sequence[Report], terms: Terms) -> None:
    width = min(_WIDTH, shutil.get_terminal_size().columns)
    verdict = advice(reports, terms)
    for section in [[title(reports), *scope(reports, terms)], *sections(reports, terms)]:
        if isinstance(section, Grid):
            print_table(table(section.headings, section.rows))
        else:
            show("\n".join(textwrap.fill(line, width, break_on_hyphens=False) for line in section))
        show("")
    show(textwrap.fill(verdict.text, width, break_on_hyphens=False))
    if verdict.command:
        show(f"\n  {verdict.command}")  # On one line, to be copied.
