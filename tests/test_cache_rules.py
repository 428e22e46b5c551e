"""A worked example for each provider's cache. Every figure can be checked by hand."""

from datetime import UTC, datetime, timedelta
from functools import partial

import pytest

from chatcompact.errors import SettingsError
from chatcompact.providers.caches import RULES, Outline, Prefix, ProviderCache, rule_for

START = datetime(2026, 3, 2, 12, tzinfo=UTC)


def prompt(tail_tokens, *, tail="", marked=False, **head):
    """A head of named pieces, and a tail that extends any other of the same name. Both ends may be marked."""
    prefixes = [Prefix()]
    for name, tokens in head.items():
        prefixes.append(prefixes[-1].then(name, tokens))
    whole = prefixes[-1].then(tail, tail_tokens)
    return Outline(prefixes, [whole], [prefixes[-1], whole] if marked else [])


def after(minutes):
    return START + timedelta(minutes=minutes)


def served(rule, *prompts, reply_tokens=100):
    cache = ProviderCache(RULES[rule])
    return [cache.send(each, reply_tokens=reply_tokens) for each in prompts]


def cached(rule, *prompts):
    return [each.cached_tokens for each in served(rule, *prompts)]


def test_deepseek_hits_on_an_earlier_request_and_its_reply():
    assert cached("deepseek", prompt(1000), prompt(1150)) == [0, 1100]


def test_a_reply_that_came_with_thinking_is_not_a_hit():
    assert cached("deepseek-thinking", prompt(1000), prompt(1150)) == [0, 1000]


def test_a_prefix_that_was_stored_further_on_is_no_hit_for_a_shorter_request():
    assert cached("deepseek-thinking", prompt(1000), prompt(2000), prompt(1500)) == [0, 1000, 1000]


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


def test_anthropic_hits_on_what_was_marked_but_not_on_a_part_of_it():
    marked = partial(prompt, 100, marked=True, card=2000)
    prompts = [marked(), marked(tail="slid"), marked(memory=50)]
    assert [each[:2] for each in served("anthropic", *prompts)] == [(0, 2100), (2000, 100), (2000, 150)]
    assert cached("anthropic", marked(old=50), marked(new=50)) == [0, 0]


def test_anthropic_caches_nothing_that_is_unmarked_or_under_the_minimum_and_charges_no_fee():
    prompts = [prompt(300, marked=True), prompt(500, marked=True), prompt(5000), prompt(5000)]
    assert {each[:2] for each in served("anthropic", *prompts)} == {(0, 0)}


def test_gemini_caches_nothing_under_its_minimum():
    assert cached("gemini", prompt(4000), prompt(4200), prompt(4400)) == [0, 0, 4200]


def test_with_no_cache_even_a_repeat_is_a_miss():
    assert cached("none", prompt(5000), prompt(5000)) == [0, 0]


def test_use_renews_a_cache_and_a_longer_pause_empties_it():
    cache = ProviderCache(RULES["anthropic"])
    visits = [(0, 1000), (5, 1100), (10, 1200), (16, 1300), (17, 1400)]
    results = [cache.send(prompt(tokens, marked=True), after(minutes))[:3] for minutes, tokens in visits]
    assert results == [(0, 1000, 0), (1000, 100, 0), (1100, 100, 0), (0, 1300, 1200), (1300, 100, 0)]


@pytest.mark.parametrize(
    ("model", "promised"),
    [
        ("deepseek-flash", [True, True]),
        ("deepseek/deepseek-v4-flash", [True, False]),
        ("gemini-3.8-flash", [False, False]),
        ("gpt-5.5", [False, False]),
        ("somebodys-model", [False, False]),
        ("llama3:8b", [True, True]),
    ],
)
def test_some_hits_are_not_promised_or_only_after_a_short_pause(model, promised):
    cache = ProviderCache(rule_for(model))
    _, *results = [cache.send(prompt(5000), after(minutes)) for minutes in (0, 1, 20)]
    assert all(each.cached_tokens for each in results)
    assert [each.promised for each in results] == promised


@pytest.mark.parametrize(
    ("model", "name", "minimum_tokens", "step_tokens"),
    [
        ("deepseek-flash", "deepseek-thinking", 0, 1),
        ("deepseek-r1:8b", "prefix", 0, 1),
        ("gpt-5-mini", "openai-old", 1024, 128),
        ("gpt-5.5", "openai-old", 1024, 2048),
        ("gpt-5.6", "openai", 1024, 1),
        ("openai/gpt-6-luna", "openai", 1024, 1),
        ("claude-sonnet-5-6", "none", 0, 1),
        ("anthropic/claude-haiku-4.5", "anthropic", 4096, 1),
        ("anthropic/claude-sonnet-4.5", "anthropic", 1024, 1),
        ("anthropic/claude-sonnet-5.6", "anthropic", 512, 1),
        ("gemini-2.5-pro", "gemini", 2048, 1),
        ("gemini-3.8-flash", "gemini", 4096, 1),
        ("my-own-model", "prefix", 0, 1),
    ],
)
def test_a_model_gets_the_rule_that_its_users_get_by_default(model, name, minimum_tokens, step_tokens):
    rule = rule_for(model)
    assert (rule.name, rule.minimum_tokens, rule.step_tokens) == (name, minimum_tokens, step_tokens)


@pytest.mark.parametrize("options", [{"name": "magic"}, {"life_minutes": -1}, {"life_minutes": float("nan")}])
def test_a_rule_that_cannot_work_is_refused(options):
    with pytest.raises(SettingsError):
        rule_for("deepseek-flash", **options)
