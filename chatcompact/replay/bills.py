"""Put one policy's prompts through a provider's cache and price list."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, fields
from datetime import datetime
from decimal import Decimal
from typing import NamedTuple

from chatcompact.providers.caches import Outline, Prefix, ProviderCache, Rule, Served
from chatcompact.providers.prices import Cost, Tariff, total_usd
from chatcompact.replay.calls import Call
from chatcompact.replay.policies import Step
from chatcompact.replay.script import Script
from chatcompact.tokens import MESSAGE_OVERHEAD_TOKENS

MISS_CAUSES = ("new_text", "fold", "recall", "expiry", "minimum")


@dataclass(frozen=True)
class Service:
    """A model as its provider bills it."""

    tariff: Tariff
    rule: Rule


class Charge(NamedTuple):
    """One turn, with all its swipes."""

    prompt_tokens: int
    sent_tokens: int
    cached_tokens: int
    written_tokens: int
    folds: bool
    summarizer_calls: int
    input_usd: Decimal | None
    output_usd: Decimal | None
    summarizer_usd: Decimal | None

    @property
    def total_usd(self) -> Decimal | None:
        return total_usd((self.input_usd, self.output_usd, self.summarizer_usd))


@dataclass(frozen=True, kw_only=True)
class Totals:
    sent_tokens: int
    cached_tokens: int
    written_tokens: int
    largest_prompt_tokens: int
    folds: int
    summarizer_calls: int
    summaries_needed: int
    input_usd: Decimal | None
    output_usd: Decimal | None
    summarizer_usd: Decimal | None
    # The rest describes the last prompt.
    said_tokens: int
    verbatim_tokens: int
    summarized_tokens: int
    memory_tokens: int
    recallable_tokens: int

    @property
    def total_usd(self) -> Decimal | None:
        return total_usd((self.input_usd, self.output_usd, self.summarizer_usd))

    @property
    def uncached_tokens(self) -> int:
        return self.sent_tokens - self.cached_tokens

    @property
    def summary_hits(self) -> int:
        return self.summaries_needed - self.summarizer_calls


@dataclass(frozen=True)
class Bill:
    charges: list[Charge]  # One for each of the script's turns.
    totals: Totals
    missed_tokens: Counter[str]  # By cause.


def bill(script: Script, steps: Sequence[Step], chat: Service, summarizer: Service, *, recalls: bool = False) -> Bill:
    chat_cache, summarizer_cache = ProviderCache(chat.rule), ProviderCache(summarizer.rule)
    charges = []
    missed: Counter[str] = Counter()
    sent_length = 0
    for turn, step in zip(script.turns, steps, strict=True):
        tokens, reply_tokens = step.outline.whole.tokens, script.size(turn.length, turn.length + 1)
        # Only the reply that was kept is a prefix of later prompts.
        replies = [0] * (turn.requests - 1) + [reply_tokens]
        first, *swipes = served = [chat_cache.send(step.outline, turn.at, reply_tokens=size) for size in replies]
        new_tokens = script.size(sent_length, turn.length) if sent_length else tokens
        missed.update(_causes(step, first, new_tokens))
        missed["minimum"] += sum(tokens - swipe.cached_tokens for swipe in swipes)
        sent_length = turn.length
        costs = [_cost(chat.tariff, tokens, reply_tokens - MESSAGE_OVERHEAD_TOKENS, each, turn.at) for each in served]
        charges.append(
            Charge(
                prompt_tokens=tokens,
                sent_tokens=tokens * turn.requests,
                cached_tokens=sum(each.cached_tokens for each in served),
                written_tokens=sum(each.written_tokens for each in served),
                folds=step.folds,
                summarizer_calls=len(step.calls) + step.embedded_calls,
                input_usd=total_usd(cost.input_usd for cost in costs),
                output_usd=total_usd(cost.output_usd for cost in costs),
                summarizer_usd=total_usd(
                    _call_usd(call, summarizer.tariff, summarizer_cache, turn.at)
                    for call in step.calls + step.stored_calls
                ),
            )
        )
    return Bill(charges, _totals(script, steps, charges, recalls), missed)


def combined(parts: Sequence[Totals]) -> Totals:
    """The totals of several chats."""
    columns = {field.name: [getattr(part, field.name) for part in parts] for field in fields(Totals)}
    sums = {name: total_usd(column) if name.endswith("_usd") else sum(column) for name, column in columns.items()}
    return Totals(**sums | {"largest_prompt_tokens": max(columns["largest_prompt_tokens"])})  # type: ignore[arg-type]


def _causes(step: Step, served: Served, new_tokens: int) -> Counter[str]:
    """Why a request's uncached tokens were not cached. Each token has one cause."""
    left = step.outline.whole.tokens - served.cached_tokens - served.expired_tokens
    recall = min(left, step.new_recall_tokens)
    new_text = min(left - recall, new_tokens)
    causes = Counter(expiry=served.expired_tokens, recall=recall, new_text=new_text)
    causes[step.rewritten_by or "minimum"] += left - recall - new_text
    return causes


def _call_usd(call: Call, tariff: Tariff, cache: ProviderCache, at: datetime | None) -> Decimal | None:
    served = cache.send(Outline((), (Prefix(1, call.input_tokens),)), at) if call.extends_last else Served(0, 0, 0)
    return total_usd(_cost(tariff, call.input_tokens, call.output_tokens, served, at))


def _cost(tariff: Tariff, input_tokens: int, output_tokens: int, served: Served, at: datetime | None) -> Cost:
    cached, written, _ = served
    return tariff.cost(input_tokens, output_tokens, cached_tokens=cached, written_tokens=written, at=at)


def _totals(script: Script, steps: Sequence[Step], charges: Sequence[Charge], recalls: bool) -> Totals:
    last = steps[-1] if steps else Step(Outline((), ()), 0)
    said_tokens = script.offsets[script.turns[-1].length] if steps else 0
    folded_tokens = script.offsets[last.tail_start]
    return Totals(
        sent_tokens=sum(charge.sent_tokens for charge in charges),
        cached_tokens=sum(charge.cached_tokens for charge in charges),
        written_tokens=sum(charge.written_tokens for charge in charges),
        largest_prompt_tokens=max((charge.prompt_tokens for charge in charges), default=0),
        folds=sum(charge.folds for charge in charges),
        summarizer_calls=sum(charge.summarizer_calls for charge in charges),
        summaries_needed=sum(step.summaries_needed for step in steps),
        input_usd=total_usd(charge.input_usd for charge in charges),
        output_usd=total_usd(charge.output_usd for charge in charges),
        summarizer_usd=total_usd(charge.summarizer_usd for charge in charges),
        said_tokens=said_tokens,
        verbatim_tokens=said_tokens - folded_tokens,
        summarized_tokens=folded_tokens if last.memory_tokens else 0,
        memory_tokens=last.memory_tokens,
        recallable_tokens=folded_tokens if recalls else 0,
    )
