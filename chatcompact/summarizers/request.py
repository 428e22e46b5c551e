"""What a model is asked to summarise, and what comes back."""

from dataclasses import dataclass
from typing import Literal

from chatcompact.providers.usage import Usage

Task = Literal["notes", "arc", "brief"]


@dataclass(frozen=True, kw_only=True)
class Request:
    task: Task  # notes: of a chapter's transcript; arc: notes merged and shortened; brief: a recap from notes
    text: str
    allowance_tokens: int  # About how long the reply should be, at four UTF-8 bytes a token.
    lead_in: str = ""  # The end of the chapter before, for context only.
    hints: str = ""  # Who is who.


@dataclass(frozen=True, kw_only=True)
class Reply:
    """A checked summary, or the reason why there is none. A bad reply may have been billed all the same."""

    text: str = ""
    failure: str = ""
    rejected: bool = False  # Moderation or the model refused this text, and would again.
    from_cache: bool = False
    usage: tuple[Usage, ...] = ()
