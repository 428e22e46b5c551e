"""The report's tables and sentences, as plain text that the terminal and the page both show."""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from chatcompact.cli.figures import UNKNOWN, percent, short, usd
from chatcompact.cli.report.terms import Report, Terms
from chatcompact.cli.terminal import counted
from chatcompact.providers.caches import Rule
from chatcompact.providers.prices import Tariff, total_usd
from chatcompact.replay.bills import Totals
from chatcompact.replay.comparing import NEAR_CHEAPEST, Sweep, best_budget, break_even, joint_sweep, outgrown_at
from chatcompact.replay.playing import Replay, totals_of
from chatcompact.replay.policies import EVERYTHING, OURS, POLICIES, SUMMARY_TOKENS, WINDOW, Policy

DEAREST_CHATS = 10

_FIGURES: dict[str, Callable[[Totals], str]] = {
    "Largest prompt": lambda each: short(each.largest_prompt_tokens),
    "Cache hit rate": lambda each: percent(each.charge.cached_tokens, each.charge.sent_tokens),
    "Summaries made": lambda each: short(each.charge.summarizer_calls),
    "Cost of prompts": lambda each: usd(each.charge.input_usd),
    "Cost of replies": lambda each: usd(each.charge.output_usd),
    "Cost of summaries": lambda each: usd(each.charge.summarizer_usd),
    "Cost of embedding": lambda each: usd(each.charge.embedding_usd),
    "Total": lambda each: usd(each.charge.total_usd),
    "  at most": lambda each: usd(each.charge.most_usd),
    "  with --model": lambda each: usd(each.with_model_usd) if each.model_notes_usd else "",
    "Story at the end": lambda each: "",
    "  word for word": lambda each: percent(each.reach.verbatim_tokens, each.reach.said_tokens),
    "  as notes": lambda each: percent(each.reach.summarized_tokens, each.reach.said_tokens),
    "  forgotten": lambda each: percent(each.reach.forgotten_tokens, each.reach.said_tokens),
    "Tokens of notes": lambda each: short(each.reach.memory_tokens),
}
_CAUSES = {
    "new_text": "new messages",
    "fold": "changed notes",
    "recall": "recalled lines",
    "note": "the Author's Note",
    "expiry": "pauses",
    "minimum": "what the provider does not cache",
}
_RULE_REMARKS = {
    "deepseek-thinking": "Thinking is taken as on. If you have turned it off, use --cache-rule deepseek.",
    "anthropic": (
        "Claude caches only what is marked. chatcompact marks its prompts, and SillyTavern by default does not; "
        "if you have turned that on, use --cache-rule anthropic-all."
    ),
}


@dataclass(frozen=True)
class Grid:
    headings: Sequence[str]
    rows: Sequence[Sequence[str]]


Section = Grid | list[str]


def sections(reports: Sequence[Report], terms: Terms) -> list[Section]:
    """All that stands between the heading and the advice."""
    replays = [report.replay for report in reports]
    if not any(each.turns for each in replays):
        return []
    totals = totals_of(replays)
    found: list[Section] = [
        _comparison(totals, terms.settings.context, replays[0].budget_tokens),
        [*_basis(replays, totals, terms)],
        [*_ours(replays, totals[OURS])],
        [*_savings(replays, terms)],
    ]
    if len(reports) > 1:
        found.append(_chats(dearest(reports)))
    if reports[0].sweep:
        sweep = joint_sweep([report.sweep for report in reports])
        found += [_budgets(sweep), [_best(sweep)]]
    return [section for section in found if section]


def title(reports: Sequence[Report]) -> str:
    return reports[0].name if len(reports) == 1 else counted(len(reports), "chat")


def scope(reports: Sequence[Report], terms: Terms) -> list[str]:
    replays = [report.replay for report in reports]
    messages, requests = sum(each.messages for each in replays), sum(each.requests for each in replays)
    swipes = requests - sum(len(each.turns) for each in replays)
    among = f" ({counted(swipes, 'swipe')} among them)" if swipes else ""
    return [f"{counted(messages, 'message')}, {counted(requests, 'request')}{among}, with {terms.settings.chat_model}."]


def dearest(reports: Sequence[Report]) -> list[Report]:
    def cost(report: Report) -> tuple[float, int]:
        charge = report.replay.bills[EVERYTHING].totals.charge
        return float(charge.total_usd or 0), charge.sent_tokens

    return sorted(reports, key=cost, reverse=True)[:DEAREST_CHATS]


def _comparison(totals: Mapping[Policy, Totals], context_tokens: int | None, budget_tokens: int) -> Grid:
    figures: dict[str, Callable[[Totals], str]] = {
        "Tokens sent": lambda each: short(each.charge.sent_tokens),
        "Tokens saved": lambda each: short(totals[EVERYTHING].charge.sent_tokens - each.charge.sent_tokens),
        **_FIGURES,
    }
    if not totals[OURS].charge.embedding_tokens:
        del figures["Cost of embedding"]
    if not _has_range(totals):
        del figures["  at most"]
    if not totals[OURS].model_notes_usd:
        del figures["  with --model"]
    limits = {EVERYTHING: "none", WINDOW: short(context_tokens or budget_tokens)}
    rows = [["Token limit", *(limits.get(policy, short(budget_tokens)) for policy in POLICIES)]]
    rows += [[name, *map(show, totals.values())] for name, show in figures.items()]
    headings = ["", *(policy.title.replace(" ", "\n", 1) + "*" * policy.simulated for policy in POLICIES)]
    return Grid(headings, rows)


def _has_range(totals: Mapping[Policy, Totals]) -> bool:
    return any(each.charge.doubtful_usd for each in totals.values())


def _ours(replays: Sequence[Replay], ours: Totals) -> Iterator[str]:
    if not ours.charge.folds:
        return
    reused = percent(ours.charge.summaries_reused, ours.charge.summaries_reused + ours.charge.summarizer_calls)
    yield (
        f"chatcompact turns old messages into notes on {ours.charge.folds:,} of {counted(ours.turns, 'turn')}. "
        f"Of the summaries that it needs then, {reused} are made already."
    )
    missed = sum((each.missed_tokens for each in replays), Counter[str]())
    causes = [f"{_CAUSES[cause]} {percent(tokens, missed.total())}" for cause, tokens in missed.most_common()]
    yield f"{missed.total():,} of its tokens miss the provider's cache, because of: {', '.join(causes)}."
    if len(replays) == 1:
        offline = ", with free notes" if ours.model_notes_usd else ""
        yield f"Cheaper than sending everything{offline}: {_since(replays[0], EVERYTHING)}."
        yield f"Cheaper than the sliding window{offline}: {_since(replays[0], WINDOW)}."


def _savings(replays: Sequence[Replay], terms: Terms) -> Iterator[str]:
    """What the user could change to pay less."""
    note_usd = total_usd(each.note_usd for each in replays)
    if note_usd and note_usd > 0:
        yield f"Text that moves every turn adds {usd(note_usd)} to chatcompact's prompts."
        if any(each.note.depth is not None for each in replays):
            yield 'Set the Author\'s Note to "After Main Prompt / Story String", and it stays put.'
        if replays[0].card_note.tokens:
            yield "The card's Character's Note and Post-History Instructions stay put if moved into its Description."
    chat = terms.services.chat
    if chat.rule.name == "none" and chat.tariff.model.lower().startswith("claude"):
        yield "Claude has no cache under this name. Through OpenRouter, as anthropic/claude-..., it costs far less."


def _since(replay: Replay, rival: Policy) -> str:
    point = break_even(replay, rival)
    if point is None:
        return UNKNOWN if replay.bills[OURS].totals.charge.total_usd is None else "not at this length"
    if point.projected:
        return f"from about message {point.message:,}, at this pace"
    return f"from message {point.message:,}"


def _basis(replays: Sequence[Replay], totals: Mapping[Policy, Totals], terms: Terms) -> Iterator[str]:
    """What was counted, and what was assumed."""
    chat, summarizer, embedder = terms.services.chat, terms.services.summarizer, terms.services.embedder
    yield f"* Simulated, with summaries of up to {SUMMARY_TOKENS} tokens by {summarizer.tariff.model}."
    if totals[OURS].model_notes_usd:
        yield '"With --model" is about the total if that model writes the notes too.'
    if not terms.settings.context:
        yield "To set your own window beside chatcompact, give your Context Size as --context."
    tariffs = {tariff.model: tariff for tariff in (chat.tariff, summarizer.tariff, embedder) if tariff}
    yield from map(_price, tariffs.values())
    if terms.settings.model:
        yield "The cost of chatcompact's summaries is estimated, and includes those already stored."
    yield from _cache(chat.rule)
    if _has_range(totals):
        yield 'This provider does not promise its cache hits. "At most" is the total without those in doubt.'
    if chat.rule.life_minutes < math.inf and any(turn.at is None for each in replays for turn in each.turns):
        yield "Turns with no date are taken as off-peak, with no pause before them."
    if thinking_tokens := totals[OURS].charge.thinking_tokens:
        yield f"The replies' cost includes {counted(thinking_tokens, 'token')} of stored thinking."
    else:
        yield "No thinking is stored with the replies. Any would add the same to every total."
    yield _preamble(replays, terms)
    if not terms.tokens_exact:
        yield "Token counts are estimates."
    limit = chat.tariff.context_tokens
    if outgrown := [message for each in replays if (message := outgrown_at(each, limit))]:
        where = f"from message {outgrown[0]:,}" if len(replays) == 1 else f"in {counted(len(outgrown), 'chat')}"
        yield f"Sending everything overflows the model's {limit:,} tokens {where}."


def _price(tariff: Tariff) -> str:
    if not tariff.source:
        return f"{tariff.model} has no known price; --prices gives it one."
    return f"Prices: {tariff.model} on {tariff.day} ({tariff.source})."


def _cache(rule: Rule) -> Iterator[str]:
    minutes = rule.life_minutes
    life = f"{minutes / 60:g} hours" if minutes >= 120 else f"{minutes:g} min"
    yield f"Cache rule: {rule.name}" + (f"; a pause of over {life} empties the cache." if minutes < math.inf else ".")
    if rule.name in _RULE_REMARKS:
        yield _RULE_REMARKS[rule.name]


def _preamble(replays: Sequence[Replay], terms: Terms) -> str:
    given_tokens = terms.card_tokens + terms.settings.preamble_tokens
    sizes = {
        "the card": terms.card_tokens,
        "your preset": terms.settings.preamble_tokens,
        "the chat's own system text": max(each.preamble_tokens for each in replays) - given_tokens,
        "the Author's Note": max(each.note.tokens for each in replays),
    }
    parts = [f"{name} ({counted(tokens, 'token')})" for name, tokens in sizes.items() if tokens]
    sentences = [f"Counted in every prompt: {', '.join(parts)}."] if parts else []
    if not any(each.preamble_tokens for each in replays):
        sentences.append("No card or preset is counted; --card and --preamble-tokens add them.")
    return " ".join(sentences)


def _chats(reports: Sequence[Report]) -> Grid:
    shown = (EVERYTHING, WINDOW, OURS)
    rows = []
    for report in reports:
        costs = [usd(report.replay.bills[policy].totals.charge.total_usd) for policy in shown]
        rows.append([report.name, f"{report.replay.messages:,}", *costs])
    return Grid(["Dearest chats", "Messages", *(policy.title.replace(" ", "\n") for policy in shown)], rows)


def _budgets(sweep: Sweep) -> Grid:
    columns: dict[str, Callable[[Totals], str]] = {
        "Total": _FIGURES["Total"],
        "With\n--model": lambda each: usd(each.with_model_usd),
        "Uncached\ntokens": lambda each: short(each.charge.uncached_tokens),
        "Turns that\nmake notes": lambda each: short(each.charge.folds),
        "Word\nfor word": _FIGURES["  word for word"],
        "Tokens\nof notes": _FIGURES["Tokens of notes"],
    }
    if not any(totals.model_notes_usd for totals in sweep.values()):
        del columns["With\n--model"]
    rows = [[f"{budget:,}", *(show(totals) for show in columns.values())] for budget, totals in sweep.items()]
    return Grid(["Budget", *columns], rows)


def _best(sweep: Sweep) -> str:
    return (
        f"Best budget: {best_budget(sweep):,}. A larger budget remembers more, so this is the largest within "
        f"{NEAR_CHEAPEST - 1:.0%} of the cheapest, leaving out any that is always making notes."
    )
