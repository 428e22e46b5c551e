"""Play a chat under every policy and bill each one. Nothing is sent, and nothing is stored."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from decimal import Decimal

from chatcompact.compactor import Compactor
from chatcompact.pipeline.cores import ONE_CORE, Cores
from chatcompact.replay.bills import Bill, Services, Totals, bill, combined, misses, model_notes_usd
from chatcompact.replay.extras import NO_NOTE, AuthorsNote
from chatcompact.replay.ours import our_steps
from chatcompact.replay.policies import OURS, POLICIES, Policy
from chatcompact.replay.script import Script, Turn
from chatcompact.replay.steps import Step


@dataclass(frozen=True, kw_only=True)
class Replay:
    budget_tokens: int
    messages: int
    preamble_tokens: int
    note: AuthorsNote
    card_note: AuthorsNote
    turns: list[Turn]
    bills: dict[Policy, Bill]
    # The rest is of our own bill.
    missed_tokens: Counter[str]  # By cause.
    note_usd: Decimal | None  # What it would save if no note moved.

    @property
    def requests(self) -> int:
        return sum(turn.requests for turn in self.turns)


def replay(script: Script, compactor: Compactor, services: Services, cores: Cores = ONE_CORE) -> Replay:
    """The compactor must have been made with `dry_run`, or its model would be asked."""
    bills = {}
    for rival in POLICIES:
        if rival is not OURS:
            steps = list(rival.steps(script, compactor))
            bills[rival] = bill(script, steps, services, marked=services.chat.rule.client_marks)
    steps = our_steps(script, compactor, cores)
    bills[OURS] = ours = _our_bill(script, steps, compactor, services)
    return Replay(
        budget_tokens=compactor.budget_tokens,
        messages=len(script.chat),
        preamble_tokens=script.preamble_tokens,
        note=script.note,
        card_note=script.card_note,
        turns=script.turns,
        bills=bills,
        missed_tokens=misses(script, steps, ours.charges),
        note_usd=_note_usd(script, steps, services, ours),
    )


def our_totals(script: Script, compactor: Compactor, services: Services, cores: Cores = ONE_CORE) -> Totals:
    return _our_bill(script, our_steps(script, compactor, cores), compactor, services).totals


def totals_of(replays: Sequence[Replay]) -> dict[Policy, Totals]:
    return {policy: combined([each.bills[policy].totals for each in replays]) for policy in POLICIES}


def _our_bill(script: Script, steps: Sequence[Step], compactor: Compactor, services: Services) -> Bill:
    ours = bill(script, steps, services, marked=True, recalls=compactor.settings.recall)
    if compactor.endpoint:
        return ours
    notes_usd = model_notes_usd(ours.totals.reach.summarized_tokens, services.summarizer.tariff)
    return replace(ours, totals=replace(ours.totals, model_notes_usd=notes_usd))


def _note_usd(script: Script, steps: Sequence[Step], services: Services, ours: Bill) -> Decimal | None:
    if script.moving is None:
        return Decimal(0)
    moving_usd = ours.totals.charge.input_usd
    still = replace(script, note=AuthorsNote(script.note.tokens), card_note=NO_NOTE)
    still_usd = bill(still, steps, services, marked=True).totals.charge.input_usd
    return None if moving_usd is None or still_usd is None else moving_usd - still_usd
