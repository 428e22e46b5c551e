"""The one `Compactor` that the commands, replay and the proxy all go through."""

import os
import threading
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import orjson

from chatcompact.chat import Carried, Chat, Message, whole_characters
from chatcompact.errors import SettingsError, needing_extra
from chatcompact.formats.openai import messages_from
from chatcompact.formats.sillytavern import as_sent
from chatcompact.memory.anchors import ANCHOR_MESSAGES, mark_of
from chatcompact.memory.assembly import Aside, split_asides
from chatcompact.memory.edits import lost, lost_notice
from chatcompact.memory.plan import MIN_BUDGET_TOKENS, MIN_MEMORY_TOKENS, Limits
from chatcompact.pipeline import retelling
from chatcompact.pipeline.chronicle import Chronicle
from chatcompact.pipeline.editbook import EditBook
from chatcompact.pipeline.editor import Editor
from chatcompact.pipeline.ledger import Ledger
from chatcompact.pipeline.scribe import Scribe
from chatcompact.results import Prompt, Summary, Work
from chatcompact.store.manifests import ChatState
from chatcompact.store.opening import open_store
from chatcompact.store.usage import add_usage
from chatcompact.tokens import tokenizer_for

if TYPE_CHECKING:
    from chatcompact.pipeline.dispatcher import Progress

Messages = Iterable[Message | Mapping[str, Any]]

DEFAULT_BUDGET_TOKENS = 8192
DEFAULT_CHAT_MODEL = "deepseek-flash"
_CHATS_FOLLOWED = 64
_TOKENS_FOLLOWED = 12_000_000


class Compactor:
    """Turns chats into prompts that fit a budget. Safe to share between threads, and faster for being kept.

    The keywords match the command's options, which docs/commands.md describes.
    """

    def __init__(
        self,
        *,
        budget: int = DEFAULT_BUDGET_TOKENS,
        keep: int = 5,
        trigger_messages: int | None = None,
        summary_tokens: int | None = None,
        recall: bool = True,
        embedding_model: str | None = None,
        embedding_url: str | None = None,
        chat_model: str = DEFAULT_CHAT_MODEL,
        tokenizer: str | None = None,
        cache: str | os.PathLike[str] | None = None,
        model: str | None = None,
        base_url: str | None = None,
        api_key: str | None = None,
        prompt: str | os.PathLike[str] | None = None,
        jobs: int = 16,
        timeout: float = 300,
        retry: bool = False,
        dry_run: bool = False,
        background: bool = False,
        progress: "Progress | None" = None,
    ) -> None:
        _require_at_least(MIN_BUDGET_TOKENS, budget=budget)
        _require_at_least(MIN_MEMORY_TOKENS, summary_tokens=summary_tokens)
        _require_at_least(1, keep=keep, trigger_messages=trigger_messages, jobs=jobs)
        self.limits = Limits(
            budget_tokens=budget,
            keep_messages=keep,
            trigger_messages=trigger_messages,
            summary_tokens=summary_tokens,
            recall=recall,
            paid_notes=bool(model),
        )
        self.chat_model = chat_model
        self.tokenizer = tokenizer_for(tokenizer, chat_model)
        self.store = open_store(cache)
        self.dispatcher = None
        if model or base_url:
            from chatcompact.pipeline.dispatcher import Dispatcher
            from chatcompact.summarizers.endpoint import Endpoint

            endpoint = Endpoint(
                model=model, base_url=base_url, api_key=api_key, instructions=_read(prompt), timeout_seconds=timeout
            )
            self.dispatcher = Dispatcher(
                self.store, endpoint, jobs=jobs, retry=retry, dry_run=dry_run, background=background, progress=progress
            )
        elif prompt:
            raise SettingsError("a prompt file is for a model; name one with --model")
        self._scribe = Scribe(self.store, self.dispatcher)
        self._meaning = None
        if embedding_model or embedding_url:
            with needing_extra("embeddings"):
                from chatcompact.recall.embedders import embedder_for
                from chatcompact.recall.meaning import Meaning

            embedder = embedder_for(embedding_model, embedding_url, timeout)
            self._meaning = partial(Meaning, embedder, self.store, dry_run=dry_run)
        self._dry_run = dry_run  # Its results hold stand-ins, so they must not replace the stored files or be counted.
        self._book = EditBook(self.store)
        self._chronicles: list[tuple[str | None, Chronicle]] = []  # The most recently used comes last.
        self._lock = threading.Lock()

    def compact(self, chat: Messages, *, next_message: str | None = None, save: bool = False) -> Prompt:
        """The prompt for the chat's next turn. With `save`, it and its summary are also stored as files."""
        with self._following(chat, next_message) as (chronicle, length, asides, ledger):
            prompt = chronicle.prompt(length, asides, ledger)
            prompt = _saved(prompt, ledger) if save and not self._dry_run else prompt
        is_new = "prompt_file" in ledger.new_files  # A rerun saves nothing more.
        self._count(prompt.work, saved_tokens=prompt.chat_tokens - prompt.tokens if is_new else 0)
        return prompt

    async def acompact(self, chat: Messages, *, next_message: str | None = None) -> Prompt:
        """`compact`, without holding up the event loop."""
        import asyncio

        return await asyncio.to_thread(self.compact, chat, next_message=next_message)

    def export(self, chat: Messages, *, save: bool = False) -> Prompt:
        """A prompt for another program to play on from: folded now, even if the chat fits, and with no recall."""
        with self._following(chat) as (chronicle, length, asides, ledger):
            prompt = retelling.export(chronicle, length, asides, ledger)
            prompt = _saved(prompt, ledger) if save and not self._dry_run else prompt
        self._count(prompt.work)
        return prompt

    def summarize(
        self, chat: Messages, *, brief: bool = False, by_chapter: bool = False, save: bool = False
    ) -> Summary:
        """The summary of the whole chat, or with `brief` a recap of about 200 words.

        With `by_chapter`, its parts are each chapter's notes in full, whatever the budget.
        """
        with self._following(chat) as (chronicle, length, _, ledger):
            summary = retelling.summary(chronicle, length, ledger, brief=brief, by_chapter=by_chapter)
            if save and not self._dry_run:
                summary = replace(summary, summary_file=ledger.file("summary_file", summary.text.encode(), ".txt"))
        self._count(summary.work)
        return summary

    def play(self, chat: Messages, lengths: Iterable[int]) -> Iterator[Prompt]:
        """What `compact(chat[:n])` gives for each n in turn, in time linear in the chat's length."""
        with self._following(chat) as (chronicle, _, asides, ledger):
            for length in lengths:
                ledger.work = Work()
                within = [aside for number, aside in enumerate(asides) if aside[0] + number < length]
                yield chronicle.prompt(length - len(within), within, ledger)

    def offsets(self, chat: Messages) -> list[int]:
        """For each n, the tokens of the chat's first n messages, as the budget counts them."""
        with self._following(chat) as (chronicle, length, _, _):
            return chronicle.timeline.offsets[: length + 1]

    @contextmanager
    def editing(self, chat: Messages) -> Iterator[Editor]:
        """Pin facts and correct notes. Every `Compactor` on this cache sees the change on its next call."""
        with self._following(chat) as (chronicle, length, _, ledger):
            yield Editor(chronicle, length, self._book, ledger)

    @contextmanager
    def _following(
        self, chat: Messages, next_message: str | None = None
    ) -> Iterator[tuple[Chronicle, int, list[Aside], Ledger]]:
        """Lend the chronicle that knows most of this chat, brought up to date, to one caller."""
        if not isinstance(chat, Chat):
            listed = tuple(messages_from(chat))
            chat = Chat(listed, carried=next((message.carried for message in listed if message.carried), Carried()))
        messages, asides = split_asides(chat if next_message is None else [*chat, _said_next(chat, next_message)])
        path = whole_characters(str(chat.path)) if chat.path else None
        chronicle, shared_length = self._borrow(path, messages)
        chronicle.follow(messages, shared_length, self._book.read(), chat.carried)

        def state() -> ChatState:
            story, length = chronicle.timeline.chapters, len(messages) - (next_message is not None)
            ending = story.passages[max(1, length - ANCHOR_MESSAGES) : length]
            chapters = [chapter.id for chapter in story.between(0, length)]
            return ChatState(path=path, chapters=chapters, ending=list(map(mark_of, ending)))

        ledger = Ledger(self.store, state, lambda index: messages[index].position)
        if edits := chronicle.edits.entries:
            placed = [each for each in chronicle.placed if each.since <= len(messages)]
            strays = lost(edits, placed, chronicle.timeline.marks, path, len(messages))
            ledger.work.notices += map(lost_notice, strays)
        try:
            yield chronicle, len(messages), asides, ledger
        finally:
            for name, keys in chronicle.volume_cache.changes().items():
                ledger.replace(name, keys)
            ledger.save()
        with self._lock:
            kept = self._chronicles[1 - _CHATS_FOLLOWED :]
            while sum(each.timeline.offsets[-1] for _, each in kept) > _TOKENS_FOLLOWED:
                del kept[0]
            self._chronicles = [*kept, (path, chronicle)]

    def _borrow(self, path: str | None, messages: list[Message]) -> tuple[Chronicle, int]:
        """A file has a chronicle of its own, since its manifest must hear of every entry that it uses."""
        with self._lock:
            for chronicle in (each for its_path, each in reversed(self._chronicles) if its_path == path):
                shared_length = chronicle.timeline.shared_length(messages)
                # Two chats that only open alike would take one chronicle from each other on every turn.
                if shared_length == len(messages) or 2 * shared_length >= len(chronicle.timeline.messages):
                    self._chronicles.remove((path, chronicle))
                    return chronicle, shared_length
        return Chronicle(self.limits, self.tokenizer, self._scribe, self.store, self._meaning), 0

    def _count(self, work: Work, *, saved_tokens: int = 0) -> None:
        counts = {"hits": work.cache_hits, "misses": work.summarizer_calls, "saved_tokens": saved_tokens}
        if any(counts.values()) and not self._dry_run:
            add_usage(self.store, "", counts)


def _saved(prompt: Prompt, ledger: Ledger) -> Prompt:
    return replace(
        prompt,
        summary_file=ledger.file("memory_file", prompt.summary.encode(), ".txt"),
        prompt_file=ledger.file("prompt_file", orjson.dumps(prompt.messages), ".json"),
    )


def _said_next(chat: Chat, text: str) -> Message:
    message = Message("user", whole_characters(text), chat.user_name, chat[-1].position + 1 if chat else 0)
    return message if chat and chat[-1].original else as_sent(message, chat.user_name, chat.character_name)


def _require_at_least(least: int, **values: int | None) -> None:
    for name, value in values.items():
        if value is not None and value < least:
            raise SettingsError(f"{name.replace('_', '-')} must be at least {least}, not {value}")


def _read(prompt: str | os.PathLike[str] | None) -> str | None:
    try:
        return Path(prompt).expanduser().read_text("utf-8-sig") if prompt else None
    except (OSError, UnicodeDecodeError) as error:
        raise SettingsError(f"cannot read the prompt file {prompt}: {error}") from error
