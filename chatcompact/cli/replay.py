"""`chatcompact replay`"""

from pathlib import Path
from typing import Annotated

from chatcompact.cli.options import IncludeHidden, Json, Paths, option
from chatcompact.errors import SettingsError
from chatcompact.settings import Settings

_RULES = "deepseek, openai, openai-old, anthropic, gemini, prefix or none"


def replay(
    paths: Paths,
    settings: Settings,
    cache_rule: Annotated[str | None, option("NAME", f"The provider's cache: {_RULES}.", "Billing")] = None,
    cache_minutes: Annotated[float | None, option("N", "The longest pause that it survives.", "Billing")] = None,
    sweep: Annotated[bool, option(None, "Compare budgets, and name the best.", None, "--sweep")] = False,
    include_hidden: IncludeHidden = False,
    json: Json = False,
    csv: Annotated[bool, option(None, "Print a CSV row for each turn and policy.", None, "--csv")] = False,
    html: Annotated[Path | None, option("FILE", "Also write the report as a page with charts.")] = None,
) -> None:
    """Play a chat turn by turn, and compare its bill with other policies'. Spends nothing.

    \b
    Examples:
      chatcompact replay chat.jsonl --card Teshka.png --html report.html
      chatcompact replay chat.jsonl --chat-model claude-sonnet-5-6 --sweep
      chatcompact replay SillyTavern/data
    """
    if json and csv:
        raise SettingsError("choose --json or --csv")
    from chatcompact.cli.report.run import run_replay
    from chatcompact.cli.report.terms import terms_for

    terms = terms_for(
        settings, Path(settings.card) if settings.card else None, settings.preamble_tokens, cache_rule, cache_minutes
    )
    run_replay(paths, terms, sweep=sweep, include_hidden=include_hidden, json=json, csv=csv, html=html)
