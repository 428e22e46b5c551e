"""Several chats in one cache, played at random. Each keeps what is its own, whatever is done to the others."""

import random
import re
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path

import pytest
from helpers import story_rows, write_chat

from chatcompact import Compactor, read_chat
from chatcompact.pipeline import upkeep
from chatcompact.providers.faults import Answer
from chatcompact.store.opening import open_store
from chatcompact.summarizers.endpoint import Endpoint

SET_UP = [
    {"name": "Orrin", "mes": "Welcome, traveller. The road is long, and the night is coming on."},
    {"name": "Tamsin", "is_user": True, "mes": "[OOC: write in the past tense, and never speak for my character.]"},
]


@dataclass
class Played:
    path: Path
    rows: list
    story: int
    pins: set
    words: set  # All that it has ever held.


class Game:
    def __init__(self, seed, folder):
        self.random, self.folder, self.numbers = random.Random(seed), folder, count()
        self.chats, self.asked = [], 0
        self.endpoint = Endpoint(model="m", base_url="http://localhost/v1", transport=self)

    def post(self, path, body, *, timeout_seconds):
        self.asked += 1
        words = re.findall(r"word\d+x", body["messages"][-1]["content"].partition("<text>")[2])
        message = {"content": f"Orrin and Tamsin saw {' '.join(words)}."}
        return Answer(200, {"choices": [{"message": message, "finish_reason": "stop"}]})

    def compactor(self):
        return Compactor(cache=self.folder / "cache", budget=60_000, endpoint=self.endpoint)

    def turns(self, number):
        rows = story_rows(2 * number + 1, seed=next(self.numbers), sentences=25)[1:]
        return [row | {"mes": f"{row['mes']} So word{next(self.numbers)}x."} for row in rows]

    def new_path(self):
        return self.folder / f"chat {next(self.numbers)}.jsonl"

    def run(self, chat):
        """Save and summarise it, as a user would after each change."""
        chat.words |= set(re.findall(r"word\d+x", str(chat.rows)))
        text = self.compactor().summarize(read_chat(write_chat(chat.path, chat.rows))).text
        assert set(re.findall(r"pin\d+x", text)) == chat.pins
        assert set(re.findall(r"word\d+x", text)) == set(re.findall(r"word\d+x", str(chat.rows)))

    def start(self, _=None):
        rows = SET_UP + self.turns(7)[1:]
        self.chats.append(Played(self.new_path(), rows, next(self.numbers), set(), set()))
        self.run(self.chats[-1])

    def play(self, chat):
        chat.rows += self.turns(self.random.randint(1, 4))

    def retry(self, chat):
        chat.rows[-2:] = self.turns(1)

    def edit(self, chat):
        place = self.random.randrange(3, len(chat.rows))
        chat.rows[place] = self.turns(1)[1 - place % 2]

    def delete(self, chat):
        if len(chat.rows) > 12:
            place = self.random.randrange(3, len(chat.rows) - 3, 2)
            del chat.rows[place : place + 2]

    def branch(self, chat):
        rows = chat.rows[: self.random.randrange(5, len(chat.rows) + 1, 2)] + self.turns(5)
        branch = replace(chat, path=self.new_path(), rows=rows, words=set())
        with self.compactor().editing(read_chat(write_chat(branch.path, rows))) as editor:
            branch.pins = set(editor.pins.values())
        assert branch.pins >= chat.pins  # One from before a removal may have that pin too.
        self.chats.append(branch)
        self.run(branch)
        chat.rows += self.turns(5)

    def rename(self, chat):
        chat.path = chat.path.rename(self.new_path())

    def reuse_name(self, chat):
        """The name passes to a new chat before the old one is seen under another."""
        name, chat.path = chat.path, chat.path.rename(self.new_path())
        self.chats.append(Played(name, SET_UP + self.turns(7)[1:], next(self.numbers), set(), set()))
        self.run(self.chats[-1])
        self.prune(chat)

    def pin(self, chat):
        text = f"pin{next(self.numbers)}x"
        with self.compactor().editing(read_chat(chat.path)) as editor:
            editor.pin(text)
        for other in self.chats:
            if other.story == chat.story:
                other.pins = other.pins | {text}

    def unpin(self, chat):
        with self.compactor().editing(read_chat(chat.path)) as editor:
            for id in list(editor.pins)[:1]:
                chat.pins = chat.pins - {editor.remove(id)}

    def prune(self, _):
        upkeep.prune(open_store(self.folder / "cache"))
        self.check_nothing_is_paid_again()

    def forget(self, chat):
        upkeep.forget(open_store(self.folder / "cache"), [read_chat(chat.path)])
        self.chats.remove(chat)
        chat.path.unlink()
        stored = b"".join(path.read_bytes() for path in (self.folder / "cache").rglob("*") if path.is_file()).decode()
        shared = {word for other in self.chats for word in other.words}
        assert [word for word in chat.words - shared if word in stored] == []
        if all(other.story != chat.story for other in self.chats):
            assert [pin for pin in chat.pins if pin in stored] == []
        self.check_nothing_is_paid_again()
        self.start()

    def check_nothing_is_paid_again(self):
        before = self.asked
        for chat in self.chats:
            self.run(chat)
        assert self.asked == before


MOVES = "play play retry edit delete branch rename reuse_name pin pin unpin prune forget".split()


@pytest.mark.parametrize("seed", range(5))
def test_each_chat_keeps_its_pins_and_paid_notes_until_it_is_forgotten(seed, tmp_path):
    game = Game(seed, tmp_path)
    game.start()
    for _ in range(25):
        chat, move = game.random.choice(game.chats), game.random.choice(MOVES)
        getattr(game, move)(chat)
        for other in game.chats if "pin" in move else [chat]:
            if other in game.chats:
                game.run(other)
