"""Chats written back for SillyTavern, lorebooks and Markdown; and the inputs that are not SillyTavern's JSONL."""

import json

import pytest
from helpers import CARAVAN, CASES, ESCORT, run, story_rows, write_chat

from chatcompact import ChatCompactError, Compactor, read_chat
from chatcompact.formats.lorebook import lorebook
from chatcompact.formats.macros import inert
from chatcompact.formats.markdown import markdown

ROWS = story_rows(161)


def parsed(text):
    return [json.loads(line) for line in text.strip().split("\n")]


def export(path, *options):
    result = run("compact", path, "--format", "sillytavern", *options)
    assert result.returncode == 0, result.stderr
    return parsed(result.stdout)


def save(path, rows):
    path.write_text("\n".join(map(json.dumps, rows)))
    return path


def memory_of(rows):
    return rows[0]["chat_metadata"].get("script_injects", {}).get("chatcompact", {}).get("value", "")


def visible(rows):
    return [row["mes"] for row in rows[1:] if not row.get("is_system")]


def test_undo_gives_back_every_row_and_field(tmp_path):
    header, *rows = parsed((CASES / "single.jsonl").read_text("utf-8"))
    header["chat_metadata"] |= {"script_injects": {"theirs": {"value": "Theirs."}}, "unknown": [1]}
    rows[1] |= {"mes": "Odd \x1b[2J\r\n\u2028\u202e text", "unknown": {"a": None}}
    compacted = export(save(tmp_path / "chat.jsonl", [header, *rows]))
    assert compacted[0]["chat_metadata"]["integrity"] != header["chat_metadata"]["integrity"]
    assert len(visible(compacted)) == 5
    assert [row["extra"]["type"] for row in compacted if row.get("name") == "chatcompact"] == ["comment"]

    twice = export(save(tmp_path / "once.jsonl", compacted), "--keep", 2)
    undone = export(save(tmp_path / "twice.jsonl", twice), "--undo")
    assert json.dumps(undone[1:]) == json.dumps(rows)
    undone[0]["chat_metadata"]["integrity"] = header["chat_metadata"]["integrity"]
    assert undone[0] == header


@pytest.mark.parametrize("sample", [CARAVAN, ESCORT])
def test_an_export_leaves_most_of_the_context_free_and_a_larger_one_keeps_more(sample):
    count = Compactor().tokenizer.count
    small, large = export(sample), export(sample, "--context", 16384)
    assert sum(count(text) + 4 for text in [memory_of(small), *visible(small)]) <= 4095 * 0.4
    assert count(memory_of(large)) > 2 * count(memory_of(small))


def test_compacting_again_pays_for_new_chapters_and_leaves_out_what_the_user_hid(tmp_path, model):
    options = ("--model", "any", "--base-url", model.url)
    first = export(write_chat(tmp_path / "chat.jsonl", ROWS[:101]), *options)
    model.requests.clear()
    later = [row | {"is_system": n == 110} for n, row in enumerate(ROWS[101:], 101)]
    played = save(tmp_path / "played.jsonl", first + later)
    second = export(played, *options)
    sent = "\n".join(request.text for request in model.requests)
    assert [n for n in range(96, 156) if f"mark{n}x" not in sent] == [110]
    assert not any(row["mes"] in sent for row in ROWS[:80:2])
    assert len(read_chat(played)) == 160
    assert visible(second) == [row["mes"] for row in ROWS[-5:]]


@pytest.mark.parametrize("length", [3, 40])
def test_a_branch_from_before_the_cut_has_no_memory_of_its_future(tmp_path, length):
    compacted = export(write_chat(tmp_path / "chat.jsonl", ROWS))
    branch = export(save(tmp_path / "branch.jsonl", compacted[: length + 1]))
    alone = export(write_chat(tmp_path / "alone.jsonl", ROWS[:length]), "--cache", tmp_path / "other")
    assert (memory_of(branch), visible(branch)) == (memory_of(alone), visible(alone))
    assert bool(memory_of(branch)) == (length > 5)


def test_a_fresh_chat_carries_its_notes_pins_and_corrections_to_any_cache(tmp_path):
    chat = write_chat(tmp_path / "chat.jsonl", ROWS)
    with Compactor().editing(read_chat(chat)[:50]) as editor:
        id = editor.pin("Tamsin cannot swim.")
        editor.correct(2, "Velka kept the zither.")
    fresh = export(chat, "--fresh")
    assert (len(fresh), visible(fresh)) == (7, [row["mes"] for row in ROWS[-5:]])
    notes = memory_of(fresh).split("\n")[1:-1]
    elsewhere = {"cache": tmp_path / "elsewhere"}
    assert Compactor(**elsewhere).compact(read_chat(save(tmp_path / "fresh.jsonl", fresh))).messages[0] == {
        "role": "system",
        "content": memory_of(fresh),
    }

    played = save(tmp_path / "played.jsonl", fresh + story_rows(300, seed=1)[1:])
    prompt = Compactor(**elsewhere).compact(read_chat(played))
    assert prompt.tokens <= 8192
    assert all(line in prompt.summary for line in notes)
    for options in ((), ("--fresh",)):
        memory = memory_of(export(played, *options, "--cache", elsewhere["cache"]))
        assert "cannot swim" in memory
        assert "zither" in memory
        assert len(notes) / 4 < sum(line in memory for line in notes) < len(notes)

    with Compactor(**elsewhere).editing(read_chat(played)) as editor:
        editor.remove(id)
    assert "swim" not in Compactor(**elsewhere).compact(read_chat(played)).summary
    assert memory_of(export(played, "--undo")) == memory_of(fresh)


def test_memory_rewritten_in_sillytavern_is_not_replaced_in_silence(tmp_path):
    compacted = export(write_chat(tmp_path / "chat.jsonl", ROWS[:30]))
    compacted[0]["chat_metadata"]["script_injects"]["chatcompact"]["value"] = "Mine."
    assert "rewritten" in run("compact", save(tmp_path / "mine.jsonl", compacted), "--format", "sillytavern").stderr


def test_a_message_too_large_for_the_context_names_one_that_will_do(tmp_path):
    chat = write_chat(tmp_path / "chat.jsonl", ROWS[:20] + story_rows(1, sentences=130))
    result = run("compact", chat, "--format", "sillytavern")
    assert (result.returncode, result.stdout) == (1, "")
    assert memory_of(export(chat, "--context", result.stderr.split()[-3]))


@pytest.mark.parametrize("text", ["{{roll:d6}}", "{{{user}}}", "\\{\\{user\\}\\}", "<USER> <charIfNotGroup>"])
def test_no_macro_is_left_even_after_unescaping(text):
    left = inert(text).replace("\\", "")
    assert "{{" not in left
    assert "<" not in left


@pytest.mark.parametrize(("sample", "names"), [(CARAVAN, {"Maudry", "Zabeth"}), (ESCORT, {"罗三篙", "薛半夏"})])
def test_a_lorebook_has_an_overview_and_chapters_keyed_by_their_own_names(sample, names):
    chat = read_chat(sample)
    book = lorebook(Compactor().summarize(chat, brief=True, by_chapter=True), chat)
    overview, *chapters = book["entries"].values()
    assert overview["constant"]
    assert all(entry["key"] and not entry["constant"] for entry in chapters)
    keys = [key for entry in chapters for key in entry["key"]]
    assert names <= set(keys)
    assert max(map(keys.count, keys)) <= 3
    assert not {message.speaker for message in chat}.intersection(keys)


def test_markdown_has_a_heading_for_each_chapter_and_no_markup_from_the_chat():
    chat, compactor = read_chat(CARAVAN), Compactor()
    with compactor.editing(chat) as editor:
        editor.correct(1, "# <img src=x> ![a](b)\n1. *one*")
        count = len(editor.chapters)
    text = markdown(compactor.summarize(chat, by_chapter=True), "A [title]")
    assert text.startswith("# A \\[title\\]\n\n## Chapter 1: Messages 0-")
    assert "- \\# \\<img src=x\\> !\\[a\\](b)\n- 1\\. \\*one\\*" in text
    assert text.count("\n## Chapter") == count


MESSAGES = [{"role": "system", "content": "A card."}, {"role": "user", "content": [{"type": "text", "text": "Hi"}]}]


@pytest.mark.parametrize(
    "text",
    [json.dumps(MESSAGES), json.dumps({"messages": MESSAGES}, indent=2), "\n".join(map(json.dumps, MESSAGES))],
    ids=["array", "request", "lines"],
)
def test_openai_messages_are_read_and_pass_through(tmp_path, text):
    (tmp_path / "chat.json").write_text(text)
    assert Compactor().compact(read_chat(tmp_path / "chat.json")).messages == MESSAGES


@pytest.mark.parametrize(
    "text",
    [
        "Orrin: Morning.\n\nTamsin: Hello.\n\n",
        "[GM] Orrin: Morning.\n\nTamsin: Hello.\n\n",
        '{"savedsettings": {}, "prompt": "Hi", "actions": []}',
        '{"histories": {"histories": []}}',
        '{\n"data_visible": [["Hi", "Hello"]]\n}',
        '{"name": "Chat", "messages": [{"msg": "Hi", "userId": "1"}]}',
        '{"type": "risuChat", "data": {"message": [{"role": "user", "data": "Hi"}]}}',
    ],
    ids=["txt", "txt with a bracket", "Kobold Lite", "CAI Tools", "Oobabooga", "Agnai", "RisuAI"],
)
def test_other_formats_say_how_to_get_the_jsonl(tmp_path, text):
    (tmp_path / "chat").write_text(text)
    with pytest.raises(ChatCompactError, match="export as JSONL"):
        read_chat(tmp_path / "chat")
