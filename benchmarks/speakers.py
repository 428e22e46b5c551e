"""Who spoke: whether quoted speech stands under the name of the character who said it.

Each chat has CHAT.speakers.json beside it, with its cast's names and the speaker of each speech. A clause is looked up
among those speeches, and counts if just one character ever said it and the player did not type it. It is wrong under
another character's name or a narrator card's. Under a label that the cast does not list, such as "The clerk", it is
neither right nor wrong.

  summary     the clauses that the offline summary keeps at a budget of 8,192
  all speech  every clause of the chat, kept or not
"""

import argparse
import json
import re
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

from chats import read_rows
from harness import print_table

from chatcompact import Compactor, read_chat
from chatcompact.memory.chapters import Chapters, Passage
from chatcompact.text.cast import Cast
from chatcompact.text.markup import story_of
from chatcompact.text.voices import with_speakers

BUDGET_TOKENS = 8192
LABEL = re.compile(r"(?:[-#\d\s]*)([^:：\"“*]{1,40})[:：]\s*(.*)")
CLAUSE = re.compile(r"[^.!?;,…。！？；，\"“”「」*]+")
LEAST_BYTES = 18
HEADER = ["Chat", "Summary: clauses", "Wrong", "Right", "All speech: clauses", "Wrong", "Right"]

Line = tuple[str, str]  # A label, or "" for none, and the words under it.


def bare(text: str) -> str:
    return re.sub(r"\W+", " ", text.lower()).strip()


def meant(label: str, cast: dict[str, list[str]]) -> set[str]:
    """The characters that a label could mean."""
    label = bare(label).removeprefix("the ")
    people = set()
    for name, aliases in cast.items():
        if any(label == bare(alias).removeprefix("the ") for alias in [name, *aliases]):
            people.add(name)
    return people


def summary_lines(chat: Path) -> Iterator[Line]:
    with tempfile.TemporaryDirectory() as cache:
        summary = Compactor(budget=BUDGET_TOKENS, cache=cache).summarize(read_chat(chat))
    for line in summary.text.split("\n"):
        labelled = LABEL.match(line)
        yield (labelled[1], labelled[2]) if labelled else ("", line)


def all_lines(chat: Path) -> Iterator[Line]:
    story = Chapters()
    for message in read_chat(chat):
        story.append(Passage(message.speaker, message.role, story_of(message.text).text))
    cast = Cast(story)
    for chapter in story.between(0, len(story.passages)):
        for message in with_speakers(chapter.passages, cast.context(chapter)):
            yield from ((sentence.speaker, sentence.text) for sentence in message if sentence.spoken)


def verdicts(chat: Path, lines: Iterable[Line]) -> Counter[str]:
    """How many clauses are right, wrong and unnamed."""
    labels = json.loads(chat.with_suffix(".speakers.json").read_text("utf-8"))
    rows = read_rows(chat)
    cards = {row["name"] for row in rows}
    typed = " ".join(bare(row["mes"]) for row in rows if row["is_user"])
    speech = [(bare(span["text"]), span["speaker"]) for span in labels["speech"] if span["speaker"]]
    counts: Counter[str] = Counter()
    for label, words in lines:
        claimed = meant(label, labels["cast"]) or cards & {label}
        for clause in map(bare, CLAUSE.findall(words)):
            speakers = {speaker for text, speaker in speech if clause in text}
            if len(clause.encode()) >= LEAST_BYTES and len(speakers) == 1 and clause not in typed:
                counts["right" if speakers <= claimed else "wrong" if claimed else "unnamed"] += 1
    return counts


def cells(counts: Counter[str]) -> list[object]:
    clauses = counts.total()
    return [clauses, *(f"{counts[verdict] / clauses:.1%}" if clauses else "" for verdict in ("wrong", "right"))]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("chats", type=Path, nargs="+")
    rows = []
    all_kept, all_said = Counter(), Counter()
    for chat in parser.parse_args().chats:
        kept, said = verdicts(chat, summary_lines(chat)), verdicts(chat, all_lines(chat))
        rows.append([chat.stem, *cells(kept), *cells(said)])
        all_kept += kept
        all_said += said
    print_table("Who spoke", HEADER, [*rows, ["All", *cells(all_kept), *cells(all_said)]])


if __name__ == "__main__":
    main()
