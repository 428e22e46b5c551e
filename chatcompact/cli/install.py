"""`chatcompact install`, and the hidden command that the installed plugin runs."""

import os
import sys
from pathlib import Path
from typing import Annotated

import typer

from chatcompact.cli.options import Cache, DropTags, KeepTags, OwnPrices, option
from chatcompact.cli.terminal import say
from chatcompact.errors import ChatCompactError
from chatcompact.settings import Settings


def install(
    folder: Annotated[Path, typer.Argument(metavar="FOLDER", help="SillyTavern's folder, which holds server.js.")],
    undo: Annotated[bool, option(None, "Remove it. Chats and memory stay.", None, "--undo")] = False,
    yes: Annotated[bool, option(None, "Do not ask first.", None, "--yes")] = False,
) -> None:
    """Put chatcompact inside SillyTavern, so that every message you send is compacted. Run it again to upgrade.

    \b
    Examples:
      chatcompact install ~/SillyTavern
      chatcompact install ~/SillyTavern --undo
    """
    from chatcompact.extension.installing import steps_to_install, steps_to_remove

    folder = folder.expanduser().absolute()
    steps = steps_to_remove(folder) if undo else steps_to_install(folder)
    if not steps:
        say(f"chatcompact is not installed in {folder}")
        return
    say(f"In {folder}, this will:")
    for step in steps:
        say(f"  - {step.description}")
    if not yes and not _agrees():
        raise ChatCompactError("nothing was changed; answer y, or add --yes")
    for step in steps:
        step.run()
    if undo:
        say("Removed. Restart SillyTavern. Your chats, pins and notes are kept.")
    else:
        say("Installed. Restart SillyTavern, reload its page, and play. The panel is under Extensions > chatcompact.")


def plugin(cache: Cache = None, prices: OwnPrices = None, drop_tags: DropTags = "", keep_tags: KeepTags = "") -> None:
    """Answer SillyTavern's server plugin on stdin and stdout, until it hangs up."""
    from chatcompact.server.extension.api import Api
    from chatcompact.server.extension.pipe import answer_lines

    api = Api(Settings(cache=cache, prices=prices, drop_tags=drop_tags, keep_tags=keep_tags))
    answer_lines(api.answer, sys.stdin.buffer, sys.stdout.buffer)
    os._exit(0)  # A plain exit would wait for notes that no page is left to fetch.


def _agrees() -> bool:
    print("Go ahead? [y/N] ", end="", file=sys.stderr, flush=True)
    return sys.stdin.readline().strip().lower() in ("y", "yes")
