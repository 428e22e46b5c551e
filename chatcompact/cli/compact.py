"""`chatcompact compact`"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Annotated, Literal

import orjson

from chatcompact.chat import Chat
from chatcompact.cli.options import IncludeHidden, Json, Out, Paths, Settings, option
from chatcompact.cli.outcomes import Job, Outcome, run_job
from chatcompact.cli.sources import Source
from chatcompact.cli.terminal import as_json, counted
from chatcompact.compactor import Compactor
from chatcompact.errors import BudgetTooSmall, ChatError, SettingsError
from chatcompact.formats.openai import message_from
from chatcompact.formats.rows import Row
from chatcompact.formats.sillytavern_export import DEFAULT_CONTEXT_TOKENS, ChatFile, budget_for, context_for
from chatcompact.memory.plan import MIN_BUDGET_TOKENS
from chatcompact.results import Prompt

Format = Literal["openai", "text", "sillytavern"]
_SUFFIXES = {"openai": ".prompt.json", "text": ".prompt.txt", "sillytavern": ".compacted.jsonl"}
_PANEL = "For SillyTavern"


def compact(
    paths: Paths,
    settings: Settings,
    next: Annotated[str | None, option("TEXT", "A user message to add to the chat's end.")] = None,
    format: Annotated[Format, option(None, "JSON messages, plain text, or a chat file to import.")] = "openai",
    context: Annotated[int, option("N", "Your Context Size. More keeps more.", _PANEL)] = DEFAULT_CONTEXT_TOKENS,
    fresh: Annotated[bool, option(None, "Write a new chat of memory and tail alone.", _PANEL, "--fresh")] = False,
    undo: Annotated[bool, option(None, "Write the chat as it was before compacting.", _PANEL, "--undo")] = False,
    include_hidden: IncludeHidden = False,
    json: Json = False,
    out: Out = None,
) -> None:
    """Print the prompt for a chat's next turn: memory, then the newest messages.

    \b
    Examples:
      chatcompact compact chat.jsonl --budget 4096
      chatcompact compact chat.jsonl --next "What did we owe the ferryman?" --format text
      chatcompact compact chat.jsonl --format sillytavern --context 16384 --out compacted
    """
    job: Job = partial(_compact, next_message=next, format=format)
    suffix = ".restored.jsonl" if undo else ".fresh.jsonl" if fresh else _SUFFIXES[format]
    if format == "sillytavern" or fresh or undo:
        if next is not None or (fresh and undo):
            raise SettingsError("a SillyTavern chat takes --fresh or --undo, not both, and no --next")
        if context < (least := context_for(MIN_BUDGET_TOKENS)):
            raise SettingsError(f"context must be at least {least}, not {context}")
        settings = replace(settings, budget=min(settings.budget, budget_for(context)))
        job = partial(_undo if undo else partial(_export, context=context, fresh=fresh), include_hidden=include_hidden)
    run_job(job, paths, settings, include_hidden=include_hidden, json=json, out=out, suffix=suffix)


def _compact(compactor: Compactor, source: Source, chat: Chat, *, next_message: str | None, format: Format) -> Outcome:
    prompt = compactor.compact(chat, next_message=next_message, save=True)
    if format == "text":
        text = "\n\n".join(f"[{item['role']}]\n{message_from(item, 0).text}" for item in prompt.messages)
    else:
        text = as_json(prompt.messages)
    return replace(_outcome(compactor, source, prompt), text=text, is_json=format == "openai")


def _export(
    compactor: Compactor, source: Source, chat: Chat, *, context: int, fresh: bool, include_hidden: bool
) -> Outcome:
    file = ChatFile(source.rows(), chat)
    limited_by_context = compactor.limits.budget_tokens == budget_for(context)
    try:
        prompt = compactor.export(chat, save=True)
    except BudgetTooSmall as error:
        if not limited_by_context:
            raise
        raise ChatError(
            f"the newest message and any pins need {error.needed_tokens} tokens; to leave room beside them, "
            f"raise Context Size in SillyTavern and pass --context {context_for(error.needed_tokens)} or more"
        ) from None
    write = partial(ChatFile.fresh if fresh else ChatFile.compacted, prompt=prompt)
    outcome = _outcome(compactor, source, prompt)
    notices = list(outcome.notices)
    if file.memory_was_changed:
        notices.append(
            f"warning: {source.name}: its memory was rewritten in SillyTavern, and is now replaced; "
            "`chatcompact edit` makes changes that last"
        )
    if prompt.folded:
        larger = "Context Size, given here with --context," if limited_by_context else "--budget"
        notices.append(
            f"{source.name}: made for a context of {context:,} tokens, with {context - prompt.tokens:,} left "
            f"for the card and new turns; a larger {larger} keeps more"
        )
    status = f"{counted(prompt.folded, 'message')} folded, {len(chat) - prompt.folded:,} kept; {outcome.status}"
    lines = partial(_lines, write, source, chat, include_hidden)
    return replace(outcome, chat_lines=lines, status=status, notices=tuple(notices))


def _undo(compactor: Compactor, source: Source, chat: Chat, *, include_hidden: bool) -> Outcome:
    file = ChatFile(source.rows(), chat)
    with compactor.editing(chat) as editor:
        pins = {id: text for id, text in chat.carried.pins.items() if id in editor.pins}
    stays = f"{source.name}: the memory that --fresh gave it stays; the messages behind that are in the earlier chat"
    return Outcome(
        chat_lines=partial(_lines, partial(ChatFile.undone, pins=pins), source, chat, include_hidden),
        status=f"{counted(len(chat), 'message')} visible" if file.was_compacted else "nothing to undo",
        notices=(stays,) if chat.carried.notes else (),
    )


def _lines(
    write: Callable[[ChatFile], Iterator[Row]], source: Source, chat: Chat, include_hidden: bool
) -> Iterator[str]:
    try:
        yield from map(as_json, write(ChatFile(source.rows(), chat)))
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
        work=prompt.work,
        notices=source.edit_warnings(prompt.work.notices),
    )
