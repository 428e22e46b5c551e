"""Every setting and its default, for the library and the commands alike. docs/reference.md says what each one does."""

import os
from dataclasses import dataclass
from pathlib import Path

from chatcompact.errors import SettingsError
from chatcompact.memory.plan import MIN_BUDGET_TOKENS, MIN_MEMORY_TOKENS
from chatcompact.text.markup import Tags

DEFAULT_BUDGET_TOKENS = 8192
DEFAULT_CHAT_MODEL = "deepseek-flash"

AnyPath = str | os.PathLike[str]

_LEAST = {
    "budget": MIN_BUDGET_TOKENS,
    "context": MIN_BUDGET_TOKENS,
    "preamble_tokens": 0,
    "keep": 1,
    "trigger_messages": 1,
    "summary_tokens": MIN_MEMORY_TOKENS,
    "jobs": 1,
}


@dataclass(frozen=True, kw_only=True)
class Settings:
    context: int | None = None
    preamble_tokens: int = 0
    card: AnyPath | None = None
    budget: int | None = None  # Follows from the context, or else is DEFAULT_BUDGET_TOKENS.
    keep: int = 5
    trigger_messages: int | None = None
    summary_tokens: int | None = None
    drop_tags: str = ""
    keep_tags: str = ""
    recall: bool = True
    embedding_model: str | None = None
    embedding_url: str | None = None
    model: str | None = None
    base_url: str | None = None
    prompt: AnyPath | None = None
    jobs: int = 16
    timeout: float = 300
    retry: bool = False
    dry_run: bool = False
    chat_model: str = DEFAULT_CHAT_MODEL
    tokenizer: str | None = None
    prices: str | None = None
    cache: AnyPath | None = None

    def __post_init__(self) -> None:
        for name, least in _LEAST.items():
            value = getattr(self, name)
            if value is not None and value < least:
                raise SettingsError(f"{name.replace('_', '-')} must be at least {least}, not {value}")

    @property
    def tags(self) -> Tags:
        return Tags.named(self.drop_tags, self.keep_tags)

    def instructions(self) -> str | None:
        """The text of the user's own prompt for chapter notes."""
        if not self.prompt:
            return None
        try:
            return Path(self.prompt).expanduser().read_text("utf-8-sig")
        except (OSError, UnicodeDecodeError) as error:
            raise SettingsError(f"cannot read the prompt file {self.prompt}: {error}") from error
