"""Chat files as people really save them."""

import json
from datetime import UTC, datetime

import pytest
from helpers import CASES, run, story_rows, text_of, write_chat
from hypothesis import given
from hypothesis import strategies as st

from chatcompact import ChatCompactError, Compactor, read_chat
from chatcompact.formats import rows as row_limits


def summary_of(name, **options):
    return Compactor().summarize(read_chat(CASES / name, **options)).text


def test_a_cut_off_last_line_is_left_out_with_a_warning():
    chat = read_chat(CASES / "01_cut_last_line.jsonl")
    assert len(chat) == 3
    assert "line 5" in chat.warnings[0]


def test_a_last_line_cut_inside_a_character_is_only_cut_off(tmp_path):
    path = write_chat(tmp_path / "chat.jsonl", [{"name": "青禾", "mes": "渡口到了"}] * 2)
    path.write_bytes(path.read_bytes()[:-4])
    chat = read_chat(path)
    assert (len(chat), len(chat.warnings)) == (1, 1)


def test_bom_and_crlf_change_nothing():
    chat = read_chat(CASES / "02_bom_crlf.jsonl")
    assert chat.messages == read_chat(CASES / "01_cut_last_line.jsonl").messages
    assert not chat.warnings


@pytest.mark.parametrize("name", ["03a_header_only.jsonl", "03b_zero_bytes.jsonl"])
@pytest.mark.parametrize("command", ["summarize", "compact"])
def test_an_empty_chat_is_said_to_be_empty(name, command, model):
    result = run(command, CASES / name, "--model", "m", "--base-url", model.url)
    assert (result.returncode, model.requests) == (0, [])
    assert "empty" in result.stderr


def test_hidden_story_is_counted_and_notices_never_are_story():
    path = CASES / "05_hidden_narrator_comment_tool.jsonl"
    chat = read_chat(path)
    assert [(each.position, each.role) for each in chat] == [(2, "system"), (4, "user"), (6, "assistant")]
    assert chat.hidden_story == 2
    assert [each.position for each in read_chat(path, include_hidden=True)] == [0, 1, 2, 4, 6]
    assert "milk" not in summary_of(path.name, include_hidden=True)
    result = run("summarize", path)
    assert "heron" not in result.stdout
    assert "2 hidden" in result.stderr
    assert "--include-hidden" in result.stderr


def test_a_group_reads_the_same_with_or_without_a_header():
    bare, headed = (read_chat(CASES / name) for name in ("06a_group_no_header.jsonl", "06b_group_with_header.jsonl"))
    assert [message.name for message in bare] == ["Orrin", "Velka", "Tamsin", "Velka"]
    assert bare.messages == headed.messages
    Compactor().summarize(bare)
    assert Compactor().summarize(headed).receipt.summarizer_calls == 0


def test_every_spelling_of_a_date_is_read():
    dates = [message.date for message in read_chat(CASES / "07_all_date_spellings.jsonl")]
    assert dates == [
        datetime(2023, 11, 14, 22, 13, 20, tzinfo=UTC),
        datetime(2023, 11, 14, 22, 14, 20, tzinfo=UTC),
        datetime(2023, 11, 4, 9, 5, 7, 42_000, tzinfo=UTC),
        datetime(2023, 11, 4, 9, 6, 7, tzinfo=UTC),
        datetime(2023, 11, 4, 9, 7, 7, 42_000, tzinfo=UTC),
        datetime(2023, 11, 4, 0, 8, tzinfo=UTC),
        datetime(2023, 11, 4, 9, 9, 7, tzinfo=UTC),
        None,
        None,
    ]


def test_a_stored_summary_of_hidden_messages_is_not_used():
    summary = summary_of("09_summary_on_hidden.jsonl")
    assert "mill" in summary
    assert "burn" not in summary


def test_a_branch_shares_its_start_and_not_its_parents_future():
    parent, branch = (read_chat(CASES / "10_branch" / name) for name in ("Ferry.jsonl", "Ferry - Branch #1.jsonl"))
    compactor = Compactor()
    assert "sinks" in compactor.summarize(parent).text
    assert "sinks" not in compactor.summarize(branch).text
    made = [
        Compactor().summarize(chat).receipt.summarizer_calls
        for chat in (parent[:3], branch[:3], parent[:4], branch[:4])
    ]
    assert made == [1, 0, 1, 1]


def test_thinking_never_reaches_a_summariser_but_stays_in_the_tail(model):
    chat = read_chat(CASES / "12_reasoning.jsonl")
    assert len(chat) == 9
    Compactor(model="m", base_url=model.url).summarize(chat)
    sent = model.requests[0].text
    assert all(story in sent for story in ("The clerk took it.", "In the loft.", "A floorboard creaks."))
    assert not any(thought in sent for thought in ("cook", "cellar", "trapdoor", "could be empty"))
    tail = text_of(Compactor().compact(chat))
    assert "cook" in tail
    assert "cellar" not in tail


def test_line_separators_and_half_an_emoji_survive():
    result = run("compact", CASES / "14_unicode_separators.jsonl", "--json")
    (line,) = result.stdout.splitlines()
    first, second = json.loads(line)["messages"]
    assert first["content"] == "第一行\u2028第二行\x85第三行"
    assert second["content"] == "half an emoji \ufffd"


def test_status_blocks_inform_now_and_are_not_story():
    story, now = summary_of("15_zh_status_variables.jsonl").split("现在：")
    assert "陆遥，渡口到了" in story
    assert "解开了缆绳" in story
    assert "铜钱：7" in now
    assert not any(word in story for word in ("铜钱", "出场", "_.set", "<"))


def test_we_keep_the_messages_that_sillytavern_sent():
    request = json.loads((CASES / "single.next_request.json").read_text("utf-8"))["messages"]
    history = request[request.index({"role": "system", "content": "[Start a new Chat]"}) + 1 :]
    history.remove({"role": "system", "content": "[Note: it is late autumn.]"})
    assert Compactor().compact(read_chat(CASES / "single.jsonl")).messages == history


def test_attachments_and_wrapped_text_are_read(tmp_path):
    extra = {"files": [{"text": "A letter."}, {"url": "x"}], "media": [{"title": "A map.", "append_title": True}]}
    rows = [
        {"name": "Tamsin", "is_user": True, "mes": "Look, {{char}}.", "extra": extra},
        {"name": "Orrin", "mes": {"message": "Thanks, <USER>."}},
    ]
    texts = [message.text for message in read_chat(write_chat(tmp_path / "chat.jsonl", rows))]
    assert texts == ["A letter.\n\nLook, Orrin.\n\nA map.", "Thanks, Tamsin."]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b'{"mes": "a"}\n\n{"mes": \n{"mes": "b"}', "line 3: not a whole JSON object"),
        (b'{"mes": "a"}\n{"mes": "caf\xe9"}\n{"mes": "b"}', "line 2: not UTF-8"),
        ('{"mes": "a"}\n'.encode("utf-16"), "line 1: not UTF-8"),
        (b'{"mes": "a"}\n{"mes": 7}', 'line 2: "mes" must be text'),
        (b'{"mes": "a"}\n{"price": 7}', "line 2: not a chat message"),
        (b'{"entries": {}}', "line 1: not a SillyTavern or OpenAI-style chat"),
        (b"Orrin: Hello.\n\nTamsin: Hi.\n", "line 1: not a JSON chat.*export as JSONL"),
        (b"[" * 100_000, "line 1: not valid JSON"),
    ],
    ids=range(8),
)
def test_a_bad_file_is_refused_with_its_line_and_cause(tmp_path, data, message):
    (tmp_path / "bad.jsonl").write_bytes(data)
    with pytest.raises(ChatCompactError, match=f"bad.jsonl, {message}"):
        read_chat(tmp_path / "bad.jsonl")


def test_past_a_limit_a_file_is_refused(tmp_path, monkeypatch):
    with pytest.raises(ChatCompactError, match="limit of 4,000,000 characters"):
        read_chat(write_chat(tmp_path / "long.jsonl", [{"mes": "a" * 4_000_001}]))
    monkeypatch.setattr(row_limits, "MAX_LINE_BYTES", 200)
    with pytest.raises(ChatCompactError, match="line 2: over the limit"):
        read_chat(write_chat(tmp_path / "wide.jsonl", story_rows(2)))


_FIELDS = "mes name is_user is_system send_date swipes extra type files file media text title append_title message"
_FIELDS += " role content tool_calls function chat_metadata chatcompact script_injects user_name messages"
_keys = st.sampled_from(_FIELDS.split())
_values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text() | st.sampled_from(["user", "tool", "narrator"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(_keys, inner, max_size=3),
    max_leaves=6,
)


@given(st.sampled_from([{"mes": "a"}, {"role": "user"}]), st.lists(st.dictionaries(_keys, _values), max_size=3))
def test_any_json_is_read_or_refused_clearly(tmp_path_factory, base, rows):
    path = tmp_path_factory.mktemp("fuzz") / "chat.jsonl"
    path.write_text("\n".join(json.dumps(base | row) for row in rows))
    try:
        chat = read_chat(path)
    except ChatCompactError as error:
        assert "chat.jsonl" in str(error)
    else:
        assert all(isinstance(message.text, str) and isinstance(message.date, datetime | None) for message in chat)
        assert len(Compactor().compact(chat).messages) >= len(chat)
