"""Replay each chat, and put out the report in the form that was asked for."""

import math
import shutil
import textwrap
from collections.abc import Iterator, Sequence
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
from chatcompact.cli.workers import cores_for
from chatcompact.compactor import Compactor
from chatcompact.pipeline.cores import Cores
from chatcompact.replay.comparing import SWEEP_BUDGETS_TOKENS
from chatcompact.replay.extras import extras_of
from chatcompact.replay.ours import resumed, worked_out
from chatcompact.replay.playing import our_totals, replay
from chatcompact.replay.policies import OURS
from chatcompact.replay.script import script_of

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
    with cores_for(len(sources)) as cores:
        job = partial(_report, terms, sweep, cores)
        run_batch(sources, job, put, finish, include_hidden=terms.billing.include_hidden, json=json)


def _report(terms: Terms, sweep: bool, cores: Cores, source: Source, chat: Chat) -> Report:
    compactor = dry_compactor(terms.settings, cores)
    extras = extras_of(source.rows(), compactor.tokenizer.count)
    extras = replace(extras, note=extras.note.changed(terms.billing.note_tokens, terms.billing.note_depth))
    script = script_of(chat, compactor, extras)
    played = replay(script, compactor, terms.services, cores)
    with compactor.editing(chat) as editor:
        notices = list(source.warnings(editor.receipt.notices))
    totals = {}
    if sweep:
        totals[played.budget_tokens] = played.bills[OURS].totals
        for other in _other_budgets(compactor, terms):
            if other.budget_tokens not in totals:  # The user's context may have held it down.
                totals[other.budget_tokens] = our_totals(script, other, terms.services, cores)
    return Report(source.name, played, dict(sorted(totals.items())), notices)


def _other_budgets(compactor: Compactor, terms: Terms) -> Iterator[Compactor]:
    most_tokens = terms.services.chat.tariff.context_tokens or math.inf
    for budget in SWEEP_BUDGETS_TOKENS:
        if budget < most_tokens:
            yield resumed(replace(compactor.settings, budget=budget), worked_out(compactor))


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
