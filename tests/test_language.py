"""The reading of prose that the embedded summariser rests on."""

import pytest

from chatcompact.text.voices import Voices


def said(text, author="Orrin"):
    return [(each.speaker, each.text) for each in Voices([(author, text)]).sentences_of(0) if each.spoken]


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
