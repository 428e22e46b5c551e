"""`--dry-run`: what a command would ask of a model or an embedding endpoint, and what that would cost."""

from dataclasses import dataclass, replace
from datetime import UTC, datetime
from decimal import Decimal
from typing import Any

from chatcompact.cli.figures import as_float, usd
from chatcompact.cli.outcomes import Outcome
from chatcompact.cli.sources import Source
from chatcompact.cli.terminal import as_json, counted, say, show
from chatcompact.compactor import Compactor
from chatcompact.providers.caches import rule_for
from chatcompact.providers.prices import Prices, total_usd
from chatcompact.replay.bills import Meter, Service, embedding_usd
from chatcompact.replay.calls import planned_calls
from chatcompact.results import Receipt
from chatcompact.settings import Settings


@dataclass(frozen=True, kw_only=True)
class Estimate:
    model: str | None
    summarizer_calls: int
    cache_hits: int
    input_tokens: int
    output_tokens: int
    embedding_tokens: int
    cost_usd: Decimal | None

    def fields(self) -> dict[str, Any]:
        return {"dry_run": True, **vars(self), "cost_usd": as_float(self.cost_usd)}

    def __str__(self) -> str:
        writer = self.model or "the offline summariser"
        parts = [f"{counted(self.summarizer_calls, 'call')} to {writer}, {self.cache_hits:,} from the cache"]
        if self.input_tokens:
            parts.append(f"about {self.input_tokens:,} tokens in and {self.output_tokens:,} out")
        if self.embedding_tokens:
            parts.append(f"about {self.embedding_tokens:,} tokens to embed")
        if self.cost_usd is None:
            parts.append("cost unknown (see --prices)")
        else:
            parts.append(f"about {usd(self.cost_usd)}" if self.cost_usd else "$0")
        return "; ".join(parts)


class DryRun:
    """Estimates chats in turn. What two of them share is counted for the first, as it would be paid for."""

    def __init__(self, settings: Settings, compactor: Compactor | None, *, json: bool, alone: bool) -> None:
        prices, model = Prices(settings.prices), settings.model or ""
        self._json = json
        self._alone = alone
        self._compactor = compactor  # None if there is no model.
        self._summarizer = Service(prices.tariff(model), rule_for(model))
        self._embedder = prices.tariff(settings.embedding_model or "")
        self._total = Receipt()
        self._needed = 0

    def put(self, source: Source, outcome: Outcome) -> None:
        receipt, total = outcome.receipt, self._total
        # Unsent notes are counted already, through their stand-ins.
        unsent_merges = sum(request.task != "notes" for request in receipt.unsent.values())
        needed = receipt.cache_hits + receipt.summarizer_calls + unsent_merges
        new = replace(
            receipt,
            unsent={key: request for key, request in receipt.unsent.items() if key not in total.unsent},
            unembedded={key: tokens for key, tokens in receipt.unembedded.items() if key not in total.unembedded},
        )
        total.add(new)
        self._needed += needed
        estimate = self._estimate(new, needed)
        show(as_json({"path": source.name, **estimate.fields()}) if self._json else f"{source.name}: {estimate}")
        for notice in outcome.notices:
            say(notice)

    def finish(self) -> None:
        if not self._alone:
            put = say if self._json else show
            put(f"In all: {self._estimate(self._total, self._needed)}")
        say("a dry run: nothing was sent, and no result was written")

    def _estimate(self, receipt: Receipt, needed: int) -> Estimate:
        calls = planned_calls(self._compactor, receipt.unsent) if self._compactor else []
        made = len(calls) if self._compactor else receipt.summarizer_calls
        charge = Meter(self._summarizer).summarize(calls, datetime.now(UTC))
        embedding_tokens = sum(receipt.unembedded.values())
        return Estimate(
            model=self._summarizer.tariff.model or None,
            summarizer_calls=made,
            cache_hits=needed - made,
            input_tokens=charge.sent_tokens,
            output_tokens=sum(call.output_tokens for call in calls),
            embedding_tokens=embedding_tokens,
            cost_usd=total_usd([charge.total_usd, embedding_usd(self._embedder, embedding_tokens)]),
        )
