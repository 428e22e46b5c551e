"""`chatcompact cache path | verify | prune | forget`"""

from pathlib import Path
from typing import Annotated

import typer

from chatcompact.chats.message import Chat
from chatcompact.chats.reader import read_chat
from chatcompact.cli.options import Cache, add_command
from chatcompact.cli.terminal import counted, say, show
from chatcompact.compactor import Compactor
from chatcompact.errors import ChatError
from chatcompact.store import upkeep
from chatcompact.store.opening import open_store

app = typer.Typer(no_args_is_help=True, help="Find, check and clean the cache.")


def path(cache: Cache = None) -> None:
    """Print where the cache is."""
    show(open_store(cache).location)


def verify(cache: Cache = None) -> None:
    """Check every entry, and list those that are damaged."""
    total, damaged = upkeep.damaged_keys(open_store(cache))
    for key in damaged:
        show(f"damaged: {key}")
    show(f"{counted(total, 'entry', 'entries')}, {len(damaged):,} damaged")
    if damaged:
        say("A damaged summary is made again when it is next needed; `chatcompact cache prune` removes it now.")
        raise typer.Exit(1)


def prune(cache: Cache = None) -> None:
    """Remove summaries of text that chats no longer hold, stored prompt files, and damaged entries."""
    show(f"removed {counted(upkeep.prune(open_store(cache)), 'entry', 'entries')}")


def forget(
    chat: Annotated[Path, typer.Argument(help="The chat's file, even if it is gone.")], cache: Cache = None
) -> None:
    """Remove all that is stored about one chat, paid summaries too, but for what another chat shares."""
    compactor = Compactor(cache=cache)
    try:
        state = compactor.state_of(read_chat(chat))
    except ChatError as error:
        say(f"warning: {error}; going by its name alone")
        state = compactor.state_of(Chat((), chat.resolve()))
    show(f"removed {counted(upkeep.forget(compactor.store, state), 'entry', 'entries')}")


for command in (path, verify, prune, forget):
    add_command(app, command)
