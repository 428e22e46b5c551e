"""`chatcompact serve`"""

from typing import Annotated

import typer

from chatcompact.cli.options import option
from chatcompact.cli.terminal import say
from chatcompact.errors import SettingsError, needing_extra
from chatcompact.settings import Settings


def serve(
    settings: Settings,
    upstream: Annotated[str | None, option("URL", "The chat provider's OpenAI-compatible base URL.")] = None,
    host: Annotated[str, option("ADDRESS", "Where to listen. Beyond loopback, set CHATCOMPACT_TOKEN.")] = "127.0.0.1",
    port: Annotated[int, option("N", "0 takes any free port.")] = 8484,
    reply_ttl: Annotated[float, option("SECONDS", "Answer a repeated request from memory. Defeats swipes.")] = 0,
) -> None:
    """Compact live chats: a proxy for SillyTavern, or any OpenAI-compatible client, to point at.

    With --model same, each chat's own model and key write its notes.

    \b
    Examples:
      chatcompact serve --upstream https://api.deepseek.com --model same
      chatcompact serve --upstream http://localhost:8080/v1 --budget 4096
    """
    import logging

    with needing_extra("serve"):
        from chatcompact.server.running import run_proxy

    if not 0 <= port <= 65535:
        raise SettingsError(f"port must be from 0 to 65535, not {port}")
    if not reply_ttl >= 0:
        raise SettingsError(f"reply-ttl must be at least 0, not {reply_ttl}")
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s", datefmt="%Y-%m-%d %H:%M:%S")
    logging.getLogger("chatcompact").setLevel(logging.INFO)
    run_proxy(settings, upstream=upstream or "", host=host, port=port, reply_ttl_seconds=reply_ttl, say=say)
    raise typer.Exit(130)
