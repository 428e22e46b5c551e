"""`chatcompact stats`"""

from collections.abc import Sequence
from dataclasses import asdict
from functools import partial
from typing import TYPE_CHECKING, Annotated

import typer

from chatcompact.chat import Chat
from chatcompact.cli.batch import run_batch
from chatcompact.cli.figures import as_float, percent, ratio, usd
from chatcompact.cli.options import Cache, ChatModel, IncludeHidden, Json, OwnPrices, TokenizerName
from chatcompact.cli.sources import Source, find_sources
from chatcompact.cli.terminal import as_json, counted, print_table, show, table
from chatcompact.settings import DEFAULT_CHAT_MODEL
from chatcompact.store.opening import open_store
from chatcompact.text.dates import date_range
from chatcompact.text.markup import Tags
from chatcompact.tokens import tokenizer_for

if TYPE_CHECKING:
    from chatcompact.replay.lifetime import Spending
    from chatcompact.replay.makeup import Makeup

_KIND_TITLES = {
    "user": "Pins and corrections",
    "paid": "Paid summaries",
    "free": "Rebuildable entries",
    "files": "Latest summaries and prompts",
    "chats": "Chats' manifests",
    "usage": "Counters",
}
_REASONS = {
    "thinking": "Thinking",
    "status": "Status (the newest is kept)",
    "menu": "Options (a chosen one is kept)",
    "picture": "Pictures and their prompts",
    "code": "Scripts, styles and comments",
    "reminder": "The client's reminders",
    "dropped": "Named in --drop-tags",
}


def stats(
    paths: Annotated[
        list[str] | None, typer.Argument(metavar="[PATH...]", help="Chat files, folders of them, or - for stdin.")
    ] = None,
    include_hidden: IncludeHidden = False,
    drop_tags: Annotated[
        str, typer.Option(metavar="NAMES", help="Tags whose text is not story, such as plan,ooc.")
    ] = "",
    keep_tags: Annotated[str, typer.Option(metavar="NAMES", help="Tags whose text is always story.")] = "",
    json: Json = False,
    chat_model: ChatModel = DEFAULT_CHAT_MODEL,
    tokenizer: TokenizerName = None,
    prices: OwnPrices = None,
    cache: Cache = None,
) -> None:
    """Show what chats are made of; with no path, what the cache holds and has saved.

    \b
    Examples:
      chatcompact stats chat.jsonl
      chatcompact stats --json
    """
    if paths:
        tags = Tags.named(drop_tags, keep_tags)
        _chats(find_sources(paths), chat_model, tokenizer, tags, include_hidden=include_hidden, json=json)
    else:
        _lifetime(cache, prices, json=json)


def _chats(
    sources: Sequence[Source], chat_model: str, tokenizer: str | None, tags: Tags, *, include_hidden: bool, json: bool
) -> None:
    exact = tokenizer_for(tokenizer, chat_model).exact

    def put(source: Source, makeup: "Makeup") -> None:
        if json:
            show(as_json({"path": source.name, **asdict(makeup), "tokens_exact": exact}))
        else:
            _print_makeup(("" if source is sources[0] else "\n") + source.name, makeup, exact=exact)

    job = partial(_measure, chat_model, tokenizer, tags, include_hidden)
    run_batch(sources, job, put, include_hidden=include_hidden, json=json)


def _measure(
    chat_model: str, tokenizer: str | None, tags: Tags, include_hidden: bool, source: Source, chat: Chat
) -> "Makeup":
    from chatcompact.replay.makeup import makeup_of

    count = tokenizer_for(tokenizer, chat_model).count
    return makeup_of(chat, source.rows(), count, include_hidden=include_hidden, tags=tags)


def _print_makeup(heading: str, makeup: "Makeup", *, exact: bool) -> None:
    def row(name: str, messages: int | None, tokens: int, *, sent: bool = True) -> tuple[str, ...]:
        share = percent(tokens, makeup.tokens) if sent else ""
        return name, "" if messages is None else f"{messages:,}", f"{tokens:,}", share

    days = date_range(makeup.first_date, makeup.last_date)
    size = ("" if exact else "about ") + counted(makeup.tokens, "token")
    show(f"{heading}\n{counted(makeup.messages, 'message')}, {size}, {days}\n")
    rows = [
        ("By speaker",),
        *(row(f"  {speaker.name}", speaker.messages, speaker.tokens) for speaker in makeup.speakers),
        ("By kind",),
        row("  Story", None, makeup.story_tokens),
        row("  Markup and status blocks", None, makeup.markup_tokens),
        row("  Thinking in the text", None, makeup.thinking_tokens),
        ("In the file, but not sent",),
        row("  Thinking stored apart", None, makeup.reasoning_tokens, sent=False),
        row("  Hidden messages", makeup.hidden_messages, makeup.hidden_tokens, sent=False),
        row("  Unused swipes", makeup.unused_swipes, makeup.unused_swipe_tokens, sent=False),
    ]
    print_table(table(("", "Messages", "Tokens", "Share"), rows))
    _print_left_out(makeup)


def _print_left_out(makeup: "Makeup") -> None:
    if makeup.left_out:
        show("\nLeft out of memory (recent messages are sent whole)")
    for each in makeup.left_out:
        where = f" in <{each.tag}>" if each.tag else ""
        size = f"{counted(each.messages, 'message')}, {counted(each.tokens, 'token')}"
        show(f"  {_REASONS[each.kind]}{where}: {size}\n    #{each.first_message} {each.example}")
    if any(each.tag and each.kind != "dropped" for each in makeup.left_out):
        show("If a tag holds story, name it in --keep-tags.")
    if makeup.story_tags:
        names = ", ".join(f"<{name}>" for name in makeup.story_tags)
        show(f"\nRead as story: {names}\nIf a tag holds no story, name it in --drop-tags.")


def _lifetime(cache: str | None, prices: str | None, *, json: bool) -> None:
    from rich.filesize import decimal

    from chatcompact.providers.prices import Prices
    from chatcompact.replay.lifetime import lifetime_of

    store = open_store(cache)
    life = lifetime_of(store, Prices(prices))
    entries, size = sum(each.entries for each in life.kinds.values()), sum(each.bytes for each in life.kinds.values())
    if json:
        sums = {"entries": entries, "bytes": size, "hit_rate": ratio(life.hits, life.hits + life.misses)}
        spending = {name: _spending_fields(getattr(life, name)) for name in ("summarizer", "embedder", "proxy")}
        show(as_json({"cache": store.location, **sums, **asdict(life), **spending}))
        return
    held = [(_KIND_TITLES[kind], f"{each.entries:,}", decimal(each.bytes)) for kind, each in life.kinds.items()]
    show(f"{store.location}\n")
    print_table(table(("Holds", "Entries", "Size"), [*held, ("Total", f"{entries:,}", decimal(size))]))
    rows = [
        ("Summaries found (hits)", f"{life.hits:,}"),
        ("Summaries made (misses)", f"{life.misses:,}"),
        ("Hit rate", percent(life.hits, life.hits + life.misses)),
        ("Requests to a summariser", f"{life.summarizer.requests:,}"),
        ("Failures", f"{life.failures:,}"),
        ("Mean latency", "-" if life.mean_latency_seconds is None else f"{life.mean_latency_seconds:.2f} s"),
        ("Spent on summaries", _spent(life.summarizer)),
        ("Spent on embedding", _spent(life.embedder)),
        ("Requests through the proxy", f"{life.proxy.requests:,}"),
        ("Spent through the proxy", _spent(life.proxy)),
        ("Tokens saved, net", f"{life.saved_tokens:,}"),
    ]
    show("")
    print_table(table(("Lifetime", ""), rows))


def _spent(spending: "Spending") -> str:
    partly_known = spending.spent_usd is None and spending.known_spent_usd
    return f"at least {usd(spending.known_spent_usd)}" if partly_known else usd(spending.spent_usd)


def _spending_fields(spending: "Spending") -> dict[str, float | None]:
    spent, known = as_float(spending.spent_usd), as_float(spending.known_spent_usd)
    return {"requests": spending.requests, "spent_usd": spent, "known_spent_usd": known}
