import json
import shutil

import pytest
from helpers import run, story_rows, write_chat

from chatcompact.store.opening import open_store
from chatcompact.tokens import tokenizer_for


@pytest.fixture
def chat(tmp_path):
    return write_chat(tmp_path / "chats" / "a.jsonl", story_rows(81))


@pytest.mark.parametrize("command", ["summarize", "compact"])
def test_a_dry_run_sends_nothing_and_foretells_the_real_one(chat, model, command):
    options = (command, chat, "--model", "mine", "--base-url", model.url, "--prices", "mine=1/1/0", "--json")
    plan = json.loads(run(*options, "--dry-run").stdout)
    assert not model.requests and "summary" not in plan
    assert run(*options).returncode == 0
    count = tokenizer_for(None, "deepseek-flash").count
    sent = sum(count(item["content"]) + 4 for request in model.requests for item in request.body["messages"])
    assert plan["summarizer_calls"] == len(model.requests) > 0
    assert plan["input_tokens"] == pytest.approx(sent, rel=0.05)
    assert plan["cost_usd"] == pytest.approx(plan["input_tokens"] / 1e6)
    again = json.loads(run(*options, "--dry-run").stdout)
    assert (again["summarizer_calls"], again["cache_hits"], again["cost_usd"]) == (0, len(model.requests), 0)


@pytest.mark.parametrize("arguments", [("summarize",), ("compact", "--model", "deepseek-flash")])
def test_a_dry_run_needs_no_key_and_writes_no_result(chat, tmp_path, arguments):
    result = run(*arguments, chat, "--dry-run", "--out", tmp_path / "out")
    assert result.returncode == 0 and " calls to " in result.stdout and "coppers" not in result.stdout
    assert not (tmp_path / "out").exists() and not list(open_store(None).sizes("files"))


def test_a_summary_that_two_chats_share_is_counted_once(chat, model):
    shutil.copy(chat, chat.with_name("b.jsonl"))
    result = run("summarize", chat.parent, "--dry-run", "--model", "mine", "--base-url", model.url, "--json")
    first, second = map(json.loads, result.stdout.splitlines())
    assert first["cost_usd"] is None and second["summarizer_calls"] == 0
    assert f"In all: {first['summarizer_calls']} calls" in result.stderr and "cost unknown" in result.stderr


def test_an_embedding_endpoints_fee_is_foretold_and_then_counted(chat, model):
    def embeddings(body):
        data = [{"embedding": [len(text), 1]} for text in body["input"]]
        return {"data": data, "usage": {"prompt_tokens": sum(len(text) // 4 for text in body["input"])}}

    model.respond, prices = embeddings, ("--prices", "e=1/1/0", "--json")
    options = ("compact", chat, "--next", "Remember who hid the lantern?", "--embedding-model", "e", *prices)
    options += ("--embedding-url", model.url)
    plan = json.loads(run(*options, "--dry-run").stdout)
    assert plan["cost_usd"] == pytest.approx(plan["embedding_tokens"] / 1e6) and not model.requests
    run(*options)
    spent = json.loads(run("stats", *prices).stdout)["embedder"]
    assert spent["requests"] == len(model.requests) > 0
    assert spent["spent_usd"] == pytest.approx(plan["cost_usd"], rel=0.05)
    assert json.loads(run(*options, "--dry-run").stdout)["embedding_tokens"] == 0


def test_replay_does_not_offer_a_dry_run():
    assert "--dry-run" not in run("replay", "--help").stdout
