"""The proxy over real HTTP: what it relays, whom it serves, and what it reports."""

import http.client
import json
import re
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import openai
import pytest
from fake_model import FakeModel, Response, completion, error
from helpers import run
from proxying import NOTE, RedisServer, proxy, request_for, serve_command, story, wait_until

from chatcompact.errors import SettingsError
from chatcompact.server.access import Access
from chatcompact.server.proxy import MAX_BODY_BYTES
from chatcompact.server.running import run_proxy
from chatcompact.settings import Settings
from chatcompact.store.opening import open_store
from chatcompact.store.usage import read_usage

HELLO = {"model": "mock-chat", "messages": [{"role": "user", "content": "Hello."}]}
TOKEN = "a-token-for-the-proxy"
EVENTS = {"Content-Type": "text/event-stream"}
STREAM_HEAD = b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nTransfer-Encoding: chunked\r\n\r\n"


@pytest.fixture
def settings(tmp_path):
    return Settings(cache=tmp_path / "cache", budget=1024)


@pytest.fixture
def client(settings, model):
    model.respond = lambda body: "Hi."
    with proxy(settings, model.url) as client:
        yield client


@contextmanager
def call_by_hand(start_proxy, method="POST", path="/v1/chat/completions"):
    """A call in progress: the client's connection, the provider's socket, and what the provider was sent."""
    with (
        socket.create_server(("127.0.0.1", 0)) as listener,
        start_proxy(f"http://127.0.0.1:{listener.getsockname()[1]}/api") as client,
        client.connect() as connection,
    ):
        body = json.dumps(HELLO).encode() if method == "POST" else b""
        connection.request(method, path, body, {"Content-Type": "application/json", "Authorization": "Bearer mine"})
        with listener.accept()[0] as provider:
            provider.settimeout(60)
            received = b""
            while not received.endswith(b"\r\n\r\n" + body):
                received += provider.recv(65536)
            yield connection, provider, received


def chunk(data):
    return b"%x\r\n%s\r\n" % (len(data), data)


def test_a_stream_arrives_as_it_comes(settings):
    with call_by_hand(partial(proxy, settings)) as (connection, provider, _):
        provider.sendall(STREAM_HEAD)
        response = connection.getresponse()
        for event in (b": keep-alive\n\n", 'data: {"a": "雨"}\n\n'.encode(), b"data: [DONE]\n\n"):
            provider.sendall(chunk(event))
            assert response.read(len(event)) == event
        provider.sendall(chunk(b""))
        assert response.read() == b"" and response.headers["Content-Type"] == "text/event-stream"


@pytest.mark.parametrize("started", [False, True])
def test_hanging_up_cancels_the_upstream_call(tmp_path, started):
    with call_by_hand(partial(serve_command, tmp_path / "log", "--upstream")) as (connection, provider, _):
        if started:
            provider.sendall(STREAM_HEAD + chunk(b"data: 1\n\n"))
            connection.getresponse().close()
        connection.close()
        assert provider.recv(1) == b""


def test_a_stream_that_breaks_off_does_not_look_whole(settings):
    with call_by_hand(partial(proxy, settings)) as (connection, provider, _):
        provider.sendall(STREAM_HEAD + chunk(b"data: 1\n\n"))
        response = connection.getresponse()
        provider.close()
        with pytest.raises(http.client.IncompleteRead):
            response.read()


def test_no_request_goes_down_a_connection_that_the_provider_may_be_closing(settings):
    with call_by_hand(partial(proxy, settings)) as (connection, provider, _):
        provider.sendall(STREAM_HEAD + chunk(b"data: [DONE]\n\n") + chunk(b""))
        connection.getresponse().read()
        connection.request("GET", "/v1/models")
        assert provider.recv(65536) == b""


def test_the_list_of_models_is_passed_on(settings):
    with call_by_hand(partial(proxy, settings), "GET", "/v1/models?limit=2") as (connection, provider, received):
        assert received.startswith(b"GET /api/models?limit=2 ") and b"Bearer mine" in received
        provider.sendall(b'HTTP/1.1 200 OK\r\nContent-Length: 11\r\n\r\n{"data":[]}')
        assert connection.getresponse().read() == b'{"data":[]}'


def test_an_error_keeps_its_status_and_body(client, model):
    model.respond = lambda body: Response(b"<p>slow down</p>", 429, {"Retry-After": "7"})
    response = client.chat(HELLO)
    assert (response.status, response.data, response.headers["Retry-After"]) == (429, b"<p>slow down</p>", "7")


def test_an_upstream_that_does_not_answer_is_a_502_that_names_it(client, model):
    model.respond = lambda body: Response(hang_up=True)
    response = client.chat(HELLO)
    assert response.status == 502 and model.url in json.loads(response.data)["error"]["message"]


def test_redirects_and_cookies_go_nowhere(client, model):
    with FakeModel() as elsewhere:
        headers = {"Location": f"{elsewhere.url}/chat/completions", "Set-Cookie": "user=1"}
        model.respond = lambda body: Response(b"", 307, headers | {"Access-Control-Allow-Origin": "*"})
        response = client.chat(HELLO)
        client.chat(HELLO, {"Cookie": "local=1"})
    assert response.status == 307 and not elsewhere.requests and "cookie" not in model.requests[1].headers
    assert not any(name in response.headers for name in [*headers, "Access-Control-Allow-Origin"])


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Origin": "https://page.example"}, 403),
        ({"Origin": "null"}, 403),
        ({"Sec-Fetch-Site": "cross-site"}, 403),
        ({"Host": "page.example:8484"}, 403),
        ({"Content-Type": "text/plain"}, 415),
    ],
)
def test_a_web_page_cannot_use_it(client, model, headers, status):
    assert client.chat(HELLO, headers).status == status and not model.requests


@pytest.mark.parametrize(
    "body",
    ["", "{", "[]", '{"messages": 3}', '{"messages": [3]}', '{"messages": [{"role": "?"}]}', "[" * 100_000],
    ids=lambda body: body[:30],
)
def test_a_bad_body_is_a_400_that_says_why(client, model, body):
    response = client.send("POST", "/v1/chat/completions", body)
    assert response.status == 400 and json.loads(response.data)["error"]["message"] and not model.requests


def test_a_body_past_the_limit_is_refused_before_it_is_sent(client):
    assert client.send("POST", "/v1/chat/completions", None, {"Content-Length": MAX_BODY_BYTES + 1}).status == 413


def test_other_paths_are_not_passed_on(client, model):
    assert client.send("POST", "/v1/completions", "{}").status == 404 and not model.requests


def test_a_token_guards_every_route_and_never_reaches_the_provider(settings, model):
    with proxy(settings, model.url, access=Access(token=TOKEN, upstream_key="house")) as client:
        assert client.send("GET", "/metrics").status == client.send("GET", "/v1/models").status == 401
        assert client.chat(HELLO, {"Authorization": "Bearer wrong"}).status == 401
        client.chat(HELLO, {"Authorization": f"Bearer {TOKEN}", "Host": "proxy.example"})
        client.chat(HELLO, {"Authorization": "Bearer mine", "X-Chatcompact-Token": TOKEN})
        client.chat(HELLO, {"Authorization": f"Bearer {TOKEN}", "Api-Key": TOKEN})  # As Azure's client sends a key.
    keys = [request.headers["authorization"] for request in model.requests]
    assert keys == ["Bearer house", "Bearer mine", "Bearer house"]
    assert TOKEN not in str(model.requests)


def test_a_swipe_gets_a_new_reply_by_default(client, model):
    model.play("One.", "Two.")
    assert b"One." in client.chat(HELLO).data and b"Two." in client.chat(HELLO).data


def test_the_reply_cache_covers_the_whole_request_and_the_credentials(settings, model):
    with proxy(settings, model.url, reply_ttl_seconds=600) as client:
        first = client.chat(HELLO, {"Authorization": "Bearer a"})
        assert client.chat(HELLO, {"Authorization": "Bearer a"}).data == first.data and len(model.requests) == 1
        client.chat(HELLO, {"Authorization": "Bearer b"})
        client.chat(HELLO, {"Authorization": "Bearer a", "Api-Key": "c"})
        client.chat(HELLO | {"temperature": 0}, {"Authorization": "Bearer a"})
        assert len(model.requests) == 4 and client.metric("chatcompact_reply_cache_hits_total") == 1


def test_the_reply_cache_keeps_whole_successes_only(settings, model):
    whole = Response(b'data: {"choices": []}\n\ndata: [DONE]\n\n', headers=EVENTS)
    failed = Response(b'data: {"error": {"message": "no"}}\n\ndata: [DONE]\n\n', headers=EVENTS)
    model.play(error(500), error(200), Response(whole.body[:23], headers=EVENTS), failed, whole)
    with proxy(settings, model.url, reply_ttl_seconds=600) as client:
        responses = [client.chat(HELLO) for _ in range(6)]
    assert len(model.requests) == 5
    assert (responses[-1].data, responses[-1].headers["Content-Type"]) == (whole.body, "text/event-stream")


def test_a_cached_reply_expires(settings, model):
    with proxy(settings, model.url, reply_ttl_seconds=0.01) as client:
        client.chat(HELLO)
        time.sleep(0.02)
        client.chat(HELLO)
    assert len(model.requests) == 2


def test_the_providers_usage_is_stored_and_served_as_metrics(settings, model):
    last = {"choices": [], "usage": {"prompt_tokens": 100, "prompt_cache_hit_tokens": 90, "completion_tokens": 7}}
    stream = Response(f"data: {{}}\n\ndata: {json.dumps(last)}\r\n\r\ndata: [DONE]\n\n".encode(), headers=EVENTS)
    model.play(stream, completion("Hi.", prompt_tokens=50, completion_tokens=3), completion("Hi."), error(500))
    with proxy(settings, model.url) as client:
        for _ in range(4):
            client.chat(request_for(story(40)))
        assert [client.metric(f'chatcompact_provider_tokens_total{{kind="{k}"}}') for k in ("hit", "miss")] == [90, 10]
        assert client.metric('chatcompact_requests_total{status="500"}') == 1
        served = client.send("GET", "/metrics").data.decode()
    counts = {}
    for _, _, some in read_usage(open_store(settings.cache)):
        counts |= {name: counts.get(name, 0) + count for name, count in some.items()}
    names = ("requests", "input_tokens", "cached_tokens", "output_tokens", "unreported")
    assert [counts[f"chat_{name}"] for name in names] == [3, 150, 90, 10, 1] and counts["saved_tokens"] > 0
    assert json.loads(run("stats", "--json", "--cache", settings.cache).stdout)["proxy"]["requests"] == 3
    documented = re.findall(
        r"chatcompact_[a-z_]+", (Path(__file__).parent.parent / "docs/serve-reference.md").read_text("utf-8")
    )
    assert documented and all(name in served for name in documented)


def test_chats_at_once_never_cross(client, model):
    def play(number):
        history = [each | {"content": f"{each['content']} Signed guest{number}z."} for each in story(30)]
        history[0] = story(1)[0]
        for length in range(24, 31, 2):
            assert client.chat(request_for(history[:length], note=NOTE) | {"user": number}).status == 200

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(play, range(6)))
    assert len(model.requests) == 24
    for request in model.requests:
        assert set(re.findall(r"guest(\d+)z", str(request.body))) == {str(request.body["user"])}


def test_it_keeps_answering_while_redis_is_away(model):
    history = story(100)
    with RedisServer() as redis, proxy(Settings(cache=redis.url, budget=1024), model.url) as client:
        client.chat(request_for(history[:40]))
        redis.close()
        assert client.chat(request_for(history[:70])).status == 200
        before, during = (request.body["messages"] for request in model.requests)
        assert during[1] == before[1] and during[-1] == history[69] and len(during) < 20
        redis.start()
        client.chat(request_for(history))
        assert client.metric("chatcompact_fallbacks_total") == 1 and list(open_store(redis.url).sizes("free"))


def test_the_command_sends_each_key_to_its_own_host_and_logs_no_text(tmp_path, model):
    log, env = tmp_path / "log", {"CHATCOMPACT_API_KEY": "summary-key", "CHATCOMPACT_UPSTREAM": model.url}
    with FakeModel() as summariser:
        options = ("--budget", 1024, "--model", "small", "--base-url", summariser.url)
        with serve_command(log, *options, env=env) as client:
            client.chat(request_for(story(40)) | {"model": "big\n\x1b[31m"}, {"Authorization": "Bearer chat-key"})
            client.chat(HELLO)
            assert client.chat(HELLO, {"Content-Encoding": "gzip"}).status == 400
            assert client.chat(HELLO, {"Authorization": "Bearer bad-key\x01"}).status == 400
            wait_until(lambda: client.metric('chatcompact_summaries_total{outcome="made"}'))
    assert [request.headers.get("authorization") for request in model.requests] == ["Bearer chat-key", None]
    assert {request.headers["authorization"] for request in summariser.requests} == {"Bearer summary-key"}
    lines = log.read_text("utf-8")
    assert len(re.findall(r"(?m)^.* POST /v1/chat/completions 200 .* out$", lines)) == 2
    assert not re.search("-key|coppers|lighthouse|Hello|\x1b", lines)


@pytest.mark.parametrize(
    ("options", "key", "words"),
    [
        ({"host": "0.0.0.0"}, "", "CHATCOMPACT_TOKEN"),
        ({}, "hunter2", "CHATCOMPACT_TOKEN"),
        ({"upstream": "http://me:hunter2@127.0.0.1"}, "", "--upstream"),
    ],
)
def test_unsafe_settings_are_refused_at_the_start(settings, model, monkeypatch, options, key, words):
    monkeypatch.setenv("CHATCOMPACT_UPSTREAM_KEY", key)
    monkeypatch.setattr("socket.create_server", lambda *_, **__: pytest.fail("it would have listened"))
    options = {"upstream": model.url, "host": "127.0.0.1", **options}
    with pytest.raises(SettingsError, match=words) as raised:
        run_proxy(settings, port=0, reply_ttl_seconds=0, say=print, **options)
    assert "hunter2" not in str(raised.value)


def test_a_real_server_finds_most_of_each_prompt_in_its_cache(tmp_path, llama_url):
    messages, usages = [{"role": "system", "content": "You are Orrin, who keeps the lighthouse."}], []
    with (
        serve_command(tmp_path / "log", "--upstream", llama_url, "--budget", 1024) as client,
        openai.OpenAI(base_url=client.url, api_key="none", max_retries=0) as api,
    ):
        assert api.models.list().data
        for said in story(80)[1::2]:
            messages.append(said)
            options = {"max_tokens": 24, "temperature": 0, "stream_options": {"include_usage": True}}
            events = list(api.chat.completions.create(model="small", messages=messages, stream=True, **options))
            reply = "".join(event.choices[0].delta.content or "" for event in events if event.choices)
            messages.append({"role": "assistant", "content": reply})
            usages.append(events[-1].usage)
        sent, received = (
            client.metric(f'chatcompact_history_tokens_total{{stage="{s}"}}') for s in ("sent", "received")
        )
    share = sum(each.prompt_tokens_details.cached_tokens for each in usages) / sum(
        each.prompt_tokens for each in usages
    )
    print(f"{share:.1%} cached over {len(usages)} turns; {sent:.0f} of {received:.0f} tokens of history sent")
    assert sent < received and share >= 0.85
