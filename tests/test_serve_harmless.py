"""The proxy does no harm: to a card, a tool run, a long paste, a prefill, a name or a key."""

import asyncio
import gc
import json
import logging
import re
import tracemalloc

import pytest
from aiohttp import web
from aiohttp.test_utils import TestClient, TestServer
from fake_model import error, quoted_text, summary
from proxying import BUDGET, CARD, NOTE, RULE, Session, proxy, request_for, story, system, text, turns, wait_until

from chatcompact import Compactor, read_chat
from chatcompact.errors import SettingsError
from chatcompact.providers.servers import Server
from chatcompact.server.access import Access
from chatcompact.server.callers import Compactors
from chatcompact.server.proxy import Proxy
from chatcompact.settings import Settings

RULES = "Write in the third person, never speak for the player, and avoid purple prose."
MAIN_PROMPT = "Write Wick's next reply in a fictional chat between Wick and Dr. Vale."


def user(content):
    return {"role": "user", "content": content}


def reply(content):
    return {"role": "assistant", "content": content}


def warnings(caplog):
    return [record.getMessage() for record in caplog.records if record.levelno == logging.WARNING]


PRESETS = {
    "no marker": [system("You are a novelist."), user(RULES), reply("Understood."), system(CARD)],
    "translated": [system("You are a novelist."), user(RULES), reply("好的。"), system(CARD), system("【故事开始】")],
    "semi-strict": [system("You are a novelist."), user(RULES), reply("Understood."), user(f"{CARD}\n\n【故事开始】")],
    "card as user": [user(f"{RULES}\n\n{CARD}")],
    "reply first": [system("You are a novelist."), reply(RULES), system(CARD)],
    "long": [user(RULES), *[reply(RULES), user("Go on.")] * 3, system("Lore."), reply(RULES), system(CARD)],
    "wordy assent": [system("You are a novelist."), user(RULES), reply(f"Understood. {RULES}"), user(CARD)],
    "long assent": [user(RULES), reply(RULES * 9), user(f"<card>{CARD}</card>")],
    "long assent, translated": [user(RULES), reply(RULES * 9), user(f"{CARD}\n\n【故事开始】")],
    "tagged card as reply": [user(RULES), reply(f"<card>{CARD}</card>"), user(RULE), reply(f"<lore>{CARD}</lore>")],
    "many assents": [*[user(RULES), reply("好的，我会遵守以上所有规则。")] * 5, user("奥林守着灯塔。")],
    "card as reply": [system("You are a novelist."), user(RULES), reply(CARD)],
    "own filler": [user("[Start a new chat]"), reply("Understood."), user(CARD)],
    "marker in a prompt": [user(f"{RULES} [Start a new Chat]"), reply("Understood."), system(CARD)],
}


@pytest.mark.parametrize("name", PRESETS)
def test_a_preset_without_the_marker_is_kept_ahead_of_memory_and_the_log_says_so_once(tmp_path, caplog, name):
    preset, session = PRESETS[name], Session(tmp_path)
    for length in (80, 82):
        sent = session.send({"messages": [*preset, *story(length)]})
        assert re.match(rf"{re.escape(text(preset))}\n+\[Notes", text(sent)) and len(sent) < 40
        assert RULES not in session.last.prompt.summary
    assert sum("cannot tell" in line for line in warnings(caplog)) == 1


def test_example_chats_may_open_with_the_marker_too(tmp_path):
    marker = system("[Start a new Chat]")
    preset = [system(CARD), marker, system("An example."), user(RULES), reply("Understood."), marker]
    assert text(Session(tmp_path).send({"messages": [*preset, *story(80)]})).startswith(f"{text(preset)}\n\n[Notes")


def test_the_library_and_files_keep_all_up_to_the_marker(tmp_path):
    preset = [system("You are a novelist."), user(RULES), reply("Yes."), system(CARD), system("[Start a new Chat]")]
    (tmp_path / "chat.json").write_text(json.dumps([*preset, *story(80)]))
    for chat in ([*preset, *story(80)], read_chat(tmp_path / "chat.json")):
        prompt = Compactor(cache=tmp_path / "cache", budget=BUDGET).compact(chat)
        assert text(prompt.messages).startswith(f"{text(preset)}\n\n[Notes")


def test_a_chat_of_short_messages_that_the_user_opens_raises_no_false_alarm(tmp_path, caplog):
    Session(tmp_path).play({"messages": story(length, sentences=1)[1:]} for length in range(2, 30, 2))
    assert not warnings(caplog)


def test_a_kind_of_part_that_we_do_not_know_goes_through_and_is_counted(tmp_path):
    session, said = Session(tmp_path), {"type": "text", "text": "Look."}
    session.send(request_for([*story(1), user([said])]))
    plain_tokens = session.last.prompt.tokens
    newest = user([said, {"type": "hologram", "hologram": {"url": "data:,AAAA"}}])
    assert session.send(request_for([*story(1), newest]))[-1] == newest
    assert session.last.prompt.tokens > plain_tokens


def test_a_chat_that_opens_with_a_greeting_needs_no_marker(tmp_path, caplog):
    greeting = reply(f"{text(story(1))}\n\n[Time: dusk]")
    sent = Session(tmp_path).send({"messages": [system(CARD), greeting, *story(80)[1:]]})
    assert sent[0]["content"].startswith(f"{CARD}\n\n[Notes") and "cannot tell" not in caplog.text


def test_roles_still_alternate_after_a_kept_first_message(tmp_path):
    session = Session(tmp_path)
    for length in range(40, 70, 2):
        roles = [each["role"] for each in session.send({"messages": [system(CARD), user(RULES), *story(length)]})]
        assert roles == ["system", *["user", "assistant"] * (len(roles) // 2 - 1), "user"]


def test_a_presets_made_up_exchange_after_the_history_is_never_summarised(tmp_path):
    closing = [reply("I will keep to the rules."), user(RULES * 60), reply("Very well."), user(RULE), reply("*Orrin")]
    session = Session(tmp_path, budget=1024, keep=2)
    for number, request in enumerate(turns(story(30), start=4)):
        sent = session.send({"messages": request["messages"] + closing})
        if number:  # It takes two requests to tell it from the story.
            assert sent[-5:] == closing and sent[-6]["content"].endswith(request["messages"][-1]["content"])
            assert "purple" not in session.last.prompt.summary


def openai_step(number, result):
    call = {"id": f"c{number}", "type": "function", "function": {"name": "read", "arguments": "{}"}}
    return [reply(None) | {"tool_calls": [call]}, {"role": "tool", "tool_call_id": f"c{number}", "content": result}]


def split_step(number, result):
    """Two calls at once, each in a message of its own."""
    first, second = openai_step(2 * number, result), openai_step(2 * number + 1, "Done.")
    return [first[0], second[0], first[1], second[1]]


def reminded_step(number, result):
    call, answer = openai_step(number, result)
    return [call, system("Be brief."), answer, system(f"That was step {number}.")]


def interrupted_step(number, result):
    """Two calls in one message, with other messages between their results."""
    first, second = openai_step(2 * number, result), openai_step(2 * number + 1, "Done.")
    calls = first[0] | {"tool_calls": first[0]["tool_calls"] + second[0]["tool_calls"]}
    return [calls, first[1], user("Keep the figures."), system("Be brief."), second[1]]


def hurried_step(number, result):
    call, answer = openai_step(number, result)
    return [call, user("Keep the figures."), user("And hurry."), answer]


def anthropic_step(number, result):
    call = {"type": "tool_use", "id": f"c{number}", "name": "read", "input": {}}
    return [reply([call]), user([{"type": "tool_result", "tool_use_id": f"c{number}", "content": result}])]


@pytest.mark.parametrize("is_broken", [False, True])
@pytest.mark.parametrize(
    "step", [openai_step, split_step, reminded_step, interrupted_step, hurried_step, anthropic_step]
)
@pytest.mark.parametrize("opening", [0, 21])
def test_a_tool_run_keeps_its_task_and_each_result_its_call(tmp_path, monkeypatch, step, opening, is_broken):
    session = Session(tmp_path, budget=1024)
    if is_broken:
        monkeypatch.setattr(session.compactor, "compact", None)
    messages = [system("You are an agent."), *story(opening), user("Put each ledger into French.")]
    for number, result in enumerate(story(20, seed=1)):
        messages += step(number, result["content"])
        sent = json.dumps(session.send({"messages": messages}))
        assert re.findall(r'"id": "(c\d+)"', sent) == re.findall(r'_id": "(c\d+)"', sent)
        assert "Put each ledger into French." in sent and session.last.prompt.tokens <= 1024
    assert '"c0"' not in sent


def test_a_note_that_moves_between_a_calls_results_is_not_summarised(tmp_path, model):
    session, messages = Session(tmp_path, model, budget=1024), [system(CARD), user("Put each ledger into French.")]
    for number, result in enumerate(story(20, seed=1, sentences=30)):
        messages += interrupted_step(number, result["content"])
        (sent,) = session.play([{"messages": [*messages[:-1], system(NOTE), messages[-1]]}])
        assert sent[-2:] == [system(NOTE), messages[-1]]
    paid = "".join(request.text for request in model.requests)
    assert "User: Keep the figures." in paid and NOTE not in paid


def test_a_message_over_the_budget_goes_through_with_memory_and_one_warning(tmp_path, caplog):
    paste, session = user(text(story(60, seed=1))), Session(tmp_path)
    sent = session.send(request_for([*story(41), paste]))
    assert sent[-1]["content"].endswith(paste["content"]) and "[Notes" in sent[1]["content"]
    assert sum("over the budget" in line for line in warnings(caplog)) == 1
    session.send(request_for([*story(41), paste, reply("I have read it."), user("Good.")]))
    assert session.last.prompt.tokens <= BUDGET


def test_the_pictures_of_old_chats_are_let_go(tmp_path, monkeypatch, request):
    monkeypatch.setattr("chatcompact.compactor._BYTES_FOLLOWED", 2**20)
    picture = {"type": "image_url", "image_url": {"url": "data:image/png;base64," + "A" * 2**21}}
    session = Session(tmp_path)
    session.send(request_for(story(4)))
    gc.disable()  # The command collects seldom.
    request.addfinalizer(gc.enable)
    tracemalloc.start()
    for seed in range(10):
        session.send(request_for([*story(21, seed=seed), user([{"type": "text", "text": "Look."}, picture])]))
    held_bytes, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert held_bytes < 4 * 2**21


@pytest.mark.parametrize("processing", ["none", "semi"])
def test_a_moving_note_is_reported_once_with_its_cost_and_cure(tmp_path, caplog, processing):
    requests = turns(story(16), note=NOTE, processing=processing)
    Session(tmp_path, budget=8192).play(request | {"model": "deepseek-flash"} for request in requests)
    (warning,) = warnings(caplog)
    assert re.search(r"\d+ more tokens a turn \(\$\d", warning) and "After Main Prompt" in warning


def test_narration_and_closing_instructions_are_not_taken_for_a_moving_note(tmp_path, caplog):
    history = story(30)
    history[10:10] = [system("Thunder rolls.")]
    Session(tmp_path, budget=8192).play(turns(history, rule=RULE))
    assert not warnings(caplog)


def labelled(history):
    names = {"user": "Dr. Vale", "assistant": "Wick"}
    return [each | {"content": f"{names[each['role']]}: {each['content']}"} for each in history]


@pytest.mark.parametrize(
    "request_",
    [
        request_for(story(60), card=MAIN_PROMPT),
        request_for(story(60), card=f"{MAIN_PROMPT} Be brief.", processing="strict"),
        request_for(labelled(story(60))),
    ],
    ids=["main prompt", "strict", "labels"],
)
def test_names_are_learnt_from_the_request(tmp_path, model, request_):
    Session(tmp_path, model).play([request_])
    labels = {line.partition(": ")[0] for each in model.requests for line in quoted_text(each.body).split("\n\n")}
    assert {"Wick", "Dr. Vale"} <= labels and not labels & {"User", "Assistant"}


def test_without_names_no_one_is_called_character(tmp_path, model):
    spoken = [each | {"content": f'"{each["content"]}"'} for each in story(60)]
    offline = Session(tmp_path)
    offline.send(request_for(spoken))
    assert offline.last.prompt.summary and not re.search("Character|Assistant", offline.last.prompt.summary)
    Session(tmp_path, model).play([request_for(spoken)])
    assert model.requests and not any("Character" in quoted_text(each.body) for each in model.requests)


@pytest.mark.parametrize("base", ["", "/v1", "/beta"])
@pytest.mark.parametrize("is_deepseek", [True, False])
def test_a_prefill_goes_where_the_provider_takes_it(tmp_path, base, is_deepseek):
    async def chat(request):
        is_prefill = (await request.json())["messages"][-1].get("prefix")
        is_refused = is_deepseek and is_prefill and not request.path.startswith("/beta")
        return web.json_response({"path": request.path}, status=400 if is_refused else 200)

    async def models(_):
        return web.json_response({"data": []})

    async def play():
        provider = web.Application()
        for prefix in ("", "/v1"):
            provider.router.add_get(f"{prefix}/models", models)
        provider.router.add_post("/{base:.*}chat/completions", chat)
        async with TestServer(provider) as server:
            upstream = Server(f"http://127.0.0.1:{server.port}{base}")
            app = Proxy(Compactors(Settings(cache=tmp_path), upstream), upstream, Access()).application()
            async with TestClient(TestServer(app)) as client:
                assert (await client.get("/v1/models")).status == 200
                prefilled = request_for([*story(2), reply("*Orrin") | {"prefix": True}])
                answers = [
                    await client.post("/v1/chat/completions", json=each) for each in (request_for(story(2)), prefilled)
                ]
                return [(await answer.json())["path"].removesuffix("/chat/completions") for answer in answers]

    assert asyncio.run(play()) == [base, "/beta" if is_deepseek else base]


def signed(name):
    history = [each | {"content": f"{each['content']} Signed guest{name}."} for each in story(60)]
    return request_for(history) | {"model": f"model-{name}"}


def summaries(model):
    return [each for each in model.requests if "<text>" in each.text]


def test_with_model_same_each_key_pays_for_its_own_chat_and_is_kept_nowhere(tmp_path, model, monkeypatch, caplog):
    monkeypatch.setenv("CHATCOMPACT_API_KEY", "sk-of-the-house")
    caplog.set_level(logging.DEBUG, "chatcompact")
    model.respond = lambda body: "Orrin met the zeppelin at the mill."
    keys = {"a": "Bearer sk-of-ann", "b": "Bearer sk-of-bob", "c": None}
    with proxy(Settings(cache=tmp_path, budget=BUDGET, model="same"), model.url) as client:

        def has_notes(name):
            client.chat(signed(name) | {"user": "player"}, {"Authorization": keys[name]} if keys[name] else {})
            return "zeppelin" in str([each.body for each in model.requests if "user" in each.body][-1])

        for name in keys:
            wait_until(lambda name=name: has_notes(name))
        assert client.metric('chatcompact_summaries_total{outcome="made"}') >= 3
    for request in summaries(model):
        name = request.body["model"][-1]
        assert request.headers.get("authorization") == keys[name]
        assert set(re.findall(r"guest(\w)", request.text)) <= {name}
    stored = b"".join(path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())
    assert b"sk-of" not in stored and "sk-of" not in caplog.text


def test_with_model_same_a_key_that_was_topped_up_is_used_again(tmp_path, model):
    model.respond = lambda body: error(402, "Insufficient Balance")
    with proxy(Settings(cache=tmp_path, budget=BUDGET, model="same"), model.url) as client:
        assert client.chat(signed("a"), {"Authorization": "Bearer mine"}).status == 402
        model.respond = lambda body: summary(body) if "<text>" in str(body) else "Hi."
        assert client.chat(signed("a"), {"Authorization": "Bearer mine"}).status == 200
        wait_until(lambda: client.metric('chatcompact_summaries_total{outcome="made"}'))


def test_model_same_sends_no_key_to_another_host(tmp_path, model):
    with pytest.raises(SettingsError, match="no --base-url"):
        Compactors(Settings(cache=tmp_path, model="same", base_url=model.url), Server(model.url))
