"""What tokens cost, from genai-prices' bundled table or the user's own figures. None is unknown, never free."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, date, datetime, time
from decimal import Decimal
from typing import NamedTuple

import genai_prices
from genai_prices.types import ModelInfo, ModelPrice, TieredPrices, calc_unit_price

from chatcompact.errors import SettingsError

_FIGURE = r"\s*(\d{1,9}(?:\.\d*)?|\.\d+)\s*"
_OWN_PRICE = re.compile(rf"\s*(\S+?)\s*={_FIGURE}/{_FIGURE}/{_FIGURE}(?:/{_FIGURE})?")
_OWN_RATES = ("input_mtok", "cache_read_mtok", "output_mtok", "cache_write_mtok")
_HOURS = range(24)
_OFF_PEAK_HOUR = 12
_SATURDAY = 5


class Cost(NamedTuple):
    input_usd: Decimal | None
    output_usd: Decimal | None


@dataclass(frozen=True)
class Tariff:
    """One model's rates, as they stand on one day."""

    model: str
    day: date
    source: str = ""  # Empty if there is no price.
    context_tokens: int | None = None
    rates_by_hour: tuple[ModelPrice, ...] = ()
    peaks_on_weekdays_only: bool = False

    def cost(
        self,
        input_tokens: float,
        output_tokens: float,
        *,
        cached_tokens: float = 0,
        written_tokens: float = 0,
        at: datetime | None = None,
    ) -> Cost:
        """One request, whose input includes what was cached and written. `at`, in UTC, decides if it is at peak."""
        if not self.rates_by_hour:
            return Cost(None, None)
        off_peak = at is None or (self.peaks_on_weekdays_only and at.weekday() >= _SATURDAY)
        rates = self.rates_by_hour[at.hour if at and not off_peak else _OFF_PEAK_HOUR]

        # The library's `calc_price` checks its whole table on each call, which would double the time that bills take.
        def usd(rate: Decimal | TieredPrices | None, tokens: float) -> Decimal:
            return calc_unit_price(rates.input_mtok if rate is None else rate, tokens, input_tokens, 1_000_000)

        plain = usd(rates.input_mtok, input_tokens - cached_tokens - written_tokens)
        cache = usd(rates.cache_read_mtok, cached_tokens) + usd(rates.cache_write_mtok, written_tokens)
        return Cost(plain + cache, usd(rates.output_mtok, output_tokens))


class Prices:
    """`own` holds USD per million tokens, as in "my-model=0.15/0.003/0.6": input, cached, output and maybe write."""

    def __init__(self, own: str | None = None) -> None:
        self._own = dict(_own_price(entry) for entry in own.split(",")) if own else {}

    def tariff(self, model: str, day: date | None = None) -> Tariff:
        """Today's unless another day is named."""
        day = day or datetime.now(UTC).date()
        provider, listed = _listed(model)
        context_tokens = listed.context_window if listed else None
        if own := self._own.get(model.lower()):
            return Tariff(model, day, "--prices", context_tokens, (own,) * len(_HOURS))
        if listed is None:
            return Tariff(model, day)
        source = f"genai-prices {genai_prices.__version__}, {provider}"
        rates = tuple(listed.get_prices(datetime.combine(day, time(hour), UTC)) for hour in _HOURS)
        # genai-prices knows DeepSeek's peak hours, but not that weekends have none.
        return Tariff(model, day, source, context_tokens, rates, provider == "deepseek")


def total_usd(costs: Iterable[Decimal | None]) -> Decimal | None:
    """A sum is unknown if any part of it is."""
    total = Decimal(0)
    for cost in costs:
        if cost is None:
            return None
        total += cost
    return total


def _listed(model: str) -> tuple[str, ModelInfo | None]:
    """OpenRouter's names hold a slash. A colon alone marks a local server's tag, which its maker does not bill."""
    if ":" in model and "/" not in model:
        return "", None
    try:
        found = genai_prices.calc_price(genai_prices.Usage(), model, provider_id="openrouter" if "/" in model else None)
    except LookupError:
        return "", None
    return found.provider.id, found.model


def _own_price(entry: str) -> tuple[str, ModelPrice]:
    if not (found := _OWN_PRICE.fullmatch(entry)):
        raise SettingsError(
            f'cannot read the price "{entry}"; give USD per million tokens as MODEL=INPUT/CACHED/OUTPUT, '
            "such as my-model=0.15/0.003/0.6"
        )
    model, *figures = found.groups()
    rates = {name: Decimal(figure) for name, figure in zip(_OWN_RATES, figures, strict=True) if figure}
    return model.lower(), ModelPrice(**rates)
