"""The `chatcompact` command, and the one place where failures become exit codes."""

import gc
import io
import os
import sys
from contextlib import suppress
from typing import Annotated, NoReturn

import typer

from chatcompact import __version__
from chatcompact.cli import cache, compact, edit, install, replay, serve, stats, summarize
from chatcompact.cli.options import add_command
from chatcompact.cli.terminal import say, show
from chatcompact.errors import ChatCompactError, SettingsError

app = typer.Typer(
    no_args_is_help=True, pretty_exceptions_enable=False, context_settings={"help_option_names": ["-h", "--help"]}
)
app.command()(install.install)
for command in (summarize.summarize, compact.compact, replay.replay, stats.stats, edit.edit, serve.serve):
    add_command(app, command)
add_command(app, install.plugin, hidden=True)
app.add_typer(cache.app, name="cache")


def _show_version(asked: bool) -> None:
    if asked:
        show(f"chatcompact {__version__}")
        raise typer.Exit


@app.callback(epilog="Example: chatcompact summarize chat.jsonl")
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version and exit.")
    ] = False,
) -> None:
    """Rolling summaries and compact prompts for long AI chats: the smallest bill that still remembers."""


def _leave_only(name: str) -> None:
    """Typer builds every command's options before it runs one, which is a noticeable part of a short run."""
    named = [each for each in app.registered_commands if each.callback and each.callback.__name__ == name]
    if named:
        app.registered_commands, app.registered_groups = named, []


def main() -> NoReturn:
    gc.set_threshold(100_000)  # Reading a chat makes many small objects and no cycles.
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # On Windows a pipe would get a legacy code page and CRLF.
            stream.reconfigure(encoding="utf-8", errors="replace", newline="\n")
    if sys.argv[1:]:
        _leave_only(sys.argv[1])
    code = 0
    try:
        app(prog_name="chatcompact")
    except ChatCompactError as error:
        say(f"error: {error}")
        code = 2 if isinstance(error, SettingsError) else 1
    except (OSError, MemoryError) as error:  # The machine's faults, such as a full disk, which may strike anywhere.
        say(f"error: {error if isinstance(error, OSError) else 'out of memory'}")
        code = 1
    except SystemExit as stop:
        code = stop.code if isinstance(stop.code, int) else 0
    if code == 130:
        say("interrupted; the summaries made so far are stored")
    with suppress(OSError):
        sys.stdout.flush()
    # All is written. An orderly exit would wait for requests in flight, which may hang, and is slow to free a chat.
    os._exit(code)
