"""What the panel is told that notes have cost."""

import pytest
from fake_model import completion

from chatcompact.providers.faults import Answer
from chatcompact.providers.prices import Prices
from chatcompact.server.extension.connection import RelayedEndpoint, Summarizer
from chatcompact.summarizers.request import Request


class Page:
    def post(self, path, body, *, timeout_seconds):
        return Answer(200, completion("Orrin sold the lamp.", prompt_tokens=1000, completion_tokens=10))


@pytest.mark.parametrize(
    ("url", "prices", "spent_usd"),
    [("https://a.invalid", "m=2/2/0", 0.002), ("https://a.invalid", None, None), ("http://127.0.0.1", None, 0)],
)
def test_notes_by_a_hosted_model_of_unknown_price_are_not_free(url, prices, spent_usd):
    summarizer = Summarizer(connection="", source="custom", url=url, model="m", instructions="")
    endpoint = RelayedEndpoint(summarizer, Page(), Prices(prices).tariff("m"))
    assert endpoint.summarize(Request(task="notes", text="Orrin: I sold the lamp.", allowance_tokens=80)).text
    endpoint = endpoint.renewed()
    assert [cost["usd"] for cost in endpoint.new_costs()] == [spent_usd]
    assert endpoint.new_costs() == []
