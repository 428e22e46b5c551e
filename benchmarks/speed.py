"""Time every command and format, the library and the proxy, as ratios to floor.py from the same run.

The chats are grown to each size, and the folder holds both languages. A figure is for a whole process: cold, on an
empty cache, and again after one more turn. For the library and the proxy, that turn goes to the live process and is the
median of 20. Each is the best of up to 5 rounds, fewer where they take long. The proxy's memory is what it holds after
those turns. The slowest rows leave out the largest sizes unless --rows names them.

LangChain is needed only here, so it gets an environment of its own:

    python -m venv langchain-venv && langchain-venv/bin/pip install langchain==1.7.1
    python benchmarks/speed.py ENGLISH.jsonl CHINESE.jsonl --langchain langchain-venv/bin/python
"""

import argparse
import asyncio
import math
import shutil
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path
from statistics import median
from typing import NamedTuple

from chats import grown, read_history, read_rows, turn_lengths, write_rows
from harness import COMMAND, HERE, print_table, run
from proxy import resident_megabytes, serving, time_turns

ROUNDS = 5
LIVE_TURNS = 20
FOLDER_CHAT_MESSAGES = 140


class Timing(NamedTuple):
    seconds: tuple[float, ...]  # Cold and, where it means something, after one more turn.
    megabytes: float


@dataclass(frozen=True)
class Workload:
    """Chats in `root/now`, and the same chats one turn later in `root/later`."""

    title: str
    root: Path
    messages: int

    @property
    def files(self) -> list[Path]:
        return sorted((self.root / "now").iterdir())


@dataclass(frozen=True)
class Row:
    name: str
    time: Callable[[Workload, Path], Timing]  # One round, in an empty folder.
    most_messages: float = 10_000  # Unless it is asked for by name.
    takes_folders: bool = False


def time_script(python: str, script: str, workload: Workload, scratch: Path) -> Timing:
    done = run([python, HERE / script, *workload.files], scratch)
    return Timing((done.seconds,), done.peak_megabytes)


def time_command(words: str, workload: Workload, scratch: Path) -> Timing:
    path = "chats" if len(workload.files) > 1 else "chats/0.jsonl"
    runs = []
    for stage in ("now", "later"):
        shutil.copytree(workload.root / stage, scratch / "chats", dirs_exist_ok=True)
        runs.append(run([*COMMAND, *words.split(), path, "--cache", "cache"], scratch))
    return Timing(tuple(each.seconds for each in runs), max(each.peak_megabytes for each in runs))


def time_upkeep(words: str, workload: Workload, scratch: Path) -> Timing:
    """A command that needs the chat to have been compacted already."""
    chat, used = workload.files[0], workload.root / "used"
    if not used.exists():
        used.mkdir()
        run([*COMMAND, "compact", chat, "--format", "sillytavern", "--out", "out", "--cache", "cache"], used)
    shutil.copytree(used, scratch, dirs_exist_ok=True)
    paths = {"CHAT": chat, "COMPACTED": "out/0.compacted.jsonl"}
    done = run([*COMMAND, *(paths.get(word, word) for word in words.split()), "--cache", "cache"], scratch)
    return Timing((done.seconds,), done.peak_megabytes)


def time_library(form: str, workload: Workload, scratch: Path) -> Timing:
    script = [sys.executable, HERE / "run_library.py", form, workload.files[0]]
    cold, live = run([*script, "cold", 0], scratch), run([*script, "live", LIVE_TURNS], scratch)
    return Timing((cold.seconds, median(map(float, live.output.split()))), cold.peak_megabytes)


async def time_proxy(workload: Workload) -> Timing:
    """Cold is from starting the proxy to its first answer."""
    history = read_history(workload.files[0])
    started = time.perf_counter()
    async with serving() as (session, _, proxied):
        start_up = time.perf_counter() - started
        first, *further = await time_turns(session, proxied, history, turn_lengths(history, LIVE_TURNS + 1))
        return Timing((start_up + first, median(further)), await resident_megabytes(session, proxied))


def all_rows(langchain: str | None) -> Iterator[Row]:
    def commands(most_messages: float, *some: str, takes_folders: bool = True) -> Iterator[Row]:
        return (Row(words, partial(time_command, words), most_messages, takes_folders) for words in some)

    if langchain:
        yield Row("LangChain", partial(time_script, langchain, "run_langchain.py"), math.inf, takes_folders=True)
    yield from commands(math.inf, "compact", "summarize", "stats")
    yield from commands(10_000, "compact --json", "compact --format text", "compact --format sillytavern")
    yield from commands(10_000, "compact --fresh", "summarize --json", "summarize --brief", "summarize --chapters")
    yield from commands(10_000, "summarize --format markdown", "summarize --format lorebook", "replay")
    yield from commands(1000, "replay --json", "replay --csv", "replay --html page.html", "replay --sweep")
    yield from commands(10_000, "edit", takes_folders=False)
    for words in (
        "edit CHAT --pin Fact",
        "compact COMPACTED --undo",
        "cache verify",
        "cache prune",
        "cache forget CHAT",
    ):
        yield Row(words, partial(time_upkeep, words))
    yield Row("stats, of the cache", partial(time_upkeep, "stats"))
    for form in ("Chat", "dicts"):
        yield Row(f"library, given {form}", partial(time_library, form))
    yield Row("serve", lambda workload, _: asyncio.run(time_proxy(workload)))


def workloads(sources: dict[str, list[dict]], sizes: list[int], folder_chats: int, root: Path) -> Iterator[Workload]:
    def written(title: str, chats: list[list[dict]]) -> Workload:
        for number, rows in enumerate(chats):
            write_rows(root / title / "now" / f"{number}.jsonl", rows[:-2])
            write_rows(root / title / "later" / f"{number}.jsonl", rows)
        return Workload(title, root / title, sum(len(rows) - 2 for rows in chats))

    for language, rows in sources.items():
        for size in sizes:
            yield written(f"{language} {size:,}", [grown(rows, size + 2)])
    if folder_chats:
        both = list(sources.values())
        chats = [grown(both[n % 2], FOLDER_CHAT_MESSAGES + 2, tag=f"{n}.") for n in range(folder_chats)]
        yield written(f"Folder of {folder_chats}", chats)


def best(row: Row, workload: Workload, enough_seconds: float) -> Timing:
    rounds: list[Timing] = []
    deadline = time.perf_counter() + enough_seconds
    while not rounds or (len(rounds) < ROUNDS and time.perf_counter() < deadline):
        with tempfile.TemporaryDirectory() as scratch:
            rounds.append(row.time(workload, Path(scratch)))
    seconds = tuple(map(min, zip(*(each.seconds for each in rounds), strict=True)))
    print(f"{workload.title}, {row.name}, best of {len(rounds)}: {figures(seconds)} s", file=sys.stderr)
    return Timing(seconds, max(each.megabytes for each in rounds))


def measure(rows: list[Row], workload: Workload, enough_seconds: float) -> dict[str, Timing]:
    """Every ratio hangs on the floor, so it is timed both before the rows and after."""
    floor = Row("floor", partial(time_script, sys.executable, "floor.py"))
    timings = {row.name: best(row, workload, enough_seconds) for row in [floor, *rows]}
    return timings | {"floor": min(timings["floor"], best(floor, workload, enough_seconds))}


def figures(values: tuple[float, ...], unit: float = 1) -> str:
    return " / ".join(f"{value / unit:.{2 if value / unit >= 0.1 else 4}f}" for value in values)


def report(names: list[str], columns: dict[str, dict[str, Timing]]) -> None:
    cells: dict[str, Callable[[Timing, Timing], str]] = {
        "Times the floor: cold / after one more turn": lambda own, floor: figures(own.seconds, floor.seconds[0]),
        "Seconds: cold / after one more turn": lambda own, _: figures(own.seconds),
        "Peak memory of the largest process, in MB": lambda own, _: f"{own.megabytes:.0f}".replace("nan", "unknown"),
    }
    for title, cell in cells.items():
        table = (
            [name, *(cell(column[name], column["floor"]) if name in column else "" for column in columns.values())]
            for name in ["floor", *names]
        )
        print_table(title, ["", *columns], table)


def parsed_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("english", type=Path)
    parser.add_argument("chinese", type=Path)
    parser.add_argument(
        "--langchain", type=lambda name: Path(name).absolute(), metavar="PYTHON", help="one that has it"
    )
    parser.add_argument("--sizes", type=int, nargs="*", default=[140, 1000, 10_000], metavar="N", help="in messages")
    parser.add_argument("--folder", type=int, default=200, metavar="N", help="chats in the folder; 0 for no folder")
    parser.add_argument("--rows", nargs="+", metavar="NAME", help="only these, such as: compact 'library*'")
    parser.add_argument("--seconds", type=float, default=1, metavar="N", help="a row starts no round after this long")
    options = parser.parse_args()
    options.chosen = list(all_rows(options.langchain))
    if options.rows:
        names = ", ".join(repr(row.name) for row in options.chosen)
        options.chosen = [row for row in options.chosen if any(fnmatchcase(row.name, each) for each in options.rows)]
        if not options.chosen:
            parser.error(f"the rows are {names}")
    return options


def main() -> None:
    options = parsed_options()
    sources = {"English": read_rows(options.english), "Chinese": read_rows(options.chinese)}
    columns = {}
    with tempfile.TemporaryDirectory() as root:
        for workload in workloads(sources, options.sizes, options.folder, Path(root)):
            rows = [row for row in options.chosen if row.takes_folders or len(workload.files) == 1]
            rows = [row for row in rows if options.rows or workload.messages <= row.most_messages]
            columns[workload.title] = measure(rows, workload, options.seconds)
    report([row.name for row in options.chosen], columns)


if __name__ == "__main__":
    main()
