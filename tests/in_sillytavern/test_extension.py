"""The extension in the real SillyTavern, installed from a wheel. The tests share a page; each opens its own chat."""

import json
import os
import re
import signal
import subprocess
from itertools import cycle, pairwise

import pytest
from fake_model import FakeModel, completion, error
from helpers import story_rows, write_chat
from sillytavern import ChatModel

from chatcompact.extension.installing import EXTENSION

MEMORY = "[Notes on the chat so far"
HOSTILE = '<img src=x onerror="window.ran=1"> {{setvar::ran::yes}} $&'
REPLIES = [row["mes"] for row in story_rows(200, seed=99, sentences=20)[::2]]
MOST_TURNS = 60


@pytest.fixture
def model():
    with ChatModel(cycle(REPLIES)) as server:
        yield server


@pytest.fixture
def app(tavern, model):
    errors = []
    tavern.page.on("pageerror", lambda error: errors.append(error))
    tavern.connect(model.url)
    yield tavern
    if tavern.page.is_visible("#rm_extensions_block"):
        tavern.page.dispatch_event("#extensions-settings-button .drawer-toggle", "click")
    assert errors == []


@pytest.fixture
def play(app, tmp_path, request):
    """Open a chat of its own with the extension on, and return its rows."""

    def opened(length=101, *, group=False, offered=True):
        rows = story_rows(length, seed=request.node.name, sentences=6)
        app.import_chat(write_chat(tmp_path / "chat.jsonl", rows), group=group)
        app.set_extension(offered=offered)
        return rows

    return opened


def panel(app):
    if not app.page.is_visible("#rm_extensions_block"):
        app.page.dispatch_event("#extensions-settings-button .drawer-toggle", "click")
    if not app.page.is_visible("#chatcompact .inline-drawer-content"):
        app.page.dispatch_event("#chatcompact .inline-drawer-toggle", "click")
    return app.page.locator("#chatcompact")


def toast(app, text):
    shown = app.page.locator(".toast-message", has_text=text).first
    shown.wait_for()
    return shown


def contents(request):
    return [message["content"] for message in request["messages"]]


def memory_in(request):
    return next((text for text in contents(request) if text.startswith(MEMORY)), "")


def past_two_folds(send):
    """The prompts, as text, up to the second that does not extend the one before."""
    prompts = []
    for turn in range(MOST_TURNS):
        prompts.append(send(turn))
        folds = [(earlier, later) for earlier, later in pairwise(prompts) if not later.startswith(earlier)]
        if len(folds) == 2:
            break
    assert len(folds) == 2 and len(prompts) > 4
    for earlier, later in folds:
        assert re.findall(r"#\d+-\d+", earlier) != re.findall(r"#\d+-\d+", later)  # Only a fold is a reason.
    return prompts


def python_of(server):
    return int(subprocess.check_output(["pgrep", "--oldest", "--parent", str(server.process.pid)]))


def test_a_long_chat_is_played_past_two_folds_and_never_changed(app, model, play, tmp_path):
    rows = play(401)

    def send(turn):
        app.send(f"Turn {turn}.")
        return "\n".join(contents(model.requests[-1]))

    turns = len(past_two_folds(send))
    *preamble, memory, first = contents(model.requests[-1])[:5]
    assert "keeps the lighthouse" in preamble[1] and memory.startswith(f"{MEMORY}, oldest first]\n#0-")
    assert panel(app).locator(".chatcompact-memory").inner_text() == memory
    _, *saved = map(json.loads, app.export_chat(tmp_path / "saved.jsonl").read_bytes().splitlines())
    assert [row["mes"] for row in saved[:401]] == [row["mes"] for row in rows]
    assert not any(row.get("is_system") for row in saved)
    tail_start = next(number for number, row in enumerate(saved) if first.endswith(row["mes"]))
    mark = f"getComputedStyle($('.mes[mesid={tail_start}]')[0], '::before').content"
    assert app.page.evaluate(mark) == '"Messages above are sent as memory"'
    assert len(model.requests) == turns  # Nothing was spent on notes.


def test_memory_follows_swipes_continues_hiding_deletions_and_edits(app, model, play):
    rows = play()
    model.replies = cycle(["Aye."])
    app.send("Do you remember the sign that read mark30x?")
    recalled = panel(app).locator(".chatcompact-recalled").inner_text()
    assert "#30 " in recalled and contents(model.requests[0])[-1].startswith(recalled)

    app.page.evaluate("async () => { await st().swipe.right() }")
    assert model.requests[1]["messages"] == model.requests[0]["messages"]

    for kind in ("continue", "impersonate"):
        app.page.evaluate("async kind => { await st().generate(kind) }", kind)
        assert memory_in(model.requests.pop()) == memory_in(model.requests[0])

    app.command("/hide 0-9 | /hide 101 | /cut 99-100")
    app.page.evaluate("st().chat.slice(0, 60).forEach(row => { row.mes = row.mes.replaceAll('coppers', 'groats') })")
    app.send("Onward.")
    sent = "\n".join(contents(model.requests[2]))
    assert "\n#10-" in sent and "groats" in memory_in(model.requests[2])
    assert rows[98]["mes"] in sent and "mark100x" not in sent and "Do you remember" not in sent


def test_claude_gets_requests_that_extend_each_other_and_its_figures_are_shown(app, model, play):
    app.connect(model.url, source="claude", claude_model="claude-sonnet-4-5", use_sysprompt=True)
    play(401)

    def send(_):
        app.send("And then?")
        return json.dumps([model.requests[-1]["system"], *model.requests[-1]["messages"]]).removesuffix("]")

    past_two_folds(send)
    assert model.requests[-1]["system"][-1]["text"].startswith(MEMORY)
    figures = panel(app).locator(".chatcompact-tiles")
    figures.get_by_text("90%").wait_for()
    assert "$" in figures.inner_text() and "against plain SillyTavern" in panel(app).inner_text()


@pytest.mark.parametrize("source", ["deepseek", "openrouter", "makersuite"])
def test_other_sources_are_sent_memory_and_tail(app, play, source):
    """The request is answered as it leaves the page, since OpenRouter's address cannot be changed."""
    rows = play()
    app.page.evaluate("source => { st().chatCompletionSettings.chat_completion_source = source }", source)
    app.page.evaluate("() => { st().chatCompletionSettings.stream_openai = false }")
    answer = app.page.route("**/chat-completions/generate", lambda route: route.fulfill(json=completion("Aye.")))
    with answer, app.page.expect_request("**/chat-completions/generate") as sent:
        app.send("Onward.")
    app.page.evaluate("() => { st().chatCompletionSettings.chat_completion_source = 'custom' }")
    request = sent.value.post_data_json
    assert request["chat_completion_source"] == source and contents(request)[3] == memory_in(request)
    assert contents(request)[-2:] == [rows[-1]["mes"], "Onward."]


def test_llama_server_caches_most_of_its_input_under_text_completion(app, play, llama_url):
    app.connect_llama(llama_url.removesuffix("/v1"), context_tokens=4096)
    play(401)

    def send(turn):
        with app.page.expect_request("**/text-completions/generate") as request:
            app.send(REPLIES[turn][:200])
        return request.value.post_data_json["prompt"]

    first, *later = past_two_folds(send)
    assert first.index("keeps the lighthouse") < first.index(MEMORY) < first.index("The sign reads mark400x")
    hit_rate = app.page.evaluate("st().chatMetadata.chatcompact_panel.record.hit_rate")
    print(f"{hit_rate:.1%} of input was cached over {1 + len(later)} turns")
    assert hit_rate >= 0.85


def test_notes_come_through_a_profile_once_agreed_and_the_command_line_has_them(
    app, model, play, tavern_server, tmp_path
):
    with FakeModel(delay_seconds=60) as writer:
        app.allow(writer.url)
        profile = {"id": "cheap", "name": "Cheap", "api": "custom", "api-url": writer.url, "model": "deepseek-flash"}
        app.page.evaluate("profile => st().extensionSettings.connectionManager.profiles.push(profile)", profile)
        writer.respond = lambda body: f"Orrin bought the {re.search(r'mark[0-9]+x', str(body))[0]} sign.\nNow: at sea."
        play(201)
        panel(app).locator("select").select_option(label="Profile: Cheap")
        agree = panel(app).get_by_role("button", name="Use deepseek-flash")
        agree.wait_for()
        offered = int(re.search(r"takes (\d+) calls, about \$0\.0", panel(app).inner_text())[1])
        assert writer.requests == []

        agree.click()
        panel(app).locator("progress").wait_for()
        app.send("Meanwhile.")  # It does not wait for them.
        writer.closing.set()
        panel(app).locator("progress").wait_for(state="detached")
        app.send("After.")
        meanwhile, after = map(memory_in, model.requests)
        assert meanwhile and "bought the mark0x sign" not in meanwhile and "bought the mark0x sign" in after
        assert len({request.text for request in writer.requests}) == len(writer.requests) <= offered + 1

        chat = app.export_chat(tmp_path / "saved.jsonl")
        options = ["--model", "deepseek-flash", "--base-url", writer.url, "--chapters", "--dry-run", "--json"]
        assert json.loads(tavern_server.run("summarize", chat, *options))["summarizer_calls"] <= 2 < offered

        writer.play("Petra sold the ledger.\nNow: ashore.")
        panel(app).get_by_text("bought the mark0x sign").click()
        app.page.click("dialog[open] >> text=Redo")
        panel(app).get_by_text("Petra sold the ledger.").wait_for()


def test_notes_that_arrive_while_another_chat_is_open_are_charged_to_their_own(app, play):
    def spent_usd():
        return app.page.evaluate("st().chatMetadata.chatcompact_panel.spent_usd")

    with FakeModel(delay_seconds=60) as writer:
        app.allow(writer.url)
        profile = {"id": "slow", "name": "Slow", "api": "custom", "api-url": writer.url, "model": "deepseek-flash"}
        app.page.evaluate("profile => st().extensionSettings.connectionManager.profiles.push(profile)", profile)
        play()
        app.send("Before.")
        own = app.page.evaluate("st().chatId")
        panel(app).locator("select").select_option(label="Profile: Slow")
        panel(app).get_by_role("button", name="Use deepseek-flash").click()
        panel(app).locator("progress").wait_for()
        app.open_chat("Bystander")
        writer.closing.set()
        panel(app).locator("progress").wait_for(state="detached")
        app.send("Elsewhere.")
        assert writer.requests and not spent_usd()

        app.open_chat(own)
        app.send("Back.")
        app.open_chat("Bystander")
        app.open_chat(own)
        assert spent_usd() > 0


def test_notes_can_come_from_claude_or_from_a_text_completion_server(app, play):
    def written_through(label, note):
        panel(app).locator("select").select_option(label=label)
        panel(app).get_by_role("button", name=f"Use {label.partition(': ')[2]}").click()
        panel(app).get_by_text(note).first.wait_for()

    with FakeModel() as writer:
        app.connect(writer.url, source="claude", claude_model="claude-haiku-4-5")
        profile = {"id": "local", "name": "small", "api": "llamacpp", "api-url": writer.url, "model": "small"}
        app.page.evaluate("profile => st().extensionSettings.connectionManager.profiles.push(profile)", profile)
        play()
        writer.respond = lambda body: {"content": [{"type": "text", "text": "Orrin lost the kettle."}]}
        written_through("Current connection: claude-haiku-4-5", "Orrin lost the kettle.")
        assert "keeps the lighthouse" not in str(writer.requests) and writer.requests[0].path == "/v1/messages"

        writer.respond = lambda body: {"content": "Orrin found the kettle."}
        written_through("Profile: small", "Orrin found the kettle.")
        assert "The sign reads" in writer.requests[-1].body["prompt"]


def test_the_current_connection_is_offered_and_is_not_used_once_it_reaches_another_model(app, play):
    with FakeModel() as both:
        app.connect(both.url, stream_openai=False)
        play(offered=False)
        app.send("One.")
        toast(app, re.compile(r"takes \d+ calls")).click()
        assert len(both.requests) == 1

        both.respond = lambda body: error(402) if "<text>" in str(body) else "Aye."
        panel(app).get_by_text("Your own prompt").click()
        panel(app).locator("textarea").fill("Write as a ship's log.")
        with app.page.expect_response("**/chatcompact/estimate"):
            panel(app).locator("textarea").blur()
        panel(app).get_by_role("button", name="Use loopback-chat").click()
        toast(app, "Some notes could not be written")
        assert "ship's log" in both.requests[1].body["messages"][0]["content"]

        del both.requests[:]
        app.connect(both.url, stream_openai=False, custom_model="dearer")
        app.send("Two.")
        toast(app, "no longer reaches loopback-chat")
        assert len(both.requests) == 1 and memory_in(both.requests[0].body)
        panel(app).locator("textarea").fill("")


def test_a_correction_and_pins_reach_the_next_request_and_survive_an_upgrade_a_reload_and_a_branch(
    app, model, play, tavern_server, tmp_path
):
    play()
    page = app.page
    page.locator(".mes[mesid='99'] .chatcompact-pin").dispatch_event("click")
    page.fill("dialog[open] textarea:visible", "From a message.")
    page.click("dialog[open] .popup-button-ok")
    panel(app).locator(".chatcompact-pins").get_by_text("From a message.").wait_for()
    app.command("/pin By command.")
    panel(app).get_by_placeholder("A fact").fill(HOSTILE)
    panel(app).get_by_role("button", name="Pin", exact=True).click()
    panel(app).get_by_text(HOSTILE).wait_for()
    panel(app).locator(".chatcompact-note").first.click()
    page.fill("dialog[open] textarea:visible", "Orrin owns a goat.")
    page.click("dialog[open] .popup-button-ok")
    panel(app).get_by_text("Orrin owns a goat.").wait_for()
    app.send("Now.")

    branch = app.command("/branch-create 90")
    (tavern_server.folder / EXTENSION / "index.js").write_text("throw new Error('outdated')")
    tavern_server.run("install", tavern_server.folder, "--yes")
    app.load()
    app.set_extension(offered=True)
    app.connect(model.url)
    app.open_chat(branch)
    app.send("In the branch.")
    for request in model.requests:
        assert all(text in memory_in(request) for text in ("From a message.", "By command.", "$&", "owns a goat"))
    assert not app.command("/getvar ran") and not page.evaluate("window.ran")
    assert "By command." in tavern_server.run("edit", app.export_chat(tmp_path / "branch.jsonl"))

    panel(app).get_by_text("Orrin owns a goat.").click()
    page.click("dialog[open] >> text=Revert")
    panel(app).get_by_text("Orrin owns a goat.").wait_for(state="detached")
    panel(app).get_by_title("Remove this pin").first.click()
    panel(app).get_by_text("Remember: From a message.").wait_for(state="detached")
    panel(app).locator(".chatcompact-heading").first.click()
    page.wait_for_selector("#rm_extensions_block", state="hidden")
    page.wait_for_selector(".mes[mesid='0']")


def test_a_correction_whose_message_is_changed_is_shown_until_it_is_discarded(app, play):
    play()
    panel(app).locator(".chatcompact-note").first.click()
    app.page.fill("dialog[open] textarea:visible", HOSTILE)
    app.page.click("dialog[open] .popup-button-ok")
    panel(app).locator(".chatcompact-note", has_text="$&").wait_for()
    app.page.evaluate("st().chat.slice(0, 8).forEach(row => { row.mes += ' Or so they say.' })")
    app.send("Onward.")
    set_aside = panel(app).locator(".chatcompact-caution", has_text=HOSTILE)
    assert "chatcompact edit" not in panel(app).inner_text()
    set_aside.get_by_text("Discard").click()
    set_aside.wait_for(state="detached")


def test_the_players_limits_are_kept_and_a_moving_note_is_named(app, model, play):
    app.connect(model.url, context_tokens=100_000)
    rows = play(41)
    panel(app).get_by_text("Limits").click()
    panel(app).get_by_label("Newest messages kept").fill("9")
    panel(app).get_by_label("Fold when").fill("41")
    panel(app).get_by_label("Fold when").blur()
    app.command("/note The wind is rising.")
    for text in ("One.", "Two.", "Three."):
        app.send(text)
    assert 8 <= sum(row["mes"] in contents(model.requests[0]) for row in rows) <= 21 and memory_in(model.requests[0])
    panel(app).get_by_text('"Author\'s Note" moves with every message').wait_for()


def test_constant_lore_is_budgeted_for_and_keyed_lore_is_named(app, model, play, tmp_path):
    entries = [
        {"uid": 0, "key": [], "constant": True, "comment": "Tides", "content": "The tide turns. " * 150},
        {"uid": 1, "key": ["wraith"], "comment": "Ghost", "content": "A drowned pilot walks the pier."},
    ]
    (tmp_path / "coast.json").write_text(json.dumps({"entries": dict(enumerate(entries))}))
    app.import_lorebook(tmp_path / "coast.json")
    play(11)
    model.replies = cycle(["Aye."])
    app.send("Quiet.")
    assert 2500 < app.page.evaluate("st().chatMetadata.chatcompact_panel.room_tokens") < 3795 - 600
    app.send("A wraith!")
    app.send("Quiet again.")
    app.command("/world state=off silent=true coast")
    panel(app).get_by_text('The lore entry "Ghost" comes and goes').wait_for()


def test_a_group_with_squashed_messages_and_sudden_lore_keeps_its_memory(app, model, play):
    app.connect(model.url, squash_system_messages=True)
    play(group=True)
    app.send("Orrin, who steers?")
    app.page.evaluate("text => st().setExtensionPrompt('lore', text, 0, 0)", "The tide turns. " * 450)
    app.send("Orrin, this overflows.")
    app.page.wait_for_function("Math.max(...st().chatMetadata.chatcompact_panel.record.preambles) > 1500")
    app.send("Orrin, this fits.")
    app.page.evaluate("st().setExtensionPrompt('lore', '', 0, 0)")
    assert all(str(request).count(MEMORY) == 1 for request in model.requests)
    for request in (model.requests[0], model.requests[-1]):
        assert contents(request)[1].startswith("[Start a new group chat") and contents(request)[2].startswith(MEMORY)


def test_a_chat_compacted_by_export_has_one_memory_and_gets_its_own_back_when_off(app, model, tavern_server, tmp_path):
    rows = story_rows(31, seed=7, sentences=6)
    chat = write_chat(tmp_path / "chat.jsonl", rows)
    tavern_server.run("compact", chat, "--format", "sillytavern", "--budget", "1024", "--out", tmp_path / "out")
    app.import_chat(next((tmp_path / "out").iterdir()))
    app.set_extension()
    app.send("It all fits.")
    assert contents(model.requests[0])[-32:] == [*(row["mes"] for row in rows), "It all fits."]
    assert MEMORY not in str(model.requests[0])

    panel(app).get_by_label("In this chat").uncheck()
    app.send("Off.")
    assert memory_in(model.requests[1]) and rows[0]["mes"] not in contents(model.requests[1])


def test_a_send_goes_ahead_when_python_is_killed_and_the_next_is_compacted(app, model, play, tavern_server):
    play()
    app.send("One.")
    python = python_of(tavern_server)
    os.kill(python, signal.SIGSTOP)
    with app.page.expect_request("**/chatcompact/compact"):
        app.page.evaluate("() => { window.sending = st().generate('regenerate') }")
    app.page.wait_for_timeout(500)
    os.kill(python, signal.SIGKILL)
    app.page.evaluate("async () => { await window.sending }")
    assert not memory_in(model.requests[1]) and contents(model.requests[1])[-1] == "One."
    toast(app, "sent without compacting")

    app.send("Two.")
    assert memory_in(model.requests[2]).startswith(MEMORY)
    with app.page.expect_request("**/chatcompact/compact") as asked:
        app.send("Three.")
    assert len(asked.value.post_data_json["rows"]) <= 3  # The new process has the rest.


def test_a_send_does_not_wait_for_a_python_that_is_slow(app, model, play, tavern_server):
    play()
    app.send("One.")
    app.page.evaluate("() => { window.timeout = AbortSignal.timeout; AbortSignal.timeout = () => timeout(300) }")
    os.kill(python_of(tavern_server), signal.SIGSTOP)
    app.send("Two.")
    os.kill(python_of(tavern_server), signal.SIGCONT)
    app.page.evaluate("() => { AbortSignal.timeout = timeout }")
    assert not memory_in(model.requests[1]) and contents(model.requests[1])[-1] == "Two."
    toast(app, "did not answer in time")


def test_a_send_is_called_off_if_another_chat_is_opened_while_it_waits(app, model, play, tavern_server):
    play()
    app.send("One.")
    os.kill(python_of(tavern_server), signal.SIGSTOP)
    with app.page.expect_request("**/chatcompact/compact"):
        app.page.evaluate("() => { window.sending = st().generate('normal') }")
    app.open_chat("Another")
    os.kill(python_of(tavern_server), signal.SIGCONT)
    app.page.evaluate("async () => { await window.sending }")
    assert len(model.requests) == 1 and app.page.evaluate("st().chat.length") == 1
    panel(app).get_by_text("the whole chat still fits").wait_for()


def test_the_offer_follows_the_open_chat_and_too_small_a_limit_is_raised(app, model, play):
    play(301)
    panel(app).get_by_text(re.compile(r"takes \d+ calls")).wait_for()
    play(1)
    panel(app).get_by_text("takes 1 call,").wait_for()

    play()
    budget = panel(app).get_by_label("Most tokens")
    budget.evaluate("input => { input.value = 100; input.onchange() }")
    app.send("Onward.")
    assert budget.input_value() == "512" and memory_in(model.requests[0])
    panel(app).get_by_text("Raise it under Limits").wait_for()


def test_only_a_logged_in_page_is_answered_and_each_user_has_their_own_memory(app, play, tavern_server):
    rows = play()
    with app.page.expect_request("**/chatcompact/compact") as asked:
        app.send("One.")
    chat = asked.value.post_data_json | {"rows": rows, "earlier_rows": {"id": "", "kept": 0}}
    app.post("/api/plugins/chatcompact/correct", chat | {"chapter": 1, "text": "A secret."})
    assert "A secret." in app.post("/api/plugins/chatcompact/compact", chat)
    assert app.page.request.post(asked.value.url, data=chat).status == 403  # As from another site: cookie, no token.

    app.post("/api/users/create", {"handle": "petra", "name": "Petra"})
    with app.page.context.browser.new_context(base_url=app.origin) as visitor:
        headers = {"X-CSRF-Token": visitor.request.get("/csrf-token").json()["token"]}
        assert visitor.request.post(asked.value.url, data=chat, headers=headers).status == 403
        visitor.request.post("/api/users/login", data={"handle": "petra"}, headers=headers)
        memory = visitor.request.post(asked.value.url, data=chat, headers=headers).json()["result"]["memory"]
    assert (tavern_server.folder / "data/petra/chatcompact").is_dir()
    app.post("/api/users/delete", {"handle": "petra", "purge": True})
    assert memory.startswith(MEMORY) and "A secret." not in memory


def test_after_undo_and_a_restart_sillytavern_is_plain_again(app, model, play, tavern_server):
    """It comes last, for it leaves no extension."""
    tavern_server.run("install", tavern_server.folder, "--undo", "--yes")
    tavern_server.restart()
    app.load()
    app.connect(model.url)
    play()
    app.send("Plain.")
    assert not memory_in(model.requests[0]) and not app.page.locator("#chatcompact").count()
    assert "enableServerPlugins: true" not in (tavern_server.folder / "config.yaml").read_text()
