"""Speech stands under a name only on evidence, and the cast is who the story says it is."""

import pytest
from helpers import CARAVAN, ESCORT, write_chat

from chatcompact import Compactor, read_chat
from chatcompact.memory.chapters import Chapters, Passage
from chatcompact.text.cast import Cast
from chatcompact.text.markup import story_of
from chatcompact.text.sentences import sentences
from chatcompact.text.voices import with_speakers


def story(*messages):
    """Wren and 林舟 are the player."""
    chapters = Chapters()
    for author, text in messages:
        chapters.append(Passage(author, "user" if author in ("Wren", "林舟", "User") else "assistant", text))
    return chapters


def sample(path):
    chapters = Chapters()
    for message in read_chat(path):
        chapters.append(Passage(message.speaker, message.role, story_of(message.text).text))
    return chapters


def last_sentences(*messages):
    return Cast(story(*messages)).sentences(len(messages) - 1)


def said(*messages):
    return [(each.speaker, each.text) for each in last_sentences(*messages) if each.spoken]


def speakers(*messages):
    return [speaker for speaker, _ in said(*messages)]


def people(*messages):
    return Cast(story(*messages)).people(len(messages))


@pytest.mark.parametrize(
    ("text", "speech"),
    [
        ("*I nod* Fine. Mr. Pell pays.", ["Fine.", "Mr. Pell pays."]),
        ("*Not* Petra.", ["Not Petra."]),
        ("I did *not* take it.", ["I did not take it."]),
        ("I will *never in a thousand years* go.", ["I will never in a thousand years go."]),
        ('I read "Dune" twice.', ['I read "Dune" twice.']),
        ('We call it "the beast."', ['We call it "the beast."']),
        ("'Tis the boys' boat, isn't it?", ["'Tis the boys' boat, isn't it?"]),
        ('"I would not," *he says,* "go there."', ["I would not, go there."]),
        ('"It began in May.\n"It ended in June."', ["It began in May.", "It ended in June."]),
        ("「青鱼号」是我的。", ["「青鱼号」是我的。"]),
        ("他说：“这条「青鱼号」是我的。”", ["这条「青鱼号」是我的。"]),
    ],
)
def test_speech_is_told_from_narration_emphasis_and_titles(text, speech):
    assert [each.text for each in sentences(text) if each.spoken] == speech


@pytest.mark.parametrize(
    "speech",
    [
        '"It\'s mine," says Petra.',
        "“It's mine,” Petra says.",
        "‘It’s mine,’ says Petra.",
        "'It's mine,' says Petra.",
        "«It's mine,» says Petra.",
        "«It's mine», says Petra.",
        "„It's mine,“ says Petra.",
        '"It\'s mine" says Petra.',
        "— It's mine, — says Petra.",
        "—It's mine —says Petra.",
        "—It's mine, said Petra.",
        'Petra: "It\'s mine."',
        '**Petra:** "It\'s mine."',
    ],
)
def test_every_style_of_quotation_is_read(speech):
    ((speaker, text),) = said(("Odo", f"Petra frowns at Odo.\n{speech}"))
    assert (speaker, text.replace("’", "'").rstrip(",.")) == ("Petra", "It's mine")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('Petra frowns. "Mine."', ["Petra"]),
        ('"Mine." Petra frowns at Mr. Gault.', ["Petra"]),
        ('Mrs. Hale nods to Mr. Gault.\n"Mine," he says.\n"Mine," she says.', ["Mr. Gault", "Mrs. Hale"]),
        ('Petra nods at you.\n"Mine."\nYou ask why.\n"I paid."', ["Petra", "Petra"]),
        ('A tall man gets up.\n"Sit," he says.\nHe bows. "Corwin Gault."', ["Corwin Gault", "Corwin Gault"]),
        ('"I\'m Petra."', ["Petra"]),
        ('"Breathe in," the doctor says.', ["The doctor"]),
        ('Captain Gault frowns.\n"Row," says the captain.', ["Captain Gault"]),
        ('"Wait," you say.', ["Wren"]),
        ('"Mine," says Min-jun.\n"Mine," says Miss van Dorn.', ["Min-jun", "Miss van Dorn"]),
        ('"Mine," says Captain St. Clair.\n"Noted," says ORACLE.', ["Captain St. Clair", "ORACLE"]),
        ('"Mine," the Inquisitor says.', ["The Inquisitor"]),
        (
            '"Yours," says Petra.\nMr. Gault puts down his pen and looks at you for a long time.\n"No."',
            ["Petra", "Mr. Gault"],
        ),
        ('"Yours," says Petra.\n"No," says Odo.\n"Take it."', ["Petra", "Odo", "Petra"]),
        ("“不卖。”Linda笑道。", ["Linda"]),
        ("赵掌柜摇头：“不卖。”\n“那我走了。”孙大娘转身。\n“慢着。”他忙道。", ["赵掌柜", "孙大娘", "赵掌柜"]),
        ("门口站着个汉子。\n“我叫周铁山。”他抱了抱拳。", ["周铁山"]),
    ],
)
def test_evidence_names_a_speaker(text, expected):
    assert speakers(("Wren", "I go in."), ("Narrator", text)) == expected


@pytest.mark.parametrize(
    "text",
    [
        'The door creaks.\n"Mine."',
        'Petra frowns.\n"Mine," says a voice.',
        'Petra frowns.\n"Mine," says the parrot.',
        'Mr. Gault frowns.\n"Mine," she says.',
        'Mr. Gault frowns. A thin man comes in.\n"Mine," he says.',
        'Mr. Gault sits. Mr. Hale stands behind him.\n"Mine," he says.',
        '"Yours," says Petra.\n"Mine."',
        '"Yours," says Petra.\nMr. Gault coughs.\n"Mine."',
        'Mr. Gault frowns.\n"Yours," says Petra.\n"No," says Odo.\n"Mine."',
        '"Lady Hale is away," says Odo.\nThe old lady sniffs. "Mine."',
        '"Yours," says Mr. Gault. The elf nods.\n"Mine," he says.',
        '"Yours," says Mr. Gault.\nHer eyes find Mr. Gault. "Mine."',
        'Mr. Gault is dead.\n"Mr. Gault?" says Petra.\n"Mine."',
        '"Yours," says Mr. Gault.\nMrs. Hale has come up beside you and is looking at him with narrow eyes.\n"Mine."',
        '"Yours," says Mr. Gault.\nThe Magpie came last, without a hat!\n"Mine," he says.',
        '"Jun-seo, show them," says Mr. Gault. Jun-seo flicks a switch!\n"Mine," he says.',
        "赵掌柜道：“不卖。”\n孙大娘不知什么时候走了过来，眯着眼睛看着他。\n“别吵。”",
        "“周铁山！”老人霍然起身。",
        "赵掌柜道：“不卖。”\n孙大娘道：“卖吧。”\n“别吵。”雪团张开双臂。",
        "孙大娘道：“来了。”\n柳眉扶着丫鬟进门。\n“坐。”她笑道。",
    ],
)
@pytest.mark.parametrize("card", ["Narrator", "The Salt Road", "Anna & Bella", "说书人", "Character"])
def test_without_evidence_nobody_is_named(card, text):
    assert said(("Wren", "I go in."), (card, text))[-1][0] == ""


@pytest.mark.parametrize(
    "text",
    [
        'Mira\'s brother grabs her arm. "We are leaving."',
        '"No," Mira\'s mother says.',
        '*Her mother walks in.* "Dinner!"',
        'My brother Tomas leans in the doorway. "Who is this?"',
        'Tomas leans in the doorway. "Who is this?"',
        '*The sign reads:* "No entry."',
        '"Go home, Mira." Mira flinches.',
        'Mira opens her mouth, but Mr. Gault is faster. "Not a word."',
        'The landlady opens up. It takes Mira five minutes.\n"No visitors," she says.',
        'Wren sits down. "Tea," she says.',
        'Mira opens her mouth, but Mr. Gault is faster.\n"Not a word."',
    ],
)
def test_a_card_is_not_given_what_another_may_have_said(text):
    opening = ("Mira", 'Mira shakes her head. "Hm."'), ("Wren", "I go in.")
    assert speakers(*opening, ("Mira", text))[-1] != "Mira"


@pytest.mark.parametrize(
    "text",
    ["苏禾的妹妹探出头：“吃饭了。”", "信上写着：“速归。”", "陆沉推开门。“走吧。”", "健太は靴を脱いだ。「疲れたよ。」"],
)
def test_nor_is_a_card_in_an_unspaced_script(text):
    assert speakers(("苏禾", "苏禾笑道：“来了。”"), ("林舟", "我进门。"), ("苏禾", text)) == [""]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("*smiles and waves* Hey! *hands it over*", ["Mira"]),
        ("*She pouts.* I wanted more time.", ["Mira"]),
        ("（歪头看着你）回来啦？", ["Mira"]),
        ('I set the cup down. "You came back."', ["Mira"]),
        ('Before Mr. Gault can answer, Mira cuts in. "He is with me."', ["Mira"]),
        ('"Ready, Mr. Gault?" Mira asks.\n"Nearly."', ["Mira", "Mr. Gault"]),
        ('"One," I say.\n"Two," I say.\n"Three," I say.\nThe rain stops.\n"Four."\n"Five."', ["Mira"] * 5),
    ],
)
def test_a_cards_own_speech_keeps_its_name_in_any_style(text, expected):
    assert speakers(("Wren", "I go in."), ("Mira", text)) == expected


def test_a_player_is_not_given_the_lines_that_they_write_for_others():
    assert speakers(("Wren", 'The guard laughs. "Or what?"\nI shrug. "Later."')) == ["", "Wren"]


def test_in_a_group_each_card_speaks_for_itself_unless_it_quotes_another():
    opening = ("Wren", "Well?"), ("Ava", 'Ava waves. "Hi."')
    assert speakers(*opening, ("Ben", '"She lies."\nAva scoffs. "I do not."')) == ["Ben", "Ava"]


def test_titles_and_words_run_into_a_name_are_not_cast():
    chat = [("Mel", "We met."), *[("Wren", "And?")] * 10, ("Wren", '"Go," says the Captain. Totally Mel, I agree.')]
    assert {person[:2] for person in people(*chat)} == {("Mel", ()), ("Wren", ())}


@pytest.mark.parametrize(
    "text",
    [
        "Fully agreed! Duty calls, though.",
        '"Sit," says the Inquisitor. The Inquisitor frowns.',
        "“好。”司南矜持地说。",
        "“他们一向在下江走动，眼看就是梅雨天。”",
        "“来了。”小姑娘笑道。\n“坐。”小姑娘笑道。",
    ],
)
def test_ordinary_words_and_bare_titles_are_not_cast(text):
    assert [person.name for person in people(("Wren", "I go in."), ("Narrator", text))] == ["Wren"]


def test_a_name_is_not_cut_short_at_what_looks_like_a_title():
    assert [person.name for person in people(("Narrator", "“坐。”陈伯安笑道。\n陈伯安点了点头。"))] == ["陈伯安"]


@pytest.mark.parametrize(
    ("card", "opening", "reply"),
    [
        ("Lord Hale", '"Tea, sir," says Odo.', '*He bows.* "No."'),
        ("陆沉舟", "*陆沉舟翻着账本。*\n*他头也不抬。*\n“坐。”赵掌柜笑道。", "*他合上账本。*“不卖。”"),
    ],
)
def test_a_card_with_a_persons_name_is_somebody_though_others_speak_first(card, opening, reply):
    assert speakers((card, opening), ("Wren", "I go in."), (card, reply)) == [card]


def test_a_reply_does_not_open_with_the_card_when_the_player_turned_to_another():
    opening = ("Mira", 'Mira shakes her head. "Hm."\n"Hm," says Mr. Gault.')
    assert speakers(opening, ("Wren", "I sit down."), ("Mira", '"No."')) == ["Mira"]
    assert speakers(opening, ("Wren", "Is it yours, Mr. Gault?"), ("Mira", '"No."')) == [""]


def test_a_card_that_tells_of_others_is_a_narrator_whatever_its_name():
    opening = ("Eldoria", '"Halt," says Petra.'), ("Wren", "I halt.")
    assert speakers(*opening, ("Eldoria", '"Go on, then."')) == [""]
    assert [(each.spoken, each.speaker) for each in last_sentences(*opening, ("Eldoria", "Rain falls."))] == [
        (False, "")
    ]
    assert "Eldoria" not in [person.name for person in people(*opening)]


def test_a_card_that_is_somebody_speaks_unless_another_does():
    opening = ("Orrin", '"Halt," says Petra. Orrin shrugs.'), ("Wren", "I halt.")
    assert speakers(*opening, ("Orrin", '"Go on."\n"Not yet," says Petra.\n"Oh, let her."')) == [
        "Orrin",
        "Petra",
        "Orrin",
    ]


def test_narration_has_a_speaker_only_in_the_first_person():
    found = last_sentences(("Orrin", '*I lift the lamp.* "Look." *The river is high.* *Petra frowns.*'))
    assert [each.speaker for each in found] == ["Orrin", "Orrin", "", ""]


def test_plain_chat_is_its_authors_but_for_what_it_quotes():
    chat = [("Wren", "How was it?"), ("Mel", "Long."), ("Wren", "And?"), ("Mel", "Wet."), ("Wren", "And?")]
    assert speakers(*chat, ("Mel", "We saw Petra. She sold the boat.")) == ["Mel", "Mel"]
    assert speakers(*chat, ("Mel", 'I asked. "It is sold," says Petra.')) == ["Petra"]
    assert speakers(("Wren", '"It is mine," she says.')) == ["Wren"]


def test_text_messages_are_not_given_to_the_card():
    assert said(("Odo", "Petra: bring 40 crowns\nTobin: the key is lost")) == [
        ("", "Petra: bring 40 crowns"),
        ("", "Tobin: the key is lost"),
    ]


def test_where_there_are_no_names_nobody_is_called_character():
    chat = ("User", "What is the toll?"), ("Assistant", "It is nine marks.")
    assert (said(*chat), people(*chat)) == ([("", "It is nine marks.")], [])


@pytest.mark.parametrize(
    ("card", "reply", "speaker"),
    [
        ("苏禾", "苏禾说：“渡船要十二文钱，三月初四开船。”", "苏禾"),
        ("苏禾", "她笑道：“渡船要十二文钱，三月初四开船。”", "苏禾"),
        ("苏禾", "赵掌柜走了过来。赵掌柜咳了一声，『这条船是我的，我花了四十两银子。』", "赵掌柜"),
        ("苏禾", "赵掌柜走了过来。赵掌柜咳了一声，「这条船是我的，我花了四十两银子」", "赵掌柜"),
        ("苏禾", "赵掌柜走了过来。赵掌柜咳了一声，“这条「青鱼号」是我的，我花了四十两银子。”", "赵掌柜"),
        ("Odo", "Petra frowns at Odo. ‘The boat is mine, and I paid 40 crowns for it,’ says Petra.", "Petra"),
        ("Odo", "Petra frowns at Odo. «The boat is mine, and I paid 40 crowns for it,» says Petra.", "Petra"),
        ("Odo", '<speaker="Odo">"Hm."</speaker>\n<speaker="Petra">"I owe Tobin 40 crowns."</speaker>', "Petra"),
    ],
)
def test_a_summary_gives_speech_to_its_speaker(tmp_path, card, reply, speaker):
    rows = [{"name": "林舟", "is_user": True, "mes": "我问：“过河要多少钱？”"}, {"name": card, "mes": reply}]
    summary = Compactor().summarize(read_chat(write_chat(tmp_path / "chat.jsonl", rows)))
    (line,) = [line for line in summary.text.split("\n") if any(fact in line for fact in ("十二", "四十", "40"))]
    assert line.startswith(f"{speaker}: ")
    assert {person.name for person in summary.cast} <= {"林舟", card, speaker}


def test_one_persons_names_are_joined_and_a_familys_are_not():
    found = people(
        ("Narrator", 'A man bows. "Corwin Gault, the steward."\nGault frowns.\n"Come in," says Mr. Gault.'),
        *[("Wren", "I wait.")] * 10,
        ("Narrator", '"Tea?" says Mrs. Gault.\n"Please," says Tom Gault.'),
    )
    corwin = next(person for person in found if person.name == "Corwin Gault")
    assert set(corwin.other_names) == {"Gault", "Mr. Gault", "the steward"}
    assert (corwin.introduction, corwin.first_message) == ('"Corwin Gault, the steward."', 0)
    assert {person.name for person in found} == {"Wren", "Corwin Gault", "Mrs. Gault", "Tom Gault"}


@pytest.mark.parametrize(
    ("path", "leads", "others", "places"),
    [
        (CARAVAN, {"Teshka", "Ansel"}, {"Lucan Pell", "Captain Rusk", "Madam Orsolo"}, {"Issel", "Blanch"}),
        (ESCORT, {"樊照秋", "宋简"}, {"贺万川", "邵长庚", "田小乙", "屠四娘"}, {"岚州", "镖局"}),
    ],
)
def test_the_cast_is_people_with_the_leads_first(path, leads, others, places):
    chapters = sample(path)
    names = [person.name for person in Cast(chapters).people(len(chapters.passages))]
    assert set(names[:2]) == leads
    assert others <= set(names)
    assert places.isdisjoint(names)


@pytest.mark.parametrize("path", [CARAVAN, ESCORT])
def test_the_cast_never_depends_on_a_later_or_a_replaced_message(path):
    whole, other = sample(path), sample(ESCORT if path == CARAVAN else CARAVAN)
    ahead = Cast(whole)
    ahead.people(len(whole.passages))
    grown = Chapters()
    following = Cast(grown)
    for length, passage in enumerate(whole.passages[:70], 1):
        for detour in (*other.passages[length : length + 2], *whole.passages[length + 40 : length + 42]):
            grown.append(detour)
        following.people(len(grown.passages))
        grown.rewind(length - 1)
        following.rewind(length - 1)
        grown.append(passage)
        chapter = grown.between(0, length)[-1]
        assert following.people(length) == ahead.people(length)
        assert following.around(chapter) == ahead.around(chapter)
        assert following.context(chapter) == ahead.context(chapter)


def test_deleting_an_early_message_leaves_most_contexts_alone():
    def contexts(chapters):
        cast = Cast(chapters)
        return {chapter.id: cast.context(chapter) for chapter in chapters.between(0, len(chapters.passages))}

    whole, edited = sample(CARAVAN), Chapters()
    for passage in whole.passages[:1] + whole.passages[3:]:
        edited.append(passage)
    before, after = contexts(whole), contexts(edited)
    assert sum(after.get(name) == context for name, context in before.items()) > 0.7 * len(before)


@pytest.mark.parametrize("path", [CARAVAN, ESCORT])
def test_speakers_are_given_to_the_same_sentences_one_for_one(path):
    chapters = sample(path)
    cast = Cast(chapters)
    for chapter in chapters.between(0, len(chapters.passages)):
        for passage, found in zip(
            chapter.passages, with_speakers(chapter.passages, cast.context(chapter)), strict=True
        ):
            assert [each.text for each in found] == [each.text for each in sentences(passage.text)]


@pytest.mark.parametrize(
    "unit", ['"a," ', "‘a ", "'a ", "「", "— a, ", '"Go." Petra nods. ', "Aa ", "“走。”王五说。", "the "]
)
def test_a_huge_message_of_one_thing_is_read_in_linear_time(unit):
    """In quadratic time this would not finish."""
    found = last_sentences(("Orrin", f'"Start."\n{unit * (60_000 // len(unit))}\n"End," says Mr. Gault.'))
    assert (found[0].text, found[-2].text) == ("Start.", "End,")
