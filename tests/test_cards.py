import base64
import json
import struct
import zlib

import pytest

from chatcompact.errors import SettingsError
from chatcompact.formats.cards import read_card


def png(**cards):
    chunks = [
        (b"IHDR", struct.pack(">IIBBBBB", 1, 1, 8, 0, 0, 0, 0)),
        (b"IDAT", zlib.compress(b"\0\0")),
        *((b"tEXt", f"{key}\0".encode() + base64.b64encode(json.dumps(card).encode())) for key, card in cards.items()),
        (b"IEND", b""),
    ]
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data)) for kind, data in chunks
    )


def text_of(tmp_path, data):
    (tmp_path / "card").write_bytes(data)
    return read_card(tmp_path / "card").text


def test_a_card_gives_what_every_prompt_holds_and_nothing_else(tmp_path):
    lore = [
        {"content": "Always.", "constant": True},
        {"content": "Switched off.", "constant": True, "enabled": False},
        {"content": "Only on a keyword."},
    ]
    data = {
        "name": "Orrin",
        "description": "{{char}} rows.",
        "scenario": "渡口",
        "first_mes": "Hello.",
        "creator_notes": "Enjoy!",
        "extensions": {"depth_prompt": {"prompt": "Be terse."}},
        "character_book": {"entries": lore},
    }
    card = json.dumps({"spec": "chara_card_v2", "data": data}).encode("utf-8-sig")
    assert text_of(tmp_path, card) == "Orrin rows.\n渡口\nBe terse.\nAlways."


def test_a_png_gives_its_newest_card(tmp_path):
    old, new = {"description": "Old."}, {"data": {"description": "New."}}
    assert text_of(tmp_path, png(Chara=old)) == "Old."
    assert text_of(tmp_path, png(ccv3=new, chara=old)) == "New."


@pytest.mark.parametrize(
    "data",
    [png(), png(chara={"description": "Cut."})[:-30], b"", b"[1]", b"{}", b'{"description": 7}', b"[" * 100_000],
    ids=range(7),
)
def test_what_is_no_card_gets_a_clear_error(tmp_path, data):
    with pytest.raises(SettingsError, match="not a character card"):
        text_of(tmp_path, data)
