"""The requests to a model that a dry run held back, as calls to be billed."""

from collections.abc import Mapping

from chatcompact.compactor import Compactor
from chatcompact.replay.steps import Block, Call
from chatcompact.summarizers.request import Request
from chatcompact.tokens import MESSAGE_OVERHEAD_TOKENS


def planned_calls(compactor: Compactor, requests: Mapping[str, Request]) -> list[Call]:
    """What would be sent for each key, and a reply that uses its whole allowance."""
    if compactor.endpoint is None:
        return []
    calls = []
    for key, request in requests.items():
        texts = [message["content"] for message in compactor.endpoint.messages(request)]
        instructions, *rest = (compactor.tokenizer.count(text) + MESSAGE_OVERHEAD_TOKENS for text in texts)
        calls.append(Call(Block(texts[0], instructions), Block(key, sum(rest)), request.allowance_tokens))
    return calls
