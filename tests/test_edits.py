"""Pins and corrections last, stay with their own chat, and keep the budget."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
from fake_model import error
from helpers import story_rows, text_of, write_chat
from hypothesis import given, settings
from hypothesis import strategies as st

from chatcompact import BudgetTooSmall, ChatCompactError, Compactor, read_chat
from chatcompact.chat import Carried
from chatcompact.errors import CacheError
from chatcompact.pipeline import upkeep
from chatcompact.pipeline.edit_book import EditBook
from chatcompact.store.opening import open_store

PIN = "Tamsin cannot swim."
FIX = "Velka kept the zither.\nBram owes her nine quills."


@pytest.fixture
def chat(tmp_path):
    return lambda rows, name="chat": read_chat(write_chat(tmp_path / f"{name}.jsonl", rows))


def pin(chat, text=PIN, **options):
    with Compactor(**options).editing(chat) as editor:
        return editor.pin(text)


def unpin(chat, id):
    with Compactor().editing(chat) as editor:
        editor.remove(id)


def holders(home, text):
    return [path for path in home.rglob("*") if path.is_file() and text.encode() in path.read_bytes()]


def correct(chat, number, text=FIX, **options):
    """Return the messages of the chapter."""
    with Compactor(**options).editing(chat) as editor:
        number = number or len(editor.chapters)
        editor.correct(number, text)
        return editor.chapters[number - 1]


def changed(rows, *indexes):
    return [row | {"mes": f"Something else, {n}."} if n in indexes else row for n, row in enumerate(rows)]


def test_a_pin_is_in_memory_and_counted_even_when_the_chat_fits(chat):
    short = chat(story_rows(9, sentences=2))
    pin(short)
    compactor = Compactor()
    prompt = compactor.compact(short)
    assert PIN in prompt.messages[0]["content"]
    assert (prompt.folded, prompt.receipt.summarizer_calls) == (0, 0)
    assert prompt.tokens == sum(compactor.tokenizer.count(message["content"]) + 4 for message in prompt.messages)
    assert PIN in compactor.summarize(short).text


ROWS = story_rows(120)
OTHER = story_rows(120, seed=1)


@pytest.mark.parametrize(
    "rows",
    [
        ROWS,
        changed(ROWS, 0, 1, 2, 20),
        ROWS[:41] + OTHER[41:],
        changed(ROWS, 40),
        changed(ROWS, 38),
        ROWS[:39] + ROWS[40:],
        changed(ROWS, 37, 38, 39, 40),
        ROWS[:30],
        ROWS[:3] + OTHER[3:],
        ROWS[30:],
    ],
    ids="grown edited branched swiped neighbour-edited neighbour-deleted retried cut branched-early beheaded".split(),
)
def test_a_pin_follows_its_chat_under_any_name(chat, rows):
    pin(chat(ROWS[:41]))
    prompt = Compactor(budget=1024).compact(chat(rows, "renamed"))
    assert PIN in prompt.summary
    assert not prompt.receipt.notices


@pytest.mark.parametrize(
    "rows", [ROWS[:2] + OTHER[2:], OTHER[:50] + ROWS[20:21] + OTHER[51:]], ids=["same set-up", "same stock reply"]
)
def test_edits_reach_no_other_chat(chat, rows):
    pin(chat(ROWS[:41]))
    correct(chat(ROWS[:41]), None)
    compactor = Compactor(budget=1024)
    assert PIN in compactor.compact(chat(ROWS)).summary
    other = chat(rows, "other")
    for text in (text_of(compactor.compact(other)), compactor.summarize(other).text):
        assert "swim" not in text
        assert "zither" not in text


def test_a_first_reply_that_any_chat_might_have_relates_no_chats(chat):
    opening = [*ROWS[:2], ROWS[2] | {"mes": "Understood."}]
    pin(chat(opening + ROWS[3:20]))
    assert PIN not in Compactor().compact(chat(opening + OTHER[3:20], "other")).summary


def test_a_correction_of_a_greeting_stays_in_its_own_chat(chat):
    greeting = story_rows(1, sentences=200)
    assert correct(chat(greeting + ROWS[1:20]), 1) == range(1)
    assert FIX in Compactor().summarize(chat(greeting + ROWS[1:40])).text
    summary = Compactor().summarize(chat(greeting + OTHER[1:40], "other"))
    assert "zither" not in summary.text
    assert not summary.receipt.notices


@pytest.mark.parametrize("length", [0, 1, 2])
def test_a_chat_too_short_to_tell_from_others_takes_no_pin(chat, length):
    with pytest.raises(ChatCompactError, match="too short"):
        pin(chat(ROWS[:length]))


@pytest.mark.parametrize(("hidden", "length"), [(60, 120), (11, 31)])
def test_a_pin_stays_when_all_that_it_was_made_on_is_hidden(chat, hidden, length):
    pin(chat(ROWS[:11]))
    Compactor().compact(chat(ROWS[:length]))
    assert PIN in Compactor().compact(chat(ROWS[hidden:length], "later")).summary


def test_a_removed_pin_does_not_return_when_the_beginning_is_hidden(chat):
    id = pin(chat(ROWS[:11]))
    unpin(chat(ROWS[:15]), id)
    Compactor().compact(chat(ROWS))
    assert PIN not in Compactor().compact(chat(ROWS[60:])).summary


def test_a_pin_removed_in_an_old_export_does_not_return_in_the_live_chat(chat):
    id = pin(chat(ROWS[:11]))
    Compactor().compact(list(chat(ROWS)))
    unpin(chat(ROWS[:15]), id)
    for first in (0, 60):
        assert PIN not in Compactor().compact(list(chat(ROWS[first:]))).summary


def carrying(chat, story_tokens=0):
    return replace(chat, carried=Carried(pins={"ab12": PIN}, story_tokens=story_tokens))


@pytest.mark.parametrize("name", ["chat", "renamed"])
def test_a_removed_pin_that_the_file_still_carries_does_not_return(chat, name):
    unpin(carrying(chat(ROWS[:15])), "ab12")
    assert PIN not in Compactor().compact(carrying(chat(ROWS[60:], name))).summary


def test_a_pin_removed_in_the_original_does_not_return_in_its_export(chat):
    id = pin(chat(ROWS[:15]))
    unpin(chat(ROWS[:15]), id)
    for rows in (ROWS[:21], ROWS[60:]):
        assert PIN not in Compactor().compact(replace(chat(rows, "export"), carried=Carried(pins={id: PIN}))).summary


def test_a_carried_pin_stays_in_other_branches_whose_beginning_is_gone(chat):
    branch = ROWS[:9] + OTHER[9:]
    Compactor().compact(carrying(chat(branch[:21], "branch")))
    unpin(carrying(chat(ROWS[:21])), "ab12")
    cut, hidden, fresh = chat(branch[15:], "renamed"), chat(branch[60:], "branch"), chat(branch[100:], "fresh")
    for kept in (carrying(cut), carrying(hidden), carrying(fresh, story_tokens=9000)):
        assert PIN in Compactor().compact(kept).summary


def test_a_carried_pin_is_not_said_to_be_removed_where_that_could_not_last(chat):
    short = replace(chat(ROWS[:2]), carried=Carried(pins={"ab12": PIN}))
    with pytest.raises(ChatCompactError, match="too short"), Compactor().editing(short) as editor:
        editor.remove("ab12")


def test_forget_leaves_no_record_of_what_was_removed(chat, home):
    story = chat(ROWS[:41], "secret-name")
    unpin(story, pin(story))
    upkeep.forget(open_store(None), [story])
    assert holders(home, "secret-name") == []


def test_forget_leaves_none_of_a_chats_names_in_what_a_branch_shares(chat, home):
    story, branch = chat(ROWS[:41], "secret-name"), chat(ROWS[:30] + OTHER[30:41], "branch")
    pin(story)
    correct(story, 1)
    removed_here, removed_there = pin(story, "Petra is tall."), pin(story, "Bram is rich.")
    Compactor().compact(branch)
    unpin(story, removed_here)
    unpin(branch, removed_there)
    renamed = read_chat(story.path.rename(story.path.with_stem("secret-too")))
    assert upkeep.forget(open_store(None), [renamed]).shared_edits == 3
    assert holders(home, "secret-") == holders(home, "Bram is rich.") == []
    summary = Compactor().summarize(branch).text
    assert PIN in summary and FIX in summary and "Petra is tall." in summary


def test_forgetting_the_original_brings_no_removed_pin_back_to_its_export(chat):
    original = chat(ROWS[:15])
    id = pin(original)
    unpin(original, id)
    export = replace(chat(ROWS[:21], "export"), carried=Carried(pins={id: PIN}))
    Compactor().summarize(export)
    upkeep.forget(open_store(None), [original])
    assert PIN not in Compactor().compact(export).summary


def test_forget_finds_a_removal_made_before_the_beginning_was_deleted(chat, home):
    story = carrying(chat(ROWS[:15], "secret-name"))
    unpin(story, "ab12")
    Compactor().summarize(chat(ROWS, "secret-name"))
    upkeep.forget(open_store(None), [chat(ROWS[60:], "secret-name")])
    assert holders(home, "secret-name") == []


@pytest.mark.parametrize("names", [False, True])
@pytest.mark.parametrize("merged", [False, True])
def test_edits_reach_a_group_whose_replies_are_named_or_merged(chat, names, merged):
    rows = [row for n in range(0, 80, 2) for row in (ROWS[n], OTHER[n] | {"name": "Petra"}, ROWS[n + 1])]
    pin(chat(rows))
    correct(chat(rows), 2)
    messages = []
    for row in rows:
        role, text = "user" if row["is_user"] else "assistant", f"{row['name']}: {row['mes']}" if names else row["mes"]
        if merged and messages and messages[-1]["role"] == role:
            text = f"{messages.pop()['content']}\n\n{text}"
        messages.append({"role": role, "content": text})
    summary = Compactor(budget=2048).compact(messages).summary
    assert PIN in summary
    assert FIX in summary


@pytest.mark.parametrize("removed_in", ["main", "branch"])
@pytest.mark.parametrize("branch", [ROWS[:30], ROWS[:30] + OTHER[30:60], ROWS[:40] + OTHER[40:41]])
def test_removing_a_pin_in_one_branch_leaves_the_other_alone(chat, branch, removed_in):
    rows = {"main": ROWS[:41], "branch": branch}
    id = pin(chat(rows["main"], "main"))
    Compactor().compact(chat(branch, "branch"))
    with Compactor().editing(chat(rows[removed_in], removed_in)) as editor:
        editor.remove(id)
    for seed, (name, played) in enumerate(rows.items(), 5):
        for state in (played, played + story_rows(20, seed=seed)[1:]):
            assert (PIN in Compactor().compact(chat(state, name)).summary) == (name != removed_in)


def test_an_editor_shows_its_own_changes(chat):
    with Compactor().editing(chat(ROWS)) as editor:
        id = editor.pin(PIN)
        assert (editor.pins, editor.pin(PIN)) == ({id: PIN}, id)
        editor.correct(2, FIX)
        assert editor.notes(2) == FIX
        editor.remove(id)
        assert editor.pins == {}


def test_a_pin_made_on_an_export_reaches_the_same_chat_as_plain_messages(chat):
    pin(chat(ROWS[:41]))
    messages = [{"role": "user" if row["is_user"] else "assistant", "content": row["mes"]} for row in ROWS[:44]]
    assert PIN in Compactor().compact([{"role": "system", "content": "The card."}, *messages]).summary


def test_a_correction_replaces_its_chapter_and_has_room_in_a_very_long_chat(chat):
    rows = story_rows(1500, sentences=6)
    long_fix = "\n".join(f"Zither number {n} went to the abbey of Saint Quill." for n in range(20))
    span = correct(chat(rows), 3)
    correct(chat(rows), 40, long_fix)
    summary = Compactor(budget=1024).compact(chat(rows)).summary
    assert FIX in summary
    assert long_fix in summary
    whole = Compactor().summarize(chat(rows[:200]), by_chapter=True)
    assert [(part.text, part.first, part.last) for part in whole.parts if part.chapter == 3] == [
        (FIX, span[0], span[-1])
    ]


def test_a_correction_outlives_merges_a_change_of_model_and_prune_and_is_never_sent(chat, model):
    rows = story_rows(500)
    span = correct(chat(rows[:80]), 2)
    upkeep.prune(open_store(None))
    prompt = Compactor(budget=1500, model="any", base_url=model.url).compact(chat(rows))
    assert FIX in prompt.summary
    sent = "\n".join(request.text for request in model.requests)
    assert "zither" not in sent
    assert [n for n in range(prompt.folded) if f"mark{n}x" not in sent] == list(span)


def test_a_correction_of_the_open_chapter_lasts_and_leaves_no_gap(chat, model):
    span = correct(chat(ROWS[:45]), None)
    summary = Compactor(model="any", base_url=model.url).summarize(chat(ROWS))
    assert FIX in summary.text
    sent = "\n".join(request.text for request in model.requests)
    assert [n for n in range(120) if f"mark{n}x" not in sent] == list(span)


def test_a_correction_is_set_aside_while_its_messages_differ(chat):
    span = correct(chat(ROWS), 2)
    compactor = Compactor(budget=2048)
    edited = chat(changed(ROWS, span[1]))
    prompt = compactor.compact(edited)
    assert "zither" not in prompt.summary
    assert ["set aside" in notice for notice in prompt.receipt.notices] == [True]
    with compactor.editing(edited) as editor:
        assert [edit.text for edit in editor.set_aside] == [FIX]
    assert FIX in compactor.compact(chat(ROWS)).summary


def test_a_correction_survives_deleting_earlier_messages(chat):
    correct(chat(ROWS), 4)
    assert FIX in Compactor(budget=2048).compact(chat(ROWS[:3] + ROWS[9:])).summary


def test_a_correction_reaches_a_prompt_held_while_the_model_is_down(chat, model):
    model.respond = lambda body: error(400, "no")
    live = Compactor(budget=2048, model="any", base_url=model.url, background=True)
    assert "zither" not in live.compact(chat(ROWS)).summary
    correct(chat(ROWS), 2)
    assert FIX in live.compact(chat(ROWS)).summary
    live.close()


def test_redo_asks_again_and_a_failure_changes_nothing(chat, model):
    story = chat(ROWS)
    options = {"model": "any", "base_url": model.url}
    live = Compactor(**options)
    before = live.summarize(story).text
    correct(story, 2)
    model.respond = lambda body: error(401, "wrong key")
    with pytest.raises(ChatCompactError), Compactor(**options).editing(story) as editor:
        editor.redo(2)
    assert FIX in live.summarize(story).text
    with live.editing(story) as editor:
        editor.revert(2)
    assert live.summarize(story).text == before

    model.play("Orrin and Tamsin and Velka sold a harpsichord.")
    model.requests.clear()
    with Compactor(**options).editing(story) as editor:
        editor.redo(2)
    assert "harpsichord" in live.summarize(story).text
    assert len(model.requests) == 1


def test_a_redo_that_was_never_sent_keeps_the_correction(chat, model):
    story, compactor = chat(ROWS), Compactor(model="any", base_url=model.url)
    correct(story, 2)
    with pytest.raises(ChatCompactError, match="stays as it was"), compactor.editing(story) as editor:
        compactor.close()
        editor.redo(2)
    assert FIX in Compactor().summarize(story).text


@settings(max_examples=5)
@given(budget=st.integers(512, 3000), cap=st.sampled_from([None, 200]), pinned=st.integers(9, 60))
def test_the_budget_holds_and_cold_and_turn_by_turn_agree(tmp_path_factory, budget, cap, pinned):
    folder = tmp_path_factory.mktemp("edits")
    story = read_chat(write_chat(folder / "chat.jsonl", story_rows(70, sentences=8)))
    pin(story[:pinned], cache=folder)
    correct(story[:30], None, "\n".join(f"Zither {n} is lost." for n in range(30)), cache=folder)
    options = {"budget": budget, "summary_tokens": cap, "cache": folder}
    live = Compactor(**options)
    for length, played in enumerate(Compactor(**options).play(story, range(1, 71)), 1):
        assert played.messages == live.compact(story[:length]).messages
        assert played.tokens <= budget
        assert played.memory_tokens <= (cap or budget)
        assert (PIN in played.summary) == (length >= 3)
        if length % 9 == 0:
            assert played.messages == Compactor(**options).compact(story[:length]).messages


@pytest.mark.parametrize("length", [7, 61])
def test_pins_that_cannot_fit_name_a_budget_that_is_enough(chat, length):
    story = chat(ROWS[:length])
    pin(story, "zither quill " * 200)
    with pytest.raises(BudgetTooSmall) as caught:
        Compactor(budget=512).compact(story)
    needed = caught.value.needed_tokens
    with pytest.raises(BudgetTooSmall):
        Compactor(budget=needed - 5).compact(story)
    assert "zither quill " * 199 in Compactor(budget=needed).compact(story).summary
    with pytest.raises(ChatCompactError, match="summary-tokens is 100"):
        Compactor(summary_tokens=100).compact(story)


def test_corrections_give_way_to_a_large_newest_message(chat):
    correct(chat(ROWS), 2, "\n".join(f"Zither {n} is lost." for n in range(50)))
    assert Compactor(budget=1024).compact(chat(ROWS), next_message="word " * 850).tokens <= 1024


def test_edits_made_at_once_all_survive(chat):
    story = chat(ROWS[:21])
    facts = [f"Fact number {n}." for n in range(8)]
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda fact: pin(story, fact), facts))
    assert all(fact in Compactor().compact(story).summary for fact in facts)


def test_looking_for_edits_is_one_read(chat, monkeypatch):
    story, compactor = chat(ROWS), Compactor(budget=1024)
    compactor.compact(story)
    reads, read = [], compactor.store.read
    monkeypatch.setattr(compactor.store, "read", lambda key: reads.append(key) or read(key))
    monkeypatch.delattr(type(compactor.store), "sizes")
    compactor.compact(story)
    assert len(reads) == 1


@pytest.mark.parametrize("which", [0, 1])
def test_damage_to_either_copy_is_never_a_miss_and_can_be_mended(chat, tmp_path, which):
    story, cache = chat(ROWS[:21]), tmp_path / "cache"
    pin(story, cache=cache)
    copies = sorted(cache.glob("*/user/*"))
    copies[which].write_bytes(b"rubbish")
    try:
        assert PIN in Compactor(cache=cache).compact(story).summary
    except CacheError as failure:
        assert "cache prune" in str(failure)
    EditBook(open_store(cache)).mend()
    assert PIN in Compactor(cache=cache).compact(story).summary
    assert upkeep.damaged_keys(open_store(cache))[1] == []
