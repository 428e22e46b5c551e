"""The options that commands share, declared once."""

import inspect
import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps
from pathlib import Path
from typing import Annotated, Any, get_args

import typer

from chatcompact.cli.config import configured
from chatcompact.settings import DEFAULT_BUDGET_TOKENS, AnyPath, Settings


def option(metavar: str | None, text: str, panel: str | None = None, *flags: str) -> Any:
    return typer.Option(*flags, metavar=metavar, help=text, rich_help_panel=panel)


Paths = Annotated[list[str], typer.Argument(metavar="PATH...", help="Chat files, folders of them, or - for stdin.")]
Json = Annotated[bool, option(None, "Print one JSON object a chat, one a line.", None, "--json")]
Out = Annotated[Path | None, option("DIR", "Write a file for each chat here, in the folder's shape.")]
IncludeHidden = Annotated[bool, option(None, "Read hidden story messages too.", None, "--include-hidden")]
Cache = Annotated[str | None, option("DIR|URL", "Where summaries are kept. Default: see `cache path`.", "Settings")]
ChatModel = Annotated[str, option("NAME", "The model that the prompt is for: picks prices and counting.", "Counting")]
TokenizerName = Annotated[
    str | None, option("NAME", "Count exactly: tiktoken name, tokenizer.json or Hub id.", "Counting")
]
DropTags = Annotated[str, option("NAMES", "Your preset's tags that hold no story.", "Compacting")]
KeepTags = Annotated[str, option("NAMES", "Your preset's tags that do hold story.", "Compacting")]
OwnPrices = Annotated[
    str | None, option("LIST", "Your own, in USD per million tokens: MODEL=INPUT/CACHED/OUTPUT,...", "Counting")
]


# How each field of `Settings` is offered. Its type and default are the field's own.
_OPTIONS = {
    "context": option("N", "Your model's Context Size. The budget follows from it.", "Size"),
    "preamble_tokens": option("N", "How much of that your preset, persona and lore take.", "Size"),
    "card": option("FILE", "A character card, PNG or JSON, that takes some too.", "Size"),
    "budget": option("N", f"Most tokens for memory, tail and recall. Default: {DEFAULT_BUDGET_TOKENS}.", "Size"),
    "keep": option("N", "Newest messages kept word for word, at least.", "Compacting"),
    "trigger_messages": option("N", "Also fold when the tail is longer.", "Compacting"),
    "summary_tokens": option("N", "Most tokens for memory.", "Compacting"),
    "drop_tags": get_args(DropTags)[1],
    "keep_tags": get_args(KeepTags)[1],
    "recall": option(None, "Bring back lines that the user calls back to.", "Recall"),
    "embedding_model": option("NAME", "Match by meaning too: Hub id or folder.", "Recall"),
    "embedding_url": option("URL", "Ask for that model at this endpoint.", "Recall"),
    "model": option("NAME", "Summarise with this model, not offline.", "Summariser"),
    "base_url": option("URL", "Its OpenAI-compatible endpoint.", "Summariser"),
    "prompt": option("FILE", "Your own instructions for chapter notes.", "Summariser"),
    "jobs": option("N", "Requests in flight.", "Summariser"),
    "timeout": option("SECONDS", "Deadline for one summary.", "Summariser"),
    "retry": option(None, "Ask again for chapters that were rejected.", "Summariser", "--retry"),
    "dry_run": option(None, "Only print the calls and their cost.", "Summariser", "--dry-run"),
    "chat_model": get_args(ChatModel)[1],
    "tokenizer": get_args(TokenizerName)[1],
    "prices": get_args(OwnPrices)[1],
    "cache": get_args(Cache)[1],
}
_NOT_FOR = {
    "replay": {"dry_run", "jobs", "timeout"},
    "summarize": {"embedding_model", "embedding_url"},
    "edit": {"dry_run", "embedding_model", "embedding_url"},
    "serve": {"dry_run"},
}
# What to do this once, which no variable or file may say.
_ACTIONS = "next fresh undo notes correct file redo revert pin remove discard_damaged branches paths".split()
_SETTING_NAMES: set[str] = set()


def add_command(app: typer.Typer, command: Callable[..., None], *, hidden: bool = False) -> None:
    """Register a command, with `--config` and `--profile`, and with its `settings` spread into options."""
    own = dict(inspect.signature(command).parameters)
    offered = inspect.signature(Settings).parameters if own.pop("settings", None) else {}
    shared = {name: _offered(each) for name, each in offered.items() if name not in _NOT_FOR.get(command.__name__, ())}
    parameters = [*own.values(), *shared.values(), *inspect.signature(_Sources).parameters.values()]
    _SETTING_NAMES.update(parameter.name for parameter in parameters if parameter.default is not parameter.empty)
    _SETTING_NAMES.difference_update(_ACTIONS)

    @wraps(command, assigned=("__name__", "__doc__"))
    def run(*, config: str | None, profile: str | None, **given: Any) -> None:
        for name, value in given.items():
            if isinstance(value, Path):  # No shell has expanded one from the config file, or on Windows.
                given[name] = Path(os.path.expanduser(value))  # noqa: PTH111 (Path.expanduser raises on "~nobody".)
        if shared:
            given["settings"] = Settings(**{name: given.pop(name) for name in shared})
        command(**given)

    run.__signature__ = inspect.Signature([each.replace(kind=each.KEYWORD_ONLY) for each in parameters])  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    app.command(hidden=hidden)(run)


def _offered(setting: inspect.Parameter) -> inspect.Parameter:
    kind = str | None if setting.annotation == AnyPath | None else setting.annotation
    return setting.replace(annotation=Annotated[kind, _OPTIONS[setting.name]])


def _load_defaults(context: typer.Context, parameter: typer.CallbackParam, value: str | None) -> str | None:
    """Runs for `--config` and `--profile` before any other option is read; the second run has both."""
    given = context.meta.setdefault("chatcompact.sources", {})
    given[parameter.name] = value
    if len(given) == 2 and not context.resilient_parsing:
        defaults = configured(_SETTING_NAMES, **given)
        # Commands have different formats, and one that is set for another command is not this one's concern.
        types = {each.name: each.type for each in context.command.params}
        if defaults.get("format") not in getattr(types.get("format"), "choices", ()):
            defaults.pop("format", None)
        context.default_map = defaults
    return value


def _source(metavar: str, text: str) -> Any:
    return typer.Option(metavar=metavar, help=text, rich_help_panel="Settings", is_eager=True, callback=_load_defaults)


@dataclass(frozen=True, kw_only=True)
class _Sources:
    config: Annotated[str | None, _source("FILE", "A TOML file of settings.")] = None
    profile: Annotated[str | None, _source("NAME", "A profile in that file.")] = None
