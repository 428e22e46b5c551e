"""From PATH arguments to chats, and from chats to output files that never replace a chat."""

import io
import os
import sys
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from chatcompact.chat import Chat, whole_characters
from chatcompact.errors import ChatCompactError, ChatError, SettingsError
from chatcompact.formats.bookkeeping import is_as_written
from chatcompact.formats.reader import parse_chat, read_chat
from chatcompact.formats.rows import MAX_FILE_BYTES, Row, read_rows
from chatcompact.formats.sillytavern import is_header


@dataclass(frozen=True)
class Source:
    path: Path
    relative: Path  # Its place within the folder that was named.
    piped: bytes | None = None  # A pipe gives its bytes only once, and some commands read a chat twice.

    @property
    def name(self) -> str:
        return whole_characters(str(self.path))

    def read(self, *, include_hidden: bool = False) -> Chat:
        if self.piped is None:
            return read_chat(self.path, include_hidden=include_hidden)
        name = "stdin" if self.name == "-" else self.name
        return parse_chat(io.BytesIO(self.piped), name, include_hidden=include_hidden)

    def rows(self) -> Iterator[Row]:
        """The file's own objects, with all that `read` leaves out."""
        try:
            with self.path.open("rb") if self.piped is None else io.BytesIO(self.piped) as file:
                yield from (row for _, row in read_rows(file, self.name, []))
        except OSError as error:
            raise ChatError(str(error.strerror)) from error

    def warnings(self, notices: Iterable[str]) -> tuple[str, ...]:
        return tuple(f"warning: {self.name}: {notice}" for notice in notices if notice)


def find_sources(paths: Iterable[str]) -> list[Source]:
    sources: list[Source] = []
    for name in dict.fromkeys(paths):
        path = Path(os.path.expanduser(name))  # noqa: PTH111 (Path.expanduser raises on "~nobody".)
        if name == "-":
            sources.append(Source(path, Path("stdin.jsonl"), _piped(sys.stdin.buffer, "stdin")))
        elif os.path.exists(path) and path.is_fifo():  # noqa: PTH110 (Path.exists raises on a name that is too long.)
            with path.open("rb") as pipe:
                sources.append(Source(path, Path(path.name), _piped(pipe, name)))
        elif not os.path.isdir(path):  # noqa: PTH112 (Path.is_dir raises on a name that is too long.)
            sources.append(Source(path, Path(path.name)))
        else:
            files = sorted(_chat_files(path))
            if not files:
                raise ChatError(f"{path}: no chats (*.jsonl) in this folder")
            sources += [Source(file, file.relative_to(path)) for file in files]
    return sources


def _piped(pipe: BinaryIO, name: str) -> bytes:
    """In pieces, since one read would set aside room for the largest chat allowed."""
    piped = io.BytesIO()
    while piece := pipe.read(2**20):
        if piped.tell() + len(piece) > MAX_FILE_BYTES:
            raise ChatError(f"{name}: over the limit of 1 GiB a file")
        piped.write(piece)
    return piped.getvalue()


def _chat_files(folder: Path) -> Iterator[Path]:
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if name not in ("backups", "node_modules") and name[0] != "."]
        yield from (Path(parent, name) for name in names if name.lower().endswith(".jsonl") and name[:2] != "._")


def check_targets(targets: Sequence[Path], sources: Sequence[Source]) -> None:
    inputs = {source.path.resolve() for source in sources if source.piped is None}
    seen: set[Path] = set()
    for target in map(Path.resolve, targets):
        if target in inputs:
            raise SettingsError(f"{target} is an input, and will not be overwritten; write somewhere else")
        if target in seen:
            raise SettingsError(f"two results would be written to {target}; name the chats' common folder instead")
        if target.is_file() and _is_chat(target) and not _is_our_copy(target, sources):
            raise SettingsError(f"{target} is a chat, and will not be overwritten; move it, or write somewhere else")
        seen.add(target)


def _is_chat(path: Path) -> bool:
    if path.name.endswith(".prompt.json"):  # Our own, though it reads as one.
        return False
    try:
        first = next(Source(path, path).rows(), {})
    except ChatError:
        return path.suffix.lower() == ".jsonl"
    return "mes" in first or "role" in first or is_header(first)


def _is_our_copy(target: Path, sources: Sequence[Source]) -> bool:
    """Whether it is named as our exports are, and has not been played since or holds only what its source does."""
    stem = target.stem.rpartition(".")[0]  # "chat", of "chat.compacted.jsonl".
    named = [source for source in sources if source.relative.stem == stem]
    if target.suffix != ".jsonl" or not named:
        return False
    try:
        header = next(Source(target, target).rows())
        visible, with_hidden = read_chat(target), read_chat(target, include_hidden=True)
        if is_as_written(header, visible) or is_as_written(header, with_hidden):
            return True
        said = {message.text for source in named for message in source.read(include_hidden=True)}
    except ChatError:
        return False
    return all(message.text in said for message in with_hidden)


def write_file(target: Path, text: str | Iterable[str]) -> None:
    """Whole or not at all, and owner-only, since it holds the chat's text."""
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=target.parent) as folder:
            draft = Path(folder, "draft")
            draft.touch(0o600)
            with draft.open("w", encoding="utf-8", newline="\n") as file:
                file.writelines([text] if isinstance(text, str) else text)
            draft.replace(target)
    except OSError as error:
        raise ChatCompactError(f"cannot write {target}: {error.strerror}") from error
