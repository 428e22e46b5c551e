"""The FastAPI example runs as docs/library.md prints it."""

import re
from pathlib import Path

from fastapi.testclient import TestClient
from proxying import story

import chatcompact

MANUAL = (Path(__file__).parent.parent / "docs" / "library.md").read_text("utf-8")


def test_the_fastapi_example_answers_a_long_chat_from_a_short_prompt(model, monkeypatch):
    monkeypatch.setenv("CHAT_URL", model.url)
    monkeypatch.setenv("CHAT_KEY", "key")
    model.play("Two coppers.")
    (source,) = (block for block in re.findall(r"```python\n(.*?)```", MANUAL, re.DOTALL) if "FastAPI" in block)
    names = {"__name__": "example"}
    exec(source, names)
    history = story(120)
    with TestClient(names["app"]) as client:
        assert client.post("/chat", json=history).json()["reply"] == "Two coppers."
        assert client.post("/chat", json=[{"role": "?"}]).status_code == 400
    sent = model.requests[0].body["messages"]
    assert len(sent) < 60 and sent[-1]["content"].endswith(history[-1]["content"])


def test_every_public_name_is_documented():
    assert all(f"`{name}" in MANUAL for name in chatcompact.__all__)
