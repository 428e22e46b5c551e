"""`chatcompact edit`"""

import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from chatcompact.chat import Chat
from chatcompact.cli.options import IncludeHidden, option
from chatcompact.cli.sources import find_sources
from chatcompact.cli.terminal import counted, print_table, say, show, table
from chatcompact.compactor import Compactor
from chatcompact.errors import ChatCompactError, SettingsError
from chatcompact.pipeline.edits import Edit
from chatcompact.settings import Settings

if TYPE_CHECKING:
    from chatcompact.pipeline.editor import Editor

_OPENING_COLUMNS = 44


def edit(
    chat: Annotated[str, typer.Argument(metavar="CHAT", help="A chat file, or - for stdin.")],
    settings: Settings,
    notes: Annotated[int | None, option("CHAPTER", "Print a chapter's notes.")] = None,
    correct: Annotated[int | None, option("CHAPTER", "Rewrite a chapter's notes in $EDITOR.")] = None,
    file: Annotated[
        Path | None, option("FILE", "With --correct: take the new notes from here.", None, "--from")
    ] = None,
    redo: Annotated[int | None, option("CHAPTER", "Have the model write a chapter's notes again.")] = None,
    revert: Annotated[int | None, option("CHAPTER", "Remove a chapter's correction.")] = None,
    pin: Annotated[str | None, option("TEXT", "Add a fact that always stays in memory.")] = None,
    remove: Annotated[
        str | None, option("ID", "Remove a pin or a set-aside correction.", None, "--remove", "--unpin")
    ] = None,
    include_hidden: IncludeHidden = False,
) -> None:
    """Correct what is remembered of a chat, and pin facts. With no option, list its chapters and pins.

    \b
    Examples:
      chatcompact edit chat.jsonl
      chatcompact edit chat.jsonl --correct 3
      chatcompact edit chat.jsonl --pin "Tamsin cannot swim."
    """
    if sum(value is not None for value in (notes, correct, redo, revert, pin, remove)) > 1:
        raise SettingsError("choose one of --notes, --correct, --redo, --revert, --pin and --remove")
    if file and correct is None:
        raise SettingsError("--from needs --correct CHAPTER")
    if os.path.isdir(chat):  # noqa: PTH112 (Path.is_dir raises on a name that is too long.)
        raise SettingsError(f"{chat} is a folder; name one chat in it")
    messages = find_sources([chat])[0].read(include_hidden=include_hidden)
    with Compactor(settings, retry=settings.retry or redo is not None).editing(messages) as editor:
        if notes is not None:
            show(editor.notes(notes))
        elif correct is not None:
            _correct(editor, correct, file)
        elif redo is not None:
            _say_removed(editor.redo(redo))
            say(f"chapter {redo} has new notes; --notes {redo} prints them")
        elif revert is not None:
            _say_removed(editor.revert(revert))
            say(f"chapter {revert} has the summariser's notes")
        elif pin is not None:
            say(f"pinned as {editor.pin(pin)}")
        elif remove is not None:
            say(f"removed {remove}, which read:\n{editor.remove(remove)}")
        else:
            _list(editor, messages)
    stand_ins = editor.receipt.stand_ins
    if stand_ins:
        say(f"warning: the offline summariser stood in for the model: {stand_ins[0].reason}")
        raise typer.Exit(3)


def _correct(editor: "Editor", chapter: int, file: Path | None) -> None:
    if file:
        editor.correct(chapter, _read(file))
    elif not _correct_by_typing(editor, chapter):
        say("nothing was changed")
        return
    say(f"chapter {chapter} is corrected; --revert {chapter} undoes that")


def _correct_by_typing(editor: "Editor", chapter: int) -> bool:
    """Return whether the user changed the notes. The draft outlives any failure, because it was typed."""
    editor.require_identity()
    before = editor.notes(chapter)
    handle, name = tempfile.mkstemp(prefix=f"chapter-{chapter}-", suffix=".txt")
    with os.fdopen(handle, "w", encoding="utf-8") as draft:
        draft.write(f"{before}\n")
    try:
        text = _typed(Path(name))
        is_changed = text.strip() not in (before, "")
        if is_changed:
            editor.correct(chapter, text)
    except ChatCompactError as error:
        raise ChatCompactError(f"{error}; the draft is in {name}, for --from") from error
    Path(name).unlink()
    return is_changed


def _typed(draft: Path) -> str:
    windows = sys.platform == "win32"
    command = os.environ.get("VISUAL") or os.environ.get("EDITOR") or ("notepad" if windows else "vi")
    try:
        words = [word.strip('"') for word in shlex.split(command, posix=not windows)]
        program = shutil.which(words[0]) or words[0]  # On Windows, "code" is code.cmd.
        subprocess.run([program, *words[1:], str(draft)], check=True)
    except (OSError, ValueError, IndexError, subprocess.CalledProcessError) as error:
        raise ChatCompactError(f"the editor failed ({error}); EDITOR names another") from error
    return _read(draft)


def _read(file: Path) -> str:
    try:
        return file.read_text("utf-8-sig")
    except OSError as error:
        raise ChatCompactError(f"cannot read {file}: {error.strerror}") from error
    except UnicodeDecodeError:
        raise ChatCompactError(f"{file} is not UTF-8 text; save it as UTF-8") from None


def _say_removed(corrections: Iterable[Edit]) -> None:
    for correction in corrections:
        say(f"removed the correction that read:\n{correction.text}\n")


def _list(editor: "Editor", chat: Chat) -> None:
    story = [message for message in chat if not message.passing]
    rows = []
    for number, span in enumerate(editor.chapters, 1):
        messages = f"{story[span[0]].position}-{story[span[-1]].position}"
        corrected = "yes" if editor.corrections(number) else ""
        rows.append((str(number), messages, corrected, _opening(editor.passages[span[0]].text)))
    print_table(table(("Chapter", "Messages", "Corrected", "Opens with"), rows, text_columns=4))
    show(f"\n{counted(len(editor.pins), 'pin')}")
    for id, text in editor.pins.items():
        show(f"{id}  {text}")
    for stray in editor.set_aside:
        show(
            f"\nCorrection {stray.id} is set aside, because the messages under it have changed. It reads:\n{stray.text}"
        )
    if editor.set_aside:
        say("\nTo use one again, copy its text to --correct. --remove ID discards it.")


def _opening(text: str) -> str:
    from rich.text import Text

    opening = Text(" ".join(text[:200].split()))
    opening.truncate(_OPENING_COLUMNS, overflow="ellipsis")
    return opening.plain
