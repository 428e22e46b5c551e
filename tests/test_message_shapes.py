"""Messages in each API's shape are read whole, counted whole, and sent back as they came."""

import json

import pytest
from helpers import write_chat

from chatcompact import ChatCompactError, Compactor, read_chat
from chatcompact.formats.openai import message_from, messages_from, to_dict

PICTURE = "A" * 50_000


@pytest.mark.parametrize(
    "fields",
    [
        {"content": [{"type": "input_text", "text": "Code 4417."}]},
        {"content": [{"type": "output_text", "text": "Code 4417.", "annotations": []}]},
        {"content": ["Code 4417."]},
        {"content": {"type": "text", "text": "Code 4417."}},
        {"content": [{"type": "document", "source": {"type": "text", "data": "Code 4417."}}]},
        {"content": None, "refusal": "Code 4417."},
        {"content": None, "audio": {"id": "a", "transcript": "Code 4417."}},
        {"parts": [{"text": "Code 4417.", "thoughtSignature": "x"}], "role": "model"},
        {"parts": [{"type": "step-start"}, {"type": "text", "text": "Code 4417."}], "content": "Code 4417."},
    ],
)
def test_text_is_read_in_any_shape(fields):
    item = {"role": "assistant", **fields}
    message = message_from(item, 0)
    assert (message.role, message.text, to_dict(message)) == ("assistant", "Code 4417.", item)


@pytest.mark.parametrize(
    "item",
    [
        {"role": "assistant", "tool_calls": [{"function": {"name": "look", "arguments": '{"shelf": 7}'}}]},
        {"role": "assistant", "content": None, "function_call": {"name": "look", "arguments": '{"shelf": 7}'}},
        {"role": "assistant", "content": [{"type": "tool_use", "id": "t", "name": "look", "input": {"shelf": 7}}]},
        {"role": "model", "parts": [{"functionCall": {"name": "look", "args": {"shelf": 7}}}]},
        {"role": "assistant", "content": [{"type": "tool-call", "toolName": "look", "input": {"shelf": 7}}]},
        {"role": "assistant", "parts": [{"type": "tool-look", "input": {"shelf": 7}, "output": "jam"}]},
        {"type": "function_call", "call_id": "t", "name": "look", "arguments": '{"shelf": 7}'},
    ],
)
def test_a_call_is_read_in_any_shape(item):
    message = message_from(item, 0)
    assert message.role == "assistant" and message.text.replace("'", '"').startswith('look({"shelf": 7})')


@pytest.mark.parametrize(
    "item",
    [
        {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "t", "content": "3 jars"}]},
        {"role": "user", "content": [{"type": "tool_result", "content": [{"type": "text", "text": "3 jars"}]}]},
        {"role": "user", "parts": [{"functionResponse": {"name": "look", "response": {"found": "3 jars"}}}]},
        {"role": "tool", "content": [{"type": "tool-result", "output": {"type": "json", "value": ["3 jars"]}}]},
        {"role": "tool", "tool_call_id": "t", "content": {"found": "3 jars"}},
        {"type": "function_call_output", "call_id": "t", "output": "3 jars"},
    ],
)
def test_a_result_is_the_tools_in_any_shape(item):
    message = message_from(item, 0)
    assert (message.role, to_dict(message)) == ("tool", item) and "3 jars" in message.text


def test_only_the_first_of_parallel_calls_can_start_a_tail():
    call, output = {"type": "function_call", "name": "look"}, {"type": "function_call_output", "output": "jam"}
    roles = [message.role for message in messages_from([call, call, output, output, call])]
    assert roles == ["assistant", "tool", "tool", "tool", "assistant"]


@pytest.mark.parametrize("is_file", [False, True])
def test_no_message_before_a_calls_last_result_can_start_a_tail(tmp_path, is_file):
    call = {"role": "assistant", "tool_calls": [{"function": {"name": "look"}}] * 2}
    said, result = {"role": "user", "content": "Hurry."}, {"role": "tool", "content": "jam"}
    uncalled = [{"role": "assistant", "content": "Jam."}, said, result]
    items = [said, call, said, result, said, result, said, *uncalled]
    (tmp_path / "chat.json").write_text(json.dumps(items))
    messages = read_chat(tmp_path / "chat.json") if is_file else messages_from(items)
    assert [number for number, message in enumerate(messages) if message.role != "tool"] == [0, 1, 6, 7, 8]
    assert (messages[4].speaker, list(map(to_dict, messages))) == ("User", items)


@pytest.mark.parametrize(
    "fields",
    [
        {"content": "Yes.", "reasoning_content": "Hm."},
        {"content": "Yes.", "reasoning": "Hm.", "reasoning_details": [{"type": "reasoning.text", "text": "Hm."}]},
        {"content": [{"type": "thinking", "thinking": "Hm.", "signature": "x"}, {"type": "text", "text": "Yes."}]},
        {"parts": [{"text": "Hm.", "thought": True}, {"text": "Yes."}]},
        {"parts": [{"type": "reasoning", "text": "Hm."}, {"type": "text", "text": "Yes."}]},
    ],
)
def test_reasoning_is_counted_but_is_not_story(fields):
    message = message_from({"role": "assistant", **fields}, 0)
    assert (message.text, message.beside, message.media_tokens) == ("Yes.", "Hm.", 0)


@pytest.mark.parametrize(
    "fields",
    [
        {"content": [{"type": "image_url", "image_url": {"url": PICTURE}}]},
        {"content": [{"type": "tool_result", "content": [{"type": "image", "source": {"data": PICTURE}}]}]},
        {"content": [{"type": "input_audio", "input_audio": {"data": PICTURE}}]},
        {"parts": [{"inlineData": {"mimeType": "image/png", "data": PICTURE}}]},
        {"content": "", "images": [PICTURE]},
    ],
)
def test_media_is_reckoned_in_tokens_and_bytes(fields):
    message = message_from({"role": "user", **fields}, 0)
    assert (message.text, message.media_tokens) == ("", 1000)
    assert len(PICTURE) < message.opaque_bytes < len(PICTURE) + 200


@pytest.mark.parametrize(
    "fields", [{"text": "Hi."}, {"content": 7}, {"content": [{"type": "hologram"}]}, {"parts": [{"body": "Hi."}]}]
)
def test_an_unknown_shape_is_an_error_with_its_line(tmp_path, fields):
    items = [{"role": "user", "content": "Hi."}, {"role": "user", **fields}]
    (tmp_path / "chat.jsonl").write_text("\n".join(map(json.dumps, items)))
    with pytest.raises(ChatCompactError, match=r"chat\.jsonl, line 2: .*cannot be read"):
        read_chat(tmp_path / "chat.jsonl")


@pytest.mark.parametrize("key", ["messages", "input", "contents"])
def test_a_request_body_is_a_chat(tmp_path, key):
    (tmp_path / "chat.json").write_text(json.dumps({"model": "m", key: [{"role": "user", "parts": [{"text": "Hi."}]}]}))
    assert read_chat(tmp_path / "chat.json")[0].text == "Hi."


@pytest.mark.parametrize(
    ("key", "shape"), [("content", {"type": "text"}), ("content", {"type": "input_text"}), ("parts", {})]
)
def test_our_text_takes_the_messages_shape_and_leaves_its_cache_mark_in_place(key, shape):
    marked = {**shape, "cache_control": {"type": "ephemeral"}}
    message = message_from({"role": "user", key: [{**marked, "text": "Hi."}]}, 0)
    sent = to_dict(message, before="Recall. ", after="Memory.")
    assert sent == {"role": "user", key: [{**marked, "text": "Recall. Hi."}, {**shape, "text": "Memory."}]}


def test_a_second_persona_is_named_in_the_prompt(tmp_path):
    rows = [{"name": name, "is_user": True, "mes": "I owe 40."} for name in ("Wren", "Tobin", "Wren")]
    prompt = Compactor().compact(read_chat(write_chat(tmp_path / "chat.jsonl", rows)))
    assert [item["content"] for item in prompt.messages] == ["I owe 40.", "Tobin: I owe 40.", "I owe 40."]
