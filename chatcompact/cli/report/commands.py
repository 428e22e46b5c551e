"""The commands that advice ends with. Each repeats the options that the bill depends on, quoted for the shell."""

import os
import shlex
from collections.abc import Sequence

from chatcompact.cli.report.terms import Billing, Terms, upstream_of
from chatcompact.providers.servers import SAME_MODEL
from chatcompact.settings import Settings

_SETTINGS = (
    "chat_model context card preamble_tokens prices tokenizer keep trigger_messages summary_tokens drop_tags keep_tags "
    "model base_url prompt embedding_model embedding_url"
).split()


def serve_command(settings: Settings, budget_tokens: int) -> str:
    words = ["serve", "--upstream", upstream_of(settings.chat_model), "--budget", str(budget_tokens)]
    words += _settings(settings)
    if not settings.model:
        words += ["--model", SAME_MODEL]
    return _command(words)


def replay_command(terms: Terms, *flags: str) -> str:
    words = ["replay", *terms.paths, *_options(terms.settings, Settings(), ["budget"]), *_settings(terms.settings)]
    return _command([*words, *_options(terms.billing, Billing(), Billing._fields), *flags])


def _settings(settings: Settings) -> list[str]:
    return _options(settings, Settings(), _SETTINGS) + ([] if settings.recall else ["--no-recall"])


def _options(given: object, defaults: object, names: Sequence[str]) -> list[str]:
    """Those of the named options that are not at their defaults."""
    words = []
    for name in names:
        value = getattr(given, name)
        if value != getattr(defaults, name):
            words.append(f"--{name.replace('_', '-')}")
            words += [] if value is True else [str(value)]
    return words


def _command(words: Sequence[str]) -> str:
    quoted = map(_quoted_for_windows if os.name == "nt" else shlex.quote, words)
    return " ".join(["chatcompact", *quoted])


def _quoted_for_windows(word: str) -> str:
    """Its Command Prompt knows no single quotes, and no file's name there holds a double one."""
    return word if shlex.quote(word) == word else f'"{word}"'
