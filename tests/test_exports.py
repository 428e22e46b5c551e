"""Chats written back for SillyTavern, lorebooks and Markdown; and the inputs that are not SillyTavern's JSONL."""

import json
import re

import pytest
from helpers import CARAVAN, CASES, ESCORT, run, story_rows, write_chat

from chatcompact import ChatCompactError, Compactor, Message, read_chat
from chatcompact.formats.lorebook import lorebook
from chatcompact.formats.markdown import markdown
from chatcompact.providers.prices import Prices
from chatcompact.replay.lifetime import lifetime_of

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
    assert sum(count(text) + 4 for text in [memory_of(small), *visible(small)]) <= 4095 * 0.41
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


def notes_in(memory):
    return {note.text for scene in (*memory.carried, *memory.scenes) for note in scene.notes}


@pytest.mark.parametrize("way", [(), ("--fresh",)], ids=["hidden", "fresh"])
def test_an_export_carries_its_pins_and_corrections_to_any_cache(tmp_path, way):
    chat = write_chat(tmp_path / "chat.jsonl", ROWS)
    with Compactor().editing(read_chat(chat)[:50]) as editor:
        id = editor.pin("Tamsin cannot swim.")
        editor.correct(2, "Velka kept the zither.")
    rows = export(chat, *way)
    for machine in range(1, 3):
        played = save(tmp_path / "played.jsonl", rows + story_rows(100, seed=machine)[1:])
        rows = export(played, *way, "--cache", tmp_path / f"machine {machine}")
        assert "cannot swim" in memory_of(rows)
        assert "zither" in memory_of(rows)
    with Compactor().editing(read_chat(played)) as editor:
        editor.remove(id)
    assert "swim" not in memory_of(export(played, *way))


def test_a_second_fresh_chat_carries_the_first_ones_notes_whole(tmp_path):
    first = export(write_chat(tmp_path / "chat.jsonl", ROWS), "--fresh", "--context", 16384)
    assert (len(first), visible(first)) == (7, [row["mes"] for row in ROWS[-5:]])
    played = save(tmp_path / "played.jsonl", first + story_rows(300, seed=1)[1:])
    second = save(tmp_path / "second.jsonl", export(played, "--fresh"))
    roomy, tight = Compactor(budget=60_000), Compactor(budget=1024)
    before = notes_in(roomy.compact(read_chat(save(tmp_path / "first.jsonl", first))).memory)
    assert len(before) > 50
    assert before < notes_in(roomy.compact(read_chat(second)).memory)
    assert 0 < len(before & notes_in(tight.compact(read_chat(second)).memory)) < len(before)
    assert memory_of(export(played, "--undo", "--context", 16384)) == memory_of(first)


def test_a_fresh_chat_is_marked_so_that_its_first_message_is_not_taken_for_a_greeting(tmp_path):
    assert export(write_chat(tmp_path / "chat.jsonl", ROWS[:20]), "--fresh")[0]["chat_metadata"]["tainted"] is True


@pytest.mark.parametrize(
    "carried",
    [
        {"pins": {"a": 7}},
        {"story_tokens": 1.5},
        {"scenes": [{"sources": [], "cast": [], "now": "", "notes": [[["Orrin"], 1, "", None]]}]},
        {"corrections": [{"id": "a", "text": "Mine.", "covers": "no mark", "replies": []}]},
        [],
    ],
)
def test_carried_memory_that_is_damaged_is_refused(tmp_path, carried):
    path = save(tmp_path / "chat.jsonl", [{"chat_metadata": {"chatcompact": {"carried": carried}}}, *ROWS[:3]])
    with pytest.raises(ChatCompactError, match=r"line 1: the memory .* is damaged"):
        read_chat(path)


def test_an_export_says_how_long_it_will_last_beside_a_large_preset():
    result = run("compact", CARAVAN, "--format", "sillytavern", "--context", 16384, "--preamble-tokens", 6000)
    rows, compactor = parsed(result.stdout), Compactor()
    sent = sum(compactor.tokenizer.count(text) + 4 for text in [memory_of(rows), *visible(rows)])
    turns = int(re.search(r"about (\d+) turns", result.stderr)[1])
    turn_tokens = 2 * compactor.offsets(read_chat(CARAVAN))[-1] / len(read_chat(CARAVAN))
    assert turns >= 10
    assert 14_000 < 6000 + sent + turns * turn_tokens < 16384 - 300


def test_memory_numbers_messages_as_sillytavern_will_show_them(tmp_path):
    once = export(write_chat(tmp_path / "chat.jsonl", ROWS[:60]))
    twice = export(save(tmp_path / "played.jsonl", once + ROWS[60:]))
    last = int(re.findall(r"#\d+-(\d+)", memory_of(twice))[-1])
    assert twice[1:][last + 1]["name"] == "chatcompact"


def test_no_output_replaces_a_chat_but_an_export_that_was_not_played(tmp_path):
    one, other = (write_chat(tmp_path / name, ROWS[:30]) for name in ("a.jsonl", "b.jsonl"))
    assert run("replay", "--html", one, other).returncode == 2
    assert one.read_bytes() == other.read_bytes()
    command = ("compact", one, "--format", "sillytavern", "--out", tmp_path / "out")
    assert run(*command).returncode == 0
    write_chat(one, story_rows(30, seed=1))
    assert run(*command).returncode == 0
    target = tmp_path / "out/a.compacted.jsonl"
    played = save(target, parsed(target.read_text("utf-8")) + ROWS[31:33]).read_bytes()
    assert (run(*command).returncode, target.read_bytes()) == (2, played)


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
def test_no_macro_is_left_in_an_exports_memory_even_after_unescaping(tmp_path, text):
    chat = write_chat(tmp_path / "chat.jsonl", ROWS[:5])
    run("edit", chat, "--pin", f"Zither {text}")
    left = memory_of(export(chat)).replace("\\", "")
    assert "Zither" in left
    assert "{{" not in left
    assert "<" not in left


@pytest.mark.parametrize(("sample", "names"), [(CARAVAN, {"Maudry", "Zabeth"}), (ESCORT, {"罗三篙", "断碑岭"})])
def test_a_lorebook_has_an_overview_and_chapters_keyed_by_their_own_names(sample, names):
    chat = read_chat(sample)
    book = lorebook(Compactor().summarize(chat, brief=True, by_chapter=True), chat)
    overview, *chapters = book["entries"].values()
    assert overview["constant"]
    assert all(entry["key"] and not entry["constant"] for entry in chapters)
    keys = [key for entry in chapters for key in entry["key"]]
    assert names <= set(keys)
    assert max(map(keys.count, keys)) < len(chapters) / 2
    assert not {message.speaker for message in chat}.intersection(keys)


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ('"On Monday the Captain sails to Cape Orne," says Mr. Pell. Pell frowns.', {"Cape Orne", "Pell"}),
        ("We walked to the Mill, and the mill was shut. The ferryman was at Dunmarrow.", {"Dunmarrow"}),
        ("<plan>They go to Vexhall.</plan>We rode to Dunmarrow and paid 40 crowns.", {"Dunmarrow"}),
        ("我们到青石镇，在图书馆借了《河工纪要》。图书馆很远，青石镇很大。", {"青石镇", "河工纪要"}),
        ("The ferryman wanted 40 crowns, and we paid him with the silver lantern.", {"Odo"}),
    ],
)
def test_lorebook_keys_are_names_from_the_story_and_never_ordinary_words(tmp_path, reply, expected):
    chat = read_chat(write_chat(tmp_path / "chat.jsonl", [{"name": "Odo", "mes": reply}]))
    book = lorebook(Compactor(drop_tags="plan").summarize(chat, brief=True, by_chapter=True), chat)
    assert set(book["entries"]["1"]["key"]) == expected


def test_markdown_has_a_heading_for_each_chapter_and_no_markup_from_the_chat():
    chat, compactor = read_chat(CARAVAN), Compactor()
    with compactor.editing(chat) as editor:
        editor.correct(1, "# <img src=x> ![a](b)\n1. *one*")
        count = len(editor.chapters)
    text = markdown(compactor.summarize(chat, by_chapter=True), "A [title]")
    assert text.startswith("# A \\[title\\]\n\n## Who is who\n")
    assert "\n\n## Chapter 1: Messages 0-" in text
    assert "- \\# \\<img src=x\\> !\\[a\\](b)\n- 1\\. *one*" in text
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


def test_a_fresh_export_keeps_the_callers_own_text_and_counts_its_summaries():
    story = [{"role": "user" if row["is_user"] else "assistant", "content": row["mes"]} for row in ROWS]
    compactor = Compactor(budget=2048)
    note = Message("system", "A note.", passing=True)
    prompt = compactor.export([{"role": "system", "content": "The card."}, *story[:-1], note, story[-1]], fresh=True)
    assert prompt.messages[0]["content"].startswith("The card.")
    assert prompt.messages[-2:] == [{"role": "system", "content": "A note."}, story[-1]]
    assert lifetime_of(compactor.store, Prices()).misses == prompt.receipt.summarizer_calls > 0
