"""Recall: the right lines, in the right place, only when called for."""

import json
import os
import re
from itertools import pairwise
from zlib import crc32

import pytest
from fake_model import error, quoted_text, summary
from helpers import CARAVAN, ESCORT, run, story_rows, write_chat

from chatcompact import Chat, ChatCompactError, Compactor, Message, read_chat
from chatcompact.chat import Carried
from chatcompact.memory.chapters import Passage
from chatcompact.memory.notes import CARRIED, Note, Scene
from chatcompact.recall.callbacks import read_callback
from chatcompact.recall.index import Index
from chatcompact.recall.lines import RecalledLine
from chatcompact.recall.postings import Postings
from chatcompact.recall.search import best_messages, message_query
from chatcompact.summarizers import offline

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


@pytest.fixture
def blank_memory(monkeypatch):
    """For a line that stands out so much that even the smallest memory would hold it."""
    take_notes = offline.take_notes
    monkeypatch.setattr(offline, "take_notes", lambda *arguments: take_notes(*arguments)._replace(notes=()))


def forgetful(**options):
    """Its memory has room for next to nothing, so what the prompt knows, recall brought."""
    return Compactor(budget=2048, summary_tokens=64, **options)


def recalled(compactor, chat, text):
    content = compactor.compact(chat, next_message=text).messages[-1]["content"]
    assert content.endswith(text)
    return content.removesuffix(text)


def lines_for(compactor, chat, text):
    return compactor.compact(chat, next_message=text).recall[len(chat)].lines


@pytest.mark.parametrize(
    ("callback", "line"),
    [
        ("What did we owe the ferryman?", "#10 Orrin:.*nineteen emeralds"),
        ("*I count out what we owe the ferryman.*", "#10 Orrin:.*nineteen emeralds"),
        ("*I sit down.* Nice day. Do you remember what my mule answers to?", "#20 Orrin:.*Thistledown"),
        ("那个船夫爱喝什么来着？", "#40 Orrin:.*桂花酒"),
    ],
)
def test_a_callback_brings_back_its_line_with_speaker_and_place(chat_with, callback, line):
    assert re.search(line, recalled(forgetful(), chat_with(), callback))
    assert recalled(forgetful(recall=False), chat_with(), callback) == ""


@pytest.mark.parametrize(
    "text", ["*I nod.*", "ok what next?", "I go to the mill.", "What was the quasar?", "好，走吧。", ""]
)
def test_recall_is_silent_when_it_has_nothing_good(chat_with, text):
    assert recalled(forgetful(), chat_with(), text) == ""


def test_a_turn_that_calls_nothing_back_reads_no_folded_message(chat_with, monkeypatch):
    monkeypatch.setattr(Postings, "holders", lambda *arguments: pytest.fail("the index was built"))
    rows = [*chat_with()[:60], *({"role": role, "content": "ok what next?"} for role in ["assistant", "user"] * 20)]
    assert forgetful(trigger_messages=10).compact(rows).folded > 60


@pytest.mark.parametrize("sample", [CARAVAN, ESCORT])
def test_most_turns_of_a_story_are_left_alone(sample):
    chat = read_chat(sample)
    turns = [number + 1 for number, message in enumerate(chat) if message.role == "user"]
    prompts = zip(turns, Compactor().play(chat, turns), strict=True)
    recalls = [turn - 1 in prompt.recall for turn, prompt in prompts if prompt.folded]
    assert sum(recalls) < len(recalls) / 4


def test_a_clear_answer_comes_with_few_other_lines(chat_with):
    assert 1 <= len(lines_for(forgetful(), chat_with(), "What did the chapel's abbot keep that was tame?")) <= 6


def test_an_allusion_brings_back_what_it_speaks_of(chat_with):
    assert "tame otter" in recalled(forgetful(), chat_with(), "I go and feed the abbot's tame otter.")


@pytest.mark.parametrize("old_is_in_prompt", [False, True])
def test_a_fact_that_changed_comes_with_the_later_line(chat_with, old_is_in_prompt):
    old = "The toll that the ferryman takes at Wendle crossing is nineteen emeralds."
    compactor, chat = forgetful(), chat_with({10: old, 70: "The ferryman's toll is higher now."})
    if old_is_in_prompt:
        chat = [*chat, Message("user", "Tell me."), Message("assistant", old), *chat[-4:]]
    block = recalled(compactor, chat, "What toll did the ferryman take at Wendle crossing?")
    assert re.findall("nineteen|higher", block) == ["nineteen", "higher"][old_is_in_prompt:]


@pytest.mark.parametrize(("when", "first"), [("now", 70), ("at first", 10)])
def test_a_question_about_now_looks_late_and_one_about_the_beginning_early(when, first):
    passages = [Passage("Orrin", "assistant", "The ferryman waits." if n in (10, 70) else "Rain.") for n in range(99)]
    passages.append(Passage("Tamsin", "user", f"Where was the ferryman {when}?"))
    index = Index(passages, None, lambda name, work, volumes: map(work, volumes.values()))
    scores = best_messages(index, message_query(index, read_callback(passages, 99), 99), 10, None)
    assert scores[first] > scores[80 - first]


def test_recall_is_silent_when_the_prompt_has_the_answer(chat_with):
    chat = chat_with({10: "The ferryman of Wendle is owed nineteen emeralds."})
    question, compactor = "What did we owe the ferryman of Wendle?", Compactor(budget=4096)
    assert "nineteen emeralds" in compactor.compact(chat).summary
    assert recalled(compactor, chat, question) == ""


def test_recall_never_repeats_what_the_prompt_holds():
    prompt = Compactor().compact(read_chat(CARAVAN), next_message="What did Lucan say about the salt?")
    held = "\n".join(message["content"] for message in prompt.messages[:-1])
    lines = prompt.recall[max(prompt.tail)].lines
    assert lines
    assert [line for line in lines if line.text[1:-1] in held] == []


def test_a_speaker_is_named_only_on_evidence(tmp_path, blank_memory):
    rows = story_rows(121)
    for row in rows[::2]:
        row |= {"name": "Narrator", "mes": row["mes"] + '\n"Good day," says Petra. "Good day," says Bram.'}
    rows[10]["mes"] += '\n"The ferryman is owed nineteen emeralds," says Petra.'
    rows[20]["mes"] = f'Voices rise in the dark.\n"The abbot snores all night."\n{rows[20]["mes"]}'
    chat = read_chat(write_chat(tmp_path / "chat.jsonl", rows))
    owed = RecalledLine('"The ferryman is owed nineteen emeralds."', "Petra", (10, 10))
    assert owed in lines_for(forgetful(), chat, "What did we owe the ferryman?")
    assert '\n#20 "The abbot snores all night."' in recalled(forgetful(), chat, "What did the abbot do all night?")


@pytest.mark.parametrize(
    ("manner", "sentences", "label"),
    [("{}", 1, "(sent 2026-03-01)"), ("*I pour the tea and sit.* {}", 1, "#30"), ('"{}"', 1, "#30"), ("{}", 12, "#30")],
)
def test_only_plain_talk_is_told_when_messages_were_sent(tmp_path, blank_memory, manner, sentences, label):
    rows = story_rows(301, sentences=sentences)
    rows[30]["mes"] = "I visited the abbot yesterday."
    for row in rows:
        row["mes"] = manner.format(row["mes"])
    chat = read_chat(write_chat(tmp_path / "chat.jsonl", rows))
    block = recalled(forgetful(), chat, "How long ago did you visit the abbot?")
    assert re.search(rf"{re.escape(label)} .*I visited the abbot yesterday", block)
    assert ("2026" in block) == ("2026" in label)


def test_a_models_note_that_memory_lacks_is_recalled(chat_with, model):
    note = "Orrin said that the boatman is owed a fare."
    model.respond = lambda body: f"{summary(body)}\n{note}" if "ferryman" in quoted_text(body) else summary(body)
    compactor, chat = forgetful(model="m", base_url=model.url), chat_with()
    assert note not in compactor.compact(chat).summary
    lines = lines_for(compactor, chat, "What fare did we owe the boatman?")
    ((first, last),) = [line.numbers for line in lines if line.text == note]
    assert first <= 10 <= last


def test_carried_notes_are_recalled_though_nothing_is_folded():
    notes = [Note(row["mes"], 9) for row in story_rows(200, sentences=1)] + [Note(FACTS[10], 0, "Petra")]
    carried = Carried(scenes=(Scene(CARRIED, 0, ("chapter",), tuple(notes)),), story_tokens=50_000)
    chat = Chat((Message("assistant", "Good morning.", "Orrin"),), carried=carried)
    prompt = Compactor(budget=2048).compact(chat, next_message="What did we owe the ferryman?")
    assert not prompt.folded
    assert f"#earlier Petra: {FACTS[10]}" in prompt.messages[-1]["content"]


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


def test_recall_borrows_the_tails_room_and_gives_it_back():
    chat = [{"role": "user" if row["is_user"] else "assistant", "content": row["mes"]} for row in story_rows(200)]
    for message in chat[101::8]:
        message["content"] = "What was it that Petra promised at the chapel?"
    prompts = list(Compactor(budget=4096).play(chat, range(100, 201)))
    assert max(prompt.recall_tokens for prompt in prompts) > 400
    assert max(prompt.tokens for prompt in prompts) <= 4096


@pytest.mark.parametrize(
    ("text", "asks"),
    [
        ("What's the toll now?", True),
        ("渡船现在归谁管？", True),
        ("What now?", False),
        ("I lent Bram a mule at the fair. Where did he take it?", True),
    ],
)
def test_a_question_is_known_by_asking_for_the_latest_or_after_a_lead_in(text, asks):
    assert read_callback([Passage("Tamsin", "user", text)], 0).is_question == asks


@pytest.mark.parametrize(
    ("filler", "fact", "question"),
    [
        ("Und ich weiß nicht, ob das die Straße {} ist.", "Den Fährmännern gehört ein Otter.", "Was hat der Fährmann?"),
        ("Мы долго идём по дороге номер {} и молчим.", "Паромщику принадлежит выдра.", "Какой зверь у паромщика?"),
    ],
)
def test_a_question_in_another_language_finds_another_form_of_its_word(blank_memory, filler, fact, question):
    chat = [{"role": ["assistant", "user"][n % 2], "content": " ".join([filler.format(n)] * 3)} for n in range(121)]
    chat[10]["content"] += f" {fact}"
    assert fact in recalled(forgetful(), chat, question)
