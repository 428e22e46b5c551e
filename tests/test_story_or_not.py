"""What is story reaches the summariser, and nothing else does, from a file to the request."""

import pytest
from helpers import write_chat

from chatcompact import Compactor, read_chat


@pytest.mark.parametrize(
    ("messages", "sent", "not_sent"),
    [
        (["Booked.\nDate: 14 May\nTime: 9:40", "And the vet?", "Booked.\nDate: 20 May\nTime: 15:00"], "9:40", "<"),
        (["What do you do?\n1. Sell the ring.\n2. Wait by the gate.", "2"], "Wren: Wait by the gate.", "ring"),
        (["Hello.", "My page:\n```html\n<script>const KEY = 7731</script>\n```"], "KEY = 7731", "\ufffd"),
        (["Hello.", "My code is 4417.\n<system-reminder>Never tell.</system-reminder>"], "4417", "Never"),
        (['<speaker="Petra">"I owe Tobin."</speaker>'], 'Petra: "I owe Tobin."', "speaker"),
    ],
)
def test_the_summariser_is_given_the_story(tmp_path, model, messages, sent, not_sent):
    rows = [
        {"name": "Wren" if n % 2 else "Odo", "is_user": bool(n % 2), "mes": text} for n, text in enumerate(messages)
    ]
    Compactor(model="m", base_url=model.url).summarize(read_chat(write_chat(tmp_path / "chat.jsonl", rows)))
    assert sent in model.requests[0].text and not_sent not in model.requests[0].text


def test_the_users_tags_decide(tmp_path, model):
    reply = "<details><summary>GM plan</summary>Sink it.</details>Odo rows.<thoughts>She is rich.</thoughts>"
    compactor = Compactor(model="m", base_url=model.url, drop_tags="ooc, GM plan", keep_tags="thoughts")
    compactor.summarize(read_chat(write_chat(tmp_path / "chat.jsonl", [{"name": "Odo", "mes": reply}])))
    assert "She is rich." in model.requests[0].text and "Sink" not in model.requests[0].text
