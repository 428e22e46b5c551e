"""Every store keeps the same promises: a folder or a real Redis, plain or encrypted."""

import json
import os
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import redis
from helpers import run, run_at_once, started, story_rows, write_chat
from proxying import RedisServer, wait_until

from chatcompact import Compactor, read_chat
from chatcompact.errors import CacheError, SettingsError
from chatcompact.pipeline import upkeep
from chatcompact.store import redis as redis_store
from chatcompact.store.base import KINDS, key_for
from chatcompact.store.opening import KEY_VARIABLE, open_store

SECRET = "correct horse battery staple"
PAID = key_for("paid", "a chapter")


@pytest.fixture
def server():
    with RedisServer() as server:
        yield server


@pytest.fixture(params=["folder", "redis"])
def location(request, tmp_path):
    return request.getfixturevalue("server").url if request.param == "redis" else str(tmp_path / "cache")


@pytest.fixture(params=["plain", "encrypted"])
def store(request, location, monkeypatch):
    if request.param == "encrypted":
        monkeypatch.setenv(KEY_VARIABLE, SECRET)
    return open_store(location)


@pytest.fixture
def chat(tmp_path):
    return write_chat(tmp_path / "chat.jsonl", story_rows(100))


def at_rest(location):
    """Every name and body, as someone with the disk would see them."""
    if "://" not in location:
        return {str(path): path.read_bytes() for path in Path(location).rglob("*") if path.is_file()}
    with redis.Redis.from_url(location) as client:
        return {name.decode(): client.get(name) for name in client.keys("chatcompact:v*")}


def overwrite(location, name, data):
    if "://" not in location:
        Path(name).write_bytes(data)
        return
    with redis.Redis.from_url(location) as client:
        client.set(name, data)


def test_an_entry_is_read_listed_and_deleted_by_its_own_key(store):
    assert store.read(PAID) is None
    store.write(PAID, b"notes\n\xff")
    store.write("files/a-b.txt", b"")
    assert (store.read(PAID), store.read("files/a-b.txt")) == (b"notes\n\xff", b"")
    assert [key for kind in KINDS for key, _ in store.sizes(kind)] == [PAID, "files/a-b.txt"]
    store.delete(PAID)
    store.delete(PAID)
    assert store.read(PAID) is None and not list(store.sizes("paid"))


def test_a_damaged_entry_is_a_miss_that_verify_finds(store):
    store.write(PAID, b"notes")
    ((name, data),) = at_rest(store.location).items()
    for damaged in (b"", data[:-1], data[:-1] + b"?"):
        overwrite(store.location, name, damaged)
        assert store.read(PAID) is None and upkeep.damaged_keys(store) == (1, [PAID])


def test_a_lock_admits_one_at_a_time(store):
    def add(_):
        with store.lock("usage/all"):
            store.write("usage/n", (store.read("usage/n") or b"") + b"x")

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(add, range(20)))
    assert store.read("usage/n") == b"x" * 20


def test_a_chat_is_compacted_once_and_can_be_forgotten(store, chat, tmp_path, model):
    def compact():
        compactor = Compactor(cache=store.location, budget=2048, model="fake", base_url=model.url)
        return compactor.compact(read_chat(chat), save=True)

    cold, warm = compact(), compact()
    assert cold.receipt.summarizer_calls and not warm.receipt.summarizer_calls and warm.messages == cold.messages
    assert (cold.prompt_file is None) == ("://" in store.location or KEY_VARIABLE in os.environ)
    assert upkeep.damaged_keys(store)[1] == [] and not list(tmp_path.glob("cache/*/locks/paid-*"))
    upkeep.prune(store)
    assert not compact().receipt.summarizer_calls
    upkeep.forget(store, [read_chat(chat)])
    assert not list(store.sizes("paid"))


def test_an_encrypted_cache_shows_no_text_or_name(location, chat, monkeypatch):
    monkeypatch.setenv(KEY_VARIABLE, SECRET)
    compactor = Compactor(cache=location, budget=2048)
    assert "coppers" in compactor.compact(read_chat(chat), save=True).summary
    names = [key.partition("/")[2] for kind in KINDS for key, _ in compactor.store.sizes(kind)]
    seen = str(at_rest(location))
    assert names and not any(word in seen for word in [*names, "coppers", "chat.jsonl", SECRET])


def test_an_encrypted_entry_is_never_written_the_same_way_twice(tmp_path, monkeypatch):
    monkeypatch.setenv(KEY_VARIABLE, SECRET)
    store = open_store(tmp_path)
    store.write(PAID, b"notes")
    first = at_rest(store.location)
    store.write(PAID, b"notes")
    assert at_rest(store.location) != first


@pytest.mark.parametrize(
    ("written", "given", "words"),
    [(SECRET, "", "is encrypted;"), (SECRET, SECRET + "!", "another key"), ("", SECRET, "is not encrypted")],
)
def test_a_wrong_or_missing_key_is_an_error_that_destroys_nothing(location, monkeypatch, written, given, words):
    monkeypatch.setenv(KEY_VARIABLE, written)
    open_store(location).write("free/notes", b"notes")
    before = at_rest(location)
    result = run("cache", "prune", "--cache", location, env={KEY_VARIABLE: given})
    assert result.returncode == 1 and words in result.stderr and SECRET not in result.stderr
    assert at_rest(location) == before and open_store(location).read("free/notes") == b"notes"


def test_a_short_key_is_refused(tmp_path, monkeypatch):
    monkeypatch.setenv(KEY_VARIABLE, "1234")
    with pytest.raises(SettingsError, match="at least 16"):
        open_store(tmp_path)


def test_a_cache_from_a_newer_version_says_to_upgrade(tmp_path):
    (tmp_path / "v2").mkdir()
    with pytest.raises(CacheError, match=r"newer format \(v2\); upgrade"):
        open_store(tmp_path)


@pytest.mark.parametrize("key", [PAID, "user/edits"])
def test_what_was_paid_for_or_typed_is_on_the_disk_before_it_is_published(tmp_path, monkeypatch, key):
    store, synced = open_store(tmp_path), []
    monkeypatch.setattr(os, "fsync", lambda handle: synced.append((os.fstat(handle).st_size, store.read(key))))
    store.write(key, b"notes")
    assert synced == [(store.path(key).stat().st_size, None)]


def test_a_write_outlasts_a_reader_that_holds_the_file_as_on_windows(tmp_path, monkeypatch):
    replace, denials = Path.replace, [PermissionError(13, "Access is denied")] * 2

    def busy_replace(path, target):
        if denials:
            raise denials.pop()
        return replace(path, target)

    monkeypatch.setattr(Path, "replace", busy_replace)
    open_store(tmp_path).write(PAID, b"notes")
    assert not denials and open_store(tmp_path).read(PAID) == b"notes"


@pytest.mark.parametrize("secret", ["", SECRET])
def test_a_ttl_spares_what_the_user_wrote(server, monkeypatch, secret):
    monkeypatch.setenv(KEY_VARIABLE, secret)
    store = open_store(f"{server.url}/0?ttl=600")
    for kind in KINDS:
        store.write(f"{kind}/entry", b"text")
    with redis.Redis.from_url(server.url) as client:
        expiring = {name.split(b":")[2].split(b"/")[0] for name in client.keys("*/*") if 0 < client.ttl(name) <= 600}
    assert expiring == {b"paid", b"free", b"files"}


def test_a_password_reaches_no_message():
    with RedisServer("--requirepass", "hunter2/x") as server:
        address = f"127.0.0.1:{server.port}"
        assert open_store(f"redis://:hunter2%2Fx@{address}/1?ttl=5").location == f"redis://{address}/1"
        assert open_store(f"redis://{address}?password=hunter2/x").location == f"redis://{address}"
        for rest in ("@{}", "/x@{}", "?x@{}", "#x@{}", "@{}?ttl=0", "@{}?tll=5", "@{}/db"):
            with pytest.raises((CacheError, SettingsError)) as caught:
                open_store("redis://:hunter2" + rest.format(address))
            assert "hunter2" not in str(caught.value) and caught.value.__suppress_context__


def test_a_silent_server_is_waited_for_once(monkeypatch):
    monkeypatch.setattr(redis_store, "_TIMEOUT_SECONDS", 0.05)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        store = redis_store.RedisStore(f"redis://127.0.0.1:{listener.getsockname()[1]}")
        for words in ("Timeout", "is not answering"):
            with pytest.raises(CacheError, match=words):
                store.read(PAID)


def test_two_processes_make_no_summary_twice(server, chat, model):
    model.delay_seconds = 0.3
    arguments = ("summarize", chat, "--json", "--cache", server.url, "--model", "fake", "--base-url", model.url)
    first, second = (json.loads(result.stdout) for result in run_at_once(2, *arguments, "--jobs", 3))
    texts = [request.text for request in model.requests]
    assert len(set(texts)) == len(texts) == first["summarizer_calls"] + second["summarizer_calls"] > 3
    assert first["summary"] == second["summary"] and first["summary_file"] is None


def test_a_lock_is_a_lease_that_only_a_live_holder_renews(server):
    script = (
        "import sys; from chatcompact.store import redis; redis.LEASE_SECONDS = 6\n"
        "with redis.RedisStore(sys.argv[1]).lock('paid/a'): print(flush=True); input()"
    )
    command = [sys.executable, "-c", script, server.url]
    with redis.Redis.from_url(server.url) as client:
        with started(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
            holder.stdout.readline()
            (lease,) = client.keys("*locks/*")
            client.pexpire(lease, 600_000)  # However slow the machine, only its holder will change that.
            wait_until(lambda: client.pttl(lease) <= 6000)
        assert 0 < client.pttl(lease) <= 6000


def test_a_ttl_counts_from_the_last_use(server, chat, model):
    def compact():
        Compactor(cache=f"{server.url}/0?ttl=600", budget=2048, model="m", base_url=model.url).compact(read_chat(chat))

    compact()
    with redis.Redis.from_url(server.url) as client:
        paid = client.keys("*paid/*")
        for name in paid:
            client.expire(name, 100)
        upkeep.damaged_keys(open_store(f"{server.url}/0?ttl=600"))
        assert max(map(client.ttl, paid)) <= 100
        compact()
        assert min(map(client.ttl, paid)) > 500
