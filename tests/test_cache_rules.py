"""A worked example for each provider's cache. Every figure can be checked by hand."""

from datetime import UTC, datetime, timedelta

import pytest

from chatcompact.errors import SettingsError
from chatcompact.providers.caches import RULES, Outline, Prefix, ProviderCache, rule_for

START = datetime(2026, 3, 2, 12, tzinfo=UTC)


def prompt(tail_tokens, *, tail="", **system):
    """A system message of named pieces, and a tail that extends any other of the same name."""
    prefixes = [Prefix()]
    for name, tokens in system.items():
        prefixes.append(prefixes[-1].then(name, tokens))
    return Outline(tuple(prefixes[1:]), (prefixes[-1].then(tail, tail_tokens),))


def served(rule, *prompts, reply_tokens=100):
    cache = ProviderCache(RULES[rule])
    return [cache.send(each, reply_tokens=reply_tokens) for each in prompts]


def cached(rule, *prompts):
    return [each.cached_tokens for each in served(rule, *prompts)]


def test_deepseek_hits_on_an_earlier_request_and_its_reply():
    assert cached("deepseek", prompt(1000), prompt(1150)) == [0, 1100]


def test_deepseek_stores_a_shared_start_only_once_two_requests_have_parted_there():
    prompts = [prompt(200, tail=name, card=500) for name in "BCD"]
    assert cached("deepseek", *prompts) == [0, 0, 500]


def test_a_local_server_hits_on_the_longest_prefix_at_once():
    prompts = [prompt(200, a=500, b=300), prompt(200, a=500, c=300), prompt(350, a=500, c=300)]
    assert cached("prefix", *prompts) == [0, 500, 1100]


def test_older_openai_models_hit_in_steps_of_128_from_1024_up():
    assert cached("openai-old", prompt(1000), prompt(1200), prompt(1400)) == [0, 0, 1152]
    assert cached("openai-old", prompt(50, a=2000, b=9), prompt(50, a=2000, c=9)) == [0, 1920]


def test_newer_openai_models_hit_only_where_a_request_ended_and_charge_for_writing():
    prompts = [prompt(100, card=2000), prompt(400, card=2000), prompt(100, tail="slid", card=2000)]
    assert [each[:2] for each in served("openai", *prompts)] == [(0, 2100), (2100, 300), (0, 2100)]


def test_anthropic_also_hits_on_the_whole_system_message_but_not_on_a_part():
    prompts = [prompt(100, card=2000), prompt(100, tail="slid", card=2000), prompt(100, card=2000, memory=50)]
    assert [each[:2] for each in served("anthropic", *prompts)] == [(0, 2100), (2000, 100), (2000, 150)]
    assert cached("anthropic", prompt(100, card=2000, old=50), prompt(100, card=2000, new=50)) == [0, 0]


def test_a_prompt_under_the_minimum_is_neither_cached_nor_charged_for_writing():
    assert served("anthropic", prompt(300), prompt(500)) == [(0, 0, 0), (0, 0, 0)]


def test_gemini_caches_nothing_under_its_minimum():
    assert cached("gemini", prompt(4000), prompt(4200), prompt(4400)) == [0, 0, 4200]


def test_with_no_cache_even_a_repeat_is_a_miss():
    assert cached("none", prompt(5000), prompt(5000)) == [0, 0]


def test_use_renews_a_cache_and_a_longer_pause_empties_it():
    cache = ProviderCache(RULES["anthropic"])
    visits = [(0, 1000), (5, 1100), (10, 1200), (16, 1300), (17, 1400)]
    results = [cache.send(prompt(tokens), START + timedelta(minutes=minutes)) for minutes, tokens in visits]
    assert results == [(0, 1000, 0), (1000, 100, 0), (1100, 100, 0), (0, 1300, 1200), (1300, 100, 0)]


@pytest.mark.parametrize(
    ("model", "name", "minimum_tokens"),
    [
        ("deepseek-flash", "deepseek", 0),
        ("deepseek-r1:8b", "prefix", 0),
        ("gpt-5-mini", "openai-old", 1024),
        ("gpt-5.6", "openai", 1024),
        ("openai/gpt-6-luna", "openai", 1024),
        ("claude-haiku-4-5", "anthropic", 4096),
        ("anthropic/claude-sonnet-4.5", "anthropic", 1024),
        ("claude-sonnet-5", "anthropic", 1024),
        ("claude-sonnet-5-6", "anthropic", 512),
        ("gemini-2.5-pro", "gemini", 2048),
        ("gemini-3.8-flash", "gemini", 4096),
        ("my-own-model", "prefix", 0),
    ],
)
def test_a_model_gets_its_providers_rule(model, name, minimum_tokens):
    rule = rule_for(model)
    assert (rule.name, rule.minimum_tokens) == (name, minimum_tokens)


@pytest.mark.parametrize("options", [{"name": "magic"}, {"life_minutes": -1}, {"life_minutes": float("nan")}])
def test_a_rule_that_cannot_work_is_refused(options):
    with pytest.raises(SettingsError):
        rule_for("deepseek-flash", **options)
