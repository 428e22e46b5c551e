"""Replay each chat, with no bad file stopping the rest, and put out the report in the form that was asked for."""

import shutil
import textwrap
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from chatcompact.chat import Chat
from chatcompact.cli.batch import run_batch
from chatcompact.cli.report.data import CSV_HEADING, csv_rows, json_fields
from chatcompact.cli.report.page import page
from chatcompact.cli.report.sections import Grid, sections
from chatcompact.cli.report.terms import Report, Terms
from chatcompact.cli.sources import Source, check_targets, find_sources, write_file
from chatcompact.cli.terminal import as_json, counted, print_table, say, show, table
from chatcompact.compactor import Compactor
from chatcompact.errors import BudgetTooSmall
from chatcompact.replay.playing import SWEEP_BUDGETS_TOKENS, replay
from chatcompact.replay.policies import OURS
from chatcompact.replay.script import script_of

_WIDTH = 80


def run_replay(
    paths: Sequence[str], terms: Terms, *, sweep: bool, include_hidden: bool, json: bool, csv: bool, html: Path | None
) -> None:
    sources = find_sources(paths)
    check_targets([html] if html else [], [*sources, *([Source(terms.card, terms.card)] if terms.card else [])])
    reports = []

    def put(_: Source, report: Report) -> None:
        reports.append(report)
        for notice in report.notices:
            say(notice)
        if json:
            show(as_json(json_fields(report, terms)))
        elif csv and (rows := csv_rows(report)):
            show(rows)

    def finish() -> None:
        if reports and not json and not csv:
            _print(reports, terms)
        if reports and html:
            write_file(html, page(reports, terms))
            say(f"wrote {html}")

    if csv:
        show(CSV_HEADING)
    job = partial(_replay_one, terms, _sweep_budgets(terms) if sweep else [])
    run_batch(sources, job, put, finish, include_hidden=include_hidden, json=json)


def _sweep_budgets(terms: Terms) -> list[int]:
    context_tokens = terms.chat.tariff.context_tokens
    usable = (budget for budget in SWEEP_BUDGETS_TOKENS if not context_tokens or budget < context_tokens)
    return sorted({Compactor(terms.settings, dry_run=True).budget_tokens, *usable})


def _replay_one(terms: Terms, budgets: Sequence[int], source: Source, chat: Chat) -> Report:
    compactor = partial(Compactor, terms.settings, dry_run=True)
    ours = compactor()
    script = script_of(chat, ours, terms.card_tokens + terms.preamble_tokens)
    play = partial(replay, script, chat=terms.chat, summarizer=terms.summarizer)
    main = play(ours)
    if main.left_out and not main.turns:
        raise BudgetTooSmall(max(turn.needed_tokens for turn in main.left_out), main.budget_tokens)
    sweep = []
    for budget in budgets:
        with suppress(BudgetTooSmall):  # Too small for the pins, so no candidate.
            sweep.append(main if budget == main.budget_tokens else play(compactor(budget=budget), policies=[OURS]))
    with ours.editing(chat) as editor:
        notices = list(source.warnings(editor.receipt.notices))
    if main.left_out:
        worst = max(main.left_out, key=lambda turn: turn.needed_tokens)
        notices.append(
            f"warning: {source.name}: {counted(len(main.left_out), 'turn')} left out, where the newest message is "
            f"over the budget; the turn at message {worst.position:,} needs --budget {worst.needed_tokens}"
        )
    return Report(source.name, main, sweep, notices)


def _print(reports: Sequence[Report], terms: Terms) -> None:
    width = min(_WIDTH, shutil.get_terminal_size().columns)
    for number, section in enumerate(sections(reports, terms)):
        if number:
            show("")
        if isinstance(section, Grid):
            print_table(table(section.headings, section.rows))
        else:
            show("\n".join(textwrap.fill(line, width, break_on_hyphens=False) for line in section))
