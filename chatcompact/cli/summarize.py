"""`chatcompact summarize`"""

from functools import partial
from pathlib import Path
from typing import Annotated, Literal

from chatcompact.chat import Chat
from chatcompact.cli.options import IncludeHidden, Json, Out, Paths, option
from chatcompact.cli.outcomes import Outcome, run_job
from chatcompact.cli.sources import Source
from chatcompact.cli.terminal import as_json, counted
from chatcompact.compactor import Compactor
from chatcompact.errors import SettingsError
from chatcompact.formats.markdown import markdown
from chatcompact.memory.rendering import joined
from chatcompact.results import Summary
from chatcompact.settings import DEFAULT_CHAT_MODEL, Settings

Format = Literal["text", "markdown", "lorebook"]
_SUFFIXES = {"text": ".summary.txt", "markdown": ".summary.md", "lorebook": ".lorebook.json"}
# What --dry-run gives for the default model, to which a test holds it. Loading prices would slow every run.
_USD_FOR_EACH_BYTE = 7e-8


def summarize(
    paths: Paths,
    settings: Settings,
    brief: Annotated[bool, option(None, "A recap on one page.", None, "--brief")] = False,
    chapters: Annotated[bool, option(None, "Show the messages and dates of each part.", None, "--chapters")] = False,
    format: Annotated[Format, option(None, "Plain text, Markdown by chapter, or World Info to import.")] = "text",
    include_hidden: IncludeHidden = False,
    json: Json = False,
    out: Out = None,
) -> None:
    """Print the cast, the story in scenes, and where things stand.

    \b
    Examples:
      chatcompact summarize chat.jsonl --chapters
      chatcompact summarize chat.jsonl --brief --model deepseek-flash
      chatcompact summarize chat.jsonl --format lorebook --out books
      chatcompact summarize SillyTavern/data --out summaries
    """
    if brief and (chapters or format != "text"):
        raise SettingsError(f"a brief has no chapters; choose --brief or --{'chapters' if chapters else 'format'}")
    job = partial(
        _summarize, brief=brief, chapters=chapters, format=format, has_model=bool(settings.model or settings.base_url)
    )
    run_job(job, paths, settings, include_hidden=include_hidden, json=json, out=out, suffix=_SUFFIXES[format])


def _summarize(
    compactor: Compactor, source: Source, chat: Chat, *, brief: bool, chapters: bool, format: Format, has_model: bool
) -> Outcome:
    summary = compactor.summarize(chat, brief=brief or format == "lorebook", by_chapter=format != "text", save=True)
    fields: dict[str, object] = {
        "summary": summary.text,
        "chapters": summary.parts,
        "summary_file": summary.summary_file,
    }
    about = "" if compactor.tokenizer.exact else "about "
    status = f"{counted(len(chat), 'message')} in {about}{counted(compactor.tokenizer.count(summary.text), 'token')}"
    if format == "lorebook":
        from chatcompact.formats.lorebook import lorebook

        fields["lorebook"] = book = lorebook(summary, chat)
        text = as_json(book)
        status = f"{counted(len(chat), 'message')} in {counted(len(book['entries']), 'entry', 'entries')}"
    elif format == "markdown":
        fields["markdown"] = text = markdown(summary, Path(source.name).stem if chat.path else "The story so far")
    else:
        text = _with_headings(summary) if chapters else summary.text
    notices = source.warnings(summary.receipt.notices)
    return Outcome(
        text=text,
        is_json=format == "lorebook",
        is_summary=format == "text",
        hint="" if has_model else _model_hint(chat),
        fields=fields,
        status=status,
        receipt=summary.receipt,
        notices=notices,
    )


def _model_hint(chat: Chat) -> str:
    cost_usd = _USD_FOR_EACH_BYTE * sum(len(message.text.encode()) for message in chat)
    cost = "under $0.01" if cost_usd < 0.01 else f"about ${cost_usd:,.2f}"
    return f"these are the chat's own sentences; --model {DEFAULT_CHAT_MODEL} writes a real retelling for {cost}"


def _with_headings(summary: Summary) -> str:
    earlier = summary.earlier and f"== Before this chat ==\n{summary.earlier}"
    parts = (f"== {part.heading} ==\n{part.text}" for part in summary.parts)
    return joined([summary.pinned, summary.cast_text, earlier, *parts, summary.now], "\n\n")
