"""What a model is sent on a cold run, on a rerun, for a branch and after a change, and how much sooner than one by one.

usage: python benchmarks/paying_once.py CHAT.jsonl

The model is the tests' fake, whose summaries are about as long as they are asked to be. Input is whole requests,
instructions included, in cl100k_base tokens. Each run after the first starts from its own copy of the cold run's cache.
"""

import shutil
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from runpy import run_path
from statistics import median

from baselines import size
from chats import grown, read_rows, write_rows
from facts import tokens
from harness import COMMAND, HERE, print_table, run

from chatcompact import Compactor, read_chat

FakeModel = run_path(str(HERE.parent / "tests" / "fake_model.py"))["FakeModel"]

COMMANDS = ("compact", "summarize")
PLACES = 20
BRANCH_MESSAGES = 20
REPLY_SECONDS = 1
NEW_TEXT = "Petra burns the ledger."
QUOTE_CHARACTERS = 100  # Longer than a line of the fake's summaries, so only the message itself holds it.


def requests_for(command: str, rows: list[dict], folder: Path) -> list[list[dict]]:
    """The messages of each request that the command makes, with the cache in this folder."""
    chat = read_chat(write_rows(folder / "chat.jsonl", rows))
    with FakeModel() as model:
        compactor = Compactor(model="fake", base_url=model.url, api_key="none", cache=folder / "cache")
        if getattr(compactor, command)(chat).receipt.stand_ins:
            sys.exit("the offline summariser stood in for the model")
    return [request.body["messages"] for request in model.requests]


def requests_after(cold: Path, command: str, rows: list[dict]) -> list[list[dict]]:
    with tempfile.TemporaryDirectory() as folder:
        shutil.copytree(cold, folder, dirs_exist_ok=True)
        return requests_for(command, rows, Path(folder))


def input_tokens(requests: list[list[dict]]) -> int:
    return sum(size(message) for request in requests for message in request)


def changed(rows: list[dict], place: int, kind: str) -> list[dict]:
    row = rows[place]
    instead = {
        "editing": [row | {"mes": f"{row['mes']} {NEW_TEXT}"}],
        "inserting": [row | {"mes": NEW_TEXT}, row],
        "deleting": [],
    }
    return [*rows[:place], *instead[kind], *rows[place + 1 :]]


def paying(command: str, rows: list[dict], folder: Path) -> Iterator[tuple[str, object]]:
    cold = requests_for(command, rows, folder)
    if not cold:
        sys.exit("the chat fits the budget, so nothing is summarised; give a longer one")
    cold_tokens = input_tokens(cold)
    yield "Cold run: calls", len(cold)
    yield "Cold run: input tokens", f"{cold_tokens:,}"
    yield "Cold run: input over the chat's tokens", f"{cold_tokens / sum(tokens(row['mes']) for row in rows):.2f}"
    yield "Rerun: calls", len(requests_after(folder, command, rows))

    half = len(rows) // 4 * 2
    branch = requests_after(folder, command, rows[:half] + grown(rows[half:], BRANCH_MESSAGES, tag="branch "))
    name = f"Branch at message {half}, {BRANCH_MESSAGES} messages long"
    sent = "\n".join(request[-1]["content"] for request in branch)
    quotes = (max(row["mes"].split("\n"), key=len).strip() for row in rows[:half])
    yield f"{name}: calls", len(branch)
    yield f"{name}: share of the cold run's input", f"{input_tokens(branch) / cold_tokens:.1%}"
    yield f"{name}: earlier messages sent again", sum(len(each) > QUOTE_CHARACTERS and each in sent for each in quotes)

    places = [len(rows) * number // (PLACES + 1) for number in range(1, PLACES + 1)]
    for kind in ("editing", "inserting", "deleting"):
        resent = [input_tokens(requests_after(folder, command, changed(rows, place, kind))) for place in places]
        shares = f"{median(resent) / cold_tokens:.1%} / {max(resent) / cold_tokens:.1%}"
        yield f"Sent again after {kind} one message: median / most of {PLACES} places", shares


def waiting(command: str, path: Path, folder: Path) -> Iterator[tuple[str, object]]:
    with FakeModel(delay_seconds=REPLY_SECONDS) as model:
        options = ["--model", "fake", "--base-url", model.url, "--cache", "empty"]
        seconds = run([*COMMAND, command, path.resolve(), *options], folder).seconds
    one_by_one = len(model.requests) * REPLY_SECONDS
    yield f"At {REPLY_SECONDS} s a reply: the command / its calls one by one", f"{seconds:.1f} s / {one_by_one} s"
    yield f"At {REPLY_SECONDS} s a reply: times sooner", f"{one_by_one / seconds:.1f}"


def main(path: Path) -> None:
    rows, columns = read_rows(path), []
    for command in COMMANDS:
        with tempfile.TemporaryDirectory() as folder:
            columns.append(dict([*paying(command, rows, Path(folder)), *waiting(command, path, Path(folder))]))
    table = ([name, *(column[name] for column in columns)] for name in columns[0])
    print_table(f"{path.stem}: {len(rows):,} messages", ["", *COMMANDS], table)


if __name__ == "__main__":
    main(Path(sys.argv[1])) if len(sys.argv) == 2 else sys.exit(__doc__)
