"""Replay's arithmetic, on chats small enough to bill by hand and against a count that shares no code with it."""

import runpy
from dataclasses import replace
from decimal import Decimal
from pathlib import Path

import pytest
from helpers import CARAVAN, ESCORT, story_rows, write_chat

from chatcompact import Chat, Compactor, Message, read_chat
from chatcompact.providers.caches import rule_for
from chatcompact.providers.prices import Prices
from chatcompact.replay.advice import Trial, advice, best_budget, break_even, outgrown_at, turn_costs
from chatcompact.replay.bills import Service
from chatcompact.replay.playing import replay
from chatcompact.replay.policies import EVERYTHING, OURS, POLICIES, RESUMMARIZE, ROLLING, WINDOW
from chatcompact.replay.script import script_of
from chatcompact.results import Recalled

AGREEMENT = runpy.run_path(str(Path(__file__).parent.parent / "benchmarks" / "replay_agreement.py"))
PRICES = Prices("m=1000000/20000/2000000")  # $1 for a token of input, 2 cents if it is cached, and $2 for output.


def hundreds(length, **changes):
    """Messages of 100 tokens each, overhead included, the user first."""
    return Chat(
        tuple(
            Message("assistant" if n % 2 else "user", "row" + " row" * 95, position=n)._replace(**changes)
            for n in range(length)
        )
    )


def played(chat, *, rule="deepseek", minutes=None, model="m", preamble_tokens=0, **options):
    compactor = Compactor(**{"budget": 512, "dry_run": True} | options)
    service = Service(PRICES.tariff(model), rule_for(model, rule, minutes))
    return replay(script_of(chat, compactor, preamble_tokens), compactor, service, service)


def column(result, policy, name):
    return [getattr(charge, name) for charge in result.bills[policy].charges]


@pytest.fixture
def story(tmp_path):
    return read_chat(write_chat(tmp_path / "story.jsonl", story_rows(121)))


@pytest.fixture
def saga(tmp_path):
    return read_chat(write_chat(tmp_path / "saga.jsonl", story_rows(500, sentences=6)))


def test_sending_everything_pays_in_full_only_for_the_users_new_message():
    result = played(hundreds(8))
    assert column(result, EVERYTHING, "prompt_tokens") == [100, 300, 500, 700]
    assert column(result, EVERYTHING, "input_usd") == [100, 100 + 4, 100 + 8, 100 + 12]
    assert column(result, EVERYTHING, "output_usd") == [2 * 96] * 4


def test_a_sliding_window_loses_the_cache_but_for_the_preamble():
    result = played(hundreds(12), preamble_tokens=1000)
    assert column(result, WINDOW, "prompt_tokens") == [1100, 1300, 1500, 1500, 1500, 1500]
    assert column(result, WINDOW, "cached_tokens") == [0, 1200, 1400, 0, 1000, 1000]


def test_a_summary_redone_each_turn_rereads_the_whole_history():
    result = played(hundreds(16), budget=1024)  # The summary takes a quarter: 256 tokens.
    assert column(result, RESUMMARIZE, "prompt_tokens") == [100, 300, 500, 700, 900, 756, 756, 756]
    assert column(result, RESUMMARIZE, "summarizer_usd")[4:] == [0, 1200 + 512, 200 + 24 + 512, 200 + 28 + 512]


def test_a_rolling_summary_is_rewritten_when_the_budget_fills():
    result = played(hundreds(16), budget=1024)
    assert column(result, ROLLING, "prompt_tokens")[4:] == [900, 756, 956, 756]
    assert column(result, ROLLING, "summarizer_usd")[4:] == [0, 100 + 600 + 512, 0, 100 + 256 + 400 + 512]


def test_each_swipe_is_a_request_that_hits_the_cache_and_pays_for_a_reply():
    result = played(hundreds(4, swipes=3))
    assert result.requests == 6
    assert column(result, EVERYTHING, "cached_tokens") == [0 + 100 + 100, 200 + 300 + 300]
    assert column(result, EVERYTHING, "output_usd") == [3 * 2 * 96] * 2


def test_we_lose_on_a_short_chat_with_a_warm_cache_and_say_so():
    result = played(hundreds(8))
    everything, ours = result.bills[EVERYTHING].charges[-1], result.bills[OURS].charges[-1]
    assert everything.input_usd == 112  # 600 tokens cached, and 100 new.
    assert ours.folds and ours.cached_tokens == 0 and ours.input_usd == ours.prompt_tokens >= 300
    assert break_even(result, EVERYTHING) is None
    assert advice([result], None).startswith("Sending everything is cheaper")
    assert "outgrows the model's context at message 7" in advice([result], 600)
    assert outgrown_at(result, 700) is None


def test_we_are_ahead_from_the_break_even_message_on_and_not_before(saga):
    result = played(saga, budget=2048, recall=False)
    point = break_even(result, EVERYTHING)
    first = [turn.position for turn in result.turns].index(point.message)
    ours, theirs = turn_costs(result.bills[OURS]), turn_costs(result.bills[EVERYTHING])
    ahead = [sum(ours[: n + 1]) < sum(theirs[: n + 1]) for n in range(len(ours))]
    assert all(ahead[first:]) and not ahead[first - 1]
    assert f"pays from message {point.message}" in advice([result], None)


def test_a_projected_break_even_is_near_where_it_turns_out_to_be(saga):
    actual = break_even(played(saga, budget=2048, recall=False), EVERYTHING)
    projected = break_even(played(saga[: 2 * actual.message // 3], budget=2048, recall=False), EVERYTHING)
    assert projected.projected and not actual.projected
    assert projected.message == pytest.approx(actual.message, rel=0.3)


@pytest.mark.parametrize("rule", ["deepseek", "openai-old", "anthropic", "none"])
def test_every_uncached_token_has_one_cause(story, rule):
    bill = played(story, rule=rule, budget=2048).bills[OURS]
    assert bill.missed_tokens.total() == bill.totals.uncached_tokens
    assert min(bill.missed_tokens.values()) >= 0 and bill.missed_tokens["fold"] > 0


def test_a_pause_longer_than_the_caches_life_is_blamed_on_expiry():
    times = ["2026-03-02T12:00Z"] * 4 + ["2026-03-02T15:00+01:00"] * 2
    chat = Chat(tuple(message._replace(sent=sent) for message, sent in zip(hundreds(6), times, strict=True)))
    assert +played(chat, minutes=119).bills[OURS].missed_tokens == {"new_text": 300, "expiry": 400}
    assert +played(chat, minutes=120).bills[OURS].missed_tokens == {"new_text": 300}


def test_the_budget_holds_for_every_policy_that_has_one(story):
    result = played(story, budget=600)
    assert all(result.bills[each].totals.largest_prompt_tokens <= 600 for each in POLICIES if each is not EVERYTHING)


def test_reach_says_what_the_last_prompt_still_holds():
    totals = {policy: bill.totals for policy, bill in played(hundreds(20)).bills.items()}
    reach = {
        key: (each.verbatim_tokens, each.summarized_tokens, each.recallable_tokens) for key, each in totals.items()
    }
    assert (reach[EVERYTHING], reach[WINDOW], reach[ROLLING]) == ((1900, 0, 0), (500, 0, 0), (300, 1600, 0))
    assert totals[OURS].recallable_tokens == 1900 - totals[OURS].verbatim_tokens > 0
    assert played(hundreds(20), recall=False).bills[OURS].totals.recallable_tokens == 0


def test_a_turn_that_no_policy_can_fit_is_left_out_of_every_bill():
    messages = list(hundreds(12))
    messages[6] = messages[6]._replace(text="row " * 600)
    result = played(Chat(tuple(messages)))
    assert [turn.position for turn in result.left_out] == [7]
    assert {len(bill.charges) for bill in result.bills.values()} == {5}
    assert not played(Chat(tuple(messages)), budget=result.left_out[0].needed_tokens).left_out


def test_a_chats_own_system_text_counts_as_preamble():
    card = Message("system", "row" + " row" * 45, passing=True)
    assert column(played(Chat((card, *hundreds(4)))), OURS, "prompt_tokens") == [150, 350]


def test_with_no_price_the_tokens_are_known_and_the_money_is_not(story):
    result = played(story, model="nameless")
    assert all(bill.totals.total_usd is None and bill.totals.sent_tokens for bill in result.bills.values())
    assert "unknown" in advice([result], None)


def test_the_best_budget_is_the_largest_near_the_cheapest_that_leaves_nothing_out():
    totals = replace(played(hundreds(2)).bills[OURS].totals, output_usd=Decimal(0))
    costs = {1000: (1, 3), 2000: (100, 0), 4000: (110, 0), 8000: (111, 0)}
    tried = [Trial(budget, replace(totals, input_usd=Decimal(usd)), out) for budget, (usd, out) in costs.items()]
    assert best_budget(tried) == 4000


def test_recall_that_is_withdrawn_breaks_the_cache_from_there_on():
    class Withdrawing(Compactor):
        """Puts 10 tokens in front of the newest message, and so takes them from the one before."""

        def play(self, chat, lengths):
            for prompt in super().play(chat, lengths):
                yield replace(prompt, recall={max(prompt.tail): Recalled("row " * 10, 10)})

    compactor, service = Withdrawing(), Service(PRICES.tariff("m"), rule_for("m"))
    result = replay(script_of(hundreds(6), compactor), compactor, service, service)
    assert column(result, OURS, "prompt_tokens") == [110, 310, 510]
    assert column(result, OURS, "cached_tokens") == [0, 0, 200]
    assert +result.bills[OURS].missed_tokens == {"new_text": 100 + 200 + 200, "recall": 10 + 110 + 110}


@pytest.mark.parametrize(("path", "budget"), [(CARAVAN, 4096), (ESCORT, 8192)], ids=["English", "Chinese"])
def test_tokens_and_hits_agree_with_a_count_of_the_real_prompts(path, budget):
    chat, compactor = read_chat(path), Compactor(budget=budget, tokenizer="cl100k_base")
    expected = AGREEMENT["counted"](chat, compactor)
    for rule, figures in AGREEMENT["replayed"](chat, compactor).items():
        assert figures == pytest.approx(expected[rule], rel=0.02)
