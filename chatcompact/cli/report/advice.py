"""What to do about a replay, in a few plain sentences and a command. It weighs what is remembered as well as money."""

import shlex
from collections.abc import Sequence
from decimal import Decimal
from typing import NamedTuple

from chatcompact.cli.figures import usd
from chatcompact.cli.report.terms import SAME_MODEL, Report, Terms, upstream_of
from chatcompact.cli.terminal import counted
from chatcompact.memory.rendering import joined
from chatcompact.providers.prices import total_usd
from chatcompact.replay.bills import Totals
from chatcompact.replay.comparing import best_budget, break_even, is_cramped, joint_sweep, outgrown_at
from chatcompact.replay.ours import written_notes_usd
from chatcompact.replay.playing import totals_of
from chatcompact.replay.policies import EVERYTHING, OURS, WINDOW
from chatcompact.settings import Settings

_WORTH_FORGETTING = Decimal("0.9")  # Notes lose detail, so they must cost less than this share of the whole chat.
# The settings that the bill depends on, and that a command must therefore repeat.
_REPEATED = (
    "chat_model context card preamble_tokens prices keep trigger_messages summary_tokens "
    "model base_url embedding_model embedding_url"
).split()


class Advice(NamedTuple):
    text: str
    command: str = ""

    def __str__(self) -> str:
        return f"{self.text} {self.command}".strip()


def advice(reports: Sequence[Report], terms: Terms) -> Advice:
    totals = totals_of([report.replay for report in reports])
    if not totals[OURS].turns:
        return Advice("There are no replies yet, so there is nothing to bill.")
    budget, ours = reports[0].replay.budget_tokens, totals[OURS]
    if reports[0].sweep:
        sweep = joint_sweep([report.sweep for report in reports])
        budget = best_budget(sweep)
        ours = sweep[budget]
    elif is_cramped(ours):
        return Advice(
            f"This budget is too small for messages this long: on {ours.charge.folds:,} of {ours.turns:,} turns, some "
            "must be turned into notes, which costs both money and detail. To find a better one, run:",
            _replay_command(terms, "--sweep"),
        )
    serve = _serve_command(terms, budget)
    if not ours.charge.folds:
        return Advice(
            f"Everything fits in {budget:,} tokens so far, so nothing need be forgotten. To send it all now, and have "
            "notes take over once it no longer fits, run:",
            serve,
        )

    notes_usd: Decimal | None = Decimal(0)  # With `--model`, the bill holds them already.
    if not terms.settings.model:
        notes_usd = written_notes_usd(ours.reach.summarized_tokens, terms.services.summarizer.tariff)
    everything, our_usd = totals[EVERYTHING], total_usd([ours.charge.total_usd, notes_usd])
    overflows = any(outgrown_at(report.replay, terms.services.chat.tariff.context_tokens) for report in reports)
    if overflows or _is_worth_it(our_usd, everything):
        sentences = [
            f"Use chatcompact, with a budget of {budget:,} tokens.",
            _money(ours, our_usd, everything, totals[WINDOW]),
            _notes(ours, notes_usd, terms),
            _doubt(ours, everything),
            "The whole chat is more than the model can take." if overflows else "",
            _forgetting(totals[WINDOW]),
            "To start, run:",
        ]
        return Advice(joined(sentences, " "), serve)
    sentences = [
        f"Send everything for now, with a Context Size over {everything.largest_prompt_tokens:,}: it forgets nothing "
        f"and costs {usd(everything.charge.total_usd)}, against about {usd(our_usd)} for chatcompact with a model's "
        "notes.",
        _doubt(ours, everything),
        _until(reports),
        "When the chat has grown, run:",
    ]
    return Advice(joined(sentences, " "), _replay_command(terms))


def _is_worth_it(our_usd: Decimal | None, everything: Totals) -> bool:
    """Replies cost the same either way, so they are left out. With no price, the saving is in time and context."""
    prompts_usd, replies_usd = everything.charge.input_usd, everything.charge.output_usd
    if our_usd is None or replies_usd is None or not prompts_usd:
        return True
    return our_usd - replies_usd <= _WORTH_FORGETTING * prompts_usd


def _money(ours: Totals, our_usd: Decimal | None, everything: Totals, window: Totals) -> str:
    everything_usd, window_usd = everything.charge.total_usd, window.charge.total_usd
    if our_usd is not None and everything_usd and window_usd:
        return (
            f"It costs about {usd(our_usd)}: {_difference(our_usd, everything_usd)} sending everything, "
            f"and {_difference(our_usd, window_usd)} a sliding window."
        )
    reason = "This model is free" if everything_usd == 0 else "A price is unknown (see --prices)"
    return (
        f"{reason}, so go by the tokens that must be read afresh: {ours.charge.uncached_tokens:,}, against "
        f"{everything.charge.uncached_tokens:,} sending everything and {window.charge.uncached_tokens:,} with a "
        "sliding window."
    )


def _notes(ours: Totals, estimated_usd: Decimal | None, terms: Terms) -> str:
    writer = terms.services.summarizer.tariff.model
    if terms.settings.model:
        summaries = counted(ours.charge.summarizer_calls, "summary", "summaries")
        cost = ours.charge.summarizer_usd
        return f"That counts {usd(cost)} for {summaries} by {writer}." if cost else ""
    if not estimated_usd:
        return ""
    return (
        f"That counts about {usd(estimated_usd)} for {writer} to write the notes; without --model they are free, "
        "but remember much less."
    )


def _doubt(ours: Totals, everything: Totals) -> str:
    if not everything.charge.doubtful_usd:
        return ""
    return (
        f"Not all cache hits are promised, and misses could add up to {usd(ours.charge.doubtful_usd)} to chatcompact, "
        f"and {usd(everything.charge.doubtful_usd)} to sending everything."
    )


def _forgetting(window: Totals) -> str:
    if not window.reach.forgotten_tokens:
        return ""
    share = window.reach.forgotten_tokens * 100 // window.reach.said_tokens
    return f"The window has lost the first {share}% of the story, on which chatcompact keeps notes."


def _until(reports: Sequence[Report]) -> str:
    point = break_even(reports[0].replay, EVERYTHING) if len(reports) == 1 else None
    if point and point.projected:
        return f"At this pace, compacting will not pay before message {point.message:,}."
    return ""


def _difference(ours: Decimal, theirs: Decimal) -> str:
    share = abs(ours - theirs) / theirs
    if round(share, 2) == 0:
        return "the same as"
    return f"{share:.0%} {'less' if ours < theirs else 'more'} than"


def _serve_command(terms: Terms, budget_tokens: int) -> str:
    upstream = upstream_of(terms.settings.chat_model)
    words = ["--upstream", upstream, "--budget", str(budget_tokens), *_options(terms.settings, _REPEATED)]
    if not terms.settings.model:
        words += ["--model", SAME_MODEL]
    return f"chatcompact serve {shlex.join(words)}"


def _replay_command(terms: Terms, *flags: str) -> str:
    options = _options(terms.settings, ["budget", *_REPEATED])
    return f"chatcompact replay {shlex.join([*terms.paths, *options, *flags])}"


def _options(settings: Settings, names: Sequence[str]) -> list[str]:
    """Those of the named settings that are not at their defaults."""
    words = [] if settings.recall else ["--no-recall"]
    for name in names:
        if getattr(settings, name) != getattr(Settings, name):
            words += [f"--{name.replace('_', '-')}", str(getattr(settings, name))]
    return words
