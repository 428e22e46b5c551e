"""Writing to the terminal. Results go to stdout and all else to stderr, and chat text stays text in both."""

import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

import orjson

from chatcompact.chat import whole_characters
from chatcompact.errors import ChatCompactError

if TYPE_CHECKING:
    from rich.table import Table

# Control characters but tab and line feed, and the marks that reorder text on screen.
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def harmless(text: str) -> str:
    return _UNSAFE.sub("\ufffd", text.replace("\r\n", "\n"))


def as_json(value: object) -> str:
    """JSON that is safe to show and one line, whatever a reader takes for a line break."""
    text = orjson.dumps(value, default=_as_text).decode()
    return re.sub(f"{_UNSAFE.pattern}|[\u2028\u2029]", lambda found: f"\\u{ord(found[0]):04x}", text)


def _as_text(value: object) -> str:
    return whole_characters(str(value))  # A path need not be UTF-8.


def show(text: str, *, end: str = "\n") -> None:
    try:
        print(harmless(text), end=end, flush=True)
    except BrokenPipeError:
        raise  # The reader has seen enough, and typer exits quietly.
    except OSError as error:
        raise ChatCompactError(f"cannot write the result: {error.strerror}") from error


def say(text: str) -> None:
    print(harmless(text), file=sys.stderr, flush=True)


def counted(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def table(headings: Sequence[str], rows: Iterable[Sequence[str]], *, text_columns: int = 1) -> "Table":
    """Cells are plain text, never Rich markup. Columns after the first `text_columns` hold figures."""
    from rich import box
    from rich.table import Table
    from rich.text import Text

    made = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for number, heading in enumerate(headings):
        made.add_column(Text(harmless(heading)), justify="left" if number < text_columns else "right", overflow="fold")
    for row in rows:
        made.add_row(*(Text(harmless(cell)) for cell in row))
    return made


def print_table(made: "Table", *, stderr: bool = False) -> None:
    from rich.console import Console

    Console(stderr=stderr).print(made)


@contextmanager
def progress_bar() -> Iterator[Callable[[int, int], None] | None]:
    """A bar for a model's requests, if someone is watching."""
    if not sys.stderr.isatty():
        yield None
        return
    from threading import Lock

    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn

    columns = ("Summarising", BarColumn(), MofNCompleteColumn(), TimeElapsedColumn())
    bar = Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False)
    task, lock = bar.add_task("", total=0), Lock()

    def advance(queued: int, ended: int) -> None:
        with lock:
            bar.update(task, total=(bar.tasks[0].total or 0) + queued, advance=ended)
            if bar.tasks[0].remaining:
                bar.start()
            else:
                bar.stop()

    try:
        yield advance
    finally:
        bar.stop()
