"""The library as speed.py times it: compact a chat, then print the seconds that each further turn takes.

usage: python benchmarks/run_library.py Chat|dicts CHAT.jsonl CACHE FURTHER_TURNS
"""

import sys
import time
from pathlib import Path

from chats import read_history, turn_lengths

from chatcompact import Compactor, read_chat

form, path, cache, turns = sys.argv[1:]
chat = read_chat(path) if form == "Chat" else read_history(Path(path))
first, *further = turn_lengths(read_history(Path(path)), int(turns) + 1) if int(turns) else [len(chat)]
compactor = Compactor(cache=cache)
compactor.compact(chat[:first])
for length in further:
    started = time.perf_counter()
    compactor.compact(chat[:length])
    print(time.perf_counter() - started)
