"""The report as one self-contained page. It holds file names and figures, but none of a chat's text."""

import html
from collections.abc import Callable, Iterator, Mapping, Sequence
from decimal import Decimal
from itertools import accumulate

from chatcompact.cli.figures import short
from chatcompact.cli.report.advice import advice
from chatcompact.cli.report.charts import line_chart
from chatcompact.cli.report.sections import Grid, Section, dearest, scope, sections, title
from chatcompact.cli.report.terms import Report, Terms
from chatcompact.cli.terminal import harmless
from chatcompact.replay.comparing import turn_costs
from chatcompact.replay.playing import Replay
from chatcompact.replay.policies import EVERYTHING, OURS, POLICIES, WINDOW, Policy

_HEADROOM = 2  # A line that dwarfs the rest runs off its chart, so that the rest can be told apart.
_STYLE = """
:root { color-scheme: light dark; font: 15px/1.45 system-ui, sans-serif; }
body { max-width: 960px; margin: 1.5rem auto; padding: 0 1rem; overflow-wrap: anywhere; }
h1, h2 { font-size: 1.3rem; margin: 1.5rem 0 0; }
h1 + p, h2 + p { margin-top: 0; opacity: .7; }
.advice { border-left: 4px solid #009e73; background: #009e7318; padding: .6rem .9rem; font-size: 1.05rem; }
.advice code { display: block; margin-top: .3rem; user-select: all; }
.charts { display: grid; grid-template-columns: repeat(auto-fit, minmax(300px, 1fr)); gap: 1rem; }
figure { margin: 0; }
figcaption { font-weight: 600; }
text { font-size: 11px; fill: currentColor; opacity: .7; }
polyline { fill: none; stroke: currentColor; stroke-width: 1.6; stroke-linejoin: round; }
polyline.simulated { stroke-dasharray: 4 3; }
polyline.chatcompact { stroke-width: 2.4; }
.grid { stroke: #8883; }
.fold { stroke: #009e73; color: #009e73; }
.everything { color: #2f83c5; }
.window { color: #d55e00; }
.resummarize { color: #cc79a7; }
.rolling { color: #d9a000; }
.chatcompact { color: #009e73; }
.legend { display: flex; flex-wrap: wrap; justify-content: center; gap: 0 1.3rem; margin-top: .3rem; }
.table { overflow-x: auto; margin: 1rem 0; }
table { border-collapse: collapse; width: 100%; font-variant-numeric: tabular-nums; }
th, td { padding: .15rem .6rem; text-align: right; border-bottom: 1px solid #8883; white-space: pre; }
tr > :first-child { text-align: left; }
"""


def page(reports: Sequence[Report], terms: Terms) -> str:
    body = [*_overview(reports, terms, "h1"), *map(_section, sections(reports, terms))]
    if len(reports) > 1:
        body += [part for report in dearest(reports) for part in _overview([report], terms, "h2")]
    head = [
        '<!doctype html>\n<html lang="en">\n<meta charset="utf-8">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        """<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">""",
        f"<title>chatcompact replay: {_text(title(reports))}</title>",
        f"<style>{_STYLE}</style>",
    ]
    return "\n".join([*head, *body, "</html>\n"])


def _overview(reports: Sequence[Report], terms: Terms, tag: str) -> Iterator[str]:
    verdict = advice(reports, terms)
    yield f"<{tag}>{_text(title(reports))}</{tag}>\n{_section(scope(reports, terms))}"
    yield f'<p class="advice">{_text(verdict.text)}<code>{_text(verdict.command)}</code></p>'
    if len(reports) == 1 and reports[0].replay.turns:
        yield f'<div class="charts">{"".join(_figures(reports[0].replay))}</div>'
        keys = [f'<span><b class="{each.name}">━━</b> {each.title}{"*" * each.simulated}</span>' for each in POLICIES]
        yield f'<p class="legend">{"".join(keys)}<span><b class="fold">|</b> new notes</span></p>'


def _figures(replay: Replay) -> Iterator[str]:
    bills = replay.bills.items()
    sizes = {policy: bill.prompt_tokens for policy, bill in bills}
    yield _figure("Prompt size, in tokens", replay, sizes, (WINDOW, OURS), short)
    costs = {policy: [*map(float, accumulate(turn_costs(bill)))] for policy, bill in bills}
    if all(costs.values()):
        caption = "Running cost, with free notes" if replay.bills[OURS].totals.model_notes_usd else "Running cost"
        yield _figure(caption, replay, costs, (EVERYTHING, OURS), lambda usd: f"${Decimal(f'{usd:g}'):f}")
    else:
        missed = {policy: [*accumulate(charge.uncached_tokens for charge in bill.charges)] for policy, bill in bills}
        yield _figure("Running uncached tokens (cost unknown)", replay, missed, (EVERYTHING, OURS), short)


def _figure(
    caption: str,
    replay: Replay,
    lines: Mapping[Policy, Sequence[float]],
    in_full: Sequence[Policy],
    tick_text: Callable[[float], str],
) -> str:
    messages = [turn.position for turn in replay.turns]
    folds = [message for message, charge in zip(messages, replay.bills[OURS].charges, strict=True) if charge.folds]
    top = min(max(map(max, lines.values())), _HEADROOM * max(max(lines[policy]) for policy in in_full))
    classed = {policy.name + " simulated" * policy.simulated: values for policy, values in lines.items()}
    chart = line_chart(caption, messages, classed, top=top, marks=folds, tick_text=tick_text)
    return f"<figure><figcaption>{caption}</figcaption>{chart}</figure>"


def _section(section: Section) -> str:
    if not isinstance(section, Grid):
        return f"<p>{'<br>'.join(map(_text, section))}</p>"
    headings = "".join("<th>" + _text(heading.replace("\n", " ")) + "</th>" for heading in section.headings)
    rows = ["".join(f"<td>{_text(cell)}</td>" for cell in row) for row in section.rows]
    return '<div class="table"><table>' + "\n".join(f"<tr>{row}</tr>" for row in [headings, *rows]) + "</table></div>"


def _text(text: str) -> str:
    return html.escape(harmless(text))
