"""The real SillyTavern, chatting through the real command."""

from helpers import story_rows, write_chat
from proxying import NOTE, serve_command
from sillytavern import ChatModel

MEMORY = "[Notes on the chat so far"


def test_sillytavern_chats_through_the_proxy_past_a_fold(tavern, tmp_path):
    log, turns = tmp_path / "log", 8
    with ChatModel() as model, serve_command(log, "--upstream", model.url, "--budget", 1024) as client:
        tavern.connect(client.url, context_tokens=100_000, stream_openai=True)
        tavern.import_chat(write_chat(tmp_path / "chat.jsonl", story_rows(7)))
        tavern.command(f"/note {NOTE}")
        said = [row["mes"] for row in story_rows(2 * turns, seed=1, sentences=4)[::2]]
        assert [tavern.send(text) for text in said] == [f"Reply {n + 1}." for n in range(turns)]

    prompts = [request["messages"] for request in model.requests]
    assert all(request["stream"] for request in model.requests)
    assert MEMORY not in str(prompts[0]) and MEMORY in str(prompts[-1])
    assert story_rows(1)[0]["mes"] not in [message["content"] for message in prompts[-1]]
    for text, prompt in zip(said, prompts, strict=True):
        assert "keeps the lighthouse" in str(prompt) and prompt[-1]["content"].endswith(text)
        assert [message["content"] for message in prompt].count(NOTE) == 1
    (warning,) = [line for line in log.read_text("utf-8").splitlines() if "WARNING" in line]
    assert "After Main Prompt" in warning
