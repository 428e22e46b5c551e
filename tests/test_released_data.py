"""What 0.1.0 stored opens whole. Its own code wrote these fixtures, so they are never made again."""

import json
import shutil

import pytest
from helpers import CARAVAN, CASES, run, story_rows, write_chat

from chatcompact import Compactor, read_chat

RELEASED = CASES / "release-0.1.0"
MENUS = RELEASED / "menus.jsonl"  # 0.1.0 took its menus for story, so its chapters are not today's.
PIN, FIX = "Tamsin cannot swim.", "Velka kept the zither."


@pytest.fixture
def cache(tmp_path):
    return shutil.copytree(RELEASED / "cache", tmp_path / "released")


@pytest.fixture
def paid(cache, model):
    return lambda **options: Compactor(cache=cache, model="m", base_url=model.url, **options)


def test_a_sample_opens_with_its_pin_correction_and_paid_notes(tmp_path, model):
    cache = shutil.copytree(CASES / "cache", tmp_path / "sample")
    compactor, chat = Compactor(cache=cache, model="m", base_url=model.url), read_chat(CARAVAN)[:40]
    summary = compactor.summarize(chat)
    compactor.summarize(chat, brief=True)
    assert model.requests == []
    assert "Ansel cannot swim." in summary.text
    assert "Ansel loses his hat." in summary.text


@pytest.mark.parametrize("name", ["menus.jsonl", "menus.compacted.jsonl"])
def test_a_chat_that_is_now_read_otherwise_keeps_all_that_it_had(paid, model, name):
    chat = read_chat(RELEASED / name)
    text = paid().summarize(chat).text
    assert PIN in text
    assert FIX in text
    assert FIX in paid().export(chat).summary
    assert model.requests == []


def test_playing_on_pays_only_for_what_is_new(paid, model):
    later = [{"role": "user" if row["is_user"] else "assistant", "content": row["mes"]} for row in story_rows(150)[91:]]
    assert PIN in paid().summarize([*read_chat(MENUS), *later]).text
    sent = " ".join(request.text for request in model.requests)
    assert [n for n in range(75) if f"mark{n}x" in sent] == []
    assert [n for n in range(91, 150) if f"mark{n}x" not in sent] == []


def test_its_notes_stay_in_use_until_they_are_redone(paid, model):
    model.play("Orrin sold a harpsichord.")
    with paid().editing(read_chat(MENUS)) as editor:
        editor.redo(4)
    assert "harpsichord" in paid().summarize(read_chat(MENUS)).text


def test_its_pin_now_stays_through_a_branch_and_its_edits_reach_no_other_chat(cache, tmp_path):
    assert PIN in Compactor(cache=cache).compact(read_chat(MENUS)[:20]).summary
    other = Compactor(cache=cache).summarize(read_chat(write_chat(tmp_path / "other.jsonl", story_rows(91, seed=3))))
    assert ("swim" in other.text, "zither" in other.text, other.receipt.notices) == (False, False, [])


def test_its_correction_is_set_aside_while_the_messages_differ_and_comes_back(cache):
    chat = list(read_chat(MENUS))
    edited = [message._replace(text="Nothing.") if 16 <= message.position <= 20 else message for message in chat]
    summary = Compactor(cache=cache).summarize(edited)
    assert FIX not in summary.text
    assert ["set aside" in notice for notice in summary.receipt.notices] == [True]
    assert FIX in Compactor(cache=cache).summarize(chat).text


def test_prune_spares_it_and_forget_finds_it(cache, paid, model):
    run("cache", "prune", "--cache", cache)
    paid(dry_run=True).summarize(read_chat(MENUS))
    assert len(list(cache.glob("v1/paid/*"))) == len(list(RELEASED.glob("cache/v1/paid/*")))
    assert run("cache", "forget", MENUS, "--cache", cache).returncode == 0
    left = b"".join(path.read_bytes() for path in cache.rglob("*") if path.is_file())
    assert [word for word in (b"coppers", b"swim", b"zither") if word in left] == []


def test_a_fresh_chat_keeps_every_line_that_it_carries():
    path = RELEASED / "menus.fresh.jsonl"
    carried = json.loads(path.read_text("utf-8").split("\n")[0])["chat_metadata"]["chatcompact"]["carried"]
    summary = Compactor().compact(read_chat(path)).summary
    assert [line for line in [PIN, FIX, *carried["notes"].split("\n")] if line not in summary] == []
    assert FIX in Compactor(budget=512).export(read_chat(path), fresh=True).summary
