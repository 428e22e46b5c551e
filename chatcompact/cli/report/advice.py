"""What to do about a replay, in a few plain sentences and a command. It weighs what is remembered as well as money."""

from collections.abc import Sequence
from decimal import Decimal
from typing import NamedTuple

from chatcompact.cli.figures import rough_usd
from chatcompact.cli.report.commands import replay_command, serve_command
from chatcompact.cli.report.terms import UNKNOWN_UPSTREAM, Report, Terms
from chatcompact.cli.terminal import counted
from chatcompact.memory.rendering import joined
from chatcompact.providers.prices import total_usd
from chatcompact.replay.bills import Totals
from chatcompact.replay.comparing import best_budget, break_even, is_cramped, joint_sweep, outgrown_at
from chatcompact.replay.playing import totals_of
from chatcompact.replay.policies import EVERYTHING, OURS, WINDOW

_WORTH_FORGETTING = Decimal("0.9")  # Notes lose detail, so they must cost less than this share of the whole chat.
_FULL_NOTES_SHARE = 0.07  # Notes that are a smaller share of their story have been cut down to fit.


class Advice(NamedTuple):
    text: str
    command: str = ""

    def __str__(self) -> str:
        return f"{self.text} {self.command}".strip()


def advice(reports: Sequence[Report], terms: Terms) -> Advice:
    totals = totals_of([report.replay for report in reports])
    ours, everything = totals[OURS], totals[EVERYTHING]
    if not ours.turns:
        return Advice("There are no replies yet, so there is nothing to bill.")
    budget = reports[0].replay.budget_tokens
    window_tokens = terms.settings.context or budget
    if reports[0].sweep:
        sweep = joint_sweep([report.sweep for report in reports])
        budget = best_budget(sweep)
        ours = sweep[budget]
    elif is_cramped(ours):
        return Advice(
            f"This budget is too small for messages this long: on {ours.charge.folds:,} of {ours.turns:,} turns, some "
            "must be turned into notes, which costs both money and detail. To find a better one, run:",
            replay_command(terms, "--sweep"),
        )

    if not ours.charge.folds:
        fits = f"Everything fits in {budget:,} tokens so far, so chatcompact sends it all, and takes notes only later."
        return _to_start([fits], terms, budget)
    overflows = any(outgrown_at(report.replay, terms.services.chat.tariff.context_tokens) for report in reports)
    if not overflows and not _is_worth_it(ours, everything):
        return _send_everything(reports, terms, ours, everything)
    sentences = [
        f"Use chatcompact, with a budget of {budget:,} tokens.",
        "The whole chat is more than the model can take." if overflows else "",
        _money(ours, everything, totals[WINDOW], window_tokens),
        _forgetting(totals[WINDOW]),
        _notes(ours, terms),
        _doubt(ours, everything),
        "" if reports[0].sweep else _larger_budget(ours),
    ]
    return _to_start(sentences, terms, budget)


def _to_start(sentences: list[str], terms: Terms, budget_tokens: int) -> Advice:
    command = serve_command(terms.settings, budget_tokens)
    change = " with your provider's address in it" if UNKNOWN_UPSTREAM in command else ""
    last = f"To start, run this{change}, and connect SillyTavern to the address that it prints:"
    return Advice(joined([*sentences, last], " "), command)


def _send_everything(reports: Sequence[Report], terms: Terms, ours: Totals, everything: Totals) -> Advice:
    point = break_even(reports[0].replay, EVERYTHING) if len(reports) == 1 else None
    sentences = [
        f"Send everything for now: it forgets nothing and costs {rough_usd(everything.charge.total_usd)}, against "
        f"about {rough_usd(ours.with_model_usd)} for chatcompact with a model's notes.",
        f"Set SillyTavern's Context Size well above {everything.largest_prompt_tokens:,}.",
        _doubt(ours, everything),
    ]
    if point and point.projected:
        sentences.append(f"At this pace, compacting will not pay before message {point.message:,}.")
    return Advice(joined([*sentences, "Check again when the chat has grown:"], " "), replay_command(terms))


def _is_worth_it(ours: Totals, everything: Totals) -> bool:
    """Replies cost the same either way, so they are left out. With no price, the saving is in time and context."""
    prompts_usd, replies_usd = everything.charge.input_usd, everything.charge.output_usd
    if ours.with_model_usd is None or replies_usd is None or not prompts_usd:
        return True
    return ours.with_model_usd - replies_usd <= _WORTH_FORGETTING * prompts_usd


def _money(ours: Totals, everything: Totals, window: Totals, window_tokens: int) -> str:
    our_usd, everything_usd, window_usd = ours.with_model_usd, everything.charge.total_usd, window.charge.total_usd
    a_window = f"a sliding window of {window_tokens:,} tokens"
    if our_usd is not None and everything_usd and window_usd:
        return (
            f"So far it would have cost about {rough_usd(our_usd)}: {_difference(our_usd, everything_usd)} sending "
            f"everything, and {_difference(our_usd, window_usd)} {a_window}."
        )
    reason = "This model is free" if everything_usd == 0 else "A price is unknown (see --prices)"
    return (
        f"{reason}, so go by the tokens that the model must read afresh: {ours.charge.uncached_tokens:,}, against "
        f"{everything.charge.uncached_tokens:,} sending everything and {window.charge.uncached_tokens:,} with "
        f"{a_window}. If your model can hold all {everything.largest_prompt_tokens:,} tokens, sending everything "
        "forgets nothing."
    )


def _difference(ours: Decimal, theirs: Decimal) -> str:
    share = abs(ours - theirs) / theirs
    if round(share, 2) == 0:
        return "the same as"
    return f"{share:.0%} {'less' if ours < theirs else 'more'} than"


def _forgetting(window: Totals) -> str:
    share = window.reach.forgotten_tokens * 100 // window.reach.said_tokens
    return f"The window has forgotten the first {share}% of the story." if share else ""


def _notes(ours: Totals, terms: Terms) -> str:
    writer = terms.services.summarizer.tariff.model
    if ours.model_notes_usd:
        return (
            f"The cost includes about {rough_usd(ours.model_notes_usd)} for {writer} to write the notes; without "
            "--model they are free, but remember much less."
        )
    if ours.charge.summarizer_usd:
        summaries = counted(ours.charge.summarizer_calls, "summary", "summaries")
        return f"The cost includes {rough_usd(ours.charge.summarizer_usd)} for {summaries} by {writer}."
    return ""


def _doubt(ours: Totals, everything: Totals) -> str:
    our_most_usd = total_usd([ours.with_model_usd, ours.charge.doubtful_usd])
    if not everything.charge.doubtful_usd or our_most_usd is None:
        return ""
    return (
        f"This provider does not promise its cache discount: at worst chatcompact costs {rough_usd(our_most_usd)}, "
        f"and sending everything {rough_usd(everything.charge.most_usd)}."
    )


def _larger_budget(ours: Totals) -> str:
    if ours.reach.memory_tokens >= _FULL_NOTES_SHARE * ours.reach.summarized_tokens:
        return ""
    return "The notes were cut down to fit, so a larger budget would remember more; --sweep shows what that costs."
