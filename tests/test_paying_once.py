"""What a model is sent, and what it is never sent twice."""

import json
import statistics
import threading

import pytest
from fake_model import completion, error, summary
from helpers import CARAVAN, CASES, COMMAND, SAMPLES, run, run_at_once, started, story_rows, write_chat

from chatcompact import Compactor, read_chat
from chatcompact.tokens import rough_tokens


def options(model):
    return ["--model", "m", "--base-url", model.url]


def sent_for(model, chat, **more):
    """The tokens that compacting sends to the model."""
    before = len(model.requests)
    Compactor(model="m", base_url=model.url, **more).compact(chat)
    return sum(rough_tokens(request.text) for request in model.requests[before:])


def test_a_rerun_a_copy_and_a_new_budget_pay_for_no_chapter(model, tmp_path):
    rows = story_rows(300)
    chat = read_chat(write_chat(tmp_path / "chat.jsonl", rows))
    assert 0 < sent_for(model, chat) < 1.5 * sum(rough_tokens(row["mes"]) for row in rows)
    assert sent_for(model, chat) == 0
    resaved = [row | {"mes": f"{row['mes']}\r\n", "send_date": "", "swipes": ["x"], "extra": {"a": 1}} for row in rows]
    work = Compactor(model="m", base_url=model.url).summarize(chat).receipt
    assert work.summarizer_calls <= 3 < work.cache_hits  # Only the tail was new to it.
    before = len(model.requests)
    Compactor(model="m", base_url=model.url, budget=30_000).summarize(read_chat(write_chat(tmp_path / "b", resaved)))
    assert len(model.requests) == before


def test_a_branch_pays_only_from_where_it_parts(model):
    compactor = Compactor(model="m", base_url=model.url)
    compactor.summarize(read_chat(CARAVAN))
    work = compactor.summarize(read_chat(SAMPLES / "en-caravan-branch.jsonl")).receipt
    assert work.summarizer_calls <= 2 < work.cache_hits


def test_an_edit_stays_local(model):
    chat = [{"role": "user" if row["is_user"] else "assistant", "content": row["mes"]} for row in story_rows(500)]
    cold = sent_for(model, chat)
    new = {"role": "assistant", "content": "Petra burns the ledger."}
    changes = [
        chat[:n] + added + chat[n + cut :] for n in (120, 251, 380) for added, cut in (([new], 1), ([new], 0), ([], 1))
    ]
    assert statistics.median(sent_for(model, changed) for changed in changes) < cold / 10


def test_with_room_to_spare_no_half_chapter_is_paid_for(model):
    chat = read_chat(CARAVAN)
    for _ in Compactor(summary_tokens=2000, model="m", base_url=model.url).play(chat, range(2, len(chat), 2)):
        pass
    notes = [request for request in model.requests if request.body["messages"][0]["content"].startswith("Write")]
    openings = [request.text[:200] for request in notes]
    assert len(openings) == len(set(openings)) > 5


def test_another_model_or_prompt_is_another_summary(model, tmp_path):
    chat = read_chat(CASES / "02_bom_crlf.jsonl")
    (tmp_path / "prompt.txt").write_text("List the {facts}.")
    for more in ({"model": "a"}, {"model": "b"}, {"model": "b", "prompt": tmp_path / "prompt.txt"}):
        assert Compactor(base_url=model.url, **more).summarize(chat).receipt.summarizer_calls == 1
    assert "List the {facts}." in str(model.requests[-1].body)


def test_a_killed_run_loses_only_the_requests_in_flight(model):
    answered, stuck, release = [], threading.Semaphore(0), threading.Event()

    def respond(body):
        answered.append(body)
        if len(answered) > 6:
            stuck.release()
            release.wait()
        return completion(summary(body))

    model.respond = respond
    with started([*COMMAND, "summarize", CARAVAN, "--jobs", "2", *options(model)]):
        assert stuck.acquire(timeout=120) and stuck.acquire(timeout=120)
    release.set()
    assert json.loads(run("summarize", CARAVAN, "--json", *options(model)).stdout)["cache_hits"] == 6


def test_processes_on_one_cache_pay_once_between_them(model):
    model.delay_seconds = 0.2
    results = run_at_once(4, "compact", CARAVAN, *options(model))
    assert {(result.returncode, result.stdout) for result in results} == {(0, results[0].stdout)}
    assert len(model.requests) == len({request.text for request in model.requests}) > 5


@pytest.mark.parametrize("case", ["think_never_closed", "empty_with_reasoning", "null_content", "cut_off"])
def test_a_bad_reply_is_not_stored_and_is_tried_again(model, case):
    chat, good = read_chat(CASES / "02_bom_crlf.jsonl"), model.respond
    model.respond = lambda body: json.loads((CASES / "16_summariser_replies.json").read_text())[case]
    compactor = Compactor(model="m", base_url=model.url)
    first = compactor.summarize(chat)
    assert "I pay two coppers." in first.text
    assert [(each.first, each.last) for each in first.receipt.stand_ins] == [(0, 2)]
    model.respond = good
    again = compactor.summarize(chat).receipt
    assert (again.summarizer_calls, again.stand_ins) == (1, [])


def test_a_rejected_chapter_is_reported_and_asked_again_only_with_retry(model):
    good = model.respond
    model.respond = lambda body: error(400, "Content Exists Risk") if "scorpion" in str(body) else good(body)
    command = ["summarize", CARAVAN, "--budget", "16000", *options(model)]
    first = run(*command)
    assert first.returncode == 3
    assert "stood in for messages" in first.stderr
    model.respond, asked = good, len(model.requests)
    assert (run(*command).returncode, len(model.requests)) == (3, asked)
    assert (run(*command, "--retry").returncode, len(model.requests)) == (0, asked + 1)


def test_a_wrong_key_stops_a_batch_and_is_never_shown(model, home):
    key = "sk-0123456789abcdefghij"
    model.respond = lambda body: error(401, f"Incorrect API key: {key}")
    result = run("summarize", SAMPLES, "--jobs", "1", *options(model), env={"CHATCOMPACT_API_KEY": key})
    assert (result.returncode, len(model.requests)) == (1, 1)
    assert "CHATCOMPACT_API_KEY" in result.stderr
    stored = b"".join(path.read_bytes() for path in home.rglob("*") if path.is_file())
    assert key not in result.stderr + result.stdout + stored.decode()


def test_a_brief_by_a_model_is_paid_once(model):
    chat = read_chat(CARAVAN)
    first, again = (Compactor(model="m", base_url=model.url).summarize(chat, brief=True) for _ in range(2))
    assert "recap" in str(model.requests[-1].body)
    assert (again.text, again.receipt.summarizer_calls) == (first.text, 0)


def test_a_billed_reply_that_is_no_good_is_not_bought_again_at_every_fold(model):
    model.respond = lambda body: (
        "<think>Hm.</think>" if "Madam Orsolo" in body["messages"][-1]["content"] else summary(body)
    )
    chat, compactor = read_chat(CARAVAN), Compactor(model="m", base_url=model.url)
    assert compactor.compact(chat).receipt.stand_ins
    compactor.compact(chat)
    asked = len(model.requests)
    assert compactor.compact(chat).receipt.stand_ins
    assert len(model.requests) == asked
