"""Listed prices change with genai-prices, so these tests compare them with each other or with the library."""

from datetime import UTC, date, datetime
from decimal import Decimal

import genai_prices
import pytest

from chatcompact.errors import SettingsError
from chatcompact.providers.prices import Prices, total_usd

DAY = date(2027, 1, 2)


def cost(model, at=None, day=DAY):
    return total_usd(Prices().tariff(model, day).cost(1_000_000, 1000, cached_tokens=900_000, at=at))


@pytest.mark.parametrize("model", ["deepseek-flash", "claude-haiku-5-5", "gpt-5-mini", "gpt-6-luna", "mistral-large"])
@pytest.mark.parametrize("tokens", [10_000, 500_000])
def test_a_request_costs_what_genai_prices_says_long_prompts_included(model, tokens):
    usage = genai_prices.Usage(input_tokens=tokens, cache_read_tokens=6000, cache_write_tokens=3000, output_tokens=70)
    listed = genai_prices.calc_price(usage, model, genai_request_timestamp=datetime(2027, 1, 2, 12, tzinfo=UTC))
    ours = Prices().tariff(model, DAY).cost(tokens, 70, cached_tokens=6000, written_tokens=3000)
    assert ours == (listed.input_price, listed.output_price)


def test_deepseeks_peak_hours_double_the_price_on_weekdays_only():
    off_peak = cost("deepseek-flash")
    assert cost("deepseek-flash", datetime(2026, 3, 6, 2, tzinfo=UTC)) == 2 * off_peak  # A Friday.
    assert cost("deepseek-flash", datetime(2026, 3, 6, 5, tzinfo=UTC)) == off_peak
    assert cost("deepseek-flash", datetime(2026, 3, 7, 2, tzinfo=UTC)) == off_peak


def test_an_old_chat_is_priced_at_the_tariffs_day():
    then = datetime(2026, 5, 1, 12, tzinfo=UTC)
    assert cost("deepseek-v4-pro", then) == cost("deepseek-v4-pro") != cost("deepseek-v4-pro", then, then.date())


@pytest.mark.parametrize("model", ["my-own-model", "deepseek-r1:8b", "nobody/nothing", ""])
def test_a_model_with_no_price_is_unknown_not_free(model):
    assert cost(model) is None


def test_openais_embedding_models_have_a_price():
    assert cost("text-embedding-3-small") > 0


def test_the_users_own_prices_win():
    prices = Prices("Mine=2/0.5/10, deepseek-flash = 1/.1/4/1.25")
    assert prices.tariff("mine").cost(3_000_000, 100_000, cached_tokens=2_000_000) == (3, 1)
    assert prices.tariff("deepseek-flash").cost(1_000_000, 0, written_tokens=1_000_000) == (Decimal("1.25"), 0)


@pytest.mark.parametrize("text", ["1/2/3", "mine=1/2", "mine=1/-2/3", "mine=nan/1/1", "mine=1/2/3,"])
def test_a_price_that_cannot_be_read_shows_the_form(text):
    with pytest.raises(SettingsError, match="INPUT/CACHED/OUTPUT"):
        Prices(text)
