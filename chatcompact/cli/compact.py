"""`chatcompact compact`"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Annotated, Literal

import orjson

from chatcompact.chat import Chat
from chatcompact.cli.options import IncludeHidden, Json, Out, Paths, option
from chatcompact.cli.outcomes import Job, Outcome, run_job
from chatcompact.cli.sources import Source
from chatcompact.cli.terminal import as_json, counted
from chatcompact.compactor import Compactor
from chatcompact.errors import BudgetTooSmall, ChatError, SettingsError
from chatcompact.formats.openai import message_from
from chatcompact.formats.rows import Row
from chatcompact.formats.sillytavern_export import DEFAULT_CONTEXT_TOKENS, ChatFile
from chatcompact.memory.plan import MIN_BUDGET_TOKENS
from chatcompact.pipeline.limits import history_room
from chatcompact.results import Prompt
from chatcompact.settings import Settings

Format = Literal["openai", "text", "sillytavern"]
_SUFFIXES = {"openai": ".prompt.json", "text": ".prompt.txt", "sillytavern": ".compacted.jsonl"}
_PANEL = "For SillyTavern"


def compact(
    paths: Paths,
    settings: Settings,
    next: Annotated[str | None, option("TEXT", "A user message to add to the chat's end.")] = None,
    format: Annotated[Format, option(None, "JSON messages, plain text, or a chat file to import.")] = "openai",
    fresh: Annotated[bool, option(None, "Write a new chat of memory and tail alone.", _PANEL, "--fresh")] = False,
    undo: Annotated[bool, option(None, "Write the chat as it was before compacting.", _PANEL, "--undo")] = False,
    include_hidden: IncludeHidden = False,
    json: Json = False,
    out: Out = None,
) -> None:
    """Print the prompt for a chat's next turn: memory, then the newest messages.

    \b
    Examples:
      chatcompact compact chat.jsonl --context 16384 --card Teshka.png
      chatcompact compact chat.jsonl --next "What did we owe the ferryman?" --format text
      chatcompact compact chat.jsonl --format sillytavern --context 16384 --out compacted
    """
    job: Job = partial(_compact, next_message=next, format=format)
    suffix = _SUFFIXES[format]
    if undo:
        suffix = ".restored.jsonl"
    elif fresh:
        suffix = ".fresh.jsonl"
    if format == "sillytavern" or fresh or undo:
        if next is not None or (fresh and undo):
            raise SettingsError("a SillyTavern chat takes --fresh or --undo, not both, and no --next")
        job = partial(_export, fresh=fresh, undo=undo, include_hidden=include_hidden, asked=settings)
        settings = _for_export(settings)
    run_job(job, paths, settings, include_hidden=include_hidden, json=json, out=out, suffix=suffix)


def _compact(compactor: Compactor, source: Source, chat: Chat, *, next_message: str | None, format: Format) -> Outcome:
    prompt = compactor.compact(chat, next_message=next_message, save=True)
    if format == "text":
        text = "\n\n".join(f"[{item['role']}]\n{message_from(item, 0).text}" for item in prompt.messages)
    else:
        text = as_json(prompt.messages)
    return replace(_outcome(compactor, source, prompt), text=text, is_json=format == "openai")


def _for_export(settings: Settings) -> Settings:
    """An export leaves half of the room in the context for the turns to come."""
    context = settings.context or DEFAULT_CONTEXT_TOKENS
    compactor = Compactor(settings, context=context)
    half = history_room(context, settings, compactor.tokenizer.count) // 2
    return replace(settings, context=context, budget=max(MIN_BUDGET_TOKENS, min(half, compactor.budget_tokens)))


def _export(
    compactor: Compactor, source: Source, chat: Chat, *, fresh: bool, undo: bool, include_hidden: bool, asked: Settings
) -> Outcome:
    file = ChatFile(source.rows(), chat)
    if undo:
        return _undo(compactor, source, chat, file, include_hidden)
    context = asked.context or DEFAULT_CONTEXT_TOKENS
    room = history_room(context, asked, compactor.tokenizer.count)
    try:
        prompt = compactor.export(file.renumbered(), fresh=fresh, save=True)
    except BudgetTooSmall as error:
        if compactor.budget_tokens == asked.budget:
            raise
        enough = context + 3 * (error.needed_tokens - room // 2)  # The reply's and the preset's shares grow too.
        raise ChatError(
            f"the newest message and any pins need {error.needed_tokens} tokens; to leave room beside them, "
            f"raise Context Size in SillyTavern and pass --context {enough} or more"
        ) from None
    outcome = _outcome(compactor, source, prompt)
    notices = list(outcome.notices)
    if file.memory_was_changed:
        notices.append(
            f"warning: {source.name}: its memory was rewritten in SillyTavern, and is now replaced; "
            "`chatcompact edit` makes changes that last"
        )
    if prompt.folded:
        turns = (room - prompt.tokens) * len(chat) // (2 * prompt.chat_tokens)
        assumed = "" if asked.preamble_tokens or asked.card else ", if your card and preset are small (see --card)"
        notices.append(
            f"{source.name}: at a Context Size of {context:,} this lasts about {counted(turns, 'turn')}{assumed}; "
            "compact it again then, or SillyTavern drops what memory does not hold"
        )
    status = f"{counted(prompt.folded, 'message')} folded, {len(chat) - prompt.folded:,} kept; {outcome.status}"
    lines = partial(_lines, ChatFile.fresh if fresh else ChatFile.compacted, prompt, source, chat, include_hidden)
    return replace(outcome, chat_lines=lines, status=status, notices=tuple(notices))


def _undo(compactor: Compactor, source: Source, chat: Chat, file: ChatFile, include_hidden: bool) -> Outcome:
    with compactor.editing(chat) as editor:
        carried = editor.carried
    prompt = compactor.export(Chat((), carried=replace(carried, corrections=())))
    stays = f"{source.name}: the memory that --fresh gave it stays; the messages behind that are in the earlier chat"
    return Outcome(
        chat_lines=partial(_lines, ChatFile.undone, replace(prompt, carried=carried), source, chat, include_hidden),
        status=f"{counted(len(chat), 'message')} visible" if file.was_compacted else "nothing to undo",
        receipt=prompt.receipt,
        notices=(stays,) if carried.scenes else (),
    )


def _lines(
    write: Callable[[ChatFile, Prompt], Iterator[Row]], prompt: Prompt, source: Source, chat: Chat, include_hidden: bool
) -> Iterator[str]:
    try:
        yield from map(as_json, write(ChatFile(source.rows(), chat), prompt))
    except orjson.JSONEncodeError:
        raise ChatError("a field is nested too deeply to be written back") from None
    if source.read(include_hidden=include_hidden) != chat:  # Its rows were read after its messages.
        raise ChatError("the file changed while it was being compacted; run this again")


def _outcome(compactor: Compactor, source: Source, prompt: Prompt) -> Outcome:
    about = "" if compactor.tokenizer.exact else "about "
    return Outcome(
        fields={
            "summary": prompt.summary,
            "messages": prompt.messages,
            "tokens": prompt.tokens,
            "chat_tokens": prompt.chat_tokens,
            "tokens_exact": compactor.tokenizer.exact,
            "summary_file": prompt.summary_file,
            "prompt_file": prompt.prompt_file,
        },
        status=f"{about}{prompt.tokens:,} tokens, from {prompt.chat_tokens:,}",
        receipt=prompt.receipt,
        notices=source.warnings([*prompt.receipt.notices, prompt.advice]),
    )
