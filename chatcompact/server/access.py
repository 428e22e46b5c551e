"""Who may use the proxy, and which of their headers the provider sees. No I/O.

With no token, only programs on this machine may; with one, only its holders. A web page never may.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from hmac import compare_digest

from chatcompact.providers.servers import Server

TOKEN_VARIABLE = "CHATCOMPACT_TOKEN"
UPSTREAM_KEY_VARIABLE = "CHATCOMPACT_UPSTREAM_KEY"
TOKEN_HEADER = "x-chatcompact-token"

# These describe one connection or one body's encoding, or belong to one side's host.
_NOT_PASSED_ON = frozenset(
    "accept-encoding alt-svc connection content-encoding content-length cookie expect host keep-alive location "
    f"set-cookie strict-transport-security te trailer transfer-encoding upgrade {TOKEN_HEADER}".split()
)


class Refusal(Exception):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


@dataclass(frozen=True, kw_only=True)
class Access:
    token: str = field(default="", repr=False)
    upstream_key: str = field(default="", repr=False)  # For callers whose one API key field holds the token.

    def check(self, headers: Mapping[str, str]) -> None:
        """Raise a Refusal unless the request may be served. Header names are matched in any case."""
        # A page cannot leave these out. "none" is an address that the user typed.
        if "origin" in headers or headers.get("sec-fetch-site", "none") != "none":
            raise Refusal(403, "requests from web pages are refused")
        if self.token:
            if not (self._is_token(headers.get(TOKEN_HEADER, "")) or self._is_token(_bearer(headers))):
                raise Refusal(401, f"send the proxy's token as the API key, or in the header {TOKEN_HEADER}")
        elif not is_loopback(headers.get("host", "")):  # A page can point a name of its own at this machine.
            raise Refusal(403, f"use the address 127.0.0.1 or localhost, or set {TOKEN_VARIABLE}")

    def upstream_headers(self, headers: Mapping[str, str]) -> dict[str, str]:
        """The caller's own key goes on. The token never does."""
        passed = passed_on(headers)
        if not self.token:
            return passed
        # Some clients send their API key in two headers.
        passed = {name: value for name, value in passed.items() if self.token not in value}
        if self.upstream_key and self._is_token(_bearer(headers)):
            passed["authorization"] = f"Bearer {self.upstream_key}"
        return passed

    def upstream_key_in(self, headers: Mapping[str, str]) -> str:
        """The key that the provider will see, if any."""
        passed = self.upstream_headers(headers)
        return _bearer(passed) or passed.get("x-api-key", "") or passed.get("api-key", "")

    def _is_token(self, text: str) -> bool:
        return compare_digest(text.encode(errors="replace"), self.token.encode())


def passed_on(headers: Mapping[str, str]) -> dict[str, str]:
    lowered = ((name.lower(), value) for name, value in headers.items())
    return {
        name: value
        for name, value in lowered
        if name not in _NOT_PASSED_ON and not name.startswith(("proxy-", "access-control-"))
    }


def is_loopback(address: str) -> bool:
    """Takes a host as a URL spells it, with or without a port."""
    try:
        return Server(f"http://{address}").is_loopback
    except ValueError:
        return False


def _bearer(headers: Mapping[str, str]) -> str:
    return headers.get("authorization", "").partition(" ")[2].strip()
