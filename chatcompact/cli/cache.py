"""`chatcompact cache path | verify | prune | forget`"""

from pathlib import Path
from typing import Annotated

import typer

from chatcompact.chat import Chat
from chatcompact.cli.options import Cache, add_command, option
from chatcompact.cli.terminal import counted, say, show
from chatcompact.errors import ChatError
from chatcompact.formats.reader import read_chat
from chatcompact.pipeline.edit_book import EditBook
from chatcompact.store.opening import open_store

app = typer.Typer(no_args_is_help=True, help="Find, check and clean the cache.")


def path(cache: Cache = None) -> None:
    """Print where the cache is."""
    show(open_store(cache).location)


def verify(cache: Cache = None) -> None:
    """Check every entry, and list those that are damaged."""
    from chatcompact.pipeline import upkeep

    total, damaged = upkeep.damaged_keys(open_store(cache))
    for key in damaged:
        show(f"damaged: {key}")
    show(f"{counted(total, 'entry', 'entries')}, {len(damaged):,} damaged")
    if damaged:
        say("A damaged summary is made again when it is next needed; `chatcompact cache prune` removes it now.")
        if any(key.startswith("user/") for key in damaged):
            say("Pins and corrections are kept twice, and `chatcompact cache prune` restores one copy from the other.")
        raise typer.Exit(1)


def prune(
    cache: Cache = None,
    discard_damaged: Annotated[
        bool, option(None, "Give up pins and corrections that are beyond repair.", None, "--discard-damaged")
    ] = False,
) -> None:
    """Remove summaries of text that chats no longer hold, stored prompt files, and damaged entries.

    Pins and corrections stay.
    """
    from chatcompact.pipeline import upkeep

    store = open_store(cache)
    show(f"removed {counted(upkeep.prune(store), 'entry', 'entries')}")
    done = EditBook(store).mend(discard=discard_damaged)
    if done:
        show(f"{done} the damaged pins and corrections")


def forget(
    chat: Annotated[Path, typer.Argument(help="The chat's file, even if it is gone.")],
    cache: Cache = None,
    branches: Annotated[bool, option(None, "Forget its branches and copies too.", None, "--branches")] = False,
) -> None:
    """Remove all that is stored about one chat, even paid summaries and pins, but for what another chat shares."""
    from chatcompact.pipeline import upkeep

    try:
        readings = [read_chat(chat), read_chat(chat, include_hidden=True)]
    except ChatError as error:
        say(f"warning: {error}; going by its name alone")
        readings = [Chat((), chat.resolve())]
    forgotten = upkeep.forget(open_store(cache), readings, branches=branches)
    if forgotten.branches:
        others = counted(forgotten.branches, "branch or copy", "branches or copies")
        say(f"the cache keeps what it holds of {others} of this chat; --branches removes that too")
    if not forgotten.entries and not forgotten.edits:
        raise ChatError(f"the cache holds nothing of {chat}'s own, so nothing was removed")
    show(f"removed {counted(forgotten.entries, 'entry', 'entries')}")
    if forgotten.edits:
        show(f"removed {counted(forgotten.edits, 'pin or correction', 'pins and corrections')}")
    if forgotten.shared_edits:
        shared = counted(forgotten.shared_edits, "pin or correction", "pins and corrections")
        show(f"kept {shared} that a branch or copy also has")


for command in (path, verify, prune, forget):
    add_command(app, command)
