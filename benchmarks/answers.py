"""Answers: can a model that sees only the prompt answer questions on the chat, and how often is it misled?

Each chat has CHAT.questions.json beside it. The reader gets the prompt and all the questions, and answers them. Where a
policy recalls, the reader is asked again, with the lines that each question would add. A last request marks the answers
against the key. "Wrong" is an answer that was given and is false, which harms a story more than no answer does.

The key for the endpoint is CHATCOMPACT_API_KEY. chatcompact's notes go to its usual cache, so they are paid for once:

    python benchmarks/answers.py 8192 CHAT.jsonl... --model deepseek-flash --base-url https://api.deepseek.com
"""

import argparse
import json
import os
import re
import sys
from collections import Counter
from collections.abc import Callable
from functools import partial
from pathlib import Path

from baselines import rolling_summary, window
from chats import History, read_history
from harness import print_table
from openai import OpenAI

from chatcompact import Compactor, read_chat

Ask = Callable[[str], str]
PromptFor = Callable[[str], History]  # The user's next message -> the prompt, which ends with it.

POLICIES = {
    "everything": "Send everything",
    "window": "Sliding window",
    "rolling": "Rolling summary",
    "offline": "chatcompact, offline",
    "notes": "chatcompact, with the model's notes",
}
MARKS = ("right", "wrong", "unknown")

ANSWER = """The player of this chat asks the questions after it. Answer each briefly from the chat alone, or with "?" \
where it does not say. Lines under a question belong to the chat too, but only for that question.
Write one line for each: its number, a full stop, and the answer."""
MARK = """Mark each answer against its key. It is "right" if it gives the key's main fact, in any words; "wrong" if it \
states something else as the answer; "unknown" if it is "?" or too vague to be either.
Write one line for each: its number, a full stop, and that one word."""


def asked(client: OpenAI, model: str, text: str) -> str:
    reply = client.chat.completions.create(model=model, messages=[{"role": "user", "content": text}])
    return reply.choices[0].message.content or ""


def prompts(policy: str, path: Path, ask: Ask, options: argparse.Namespace) -> PromptFor:
    history = read_history(path)
    if policy == "rolling":
        history = rolling_summary(history, options.budget, ask)
    elif policy == "window":
        history = window(history, options.budget)
    elif policy != "everything":
        model = {"model": options.model, "base_url": options.base_url} if policy == "notes" else {}
        compactor = Compactor(budget=options.budget, tokenizer="cl100k_base", cache=options.cache, **model)
        return partial(compacted, compactor, read_chat(path))
    return lambda question: [*history, {"role": "user", "content": question}]


def compacted(compactor: Compactor, chat, question: str) -> History:
    prompt = compactor.compact(chat, next_message=question)
    if prompt.receipt.stand_ins:
        sys.exit(f"the model wrote no notes for some messages: {prompt.receipt.stand_ins[0].reason}")
    return prompt.messages


def quiz(prompt_for: PromptFor, items: list[dict], ask: Ask) -> tuple[list[str], list[str]]:
    """The marks for the prompt as it stands, and with recall."""
    questions = [item["question"] for item in items]
    standing = shown(prompt_for(questions[0])[:-1])
    held = set(standing.split("\n"))
    with_recall = []
    for question in questions:
        added = [line for line in shown(prompt_for(question)).split("\n") if line not in held and line != question]
        with_recall.append("\n    ".join([question, *added]))
    rounds = [questions] if with_recall == questions else [questions, with_recall]
    answers = [numbered_replies(ask, f"{ANSWER}\n\n<chat>\n{standing}\n</chat>", each) for each in rounds]
    marks = [marked(items, each, ask) for each in answers]
    return marks[0], marks[-1]


def marked(items: list[dict], answers: list[str], ask: Ask) -> list[str]:
    entries = []
    for item, answer in zip(items, answers, strict=True):
        entries.append(f"{item['question']}\n    Key: {item['answer']}\n    Answer: {answer}")
    marks = [mark.strip('*". ').lower() for mark in numbered_replies(ask, MARK, entries)]
    if not set(marks) <= set(MARKS):
        sys.exit(f"the reader gave marks other than {', '.join(MARKS)}")
    return marks


def numbered_replies(ask: Ask, lead: str, entries: list[str]) -> list[str]:
    listed = "\n".join(f"{number}. {entry}" for number, entry in enumerate(entries, 1))
    replies = dict(re.findall(r"(?m)^\W*(\d+)[.:)] *(.*)$", ask(f"{lead}\n\n{listed}")))
    try:
        return [replies[str(number)] for number in range(1, len(entries) + 1)]
    except KeyError as missing:
        sys.exit(f"the reader left out number {missing}")


def shown(messages: History) -> str:
    return "\n\n".join(f"[{message['role']}]\n{message['content']}" for message in messages)


def shares(marks: list[str]) -> str:
    counts = Counter(marks)
    return f"{counts['right'] / len(marks):.1%} / {counts['wrong'] / len(marks):.1%}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("budget", type=int)
    parser.add_argument("chats", type=Path, nargs="+")
    parser.add_argument("--model", required=True, help="it writes the summaries, reads and marks")
    parser.add_argument("--base-url", required=True)
    parser.add_argument("--policies", nargs="+", choices=POLICIES, default=list(POLICIES))
    parser.add_argument("--cache", help="for chatcompact's notes")
    options = parser.parse_args()
    client = OpenAI(base_url=options.base_url, api_key=os.environ.get("CHATCOMPACT_API_KEY", "none"), timeout=3600)
    ask = partial(asked, client, options.model)
    rows = []
    for policy in options.policies:
        standing, recalled = [], []
        for path in options.chats:
            items = json.loads(path.with_suffix(".questions.json").read_text("utf-8"))
            before, after = quiz(prompts(policy, path, ask, options), items, ask)
            standing += before
            recalled += after
        rows.append([POLICIES[policy], shares(standing), shares(recalled)])
    title = f"Right / wrong at {options.budget}, of {len(standing)} questions"
    print_table(title, ["Policy", "Standing", "With recall"], rows)


if __name__ == "__main__":
    main()
