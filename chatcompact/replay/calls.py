"""The summariser calls that a dry run held back, and their size."""

from collections.abc import Iterable
from typing import NamedTuple

from chatcompact.compactor import Compactor
from chatcompact.results import Receipt
from chatcompact.summarizers.request import Request
from chatcompact.tokens import MESSAGE_OVERHEAD_TOKENS


class Call(NamedTuple):
    input_tokens: int
    output_tokens: int
    extends_last: bool = False  # Its input starts with the last call's, so the provider's cache can help.


def planned_calls(compactor: Compactor, requests: Iterable[Request]) -> tuple[Call, ...]:
    """What would be sent, and a reply that uses its whole allowance."""
    if (endpoint := compactor.endpoint) is None:
        return ()
    count = compactor.tokenizer.count
    return tuple(
        Call(
            sum(count(item["content"]) + MESSAGE_OVERHEAD_TOKENS for item in endpoint.messages(request)),
            request.allowance_tokens,
        )
        for request in requests
    )


def summaries_needed(receipt: Receipt) -> int:
    """How many summaries a dry run looked for. Unsent notes are counted already, through their stand-ins."""
    return (
        receipt.cache_hits
        + receipt.summarizer_calls
        + sum(request.task != "notes" for request in receipt.unsent.values())
    )
