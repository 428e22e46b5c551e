"""Run one job on each chat: in parallel, reported in order, and with no bad file stopping the rest."""

from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import groupby
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import Any, TypeVar

import typer

from chatcompact.chat import Chat, whole_characters
from chatcompact.cli.options import Settings
from chatcompact.cli.sources import Source, check_targets, find_sources, write_file
from chatcompact.cli.terminal import as_json, counted, harmless, print_table, progress_bar, say, show, table
from chatcompact.compactor import Compactor
from chatcompact.errors import ChatError
from chatcompact.results import StandIn, Work

T = TypeVar("T")

_HELD_BYTES = 16 * 2**20


@dataclass(frozen=True, kw_only=True)
class Outcome:
    text: str = ""  # The result, as it is printed or written.
    fields: dict[str, Any] = field(default_factory=dict)  # The same for --json.
    chat_lines: Callable[[], Iterable[str]] | None = None  # In place of the text: a chat file, which may be huge.
    is_json: bool = False  # Then it needs no heading in a batch.
    status: str = ""  # One line on what was done.
    work: Work = field(default_factory=Work)
    notices: tuple[str, ...] = ()
    error: str = ""


Job = Callable[[Compactor, Source, Chat], Outcome]


def run_batch(
    job: Job,
    paths: Sequence[str],
    settings: Settings,
    *,
    include_hidden: bool,
    json: bool,
    out: Path | None,
    suffix: str,
) -> None:
    sources = find_sources(paths)
    targets = {source: out / f"{source.relative.with_suffix('')}{suffix}" for source in sources} if out else {}
    check_targets(list(targets.values()), sources)
    outcomes = []
    with progress_bar() as progress:
        # A model's requests share one limit and mostly wait. Embedded work needs a core, and nothing shared.
        shared = settings.compactor(progress=progress) if settings.model or settings.base_url else None
        run = partial(_run_one, job, settings, shared, include_hidden)
        with closing(in_parallel(run, sources, threads=settings.jobs if shared else 0)) as results:
            if settings.dry_run:
                _report_dry_run(sources, results, settings, shared, json=json)
                return
            for source, outcome in zip(sources, results, strict=True):
                try:
                    _report(source, outcome, json=json, target=targets.get(source), alone=len(sources) == 1)
                except ChatError as error:
                    outcome = Outcome(error=f"{source.name}: {error}")
                    report_failure(source, outcome.error, json=json)
                outcomes.append(replace(outcome, text="", fields={}, chat_lines=None))
    if len(sources) > 1:
        rows = map(_row, sources, outcomes)
        print_table(table(("Chat", "Result", "Made", "Cached"), rows, text_columns=2), stderr=True)
    if any(outcome.error for outcome in outcomes):
        raise typer.Exit(1)
    if any(outcome.work.stand_ins for outcome in outcomes):
        raise typer.Exit(3)


def in_parallel(run: Callable[[Source], T], sources: Sequence[Source], *, threads: int = 0) -> Generator[T, None, None]:
    """Results in order, from that many threads, or else from a process for each core."""
    if len(sources) == 1:
        yield run(sources[0])
        return
    from chatcompact.cli.workers import in_processes, in_threads

    yield from in_threads(run, sources, threads) if threads else in_processes(run, sources)


def reading_notices(source: Source, chat: Chat) -> list[str]:
    notices = [f"warning: {warning}" for warning in chat.warnings]
    if not chat:
        notices.append(f"{source.name}: the chat is empty (0 visible messages)")
    if chat.hidden_story:
        hidden = counted(chat.hidden_story, "hidden story message")
        notices.append(f"{source.name}: {hidden} left out; --include-hidden reads hidden story too")
    return notices


def report_failure(source: Source, error: str, *, json: bool) -> None:
    say(f"error: {error}")
    if json:
        show(as_json({"path": source.name, "error": whole_characters(error)}))


def _run_one(job: Job, settings: Settings, shared: Compactor | None, include_hidden: bool, source: Source) -> Outcome:
    compactor = shared or settings.compactor()
    try:
        chat = source.read(include_hidden=include_hidden)
    except ChatError as error:
        return Outcome(error=str(error))
    try:
        outcome = job(compactor, source, chat)
    except ChatError as error:
        return Outcome(error=f"{source.name}: {error}")
    notices = (*reading_notices(source, chat), *outcome.notices, *_stand_in_notices(source, outcome.work.stand_ins))
    return replace(outcome, notices=notices, status=outcome.status if chat else "empty")


def _stand_in_notices(source: Source, stand_ins: Sequence[StandIn]) -> Iterator[str]:
    for (reason, rejected), group in groupby(stand_ins, lambda stand_in: (stand_in.reason, stand_in.rejected)):
        ranges = [f"{stand_in.first}-{stand_in.last}" for stand_in in group]
        where = ", ".join(ranges[:4]) + (f" and {len(ranges) - 4} more stretches" if len(ranges) > 4 else "")
        again = "--retry asks the model again" if rejected else "the next run asks the model again"
        yield f"warning: {source.name}: the embedded summariser stood in for messages {where}: {reason}; {again}"


def _report(source: Source, outcome: Outcome, *, json: bool, target: Path | None, alone: bool) -> None:
    work = outcome.work
    if outcome.error:
        report_failure(source, outcome.error, json=json)
        return
    counts = {"summarizer_calls": work.summarizer_calls, "cache_hits": work.cache_hits, "stand_ins": work.stand_ins}
    record = as_json({"path": source.name, **outcome.fields, **counts}) if json else ""
    heading = "" if alone or outcome.is_json else f"==> {source.name} <==\n"
    if outcome.chat_lines:
        _put_chat(outcome.chat_lines(), target, record, heading)
    else:
        _put_text(outcome.text, target, record, heading)
    for notice in outcome.notices:
        say(notice)
    if alone and outcome.status != "empty":
        made = counted(work.summarizer_calls, "summary", "summaries")
        say(
            f"{outcome.status}; {made} made, {work.cache_hits:,} from the cache"
            + (f"; wrote {target}" if target else "")
        )


def _put_text(text: str, target: Path | None, record: str, heading: str) -> None:
    if target:
        write_file(target, harmless(text) + "\n")
    if record:
        show(record)
    elif text and not target:
        show(f"{heading}{text}\n" if heading else text)


def _put_chat(lines: Iterable[str], target: Path | None, record: str, heading: str) -> None:
    """Like `_put_text`, a line at a time. They are gathered first, so that a failure puts out no part of a chat."""
    with SpooledTemporaryFile(_HELD_BYTES, "w+", encoding="utf-8", newline="\n") as spool:
        try:
            for line in lines:
                spool.write(f"{line}\n")
            spool.seek(0)
        except OSError as error:
            raise ChatError(f"cannot write a temporary file: {error.strerror}") from error
        if target:
            write_file(target, spool)
            spool.seek(0)
        if record:
            show(record.removesuffix("}"), end=',"chat":"')
            for number, line in enumerate(spool):
                show(as_json(("\n" if number else "") + line.removesuffix("\n"))[1:-1], end="")
            show('"}')
        elif not target:
            show(heading, end="")
            for line in spool:
                show(line, end="")
            show("", end="\n" if heading else "")


def _report_dry_run(
    sources: Sequence[Source], outcomes: Iterator[Outcome], settings: Settings, shared: Compactor | None, *, json: bool
) -> None:
    from chatcompact.cli.dry_run import Estimator

    estimator = Estimator(settings, shared)
    failed = False
    for source, outcome in zip(sources, outcomes, strict=True):
        if outcome.error:
            report_failure(source, outcome.error, json=json)
            failed = True
            continue
        estimate = estimator.add(outcome.work)
        show(as_json({"path": source.name, **estimate.fields()}) if json else f"{source.name}: {estimate}")
        for notice in outcome.notices:
            say(notice)
    if len(sources) > 1:
        (say if json else show)(f"In all: {estimator.total()}")
    say("a dry run: nothing was sent, and no result was written")
    if failed:
        raise typer.Exit(1)


def _row(source: Source, outcome: Outcome) -> tuple[str, ...]:
    result = "failed" if outcome.error else outcome.status + (", with stand-ins" if outcome.work.stand_ins else "")
    return str(source.relative), result, str(outcome.work.summarizer_calls), str(outcome.work.cache_hits)
