"""Chats of any length for the benchmarks, grown from the ones that they are given."""

import json
from itertools import cycle
from pathlib import Path

History = list[dict[str, str]]


def read_rows(path: Path) -> list[dict]:
    """The visible messages."""
    rows = (json.loads(line) for line in path.read_text("utf-8").split("\n") if line.strip())
    return [row for row in rows if "mes" in row and not row.get("is_system")]


def read_history(path: Path) -> History:
    """The visible messages, as an OpenAI client would send them."""
    return [{"role": "user" if row["is_user"] else "assistant", "content": row["mes"]} for row in read_rows(path)]


def turn_lengths(history: History, turns: int) -> list[int]:
    """How many messages the chat had at each of the user's last turns."""
    return [length for length, message in enumerate(history, 1) if message["role"] == "user"][-turns:]


def grown(rows: list[dict], length: int, *, tag: str = "") -> list[dict]:
    """Repeat whole turns. Repeated messages are numbered, so that no two chapters are the same."""
    turns = rows[: len(rows) // 2 * 2]
    return [
        row | {"mes": f"{row['mes']} ({tag}{number})"} if tag or number >= len(turns) else row
        for number, row in zip(range(length), cycle(turns))
    ]


def write_rows(path: Path, rows: list[dict]) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("\n".join(json.dumps(row, ensure_ascii=False) for row in [{"chat_metadata": {}}, *rows]), "utf-8")
    return path
