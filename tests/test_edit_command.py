"""`chatcompact edit`, and what the cache commands do with its work."""

import sys

import pytest
from helpers import run, story_rows, write_chat

from chatcompact import Compactor, read_chat

ROWS = story_rows(60)


@pytest.fixture
def chat(tmp_path):
    return write_chat(tmp_path / "chat.jsonl", ROWS)


def editor(tmp_path, code):
    script = tmp_path / "my editor.py"
    script.write_text(f"import sys, pathlib\ndraft = pathlib.Path(sys.argv[1])\n{code}", "utf-8")
    return {"VISUAL": "", "EDITOR": f'"{sys.executable}" "{script}"', "TMPDIR": str(tmp_path)}


def test_a_live_compactor_sees_a_pin_come_and_go(chat):
    live, story = Compactor(budget=1024), read_chat(chat)
    before = live.compact(story).messages
    id = run("edit", chat, "--pin", "[bold]Tamsin\ncannot swim.").stderr.split()[-1]
    assert "[bold]Tamsin cannot swim." in live.compact(story).summary
    assert f"{id}  [bold]Tamsin cannot swim." in run("edit", chat).stdout
    assert run("edit", chat, "--unpin", id).returncode == 0
    assert live.compact(story).messages == before


def test_notes_are_corrected_in_an_editor_and_reverted(chat, tmp_path):
    before = Compactor().summarize(read_chat(chat), by_chapter=True).parts[1].text
    env = editor(tmp_path, "draft.write_text('琴丢了。\\n' + draft.read_text('utf-8'), 'utf-8')")
    assert run("edit", chat, "--correct", 2, env=env).returncode == 0
    assert run("edit", chat, "--notes", 2).stdout.startswith(f"琴丢了。\n{before}")
    assert "琴丢了。" in run("edit", chat, "--revert", 2).stderr
    assert Compactor().summarize(read_chat(chat), by_chapter=True).parts[1].text == before
    assert not list(tmp_path.glob("chapter-*"))


def test_an_editor_that_fails_loses_nothing_typed(chat, tmp_path):
    result = run("edit", chat, "--correct", 1, env=editor(tmp_path, "draft.write_text('Typed.'); sys.exit(1)"))
    (draft,) = tmp_path.glob("chapter-*")
    assert (result.returncode, draft.read_text()) == (1, "Typed.")
    assert str(draft) in result.stderr


def test_a_set_aside_correction_is_reported_and_can_be_read(chat, tmp_path):
    (tmp_path / "notes.txt").write_text("The zither is lost.", "utf-8-sig")
    run("edit", chat, "--correct", 1, "--from", tmp_path / "notes.txt")
    write_chat(chat, ROWS[:3] + ROWS[4:])
    result = run("summarize", chat)
    assert "set aside" in result.stderr
    assert "zither" not in result.stdout
    assert "It reads:\nThe zither is lost." in run("edit", chat).stdout


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--notes", 99], "no chapter 99"),
        (["--redo", 1], "--model"),
        (["--pin", " "], "empty"),
        (["--unpin", "x"], "no pin"),
    ],
)
def test_wrong_usage_says_what_to_do(chat, options, message):
    result = run("edit", chat, *options)
    assert result.returncode == 2
    assert message in result.stderr


def test_forget_removes_edits_once_no_branch_has_them(chat, tmp_path, home):
    branch = write_chat(tmp_path / "branch.jsonl", ROWS + story_rows(4, seed=1))
    run("edit", chat, "--pin", "The zither is lost.")
    Compactor().compact(read_chat(branch))
    # No variable may widen what is removed.
    assert "kept 1 pin" in run("cache", "forget", chat, env={"CHATCOMPACT_BRANCHES": "1"}).stdout
    assert "zither" in Compactor().compact(read_chat(branch)).summary
    assert "removed 1 pin" in run("cache", "forget", branch).stdout
    assert not any(b"zither" in file.read_bytes() for file in home.rglob("*") if file.is_file())


def test_edits_damaged_beyond_repair_stop_a_run_until_they_are_given_up(chat, home):
    run("edit", chat, "--pin", "The zither is lost.")
    for file in home.rglob("user/*"):
        file.write_bytes(file.read_bytes()[:-5])
    result = run("compact", chat)
    assert (result.returncode, result.stdout) == (1, "")
    assert "--discard-damaged" in result.stderr
    assert run("cache", "prune", "--discard-damaged").returncode == 0
    assert Compactor().compact(read_chat(chat)).messages
