"""The commands as real processes: pipes, folders, settings and the cache."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
import threading
from pathlib import Path

import pytest
from helpers import CARAVAN, CASES, COMMAND, ESCORT, SAMPLES, run, started, story_rows, write_chat

from chatcompact import Compactor, __version__, read_chat

posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals or permissions")


def record(*arguments, **more):
    result = run(*arguments, "--json", **more)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def stored_text(home):
    return b"".join(path.read_bytes() for path in home.rglob("*") if path.is_file()).decode()


def test_compact_prints_messages_and_stores_its_files():
    first, again = record("compact", CARAVAN), record("compact", CARAVAN)
    assert first["summarizer_calls"] == again["cache_hits"] > 0 == again["summarizer_calls"]
    assert json.loads(run("compact", CARAVAN).stdout) == first["messages"] == again["messages"]
    assert json.loads(Path(first["prompt_file"]).read_text("utf-8")) == first["messages"]
    assert Path(first["summary_file"]).read_text("utf-8") == first["summary"] != ""


def test_a_pipe_gives_what_a_file_does():
    assert run("summarize", "-", stdin=ESCORT.read_text("utf-8")).stdout == run("summarize", ESCORT).stdout != ""


def test_chapters_show_their_messages_and_dates():
    assert "\n\n== Messages 0-" in run("summarize", CARAVAN, "--chapters").stdout
    parts = record("summarize", CARAVAN)["chapters"]
    assert [part["first"] for part in parts[1:]] == [part["last"] + 1 for part in parts[:-1]]
    assert (parts[-1]["last"], parts[0]["first_date"][:10]) == (134, "2026-10-01")


def test_a_batch_mirrors_its_folder_and_outlives_a_bad_file(tmp_path):
    for name in ("chats/Orrin/a.jsonl", "group chats/b.jsonl", "backups/c.jsonl"):
        write_chat(tmp_path / "data" / name, story_rows(6))
    (tmp_path / "data/chats/bad.jsonl").write_text("not a chat")
    result = run("summarize", tmp_path / "data", "--out", tmp_path / "out")
    written = sorted(path.relative_to(tmp_path / "out").as_posix() for path in (tmp_path / "out").rglob("*.*"))
    assert written == ["chats/Orrin/a.summary.txt", "group chats/b.summary.txt"]
    assert (result.returncode, result.stdout) == (1, "")
    assert "bad.jsonl, line 1" in result.stderr
    assert "failed" in result.stderr


def test_no_output_overwrites_an_input(tmp_path):
    inputs = [write_chat(tmp_path / name, story_rows(3)) for name in ("a.jsonl", "a.prompt.json")]
    before = inputs[1].read_bytes()
    assert run("compact", *inputs, "--out", tmp_path).returncode == 2
    assert inputs[1].read_bytes() == before


@pytest.mark.parametrize("command", [["summarize"], ["compact"], ["compact", "--format", "text"]])
def test_chat_text_stays_text_in_a_terminal(tmp_path, command):
    row = {"name": "[red]Orrin\x1b[2J", "mes": "The [/bold] ferry \x1b]0;title\x07 leaves \x9b2J at \u202edusk."}
    write_chat(tmp_path / "chats/a.jsonl", [row])
    write_chat(tmp_path / "chats/[bold]b.jsonl", [row])
    result = run(*command, tmp_path / "chats")
    assert "[/bold]" in result.stdout
    assert "[bold]b" in result.stderr
    assert not set("\x1b\x07\x9b\u202e") & set(result.stdout + result.stderr)


def test_chinese_survives_a_legacy_code_page():
    assert "樊照秋" in run("summarize", ESCORT, env={"PYTHONIOENCODING": "cp1252"}, cold=True).stdout


def test_a_closed_pipe_is_quiet():
    with subprocess.Popen([*COMMAND, "compact", SAMPLES], stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert process.stderr.read() == b""


@posix
def test_ctrl_c_exits_at_once_while_a_server_hangs(model):
    asked, release = threading.Event(), threading.Event()
    model.respond = lambda body: (asked.set(), release.wait(), {})[-1]
    command = [*COMMAND, "summarize", SAMPLES, "--model", "m", "--base-url", model.url]
    with started(command, stderr=subprocess.PIPE, text=True) as process:
        assert asked.wait(120)
        process.send_signal(signal.SIGINT)
        message = process.communicate(timeout=60)[1]
    release.set()
    assert (process.returncode, message) == (130, "interrupted; the summaries made so far are stored\n")


@pytest.mark.parametrize("wrong", [["--budget", "100"], ["--budget", "x"], ["--tokenizer", "nope"], ["--model", "x"]])
def test_wrong_usage_exits_with_2(wrong):
    assert run("compact", SAMPLES, *wrong).returncode == 2


def test_a_flag_beats_a_variable_which_beats_a_profile_and_the_file(tmp_path):
    config = tmp_path / "settings.toml"
    config.write_text("trigger-messages = 4\nkeep = 4\n[profiles.short]\nkeep = 3\ntrigger-messages = 3\n")

    def tail(*more, **env):
        chat = write_chat(tmp_path / "chat.jsonl", story_rows(20))
        return len(record("compact", chat, "--config", config, *more, env=env)["messages"]) - 1

    assert tail() == 4
    assert tail("--profile", "short") == tail(CHATCOMPACT_PROFILE="short") == 3
    assert tail("--profile", "short", CHATCOMPACT_TRIGGER_MESSAGES="2") == 2
    assert tail("--trigger-messages", "1", CHATCOMPACT_TRIGGER_MESSAGES="2") == 1
    config.write_text("bugdet = 600")
    assert 'no setting "bugdet"' in run("compact", CARAVAN, "--config", config).stderr


@pytest.mark.parametrize(
    ("arguments", "absent"),
    [
        (["--help"], "tiktoken openai genai_prices aiohttp"),
        (["compact", str(CARAVAN), "--chat-model", "gpt-5-mini"], "openai genai_prices aiohttp asyncio rich"),
    ],
)
def test_a_plain_run_loads_no_client_and_touches_no_network(arguments, absent):
    script = """
import sys
def watch(event, details):
    if event.startswith(("socket.", "import")):
        print(event, details[:1], file=sys.stderr)
sys.addaudithook(watch)
from chatcompact.cli.app import main
main()
"""
    env = os.environ | {"DEEPSEEK_API_KEY": "x", "OPENAI_API_KEY": "x"}
    events = subprocess.run([sys.executable, "-c", script, *arguments], env=env, capture_output=True).stderr.decode()
    assert "import ('typer',)" in events
    assert [name for name in absent.split() if f"import ('{name}',)" in events] == []
    assert [line for line in events.splitlines() if line.startswith("socket.") and "hostname" not in line] == []


def test_version():
    assert run("--version").stdout == f"chatcompact {__version__}\n"


@posix
def test_stored_files_are_owner_only():
    run("compact", CARAVAN)
    folder = Path(run("cache", "path").stdout.strip())
    assert {path.stat().st_mode & 0o077 for path in [folder, *folder.rglob("*")]} == {0}


def test_a_damaged_entry_is_found_and_made_again():
    first = record("summarize", CARAVAN)
    folder = Path(run("cache", "path").stdout.strip())
    for path in folder.glob("v1/free/*"):
        path.write_bytes(path.read_bytes()[:-3])
    assert run("cache", "verify").returncode == 1
    assert record("summarize", CARAVAN) == first
    assert run("cache", "verify").returncode == 0


def test_a_cache_that_cannot_be_written_costs_nothing(tmp_path, model):
    (tmp_path / "file").touch()
    result = run("summarize", CARAVAN, "--cache", tmp_path / "file/cache", "--model", "m", "--base-url", model.url)
    assert (result.returncode, model.requests) == (1, [])
    assert "--cache" in result.stderr


def test_prune_reaches_text_from_before_an_edit_and_spares_the_rest(tmp_path, model, home):
    rows, options = story_rows(80), ["--model", "m", "--base-url", model.url]
    path = tmp_path / "chat.jsonl"
    for text in ("Quillon hides nineteen emeralds.", "Petra waits."):
        rows[0]["mes"] = text
        run("summarize", write_chat(path, rows), *options)
        run("compact", path, "--budget", "2048")
    assert "Quillon" in stored_text(home)
    run("cache", "prune")
    assert "Quillon" not in stored_text(home)
    assert record("summarize", path, *options)["summarizer_calls"] == 0


def test_forget_removes_a_chat_and_spares_what_its_branch_shares(tmp_path, home):
    parent = Path(shutil.copy(CARAVAN, tmp_path))
    branch = SAMPLES / "en-caravan-branch.jsonl"
    run("summarize", parent, branch, CASES / "single.jsonl")
    run("compact", parent, "--next", "What did Iven scratch on the wall?")
    renamed = parent.rename(tmp_path / "renamed.jsonl")
    late_words = set(re.findall("[a-z]{8,}", record("summarize", renamed)["chapters"][-1]["text"]))
    word = max(word for word in late_words if word not in branch.read_text("utf-8"))
    assert word in stored_text(home)
    run("cache", "forget", renamed)
    assert word not in stored_text(home)
    assert record("summarize", branch)["summarizer_calls"] == 0


def test_a_long_chat_gives_the_same_prompt_on_every_core_as_on_one(tmp_path):
    path = write_chat(tmp_path / "long.jsonl", story_rows(900, sentences=15))
    alone = Compactor(cache=tmp_path / "alone").compact(read_chat(path), next_message="Who hid the kettle?")
    assert json.loads(run("compact", path, "--next", "Who hid the kettle?").stdout) == alone.messages


@posix
def test_a_pipe_given_by_name_is_read_whole():
    path = CASES / "05_hidden_narrator_comment_tool.jsonl"
    piped = record("stats", "/dev/stdin", stdin=path.read_text("utf-8"))
    assert piped["hidden_messages"] == record("stats", path)["hidden_messages"] == 4
