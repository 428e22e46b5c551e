"""Where a model is served, which key may go there, and which parameters that server understands."""

import ipaddress
import os
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from urllib.parse import urlsplit

from chatcompact.errors import SettingsError, SummarizerError
from chatcompact.providers.breakpoints import breakpoint_for

KEY_VARIABLE = "CHATCOMPACT_API_KEY"
SAME_MODEL = "same"  # Stands for the model that writes the replies.
LIMIT_PARAMETERS = ("max_tokens", "max_completion_tokens")

_TEMPERATURE = 0.2
_THINKING_ROOM_TOKENS = 6000


@dataclass(frozen=True)
class Provider:
    key_variable: str
    thinking_off: Mapping[str, object]
    limit_parameter: str = "max_tokens"


DEEPSEEK = Provider("DEEPSEEK_API_KEY", {"thinking": {"type": "disabled"}})
OPENAI = Provider("OPENAI_API_KEY", {"reasoning_effort": "none"}, "max_completion_tokens")

_PROVIDERS = {
    "api.deepseek.com": DEEPSEEK,
    "api.openai.com": OPENAI,
    "openrouter.ai": Provider("OPENROUTER_API_KEY", {"reasoning": {"enabled": False}}),
    "api.anthropic.com": Provider("ANTHROPIC_API_KEY", {}),
    "generativelanguage.googleapis.com": Provider("GEMINI_API_KEY", {"reasoning_effort": "none"}),
}
# llama.cpp and vLLM read the first switch, and Ollama the second.
_OTHER = Provider(KEY_VARIABLE, {"chat_template_kwargs": {"enable_thinking": False}, "reasoning_effort": "none"})

# A colon marks a local server's tag (deepseek-r1:8b), whose chat must not go to the maker by default.
_DEEPSEEK_MODEL = re.compile(r"deepseek-[^:/]+")
_OPENAI_MODEL = re.compile(r"(?:gpt-\d|o\d)[^:/]*")


@dataclass(frozen=True)
class Server:
    """A checked base URL. It holds no secret, so it may be shown."""

    url: str
    variable: str = KEY_VARIABLE  # Ours, for its key.

    @property
    def provider(self) -> Provider | None:
        """Whose server this is. Only TLS proves it."""
        parts = urlsplit(self.url)
        return _PROVIDERS.get(parts.hostname or "") if parts.scheme == "https" else None

    @property
    def is_loopback(self) -> bool:
        host = urlsplit(self.url).hostname or ""
        try:
            return ipaddress.ip_address(host).is_loopback
        except ValueError:
            return host == "localhost"

    @property
    def identity(self) -> str:
        """The part of the address that decides who answers. A local server's port does not."""
        parts = urlsplit(self.url)
        return ("localhost" if self.is_loopback else parts.netloc.lower()) + parts.path.removesuffix("/v1")

    @property
    def key_variables(self) -> str:
        return f"{self.variable} or {self.provider.key_variable}" if self.provider else self.variable

    def key(self, given: str | None = None) -> str:
        """The given key, else ours, else the provider's own if this is its host. Other servers may need none."""
        variables = [self.variable, self.provider.key_variable] if self.provider else [self.variable]
        key = (given or next(filter(None, map(os.environ.get, variables)), "")).strip()
        if self.provider and not key:
            raise SummarizerError(f"{self.url} needs an API key; set {self.key_variables}")
        if not (key.isascii() and key.isprintable()):
            raise SummarizerError(f"the API key holds characters that no key has; check {self.key_variables}")
        return key


def server_for(model: str, base_url: str | None) -> Server:
    if base_url:
        return Server(_checked(base_url))
    if model == SAME_MODEL:
        raise SettingsError("--model same is for `serve`, which sees each request's model; here, name the model")
    if _DEEPSEEK_MODEL.fullmatch(model):
        return Server("https://api.deepseek.com")
    if _OPENAI_MODEL.fullmatch(model):
        return Server("https://api.openai.com/v1")
    raise SettingsError(f"cannot tell who serves the model {model}; add --base-url, such as http://localhost:8080/v1")


def parameters(
    server: Server, model: str, *, limit_tokens: int, refused: Collection[str] = (), room_to_think: bool = False
) -> dict[str, object]:
    """The length limit, a low temperature and thinking off, without what the server has `refused`."""
    provider = server.provider or (DEEPSEEK if _DEEPSEEK_MODEL.fullmatch(model) else _OTHER)
    limit = provider.limit_parameter
    if limit in refused:
        limit = next(name for name in LIMIT_PARAMETERS if name != limit)
    if room_to_think or all(switch in refused for switch in provider.thinking_off):
        limit_tokens += _THINKING_ROOM_TOKENS  # This model may think regardless, and that counts against the limit.
    wishes = {"temperature": _TEMPERATURE, **provider.thinking_off}
    if provider is OPENAI and breakpoint_for(model):  # A model that takes marks charges for caching.
        wishes["prompt_cache_options"] = {"mode": "explicit"}  # No request is sent twice, so none is worth the fee.
    return {limit: limit_tokens} | {name: value for name, value in wishes.items() if name not in refused}


def _checked(base_url: str) -> str:
    # These errors do not quote the URL, because a malformed one may hold a key.
    url = base_url.strip().rstrip("/").removesuffix("/chat/completions")
    if any(mark in url for mark in "@?#"):
        raise SettingsError(f"--base-url cannot hold a password, query or fragment; put the key in {KEY_VARIABLE}")
    try:
        parts = urlsplit(url)
        host = (parts.hostname or "").encode("idna")
        valid = parts.scheme in ("http", "https") and host and parts.port != 0 and url.isprintable() and " " not in url
    except ValueError:
        valid = False
    if not valid:
        raise SettingsError("--base-url must be an http or https address, such as http://localhost:8080/v1")
    return url
