"""What the extension may ask, for one SillyTavern user. extension/types.d.ts has the shape of each answer.

Each request brings the chat and the settings, so a process that has just been started needs nothing more.
"""

import secrets
import threading
from collections.abc import Callable
from dataclasses import replace

from chatcompact.chat import Chat
from chatcompact.compactor import Compactor
from chatcompact.errors import SettingsError
from chatcompact.formats.bookkeeping import KEY, object_at
from chatcompact.formats.sillytavern import with_names
from chatcompact.memory.plan import MIN_BUDGET_TOKENS
from chatcompact.providers.prices import Prices
from chatcompact.results import Prompt
from chatcompact.server.extension.connection import Summarizer, paying_chat
from chatcompact.server.extension.known_rows import FORGOTTEN, KnownRows
from chatcompact.server.extension.pipe import Json
from chatcompact.server.extension.playing import chat_of, header_of, settings_of
from chatcompact.server.extension.record import Record, usage_in
from chatcompact.server.extension.room import Sizes
from chatcompact.server.extension.savings import Window, plain_usage, saved_usd
from chatcompact.server.extension.sends import Breaker, Send, breaker_between, is_unmarked, preamble_tokens
from chatcompact.server.extension.views import chapter_behind, set_aside_of, view_of
from chatcompact.server.extension.writer import Writer
from chatcompact.server.recent import RecentCompactors
from chatcompact.settings import Settings
from chatcompact.tokens import tokenizer_for

_MOST_PINNED_SHARE = 0.5  # Of the budget.
_EMPTIED = "…"  # Stands for notes that the player has deleted, so that there is a line to click and revert.


class Api:
    def __init__(self, base: Settings) -> None:
        self._base = base
        self._prices = Prices(base.prices)
        self._offline = RecentCompactors(Compactor)
        self._writers: dict[Summarizer, Writer] = {}
        self._known_rows = KnownRows()
        self._lock = threading.Lock()

    def answer(self, action: str, body: Json) -> object:
        actions: dict[str, Callable[[Json], object]] = {
            "compact": self._compact,
            "report": self._report,
            "pin": self._pin,
            "unpin": self._unpin,
            "chapter": self._chapter,
            "correct": self._correct,
            "revert": self._revert,
            "discard": self._discard,
            "redo": self._redo,
            "estimate": self._estimate,
            "calls": self._calls,
            "answer": self._answer,
        }
        if action not in actions:
            raise SettingsError('the extension is of another version; run "chatcompact install" again')
        if "earlier_rows" in body:
            body = body | {"rows": self._known_rows.whole(body)}
            if body["rows"] is None:
                return FORGOTTEN
        paying_chat.set(body.get("chat_key", ""))
        return actions[action](body)

    def _compact(self, body: Json) -> Json:
        chat, compactor = chat_of(body), self._compactor(body, spend=body["spend"])
        prompt = self._prompt(chat, compactor, body)
        view = view_of(prompt, chat, header_of(body), body["rows"])
        if prompt.receipt.notices:
            with compactor.editing(chat) as editor:
                view |= set_aside_of(prompt, editor)
        return view | {"budget_tokens": compactor.budget_tokens, "room_tokens": compactor.settings.context}

    def _prompt(self, chat: Chat, compactor: Compactor, body: Json) -> Prompt:
        """Memory gives way to a message that is over the budget, or SillyTavern would drop that message."""
        prompt = compactor.compact(chat, overflow=True)
        room_tokens = (compactor.settings.context or 0) - compactor.settings.preamble_tokens
        left_tokens = room_tokens - (prompt.tokens - prompt.memory_tokens)
        if prompt.tokens > room_tokens and left_tokens >= MIN_BUDGET_TOKENS:
            smaller = self._compactor(body | {"settings": body["settings"] | {"budget": left_tokens}})
            prompt = replace(smaller.compact(chat, overflow=True), receipt=prompt.receipt, advice=prompt.advice)
        if prompt.tokens > room_tokens:
            raise SettingsError("the newest message leaves too little for memory; raise the context size")
        return prompt

    def _report(self, body: Json) -> Json:
        send = Send(**body["sent"])
        before = Send(**body["previous"]) if body["previous"] else None
        count = tokenizer_for(None, send.chat_model or self._base.chat_model).count
        usage = usage_in(body["usage"])
        breaker = breaker_between(before, send) if before else None
        if is_unmarked(send, usage):
            breaker = Breaker("unmarked")
        sizes, tariff = Sizes(**body["sizes"]), self._prices.tariff(send.chat_model)
        scale = sizes.scale(count)
        preamble = preamble_tokens(send, body["text_tokens"], scale, count)
        window = Window(preamble_tokens=preamble / scale, context_tokens=sizes.context_tokens / scale)
        record = Record.read(body.get("record")).after(
            preamble_tokens=preamble,
            breaker=breaker,
            usage=usage,
            saved_usd=saved_usd(usage, plain_usage(send, before, usage, window, breaker), tariff),
        )
        return record.fields()

    def _pin(self, body: Json) -> Json:
        chat = chat_of(body)
        text = " ".join(with_names(body["text"], chat.user_name, chat.character_name).split())
        if not text:
            raise SettingsError("there is nothing to pin")
        pins, compactor = chat.carried.pins, self._compactor(body)
        if text not in pins.values():
            pins = pins | {secrets.token_hex(4): text}
        tokens, most = sum(map(compactor.tokenizer.count, pins.values())), _MOST_PINNED_SHARE * compactor.budget_tokens
        if tokens > most:
            raise SettingsError(f"pins may take {most:,.0f} tokens, and would take {tokens:,}; shorten or remove some")
        return _carried_with(pins, body)

    def _unpin(self, body: Json) -> Json:
        chat = chat_of(body)
        pins = {id: text for id, text in chat.carried.pins.items() if id != body["id"]}
        with self._compactor(body).editing(replace(chat, carried=replace(chat.carried, pins=pins))) as editor:
            if body["id"] in editor.pins:  # It was made on the command line.
                editor.remove(body["id"])
        return _carried_with(pins, body)

    def _chapter(self, body: Json) -> Json:
        chat, compactor = chat_of(body), self._compactor(body)
        memory = self._prompt(chat, compactor, body).memory
        with compactor.editing(chat) as editor:
            return chapter_behind(body["scene"], body["line"], memory, editor, chat)

    def _correct(self, body: Json) -> None:
        with self._compactor(body).editing(chat_of(body)) as editor:
            editor.correct(body["chapter"], body["text"].strip() or _EMPTIED)

    def _revert(self, body: Json) -> None:
        with self._compactor(body).editing(chat_of(body)) as editor:
            editor.revert(body["chapter"])

    def _discard(self, body: Json) -> None:
        with self._compactor(body).editing(chat_of(body)) as editor:
            editor.remove(body["id"])

    def _redo(self, body: Json) -> None:
        self._writer(body["settings"]["summarizer"]).redo(chat_of(body), settings_of(body, self._base), body["chapter"])

    def _estimate(self, body: Json) -> Json:
        return self._writer(body["summarizer"]).estimate(chat_of(body), settings_of(body, self._base))

    def _calls(self, body: Json) -> Json:
        return self._writer(body["summarizer"]).calls(body["in_hand"])

    def _answer(self, body: Json) -> None:
        relay = self._writer(body["summarizer"]).relay
        if "error" in body:
            relay.fail(body["id"], body["error"])
        else:
            relay.answer(body["id"], body["reply"], body["text"])

    def _compactor(self, body: Json, *, spend: bool = False) -> Compactor:
        settings, summarizer = settings_of(body, self._base), body["settings"]["summarizer"]
        return self._writer(summarizer).compactor(settings, spend=spend) if summarizer else self._offline.get(settings)

    def _writer(self, fields: Json) -> Writer:
        summarizer = Summarizer(**fields)
        with self._lock:
            if summarizer not in self._writers:
                self._writers[summarizer] = Writer(summarizer, self._prices.tariff(summarizer.model))
            return self._writers[summarizer]


def _carried_with(pins: dict[str, str], body: Json) -> Json:
    """What the page should keep in the chat's metadata."""
    return object_at(body["metadata"], KEY, "carried") | {"pins": pins}
