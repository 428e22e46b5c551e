import csv
import io
import json
import os
import re
import shlex
import shutil
import subprocess

import pytest
from helpers import CARAVAN, CASES, run, story_rows, write_chat
from proxying import serve_command

SMALL = ("--budget", 1024)


@pytest.fixture
def chat(tmp_path):
    return write_chat(tmp_path / "chats" / "ferry.jsonl", story_rows(61))


def output_of(*arguments):
    result = run(*arguments)
    assert result.returncode == 0, result.stderr
    return result.stdout


def report(*arguments):
    return json.loads(output_of("replay", *SMALL, *arguments, "--json"))


def test_the_report_fits_80_columns_says_what_it_counted_and_ends_with_advice(chat, monkeypatch):
    monkeypatch.chdir(chat.parent)
    result = run("replay", chat.name, *SMALL, "--sweep", env={"COLUMNS": "200"})
    assert max(map(len, result.stdout.splitlines()[:-1])) <= 80
    text = " ".join(result.stdout.split())
    assert "No card or preset is counted" in text and "Simulated" in text and "Best budget" in text
    assert "Cheaper than sending everything" in text
    assert text.endswith(report(chat.name, "--sweep")["advice"])
    assert not re.search(r"\b(fold|folds|tail|policy|prefix)\b", text)


def test_the_same_run_gives_the_same_figures_whatever_the_cache_holds(chat):
    first = report(chat)
    assert first["policies"]["chatcompact"]["summarizer_calls"] > 0
    output_of("compact", chat, *SMALL)
    assert report(chat) == first


def test_a_budget_that_is_always_folding_is_not_advised_and_the_command_finds_a_better_one(chat):
    cramped = report(chat, "--budget", 512, "--chat-model", "claude-sonnet-5-6", "--note-depth", 2)
    assert "too small" in cramped["advice"]
    better = json.loads(output_of(*shlex.split(cramped["command"])[1:], "--json"))
    assert better["chat_model"] == "claude-sonnet-5-6" and better["note_depth"] == 2
    assert better["best_budget_tokens"] > 512


def test_the_advice_on_a_long_chat_counts_a_models_notes_and_ends_with_the_proxys_command(tmp_path):
    chat = write_chat(tmp_path / "long.jsonl", story_rows(301))
    fields = json.loads(output_of("replay", chat, "--chat-model", "anthropic/claude-sonnet-4.5", "--json"))
    advised_usd = float(re.search(r"cost about \$([\d.]+\d)", fields["advice"])[1])
    ours = fields["policies"]["chatcompact"]
    assert advised_usd == pytest.approx(ours["total_usd"] + ours["model_notes_usd"], abs=0.005)
    assert ours["model_notes_usd"] > 0.01
    assert "window has forgotten the first" in fields["advice"]
    assert fields["command"] == (
        "chatcompact serve --upstream https://openrouter.ai/api/v1 --budget 8192 "
        "--chat-model anthropic/claude-sonnet-4.5 --model same"
    )


def test_the_advised_command_starts_a_proxy_that_answers(chat, model, tmp_path):
    card = tmp_path / "Orrin's card.json"
    card.write_text(json.dumps({"description": "A ferryman."}))
    fields = report(chat, "--budget", 16384, "--context", 65536, "--card", card, "--no-recall")
    program, command, option, _, *options = shlex.split(fields["command"])
    assert (program, command, option) == ("chatcompact", "serve", "--upstream") and str(card) in options
    with serve_command(tmp_path / "serve.log", option, model.url, *options) as proxy:
        assert proxy.chat({"model": "deepseek-flash", "messages": [{"role": "user", "content": "Hi"}]}).status == 200


def test_the_advice_points_to_a_larger_budget_only_once_notes_are_cut_down(tmp_path):
    chat = write_chat(tmp_path / "long.jsonl", story_rows(301))
    tight, roomy = (report(chat, "--chat-model", "mine", "--budget", budget)["advice"] for budget in (3072, 16384))
    assert "larger budget would remember more" in tight
    assert roomy.startswith("Use chatcompact") and "larger budget" not in roomy
    assert "your provider's address" in roomy


def test_the_users_context_size_stands_beside_our_budget(chat):
    lines = [line.split() for line in output_of("replay", chat, *SMALL, "--context", 65536).splitlines()]
    assert ["Token", "limit", "none", "65,536", "1,024", "1,024", "1,024"] in lines


def test_the_advice_is_to_send_everything_while_notes_would_save_little():
    assert json.loads(output_of("replay", CARAVAN, "--json"))["advice"].startswith("Send everything")


@pytest.mark.parametrize(
    ("options", "note"),
    [((), (12, 4)), (("--note-depth", 0), (12, 0)), (("--note-tokens", 0), (0, None))],
)
def test_the_chats_own_note_and_stored_thinking_are_billed(options, note):
    fields = report(CASES / "single.jsonl", *options)
    assert (fields["note_tokens"], fields["note_depth"]) == note
    assert fields["policies"]["window"]["thinking_tokens"] > 0


def test_csv_rows_add_up_to_the_json_totals(chat):
    policies = report(chat)["policies"]
    rows = list(csv.DictReader(io.StringIO(output_of("replay", chat, *SMALL, "--csv"))))
    assert len(rows) == 30 * len(policies)
    for name, totals in policies.items():
        for field in ("sent_tokens", "cached_tokens", "folds", "total_usd"):
            assert sum(float(row[field]) for row in rows if row["policy"] == name) == pytest.approx(totals[field])


def test_a_card_and_a_preamble_are_in_every_request(chat, tmp_path):
    card = tmp_path / "card.json"
    card.write_text(json.dumps({"description": "row" + " row" * 95}))
    bare, full = report(chat), report(chat, "--card", card, "--preamble-tokens", 50)
    assert (full["card_tokens"], full["preamble_tokens"]) == (100, 150)
    for name, totals in full["policies"].items():
        assert totals["sent_tokens"] == bare["policies"][name]["sent_tokens"] + 30 * 150


def test_replay_asks_no_model_and_counts_nothing_but_estimates_the_summaries(chat, model):
    options = ("--model", "deepseek-flash", "--base-url", model.url)
    cold = report(chat, *options)["policies"]["chatcompact"]
    assert cold["summarizer_calls"] > 0 and cold["summarizer_usd"] > 0
    assert not model.requests
    assert json.loads(output_of("stats", "--json"))["kinds"]["usage"]["entries"] == 0
    output_of("compact", chat, *SMALL, *options)
    warm = report(chat, *options)["policies"]["chatcompact"]
    assert warm["summarizer_usd"] == pytest.approx(cold["summarizer_usd"], rel=0.2)


def test_the_chats_own_model_can_be_billed_for_the_notes_with_no_address_or_key(chat):
    fields = report(chat, "--chat-model", "claude-sonnet-5-6", "--model", "same")
    assert fields["policies"]["chatcompact"]["summarizer_usd"] > 0


def test_a_model_with_no_price_shows_unknown_until_it_is_given_one(chat, tmp_path):
    output = output_of("replay", chat, *SMALL, "--chat-model", "mine", "--sweep", "--html", tmp_path / "page.html")
    assert ["Total", *["unknown"] * 5] in [line.split() for line in output.splitlines()]
    assert "cost unknown" in (tmp_path / "page.html").read_text("utf-8")
    everything = report(chat, "--chat-model", "mine", "--prices", "mine=1/1/0")["policies"]["everything"]
    assert everything["total_usd"] == pytest.approx(everything["sent_tokens"] / 1e6)


def test_a_folder_gives_totals_and_the_dearest_chats_despite_a_bad_file(chat, monkeypatch):
    write_chat(chat.with_name("a.jsonl"), story_rows(21))
    write_chat(chat.with_name("empty.jsonl"), [])
    chat.with_name("bad.jsonl").write_text("no chat")
    monkeypatch.chdir(chat.parent)
    result = run("replay", ".", *SMALL)
    assert result.returncode == 1 and "bad.jsonl" in result.stderr
    assert "82 messages, 40 requests" in result.stdout
    assert result.stdout.index("ferry.jsonl") < result.stdout.index("a.jsonl")


def test_every_awkward_chat_gets_a_report(tmp_path):
    chats = sorted(CASES.glob("[0-9]*.jsonl"))
    result = run("replay", *chats, "--json", "--sweep", "--html", tmp_path / "page.html")
    assert result.returncode == 0
    assert len(result.stdout.splitlines()) == len(chats) > 10


@pytest.mark.parametrize("option", [("--note-depth", -1), ("--note-tokens", 10**23), ("--preamble-tokens", 10**23)])
def test_an_impossible_size_is_refused(chat, option):
    result = run("replay", chat, *option, "--json")
    assert result.returncode == 2 and option[0].removeprefix("--") in result.stderr


def test_the_page_never_replaces_an_input(chat):
    before = chat.read_bytes()
    assert run("replay", chat, "--html", chat).returncode == 2
    assert chat.read_bytes() == before


def test_a_files_name_stays_text_in_a_spreadsheet(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_chat(tmp_path / "=1+1.jsonl", story_rows(3))
    assert output_of("replay", "=1+1.jsonl", "--csv").splitlines()[1].startswith("'=1+1.jsonl,")


def test_the_page_stands_alone_in_a_browser_and_a_files_name_stays_text(tmp_path):
    if not (browser := shutil.which("chromium")):
        pytest.skip("chromium is not on PATH")
    chat, page = write_chat(tmp_path / "a&amp;b.jsonl", story_rows(61)), tmp_path / "page.html"
    output_of("replay", chat, *SMALL, "--html", page)
    flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking".split()
    flags += ["--disable-component-update", "--disable-sync", f"--user-data-dir={tmp_path / 'browser'}"]
    flags += ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    shown = subprocess.run(
        [browser, *flags, "--enable-logging=stderr", "--dump-dom", page.as_uri()],
        capture_output=True,
        encoding="utf-8",
        timeout=120,
    )
    assert "a&amp;amp;b.jsonl</h1>" in shown.stdout
    assert shown.stdout.count("<polyline") == 10 and shown.stdout.count('<path class="fold" d="M') == 2
    assert "CONSOLE" not in shown.stderr  # Where a browser reports a bad coordinate, or a load that was blocked.
