"""The one `Compactor` that the commands, replay, the proxy and the extension all go through."""

import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import orjson

from chatcompact.chat import Chat, Message, Passing, split_passing, whole_characters
from chatcompact.errors import SettingsError, needing_extra
from chatcompact.formats.openai import messages_from
from chatcompact.formats.sillytavern import as_sent
from chatcompact.memory.timeline import common_start
from chatcompact.pipeline.cores import ONE_CORE, Cores
from chatcompact.pipeline.edit_book import EditBook
from chatcompact.pipeline.following import FollowedChat, Shared, path_of
from chatcompact.pipeline.limits import limits_for
from chatcompact.pipeline.prompting import prompt_for
from chatcompact.results import Prompt, Receipt, Summary
from chatcompact.settings import Settings
from chatcompact.store.opening import open_store
from chatcompact.store.scratch import ScratchStore
from chatcompact.store.usage import add_usage
from chatcompact.tokens import tokenizer_for

if TYPE_CHECKING:
    from chatcompact.memory.chapters import Chapters
    from chatcompact.pipeline.editor import Editor
    from chatcompact.pipeline.manifests import ChatCache
    from chatcompact.recall.meaning import Meaning
    from chatcompact.summarizers.endpoint import Endpoint
    from chatcompact.summarizers.paid import Background, PaidSummarizer, Progress, Summarizer

Messages = Iterable[Message | Mapping[str, Any]]

_CHATS_FOLLOWED = 64
_BYTES_FOLLOWED = 96 * 2**20


class Compactor:
    """Turns chats into prompts that fit a budget. Safe to share between threads, and faster for being kept.

    Its keywords are the fields of `Settings`, which match the command's options.
    """

    def __init__(
        self,
        settings: Settings | None = None,
        *,
        api_key: str | None = None,
        background: bool = False,
        endpoint: "Endpoint | None" = None,
        progress: "Progress | None" = None,
        cores: Cores = ONE_CORE,
        **options: Any,
    ) -> None:
        self.settings = settings = replace(settings or Settings(), **options)
        self.tokenizer = tokenizer_for(settings.tokenizer, settings.chat_model)
        self.store = open_store(settings.cache)
        if settings.dry_run:
            self.store = ScratchStore(self.store)
        self.endpoint = endpoint or _endpoint(settings, api_key)
        self.background: Background | None = None
        self._paid: PaidSummarizer | None = None
        self._shared = Shared(
            limits=limits_for(settings, self.tokenizer.count, paid_notes=self.endpoint is not None),
            chat_model=settings.chat_model,
            tokenizer=self.tokenizer,
            cores=cores,
            tags=settings.tags,
            store=self.store,
            book=EditBook(self.store),
            summarizer=self._summarizer(background, progress),
            background=self.background,
            meaning=self._meaning(),
        )
        self.budget_tokens = self._shared.limits.budget_tokens
        self._chats: list[FollowedChat] = []  # The most recently used comes last.
        self._lock = threading.Lock()

    def compact(
        self, chat: Messages, *, next_message: str | None = None, save: bool = False, overflow: bool = False
    ) -> Prompt:
        """The prompt for the chat's next turn. With `save`, it and its summary are also stored as files.

        With `overflow`, a newest message that is over the budget goes through with memory, and raises no error.
        """
        with self._following(chat, next_message) as (followed, passing):
            prompt = prompt_for(followed, passing, overflow=overflow, save=save)
            is_new = False
            if save:
                prompt, is_new = _saved(prompt, followed.cache)
        saved_tokens = prompt.chat_tokens - prompt.tokens if is_new else 0  # A rerun saves nothing more.
        self._count(prompt.receipt, saved_tokens=saved_tokens)
        return prompt

    async def acompact(self, chat: Messages, *, next_message: str | None = None) -> Prompt:
        """`compact`, without holding up the event loop."""
        import asyncio

        return await asyncio.to_thread(self.compact, chat, next_message=next_message)

    def summarize(
        self, chat: Messages, *, brief: bool = False, by_chapter: bool = False, save: bool = False
    ) -> Summary:
        """The summary of the whole chat, or with `brief` a recap on one page.

        With `by_chapter`, its parts are each chapter's notes in full, whatever the budget.
        """
        from chatcompact.pipeline import retelling

        with self._following(chat) as (followed, _):
            summary = retelling.summary(followed, brief=brief, by_chapter=by_chapter)
            if save:
                path, _ = followed.cache.file("summary_file", summary.text.encode(), ".txt")
                summary = replace(summary, summary_file=path)
        self._count(summary.receipt)
        return summary

    def export(self, chat: Messages, *, fresh: bool = False, save: bool = False) -> Prompt:
        """A prompt for another program to play on from: folded now, even if the chat fits, and with no recall.

        With `fresh`, it is for a new chat that holds the tail alone, and carries the notes on the rest.
        """
        from chatcompact.pipeline import retelling

        with self._following(chat) as (followed, passing):
            prompt = self._fresh_export(followed, passing) if fresh else retelling.export(followed, passing)
            if save:
                prompt, _ = _saved(prompt, followed.cache)
        self._count(prompt.receipt)
        return prompt

    def play(self, chat: Messages, lengths: Iterable[int], *, overflow: bool = False) -> Iterator[Prompt]:
        """What `compact(chat[:n])` gives for each n in turn, in time linear in the chat's length."""
        with self._following(chat) as (followed, passing):
            for length in lengths:
                # A length counts passing messages too, and `number` of them come before this one.
                within = [each for number, each in enumerate(passing) if each.place + number < length]
                followed.turn_to(length - len(within))
                yield prompt_for(followed, within, overflow=overflow)

    def offsets(self, chat: Messages) -> list[int]:
        """For each n, the tokens of the chat's first n messages, as the budget counts them."""
        with self._following(chat) as (followed, _):
            return followed.timeline.offsets[: followed.length + 1]

    @contextmanager
    def editing(self, chat: Messages) -> Iterator["Editor"]:
        """Pin facts and correct notes."""
        from chatcompact.pipeline.editor import Editor

        chat = _as_chat(chat)
        with self._following(chat) as (followed, _):
            yield Editor(followed, self._paid, names=(chat.user_name, chat.character_name))

    def close(self) -> None:
        """Ask the model for nothing more. Requests in flight are stored when they end."""
        if self._paid:
            self._paid.close()

    @contextmanager
    def _following(
        self, chat: Messages, next_message: str | None = None
    ) -> Iterator[tuple[FollowedChat, list[Passing]]]:
        """Lend the followed chat that knows most of this one, brought up to date, to one caller."""
        chat = _as_chat(chat)
        unsent = [] if next_message is None else [_said_next(chat, next_message)]
        messages, passing = split_passing([*chat, *unsent])
        followed, shared_length = self._borrow(chat, messages)
        followed.follow(messages, shared_length, chat.carried, unsent=len(unsent))
        try:  # Half followed, it would be saved as some other chat, whose entries `forget` would spare.
            yield followed, passing
        finally:
            followed.cache.save()
        with self._lock:
            kept = self._chats[1 - _CHATS_FOLLOWED :]
            while sum(each.held_bytes for each in kept) > _BYTES_FOLLOWED:
                del kept[0]
            self._chats = [*kept, followed]

    def _borrow(self, chat: Chat, messages: list[Message]) -> tuple[FollowedChat, int]:
        """A followed chat for these messages, and how many of them it has already.

        A file is followed on its own, since its manifest must hear of every entry that it uses.
        """
        path, has_hidden_story = path_of(chat), bool(chat.hidden_story)
        with self._lock:
            for followed in reversed(self._chats):
                if (followed.path, followed.has_hidden_story) != (path, has_hidden_story):
                    continue
                shared_length = common_start(messages, followed.timeline.messages)
                # Two chats that only open alike would take it from each other on every turn.
                if shared_length == len(messages) or 2 * shared_length >= len(followed.timeline.messages):
                    self._chats.remove(followed)
                    return followed, shared_length
        return FollowedChat(self._shared, path, has_hidden_story=has_hidden_story), 0

    def _fresh_export(self, followed: FollowedChat, passing: list[Passing]) -> Prompt:
        from chatcompact.pipeline import retelling

        cut, carried, receipt = retelling.continuation(followed)
        moved = [Passing(max(0, place - cut), message) for place, message in passing]
        continued = FollowedChat(self._shared, None, has_hidden_story=False)
        continued.cache = followed.cache  # Until it is played, it is too short to be told for a branch of that chat.
        continued.follow(followed.timeline.messages[cut : followed.length], 0, carried)
        prompt = retelling.export(continued, moved)
        receipt.add(prompt.receipt)
        chat_tokens = followed.timeline.offsets[followed.length]
        return replace(prompt, folded=cut, chat_tokens=chat_tokens, carried=carried, receipt=receipt)

    def _summarizer(self, background: bool, progress: "Progress | None") -> "Summarizer | None":
        if self.endpoint is None:
            return None
        from chatcompact.summarizers.paid import Background, PaidSummarizer, StoredOnly

        settings = self.settings
        paid = PaidSummarizer(self.store, self.endpoint, jobs=settings.jobs, retry=settings.retry, progress=progress)
        if settings.dry_run:
            return StoredOnly(paid)
        self._paid = paid
        self.background = Background(paid) if background else None
        return self.background or paid

    def _meaning(self) -> "Callable[[Chapters, ChatCache], Meaning] | None":
        settings = self.settings
        if not settings.embedding_model and not settings.embedding_url:
            return None
        with needing_extra("embeddings"):
            from chatcompact.recall.embedders import embedder_for
            from chatcompact.recall.meaning import Meaning
        embedder = embedder_for(settings.embedding_model, settings.embedding_url, settings.timeout)
        return partial(Meaning, embedder, dry_run=settings.dry_run)

    def _count(self, receipt: Receipt, *, saved_tokens: int = 0) -> None:
        counts = {"hits": receipt.cache_hits, "misses": receipt.summarizer_calls, "saved_tokens": saved_tokens}
        if any(counts.values()):
            add_usage(self.store, "", counts)


def _endpoint(settings: Settings, api_key: str | None) -> "Endpoint | None":
    if not settings.model and not settings.base_url:
        if settings.prompt:
            raise SettingsError("a prompt file is for a model; name one with --model")
        return None
    from chatcompact.summarizers.endpoint import Endpoint

    return Endpoint(
        model=settings.model,
        base_url=settings.base_url,
        api_key=api_key,
        instructions=settings.instructions(),
        timeout_seconds=settings.timeout,
    )


def _saved(prompt: Prompt, cache: "ChatCache") -> tuple[Prompt, bool]:
    """The prompt with its files, and whether it is new."""
    summary_file, _ = cache.file("memory_file", prompt.summary.encode(), ".txt")
    prompt_file, is_new = cache.file("prompt_file", orjson.dumps(prompt.messages), ".json")
    return replace(prompt, summary_file=summary_file, prompt_file=prompt_file), is_new


def _as_chat(chat: Messages) -> Chat:
    if isinstance(chat, Chat):
        return chat
    messages = tuple(messages_from(chat))
    for message in messages:
        if message.carried:
            return Chat(messages, carried=message.carried)
    return Chat(messages)


def _said_next(chat: Chat, text: str) -> Message:
    message = Message("user", whole_characters(text), chat.user_name, chat[-1].position + 1 if chat else 0)
    if chat and chat[-1].original:  # Macros are SillyTavern's, and mean nothing among a caller's own dicts.
        return message
    return as_sent(message, chat.user_name, chat.character_name)
