"""From PATH arguments to chats, and from chats to output files that never replace an input."""

import io
import os
import sys
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from chatcompact.chat import Chat, whole_characters
from chatcompact.errors import ChatCompactError, ChatError, SettingsError
from chatcompact.formats.reader import parse_chat, read_chat
from chatcompact.formats.rows import MAX_FILE_BYTES, Row, read_rows


@dataclass(frozen=True)
class Source:
    path: Path
    relative: Path  # Its place within the folder that was named.
    piped: bytes | None = None

    @property
    def name(self) -> str:
        return whole_characters(str(self.path))

    def read(self, *, include_hidden: bool = False) -> Chat:
        if self.piped is None:
            return read_chat(self.path, include_hidden=include_hidden)
        return parse_chat(io.BytesIO(self.piped), "stdin", include_hidden=include_hidden)

    def rows(self) -> Iterator[Row]:
        """The file's own objects, with all that `read` leaves out."""
        try:
            with self.path.open("rb") if self.piped is None else io.BytesIO(self.piped) as file:
                yield from (row for _, row in read_rows(file, self.name, []))
        except OSError as error:
            raise ChatError(str(error.strerror)) from error

    def edit_warnings(self, notices: Iterable[str]) -> tuple[str, ...]:
        return tuple(f"warning: {self.name}: {notice}; `chatcompact edit` shows it" for notice in notices)


def find_sources(paths: Iterable[str]) -> list[Source]:
    sources: list[Source] = []
    for name in dict.fromkeys(paths):
        path = Path(name)
        if name == "-":
            sources.append(Source(path, Path("stdin.jsonl"), _piped()))
        elif not os.path.isdir(path):  # noqa: PTH112 (Path.is_dir raises on a name that is too long.)
            sources.append(Source(path, Path(path.name)))
        elif found := sorted(_chat_files(path)):
            sources += [Source(file, file.relative_to(path)) for file in found]
        else:
            raise ChatError(f"{path}: no chats (*.jsonl) in this folder")
    return sources


def _piped() -> bytes:
    """In pieces, since one read would set aside room for the largest chat allowed."""
    piped = io.BytesIO()
    while piece := sys.stdin.buffer.read(2**20):
        if piped.tell() + len(piece) > MAX_FILE_BYTES:
            raise ChatError("stdin: over the limit of 1 GiB a file")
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
        seen.add(target)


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
