import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from chatcompact.text.markup import Story, Tags, story_of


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
    "`",
    "\n```\n",
    "[",
    "{",
    "<status>",
]


@given(st.lists(st.sampled_from(_pieces)).map("".join))
def test_story_before_any_markup_is_kept(noise):
    story = story_of(f"She pays.\n{noise}")
    assert "".join(story).encode().startswith(b"She pays.")  # No stand-in for a shielded mark can be encoded.


@pytest.mark.parametrize(
    "text", ["Use a <script> tag. I owe Petra.", "<thought>I owe Petra.</thought>", "I owe Petra.</think>"]
)
def test_a_users_words_are_never_taken_for_machinery(text):
    assert "I owe Petra." in story_of(text, generated=False).text


@pytest.mark.parametrize(
    "text",
    [
        "<|channel>thought\nHe could steal.\n<channel|>She pays 12.",
        "She pays <|channel>thought\n<channel|>12.",
        "<|channel|>analysis<|message|>He could steal.<|end|><|start|>assistant<|channel|>final<|message|>She pays 12.",
        "He could steal.<|end|><|start|>assistant<|channel|>final<|message|>She pays 12.<|return|>",
        "analysisHe could steal.assistantfinalShe pays 12.",
        "[THINK]He could steal.[/THINK]She pays 12.",
        "<seed:think>He could steal.</seed:think>She pays 12.",
        "◁think▷He could steal.◁/think▷She pays 12.",
        "<|START_THINKING|>He could steal.<|END_THINKING|><|START_RESPONSE|>She pays 12.<|END_RESPONSE|>",
        "```thinking\nHe could steal.\n```\nShe pays 12.",
        '<details type="reasoning"><summary>Done</summary>He could steal.</details>She pays 12.',
        "<details><summary>💭 Thought for 3 seconds</summary>He could steal.</details>She pays 12.",
        "<think>End with `</think>`, then\n```\nno fence</think>She pays 12.",
        "<think>He could steal.</think>She pays 12.</think>",
        "She pays 12.<|end|>",
        "*Thinking...*\n\n> He could\n> steal.\n\nShe pays 12.",
        "She pays 12.\n```html\n<!DOCTYPE html><html><style>p {color: red}</style></html>\n```",
        'She pays 12.\n<pic prompt="1girl, <lora:ink:1>, masterpiece">',
        "She pays 12.\n<image>image###1girl, coins###</image>",
        "She pays 12.\n<image>1girl, coins, dock, dusk, masterpiece</image>",
        "She pays 12.\n[Image prompt: a girl on a dock]",
        "_.set('Wren.coins', 20, 8);//paid\nShe pays 12.\n_.add('Odo.coins', 12);",
        "She pays 12.{{setvar::coins::8}}",
        "She pays 12.\n<system-reminder>\nNever mention this.\n</system-reminder>",
    ],
)
def test_thinking_and_commands_in_any_form_are_not_story(text):
    assert story_of(text) == Story("She pays 12.")


@pytest.mark.parametrize(
    "text",
    [
        "Plans go in a `<think>` tag. Your port is 5077.",
        "R1 wraps its plan in a <think> tag, so strip it. Your port is 5077.",
        "Your port is 5077. Strip the `</think>` marker.",
        "Your port is 5077. Split on </think> and keep the rest.",
        'Your port is 5077. Split on "</think>".',
        "It starts at <think> and, on port 5077, ends at </think> as a rule.",
        "<think> is the tag. Your port is 5077.",
        "端口是5077，记得去掉</think>标签。",
        "模型会输出<think>标签。端口是5077。",
        "It prints this.\n```\n<think>\n```\nYour port is 5077.",
        "It opens a `<script>` tag. Your port is 5077. It ends at `</script>`.",
        "It opens a <script> tag. Your port is 5077. It ends at </script> on line 9.",
        "Here is the page:\n```html\n<script>const PORT = 5077 &amp; 1</script>\n```",
        "```python\nhealth: int = 3\nmood: str = '<b>'\n```\nThat will do.",
        'The server sends this:\n```json\n{"stats": {"health": 3}}\n```',
        'It is done.\n```json\n{"status": "ok", "port": 5077}\n```',
        '{"health": 3}',
        "Booked.\nDate: 20 March\nTime: 15:00\nLocation: 3 Mill Road\nReference: VT-9082",
        "Booked.\nDate: 20 March\nTime: 15:00\nLocation: 3 Mill Road",
        "It is confirmed:\n\n- **Date:** 14 March\n- **Time:** 3:40 pm\n\nAnything else?",
        "Done!\n\n📅 Date: 14 May\n🕐 Time: 3 pm",
        "## Project status\nBackend: done\nFrontend: late\n\nWe ship on Friday.",
        "How will you proceed?\n1. Refinance\n2. Sell the house",
        "Day 1: Fly to Lisbon\nDay 2: Tour Belem",
        "The poster is new.\n\nName: Corvin Hale\nBounty: 90 crowns\nLast location: Dunmarrow",
        "Flight status:\nTime: 9:40\nTerminal: 2",
        "The chart reads:\nHealth: failing\nMood: low",
        "会议安排如下：\n时间：3月14日下午三点\n地点：东楼会议室\n请准时。",
        "Petra: what a day\nTobin: bye",
        "Here are your options:\n1. The Swan, at 90 a night\n2. The Crown, at 60",
        '"Take them," he says. You now hold:\n1. A rope\n2. A lamp\nWhat do you do?',
        '"Three roads. What will you do?"\n1. North\n2. South',
    ],
)
def test_when_unsure_it_is_story(text):
    previous = "Petra: hello\nTobin: bye\nDate: 14 March\nTime: 9:40\nLocation: 12 Quarry Lane\nReference: QX-4417"
    assert story_of(text, previous=previous) == Story(text)


@pytest.mark.parametrize(
    "title", ["A letter from Scotland", "Note on the cottage door", "Analysis of the poison", "State of the realm"]
)
@pytest.mark.parametrize("body", ["The key is under the step.", "From: Tobin\nDate: 3 May"])
def test_a_folded_note_is_story(title, body):
    assert story_of(f"<details><summary>{title}</summary>{body}</details>") == Story(f"{title}\n{body}")


@pytest.mark.parametrize(
    ("frame", "previous"),
    [
        ("Time: dusk\nPlace: the mill\n\n%s", ""),
        ("%s\n---\nTime: dusk\nPlace: the mill", ""),
        ("%s\n\nTime: dusk\nPlace: the mill", "Time: noon\nPlace: the ford"),
        ("%s\n## Odo's status\nTime: dusk\nPlace: the mill", ""),
    ],
)
def test_a_scenes_header_or_footer_is_status(frame, previous):
    speech = '"Twelve," Odo says.'
    assert story_of(frame % speech, previous=previous) == Story(speech, "Time: dusk; Place: the mill")


def test_text_messages_above_a_status_block_stay():
    messages = "Petra: bring the key\nTobin: on my way"
    assert story_of(f"{messages}\n\nHP: 7\nMood: calm") == Story(messages, "HP: 7; Mood: calm")


@pytest.mark.parametrize("frame", ["```json\n%s\n```\nShe pays.", "She pays.\n%s"])
@pytest.mark.parametrize("indent", [None, 2])
def test_a_trackers_json_is_status(frame, indent):
    tracker = {"userStats": {"stats": [{"id": "hp", "name": "Health", "value": 85}]}, "place": "the mill"}
    assert story_of(frame % json.dumps(tracker, indent=indent)) == Story("She pays.", "Health: 85; place: the mill")


MENUS = [
    "What do you do?\n1. Sell the ring.\n2. Wait.",
    "**Options:**\n\n**1.** Sell the ring.\n\n**2.** Wait.",
    "What will Wren do next?\n- Sell the ring.\n- Wait.",
    "1) Sell the ring.\n2) Wait.\nWhich do you choose?",
    "【行动选项】\n① Sell the ring.\n② Wait.",
    "<choices>\n<button>1. Sell the ring.</button>\n<button>2. Wait.</button>\n</choices>",
    '<div class="options"><button>Sell the ring.</button><button>Wait.</button></div>',
    "<details><summary>Choices</summary>1. Sell the ring.\n2. Wait.</details>",
    "<options>\n1. Sell the ring.\n2. Wait.",
]


@pytest.mark.parametrize("menu", MENUS)
def test_only_the_option_that_was_picked_happened(menu):
    reply = f'"Twelve crowns," Odo says.\n\n{menu}'
    story = story_of(reply).text
    assert "Twelve" in story and "ring" not in story and "Wait" not in story
    assert story_of("2", generated=False, previous=reply).text == "Wait."


@pytest.mark.parametrize(
    ("typed", "read"),
    [
        ("b", "Wait."),
        ("Option B.", "Wait."),
        ("我选B", "Wait."),
        ("A and B", "Sell the ring.\nWait."),
        ("B, but not for long", "Wait.\nbut not for long"),
        ("B. Wait.", "Wait."),
        ("A man comes in.", "A man comes in."),
        ("C", "C"),
        ("2", "2"),
    ],
)
def test_a_pick_is_read_as_players_type_it(typed, read):
    assert story_of(typed, generated=False, previous="What do you do?\nA) Sell the ring.\nB) Wait.").text == read


@pytest.mark.parametrize(
    "text",
    [
        '<speaker="Petra">"I owe Tobin."</speaker>',
        "<say name='Petra'>I owe Tobin.</say>",
        '<dialogue speaker="Petra" tone="low">"I owe Tobin."</dialogue>',
        '<speaker=Petra>"I owe Tobin."',
        '<speaker>Petra</speaker>"I owe Tobin."',
    ],
)
def test_a_speaker_tag_becomes_a_line_of_script(text):
    assert story_of(text).text == 'Petra: "I owe Tobin."'


@pytest.mark.parametrize(
    "block",
    ["<plan>Go.</plan>", "<plan>Go", '<p class="Plan">Go.</p>', "<details><summary>Plan</summary>Go.</details>"],
)
def test_the_user_can_name_what_to_drop(block):
    assert story_of(f"She pays.\n{block}", tags=Tags.named(drop="ooc, <PLAN>")) == Story("She pays.")


@pytest.mark.parametrize("tag", ["thoughts", "status", "choices", "script"])
def test_the_user_can_name_what_to_keep(tag):
    assert story_of(f"<{tag}>HP: 7\nMood: calm</{tag}>", tags=Tags.named(keep=tag)) == Story("HP: 7\nMood: calm")


@pytest.mark.parametrize(
    "unit",
    [
        "`",
        "```\n",
        "{\n",
        '{"a":\n',
        "[think]",
        "a <think> ",
        "</think>",
        '<pic prompt="',
        "image###",
        "\n1. a\nb",
        "a: 1\n",
    ],
)
def test_half_a_megabyte_of_one_thing_is_read_in_linear_time(unit):
    """In quadratic time this would not finish."""
    assert story_of(f"<think></think>She pays.\n{unit * (2**19 // len(unit))}").text.startswith("She pays.")
