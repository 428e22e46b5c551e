"""The options that commands share, declared once."""

import inspect
from collections.abc import Callable
from dataclasses import asdict, dataclass
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

import typer

from chatcompact.cli.config import configured
from chatcompact.compactor import DEFAULT_BUDGET_TOKENS, DEFAULT_CHAT_MODEL, Compactor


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
OwnPrices = Annotated[
    str | None, option("LIST", "Your own, in USD per million tokens: MODEL=INPUT/CACHED/OUTPUT,...", "Counting")
]


@dataclass(frozen=True, kw_only=True)
class Settings:
    """`Compactor`'s keywords, and prices, as options. A command that takes `settings` gets those that it can use."""

    budget: Annotated[int, option("N", "Most tokens for memory, tail and recall.", "Compacting")] = (
        DEFAULT_BUDGET_TOKENS
    )
    keep: Annotated[int, option("N", "Newest messages kept word for word, where they fit.", "Compacting")] = 5
    trigger_messages: Annotated[int | None, option("N", "Also fold when the tail is longer.", "Compacting")] = None
    summary_tokens: Annotated[int | None, option("N", "Most tokens for memory.", "Compacting")] = None
    recall: Annotated[bool, option(None, "Bring back lines that the user calls back to.", "Recall")] = True
    embedding_model: Annotated[str | None, option("NAME", "Match by meaning too: Hub id or folder.", "Recall")] = None
    embedding_url: Annotated[str | None, option("URL", "Ask for that model at this endpoint.", "Recall")] = None
    model: Annotated[str | None, option("NAME", "Summarise with this model, not offline.", "Summariser")] = None
    base_url: Annotated[str | None, option("URL", "Its OpenAI-compatible endpoint.", "Summariser")] = None
    prompt: Annotated[Path | None, option("FILE", "Your own instructions for chapter notes.", "Summariser")] = None
    jobs: Annotated[int, option("N", "Requests in flight.", "Summariser")] = 16
    timeout: Annotated[float, option("SECONDS", "Deadline for one summary.", "Summariser")] = 300
    retry: Annotated[bool, option(None, "Ask again for chapters that were rejected.", "Summariser", "--retry")] = False
    dry_run: Annotated[bool, option(None, "Only print the calls and their cost.", "Summariser", "--dry-run")] = False
    chat_model: ChatModel = DEFAULT_CHAT_MODEL
    tokenizer: TokenizerName = None
    prices: OwnPrices = None
    cache: Cache = None

    def compactor(self, **more: Any) -> Compactor:
        keywords = {name: value for name, value in asdict(self).items() if name != "prices"}
        return Compactor(**keywords | more)


_NOT_FOR = {
    "replay": {"dry_run", "jobs", "timeout"},
    "summarize": {"embedding_model", "embedding_url"},
    "edit": {"dry_run", "prices", "embedding_model", "embedding_url"},
    "serve": {"dry_run", "prices"},
}
# What to do this once, which no variable or file may say.
_ACTIONS = "next fresh undo notes correct file redo revert pin remove discard_damaged paths".split()
_SETTING_NAMES: set[str] = set()


def add_command(app: typer.Typer, command: Callable[..., None]) -> None:
    """Register a command, with `--config` and `--profile`, and with its `settings` spread into options."""
    own = dict(inspect.signature(command).parameters)
    offered = inspect.signature(Settings).parameters if own.pop("settings", None) else {}
    shared = {name: each for name, each in offered.items() if name not in _NOT_FOR.get(command.__name__, ())}
    parameters = [*own.values(), *shared.values(), *inspect.signature(_Sources).parameters.values()]
    _SETTING_NAMES.update(parameter.name for parameter in parameters if parameter.default is not parameter.empty)
    _SETTING_NAMES.difference_update(_ACTIONS)

    @wraps(command, assigned=("__name__", "__doc__"))
    def run(*, config: str | None, profile: str | None, **given: Any) -> None:
        if shared:
            given["settings"] = Settings(**{name: given.pop(name) for name in shared})
        command(**given)

    run.__signature__ = inspect.Signature([each.replace(kind=each.KEYWORD_ONLY) for each in parameters])  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    app.command()(run)


def _load_defaults(context: typer.Context, parameter: typer.CallbackParam, value: str | None) -> str | None:
    """Runs for `--config` and `--profile` before any other option is read; the second run has both."""
    given = context.meta.setdefault("chatcompact.sources", {})
    given[parameter.name] = value
    if len(given) == 2 and not context.resilient_parsing:
        defaults = configured(_SETTING_NAMES, **given)
        # Commands have different formats, and one that is set for another command is not this one's concern.
        formats = [getattr(each.type, "choices", ()) for each in context.command.params if each.name == "format"]
        context.default_map = {
            name: each for name, each in defaults.items() if name != "format" or any(each in some for some in formats)
        }
    return value


def _source(metavar: str, text: str) -> Any:
    return typer.Option(metavar=metavar, help=text, rich_help_panel="Settings", is_eager=True, callback=_load_defaults)


@dataclass(frozen=True, kw_only=True)
class _Sources:
    config: Annotated[str | None, _source("FILE", "A TOML file of settings.")] = None
    profile: Annotated[str | None, _source("NAME", "A profile in that file.")] = None
