"""Kills, full disks and hostile input end in a clear message or the right result."""

import json
import os
import signal
import subprocess
import sys
import time
import tracemalloc
from pathlib import Path

import pytest
from helpers import COMMAND, SPAWNING, run, started, story_rows, write_chat
from hypothesis import given, settings
from hypothesis import strategies as st

from chatcompact import Compactor, read_chat
from chatcompact.chat import Chat
from chatcompact.cli import outcomes
from chatcompact.cli.compact import compact
from chatcompact.errors import ChatError
from chatcompact.formats.lorebook import lorebook
from chatcompact.memory.chapters import Chapter, Passage
from chatcompact.settings import Settings
from chatcompact.summarizers.offline import take_notes
from chatcompact.text.markup import story_of
from chatcompact.text.sentences import sentences

PIECES = [
    *'<>*"“”（）[]:：.,;!?。！，…|& \n\u3000İ他我',
    *"<b>|</b>|<details>|<status>|<think>|<!--|```|&#42;|Well, |She |Petra: |frowns|王五|Time: |, like a ".split("|"),
]


def stored_text(cache):
    return b"".join(path.read_bytes() for path in cache.rglob("*") if path.is_file())


@pytest.fixture
def folder(tmp_path):
    for seed in range(3):
        write_chat(tmp_path / "chats" / f"{seed}.jsonl", story_rows(60, seed=seed))
    return tmp_path / "chats"


@pytest.fixture
def busy_batch(folder, tmp_path):
    """One worker has finished a chat, and the other waits for ever on a named pipe."""
    if sys.platform == "win32":
        pytest.skip("Windows has no FIFOs or SIGINT to send")
    (tmp_path / "silent").mkdir()
    os.mkfifo(tmp_path / "silent" / "pipe.jsonl")  # In a folder, since a pipe that is named is read before the batch.
    arguments = ["summarize", folder / "0.jsonl", tmp_path / "silent", "--json"]
    with started([*SPAWNING, *arguments], stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.readline()
        yield process


def test_spawned_workers_write_a_batch_and_exit_quietly(folder, tmp_path):
    arguments = ["compact", folder, "--format", "sillytavern", "--out", tmp_path / "out"]
    result = subprocess.run([*SPAWNING, *arguments], capture_output=True, check=True)
    assert b"Warning" not in result.stderr
    assert [len(read_chat(path)) for path in (tmp_path / "out").iterdir()] == [60, 60, 60]


def test_an_interrupt_stops_busy_workers(busy_batch):
    busy_batch.send_signal(signal.SIGINT)
    assert busy_batch.communicate(timeout=60)[1] == b"interrupted; the summaries made so far are stored\n"
    assert busy_batch.returncode == 130


def test_no_worker_outlives_a_killed_batch(busy_batch):
    busy_batch.kill()
    assert busy_batch.communicate(timeout=60)[0] == b""  # The pipe closes only when every worker has gone.


def test_forget_reaches_what_a_killed_run_left(tmp_path):
    chat, cache = write_chat(tmp_path / "chat.jsonl", story_rows(4000)), tmp_path / "cache"
    with subprocess.Popen([*COMMAND, "summarize", chat, "--cache", cache], stdout=subprocess.DEVNULL) as process:
        while process.poll() is None and b"coppers" not in b"".join(map(Path.read_bytes, cache.glob("*/free/*"))):
            time.sleep(0.01)
        process.kill()
    (cache / "v1" / "tmp" / "draft").write_text("Nine coppers.")
    assert run("cache", "forget", chat, "--cache", cache).returncode == 0
    assert b"coppers" not in stored_text(cache)


def test_a_full_disk_is_an_error_that_loses_nothing(folder, tmp_path):
    resource = pytest.importorskip("resource")
    chat = folder / "0.jsonl"
    run("edit", chat, "--pin", "Tamsin cannot swim.")
    for arguments in (
        ["compact"],
        ["compact", "--undo", "--out", tmp_path],
        ["edit", "--pin", "Orrin can."],
        ["edit", "--correct", "1"],
    ):
        result = subprocess.run(
            [*COMMAND, *arguments, chat],
            capture_output=True,
            env=os.environ | {"TMPDIR": str(tmp_path), "PYTHONDONTWRITEBYTECODE": "1"},
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100)),
        )
        assert (result.returncode, result.stderr[:7]) == (1, b"error: ")
    assert not list(tmp_path.glob("*.jsonl"))
    assert "Tamsin cannot swim." in run("compact", chat).stdout
    assert run("cache", "verify").returncode == 0


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_a_file_name_need_not_be_utf8(folder):
    (folder / "0.jsonl").rename(folder / os.fsdecode(b"\xfe.jsonl"))
    (folder / os.fsdecode(b"\xff.jsonl")).write_text("not a chat")
    results = map(json.loads, run("summarize", folder, "--json").stdout.splitlines())
    assert ["error" in result for result in results] == [False, False, False, True]


def test_an_export_is_never_held_whole(folder, tmp_path, monkeypatch):
    chat = write_chat(tmp_path / "chat.jsonl", [row | {"swipes": ["word " * 20_000]} for row in story_rows(100)])
    monkeypatch.setattr(outcomes, "_HELD_BYTES", 1000)
    compact([str(folder / "0.jsonl")], Settings(), undo=True, out=tmp_path / "out")  # It loads the tokenizer.
    tracemalloc.start()
    compact([str(chat)], Settings(), undo=True, out=tmp_path / "out")
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert read_chat(tmp_path / "out" / "chat.restored.jsonl").messages == read_chat(chat).messages
    assert peak_bytes < chat.stat().st_size / 2


def test_a_chat_that_cannot_be_written_back_puts_out_no_part_of_itself(folder):
    write_chat(folder / "0.jsonl", [*story_rows(4), {"mes": "Deep.", "extra": json.loads("[" * 300 + "]" * 300)}])
    assert run("compact", folder / "0.jsonl", "--undo").stdout == ""
    failed, *others = map(json.loads, run("compact", folder, "--undo", "--json").stdout.splitlines())
    assert "nested too deeply" in failed["error"]
    assert [len(each["chat"].split("\n")) for each in others] == [61, 61]


def test_compacting_every_turn_does_not_bloat_the_cache(tmp_path):
    chat = read_chat(write_chat(tmp_path / "chat.jsonl", story_rows(400)))
    Compactor(cache=tmp_path / "once", budget=2048).compact(chat, save=True)
    compactor = Compactor(cache=tmp_path / "often", budget=2048)
    for length in range(2, len(chat) + 1, 2):
        compactor.compact(Chat(chat.messages[:length], chat.path), save=True)
    assert len(stored_text(tmp_path / "often")) < 2 * len(stored_text(tmp_path / "once"))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"mes": "One."}\n{"mes": "Two."},', "line 2: not a whole JSON object"),
        ('{"mes": "One."}\n{"mes": "Two.",}', "line 2: not a whole JSON object"),
        ('{"role": "user", "content": "Deep.", "extra": ' + "[" * 300 + "]" * 300 + "}", "nested too deeply"),
        (json.dumps({"name": "n" * 501, "mes": ""}), "a name over the limit"),
        (json.dumps({"name": "n" * 500, "mes": "{{char}}" * 9000}), "names filled in, is over the limit"),
    ],
    ids=["comma after", "comma inside", "nesting", "long name", "macros"],
)
def test_what_would_be_misread_or_blow_up_is_refused(tmp_path, text, cause):
    (tmp_path / "chat.jsonl").write_text(text)
    with pytest.raises(ChatError, match=cause):
        read_chat(tmp_path / "chat.jsonl")


def test_a_last_line_cut_at_any_byte_is_only_cut_off(tmp_path):
    line = r'{"mes": "{{user}} 付 \u00e9\n", "extra": {"a": [-1.5e3, true, null]}, "is_user": false}'.encode()
    for length in range(1, len(line)):
        (tmp_path / "chat.jsonl").write_bytes(b'{"mes": "One."}\n' + line[:length])
        assert "cut off" in read_chat(tmp_path / "chat.jsonl").warnings[0]


@pytest.mark.parametrize("unit", ["。", "<", "*", " ", "<b>", '"a," '])
def test_a_megabyte_of_one_thing_is_read_in_linear_time(unit):
    """In quadratic time this would not finish."""
    found = sentences(story_of(f"Start.\n{unit * (2**20 // len(unit))}\nEnd.").text, "Orrin")
    assert (found[0].text, found[-1].text) == ("Start.", "End.")


def test_a_huge_message_full_of_names_is_recalled_and_exported(tmp_path):
    names = ("Z" + "".join(chr(ord("a") + int(digit)) for digit in str(number)) for number in range(1500))
    rows = story_rows(20)
    rows[2]["mes"] = "".join(f'*{name} frowns.* "Go." ' for name in names) + '"The zebra cost nine marks."'
    chat, compactor = read_chat(write_chat(tmp_path / "chat.jsonl", rows)), Compactor()
    prompt = compactor.compact(chat, next_message="Do you remember what the zebra cost?")
    assert "The zebra cost nine marks" in json.dumps(prompt.messages)
    assert "zebra" in json.dumps(lorebook(compactor.summarize(chat, brief=True, by_chapter=True), chat))


@settings(max_examples=300)
@given(st.lists(st.lists(st.sampled_from(PIECES)).map("".join), min_size=1, max_size=4))
def test_any_text_gives_notes_with_no_empty_line(texts):
    passages = tuple(Passage("Orrin", "assistant", *story_of(text, previous=texts[0])) for text in texts)
    assert all(line.text.strip('*"') for line in take_notes(Chapter(0, len(texts), "", passages), ()).notes)
