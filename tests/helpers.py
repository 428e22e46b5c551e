"""Chats to test with, and the command as a real process."""

import json
import os
import pickle
import random
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path

import warm

from chatcompact.pipeline.cores import Cores

CASES = Path(__file__).parent / "cases"
SAMPLES = Path(__file__).parent.parent / "sample_chats"
CARAVAN = SAMPLES / "en-caravan.jsonl"
ESCORT = SAMPLES / "zh-escort.jsonl"
COMMAND = [sys.executable, "-m", "chatcompact"]
# Workers start like this on Windows and macOS.
SPAWNING = [
    sys.executable,
    "-c",
    "import multiprocessing as m; m.set_start_method('spawn'); from chatcompact.cli.app import main; main()",
]

_PEOPLE = "Orrin Tamsin Petra Velka Bram Isolde Kestrel Dunya".split()
_DEEDS = "bought hid promised stole mended lost found sold".split()
_THINGS = "lantern compass ledger saddle kettle banner fiddle anchor bracelet telescope".split()
_PLACES = "mill harbour chapel orchard market lighthouse cellar bridge".split()


class PicklingCores(Cores):
    """Sends work and results through pickle, as other processes would have them."""

    count = 3

    def __init__(self):
        self.items_sent = 0
        self.kinds_of_work = set()

    def share(self, work, items, least):
        if len(items) < least:
            return map(work, items)
        self.items_sent += len(items)
        self.kinds_of_work.add(getattr(work, "func", work).__name__)
        work, items = pickle.loads(pickle.dumps((work, items)))
        return iter(pickle.loads(pickle.dumps(list(map(work, items)))))

    hand_off = share


def run(*arguments, stdin=None, env=None, cold=False):
    """Run `chatcompact`, which must never end in a traceback. A `cold` run, or a piped one, starts Python anew."""
    arguments, env = list(map(str, arguments)), os.environ | (env or {})
    if warm.AVAILABLE and not cold and stdin is None:
        (result,) = warm.run(arguments, env=env, timeout_seconds=300)
    else:
        command = [*COMMAND, *arguments]
        result = subprocess.run(command, input=stdin or "", capture_output=True, encoding="utf-8", env=env, timeout=300)
    assert "Traceback" not in result.stderr, result.stderr
    return result


def run_at_once(copies, *arguments):
    if warm.AVAILABLE:
        return warm.run(list(map(str, arguments)), env=dict(os.environ), timeout_seconds=300, copies=copies)
    with ThreadPoolExecutor(copies) as pool:
        return list(pool.map(lambda _: run(*arguments), range(copies)))


@contextmanager
def started(command, **options):
    """A process that is killed on the way out, so that a failing test does not wait for it."""
    with subprocess.Popen(command, **options) as process:
        try:
            yield process
        finally:
            process.kill()


def story_rows(length, *, seed=0, sentences=12):
    """SillyTavern rows of an invented story, the character first. Message n holds the word f"mark{n}x"."""
    rng = random.Random(seed)
    start = datetime(2026, 3, 1, 10, tzinfo=UTC)

    def sentence():
        person, deed, thing, place = map(rng.choice, (_PEOPLE, _DEEDS, _THINGS, _PLACES))
        return f"{person} {deed} the {thing} at the {place} for {rng.randrange(2, 900)} coppers."

    return [
        {
            "name": "Tamsin" if n % 2 else "Orrin",
            "is_user": n % 2 == 1,
            "send_date": (start + timedelta(minutes=n)).isoformat(),
            "mes": " ".join([*(sentence() for _ in range(1 if n % 2 else sentences)), f"The sign reads mark{n}x."]),
        }
        for n in range(length)
    ]


def write_chat(path, rows):
    header = {"chat_metadata": {}, "user_name": "unused", "character_name": "unused"}
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("\n".join(json.dumps(row, ensure_ascii=False) for row in [header, *rows]), "utf-8")
    return path


def text_of(prompt):
    return "\n".join(message["content"] for message in prompt.messages)
