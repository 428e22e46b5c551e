"""What `summarize` and `compact` make of each chat, and how it is printed or written."""

import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import groupby
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import Any

import typer

from chatcompact.chat import Chat
from chatcompact.cli.batch import run_batch
from chatcompact.cli.sources import Source, check_targets, find_sources, write_file
from chatcompact.cli.terminal import as_json, counted, harmless, print_table, progress_bar, say, show, table
from chatcompact.cli.workers import cores_for
from chatcompact.compactor import Compactor
from chatcompact.errors import ChatError
from chatcompact.results import Receipt, StandIn
from chatcompact.settings import Settings

_HELD_BYTES = 16 * 2**20


@dataclass(frozen=True, kw_only=True)
class Outcome:
    text: str = ""  # The result, as it is printed or written.
    fields: dict[str, Any] = field(default_factory=dict)  # The same for --json.
    chat_lines: Callable[[], Iterable[str]] | None = None  # In place of the text: a chat file, which may be huge.
    is_json: bool = False  # Then it needs no heading in a batch.
    is_summary: bool = False  # Then a terminal shows it laid out for reading.
    hint: str = ""  # For someone who runs one chat.
    status: str = ""  # One line on what was done.
    receipt: Receipt = field(default_factory=Receipt)
    notices: tuple[str, ...] = ()


Job = Callable[[Compactor, Source, Chat], Outcome]


def run_job(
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
    with progress_bar() as progress, cores_for(len(sources)) as cores:
        # A model's requests share one limit and mostly wait. Offline work needs a core, and nothing shared.
        shared = Compactor(settings, progress=progress) if settings.model or settings.base_url else None
        threads = settings.jobs if shared else 0
        offline = partial(Compactor, settings, cores=cores)
        run = partial(_outcome, job, shared, offline)
        batch = partial(run_batch, sources, run, include_hidden=include_hidden, json=json, threads=threads)
        if settings.dry_run:
            from chatcompact.cli.dry_run import DryRun

            dry_run = DryRun(settings, shared, json=json, alone=len(sources) == 1)
            batch(dry_run.put, dry_run.finish)
            return
        output = _Output(sources, targets, json=json)
        batch(output.put, output.finish)
    if output.has_stand_ins:
        raise typer.Exit(3)


class _Output:
    def __init__(self, sources: Sequence[Source], targets: Mapping[Source, Path], *, json: bool) -> None:
        self._targets = targets
        self._json = json
        self._alone = len(sources) == 1
        self._rows = dict.fromkeys(sources, ("failed", "0", "0"))
        self.has_stand_ins = False

    def put(self, source: Source, outcome: Outcome) -> None:
        receipt, target = outcome.receipt, self._targets.get(source)
        counts = {
            "summarizer_calls": receipt.summarizer_calls,
            "cache_hits": receipt.cache_hits,
            "stand_ins": receipt.stand_ins,
        }
        record = as_json({"path": source.name, **outcome.fields, **counts}) if self._json else ""
        heading = "" if self._alone or outcome.is_json else f"==> {source.name} <==\n"
        if outcome.chat_lines:
            _put_chat(outcome.chat_lines(), target, record, heading)
        elif outcome.is_summary and outcome.text and not (target or record) and sys.stdout.isatty():
            from chatcompact.cli.reading import show_summary

            show(heading, end="")
            show_summary(f"{outcome.text}\n\n" if heading else outcome.text)
        else:
            _put_text(outcome.text, target, record, heading)
        for notice in outcome.notices:
            say(notice)
        if self._alone and outcome.status != "empty":
            made = counted(receipt.summarizer_calls, "summary", "summaries")
            wrote = f"; wrote {target}" if target else ""
            say(f"{outcome.status}; {made} made, {receipt.cache_hits:,} from the cache{wrote}")
            if outcome.hint:
                say(outcome.hint)
        result = f"{outcome.status}, with stand-ins" if receipt.stand_ins else outcome.status
        self._rows[source] = (result, str(receipt.summarizer_calls), str(receipt.cache_hits))
        self.has_stand_ins |= bool(receipt.stand_ins)

    def finish(self) -> None:
        if not self._alone:
            rows = [(str(source.relative), *row) for source, row in self._rows.items()]
            print_table(table(("Chat", "Result", "Made", "Cached"), rows, text_columns=2), stderr=True)


def _outcome(
    job: Job, shared: Compactor | None, offline: Callable[[], Compactor], source: Source, chat: Chat
) -> Outcome:
    outcome = job(shared or offline(), source, chat)
    notices = (*outcome.notices, *_stand_in_notices(source, outcome.receipt.stand_ins))
    return replace(outcome, notices=notices, status=outcome.status if chat else "empty")


def _stand_in_notices(source: Source, stand_ins: Sequence[StandIn]) -> Iterator[str]:
    for (reason, rejected), group in groupby(stand_ins, lambda stand_in: (stand_in.reason, stand_in.rejected)):
        ranges = [f"{stand_in.first}-{stand_in.last}" for stand_in in group]
        where = ", ".join(ranges[:4]) + (f" and {len(ranges) - 4} more stretches" if len(ranges) > 4 else "")
        again = "--retry asks the model again" if rejected else "the next run asks the model again"
        yield f"warning: {source.name}: the offline summariser stood in for messages {where}: {reason}; {again}"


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
        if record:  # The chat becomes one more field of the record, as a JSON string written a line at a time.
            show(record.removesuffix("}"), end=',"chat":"')
            for number, line in enumerate(spool):
                show(as_json(("\n" if number else "") + line.removesuffix("\n"))[1:-1], end="")
            show('"}')
        elif not target:
            show(heading, end="")
            for line in spool:
                show(line, end="")
            show("", end="\n" if heading else "")
