"""Set what `replay` predicts beside a count of the requests that really leave the proxy, under each provider's rule.

The real SillyTavern plays the chat from its greeting, with and without an Author's Note, against a model that answers
with the chat's own replies. Its requests then go through `chatcompact serve` once for each model, are recorded behind
it, and are billed by bills.py. `replay` gets SillyTavern's export, and the size of the preamble.

It needs what the tests of the real SillyTavern need: see tests/sillytavern.py.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import cache
from itertools import pairwise, takewhile
from pathlib import Path
from typing import Any, NamedTuple

from bills import bill
from chats import read_rows, write_rows
from facts import tokens
from harness import COMMAND, HERE, print_table

sys.path.append(str(HERE.parent / "tests"))
from proxying import serve_command
from sillytavern import ChatModel, Tavern, running_tavern

CARD = "The lamp is lit at dusk and trimmed at dawn. " * 100
NOTE = "[Keep the pace slow, and let the weather and the state of the road show in every scene.]"


class Case(NamedTuple):
    rule: str
    model: str
    input_usd: float  # For a million tokens.
    read_usd: float
    write_usd: float = 0
    processing: str = ""  # SillyTavern's post-processing. Its DeepSeek source always applies "semi".


CASES = (
    Case("deepseek-thinking", "deepseek-flash", 0.15, 0.003, processing="semi"),
    Case("deepseek", "deepseek-flash", 0.15, 0.003, processing="semi"),
    Case("anthropic", "anthropic/claude-sonnet-5.6", 2, 0.1, 2.5),
    Case("openai", "gpt-6.2-sol", 2, 0.1, 2.5),
    Case("openai-old", "gpt-5.5", 5, 0.5),
    Case("gemini", "gemini-3.8-flash", 1.5, 0.15),
    Case("prefix", "my-model", 1, 0.1),
    Case("none", "claude-sonnet-5-6", 2, 0.1),
)


class Recording(NamedTuple):
    requests: list[dict[str, Any]]
    replies: list[str]
    export: Path


def play(tavern: Tavern, chat: Path, export: Path, *, note: bool, processing: str) -> Recording:
    rows = read_rows(chat)
    turns = [(one["mes"], other["mes"]) for one, other in pairwise(rows) if one["is_user"] and not other["is_user"]]
    write_rows(export, [rows[0] | {"name": "Orrin"}])
    with ChatModel(reply for _, reply in turns) as model:
        tavern.connect(model.url, context_tokens=1_000_000, custom_prompt_post_processing=processing)
        tavern.import_chat(export)
        tavern.command(f"/inject id=card position=before {CARD}")
        if note:
            tavern.command(f"/note {NOTE}")
        replies = [tavern.send(text) for text, _ in turns]
    return Recording(model.requests, replies, tavern.export_chat(export))


def counted_usd(recording: Recording, case: Case, options: list[str], log: Path) -> float:
    with ChatModel() as model, serve_command(log, "--upstream", model.url, *options) as proxy:
        for request in recording.requests:
            if proxy.chat(request | {"model": case.model}).status != 200:
                sys.exit(log.read_text("utf-8"))
    turns = zip((request["messages"] for request in model.requests), recording.replies, strict=True)
    usage = bill(turns, cache(tokens), [case.rule])[case.rule]
    plain = usage.sent - usage.read - usage.written
    return (plain * case.input_usd + usage.read * case.read_usd + usage.written * case.write_usd) / 1e6


def predicted_usd(recording: Recording, case: Case, options: list[str]) -> float:
    preamble = takewhile(lambda message: message["role"] == "system", recording.requests[-1]["messages"])
    preamble_tokens = sum(tokens(message["content"]) + 4 for message in preamble)
    prices = f"{case.model}={case.input_usd}/{case.read_usd}/0/{case.write_usd}"  # The same at every hour.
    terms = ["--preamble-tokens", str(preamble_tokens), "--cache-rule", case.rule, "--prices", prices]
    output = subprocess.check_output([*COMMAND, "replay", recording.export, "--json", *options, *terms])
    return json.loads(output)["policies"]["chatcompact"]["input_usd"]


def compare(chat: Path, budget: int, folder: Path) -> Iterator[list[str]]:
    recordings = {}
    with running_tavern(folder) as tavern:
        for processing in sorted({case.processing for case in CASES}):
            for note in (False, True):
                export = folder / f"played-{processing}-{note}.jsonl"
                recordings[processing, note] = play(tavern, chat, export, note=note, processing=processing)
    for case in CASES:
        options = ["--budget", str(budget), "--chat-model", case.model, "--tokenizer", "cl100k_base"]
        options += ["--cache", str(folder / "cache")]
        row = [case.rule, case.model]
        for note in (False, True):
            recording = recordings[case.processing, note]
            counted = counted_usd(recording, case, options, folder / "serve.log")
            row += [f"${counted:.4f}", f"{predicted_usd(recording, case, options) / counted - 1:+.1%}"]
        yield row


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("budget", type=int)
    parser.add_argument("chat", type=Path)
    options = parser.parse_args()
    header = ["Rule", "Model", "Prompts, as counted", "`replay`", "With a note, as counted", "`replay`"]
    with tempfile.TemporaryDirectory() as folder:
        rows = compare(options.chat, options.budget, Path(folder))
        print_table(f"{options.chat.stem} at {options.budget}", header, rows)


if __name__ == "__main__":
    main()
