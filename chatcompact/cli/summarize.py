"""`chatcompact summarize`"""

from functools import partial
from typing import Annotated

from chatcompact.chats.message import Chat
from chatcompact.cli.batch import Outcome, run_batch
from chatcompact.cli.options import IncludeHidden, Json, Out, Paths, Settings, option
from chatcompact.cli.sources import Source
from chatcompact.cli.terminal import counted
from chatcompact.compactor import Compactor
from chatcompact.errors import SettingsError


def summarize(
    paths: Paths,
    settings: Settings,
    brief: Annotated[bool, option(None, "A recap of about 200 words.", None, "--brief")] = False,
    chapters: Annotated[bool, option(None, "Show the messages and dates of each part.", None, "--chapters")] = False,
    include_hidden: IncludeHidden = False,
    json: Json = False,
    out: Out = None,
) -> None:
    """Print the rolling summary of a whole chat.

    \b
    Examples:
      chatcompact summarize chat.jsonl --chapters
      chatcompact summarize chat.jsonl --brief --model deepseek-flash
      chatcompact summarize SillyTavern/data --out summaries
    """
    if brief and chapters:
        raise SettingsError("a brief has no chapters; choose --brief or --chapters")
    job = partial(_summarize, brief=brief, chapters=chapters)
    run_batch(job, paths, settings, include_hidden=include_hidden, json=json, out=out, suffix=".summary.txt")


def _summarize(compactor: Compactor, source: Source, chat: Chat, *, brief: bool, chapters: bool) -> Outcome:
    summary = compactor.summarize(chat, brief=brief, save=True)
    text = summary.text
    if chapters:
        text = "\n\n".join([*(f"== {part.heading} ==\n{part.text}" for part in summary.parts), summary.now]).strip()
    return Outcome(
        text=text,
        fields={"summary": summary.text, "chapters": summary.parts, "summary_file": summary.summary_file},
        status=f"{counted(len(chat), 'message')} in {counted(compactor.tokenizer.count(summary.text), 'token')}",
        work=summary.work,
    )
