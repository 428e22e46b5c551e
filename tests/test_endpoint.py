"""Each way in which a server can fail, played by one on loopback."""

import json
import subprocess
import sys
import threading
import time
import traceback
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from types import SimpleNamespace
from typing import Any, get_args

import pytest
from fake_model import FakeModel, Json, Outcome, Response, completion, error, summary

from chatcompact.errors import SettingsError, SummarizerError
from chatcompact.providers import client
from chatcompact.providers.faults import Answer
from chatcompact.providers.servers import parameters, server_for
from chatcompact.summarizers.endpoint import Endpoint
from chatcompact.summarizers.request import Request, Task

FERRY = Request(task="notes", text="Tamsin: One ticket, please.\n\nOrrin: Two coins.", allowance_tokens=60)
KEY = "sk-made-up-0123456789abcdef"


@pytest.fixture(autouse=True)
def short_pauses(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr(client, "BACKOFF_SECONDS", (0.001, 0.001, 0.001))


@pytest.fixture
def server() -> Iterator[FakeModel]:
    with FakeModel() as model:
        yield model


def at(server: FakeModel, **options: Any) -> Endpoint:
    return Endpoint(**{"model": "small", "base_url": server.url, **options})


@pytest.mark.parametrize("task", get_args(Task))
def test_what_is_sent_is_what_a_dry_run_shows(server: FakeModel, task: Task) -> None:
    model, request = at(server, api_key=KEY), replace(FERRY, task=task)
    reply = model.summarize(request)
    assert "Tamsin" in reply.text and reply.usage[0].input_tokens
    [sent] = server.requests
    assert sent.path == "/v1/chat/completions"
    assert sent.body["messages"] == model.messages(request)


def test_identity_follows_the_host_but_not_a_local_port() -> None:
    def identity(url: str) -> object:
        return Endpoint(model="small", base_url=url).server.identity

    assert identity("http://127.0.0.1:8080/v1") == identity("http://localhost:5001/v1/chat/completions")
    assert identity("https://one.invalid/v1") != identity("https://two.invalid/v1")


def test_a_cached_run_needs_no_key_and_no_openai_import() -> None:
    program = (
        "import sys; from chatcompact.summarizers.endpoint import Endpoint, Request;"
        "Endpoint(model='deepseek-flash', base_url=None).messages(Request(task='arc', text='x', allowance_tokens=9));"
        "assert 'openai' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", program], check=True)


@pytest.mark.parametrize(
    ("model", "base_url"),
    [
        (None, "http://localhost/v1"),
        ("llama3", None),
        ("deepseek-r1:8b", None),
        ("gpt-oss-20b", None),
        ("small", "localhost:8080"),
        ("small", "http://"),
        ("small", "http://localhost:port"),
        ("small", "http://[::1"),
        ("small", f"http://me:{KEY}@localhost"),
        ("small", f"http://localhost/v1?key={KEY}"),
    ],
)
def test_settings_that_cannot_work_are_refused(model: str | None, base_url: str | None) -> None:
    with pytest.raises(SettingsError, match="--base-url") as caught:
        Endpoint(model=model, base_url=base_url)
    assert KEY not in str(caught.value)


def test_each_provider_is_asked_in_its_own_terms() -> None:
    deepseek = parameters(server_for("deepseek-flash", None), "deepseek-flash", limit_tokens=9)
    assert deepseek == {"max_tokens": 9, "temperature": 0.2, "thinking": {"type": "disabled"}}
    openai = parameters(server_for("gpt-5-mini", None), "gpt-5-mini", limit_tokens=9)
    assert openai == {"max_completion_tokens": 9, "temperature": 0.2, "reasoning_effort": "none"}


def test_a_providers_key_is_for_its_own_host_only(monkeypatch: pytest.MonkeyPatch) -> None:
    deepseek = server_for("deepseek-flash", None)
    with pytest.raises(SummarizerError, match="DEEPSEEK_API_KEY"):
        deepseek.key()
    monkeypatch.setenv("DEEPSEEK_API_KEY", f"{KEY}\n")
    assert deepseek.key() == KEY
    for url in ("http://api.deepseek.com", "https://api.deepseek.com.invalid", "https://x.invalid/api.deepseek.com"):
        assert server_for("deepseek-flash", url).key() == ""
    monkeypatch.setenv("CHATCOMPACT_API_KEY", "ours")
    assert deepseek.key() == "ours"


def test_the_environment_leaks_nothing(server: FakeModel, monkeypatch: pytest.MonkeyPatch) -> None:
    for variable in ("OPENAI_API_KEY", "OPENAI_ADMIN_KEY", "OPENAI_ORG_ID", "OPENAI_PROJECT_ID", "DEEPSEEK_API_KEY"):
        monkeypatch.setenv(variable, "secret")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Token: secret\nAuthorization: secret\nUser-Agent: secret")
    with FakeModel() as other:
        monkeypatch.setenv("OPENAI_BASE_URL", other.url)
        monkeypatch.setenv("HTTP_PROXY", other.url.removesuffix("/v1"))
        assert at(server, model="deepseek-flash").summarize(FERRY).text
    assert not other.requests
    assert "secret" not in repr(server.requests[0].headers)


def test_a_redirect_is_not_followed(server: FakeModel) -> None:
    with FakeModel() as other, pytest.raises(SummarizerError, match="redirects"):
        server.play(Response(status=307, headers={"Location": f"{other.url}/chat/completions"}))
        at(server, api_key=KEY).summarize(FERRY)
    assert not other.requests


@pytest.mark.parametrize("outcome", [error(400, KEY), error(401, KEY), Response(KEY.encode(), 500), f"Orrin: {KEY}"])
def test_an_echoed_key_goes_no_further(server: FakeModel, outcome: Outcome) -> None:
    server.respond = lambda body: outcome
    try:
        shown = repr(at(server, api_key=KEY).summarize(FERRY))
    except SummarizerError:
        shown = traceback.format_exc()
    assert server.requests[0].headers["authorization"] == f"Bearer {KEY}"
    assert KEY not in shown


def test_a_mangled_key_is_not_sent(server: FakeModel) -> None:
    with pytest.raises(SummarizerError, match="CHATCOMPACT_API_KEY"):
        at(server, api_key=f"“{KEY}”").summarize(FERRY)
    assert not server.requests


@pytest.mark.parametrize(
    ("response", "fix"),
    [
        (error(401), "CHATCOMPACT_API_KEY"),
        (error(400, "API key not valid. Please pass a valid API key."), "CHATCOMPACT_API_KEY"),
        (error(403), "permissions"),
        (error(402, "Insufficient Balance"), "top it up"),
        (error(429, "You exceeded your current quota", code="insufficient_quota"), "top it up"),
        (error(200, code=402), "top it up"),
        (error(400, "Model Not Exist"), "check --model"),
        (error(400, "small is not a valid model ID"), "check --model"),
        (error(404, "The model `small` does not exist"), "check --model"),
        (error(400, "The model small has been retired"), "check --model"),
        (Response(b"<html>Not Found</html>", 404), "check --base-url"),
    ],
)
def test_a_hopeless_setting_stops_at_once_and_names_the_fix(server: FakeModel, response: Response, fix: str) -> None:
    server.play(response)
    model = at(server)
    for _ in range(2):
        with pytest.raises(SummarizerError, match=fix):
            model.summarize(FERRY)
    assert len(server.requests) == 1


def test_an_account_that_was_topped_up_is_used_again(server: FakeModel, monkeypatch: pytest.MonkeyPatch) -> None:
    server.play(error(402, "Insufficient Balance"))
    model = at(server)
    with pytest.raises(SummarizerError, match="top it up"):
        model.summarize(FERRY)
    now = time.monotonic
    monkeypatch.setattr(time, "monotonic", lambda: now() + client.REST_SECONDS)
    assert model.summarize(FERRY).text


@pytest.mark.parametrize(
    "outcome",
    [
        error(429),
        error(500),
        error(503, "model is not found in memory yet"),
        error(200, code=502),
        {"choices": [{"error": {"message": "provider went away"}, "finish_reason": "error"}]},
        Response(hang_up=True),
        Response(b"not gzip", headers={"Content-Encoding": "gzip"}),
        completion(""),
    ],
)
def test_a_temporary_fault_is_tried_again(server: FakeModel, outcome: Outcome) -> None:
    server.play(outcome)
    assert at(server).summarize(FERRY).text
    assert len(server.requests) == 2


def test_a_lasting_fault_is_reported_in_one_harmless_line(server: FakeModel) -> None:
    server.respond = lambda body: error(503, "too\nbusy\x1b[2J" + "!" * 1000)
    reply = at(server).summarize(FERRY)
    assert reply.failure.startswith("HTTP 503: too busy[2J") and len(reply.failure) < 250
    assert (len(server.requests), reply.rejected, reply.usage) == (4, False, ())


def test_retry_after_is_obeyed_within_the_deadline(server: FakeModel, monkeypatch: pytest.MonkeyPatch) -> None:
    pauses: list[float] = []
    monkeypatch.setattr(client, "time", SimpleNamespace(monotonic=time.monotonic, sleep=pauses.append))
    server.play(*(replace(error(429), headers={"Retry-After": seconds}) for seconds in ("8", "3600")))
    assert "429" in at(server).summarize(FERRY).failure
    assert [8 <= seconds <= 10 for seconds in pauses] == [True]
    assert len(server.requests) == 2


@pytest.mark.parametrize(
    "outcome", [error(400, "Content Exists Risk"), error(403, "Input was flagged"), "I can't help."]
)
def test_a_rejection_concerns_one_text_and_is_not_tried_again(server: FakeModel, outcome: Outcome) -> None:
    server.play(outcome)
    model = at(server)
    assert model.summarize(FERRY).rejected
    assert len(server.requests) == 1
    assert model.summarize(FERRY).text


def test_every_billed_reply_is_counted(server: FakeModel) -> None:
    cut_off = completion("Tamsin and", finish_reason="length", completion_tokens=7)
    server.play({"error": {"code": 502}, "usage": {"completion_tokens": 3}}, cut_off, cut_off)
    reply = at(server).summarize(FERRY)
    assert "cut off" in reply.failure
    assert [usage.output_tokens for usage in reply.usage] == [3, 7, 7]


@pytest.mark.parametrize(
    "body",
    [
        b"",
        b"<html>",
        b"\xff\xfe",
        b"[]",
        b'{"choices": []}',
        b"[" * 100_000,
        json.dumps(completion("Tamsin paid.")).encode().rjust(2**25),
    ],
    ids=len,
)
def test_rubbish_is_a_failure(server: FakeModel, body: bytes) -> None:
    server.respond = lambda _: Response(body)
    assert "not a chat completion" in at(server).summarize(FERRY).failure


def test_a_refused_parameter_is_learnt_once(server: FakeModel) -> None:
    def strict(body: Json) -> Outcome:
        unknown = sorted(body.keys() - {"model", "messages", "stream", "max_completion_tokens"})
        return error(400, f"Unsupported parameter: '{unknown[0]}'") if unknown else summary(body)

    server.respond = strict
    model = at(server)
    assert model.summarize(FERRY).text
    server.requests.clear()
    assert model.summarize(FERRY).text
    assert ["max_completion_tokens" in request.body for request in server.requests] == [True]


@pytest.mark.parametrize(
    ("message", "requests"),
    [("max_tokens and max_completion_tokens are unsupported", 3), ("max_tokens exceeds the context length", 1)],
)
def test_adapting_comes_to_an_end(server: FakeModel, message: str, requests: int) -> None:
    server.respond = lambda body: error(400, message)
    assert message in at(server).summarize(FERRY).failure
    assert len(server.requests) == requests


@pytest.mark.parametrize("status", [200, 503])
def test_the_deadline_fires_while_blank_lines_drip(server: FakeModel, status: int) -> None:
    server.respond = lambda body: Response(completion("Tamsin paid."), status, drip_seconds=20)
    assert "in time" in at(server, timeout_seconds=0.15).summarize(FERRY).failure


def test_blank_lines_before_a_reply_do_no_harm(server: FakeModel) -> None:
    server.play(Response(completion("Tamsin paid."), drip_seconds=0.06))
    assert at(server).summarize(FERRY).text == "Tamsin paid."


def test_the_deadline_fires_on_a_silent_server(server: FakeModel) -> None:
    server.delay_seconds = 20
    assert "in time" in at(server, timeout_seconds=0.1).summarize(FERRY).failure


def test_a_dead_server_is_left_alone_for_a_while(server: FakeModel, monkeypatch: pytest.MonkeyPatch) -> None:
    clock = SimpleNamespace(monotonic=lambda: 0.0, sleep=time.sleep)
    monkeypatch.setattr(client, "time", clock)
    server.respond = lambda body: Response(hang_up=True)
    model = at(server)
    assert all(model.summarize(FERRY).failure for _ in range(20))
    assert len(server.requests) == 2 * client.SILENCES_BEFORE_REST
    server.respond = summary
    clock.monotonic = lambda: client.REST_SECONDS
    assert model.summarize(FERRY).text


def test_threads_share_one_endpoint_and_do_not_queue(server: FakeModel) -> None:
    together = threading.Barrier(16, timeout=60)

    def once_all_have_asked(body: Json) -> str:
        together.wait()
        return summary(body)

    server.respond = once_all_have_asked
    requests = [replace(FERRY, task="arc", text=f"Tamsin paid {coins} coins.") for coins in range(16)]
    with ThreadPoolExecutor(16) as pool:
        replies = list(pool.map(at(server).summarize, requests))
    assert [reply.text for reply in replies] == [request.text for request in requests]


def test_a_model_that_must_think_is_let_to(server: FakeModel) -> None:
    refusal = [{"error": {"code": 400, "message": "Budget 0 is invalid. This model only works in thinking mode."}}]
    server.play(Response(json.dumps(refusal).encode(), 400))
    assert at(server).summarize(FERRY).text
    assert "reasoning_effort" not in server.requests[-1].body
    gemini = server_for("m", "https://generativelanguage.googleapis.com/v1beta/openai")
    assert parameters(gemini, "m", limit_tokens=100, refused={"reasoning_effort"})["max_tokens"] > 5000


def test_a_limit_on_spending_in_flight_is_not_an_empty_account(server: FakeModel) -> None:
    server.play(error(402, "Try again.", code="in_flight_budget_exhausted"))
    assert at(server).summarize(FERRY).text


@pytest.mark.parametrize(
    "outcome",
    [
        completion("Tamsin bought", finish_reason="content_filter: PROHIBITED_CONTENT"),
        error(400, "Provider returned error", metadata={"raw": "Content Exists Risk"}),
    ],
)
def test_moderation_is_known_in_a_gateways_words(server: FakeModel, outcome: Outcome) -> None:
    server.play(outcome)
    assert at(server).summarize(FERRY).rejected


def test_all_that_is_billed_is_counted(server: FakeModel) -> None:
    tokens = {"prompt_tokens": 200, "completion_tokens": 9, "total_tokens": 1209}
    own_key = {"cost": 0.25, "is_byok": True, "cost_details": {"upstream_inference_cost": 2}}
    server.play(completion("Tamsin paid.", prompt_tokens_details={"cache_write_tokens": 150}, **tokens, **own_key))
    (usage,) = at(server).summarize(FERRY).usage
    assert (usage.written_tokens, usage.output_tokens, usage.cost_usd) == (150, 1009, 2.25)


def test_no_fee_is_paid_for_caching_what_is_sent_once() -> None:
    wishes = parameters(server_for("gpt-6-luna", None), "gpt-6-luna", limit_tokens=9)
    assert wishes["prompt_cache_options"] == {"mode": "explicit"}


def test_replies_by_the_callers_transport_need_no_key_and_pass_the_same_checks() -> None:
    answers = [Answer(503, "busy"), Answer(200, completion("")), Answer(200, json.dumps(completion("- Tamsin paid.")))]

    class Browser:
        def post(self, path: str, body: Json, *, timeout_seconds: float) -> Answer:
            return answers.pop(0)

    assert Endpoint(model="deepseek-flash", base_url=None, transport=Browser()).summarize(FERRY).text == "Tamsin paid."


@pytest.mark.parametrize(
    "cut_off",
    [
        {"choices": [{"message": {"content": "", "reasoning": "Hm."}, "finish_reason": "length"}]},
        completion("<think>\nHm.", finish_reason="length"),
        completion(None, finish_reason="length", completion_tokens=440),
        completion("Hm, the template opened this thought, and", finish_reason="length"),
    ],
)
def test_a_model_that_turns_out_to_think_gets_room_from_then_on(server: FakeModel, cut_off: Json) -> None:
    server.respond = lambda body: "Hm.</think>Tamsin paid." if body["max_tokens"] > 5000 else cut_off
    model = at(server)
    assert [model.summarize(FERRY).text for _ in range(3)] == ["Tamsin paid."] * 3
    assert len(server.requests) == 1 + 3


def test_one_runaway_reply_does_not_lift_the_limit_for_others(server: FakeModel) -> None:
    server.play(completion("Tamsin paid. " * 99, finish_reason="length", completion_tokens=440))
    model = at(server)
    assert model.summarize(FERRY).text and model.summarize(FERRY).text
    assert server.requests[2].body["max_tokens"] == server.requests[0].body["max_tokens"]


def stream(*events: Json, end: str = "data: [DONE]") -> Response:
    lines = [": keep-alive", *(f"data: {json.dumps(event)}" for event in events), end]
    return Response("\r\n\r\n".join(lines).encode(), headers={"Content-Type": "text/event-stream"})


def delta(**fields: str) -> Json:
    return {"choices": [{"delta": fields}]}


def test_a_relay_that_streams_unasked_is_read(server: FakeModel) -> None:
    pieces = delta(reasoning_content="Hm."), delta(content="Tamsin "), delta(content="paid.")
    server.play(stream(*pieces, {"choices": [], "usage": {"completion_tokens": 5}}))
    reply = at(server).summarize(FERRY)
    assert (reply.text, reply.usage[0].output_tokens, server.requests[0].body["stream"]) == ("Tamsin paid.", 5, False)


@pytest.mark.parametrize(("end", "failure"), [('data: {"cho', "cut off"), ('data: {"error": "gone"}', "gone")])
def test_a_broken_stream_is_no_summary(server: FakeModel, end: str, failure: str) -> None:
    server.respond = lambda body: stream(delta(content="Tamsin paid."), end=end)
    assert failure in at(server).summarize(FERRY).failure


@pytest.mark.parametrize(
    "response", [error(403, "Not in your region"), Response({"detail": "Not in your region"}, 404)]
)
def test_a_stop_quotes_the_servers_reason(server: FakeModel, response: Response) -> None:
    server.play(response)
    with pytest.raises(SummarizerError, match=r"\(HTTP 40.: Not in your region\)"):
        at(server).summarize(FERRY)
