"""An embedding endpoint's limits, faults and bill, played by a server on loopback."""

import pytest
from fake_model import Response, error

from chatcompact.errors import ChatCompactError
from chatcompact.providers import client
from chatcompact.recall.embedders import RemoteEmbedder

TEXTS = [str(number) for number in range(230)]


def embeddings(body):
    data = [{"index": index, "embedding": [int(text)]} for index, text in enumerate(body["input"])]
    return {"data": data[::-1], "usage": {"total_tokens": 2 * len(data)}}


@pytest.mark.parametrize(("limit", "refusals"), [(100, 0), (64, 1), (10, 4)])
def test_batches_keep_to_the_servers_limit_and_their_tokens_are_reported(model, limit, refusals):
    model.respond = lambda body: embeddings(body) if len(body["input"]) <= limit else error(400, "Too many")
    vectors, usage = RemoteEmbedder("e", model.url, 10).embed(TEXTS)
    assert vectors == [[int(text)] for text in TEXTS]
    assert sum(each.input_tokens for each in usage) == 2 * len(TEXTS)
    assert len(model.requests) == len(usage) + refusals


@pytest.mark.parametrize("fault", [error(503), Response(hang_up=True)])
def test_a_passing_fault_is_tried_again(model, monkeypatch, fault):
    monkeypatch.setattr(client, "BACKOFF_SECONDS", (0.001,))
    model.respond = lambda body: fault if len(model.requests) == 1 else embeddings(body)
    assert RemoteEmbedder("e", model.url, 10).embed(["7"]).vectors == [[7]]


def test_an_error_quotes_the_servers_reason(model):
    model.respond = lambda body: error(400, "This model does not embed")
    with pytest.raises(ChatCompactError, match="HTTP 400: This model does not embed"):
        RemoteEmbedder("e", model.url, 10).embed(TEXTS)
