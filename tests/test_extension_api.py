"""The extension's Python side, asked as its page asks. in_sillytavern/ has the tests that need the page."""

import io
import json
import queue
import re
import subprocess
from collections import Counter
from pathlib import Path
from types import SimpleNamespace

import pytest
from fake_model import completion, summary
from helpers import COMMAND, story_rows

import chatcompact
from chatcompact.errors import SettingsError
from chatcompact.providers import client
from chatcompact.server.extension import relay
from chatcompact.server.extension.api import Api
from chatcompact.server.extension.pipe import answer_lines
from chatcompact.settings import Settings
from chatcompact.summarizers import replies
from chatcompact.tokens import MESSAGE_OVERHEAD_TOKENS

SUMMARIZER = {"connection": "current", "source": "deepseek", "url": "", "model": "deepseek-flash", "instructions": ""}
BROWSER = Path(chatcompact.__file__).parent / "extension/browser"
ROWS = story_rows(101, sentences=6)


@pytest.fixture
def api():
    return Api(Settings())


def page(rows=ROWS, *, context=4000, preamble=200, scale=None, state=None, **settings):
    sample = "word " * 100
    return {
        "rows": rows,
        "metadata": {},
        "user_name": "Tamsin",
        "settings": {"summarizer": None, "budget": None, "keep": None, "trigger_messages": None} | settings,
        "state": state or {},
        "chat_model": "deepseek-flash",
        "sizes": {
            "context_tokens": context,
            "preamble_tokens": preamble,
            "sample": sample,
            "sample_tokens": 101 * (scale or 1),
        },
        "spend": False,
    }


def make_calls(api, outcome):
    """Do as the page does until there is no more to do. Returns the calls and the last progress."""
    made = []
    while True:
        progress = api.answer("calls", {"summarizer": SUMMARIZER, "in_hand": []})
        for call in progress["calls"]:
            made.append(call)
            api.answer("answer", {"summarizer": SUMMARIZER, "id": call["id"], **outcome(call)})
        if not progress["busy"]:
            return made, progress


def notes(call):
    return {"reply": completion(summary(call)), "text": summary(call)}


@pytest.mark.parametrize("rows", [[], [ROWS[0]], [row | {"is_system": True} for row in ROWS[:3]]])
def test_a_chat_with_nothing_to_fold_is_left_alone(api, rows):
    view = api.answer("compact", page(rows))
    assert (view["memory"], view["tail_start"], view["recall"]) == ("", 0, {})


def test_the_prompt_fits_beside_the_preamble_by_sillytaverns_own_count(api):
    for preamble, scale in [(200, 1), (2000, 1), (200, 2)]:
        view = api.answer("compact", page(preamble=preamble, scale=scale))
        assert view["memory"] and view["tokens"] <= view["budget_tokens"]
        assert 0.7 * 4000 < preamble + scale * view["budget_tokens"] < 4000
    with pytest.raises(SettingsError, match="raise the context size"):
        api.answer("compact", page(preamble=3500))


def test_the_budget_holds_steady_while_lore_comes_and_goes(api):
    first = api.answer("compact", page(preamble=400))
    state = {"room_tokens": first["room_tokens"]}
    budgets = [api.answer("compact", page(preamble=size, state=state))["budget_tokens"] for size in (100, 600, 1500)]
    assert budgets[0] == budgets[1] == first["budget_tokens"] > budgets[2]


def test_pins_cannot_crowd_out_memory(api):
    with pytest.raises(SettingsError, match="shorten or remove"):
        api.answer("pin", page() | {"text": "word " * 2000})


def test_memory_gives_way_to_a_long_message_and_one_that_leaves_no_room_is_refused(api):
    def after_pasting(words):
        rows = [*story_rows(301, sentences=6), {"name": "Tamsin", "is_user": True, "mes": "word " * words}]
        return api.answer("compact", page(rows, context=32_000))

    view = after_pasting(28_500)
    assert view["scenes"] and view["budget_tokens"] < view["tokens"] < 32_000 - 200 - 1000
    with pytest.raises(SettingsError, match="newest message leaves too little"):
        after_pasting(31_000)


def test_names_are_filled_in_where_the_player_types_their_macros(api):
    typed, meant = "{{char}} owes {{User}} {{roll:d6}}.", "Orrin owes Tamsin { {roll:d6}}."
    for rows in (ROWS[:1], ROWS):
        carried = api.answer("pin", page(rows) | {"text": typed})
        assert (
            meant in api.answer("compact", page(rows) | {"metadata": {"chatcompact": {"carried": carried}}})["memory"]
        )
    api.answer("correct", page() | {"chapter": 1, "text": typed})
    assert meant in api.answer("compact", page())["memory"]


def test_notes_can_be_deleted_and_brought_back(api):
    def first_chapter():
        first = api.answer("compact", page())["scenes"][0]
        return api.answer("chapter", page() | {"scene": first["first"], "line": first["lines"][1]})

    before = first_chapter()
    api.answer("correct", page() | {"chapter": before["number"], "text": " "})
    assert first_chapter()["corrected"] and before["text"].split("\n")[0] not in api.answer("compact", page())["memory"]
    api.answer("revert", page() | {"chapter": before["number"]})
    assert first_chapter() == before


def test_the_config_files_tags_hold_in_the_extension_too(tmp_path):
    (tmp_path / "config.toml").write_text('drop-tags = "aside"')
    rows = [row | {"mes": f"<aside>Zebulon Quist owes {n} groats.</aside>"} for n, row in enumerate(ROWS[:20])]
    request = json.dumps({"id": 0, "action": "compact", "body": page(rows + ROWS[20:], context=4000)})

    def memory(*options):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        with subprocess.Popen([*COMMAND, "plugin", *options], text=True, encoding="utf-8", **pipes) as process:
            print(request, file=process.stdin, flush=True)
            return json.loads(process.stdout.readline())["result"]["memory"]

    assert "Zebulon" in memory() and "Zebulon" not in memory("--config", tmp_path / "config.toml")


def test_looking_spends_nothing_and_notes_are_paid_for_once_even_across_a_restart(api):
    chat = page(story_rows(301, sentences=6), summarizer=SUMMARIZER)
    offline = api.answer("compact", chat)["memory"]
    assert make_calls(api, notes)[0] == []
    estimate = api.answer("estimate", chat | {"summarizer": SUMMARIZER})

    api.answer("compact", chat | {"spend": True})
    calls, progress = make_calls(api, notes)
    assert 0.7 * estimate["calls"] <= len(calls) <= estimate["calls"] and estimate["cost_usd"] > 0
    assert progress["done"] == progress["total"] and not progress["failure"]
    written = api.answer("compact", chat)["memory"]
    assert api.answer("compact", chat | {"spend": True})["memory"] == written  # What is shown is what is sent.

    restarted = Api(Settings())
    assert restarted.answer("compact", chat | {"spend": True})["memory"] == written != offline
    assert make_calls(restarted, notes)[0] == []


def test_a_note_is_charged_to_the_chat_that_it_was_ordered_for(api):
    def charged_and_asked():
        charged, asked = Counter(), Counter()
        busy = True
        while busy:
            progress = api.answer("calls", {"summarizer": SUMMARIZER, "in_hand": []})
            busy = progress["busy"]
            charged.update(cost["chat_key"] for cost in progress["costs"])
            for call in progress["calls"]:
                asked["second" if "banner reads" in str(call) else "first"] += 1
                api.answer("answer", {"summarizer": SUMMARIZER, "id": call["id"], **notes(call)})
        return charged, asked

    other_rows = [row | {"mes": row["mes"].replace("sign reads", "banner reads")} for row in ROWS[:41]]
    first = page(ROWS[:61], context=32_000, trigger_messages=20, summarizer=SUMMARIZER)
    first |= {"chat_key": "first", "spend": True}
    api.answer("compact", first)
    api.answer("compact", first | {"chat_key": "second", "rows": other_rows})
    charged, asked = charged_and_asked()
    assert charged == asked and len(asked) == 2
    api.answer("redo", first | {"chapter": 1})
    assert charged_and_asked()[0] == {"first": 1}


def test_a_failing_connection_is_soon_given_up_and_tried_again_at_the_next_send(api, monkeypatch, caplog):
    monkeypatch.setattr(client, "BACKOFF_SECONDS", (0,))
    chat = page(story_rows(301, sentences=6), summarizer=SUMMARIZER) | {"spend": True}
    stand_ins = api.answer("compact", chat)["memory"]
    failed, progress = make_calls(api, lambda call: {"error": "Cannot read mark3x"})
    assert "Cannot read mark3x" in progress["failure"] and len({call["id"] for call in failed}) <= 6
    assert "HTTP 502" in caplog.text and "mark3x" not in caplog.text  # A server's words may quote the chat.

    assert api.answer("compact", chat)["memory"] == stand_ins
    calls, progress = make_calls(api, notes)
    assert len(calls) > 6 and not progress["failure"] and api.answer("compact", chat)["memory"] != stand_ins


def test_an_answer_that_comes_late_is_not_paid_for_again(monkeypatch):
    monkeypatch.setattr(relay, "UNATTENDED_SECONDS", 0.2)
    api, chat = Api(Settings()), page(summarizer=SUMMARIZER) | {"spend": True}
    api.answer("compact", chat)
    slept_on = []
    while not slept_on:
        slept_on = api.answer("calls", {"summarizer": SUMMARIZER, "in_hand": []})["calls"]
    for call in slept_on:
        api.answer("answer", {"summarizer": SUMMARIZER, "id": call["id"], **notes(call)})
    api.answer("compact", chat)
    assert not {call["id"] for call in slept_on} & {call["id"] for call in make_calls(api, notes)[0]}


def record_after(api, prompts, *, usage=(), parts=(), speakers="AAAA", chat_model="deepseek-flash"):
    """Each prompt is a function from the turn's number and its tail to the messages that were sent."""
    record = previous = None
    for turn, speaker in enumerate(speakers):
        tail = [row["mes"] for row in ROWS[: 8 + 2 * turn]]
        sent = {"messages": prompts(turn, tail), "memory": "MEMORY", "tail": tail, "speaker": speaker}
        sent |= {"tokens": 1000, "chat_tokens": 50_000, "chat_model": chat_model, "parts": list(parts)}
        report = {"sent": sent, "previous": previous, "record": record, "usage": usage, "text_tokens": 1200}
        record, previous = api.answer("report", page() | report), sent
    return record


NOTE = {"kind": "note", "name": "Note", "text": "The wind is rising."}
LORE = {"kind": "lore", "name": "Ferry", "text": "The ferry is haunted."}


@pytest.mark.parametrize(
    ("prompts", "speakers", "named"),
    [
        (lambda turn, tail: ["Card", "MEMORY", *tail, NOTE["text"]], "AAAA", []),
        (lambda turn, tail: ["Card", "MEMORY", *tail[:-4], NOTE["text"], *tail[-4:]], "AAAA", ["note"]),
        (lambda turn, tail: ["Card", LORE["text"] * (turn % 2), "MEMORY", *tail], "AAAA", ["lore"]),
        (lambda turn, tail: [f"Card {turn % 2}", "x" * 99, "MEMORY", *tail], "ABAB", ["group"]),
        (lambda turn, tail: [f"It is {turn} o'clock", "x" * 99, "MEMORY", *tail], "AAAA", ["card"]),
        (lambda turn, tail: ["MEMORY", *(text[:50] for text in tail[:-4]), *tail[-4:]], "AAAA", ["history"]),
        (lambda turn, tail: ["Edited" if turn else "Card", "MEMORY", *tail], "AAAA", []),
    ],
)
def test_what_keeps_breaking_the_cache_is_named(api, prompts, speakers, named):
    record = record_after(api, prompts, parts=[NOTE, LORE], speakers=speakers)
    assert [breaker["kind"] for breaker in record["breakers"]] == named


@pytest.mark.parametrize(
    ("usage", "hit_rate"),
    [
        ({"usage": {"prompt_tokens": 1000, "prompt_cache_hit_tokens": 800}}, 0.8),
        ({"usage": {"prompt_tokens": 1000, "prompt_tokens_details": {"cached_tokens": 800}}}, 0.8),
        ({"message": {"usage": {"input_tokens": 200, "cache_read_input_tokens": 800}}}, 0.8),
        ({"usageMetadata": {"promptTokenCount": 1000, "cachedContentTokenCount": 800}}, 0.8),
        ({"timings": {"cache_n": 800, "prompt_n": 200}}, 0.8),
        ({"usage": {"prompt_tokens": 1000}}, None),
    ],
)
def test_each_providers_hit_rate_is_read(api, usage, hit_rate):
    record = record_after(api, lambda turn, tail: tail, usage=[f"data: {json.dumps(usage)}"])
    assert record["hit_rate"] == hit_rate and record["saved_usd"] > 0


def saved_by(usage, *, context, chat_tokens=(49_000, 50_000), memory=("M", "M")):
    """In millionths of a dollar, by the second of two sends, each 200 tokens of card and 1,000 of memory and tail."""
    sends = []
    for tokens, text in zip(chat_tokens, memory, strict=True):
        sent = {"messages": ["Card", text, "Tail"], "memory": text, "tail": ["Tail"], "speaker": "A", "parts": []}
        sends.append(sent | {"tokens": 1000, "chat_tokens": tokens, "chat_model": "m"})
    report = {"previous": sends[0], "sent": sends[1], "usage": [json.dumps({"usage": usage})]}
    report["text_tokens"] = 1200 - 3 * MESSAGE_OVERHEAD_TOKENS
    return round(1e6 * Api(Settings(prices="m=10/1/0")).answer("report", page(context=context) | report)["saved_usd"])


def test_the_saving_is_against_what_plain_sillytavern_would_have_sent():
    usage, paid = {"prompt_tokens": 1200, "prompt_cache_hit_tokens": 1100}, 100 * 10 + 1100
    assert saved_by(usage, context=100_000) == 100 * 10 + 50_100 - paid  # It all fits, and is cached.
    assert saved_by(usage, context=4000) == 3800 * 10 + 200 - paid  # The window slides, and only the card is cached.
    assert saved_by(usage, context=4000, chat_tokens=(50_000, 50_000)) == 100 * 10 + 3900 - paid  # A swipe.
    assert saved_by({"prompt_tokens": 1200}, context=4000) == (4000 - 1200) * 10
    assert saved_by({"prompt_tokens": 600}, context=4000) == (2000 - 600) * 10  # This provider's tokens are larger.

    usage, paid = {"prompt_tokens": 1200, "prompt_cache_hit_tokens": 200}, 1000 * 10 + 200
    assert saved_by(usage, context=100_000, memory=("M", "Folded")) == 1000 * 10 + 49_200 - paid
    assert saved_by(usage, context=4000, memory=("M", "Folded")) == 3800 * 10 + 200 - paid


def test_what_is_not_known_is_not_zero_and_a_claude_that_never_caches_is_named(api):
    silent = record_after(api, lambda turn, tail: tail)
    assert silent["hit_rate"] is None and silent["saved_usd"] is None
    usage = [json.dumps({"usage": {"input_tokens": 9000}})]
    assert record_after(api, lambda turn, tail: tail, usage=usage, chat_model="unheard-of")["saved_usd"] is None
    claude = record_after(api, lambda turn, tail: tail, usage=usage, chat_model="claude-sonnet-4-5")
    assert [breaker["kind"] for breaker in claude["breakers"]] == ["unmarked"]


def test_the_process_outlives_bad_requests_and_ends_with_its_pipe_whatever_it_has_ordered():
    requests = [
        {"action": "compact", "body": {}},
        {"action": "compact", "body": page([{"mes": 7}])},
        {"action": "compact", "body": page([{"name": "Orrin", "mes": "Half an emoji: \ud83d"}])},
        {"action": "compact", "body": page(summarizer=SUMMARIZER) | {"spend": True}},
    ]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([*COMMAND, "plugin"], text=True, encoding="utf-8", **pipes) as process:
        answers = []
        for id, request in enumerate(requests):
            print(json.dumps({"id": id, **request}), file=process.stdin, flush=True)
            answers.append(json.loads(process.stdout.readline()))
        process.stdin.close()
        assert process.wait(relay.UNATTENDED_SECONDS) == 0
    assert ["result" in answer for answer in answers] == [False, False, True, True]
    assert '"mes" must be text' in answers[1]["error"]


def quoting_bug(*_, **__):
    raise ValueError(ROWS[3]["mes"])


def test_a_bug_in_a_request_is_logged_without_its_words(caplog):
    lines = queue.Queue()
    pipe = SimpleNamespace(write=lines.put, flush=lambda: None)
    answer_lines(quoting_bug, io.BytesIO(b'{"id": 1, "action": "compact", "body": {}}'), pipe)
    assert "unexpected ValueError" in json.loads(lines.get())["error"]
    assert "quoting_bug" in caplog.text and "mark3x" not in caplog.text


@pytest.mark.parametrize("action", ["compact", "redo"])
def test_a_bug_in_the_background_is_logged_without_its_words(api, monkeypatch, caplog, action):
    monkeypatch.setattr(replies, "checked", quoting_bug)
    api.answer(action, page(summarizer=SUMMARIZER) | {"spend": True, "chapter": 1})
    make_calls(api, notes)
    assert "quoting_bug" in caplog.text and "mark3x" not in caplog.text


def test_all_that_the_panel_says_is_translated():
    chinese = json.loads((BROWSER / "zh.json").read_bytes())
    source = "".join(path.read_text("utf-8") for path in BROWSER.glob("*.js"))
    said = {re.sub(r"\$\{.*?\}", "$", text) for text in re.findall(r"\bt`(.*?)`", source)}
    assert len(said) > 50 and said <= {re.sub(r"\$\{\d\}", "$", english) for english in chinese}
    for english, translation in chinese.items():
        assert sorted(re.findall(r"\$\{\d\}", english)) == sorted(re.findall(r"\$\{\d\}", translation))


def test_a_reply_that_fails_the_checks_is_not_paid_for_again_until_the_player_asks(api):
    def rambles_on_one(call):
        text = "and on " * 2000 if "mark2x" in str(call) else summary(call)
        return {"reply": completion(text), "text": text}

    rows = story_rows(161, sentences=6)
    asked = []
    for length in range(101, 162, 10):
        budget = 3000 + length // 130  # New settings get a new Compactor.
        api.answer("compact", page(rows[:length], summarizer=SUMMARIZER, budget=budget) | {"spend": True})
        calls, _ = make_calls(api, rambles_on_one)
        asked.append(sum("mark2x" in str(call) for call in calls))
    assert asked[0] and not any(asked[1:])

    chat = page(rows, summarizer=SUMMARIZER)
    api.answer("redo", chat | {"chapter": 1})
    (call,), progress = make_calls(api, notes)
    assert "mark2x" in str(call) and not progress["failure"]
