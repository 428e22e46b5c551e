"""The failures that a user can act on. Anything else is a bug, and keeps its traceback."""

from collections.abc import Iterator
from contextlib import contextmanager


class ChatCompactError(Exception):
    """A failure whose message says what went wrong, where, and what to try."""


class SettingsError(ChatCompactError):
    """An option has a value that cannot work."""


class ChatError(ChatCompactError):
    """One chat cannot be used. Other chats in a batch still can."""


class BudgetTooSmall(ChatError):
    def __init__(self, needed_tokens: int, budget_tokens: int) -> None:
        super().__init__(needed_tokens, budget_tokens)
        self.needed_tokens = needed_tokens
        self.budget_tokens = budget_tokens

    def __str__(self) -> str:
        return (
            f"what must be kept (the newest message and any pins) needs {self.needed_tokens} tokens, "
            f"but the budget is {self.budget_tokens}; raise the budget"
        )


class CacheError(ChatCompactError):
    """The cache cannot be read or written."""


class SummarizerError(ChatCompactError):
    """No request to the model can succeed as things stand: a wrong key, no balance, an unknown model."""


def without_chat_text(error: BaseException) -> str:
    """For a log. A bug's own message may quote the chat, so only its type and frames are shown."""
    import traceback

    if isinstance(error, ChatCompactError):
        return str(error)
    return f"{type(error).__name__}\n{''.join(traceback.format_tb(error.__traceback__))}".rstrip()


@contextmanager
def needing_extra(extra: str) -> Iterator[None]:
    """Wrap the imports of an optional feature, so that a missing one names what to install."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise ChatCompactError(
            f'this needs the "{extra}" extra ({error.name} is missing); '
            f'in the chatcompact folder, run: pip install ".[{extra}]" '
            "(or `pipx install --force`, or `uv tool install`, if you installed it so)"
        ) from error
