"""What the provider is sent, and what is paid for, as a client's requests follow one another."""

import json
import logging
import threading

import pytest
from fake_model import FakeModel, error, quoted_text
from helpers import CASES, story_rows, write_chat
from proxying import BUDGET, CARD, NOTE, RULE, Session, request_for, scenario, story, system, text, turns, wait_until

from chatcompact import Compactor, read_chat

SCENARIOS = sorted(path.name.partition(".")[0] for path in (CASES / "requests").iterdir())


def chapters_paid(model):
    return sorted(request.text for request in model.requests if "memory notes" in text(request.body["messages"][:1]))


@pytest.fixture(scope="module")
def paid_without_a_note(tmp_path_factory):
    with FakeModel() as model:
        Session(tmp_path_factory.mktemp("cache"), model, budget=1024).play(turns(story(50)))
    assert len(chapters_paid(model)) > 1
    return chapters_paid(model)


@pytest.mark.parametrize("name", SCENARIOS)
def test_a_real_request_that_fits_arrives_byte_for_byte(tmp_path, name):
    rewriter = Session(tmp_path, budget=20000).rewriter
    for request in scenario(name):
        body = json.dumps(request, indent=1).encode()
        assert rewriter.rewrite(body).body == body


@pytest.mark.parametrize("name", [name for name in SCENARIOS if name != "postprocess_single"])
def test_a_real_request_keeps_the_clients_own_text_through_folds(tmp_path, name):
    session = Session(tmp_path, budget=512, trigger_messages=4, keep=2)
    own = [NOTE, RULE, "Petra never leaves the wheel.", "Quillmere is a small", "Patient, dry humour."]
    folded = 0
    for number, request in enumerate(scenario(name)):
        sent = session.send(request)
        folded += bool(session.last.prompt.folded)
        assert session.last.prompt.tokens <= 512 and not session.last.fell_back
        assert json.loads(session.last.body) | {"messages": request["messages"]} == request
        assert sent[0]["content"].startswith(request["messages"][0]["content"])
        assert sent[-1]["content"].endswith(request["messages"][-1]["content"])
        for piece in own if number else own[1:]:  # It takes two requests to tell a glued note from the story.
            assert text(sent).count(piece) == text(request["messages"]).count(piece)
    assert folded


def test_a_whole_chat_in_one_message_goes_through_uncut_with_a_warning(tmp_path, caplog):
    request = scenario("postprocess_single")[-1]
    assert Session(tmp_path, budget=512).send(request) == request["messages"]
    assert "Single user message" in caplog.text


@pytest.mark.parametrize(
    ("processing", "depth"), [("none", 4), ("none", 25), ("merge", 1), ("semi", 4), ("semi", 1), ("strict", 25)]
)
def test_a_moving_note_is_sent_once_and_costs_nothing(tmp_path, model, paid_without_a_note, processing, depth):
    requests = turns(story(50), note=NOTE, depth=depth, rule=RULE, processing=processing)
    sent = Session(tmp_path, model, budget=1024).play(requests)
    assert chapters_paid(model) == paid_without_a_note
    for request, messages in zip(requests, sent, strict=True):
        assert text(messages).count(NOTE) == text(messages).count(RULE) == 1
        if depth <= 4 and len(request["messages"]) > 8:
            place = next(n for n in range(-1, -9, -1) if NOTE in request["messages"][n]["content"])
            assert messages[place]["content"].endswith(request["messages"][place]["content"])
        if processing == "strict":
            assert [each["role"] for each in messages[1:]] == [
                *["user", "assistant"] * (len(messages) // 2 - 1),
                "user",
            ]


@pytest.mark.parametrize("processing", ["none", "semi"])
def test_a_note_whose_text_changes_every_turn_costs_nothing(tmp_path, model, paid_without_a_note, processing):
    history = story(50)
    requests = [request_for(history[:n], note=f"It is minute {n}.", processing=processing) for n in range(2, 51, 2)]
    Session(tmp_path, model, budget=1024).play(requests)
    assert chapters_paid(model) == paid_without_a_note


@pytest.mark.parametrize("processing", ["none", "semi"])
def test_a_group_shares_its_chapters_whoever_speaks(tmp_path, processing):
    history = []
    for message, other in zip(story(30), story(30, seed=1), strict=True):
        replies = [
            message | {"content": f"Orrin: {message['content']}"},
            other | {"content": f"Petra: {other['content']}"},
        ]
        history += replies if message["role"] == "assistant" else [message]

    def requests(**options):
        for n in range(3, len(history)):
            if history[n]["role"] == "assistant":
                name = history[n]["content"][:5]
                request = request_for(history[:n], card=f"You are {name}.", processing=processing, **options)
                yield json.loads(
                    json.dumps(request).replace("new Chat]", "new group chat. Group members: Orrin, Petra]")
                )

    with FakeModel() as model:
        session = Session(tmp_path, model)
        session.play(requests(note=NOTE, rule="[Write the next reply only as one of them.]"))
    paid = "\n\n".join(chapters_paid(model))
    assert "Petra: " in paid and "Character:" not in paid
    assert NOTE not in paid and "[Write" not in paid
    assert all(paid.count(f"mark{n}x") <= 2 for n in range(30))


def test_narration_that_stays_put_is_summarised_once(tmp_path, model):
    history = []
    for n, message in enumerate(story(80)):
        history += [system(f"Thunder number {n} rolls."), message] if n % 10 == 5 else [message]
    sent = Session(tmp_path, model).play(turns(history, note=NOTE))[-1]
    for n in (5, 15, 25, 35):
        assert "".join(chapters_paid(model)).count(f"Narrator: Thunder number {n} rolls.") == 1
        assert system(f"Thunder number {n} rolls.") not in sent


def test_a_paragraph_added_by_an_edit_becomes_story(tmp_path, model):
    history = story(70)
    session = Session(tmp_path, model)
    session.play(turns(history[:60]))
    history[3] = history[3] | {"content": history[3]["content"] + "\n\nThe password is heron."}
    sent = session.play(turns(history, start=62))
    assert "The password is heron." in text(sent[0])
    assert "The password is heron." in "".join(chapters_paid(model))


def test_swipes_quiet_prompts_and_branches_keep_the_memory_and_cost_nothing(tmp_path, model):
    history = story(61, sentences=6)
    session = Session(tmp_path, model)
    sent = session.play(turns(history[:60], rule=RULE))
    paid = len(model.requests)
    assert session.send(request_for(history[:60], rule=RULE)) == sent[-1]
    assert session.send(request_for(history[:60], rule="Describe the weather.")) == [
        *sent[-1][:-1],
        system("Describe the weather."),
    ]
    prefill = {"role": "assistant", "content": "*Orrin", "prefix": True}
    assert session.send(request_for([*history[:60], prefill]))[-1] == prefill
    assert "mark41x" not in text(session.send(request_for(history[:40], rule=RULE)))
    session.settle()
    assert len(model.requests) == paid


def test_images_tools_and_unknown_fields_arrive_untouched(tmp_path):
    call = {"id": "c1", "type": "function", "function": {"name": "roll", "arguments": "{}"}}
    image = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}
    newest = [
        {"role": "user", "content": [{"type": "text", "text": "ok \ud83d"}, image], "x_mine": [1]},
        {"role": "assistant", "content": None, "tool_calls": [call], "reasoning_content": "Hm."},
        {"role": "tool", "tool_call_id": "c1", "content": "17"},
    ]
    request = request_for([*story(61), *newest]) | {"tools": [call], "seed": 7, "x_vendor": {"a": None}}
    session = Session(tmp_path, recall=False)
    assert session.send(request)[-3:] == newest
    assert session.last.prompt.folded
    assert json.loads(session.last.body) | {"messages": request["messages"]} == request


def test_a_pin_made_on_an_export_reaches_the_live_chat(tmp_path):
    session = Session(tmp_path / "cache")
    session.send(request_for(story(60)))
    export = write_chat(tmp_path / "chat.jsonl", story_rows(61))
    with Compactor(cache=tmp_path / "cache").editing(read_chat(export)) as editor:
        editor.pin("The zeppelin is blue.")
    assert "The zeppelin is blue." in text(session.send(request_for(story(62))))


def test_a_preamble_in_other_roles_is_never_folded(tmp_path):
    preamble = [system(CARD), {"role": "user", "content": "Rules."}, {"role": "assistant", "content": "Agreed."}]
    sent = Session(tmp_path).send({"messages": [*preamble, system("[Start a new Chat]"), *story(60)]})
    assert sent[:3] == preamble and sent[3]["content"].startswith("[Start a new Chat]\n\n[Notes")
    assert len(sent) < 40


def test_a_chat_never_waits_and_gets_the_models_notes_once_it_has_caught_up(tmp_path, model):
    request, answer = request_for(story(60)), threading.Event()
    model.respond = lambda body: answer.wait() and "Orrin and Tamsin met the zeppelin at the mill."
    session = Session(tmp_path, model)
    assert "zeppelin" not in text(session.send(request))
    assert session.last.prompt.summary
    answer.set()
    session.settle()
    assert "zeppelin" in text(session.send(request))


def test_a_late_summary_leaves_the_prompt_still_until_the_next_fold(tmp_path, model):
    history, answer = story(160), threading.Event()

    def respond(body):
        is_late = "mark3x" in quoted_text(body)
        return answer.wait() and "Orrin and Tamsin met the zeppelin." if is_late else "Orrin met Tamsin."

    model.respond = lambda body: error(400, "busy") if "mark3x" in quoted_text(body) else respond(body)
    Compactor(cache=tmp_path, model="fake", base_url=model.url).summarize(history[:120])
    model.respond = respond
    session = Session(tmp_path, model)
    first = session.send(request_for(history[:120]))
    answer.set()
    session.settle()
    assert Session(tmp_path, model).send(request_for(history[:120])) == first  # As after a restart.
    fold = session.last.prompt.folded_at
    for request in turns(history, start=122):
        sent = session.send(request)
        assert ("zeppelin" in text(sent)) == (session.last.prompt.folded_at != fold)
    assert session.last.prompt.folded_at != fold


def test_a_failing_summariser_is_counted_and_its_words_are_not_logged(tmp_path, model, caplog):
    model.respond = lambda body: error(400, "cannot take mark3x")
    session = Session(tmp_path, model)
    session.play([request_for(story(60))])
    assert session.last.prompt.summary
    wait_until(lambda: session.compactor.background.outcomes["failed"])
    assert "a summary failed: HTTP 400" in caplog.text and "mark3x" not in caplog.text


def test_closing_drops_the_summaries_that_are_still_queued(tmp_path, model):
    answer = threading.Event()
    model.respond = lambda body: answer.wait() and "Orrin met Tamsin at the mill."
    session = Session(tmp_path, model, jobs=1)
    session.send(request_for(story(100)))
    wait_until(lambda: model.requests)
    session.compactor.close()
    answer.set()
    wait_until(lambda: list(session.compactor.store.sizes("paid")))
    assert len(model.requests) == 1


def test_when_compaction_fails_the_last_good_memory_stands_in(tmp_path, monkeypatch, caplog):
    history = story(120)
    session = Session(tmp_path)
    good = session.send(request_for(history[:60], rule=RULE))
    monkeypatch.setattr(session.compactor, "compact", lambda chat, overflow: {}[chat[-2].text])
    sent = session.send(request_for(history, rule=RULE))
    assert session.last.fell_back and sent[:2] == good[:2] and sent[-3:] == [*history[-2:], system(RULE)]
    count = session.compactor.tokenizer.count
    assert sum(count(each["content"]) + 4 for each in sent[2:-1]) + session.last.prompt.memory_tokens <= BUDGET
    assert "KeyError" in caplog.text and "mark119x" not in caplog.text

    history[3] = {"role": "user", "content": "Never mind."}
    assert session.send(request_for(history, rule=RULE))[1] == system("[Start a new Chat]")


@pytest.mark.parametrize(
    ("name", "warnings"),
    [
        ("sliding_window", ["Context Size"]),
        ("group", ["message 1 "]),
        ("nosummary_32k", []),
        ("deepseek", ["Author's Note"]),
    ],
)
def test_it_says_once_what_defeats_the_providers_cache(tmp_path, caplog, name, warnings):
    Session(tmp_path, budget=20000).play(scenario(name))
    logged = [record.getMessage() for record in caplog.records if record.levelno == logging.WARNING]
    assert all(sum(words in line for line in logged) == 1 for words in warnings) and bool(logged) == bool(warnings)
