"""`chatcompact cache path | verify | prune | forget`"""

from pathlib import Path
from typing import Annotated

import typer

from chatcompact.chat import Chat
from chatcompact.cli.options import Cache, add_command, option
from chatcompact.cli.terminal import counted, say, show
from chatcompact.compactor import Compactor
from chatcompact.errors import ChatError
from chatcompact.formats.reader import read_chat
from chatcompact.memory.anchors import mark_of
from chatcompact.pipeline.editbook import EditBook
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
    store = open_store(cache)
    show(f"removed {counted(upkeep.prune(store), 'entry', 'entries')}")
    if done := EditBook(store).mend(discard=discard_damaged):
        show(f"{done} the damaged pins and corrections")


def forget(
    chat: Annotated[Path, typer.Argument(help="The chat's file, even if it is gone.")], cache: Cache = None
) -> None:
    """Remove all that is stored about one chat, even paid summaries and pins, but for what another chat shares."""
    compactor = Compactor(cache=cache)
    try:
        messages = read_chat(chat)
    except ChatError as error:
        say(f"warning: {error}; going by its name alone")
        messages = Chat((), chat.resolve())
    with compactor.editing(messages) as editor:
        manifests = upkeep.manifests_of(compactor.store, editor.chat, set(map(mark_of, editor.passages)))
        own, shared = upkeep.edits_used(compactor.store, manifests)
        removed, spared = editor.forget(also=own, but=shared)
    show(f"removed {counted(upkeep.forget(compactor.store, manifests), 'entry', 'entries')}")
    if removed:
        show(f"removed {counted(removed, 'pin or correction', 'pins and corrections')}")
    if spared:
        show(f"kept {counted(spared, 'pin or correction', 'pins and corrections')} that a branch or copy also has")


for command in (path, verify, prune, forget):
    add_command(app, command)
