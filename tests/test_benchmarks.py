"""The benchmark of answers scores a reader as it deserves."""

import json
import re
import subprocess
import sys
from pathlib import Path

from fake_model import summary
from helpers import story_rows, write_chat

ANSWERS = Path(__file__).parent.parent / "benchmarks" / "answers.py"


def literal_reader(body):
    """Finds a sign if the prompt holds it, but always misreads sign 99."""
    text = body["messages"][-1]["content"]
    if text.startswith("Mark"):
        pairs = re.findall(r"Key: (.*)\n +Answer: (.*)", text)
        lines = ["right" if answer == key else "unknown" if answer == "?" else "wrong" for key, answer in pairs]
    elif text.startswith("The player"):
        signs = [f"mark{number}x" for number in re.findall(r"(?m)^\d+\. Sign (\d+)", text)]
        lines = [sign.replace("99", "66") if sign in text else "?" for sign in signs]
    else:
        return summary(body)
    return "\n".join(f"{number}. {line}" for number, line in enumerate(lines, 1))


def test_answers_are_marked_for_each_policy(tmp_path, model):
    model.respond = literal_reader
    chat = write_chat(tmp_path / "chat.jsonl", story_rows(100))
    questions = [{"question": f"Sign {n}?", "answer": f"mark{n}x"} for n in (10, 20, 98, 99)]
    chat.with_suffix(".questions.json").write_text(json.dumps(questions))
    command = [sys.executable, ANSWERS, "1024", chat, "--model", "m", "--base-url", model.url]
    table = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert "| Send everything | 75.0% / 25.0% | 75.0% / 25.0% |" in table
    assert "| Sliding window | 25.0% / 25.0% | 25.0% / 25.0% |" in table
    assert table.count("%") == 5 * 4
