"""Memory is a log that fills its room, and one number sets how much room that is."""

import json
import re
from itertools import pairwise

import pytest
from fake_model import quoted_text, summary
from helpers import CARAVAN, run, story_rows

from chatcompact import ChatCompactError, Compactor, read_chat


def story(length, **options):
    rows = story_rows(length, **options)
    return [{"role": "user" if row["is_user"] else "assistant", "content": row["mes"]} for row in rows]


def folds(compactor, chat):
    prompts = compactor.play(chat, range(2, len(chat) + 1, 2))
    return [after for before, after in pairwise(prompts) if before.folded_at != after.folded_at]


def notes_of(prompt):
    return [note.text for scene in prompt.memory.scenes for note in scene.notes]


def test_a_large_budget_holds_every_note_and_a_fold_only_appends(model):
    compactor = Compactor(budget=32768, recall=False, model="m", base_url=model.url)
    prompts = folds(compactor, story(700, sentences=20))
    assert len(prompts) > 3
    for before, after in pairwise(prompts):
        assert after.memory.scenes[: len(before.memory.scenes) - 1] == before.memory.scenes[:-1]
    assert all(request.body["messages"][0]["content"].startswith("Write") for request in model.requests)
    written = summary(model.requests[0].body).split("\n")[:-1]
    assert set(written) <= set(notes_of(prompts[-1]))


def test_with_room_to_spare_the_tail_keeps_the_scene_and_is_folded_before_the_budget_is_full():
    prompts = folds(Compactor(budget=65536, recall=False), story(700, sentences=20))
    assert len(prompts) > 3
    assert min(prompt.tokens - prompt.memory_tokens for prompt in prompts) >= 4000


@pytest.mark.parametrize("wordiness", [0.5, 1, 1.5])
def test_merged_memory_fills_its_room_whether_the_model_writes_short_or_long(model, wordiness):
    def respond(body):
        asked = int(re.search(r"(\d+) words", body["messages"][-1]["content"].rpartition("\n")[2])[1])
        is_merge = body["messages"][0]["content"].startswith("Merge")
        sentences = re.findall(r"\w+ \w+ the [^.]+\.", quoted_text(body))
        return "\n".join(sentences[: round(asked / 9 * (wordiness if is_merge else 1))])

    model.respond = respond
    chat = story(600, sentences=20)
    offline = Compactor().compact(chat).memory_tokens
    assert Compactor(model="m", base_url=model.url).compact(chat).memory_tokens > 0.8 * offline > 2000


def test_memory_that_gave_way_to_a_long_message_comes_back():
    chat = story(104)
    chat[100] = {"role": "assistant", "content": "word " * 3000}
    before, squeezed, after = Compactor(budget=4096).play(chat, [100, 101, 104])
    assert squeezed.memory_tokens < before.memory_tokens / 2
    assert after.memory_tokens > before.memory_tokens * 2 / 3


def test_the_notes_that_a_model_marks_outlast_the_others(model):
    model.respond = lambda body: "\n".join(
        [*(f"Orrin sold lamp {n} to Bram for {n} marks." for n in range(12)), "! Orrin lied to Tamsin.", "Now: here"]
    )
    prompt = Compactor(budget=512, summary_tokens=64, model="m", base_url=model.url).summarize(story(9))
    assert "\nOrrin lied to Tamsin." in prompt.text
    assert "lamp" not in prompt.text.replace("lamp", "", 2)


def test_a_model_is_told_who_is_who_and_whole_sentences_from_before(model):
    Compactor(model="m", base_url=model.url).summarize(read_chat(CARAVAN)[:60])
    asked = [request.body["messages"][-1]["content"] for request in model.requests]
    later = [text for text in asked if "<earlier>" in text]
    assert len(later) == len(asked) - 1
    assert all(re.match(r"Already introduced: .*Teshka.*\"you\" is Ansel", text) for text in later)
    assert all(re.search(r"<earlier>\n\w+: [^a-z]", text) for text in later)


def test_long_replies_are_not_folded_every_third_turn():
    chat = story(200, sentences=62)
    compactor = Compactor()
    assert 800 < compactor.tokenizer.count(chat[0]["content"]) < 1000
    prompts = folds(compactor, chat)
    assert len(prompts) <= 100 / 4
    assert not prompts[-1].advice


def test_a_budget_too_small_for_the_replies_names_one_that_suits_them():
    chat = story(120, sentences=62)
    better = int(
        re.search(r"a budget of ([\d,]+) would", Compactor(budget=4096).compact(chat).advice)[1].replace(",", "")
    )
    assert len(folds(Compactor(budget=better), chat)) <= 60 / 7


@pytest.mark.parametrize(("context", "preamble"), [(4095, 0), (8192, 2000), (16384, 6000), (32768, 0)])
def test_a_context_holds_the_prompt_the_preset_and_a_reply(context, preamble):
    compactor = Compactor(context=context, preamble_tokens=preamble)
    largest = max(prompt.tokens for prompt in compactor.play(story(400), range(2, 400, 2)))
    assert (context - preamble) * 0.6 < largest <= context - preamble - 300


def test_a_huge_context_is_filled_only_as_far_as_the_models_prices_make_cheap():
    cheap, dear = (Compactor(context=1_000_000, chat_model="m", prices=f"m=1/{cached}/1") for cached in (0.01, 0.5))
    assert dear.budget_tokens < cheap.budget_tokens <= 100_000
    assert Compactor(context=1_000_000, budget=3000).budget_tokens == 3000
    with pytest.raises(ChatCompactError, match="too little left"):
        Compactor(context=4096, preamble_tokens=3500)


def test_a_card_counts_against_the_context_on_the_command_line(tmp_path):
    (tmp_path / "card.json").write_text(json.dumps({"description": "word " * 5000}))
    record = json.loads(run("compact", CARAVAN, "--context", 8192, "--card", tmp_path / "card.json", "--json").stdout)
    assert record["tokens"] < 8192 - 5000 - 300


def test_among_far_more_chapters_than_lines_the_one_that_brings_someone_in_is_read(monkeypatch):
    monkeypatch.setattr("chatcompact.pipeline.chapter_notes._LEAST_CHAPTERS", 4)
    chat = story(400)
    chat[250]["content"] += '\n\n"I am Marrowby, and the ferryman owes me a glass-bottomed boat," says Marrowby.'
    for message in chat[300::10]:
        message["content"] += "\n\nThen Marrowby nods."
    summary = Compactor(summary_tokens=120).summarize(chat)
    assert summary.receipt.summarizer_calls < 10
    assert "glass-bottomed" in summary.text
