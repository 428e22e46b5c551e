"""`chatcompact compact`"""

from functools import partial
from typing import Annotated, Literal

from chatcompact.chats.message import Chat
from chatcompact.chats.openai_format import message_from
from chatcompact.cli.batch import Outcome, run_batch
from chatcompact.cli.options import IncludeHidden, Json, Out, Paths, Settings, option
from chatcompact.cli.sources import Source
from chatcompact.cli.terminal import as_json
from chatcompact.compactor import Compactor

Format = Literal["openai", "text"]
_SUFFIXES = {"openai": ".prompt.json", "text": ".prompt.txt"}


def compact(
    paths: Paths,
    settings: Settings,
    next: Annotated[str | None, option("TEXT", "A user message to add to the chat's end.")] = None,
    format: Annotated[Format, option(None, "A JSON array of messages, or plain text.")] = "openai",
    include_hidden: IncludeHidden = False,
    json: Json = False,
    out: Out = None,
) -> None:
    """Print the prompt for a chat's next turn: memory, then the newest messages.

    \b
    Examples:
      chatcompact compact chat.jsonl --budget 4096
      chatcompact compact chat.jsonl --next "What did we owe the ferryman?" --format text
    """
    job = partial(_compact, next_message=next, format=format)
    run_batch(job, paths, settings, include_hidden=include_hidden, json=json, out=out, suffix=_SUFFIXES[format])


def _compact(compactor: Compactor, source: Source, chat: Chat, *, next_message: str | None, format: Format) -> Outcome:
    prompt = compactor.compact(chat, next_message=next_message, save=True)
    if format == "text":
        text = "\n\n".join(f"[{item['role']}]\n{message_from(item, 0).text}" for item in prompt.messages)
    else:
        text = as_json(prompt.messages)
    about = "" if compactor.tokenizer.exact else "about "
    return Outcome(
        text=text,
        is_json=format == "openai",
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
    )
