"""The protocol against a real server. Its model is too small to summarise well, so the wording is not judged."""

from dataclasses import replace

import pytest
from llama import CONTEXT_TOKENS

from chatcompact.errors import SummarizerError
from chatcompact.summarizers.endpoint import Endpoint
from chatcompact.summarizers.request import Request

# It holds no names, which the model could not be trusted to repeat.
FERRY = Request(task="notes", text="User: I need a ferry ticket.\n\nCharacter: That is two coins.", allowance_tokens=60)


def test_a_real_server_answers_and_reports_its_usage(llama_url: str) -> None:
    model = Endpoint(model="small", base_url=llama_url)
    first, second = model.summarize(FERRY), model.summarize(FERRY)
    assert first.text, first.failure
    assert first.usage[0].input_tokens and first.usage[0].output_tokens
    assert second.usage[0].cached_tokens


def test_text_beyond_the_context_is_a_failure_that_says_so(llama_url: str) -> None:
    request = replace(FERRY, text="Tamsin: " + "row " * CONTEXT_TOKENS)
    reply = Endpoint(model="small", base_url=llama_url).summarize(request)
    assert "context" in reply.failure and not reply.rejected


def test_a_wrong_path_names_the_fix(llama_url: str) -> None:
    with pytest.raises(SummarizerError, match="--base-url"):
        Endpoint(model="small", base_url=f"{llama_url}/wrong").summarize(FERRY)
