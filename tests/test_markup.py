import pytest
from hypothesis import given
from hypothesis import strategies as st

from chatcompact.text.markup import Story, story_of


@pytest.mark.parametrize(
    ("text", "story", "status"),
    [
        ("<think>Plan.</think>\nShe pays.", "She pays.", ""),
        ("Plan.</think>She pays.", "She pays.", ""),
        ("She pays.<thinking>And then", "She pays.", ""),
        ("<details><summary>Thinking</summary>Plan.</details>She pays.", "She pays.", ""),
        ("<content>She pays.</content><status>Gold: 7</status>", "She pays.", "Gold: 7"),
        ("<story>\nShe pays.\n</story>", "She pays.", ""),
        ("<details><summary>A letter</summary>Come at dusk.</details>", "A letter\nCome at dusk.", ""),
        ('<style>p {color: red}</style><p class="a">She <b>pays</b> &amp; goes.</p><!-- x -->', "She pays & goes.", ""),
        ("She pays.![scene](http://localhost/a.png)<img src=a.png>", "She pays.", ""),
        ("She pays.\n```\nHP: 7\nMood: calm\n```", "She pays.", "HP: 7; Mood: calm"),
        ("[Time: dusk | Place: the mill]\nShe pays.", "She pays.", "Time: dusk; Place: the mill"),
        (
            "She pays.\n---\n**Location:** the mill\n**Outfit:** a cloak",
            "She pays.",
            "Location: the mill; Outfit: a cloak",
        ),
        ("她付了钱。\n【状态】\n灵石：七块\n修为：三层", "她付了钱。", "灵石：七块; 修为：三层"),
        ("她付了钱。<UpdateVariable>_.set('钱',7);</UpdateVariable>", "她付了钱。", ""),
    ],
)
def test_story_is_told_from_markup(text, story, status):
    assert story_of(text) == Story(story, status)


@pytest.mark.parametrize(
    "text",
    [
        "I <3 you, and 2 < 3 > 1. <sigh>",
        "<I can hear you> says the horse.",
        'Orrin: "What time is it?"\nPetra: "Time to go."',
        "Orrin: It is late.\nPetra: So it is.",
        "She reads the list.\nApples: 3\nPears: 4",
        "The state of it!\nOne rule: never whistle",
    ],
)
def test_story_that_looks_like_markup_stays(text):
    assert story_of(text, previous="Orrin: Hello.\nPetra: Hello.") == Story(text)


def test_fields_are_status_once_they_repeat():
    assert story_of("She shoots.\nArrows: 2\nFavour: 4", previous="Arrows: 3\nFavour: 4").text == "She shoots."


def test_what_the_user_types_is_never_taken_for_status():
    assert story_of("Time: dusk\nPlace: the mill", generated=False).status == ""


_pieces = [
    "<",
    ">",
    "</",
    "<b>",
    "</b>",
    "<x>",
    "</x>",
    "<details>",
    "</details>",
    "<!--",
    "&",
    ":",
    "|",
    "\n",
    " ",
    "a",
]


@given(st.lists(st.sampled_from(_pieces)).map("".join))
def test_story_before_any_markup_is_kept(noise):
    assert story_of(f"She pays.\n{noise}").text.startswith("She pays.")


@pytest.mark.parametrize(
    "text", ["Use a <script> tag. I owe Petra.", "<thought>I owe Petra.</thought>", "I owe Petra.</think>"]
)
def test_a_users_words_are_never_taken_for_machinery(text):
    assert "I owe Petra." in story_of(text, generated=False).text
