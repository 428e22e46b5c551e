"""Replay's arithmetic, on chats small enough to bill by hand and against a count that shares no code with it."""

import json
import runpy
from dataclasses import replace
from decimal import Decimal
from functools import cache
from pathlib import Path

import pytest
from helpers import CARAVAN, ESCORT, PicklingCores, story_rows, write_chat

from chatcompact import Chat, Compactor, Message, read_chat
from chatcompact.pipeline.cores import ONE_CORE
from chatcompact.providers.caches import rule_for
from chatcompact.providers.prices import Prices
from chatcompact.recall.lines import Recalled
from chatcompact.replay.bills import Charge, Service, Services
from chatcompact.replay.comparing import best_budget, break_even, outgrown_at, turn_costs
from chatcompact.replay.extras import AuthorsNote, Extras
from chatcompact.replay.playing import replay
from chatcompact.replay.policies import EVERYTHING, OURS, POLICIES, RESUMMARIZE, ROLLING, WINDOW
from chatcompact.replay.script import script_of

count_bill = runpy.run_path(str(Path(__file__).parent.parent / "benchmarks" / "bills.py"))["bill"]
PRICES = Prices("m=1000000/20000/2000000")  # $1 for a token of input, 2 cents if it is cached, and $2 for output.
NOTE = Extras(AuthorsNote(tokens=10, depth=4))


def hundreds(length, **changes):
    """Messages of 100 tokens each, overhead included, the user first."""
    return Chat(
        tuple(
            Message("assistant" if n % 2 else "user", "row" + " row" * 95, position=n)._replace(**changes)
            for n in range(length)
        )
    )


def played(
    chat, *, rule="deepseek", minutes=None, priced_as="m", extras=None, kind=Compactor, cores=ONE_CORE, **options
):
    compactor = kind(**{"budget": 512, "dry_run": True} | options)
    service = Service(PRICES.tariff(priced_as), rule_for(compactor.settings.chat_model, rule, minutes))
    return replay(script_of(chat, compactor, extras), compactor, Services(service, service, service.tariff), cores)


def column(result, policy, name):
    bill = result.bills[policy]
    return bill.prompt_tokens if name == "prompt_tokens" else [getattr(charge, name) for charge in bill.charges]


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


def test_summary_calls_find_their_shared_instructions_in_the_providers_cache(story):
    assert column(played(hundreds(16), budget=1024, rule="prefix"), ROLLING, "summarizer_usd")[-1] == 2 + 656 + 512
    cached, plain = (played(story, rule=rule, model="deepseek-flash", budget=2048) for rule in ("deepseek", "none"))
    assert cached.bills[OURS].totals.charge.summarizer_usd < plain.bills[OURS].totals.charge.summarizer_usd


def test_the_window_has_what_the_users_context_leaves_and_we_keep_to_our_budget():
    result = played(hundreds(40), context=3000, preamble_tokens=1000, budget=600)
    assert result.bills[WINDOW].totals.largest_prompt_tokens == 3000 - 300
    assert result.bills[OURS].totals.largest_prompt_tokens <= 1000 + 600


def test_with_thinking_each_reply_is_read_afresh_and_its_stored_thinking_is_paid_for_once():
    result = played(hundreds(6), rule="deepseek-thinking", extras=Extras(thinking_tokens={3: 500}))
    assert column(result, EVERYTHING, "cached_tokens") == [0, 100, 300]
    assert column(result, EVERYTHING, "output_usd") == [2 * 96, 2 * 596, 2 * 96]


def test_a_moving_note_spoils_what_follows_it_and_the_cost_of_that_is_known():
    result = played(hundreds(14), budget=4096, extras=NOTE)
    assert column(result, OURS, "prompt_tokens")[-1] == 1310
    assert column(result, OURS, "cached_tokens")[-2:] == [300, 500]  # Where the two requests before parted.
    still = played(hundreds(14), budget=4096, extras=Extras(AuthorsNote(tokens=10)))
    assert column(still, OURS, "cached_tokens")[-1] == 1210
    assert result.note_usd == sum(column(result, OURS, "input_usd")) - sum(column(still, OURS, "input_usd"))
    assert result.missed_tokens["note"] > 0 == still.missed_tokens["note"] == still.note_usd


@pytest.mark.parametrize(
    ("fields", "depth"),
    [
        ({"post_history_instructions": "row" + " row" * 9}, 0),
        ({"extensions": {"depth_prompt": {"prompt": "row" + " row" * 9, "depth": "2"}}}, 2),
    ],
)
def test_the_parts_of_a_card_that_move_are_billed_like_a_note(tmp_path, fields, depth):
    card = tmp_path / "card.json"
    card.write_text(json.dumps({"description": "A ferryman.", **fields}))
    result = played(hundreds(14), budget=4096, card=card)
    note = Extras(AuthorsNote(10, depth))
    noted = played(hundreds(14), budget=4096, preamble_tokens=result.preamble_tokens - 10, extras=note)
    assert result.bills == noted.bills
    assert result.note_usd == noted.note_usd > 0


def test_claude_caches_our_prompts_up_to_the_note_and_no_one_elses():
    result = played(hundreds(14), budget=4096, rule="anthropic", extras=NOTE, preamble_tokens=1000)
    last = result.bills[OURS].charges[-1]
    assert (last.cached_tokens, last.written_tokens, last.sent_tokens) == (1700, 200, 2310)
    rival = result.bills[EVERYTHING].totals.charge
    assert rival.cached_tokens == rival.written_tokens == 0
    marked = played(hundreds(14), budget=4096, rule="anthropic-all", extras=NOTE, preamble_tokens=1000)
    assert marked.bills[EVERYTHING].charges[-1] == last


@pytest.mark.parametrize(("rule", "is_range"), [("gemini", True), ("deepseek", False)])
def test_hits_that_are_not_promised_give_a_range_that_ends_at_no_cache(rule, is_range):
    charge, uncached = (played(hundreds(60), rule=name).bills[EVERYTHING].totals.charge for name in (rule, "none"))
    assert charge.total_usd < uncached.total_usd
    assert charge.most_usd == (uncached.total_usd if is_range else charge.total_usd)


def test_an_embedding_endpoint_is_paid_for_what_is_folded_and_for_each_later_question(model):
    result = played(hundreds(40), budget=2048, embedding_model="m", embedding_url=model.url)
    ours = result.bills[OURS]
    questions = len(ours.charges) - column(result, OURS, "folds").index(1)
    assert ours.totals.charge.embedding_usd == ours.totals.reach.summarized_tokens + 100 * questions
    assert result.bills[EVERYTHING].totals.charge.embedding_usd == 0
    assert not model.requests


def test_the_estimate_for_a_models_notes_is_near_what_a_replay_with_one_bills():
    offline, written = (
        played(read_chat(CARAVAN), budget=8192, model=model).bills[OURS].totals for model in (None, "deepseek-flash")
    )
    assert float(offline.model_notes_usd) == pytest.approx(float(written.charge.summarizer_usd), rel=0.3)
    assert written.with_model_usd == written.charge.total_usd


@pytest.mark.parametrize("model", [None, "deepseek-flash"])
def test_a_chat_played_in_stretches_is_billed_as_if_played_through(story, monkeypatch, model):
    monkeypatch.setattr("chatcompact.replay.ours._LEAST_STRETCH_TURNS", 10)
    cores = PicklingCores()
    assert played(story, budget=2048, model=model, cores=cores) == played(story, budget=2048, model=model)
    assert cores.items_sent == 2


def test_we_lose_on_a_short_chat_with_a_warm_cache():
    result = played(hundreds(8))
    everything, ours = result.bills[EVERYTHING].charges[-1], result.bills[OURS].charges[-1]
    assert everything.input_usd == 112  # 600 tokens cached, and 100 new.
    assert ours.folds and ours.cached_tokens == 0 and ours.input_usd == ours.sent_tokens > 112
    assert break_even(result, EVERYTHING) is None
    assert (outgrown_at(result, 600), outgrown_at(result, 700)) == (7, None)


def test_we_are_ahead_from_the_break_even_message_on_and_not_before(saga):
    result = played(saga, budget=2048, recall=False)
    point = break_even(result, EVERYTHING)
    first = [turn.position for turn in result.turns].index(point.message)
    ours, theirs = turn_costs(result.bills[OURS]), turn_costs(result.bills[EVERYTHING])
    ahead = [sum(ours[: n + 1]) < sum(theirs[: n + 1]) for n in range(len(ours))]
    assert all(ahead[first:]) and not ahead[first - 1]


def test_a_projected_break_even_is_near_where_it_turns_out_to_be(saga):
    actual = break_even(played(saga, budget=2048, recall=False), EVERYTHING)
    projected = break_even(played(saga[: 2 * actual.message // 3], budget=2048, recall=False), EVERYTHING)
    assert projected.projected and not actual.projected
    assert projected.message == pytest.approx(actual.message, rel=0.3)


@pytest.mark.parametrize("rule", ["deepseek", "openai-old", "anthropic", "none"])
def test_every_uncached_token_has_one_cause(story, rule):
    result = played(story, rule=rule, budget=2048, extras=NOTE)
    assert result.missed_tokens.total() == result.bills[OURS].totals.charge.uncached_tokens
    assert min(result.missed_tokens.values()) >= 0 and result.missed_tokens["fold"] > 0


def test_a_pause_longer_than_the_caches_life_is_blamed_on_expiry():
    times = ["2026-03-02T12:00Z"] * 4 + ["2026-03-02T15:00+01:00"] * 2
    chat = Chat(tuple(message._replace(sent=sent) for message, sent in zip(hundreds(6), times, strict=True)))
    assert +played(chat, minutes=119).missed_tokens == {"new_text": 300, "expiry": 400}
    assert +played(chat, minutes=120).missed_tokens == {"new_text": 300}


def test_the_budget_holds_for_every_policy_that_has_one(story):
    result = played(story, budget=600)
    assert all(result.bills[each].totals.largest_prompt_tokens <= 600 for each in POLICIES if each is not EVERYTHING)


def test_reach_says_what_the_last_prompt_still_holds():
    totals = {policy: bill.totals.reach for policy, bill in played(hundreds(20)).bills.items()}
    reach = {
        key: (each.verbatim_tokens, each.summarized_tokens, each.recallable_tokens) for key, each in totals.items()
    }
    assert (reach[EVERYTHING], reach[WINDOW], reach[ROLLING]) == ((1900, 0, 0), (500, 0, 0), (300, 1600, 0))
    assert totals[OURS].recallable_tokens == 1900 - totals[OURS].verbatim_tokens > 0
    assert played(hundreds(20), recall=False).bills[OURS].totals.reach.recallable_tokens == 0


def test_a_message_over_the_budget_is_billed_whole_as_the_proxy_sends_it():
    messages = list(hundreds(12))
    messages[6] = messages[6]._replace(text="row " * 600)
    result = played(Chat(tuple(messages)))
    assert all(bill.prompt_tokens[3] > 600 for bill in result.bills.values())


def test_a_chats_own_system_text_counts_as_preamble():
    card = Message("system", "row" + " row" * 45, passing=True)
    assert column(played(Chat((card, *hundreds(4)))), OURS, "prompt_tokens") == [150, 350]


def test_with_no_price_the_tokens_are_known_and_the_money_is_not(story):
    charges = [bill.totals.charge for bill in played(story, priced_as="nameless").bills.values()]
    assert all(charge.total_usd is None and charge.sent_tokens for charge in charges)


def test_the_best_budget_is_the_largest_near_the_cheapest_that_is_not_always_folding():
    totals = replace(played(hundreds(2)).bills[OURS].totals, turns=119, model_notes_usd=Decimal(0))
    trials = {1000: (1, 115), 2000: (100, 20), 4000: (125, 10), 8000: (126, 5)}
    sweep = {
        budget: replace(totals, charge=Charge(input_usd=Decimal(usd), folds=folds))
        for budget, (usd, folds) in trials.items()
    }
    assert best_budget(sweep) == 4000
    sweep[2000] = replace(sweep[2000], model_notes_usd=Decimal(10))
    assert best_budget(sweep) == 8000


def test_recall_that_is_withdrawn_breaks_the_cache_from_there_on():
    class Withdrawing(Compactor):
        """Puts 10 tokens in front of the newest message, and so takes them from the one before."""

        def play(self, chat, lengths, **options):
            for prompt in super().play(chat, lengths, **options):
                yield replace(prompt, recall={max(prompt.tail): Recalled("row " * 10, 10)})

    result = played(hundreds(6), kind=Withdrawing, budget=4096, rule="prefix")
    assert column(result, OURS, "prompt_tokens") == [110, 310, 510]
    assert column(result, OURS, "cached_tokens") == [0, 0, 200]
    assert +result.missed_tokens == {"new_text": 100 + 200 + 200, "recall": 10 + 110 + 110}


@pytest.mark.parametrize(
    ("path", "depth", "model", "rule"),
    [
        (CARAVAN, None, "deepseek-flash", "deepseek"),
        (ESCORT, None, "deepseek-flash", "prefix"),
        (ESCORT, 4, "deepseek-flash", "deepseek-thinking"),
        (CARAVAN, 0, "gpt-5.5", "openai-old"),
        (CARAVAN, None, "anthropic/claude-sonnet-5.6", "anthropic"),
        (ESCORT, 4, "anthropic/claude-sonnet-5.6", "anthropic"),
        (CARAVAN, 4, "gpt-6.2-sol", "openai"),
    ],
)
def test_tokens_and_hits_agree_with_a_count_of_the_real_prompts(path, depth, model, rule):
    chat = Chat(tuple(message._replace(swipes=1) for message in read_chat(path)[:70]))
    options = {"budget": 6144, "tokenizer": "cl100k_base", "chat_model": model}
    compactor, note = Compactor(dry_run=True, **options), Message("system", "row" + " row" * 5, passing=True)
    turns = []
    for length, reply in enumerate(chat):
        if length and reply.role == "assistant":
            messages = list(chat[:length])
            if depth is not None:
                messages.insert(max(0, length - depth), note)
            turns.append((compactor.compact(messages).messages, reply.content))
    counted = count_bill(turns, cache(compactor.tokenizer.count), [rule])[rule]
    extras = None if depth is None else Extras(AuthorsNote(10, depth))
    ours = played(chat, rule=rule, minutes=float("inf"), extras=extras, **options).bills[OURS].totals.charge
    assert ours.sent_tokens == pytest.approx(counted.sent, rel=0.01)
    assert ours.uncached_tokens == pytest.approx(counted.sent - counted.read, rel=0.05)
    assert ours.written_tokens == pytest.approx(counted.written, rel=0.05)
