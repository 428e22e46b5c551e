"""What SillyTavern itself makes of the files that we write."""

import json
import re

import pytest
from helpers import CARAVAN, ESCORT, run, story_rows, write_chat
from sillytavern import USER, ChatModel

MACROS = "{{setvar::ran::yes}} \\{\\{setvar::ran::yes\\}\\} <USER> {{char}}"


@pytest.fixture
def requests(tavern):
    with ChatModel() as model:
        tavern.connect(model.url, context_tokens=16384)
        yield model.requests


@pytest.fixture
def app(tavern, requests):
    return tavern


def written(command, path, *options):
    result = run(command, path, *options, "--out", path.parent / "out")
    assert result.returncode == 0, result.stderr
    (file,) = (path.parent / "out").glob(f"{path.stem}.*")
    return file


def rows_of(path):
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def memory_of(path):
    return rows_of(path)[0]["chat_metadata"]["script_injects"]["chatcompact"]["value"]


def history(request):
    return [message["content"] for message in request["messages"] if message["role"] != "system"]


def system_text(request):
    return [message["content"] for message in request["messages"] if message["role"] == "system"]


def test_a_compacted_chat_sends_memory_and_tail_and_can_be_compacted_again_and_undone(app, requests, tmp_path):
    rows = story_rows(81, sentences=6)
    rows[3]["is_system"] = True
    chat = write_chat(tmp_path / "chat.jsonl", rows)
    run("edit", chat, "--pin", f"The password is {MACROS}")
    compacted = written("compact", chat, "--format", "sillytavern")
    app.import_chat(compacted)
    for turn in range(5):
        app.send(f"Turn {turn}")
        assert system_text(requests[-1])[1] == memory_of(compacted)
    assert history(requests[0]) == [*(row["mes"] for row in rows[-5:]), "Turn 0"]
    assert history(requests[-1])[:6] == history(requests[0])
    assert "setvar::ran::yes" in memory_of(compacted)
    assert not app.command("/getvar ran")

    app.command("/hide 82")  # "Turn 0", after our comment.
    exported = app.export_chat(tmp_path / "exported.jsonl")
    again = written("compact", exported, "--format", "sillytavern")
    app.import_chat(again)
    app.send("Onward")
    assert history(requests[-1]) == ["Reply 3.", "Turn 3", "Reply 4.", "Turn 4", "Reply 5.", "Onward"]
    assert system_text(requests[-1])[1] == memory_of(again) != memory_of(compacted)
    assert "The password is" in memory_of(again)

    restored = written("compact", app.export_chat(tmp_path / "last.jsonl"), "--undo")
    header, *messages = rows_of(restored)
    assert [(row["mes"], row.get("is_system")) for row in messages[:81]] == [
        (row["mes"], row.get("is_system")) for row in rows
    ]
    assert [row["mes"] for row in messages if row.get("is_system")] == [rows[3]["mes"], "Turn 0"]
    assert list(header["chat_metadata"].pop("chatcompact")["carried"]) == ["pins"]
    assert "chatcompact" not in json.dumps([header, messages])


def test_a_compacted_group_chat_sends_memory_and_a_named_tail(app, requests, tmp_path):
    rows = story_rows(61, sentences=6)
    for number, row in enumerate(rows[::2]):
        row["name"] = ("Orrin", "Petra")[number % 2]
        row["original_avatar"] = f"{row['name']}.png"
    chat = tmp_path / "group.jsonl"
    chat.write_text("\n".join(map(json.dumps, rows)))  # Older group chats have no header.
    compacted = written("compact", chat, "--format", "sillytavern")
    app.import_chat(compacted, group=True)
    app.send("Who steers?")
    tail = [row["mes"] if row["is_user"] else f"{row['name']}: {row['mes']}" for row in rows[-5:]]
    assert history(requests[0]) == [*tail, "Who steers?"]
    assert system_text(requests[0])[1] == memory_of(compacted)


def test_a_fresh_chat_keeps_its_memory_through_play_and_export(app, requests, tmp_path):
    chat = tmp_path / "caravan.jsonl"
    chat.write_bytes(CARAVAN.read_bytes())
    fresh = written("compact", chat, "--fresh")
    app.import_chat(fresh)
    app.send("Where to?")
    assert system_text(requests[0])[1] == memory_of(fresh)
    assert history(requests[0]) == [*(row["mes"] for row in rows_of(fresh)[2:]), "Where to?"]
    summary = run("summarize", app.export_chat(tmp_path / "played.jsonl")).stdout
    said = re.findall(r'"([^".?!…]+)', memory_of(fresh))
    assert len(said) > 20 and all(words.strip() in summary for words in said if "\n" not in words)


@pytest.mark.parametrize(("sample", "question"), [(CARAVAN, "What of {}?"), (ESCORT, "还记得{}吗？")])
def test_a_lorebook_entry_fires_on_its_name(app, requests, tmp_path, sample, question):
    chat = tmp_path / sample.name
    chat.write_bytes(sample.read_bytes())
    book = written("summarize", chat, "--format", "lorebook")
    overview, *chapters = json.loads(book.read_bytes())["entries"].values()
    app.import_lorebook(book)
    app.import_chat(write_chat(tmp_path / "new.jsonl", [{"name": "Orrin", "is_user": False, "mes": "Hello."}]))
    app.send("Good morning.")
    app.send(question.format(chapters[7]["key"][0]))
    app.command(f"/world state=off silent=true {book.stem}")
    quiet, asked = ("\n".join(system_text(request)) for request in requests)
    assert overview["content"] in quiet
    assert not any(chapter["content"] in quiet for chapter in chapters if USER not in chapter["key"])
    assert chapters[7]["content"] in asked
