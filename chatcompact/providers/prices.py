"""What tokens cost, from genai-prices' bundled table or the user's own figures. None is unknown, never free."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, date, datetime, time
from decimal import Decimal
from typing import TYPE_CHECKING, NamedTuple

from chatcompact.errors import SettingsError

if TYPE_CHECKING:
    from genai_prices.types import ModelPrice

_FIGURE = r"\s*(\d{1,9}(?:\.\d*)?|\.\d+)\s*"
_OWN_PRICE = re.compile(rf"\s*(\S+?)\s*={_FIGURE}/{_FIGURE}/{_FIGURE}(?:/{_FIGURE})?")
_MILLION = 1_000_000
_HOURS = range(24)
_OFF_PEAK_HOUR = 12
_SATURDAY = 5


class Cost(NamedTuple):
    input_usd: Decimal | None
    output_usd: Decimal | None


class Rates(NamedTuple):
    """USD for one token of each kind."""

    input: Decimal
    cached: Decimal
    output: Decimal
    written: Decimal
    above_tokens: int = 0  # They hold for a prompt that is longer than this.

    def input_usd(self, tokens: int, cached_tokens: int = 0, written_tokens: int = 0) -> Decimal:
        """`tokens` includes those that were cached and written."""
        plain_tokens = tokens - cached_tokens - written_tokens
        return self.input * plain_tokens + self.cached * cached_tokens + self.written * written_tokens


@dataclass(frozen=True)
class Tariff:
    """One model's rates, as they stand on one day."""

    model: str
    day: date
    source: str = ""  # Empty if there is no price.
    context_tokens: int | None = None
    rates_by_hour: tuple[list[Rates], ...] = ()  # Those for the shortest prompts come first.
    peaks_on_weekdays_only: bool = False

    def cost(
        self,
        input_tokens: int,
        output_tokens: int,
        *,
        cached_tokens: int = 0,
        written_tokens: int = 0,
        at: datetime | None = None,
    ) -> Cost:
        """One request, whose input includes what was cached and written. `at`, in UTC, decides if it is at peak."""
        rates = self.rates(input_tokens, at)
        if rates is None:
            return Cost(None, None)
        return Cost(rates.input_usd(input_tokens, cached_tokens, written_tokens), rates.output * output_tokens)

    def rates(self, prompt_tokens: int, at: datetime | None = None) -> Rates | None:
        if not self.rates_by_hour:
            return None
        hour = _OFF_PEAK_HOUR
        if at and not (self.peaks_on_weekdays_only and at.weekday() >= _SATURDAY):
            hour = at.hour
        tiers = self.rates_by_hour[hour]
        for rates in reversed(tiers):
            if prompt_tokens > rates.above_tokens:
                return rates
        return tiers[0]


class Prices:
    """`own` holds USD per million tokens, as in "my-model=0.15/0.003/0.6": input, cached, output and maybe write."""

    def __init__(self, own: str | None = None) -> None:
        self._own = dict(_own_price(entry) for entry in own.split(",")) if own else {}

    def tariff(self, model: str, day: date | None = None) -> Tariff:
        """Today's unless another day is named."""
        listed = _listed(model, day or datetime.now(UTC).date())
        own = self._own.get(model.lower())
        if own:
            return Tariff(model, listed.day, "--prices", listed.context_tokens, ([own],) * len(_HOURS))
        return listed


def total_usd(costs: Iterable[Decimal | None]) -> Decimal | None:
    """A sum is unknown if any part of it is."""
    total = Decimal(0)
    for cost in costs:
        if cost is None:
            return None
        total += cost
    return total


def _listed(model: str, day: date) -> Tariff:
    """OpenRouter's names hold a slash. A colon alone marks a local server's tag, which its maker does not bill."""
    if not model or (":" in model and "/" not in model):
        return Tariff(model, day)
    import genai_prices

    provider = None
    if "/" in model:
        provider = "openrouter"
    elif model.startswith("text-embedding-"):  # genai-prices lists these, but does not know whose they are.
        provider = "openai"
    try:
        found = genai_prices.calc_price(genai_prices.Usage(), model, provider_id=provider)
    except LookupError:
        return Tariff(model, day)
    return Tariff(
        model,
        day,
        f"genai-prices {genai_prices.__version__}, {found.provider.id}",
        found.model.context_window,
        tuple(_tiers(found.model.get_prices(datetime.combine(day, time(hour), UTC))) for hour in _HOURS),
        # genai-prices knows DeepSeek's peak hours, but not that weekends have none.
        peaks_on_weekdays_only=found.provider.id == "deepseek",
    )


def _tiers(listed: "ModelPrice") -> list[Rates]:
    """Worked out once, since the library's own `calc_price` takes longer than all the rest of a turn's bill."""
    from genai_prices.types import TieredPrices, calc_unit_price

    prices = [listed.input_mtok, listed.cache_read_mtok, listed.output_mtok, listed.cache_write_mtok]
    starts = {0}
    for price in prices:
        if isinstance(price, TieredPrices):
            starts.update(tier.start for tier in price.tiers)
    prices = [listed.input_mtok if price is None else price for price in prices]
    tiers = []
    for start in sorted(starts):
        plain, cached, output, written = (calc_unit_price(price, 1, start + 1, _MILLION) for price in prices)
        tiers.append(Rates(plain, cached, output, written, start))
    return tiers


def _own_price(entry: str) -> tuple[str, Rates]:
    found = _OWN_PRICE.fullmatch(entry)
    if not found:
        raise SettingsError(
            f'cannot read the price "{entry}"; give USD per million tokens as MODEL=INPUT/CACHED/OUTPUT, '
            "such as my-model=0.15/0.003/0.6"
        )
    model, *figures = found.groups(default=found[2])  # With no price of its own, a write costs what input does.
    plain, cached, output, written = (Decimal(figure) / _MILLION for figure in figures)
    return model.lower(), Rates(plain, cached, output, written)
