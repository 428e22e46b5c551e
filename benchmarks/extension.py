"""What the extension adds to a send in the real SillyTavern, on a chat grown to 2,000 messages.

usage: python benchmarks/extension.py CHAT.jsonl

It needs what tests/sillytavern.py needs. The chat is played on, with the extension on and off by turns. A send is
timed in the page, from the press of Send until the request leaves for the model.
"""

import statistics
import sys
import tempfile
from itertools import cycle
from pathlib import Path

from chats import grown, read_rows, write_rows
from harness import HERE, print_table

sys.path.append(str(HERE.parent / "tests"))
from sillytavern import ChatModel, Tavern, running_tavern

MESSAGES = 2000
CONTEXT_TOKENS = 16384
TURNS_EACH_WAY = 20

_STOPWATCH = """() => {
    const { fetch, chatcompactIntercept } = window;
    window.fetch = (url, options) => {
        if (String(url).endsWith('/generate')) window.leftAt = performance.now();
        return fetch(url, options);
    };
    window.chatcompactIntercept = async (...all) => {
        const startedAt = performance.now();
        await chatcompactIntercept(...all);
        window.waitedMs = performance.now() - startedAt;
    };
}"""


def timed_send(tavern: Tavern, model: ChatModel, text: str, *, compacted: bool) -> tuple[float, float]:
    """The milliseconds until the request left, and those of them that were spent in the extension."""
    tavern.set_extension(enabled=compacted, offered=True)
    tavern.page.wait_for_timeout(1500)  # SillyTavern is still saving the last turn.
    pressed_at = tavern.page.evaluate("performance.now()")
    tavern.send(text)
    if any("\n#0-" in message["content"] for message in model.requests[-1]["messages"]) != compacted:
        sys.exit(f"a send was {'not ' * compacted}compacted")
    left_at, waited_ms = tavern.page.evaluate("[leftAt, waitedMs]")
    return left_at - pressed_at, waited_ms


def main(path: str) -> None:
    rows = grown(read_rows(Path(path)), MESSAGES)
    said = cycle(row["mes"] for row in rows if row["is_user"])
    replies = cycle(row["mes"] for row in rows if not row["is_user"])
    with tempfile.TemporaryDirectory() as folder, running_tavern(Path(folder)) as tavern, ChatModel(replies) as model:
        chat = write_rows(Path(folder, "chat.jsonl"), rows)
        title = f"{MESSAGES:,} messages, {chat.stat().st_size / 1e6:.1f} MB, medians of {TURNS_EACH_WAY} sends"
        tavern.connect(model.url, context_tokens=CONTEXT_TOKENS, custom_model="deepseek-flash")
        tavern.set_extension(enabled=True)
        with tavern.page.expect_response(
            lambda reply: len(reply.request.post_data or "") > 1e5 and "plugins" in reply.url
        ):
            tavern.import_chat(chat)  # Opening a chat starts Python reading it.
        tavern.page.evaluate(_STOPWATCH)
        times = {False: [], True: []}
        for _ in range(TURNS_EACH_WAY):
            for compacted, each in times.items():
                each.append(timed_send(tavern, model, next(said), compacted=compacted))
    table = []
    for compacted, each in times.items():
        whole, waited = zip(*each, strict=True)
        figures = statistics.median(whole), statistics.median(waited), max(waited)
        table.append(["On" if compacted else "Off", *(f"{figure:.0f} ms" for figure in figures)])
    print_table(title, ["Extension", "From Send to the request", "Of that, in the extension", "Its slowest"], table)


if __name__ == "__main__":
    main(sys.argv[1]) if len(sys.argv) == 2 else sys.exit(__doc__)
