"""Hold a chat with a real llama-server, then replay it: the predicted cache hits must be those that it reported."""

import json
from functools import cache
from urllib.request import ProxyHandler, Request, build_opener

import pytest
from helpers import CARAVAN

from chatcompact import Chat, Compactor, read_chat
from chatcompact.formats.openai import messages_from
from chatcompact.providers.caches import RULES
from chatcompact.providers.prices import Prices
from chatcompact.replay.bills import Service, Services
from chatcompact.replay.playing import our_totals
from chatcompact.replay.script import script_of
from chatcompact.tokens import Tokenizer

TURNS = 18


def post(url, **body):
    request = Request(url, json.dumps(body).encode(), {"Content-Type": "application/json"})
    with build_opener(ProxyHandler({})).open(request, timeout=300) as response:
        return json.load(response)


def test_predicted_cached_tokens_are_within_5_percent_of_a_real_servers(llama_url, monkeypatch):
    @cache
    def count(text):
        return len(post(f"{llama_url.removesuffix('/v1')}/tokenize", content=text)["tokens"])

    monkeypatch.setattr("chatcompact.compactor.tokenizer_for", lambda *_: Tokenizer("the server's own", True, count))
    compactor = Compactor(budget=1024, dry_run=True)
    lines = [message.text[:300] for message in read_chat(CARAVAN) if message.role == "assistant"]
    messages = [{"role": "system", "content": "You tell a story of a caravan, a line at a time."}]
    reported = 0
    for line in lines[:TURNS]:
        messages.append({"role": "user", "content": line})
        prompt = compactor.compact(messages).messages
        answer = post(f"{llama_url}/chat/completions", messages=prompt, max_tokens=12, temperature=0)
        messages.append({"role": "assistant", "content": answer["choices"][0]["message"]["content"]})
        reported += answer["usage"]["prompt_tokens_details"]["cached_tokens"]

    service = Service(Prices().tariff("small"), RULES["prefix"])
    script = script_of(Chat(tuple(messages_from(messages))), compactor)
    predicted = our_totals(script, compactor, Services(service, service)).charge
    print(f"{predicted.folds} folds; {predicted.cached_tokens:,} tokens predicted, {reported:,} reported")
    assert predicted.folds > 0
    assert predicted.cached_tokens == pytest.approx(reported, rel=0.05)
