"""`--dry-run`: the summariser calls that a command would make, and what they would cost."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from decimal import Decimal
from typing import Any

from chatcompact.cli.figures import as_float, usd
from chatcompact.cli.outcomes import Outcome
from chatcompact.cli.sources import Source
from chatcompact.cli.terminal import as_json, counted, say, show
from chatcompact.compactor import Compactor
from chatcompact.providers.caches import rule_for
from chatcompact.providers.prices import Prices
from chatcompact.replay.bills import Meter, Service
from chatcompact.replay.calls import planned_calls
from chatcompact.settings import Settings
from chatcompact.summarizers.request import Request


@dataclass(frozen=True, kw_only=True)
class Estimate:
    model: str | None
    summarizer_calls: int = 0
    cache_hits: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cost_usd: Decimal | None = Decimal(0)

    def fields(self) -> dict[str, Any]:
        return {"dry_run": True, **vars(self), "cost_usd": as_float(self.cost_usd)}

    def __str__(self) -> str:
        calls, found = counted(self.summarizer_calls, "call"), f"{self.cache_hits:,} from the cache"
        if self.model is None:
            return f"{calls} to the embedded summariser, {found}; $0"
        if not self.summarizer_calls:
            return f"{calls} to {self.model}, {found}; $0"
        cost = "cost unknown (see --prices)" if self.cost_usd is None else f"about {usd(self.cost_usd)}"
        tokens = f"about {self.input_tokens:,} tokens in and {self.output_tokens:,} out"
        return f"{calls} to {self.model}, {found}; {tokens}; {cost}"


class DryRun:
    """Estimates chats in turn. A summary that two of them share is counted for the first, as it would be paid for."""

    def __init__(self, settings: Settings, compactor: Compactor | None, *, json: bool, alone: bool) -> None:
        self._json = json
        self._alone = alone
        self._compactor = compactor
        self._model = settings.model
        self._service = Service(Prices(settings.prices).tariff(settings.model or ""), rule_for(settings.model or ""))
        self._unsent: dict[str, Request] = {}
        self._needed = self._embedded_calls = 0

    def put(self, source: Source, outcome: Outcome) -> None:
        receipt = outcome.receipt
        new = {key: request for key, request in receipt.unsent.items() if key not in self._unsent}
        self._unsent |= new
        # Unsent notes are counted already, through their stand-ins.
        unsent_merges = sum(request.task != "notes" for request in receipt.unsent.values())
        needed = receipt.cache_hits + receipt.summarizer_calls + unsent_merges
        self._needed += needed
        self._embedded_calls += receipt.summarizer_calls
        estimate = self._estimate(new, needed, receipt.summarizer_calls)
        show(as_json({"path": source.name, **estimate.fields()}) if self._json else f"{source.name}: {estimate}")
        for notice in outcome.notices:
            say(notice)

    def finish(self) -> None:
        if not self._alone:
            total = self._estimate(self._unsent, self._needed, self._embedded_calls)
            (say if self._json else show)(f"In all: {total}")
        say("a dry run: nothing was sent, and no result was written")

    def _estimate(self, unsent: Mapping[str, Request], needed: int, embedded_calls: int) -> Estimate:
        if self._compactor is None:
            return Estimate(model=None, summarizer_calls=embedded_calls, cache_hits=needed - embedded_calls)
        calls = planned_calls(self._compactor, unsent)
        charge = Meter(self._service).summarize(calls, datetime.now(UTC))
        return Estimate(
            model=self._model,
            summarizer_calls=len(calls),
            cache_hits=needed - len(calls),
            input_tokens=charge.sent_tokens,
            output_tokens=sum(call.output_tokens for call in calls),
            cost_usd=charge.total_usd,
        )
