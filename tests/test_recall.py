"""Recall: the right lines, in the right place, only when called for."""

import json
import os
import re
from itertools import pairwise
from zlib import crc32

import pytest
from fake_model import error
from helpers import CARAVAN, run, story_rows, write_chat

from chatcompact import ChatCompactError, Compactor, read_chat

FACTS = {
    10: "The ferryman is owed nineteen emeralds.",
    20: "Your mule answers to Thistledown.",
    30: "The chapel's abbot keeps a tame otter.",
    40: "渡口的船夫最爱喝桂花酒。",
}


@pytest.fixture
def chat_with(tmp_path):
    """A chat with some facts to recall, and some weightier ones that fill a small memory."""

    def make(facts=FACTS):
        rows = story_rows(121)
        rows[4]["mes"] += " My twin sister is named Ysolde Varr. Our father is called Tam Orrery, and is ninety."
        rows[6]["mes"] += " My uncle is known as Red Hob, and is forty. Our dog is named Sir Pounce, and is twelve."
        for number, fact in facts.items():
            rows[number]["mes"] += f" {fact}"
        return read_chat(write_chat(tmp_path / "chat.jsonl", rows))

    return make


def forgetful(**options):
    """Its memory has room for next to nothing, so what the prompt knows, recall brought."""
    return Compactor(budget=2048, summary_tokens=64, **options)


def recalled(compactor, chat, text):
    content = compactor.compact(chat, next_message=text).messages[-1]["content"]
    assert content.endswith(text)
    return content.removesuffix(text)


@pytest.mark.parametrize(
    ("callback", "line"),
    [
        ("What did we owe the ferryman?", "#10 Orrin:.*nineteen emeralds"),
        ("*I count out what we owe the ferryman.*", "#10 Orrin:.*nineteen emeralds"),
        ("*I sit down.* Nice day. Do you remember what my mule answers to?", "#20 Orrin:.*Thistledown"),
        ("When did you tell me about the abbot?", "2026-03-01 Orrin:.*tame otter"),
        ("那个船夫爱喝什么来着？", "#40 Orrin:.*桂花酒"),
    ],
)
def test_a_callback_brings_back_its_line_with_speaker_and_place(chat_with, callback, line):
    assert re.search(line, recalled(forgetful(), chat_with(), callback))
    assert recalled(forgetful(recall=False), chat_with(), callback) == ""


@pytest.mark.parametrize("text", ["*I nod.*", "Let's go!", "What is a quasar?", "好，走吧。", ""])
def test_recall_is_silent_when_it_has_nothing_good(chat_with, text):
    assert recalled(forgetful(), chat_with(), text) == ""


def test_a_later_line_does_not_lose_to_an_earlier_one(chat_with):
    chat = chat_with(
        {10: "The toll that the ferryman takes is nineteen emeralds.", 70: "The ferryman's toll has doubled."}
    )
    block = recalled(forgetful(), chat, "What toll does the ferryman take?")
    assert block.index("nineteen") < block.index("doubled")


def test_recall_never_repeats_what_the_prompt_holds():
    prompt = Compactor().compact(read_chat(CARAVAN), next_message="What did Orsolo agree to pay for the map?")
    *others, last = (message["content"] for message in prompt.messages)
    lines = [line.partition(": ")[2].strip("*]") for line in last.split("\n") if line.startswith("#")]
    assert lines
    assert [line for line in lines if line in "\n".join(others)] == []


def test_question_after_question_is_answered_within_the_allowance(chat_with):
    compactor, messages = forgetful(), list(chat_with())
    for question, answer in (("the ferryman", "emeralds"), ("my mule", "Thistledown"), ("the abbot", "otter")) * 2:
        messages.append({"role": "user", "content": f"Remember what you told me about {question}?"})
        prompt = compactor.compact(messages)
        assert answer in str(prompt.messages)
        assert prompt.recall_tokens <= 0.18 * 2048
        messages.append({"role": "assistant", "content": "Yes."})


def test_recall_stays_where_it_was_sent(chat_with):
    turns = ["What did we owe the ferryman?", "Emeralds.", "*I nod.*", "Good.", "Let's go!"]
    chat = [
        *chat_with(),
        *({"role": "assistant" if n % 2 else "user", "content": text} for n, text in enumerate(turns)),
    ]
    prompts = list(forgetful().play(chat, (122, 124, 126)))
    assert prompts[0].recall_tokens > 0
    assert all(after.messages[: len(before.messages)] == before.messages for before, after in pairwise(prompts))


def test_nothing_is_recalled_from_a_later_message(chat_with):
    compactor, chat = forgetful(), chat_with({100: FACTS[10]})
    assert "emeralds" in recalled(compactor, chat, "What did we owe the ferryman?")
    assert "emeralds" not in recalled(compactor, chat[:91], "What did we owe the ferryman?")


def embeddings(body):
    """A model that knows one thing: a donkey is much like a mule."""

    def vector(text):
        return [float("mule" in text or "donkey" in text), *(crc32(f"{n}{text}".encode()) % 9 / 99 for n in range(7))]

    return {"data": [{"index": index, "embedding": vector(text)} for index, text in enumerate(body["input"])]}


def test_meaning_finds_what_words_cannot_and_is_paid_for_once(chat_with, model, monkeypatch):
    monkeypatch.setenv("CHATCOMPACT_API_KEY", "the summariser's key")
    model.respond, question = embeddings, "Remember what my donkey is called?"
    options = {"embedding_model": "e", "embedding_url": model.url}
    assert "Thistledown" not in recalled(forgetful(), chat_with(), question)
    assert "Thistledown" not in recalled(forgetful(dry_run=True, **options), chat_with(), question)
    assert model.requests == []
    assert "Thistledown" in recalled(forgetful(**options), chat_with(), question)
    asked = len(model.requests)
    assert "Thistledown" in recalled(forgetful(**options), chat_with(), question)
    assert len(model.requests) == asked
    assert {(each.path, each.headers.get("authorization")) for each in model.requests} == {("/v1/embeddings", None)}


@pytest.mark.parametrize("reply", [error(401), {"data": []}, {"data": [{"embedding": "x"}]}, {"ok": 1}])
def test_a_bad_embedding_server_is_a_clear_error(chat_with, model, reply):
    model.respond = lambda body: reply
    with pytest.raises(ChatCompactError, match="embedding"):
        recalled(forgetful(embedding_model="e", embedding_url=model.url), chat_with(), "What did we owe the ferryman?")


@pytest.mark.skipif(
    "CHATCOMPACT_TEST_EMBEDDINGS" not in os.environ, reason="CHATCOMPACT_TEST_EMBEDDINGS names no model"
)
def test_a_local_model_recalls_across_languages(chat_with):
    options = [
        "--budget",
        "2048",
        "--summary-tokens",
        "64",
        "--embedding-model",
        os.environ["CHATCOMPACT_TEST_EMBEDDINGS"],
    ]
    result = run("compact", chat_with().path, "--next", "还记得那头骡子叫什么名字吗？", *options)
    assert "Thistledown" in json.loads(result.stdout)[-1]["content"]
