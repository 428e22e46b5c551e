import json
from concurrent.futures import ProcessPoolExecutor
from decimal import Decimal
from multiprocessing import get_context

import pytest
from fake_model import completion, error, summary
from helpers import run, story_rows, write_chat

from chatcompact.providers.prices import Prices
from chatcompact.replay.lifetime import lifetime_of
from chatcompact.store.opening import open_store
from chatcompact.store.usage import add_usage


def stats(*arguments, **options):
    result = run("stats", *arguments, "--json", **options)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def words(number):
    return " ".join(["row"] * number)


def test_a_chat_is_split_by_speaker_and_by_what_is_story(tmp_path):
    rows = [
        {"name": "Orrin", "mes": words(10), "swipes": [words(3), words(10), words(4)], "send_date": "2026-03-02"},
        {"name": "Tamsin", "is_user": True, "mes": words(5), "send_date": "2026-03-01"},
        {"name": "Orrin", "mes": words(7), "is_system": True},
        {"name": "Orrin", "mes": f"<think>{words(20)}</think>\n<b>{words(9)}</b>", "extra": {"reasoning": words(6)}},
    ]
    path = write_chat(tmp_path / "chat.jsonl", rows)
    found = stats("-", stdin=path.read_text("utf-8"))
    assert (found["messages"], found["first_date"][:10], found["last_date"][:10]) == (3, "2026-03-01", "2026-03-02")
    assert found["speakers"][1] == {"name": "Tamsin", "messages": 1, "tokens": 5}
    assert found["story_tokens"] == 10 + 5 + 9 and found["thinking_tokens"] > 20 and 0 < found["markup_tokens"] < 10
    assert (found["hidden_messages"], found["hidden_tokens"], found["reasoning_tokens"]) == (1, 7, 6)
    assert (found["unused_swipes"], found["unused_swipe_tokens"]) == (2, 7)
    assert stats(path, "--include-hidden")["hidden_messages"] == 0


def test_a_speakers_name_stays_text_and_a_bad_file_stops_nothing(tmp_path):
    write_chat(tmp_path / "b.jsonl", [{"name": "[bold]Eve\x1b[2J", "mes": "Hello."}])
    (tmp_path / "a.jsonl").write_text("no chat")
    result = run("stats", tmp_path)
    assert result.returncode == 1 and "[bold]Eve" in result.stdout and "\x1b" not in result.stdout


def test_a_new_cache_has_no_hit_rate_or_latency():
    found = stats()
    assert (found["entries"], found["hit_rate"], found["mean_latency_seconds"]) == (0, None, None)


def test_lifetime_figures_follow_from_what_the_provider_reported(tmp_path, model):
    model.respond = lambda body: completion(summary(body), prompt_tokens=4000, completion_tokens=100)
    chat = write_chat(tmp_path / "chat.jsonl", story_rows(61))
    command = ("compact", chat, "--budget", 2048, "--model", "mine", "--base-url", model.url, "--json")
    prompts = [json.loads(run(*command).stdout) for _ in range(2)]
    found, calls = stats("--prices", "mine=1/0/10"), len(model.requests)
    assert (found["misses"], found["summarizer"]["requests"], found["kinds"]["paid"]["entries"]) == (
        calls,
        calls,
        calls,
    )
    assert found["hits"] == sum(prompt["cache_hits"] for prompt in prompts) > 0
    assert found["summarizer"]["spent_usd"] == pytest.approx(calls * 0.005) and found["mean_latency_seconds"] > 0
    assert found["saved_tokens"] == prompts[0]["chat_tokens"] - prompts[0]["tokens"] - calls * 4100
    assert stats()["summarizer"]["spent_usd"] is None and "unknown" in run("stats").stdout


def test_failures_are_counted(tmp_path, model):
    model.respond = lambda body: error(400, "Content Exists Risk")
    run("summarize", write_chat(tmp_path / "chat.jsonl", story_rows(5)), "--model", "mine", "--base-url", model.url)
    assert stats()["failures"] == len(model.requests) > 0


def test_spending_is_unknown_if_a_reply_reported_no_usage(tmp_path):
    store = open_store(tmp_path)
    add_usage(store, "mine", {"requests": 2, "reported_usd": 0.25, "unreported": 1})
    life = lifetime_of(store, Prices()).summarizer
    assert (life.spent_usd, life.known_spent_usd) == (None, Decimal("0.25"))


def test_the_proxys_spending_is_kept_apart_from_the_summarisers(tmp_path):
    store = open_store(tmp_path)
    add_usage(store, "mine", {"chat_requests": 2, "chat_input_tokens": 3_000_000, "chat_cached_tokens": 2_000_000})
    life = lifetime_of(store, Prices("mine=1/0.5/9"))
    assert (life.proxy.requests, life.proxy.spent_usd, life.summarizer.spent_usd) == (2, 2, 0)


def test_many_small_requests_are_not_priced_as_one_long_one(tmp_path):
    store = open_store(tmp_path)
    add_usage(store, "claude-haiku-5-5", {"requests": 1000, "input_tokens": 1_000_000})
    one = Prices().tariff("claude-haiku-5-5").cost(1000, 0).input_usd
    assert lifetime_of(store, Prices()).summarizer.spent_usd == 1000 * one


def test_counters_lose_nothing_when_processes_add_at_once(tmp_path):
    store = open_store(tmp_path)
    with ProcessPoolExecutor(4, get_context("spawn")) as pool:
        list(pool.map(add_usage, [store] * 200, [""] * 200, [{"hits": 1}] * 200))
    assert lifetime_of(store, Prices()).hits == 200


def test_what_is_left_out_of_memory_is_shown_with_its_reason(tmp_path):
    reply = "<plan>Raise the fare.</plan>Orrin rows.<thoughts>She is rich.</thoughts><status>Gold: 7</status>"
    path = write_chat(tmp_path / "chat.jsonl", [{"name": "Orrin", "mes": text} for text in ("Hello.", reply, reply)])
    found = stats(path)
    reasons = {(each["kind"], each["tag"], each["messages"], each["first_message"]) for each in found["left_out"]}
    assert (reasons, found["story_tags"]) == ({("thinking", "thoughts", 2, 1), ("status", "status", 2, 1)}, ["plan"])
    shown = run("stats", path, "--drop-tags", "plan", "--keep-tags", "thoughts,status").stdout
    assert "--drop-tags in <plan>: 2 messages" in shown and "#1 Raise the fare." in shown and "rich" not in shown
