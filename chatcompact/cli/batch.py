"""The one loop over chats: in parallel, put out in order, and with no bad file stopping the rest."""

from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from functools import partial
from typing import TypeVar

import typer

from chatcompact.chat import Chat, whole_characters
from chatcompact.cli.sources import Source
from chatcompact.cli.terminal import as_json, counted, say, show
from chatcompact.cli.workers import in_processes, in_threads
from chatcompact.errors import ChatError

T = TypeVar("T")


def run_batch(
    sources: Sequence[Source],
    job: Callable[[Source, Chat], T],
    put: Callable[[Source, T], None],
    finish: Callable[[], None] | None = None,
    *,
    include_hidden: bool,
    json: bool,
    threads: int = 0,
) -> None:
    """Read each chat, run `job` on it and `put` the result; then `finish`, and exit with 1 if any chat failed.

    Jobs run in that many threads, or else in a process for each core, so a job and its result must pickle.
    """
    failed = False
    with closing(_in_parallel(partial(_attempt, job, include_hidden), sources, threads)) as attempts:
        for source, attempt in zip(sources, attempts, strict=True):
            error = attempt if isinstance(attempt, ChatError) else _put(put, source, *attempt)
            if error:
                failed = True
                say(f"error: {error}")
                if json:
                    show(as_json({"path": source.name, "error": whole_characters(str(error))}))
    if finish:
        finish()
    if failed:
        raise typer.Exit(1)


def _in_parallel(run: Callable[[Source], T], sources: Sequence[Source], threads: int) -> Generator[T, None, None]:
    if len(sources) == 1:
        yield run(sources[0])
    elif threads:
        yield from in_threads(run, sources, threads)
    else:
        yield from in_processes(run, sources)


def _attempt(job: Callable[[Source, Chat], T], include_hidden: bool, source: Source) -> tuple[T, list[str]] | ChatError:
    """The result and what reading had to say. A failure is returned, since raising it would end the batch."""
    try:
        chat = source.read(include_hidden=include_hidden)
    except ChatError as error:
        return error  # It names the file already.
    try:
        return job(source, chat), _reading_notices(source, chat)
    except ChatError as error:
        return ChatError(f"{source.name}: {error}")


def _put(put: Callable[[Source, T], None], source: Source, result: T, notices: Sequence[str]) -> ChatError | None:
    for notice in notices:
        say(notice)
    try:
        put(source, result)
    except ChatError as error:
        return ChatError(f"{source.name}: {error}")
    return None


def _reading_notices(source: Source, chat: Chat) -> list[str]:
    notices = [f"warning: {warning}" for warning in chat.warnings]
    if not chat:
        notices.append(f"{source.name}: the chat is empty (0 visible messages)")
    if chat.hidden_story:
        hidden = counted(chat.hidden_story, "hidden story message")
        notices.append(f"{source.name}: {hidden} left out; --include-hidden reads hidden story too")
    return notices
