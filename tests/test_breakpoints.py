"""Where a prompt is marked for the providers that cache only what is marked."""

import json
from dataclasses import replace

import pytest
from helpers import run, story_rows, write_chat
from proxying import CARD, NOTE, RULE, Session, parts, request_for, story, system, text, turns

from chatcompact import Compactor

CLAUDE, GPT = "anthropic/claude-sonnet-5.6", "gpt-6-luna"
MARKS = {"cache_control": {"type": "ephemeral"}, "prompt_cache_breakpoint": {"mode": "explicit"}}


def blocks(messages):
    return [(message["role"], part["text"]) for message in messages for part in parts(message)]


def marked_prefixes(messages):
    every = [part for message in messages for part in parts(message)]
    return [blocks(messages)[:end] for end, part in enumerate(every, 1) if MARKS.keys() & part]


def fields_marked(messages):
    return [(name, part[name]) for each in messages for part in parts(each) for name in MARKS if name in part]


@pytest.mark.parametrize(
    ("model", "field"),
    [
        (CLAUDE, "cache_control"),
        ("openrouter/anthropic/claude-opus-5.6", "cache_control"),
        (GPT, "prompt_cache_breakpoint"),
        ("openai/gpt-5.6", "prompt_cache_breakpoint"),
    ],
)
def test_the_card_the_memory_and_the_end_are_marked_and_no_word_changes(tmp_path, model, field):
    request = request_for(story(60))
    plain, sent = (Session(tmp_path).send(request | {"model": name}) for name in ("deepseek-flash", model))
    card, *scenes, whole = marked_prefixes(sent)
    assert text(sent) == text(plain) and fields_marked(sent) == [(field, MARKS[field])] * (len(scenes) + 2)
    assert len(scenes) == 1 or field != "cache_control"
    assert card == [("system", CARD), ("system", "[Start a new Chat]")]
    assert scenes[-1][-1][1].startswith("\n#") and whole == blocks(sent)


@pytest.mark.parametrize("model", ["deepseek-flash", "gpt-5.5", "gpt-4o", "gemini-4-pro", "claude-sonnet-5-6", ""])
def test_other_models_get_no_marks(tmp_path, model):
    assert not fields_marked(Session(tmp_path).send(request_for(story(60)) | {"model": model}))


def test_the_library_and_the_command_mark_by_the_chat_model(tmp_path):
    prompt = Compactor(cache=tmp_path, budget=2048, chat_model=CLAUDE).compact([system(CARD), *story(60)])
    assert len(fields_marked(prompt.messages)) == 3
    chat = write_chat(tmp_path / "chat.jsonl", story_rows(60))
    printed = run("compact", chat, "--budget", 2048, "--chat-model", CLAUDE, "--json", "--cache", tmp_path).stdout
    assert len(fields_marked(json.loads(printed)["messages"])) == 2


@pytest.mark.parametrize("model", [CLAUDE, GPT])
@pytest.mark.parametrize(
    "options", [{}, {"note": NOTE}, {"rule": RULE}, {"note": NOTE, "rule": RULE, "processing": "semi"}], ids=str
)
def test_between_folds_all_that_is_marked_is_sent_again(tmp_path, model, options):
    session, last, last_fold, compared = Session(tmp_path, budget=4096), [], None, 0
    for request in turns(story(90), start=60, **options):
        sent = session.send(request | {"model": model})
        if session.last.prompt.folded_at == last_fold and compared:
            assert blocks(sent)[: len(last[-1])] == last[-1] and len(blocks(sent)) - len(last[-1]) < 12
        compared += 1 if last else 0
        last, last_fold = marked_prefixes(sent), session.last.prompt.folded_at
        assert model == CLAUDE or all(prefix[-1][0] != "assistant" for prefix in last)
    assert session.last.prompt.folded


@pytest.mark.parametrize("model", [CLAUDE, GPT])
def test_a_fold_that_adds_scenes_keeps_the_earlier_ones_cached(tmp_path, model):
    prompt = Compactor(cache=tmp_path, budget=4096, chat_model=model).compact([system(CARD), *story(120)])
    earlier = replace(prompt, memory=replace(prompt.memory, scenes=prompt.memory.scenes[:-1], now="At the mill."))
    marked = marked_prefixes(earlier.messages)[-2]
    assert len(marked) > 1 and blocks(prompt.messages)[: len(marked)] == marked
    assert model == CLAUDE or marked in marked_prefixes(prompt.messages)  # Only Claude looks back from a mark.


def test_a_prefill_is_not_marked(tmp_path):
    prefill = {"role": "assistant", "content": "*Orrin"}
    sent = Session(tmp_path).send(request_for([*story(60), prefill]) | {"model": CLAUDE})
    assert sent[-1] == prefill and fields_marked(sent[-2:-1])


def test_a_clients_own_marks_are_left_alone(tmp_path):
    own = {"type": "text", "text": CARD, "cache_control": {"type": "ephemeral", "ttl": "1h"}}
    sent = Session(tmp_path).send({"model": CLAUDE, "messages": [system([own]), *story(60)]})
    assert sent[0]["content"][0] == own and len(fields_marked(sent)) == 1
    request = request_for(story(60)) | {"model": CLAUDE, "cache_control": {"type": "ephemeral"}}
    assert not fields_marked(Session(tmp_path).send(request))


def test_recall_reads_the_same_whether_or_not_the_client_marks_its_message(tmp_path):
    history, question = story(121), "Do you remember what you told me about mark6x?"
    marked = [{"type": "text", "text": question, "cache_control": {"type": "ephemeral"}}]
    session = Session(tmp_path)
    first = session.send(request_for([*history, {"role": "user", "content": marked}]))
    assert session.last.prompt.recall
    assert blocks(session.send(request_for([*history, {"role": "user", "content": question}]))) == blocks(first)
