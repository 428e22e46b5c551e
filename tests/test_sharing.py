"""Chats that share a cache, a past or a name keep what is their own."""

import json
import shutil

import pytest
from helpers import run, story_rows, text_of, write_chat

from chatcompact import Compactor, read_chat

PIN = "Tamsin cannot swim."


@pytest.fixture
def main(tmp_path):
    return write_chat(tmp_path / "chats/main.jsonl", story_rows(160))


@pytest.fixture
def branch(tmp_path):
    return write_chat(tmp_path / "chats/branch.jsonl", story_rows(160)[:100] + story_rows(160, seed=1)[100:])


@pytest.fixture
def paid(model):
    return ["--model", "m", "--base-url", model.url]


def record(*arguments):
    return json.loads(run(*arguments, "--json").stdout)


def test_forgetting_a_chat_spares_a_renamed_branch(main, branch, paid):
    run("edit", branch, "--pin", PIN)
    run("compact", main, branch, *paid)
    renamed = branch.rename(branch.with_name("renamed.jsonl"))
    run("cache", "forget", main)
    after = record("compact", renamed, *paid)
    assert (after["summarizer_calls"], PIN in after["summary"]) == (0, True)


def test_forgetting_a_chat_spares_a_copy_from_the_same_batch(main, paid):
    copy = shutil.copy(main, main.with_name("z.jsonl"))
    run("compact", main.parent, "--jobs", "1", *paid)
    run("cache", "forget", main)
    assert record("compact", copy, *paid)["summarizer_calls"] == 0


def test_forget_reaches_a_chat_that_came_without_names(main, home):
    Compactor().compact([{"role": message.role, "content": message.text} for message in read_chat(main)])
    run("cache", "forget", main)
    assert not any(b"coppers" in path.read_bytes() for path in home.rglob("*") if path.is_file())


def test_a_deleted_chat_is_forgotten_by_its_name_unless_several_had_it(main, branch, home):
    def stored_text():
        return b"".join(path.read_bytes() for path in home.rglob("*") if path.is_file())

    for path, seed in ((main, 1), (branch, 2), (branch, 3)):
        with Compactor().editing(read_chat(write_chat(path, story_rows(9, seed=seed)))) as editor:
            editor.pin(f"Secret {seed}.")
        path.unlink()
    assert run("cache", "forget", main).returncode == 0
    assert "several chats" in run("cache", "forget", branch).stderr
    assert [seed for seed in (1, 2, 3) if b"Secret %d." % seed in stored_text()] == [2, 3]


def test_prune_spares_paid_notes_on_a_reply_that_was_retried_without_a_file(main, model):
    chat = [{"role": message.role, "content": message.text} for message in read_chat(main)[:21]]
    retried = [*chat[:-1], {"role": "assistant", "content": "Orrin turns the boat round."}]
    for branch in (chat, retried):
        Compactor(model="m", base_url=model.url).summarize(branch)
    run("cache", "prune")
    assert Compactor(model="m", base_url=model.url).summarize(chat).receipt.summarizer_calls == 0


@pytest.mark.parametrize("kept", [slice(100), slice(130, None)], ids=["end deleted", "beginning deleted"])
@pytest.mark.parametrize("is_run_again", [False, True])
def test_prune_reaches_the_offline_notes_on_text_that_was_deleted(main, home, kept, is_run_again):
    rows = story_rows(240)
    for row in rows[100:130]:
        row["mes"] = row["mes"].replace("coppers", "zyzzyvas")
    assert "zyzzyvas" in Compactor().summarize(read_chat(write_chat(main, rows)), save=True).text
    write_chat(main, rows[kept])
    if is_run_again:
        Compactor().summarize(read_chat(main))
    run("cache", "prune")
    assert not any(b"zyzzyvas" in path.read_bytes() for path in home.rglob("*") if path.is_file())
    assert not is_run_again or Compactor().summarize(read_chat(main)).receipt.summarizer_calls == 0


def test_prune_spares_what_was_paid_for_before_a_file_was_cut_back(main, paid):
    run("summarize", main, *paid)
    moved = main.rename(main.with_name("moved.jsonl"))
    run("summarize", write_chat(main, story_rows(100)), *paid)
    run("cache", "prune")
    assert record("summarize", moved, *paid)["summarizer_calls"] == 0


def test_a_file_that_is_cut_back_and_played_on_keeps_only_its_latest_prompt(main):
    for seed in range(3):
        chat = read_chat(write_chat(main, story_rows(100) + story_rows(120, seed=seed)[100:]))
        prompt = Compactor().compact(chat, save=True)
    assert set(prompt.prompt_file.parent.iterdir()) == {prompt.prompt_file, prompt.summary_file}


def test_prune_spares_what_a_next_message_did_not_change(main, paid):
    run("summarize", main, *paid)
    run("compact", main, "--next", "And then?", *paid)
    run("cache", "prune")
    assert record("summarize", main, *paid)["summarizer_calls"] == 0


def test_a_branch_cannot_overwrite_its_parents_correction(main, branch):
    for path in (main, branch):
        with Compactor().editing(read_chat(path)) as editor:
            editor.correct(1, f"Written in {path.stem}.")
    for path, other in ((main, branch), (branch, main)):
        summary = Compactor().compact(read_chat(path)).summary
        assert f"Written in {path.stem}." in summary
        assert f"Written in {other.stem}." not in summary


def test_a_correction_that_cannot_fit_is_reported(main):
    with Compactor().editing(read_chat(main)) as editor:
        editor.correct(1, "Petra counts a crate. " * 200)
    assert "does not fit" in run("compact", main, "--budget", "512").stderr


def test_a_reused_file_name_brings_no_pin_with_it(main):
    run("edit", main, "--pin", PIN)
    write_chat(main, story_rows(160, seed=2))
    assert PIN not in run("edit", main).stdout


def test_a_list_of_a_continued_chats_messages_keeps_its_memory(main, tmp_path):
    run("compact", main, "--fresh", "--out", tmp_path)
    fresh = read_chat(tmp_path / "main.fresh.jsonl")
    assert Compactor().compact([*fresh]).summary == Compactor().compact(fresh).summary != ""


def test_a_correction_that_is_set_aside_is_reported_by_replay(main):
    with Compactor().editing(read_chat(main)) as editor:
        editor.correct(1, PIN)
    write_chat(main, story_rows(160)[:3] + story_rows(160)[4:])
    assert "set aside" in run("replay", main).stderr


def test_play_counts_the_callers_own_messages_as_a_slice_does(main):
    chat = [{"role": "system", "content": "A card."}, *read_chat(main)]
    lengths = (1, 80, len(chat))
    expected = [text_of(Compactor().compact(chat[:length])) for length in lengths]
    assert list(map(text_of, Compactor().play(chat, lengths))) == expected


def test_another_commands_format_is_left_alone(main):
    env = {"CHATCOMPACT_FORMAT": "markdown", "CHATCOMPACT_NEXT": "Not this."}
    assert run("summarize", main, env=env).stdout.startswith("# ")
    assert "Not this." not in json.loads(run("compact", main, env=env).stdout)[-1]["content"]


def test_a_sweep_never_advises_a_budget_too_small_for_the_pins(tmp_path):
    chat = write_chat(tmp_path / "chat.jsonl", story_rows(40))
    run("edit", chat, "--pin", "Petra counts a crate. " * 500)
    assert run("compact", chat, "--budget", 2048).returncode == 1
    report = record("replay", chat, "--sweep", "--prices", "deepseek-flash=1/1/1")
    cheapest = min(report["sweep"], key=lambda each: each["total_usd"])
    assert cheapest["budget_tokens"] == 2048 < report["best_budget_tokens"]  # So price alone would choose it.
    assert run("compact", chat, "--budget", report["best_budget_tokens"]).returncode == 0


def test_forgetting_a_chat_reaches_what_its_fresh_export_stored(main, home):
    run("edit", main, "--pin", "Petra hates zyzzyvas.")
    assert run("compact", main, "--fresh", "--keep", 1).returncode == 0
    run("cache", "forget", main)
    stored = [path.read_bytes() for path in home.rglob("*") if path.is_file()]
    assert [body for body in stored if b"zyzzyvas" in body or b"coppers" in body] == []
