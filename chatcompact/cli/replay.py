"""`chatcompact replay`"""

from pathlib import Path
from typing import Annotated

from chatcompact.cli.options import IncludeHidden, Json, Paths, option
from chatcompact.errors import SettingsError
from chatcompact.settings import Settings

_LARGEST_SIZE = 10**9
_RULES = "deepseek-thinking, deepseek, anthropic, anthropic-all, openai, openai-old, gemini, prefix or none"


def replay(
    paths: Paths,
    settings: Settings,
    note_depth: Annotated[int | None, option("N", "Bill an Author's Note this many messages deep.", "Billing")] = None,
    note_tokens: Annotated[int | None, option("N", "Its size, or 0. Default: the chat's own note.", "Billing")] = None,
    cache_rule: Annotated[str | None, option("NAME", f"The provider's cache: {_RULES}.", "Billing")] = None,
    cache_minutes: Annotated[float | None, option("N", "The longest pause that it survives.", "Billing")] = None,
    sweep: Annotated[bool, option(None, "Compare budgets, and name the best.", None, "--sweep")] = False,
    include_hidden: IncludeHidden = False,
    json: Json = False,
    csv: Annotated[bool, option(None, "Print a CSV row for each turn and policy.", None, "--csv")] = False,
    html: Annotated[Path | None, option("FILE", "Also write the report as a page with charts.")] = None,
) -> None:
    """Work out what a chat costs with and without chatcompact, and say what to do. Spends nothing.

    \b
    Examples:
      chatcompact replay chat.jsonl --context 65536 --html report.html
      chatcompact replay chat.jsonl --chat-model gpt-6.2-sol --sweep
      chatcompact replay SillyTavern/data
    """
    if json and csv:
        raise SettingsError("choose --json or --csv")
    sizes = {
        "note-depth": note_depth,
        "note-tokens": note_tokens,
        "preamble-tokens": settings.preamble_tokens,
        "context": settings.context,
        "budget": settings.budget,
    }
    for name, size in sizes.items():
        if size is not None and not 0 <= size <= _LARGEST_SIZE:
            raise SettingsError(f"{name} must be from 0 to {_LARGEST_SIZE:,}, not {size}")
    from chatcompact.cli.report.run import run_replay
    from chatcompact.cli.report.terms import Billing, terms_for

    billing = Billing(note_depth, note_tokens, cache_rule, cache_minutes, include_hidden)
    run_replay(terms_for(paths, settings, billing), sweep=sweep, json=json, csv=csv, html=html)
