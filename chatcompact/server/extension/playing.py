"""What the page sends of the open chat, read as the command line reads an export, and the settings that follow."""

from dataclasses import replace

from chatcompact.chat import Chat
from chatcompact.formats.sillytavern import chat_from_rows
from chatcompact.server.extension.pipe import Json
from chatcompact.server.extension.record import Record
from chatcompact.server.extension.room import SPARE_SHARE, Sizes, room_tokens
from chatcompact.settings import Settings
from chatcompact.tokens import tokenizer_for

_PLAYERS_LIMITS = ("budget", "keep", "trigger_messages")


def header_of(body: Json) -> Json:
    return {"chat_metadata": body["metadata"], "user_name": body["user_name"]}


def chat_of(body: Json) -> Chat:
    rows = [(f"message {number}", row) for number, row in enumerate(body["rows"])]
    return chat_from_rows([("the chat's metadata", header_of(body)), *rows], include_hidden=False)


def settings_of(body: Json, base: Settings) -> Settings:
    """Their `context` is what SillyTavern has left for the chat."""
    chat_model, state = body["chat_model"] or base.chat_model, body["state"]
    room = room_tokens(
        Sizes(**body["sizes"]),
        tokenizer_for(None, chat_model).count,
        measured_tokens=max(Record.read(state.get("record")).preambles, default=0),
        held_tokens=state.get("room_tokens", 0),
    )
    limits = {name: body["settings"][name] for name in _PLAYERS_LIMITS if body["settings"][name]}
    return replace(base, chat_model=chat_model, context=room, preamble_tokens=int(SPARE_SHARE * room), **limits)
