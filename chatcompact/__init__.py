"""Rolling summaries and compact prompts for long AI chats: the smallest bill that still remembers."""

from chatcompact.chat import Chat, Message
from chatcompact.compactor import Compactor
from chatcompact.errors import BudgetTooSmall, ChatCompactError
from chatcompact.formats.reader import read_chat
from chatcompact.results import Prompt, Summary

__all__ = ["BudgetTooSmall", "Chat", "ChatCompactError", "Compactor", "Message", "Prompt", "Summary", "read_chat"]
__version__ = "0.2.0"
