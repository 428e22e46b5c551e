"""The embedded summariser, and the reading of prose that it rests on."""

import re

import pytest
from helpers import CARAVAN, ESCORT, story_rows, write_chat

from chatcompact import Compactor, read_chat
from chatcompact.text.trimming import trimmed
from chatcompact.text.voices import Voices
from chatcompact.text.words import terms


def said(text, author="Orrin"):
    return [(each.speaker, each.text) for each in Voices([(author, text)]).sentences_of(0) if each.spoken]


def test_terms_are_stems_and_pairs_of_characters():
    assert terms("She paid the ferrymen, 付给了船夫") == {"pay", "ferrymen", "付给", "船夫"}


@pytest.mark.parametrize(
    ("text", "speech"),
    [
        ("*I nod* Fine. Mr. Pell pays.", [("Orrin", "Fine."), ("Orrin", "Mr. Pell pays.")]),
        ("*Not* Petra.", [("Orrin", "Not Petra.")]),
        ("I did *not* take it.", [("Orrin", "I did not take it.")]),
        ("I will *never in a thousand years* go.", [("Orrin", "I will never in a thousand years go.")]),
        ('I read "Dune" twice.', [("Orrin", 'I read "Dune" twice.')]),
        ('"I would not," *he says,* "go there."', [("Orrin", "I would not, go there.")]),
        ('"The boat is mine," *says Petra.*', [("Petra", "The boat is mine,")]),
        ('*Orrin lifts his lamp at Petra.*\n*Petra frowns.*\n"Mine," *she says.*', [("Petra", "Mine,")]),
        ('*Orrin lifts his lamp.*\n"Mine," *she says.*', [("Someone", "Mine,")]),
        ('Matt: "Roll."\nLiam: "Six."', [("Matt", "Roll."), ("Liam", "Six.")]),
        ("“船是我的。”*王大夫摇头。*王大夫走了。", [("王大夫", "船是我的。")]),
    ],
)
def test_speech_is_found_and_given_to_its_speaker(text, speech):
    assert said(text) == speech


@pytest.mark.parametrize(
    ("text", "note"),
    [
        ("Well, Ansel, the toll is nine marks, like a bad joke.", "Ansel, the toll is nine marks."),
        ("We sold the mill, and it was so great!", "We sold the mill."),
        ("We sold the mill, and I'm not glad.", "We sold the mill, and I'm not glad."),
        ("Well no, he paid.", "Well no, he paid."),
        ("Now never, ever whistle.", "Now never, ever whistle."),
        ("要是他来，你就点头", "要是他来，你就点头。"),
    ],
)
def test_trimming_never_drops_a_denial(text, note):
    assert trimmed(text) == note


@pytest.mark.parametrize(
    ("fact", "filler"),
    [
        ('"I owe the ferryman nineteen coppers."', "*She smiles softly and glances at the drifting clouds {}.*"),
        ("“我欠船夫十九文钱。”", "*她轻轻笑了笑，抬头望着天边的云{}。*"),
    ],
)
def test_a_fact_outlasts_gesture_and_weather(tmp_path, fact, filler):
    rows = [{"name": "Petra", "mes": "\n".join(filler.format("~" * n) for n in range(8))} for _ in range(60)]
    rows[7]["mes"] += f"\n{fact}\n{filler}"
    summary = Compactor(summary_tokens=120).summarize(read_chat(write_chat(tmp_path / "chat.jsonl", rows)))
    assert fact[1:-1] in summary.text


@pytest.mark.parametrize("path", [CARAVAN, ESCORT])
def test_the_embedded_summariser_invents_nothing_and_keeps_the_order(path):
    def pieces(text):
        return re.findall(r"[\u3400-\u9fff]|[a-z]+", text.lower())

    chat = read_chat(path)
    for part in Compactor().summarize(chat).parts:
        source = iter(pieces(" ".join(message.text for message in chat[part.first : part.last + 1])))
        spoken = " ".join(line.partition(": ")[2] for line in part.text.split("\n"))
        assert [piece for piece in pieces(spoken) if piece not in source] == []


def test_another_language_is_summarised(tmp_path):
    rows = [
        {"name": "Ирина", "mes": f"Да. Ну да. Паромщик взял {n} монет за переправу у мельницы."} for n in range(300)
    ]
    summary = Compactor(budget=512).summarize(read_chat(write_chat(tmp_path / "chat.jsonl", rows)))
    assert "Ирина: Паромщик взял" in summary.text


def test_a_very_long_chat_keeps_its_beginning(tmp_path):
    chat = read_chat(write_chat(tmp_path / "chat.jsonl", story_rows(3000, sentences=4)))
    parts = Compactor().summarize(chat).parts
    assert parts[1].first < 300
    assert parts[-1].last == 2999


@pytest.mark.parametrize("path", [CARAVAN, ESCORT])
def test_a_brief_is_about_two_hundred_words(path):
    brief = Compactor().summarize(read_chat(path), brief=True).text
    assert 700 < len(brief.encode()) < 1500
