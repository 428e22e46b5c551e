"""Put one policy's prompts through a provider's cache and price list."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, fields
from datetime import datetime
from decimal import Decimal

from chatcompact.providers.caches import Outline, ProviderCache, Rule
from chatcompact.providers.prices import Tariff, total_usd
from chatcompact.replay.script import Script
from chatcompact.replay.steps import Call, Step, outlines
from chatcompact.tokens import MESSAGE_OVERHEAD_TOKENS

MISS_CAUSES = ("new_text", "fold", "recall", "note", "expiry", "minimum")

_FREE = Decimal(0)
# What a model reads and writes for each token of story that it takes notes on, instructions and merges included.
_READ_FOR_NOTES = Decimal("1.3")
_WRITTEN_FOR_NOTES = Decimal("0.16")


@dataclass(frozen=True)
class Service:
    """A model as its provider bills it."""

    tariff: Tariff
    rule: Rule


@dataclass(frozen=True)
class Services:
    chat: Service
    summarizer: Service
    embedder: Tariff | None = None  # None unless an endpoint is asked.


@dataclass(slots=True)
class Charge:
    """What one turn costs with all its swipes, or the sum of many turns. A cost with no price is None."""

    sent_tokens: int = 0
    cached_tokens: int = 0
    written_tokens: int = 0
    expired_tokens: int = 0
    thinking_tokens: int = 0
    embedding_tokens: int = 0
    folds: int = 0
    summarizer_calls: int = 0
    summaries_reused: int = 0
    input_usd: Decimal | None = _FREE
    output_usd: Decimal | None = _FREE
    summarizer_usd: Decimal | None = _FREE
    embedding_usd: Decimal | None = _FREE
    doubtful_usd: Decimal = _FREE  # Saved by hits that the provider does not promise.

    @property
    def total_usd(self) -> Decimal | None:
        return total_usd((self.input_usd, self.output_usd, self.summarizer_usd, self.embedding_usd))

    @property
    def most_usd(self) -> Decimal | None:
        """The total if only the promised hits happen."""
        return total_usd((self.total_usd, self.doubtful_usd))

    @property
    def uncached_tokens(self) -> int:
        return self.sent_tokens - self.cached_tokens


@dataclass(frozen=True)
class Reach:
    """What the last prompt still holds of the chat."""

    said_tokens: int = 0
    verbatim_tokens: int = 0
    summarized_tokens: int = 0
    memory_tokens: int = 0
    recallable_tokens: int = 0

    @property
    def forgotten_tokens(self) -> int:
        return self.said_tokens - self.verbatim_tokens - self.summarized_tokens


@dataclass(frozen=True, kw_only=True)
class Totals:
    charge: Charge
    reach: Reach
    turns: int
    largest_prompt_tokens: int
    model_notes_usd: Decimal | None = _FREE  # About what it would add if a model wrote the offline notes.

    @property
    def with_model_usd(self) -> Decimal | None:
        return total_usd((self.charge.total_usd, self.model_notes_usd))


@dataclass(frozen=True)
class Bill:
    charges: list[Charge]  # One for each of the script's turns.
    prompt_tokens: list[int]
    totals: Totals


class Meter:
    """One model's cache and price list. It adds what each request costs to the charge that it is handed."""

    def __init__(self, service: Service) -> None:
        self._tariff = service.tariff
        self._cache = ProviderCache(service.rule)

    def send(self, charge: Charge, prompt: Outline, at: datetime | None, output_tokens: int, kept_tokens: int) -> None:
        """`kept_tokens` is the size of the reply as later prompts hold it."""
        tokens = prompt.tail[-1].tokens
        cached, written, expired, promised = self._cache.send(prompt, at, reply_tokens=kept_tokens)
        charge.sent_tokens += tokens
        charge.cached_tokens += cached
        charge.written_tokens += written
        charge.expired_tokens += expired
        rates = self._tariff.rates(tokens, at)
        if rates is None or charge.input_usd is None or charge.output_usd is None:
            charge.input_usd = charge.output_usd = None
            return
        charge.input_usd += rates.input_usd(tokens, cached, written)
        charge.output_usd += rates.output * output_tokens
        if not promised:
            charge.doubtful_usd += (rates.input - rates.cached) * cached

    def summarize(self, calls: Sequence[Call], at: datetime | None) -> Charge:
        charge = Charge()
        for call in calls:
            self.send(charge, call.outline, at, call.output_tokens, 0)
        return charge


def bill(script: Script, steps: Sequence[Step], services: Services, *, marked: bool, recalls: bool = False) -> Bill:
    chat, summarizer = Meter(services.chat), Meter(services.summarizer)
    prompts = outlines(script, steps, services.chat.rule, marked=marked)
    charges, prompt_tokens = [], []
    for turn, step, prompt in zip(script.turns, steps, prompts, strict=True):
        charge = Charge(
            thinking_tokens=turn.thinking_tokens * turn.requests,
            folds=int(step.folds),
            summarizer_calls=step.summaries_made,
            summaries_reused=step.summaries_reused,
        )
        reply_tokens = script.size(turn.length, turn.length + 1)
        output_tokens = reply_tokens - MESSAGE_OVERHEAD_TOKENS + turn.thinking_tokens
        for _ in range(turn.requests - 1):
            chat.send(charge, prompt, turn.at, output_tokens, 0)
        chat.send(charge, prompt, turn.at, output_tokens, reply_tokens)
        if step.calls:
            summaries = summarizer.summarize(step.calls, turn.at)
            charge.summarizer_usd = summaries.total_usd
            charge.doubtful_usd += summaries.doubtful_usd
        if step.embedded_tokens and services.embedder:
            charge.embedding_tokens = step.embedded_tokens
            charge.embedding_usd = embedding_usd(services.embedder, step.embedded_tokens)
        charges.append(charge)
        prompt_tokens.append(prompt.tail[-1].tokens)
    total = summed(charges)
    totals = Totals(
        charge=total,
        reach=_reach(script, steps[-1], has_notes=bool(total.folds), recalls=recalls) if steps else Reach(),
        turns=len(charges),
        largest_prompt_tokens=max(prompt_tokens, default=0),
    )
    return Bill(charges, prompt_tokens, totals)


def model_notes_usd(story_tokens: int, tariff: Tariff) -> Decimal | None:
    """About what it costs to have a model write the notes on this much story."""
    rates = tariff.rates(0)
    if rates is None:
        return None
    return story_tokens * (_READ_FOR_NOTES * rates.input + _WRITTEN_FOR_NOTES * rates.output)


def embedding_usd(tariff: Tariff, tokens: int) -> Decimal | None:
    return tariff.cost(tokens, 0).input_usd if tokens else _FREE


def summed(charges: Sequence[Charge]) -> Charge:
    total = Charge()
    for field in fields(Charge):
        column = [getattr(charge, field.name) for charge in charges]
        setattr(total, field.name, total_usd(column) if field.name.endswith("_usd") else sum(column))
    return total


def combined(parts: Sequence[Totals]) -> Totals:
    """The totals of several chats."""
    return Totals(
        charge=summed([part.charge for part in parts]),
        reach=Reach(*(sum(getattr(part.reach, field.name) for part in parts) for field in fields(Reach))),
        turns=sum(part.turns for part in parts),
        largest_prompt_tokens=max(part.largest_prompt_tokens for part in parts),
        model_notes_usd=total_usd(part.model_notes_usd for part in parts),
    )


def misses(script: Script, steps: Sequence[Step], charges: Sequence[Charge]) -> Counter[str]:
    """Why the uncached tokens were not cached. Each has one cause."""
    missed: Counter[str] = Counter()
    last, last_length = Step(0), 0
    for turn, step, charge in zip(script.turns, steps, charges, strict=True):
        left = charge.uncached_tokens - charge.expired_tokens
        recalled = min(left, sum(block.tokens for place, block in step.recall.items() if place not in last.recall))
        new_tokens = script.size(last_length, turn.length) if last_length else left
        new_tokens = min(left - recalled, new_tokens)
        missed["expiry"] += charge.expired_tokens
        missed["recall"] += recalled
        missed["new_text"] += new_tokens
        missed[_spoiler(script, last, step)] += left - recalled - new_tokens
        last, last_length = step, turn.length
    return missed


def _spoiler(script: Script, last: Step, step: Step) -> str:
    """What kept a prompt from extending the one before it."""
    if step.folds or step.memory != last.memory:
        return "fold"
    if last.recall.items() - step.recall.items():
        return "recall"
    return "minimum" if script.moving is None else "note"


def _reach(script: Script, last: Step, *, has_notes: bool, recalls: bool) -> Reach:
    said_tokens, folded_tokens = script.offsets[script.turns[-1].length], script.offsets[last.tail_start]
    return Reach(
        said_tokens=said_tokens,
        verbatim_tokens=said_tokens - folded_tokens,
        summarized_tokens=folded_tokens if has_notes else 0,
        memory_tokens=last.memory_tokens,
        recallable_tokens=folded_tokens if recalls else 0,
    )
