"""Which lines the offline summariser keeps, and how they read."""

import json
import os
import re
import subprocess
import sys
from contextlib import suppress

import pytest
from helpers import CARAVAN, ESCORT, run, story_rows, write_chat

from chatcompact import Compactor, read_chat
from chatcompact.memory.chapters import Chapter, Passage
from chatcompact.memory.lines import quote, render, tidied
from chatcompact.memory.notes import Note, Scene
from chatcompact.memory.selecting import KEPT_WEIGHT, WRITTEN_WEIGHT, select
from chatcompact.summarizers.offline import take_notes
from chatcompact.text.languages import language_of
from chatcompact.text.sentences import Sentence, sentences
from chatcompact.text.words import terms
from chatcompact.tokens import rough_tokens


def scene_of(*texts, role="assistant"):
    passages = tuple(Passage("Orrin", role, text) for text in texts)
    return take_notes(Chapter(0, len(texts), "", passages), ())


def letters(text):
    return re.sub(r"\W", "", text.lower())


def in_a_terminal(*arguments):
    screen, terminal = pytest.importorskip("pty").openpty()
    command = [sys.executable, "-m", "chatcompact", *arguments]
    environment = os.environ | {"TERM": "xterm", "COLUMNS": "120"}
    shown = b""
    with subprocess.Popen(command, stdout=terminal, stderr=subprocess.DEVNULL, env=environment):
        os.close(terminal)
        with suppress(OSError):  # Linux ends a terminal's output with an error.
            while more := os.read(screen, 4096):
                shown += more
    os.close(screen)
    return shown.decode()


def kept(weights, allowance_tokens):
    """What is left of some quoted lines, each in a scene of its own."""
    notes = [Note(text, weight, "", number) for number, (text, weight) in enumerate(weights.items())]
    scenes = [Scene(note.message, note.message + 1, (), (note,)) for note in notes]
    chosen = select(scenes, allowance_tokens, rough_tokens)
    return [note.text for scene in chosen for note in scene.notes]


def test_terms_are_stems_and_pairs_of_characters():
    assert terms("She paid the ferrymen, 付给了船夫") == {"pay", "ferrymen", "付给", "船夫"}


@pytest.mark.parametrize(
    ("prose", "one", "other"),
    [
        ("El barquero cobra una moneda por los caballos, pero está cansado.", "cantaban", "cantar"),
        ("Ich habe das Boot nicht gesehen, und sie ist mit ihm fort.", "Häuser", "Haus"),
        ("Je ne sais pas si elle est dans les bois.", "chevaux", "cheval"),
        ("Minä en tiedä, mutta hän sanoi että sinä tulet.", "talossa", "talosta"),
        ("Паромщик взял три монеты.", "монеты", "монетами"),
        ("The ferryman said that you have the boat.", "ferries", "ferry"),
    ],
)
def test_words_are_stemmed_in_their_own_language(prose, one, other):
    language = language_of(prose)
    assert terms(one, language) == terms(other, language)


def test_only_known_speech_and_first_person_narration_carry_a_name():
    said = [
        Sentence("Well, the toll is nine marks,", True, 0, "Petra"),
        Sentence("Pay it.", True, 0, "Petra"),
        Sentence("Petra bars the gate.", False, 0, "Petra"),
        Sentence("We leave at dawn.", True, 1, ""),
        Sentence("I do not.", True, 2, ""),
        Sentence("I pay her", False, 3, "Orrin"),
        Sentence("船是我的", True, 4, "苏禾"),
    ]
    assert render(quote(sentence, 0, 7) for sentence in said).split("\n") == [
        'Petra: "The toll is nine marks. Pay it."',
        "*Petra bars the gate.*",
        '"We leave at dawn."',
        '"I do not."',
        "Orrin: *I pay her.*",
        "苏禾: “船是我的。”",
    ]


@pytest.mark.parametrize("text", ["Well no, he paid.", "Now never, ever whistle.", "We sold it, and I'm not glad."])
def test_a_sentence_is_never_cut(text):
    assert tidied(text) == text


def test_a_line_brings_along_the_one_that_it_points_back_to():
    scene = scene_of('"That is Madam Orsolo. She pays ninety marks for a map."')
    assert [note.text for note in scene.notes] == ['"That is Madam Orsolo. She pays ninety marks for a map."']


def test_a_line_whose_she_is_missing_is_not_run_into_the_one_before():
    scene = scene_of('"Sarenrae is a goddess."\n\n"She sailed on the Howl for four months."')
    assert scene.notes[1].text == '"…She sailed on the Howl for four months."'


def test_what_had_no_quotation_marks_gets_none():
    assert (
        render(scene_of("I pay the ferryman nine marks.", role="user").notes) == "Orrin: I pay the ferryman nine marks."
    )


def test_a_script_line_that_quotes_somebody_is_one_speech():
    found = sentences('Matt: "She goes, "Sure, it fits" and takes it."\nMatt: ""That was not the deal!""')
    assert [each.text for each in found] == ['She goes, "Sure, it fits" and takes it.', "That was not the deal!"]


def test_in_little_room_a_scene_full_of_passing_names_gives_way():
    def scene(number, texts, weight):
        return Scene(number, number + 1, (), tuple(Note(text, weight, "", number) for text in texts))

    story = [scene(n, [f"Rain spoiled {n}{each} sacks of barley." for each in range(9)], 0) for n in range(9)]
    films = [f"My cousin adores Film{letter} above everything." for letter in "abcdefghijkl"]
    chosen = select([*story, scene(9, films, 5)], 12, rough_tokens)
    assert [note.text[:4] for each in chosen for note in each.notes] == ["Rain"]


def test_a_lasting_change_outweighs_a_like_remark():
    remark, change = scene_of('"Every day the mule is Sheriff."', '"From now on the ox is Bailiff."').notes
    assert change.weight > remark.weight + 1.5


def test_dice_and_adverts_give_way_to_the_story():
    scene = scene_of(
        "I rolled 17 plus 4, so that is 21 damage.",
        "Subscribe to our Patreon for 3 dollars to enter the giveaway.",
        "The paladin was taken to the fortress below the mines.",
    )
    assert "paladin" in max(scene.notes, key=lambda note: note.weight).text


def test_a_figure_that_is_kept_brings_in_the_one_that_replaces_it():
    old, new = '"Your wages are twelve crowns a week."', '"Your wages go up to eighteen crowns a week."'
    other = '"The signal tower at the pass burned down."'
    assert kept({old: 2, other: 0, new: -3}, 23) == [old, new]
    assert kept({other: 0, new: -3}, 12) == [other]


def test_what_is_said_twice_is_kept_once():
    told, other = '"The miller hid the silver bell under the weir."', '"A heron nests on the chapel roof."'
    assert kept({told: 3, told.replace("The", "Yes, the"): 2, other: 0}, 27) == [told, other]


def test_in_little_room_a_name_that_recurs_outlasts_one_that_does_not():
    lines = {f'"The road {number} leads past Emberly again."': -9 for number in range(40)}
    lines |= {'"A cousin once lived near Pinfold."': 0, '"A lantern once shone near Emberly."': 0}
    assert kept(lines, 10) == ['"A lantern once shone near Emberly."']


def test_speech_gives_way_if_nothing_tells_who_its_you_is():
    idle = Note('"You have been able to steer barges through locks by night for three years."', 1.5, "", 0)
    fact = Note('"The lower ferry landing stays shut from first frost until spring thaw."', 1, "Petra", 1)
    assert select([Scene(0, 2, ("chapter",), (idle, fact))], 22, rough_tokens)[0].notes == (fact,)


def test_what_the_user_wrote_is_kept_first():
    notes = (Note("The miller hid nine bells under the weir.", WRITTEN_WEIGHT), Note("No.", KEPT_WEIGHT))
    assert select([Scene(0, 1, (), notes)], 10, rough_tokens)[0].notes == notes[1:]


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
    chat = read_chat(path)
    for scene in Compactor().compact(chat).memory.scenes:
        assert [note.message for note in scene.notes] == sorted(note.message for note in scene.notes)
        for note in scene.notes:
            for sentence in re.split("[.!?。！？]", note.text):
                assert letters(sentence) in letters(
                    re.sub(r"\*[^*]*\*", "", chat[note.message].text) + chat[note.message].text
                ), note


def test_another_language_is_summarised(tmp_path):
    rows = [
        {"name": "Ирина", "mes": f"Да. Ну да. Паромщик взял {n} монет за переправу у мельницы."} for n in range(300)
    ]
    summary = Compactor(budget=512).summarize(read_chat(write_chat(tmp_path / "chat.jsonl", rows)))
    assert "Ирина: Паромщик взял" in summary.text


def test_a_very_long_chat_keeps_its_beginning(tmp_path):
    rows = [row | {"mes": row["mes"].rpartition(" The sign")[0]} for row in story_rows(3000, sentences=4)]
    chat = read_chat(write_chat(tmp_path / "chat.jsonl", rows))
    parts = Compactor().summarize(chat).parts
    lines = [part.text.count("\n") + 1 for part in parts]
    assert parts[1].first < 600
    assert lines[0] >= max(lines) / 3
    assert parts[-1].last == 2999


@pytest.mark.parametrize(
    ("path", "cast", "conflict"),
    [
        (CARAVAN, "Cast: Teshka, Ansel (you), ", "the Orsolo charter lapses"),
        (ESCORT, "人物：樊照秋、宋简（你）、", "须赔九百两"),
    ],
)
def test_a_brief_gives_the_cast_and_the_conflict_on_one_page(path, cast, conflict):
    brief = Compactor().summarize(read_chat(path), brief=True).text
    assert brief.startswith(cast)
    assert conflict in brief
    assert len(brief.encode()) < 3600


def test_a_summary_gives_the_cast_the_scenes_and_where_things_stand():
    cast, *scenes, now = Compactor().summarize(read_chat(CARAVAN)).text.split("\n\n")
    assert '\n"Lucan Pell. I keep the tallies."' in cast
    assert all(re.match(r"#\d+-\d+", scene) for scene in scenes)
    assert now.startswith("Now: ")


def test_a_terminal_gets_a_summary_wrapped_and_a_pipe_gets_it_plain():
    piped = run("summarize", CARAVAN, "--brief").stdout
    assert "\x1b" not in piped
    assert max(map(len, piped.split("\n"))) > 100
    shown = in_a_terminal("summarize", CARAVAN, "--brief")
    assert "\x1b[1mHow it began:" in shown
    plain = re.sub(r"\x1b\[[\d;]*m", "", shown)
    assert max(map(len, plain.splitlines())) <= 100
    assert letters(plain) == letters(piped)


@pytest.mark.parametrize("path", [CARAVAN, ESCORT])
def test_the_cost_that_is_quoted_for_a_retelling_is_what_a_dry_run_finds(tmp_path, path):
    rows = [{"name": each.speaker, "mes": f"{each.text} {n}"} for n in range(8) for each in read_chat(path)]
    chat = write_chat(tmp_path / "chat.jsonl", rows)
    quoted = re.search(r"--model (\S+) writes a real retelling for about \$([\d.]+)", run("summarize", chat).stderr)
    found = json.loads(run("summarize", chat, "--model", quoted[1], "--dry-run", "--json").stdout)["cost_usd"]
    assert 0.4 < float(quoted[2]) / found < 1.6  # Prices differ by the hour.
