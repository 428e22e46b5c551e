"""Line charts as inline SVG, which need no script and no network."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence

_WIDTH, _HEIGHT = 460, 250
_LEFT, _RIGHT, _TOP, _BOTTOM = 52, 446, 12, 212
_MOST_POINTS = 1000


def line_chart(
    label: str,
    messages: Sequence[int],
    lines: Mapping[str, Sequence[float]],
    *,
    top: float,
    marks: Sequence[int],
    tick_text: Callable[[float], str],
) -> str:
    """A line for each CSS class, and a tick at each marked message. What rises past `top` runs off the chart."""
    step = _round_step(top or 1)
    top = step * math.ceil((top or 1) / step)

    def x(message: float) -> float:
        return round(_LEFT + (_RIGHT - _LEFT) * message / max(1, messages[-1]), 1)

    def y(value: float) -> float:
        return round(_BOTTOM - (_BOTTOM - _TOP) * min(value, 2 * top) / top, 1)

    parts = [f'<svg viewBox="0 0 {_WIDTH} {_HEIGHT}" role="img" aria-label="{label}">']
    for value in (step * number for number in range(round(top / step) + 1)):
        parts.append(f'<path class="grid" d="M{_LEFT} {y(value)}H{_RIGHT}"/>')
        parts.append(f'<text x="{_LEFT - 6}" y="{y(value) + 4}" text-anchor="end">{tick_text(value)}</text>')
    for message in range(0, messages[-1] + 1, math.ceil(_round_step(messages[-1] or 1))):
        parts.append(f'<text x="{x(message)}" y="{_BOTTOM + 21}" text-anchor="middle">{message:,}</text>')
    parts.append(f'<text x="{(_LEFT + _RIGHT) / 2}" y="{_HEIGHT - 3}" text-anchor="middle">message</text>')
    ticks = "".join(f"M{place} {_BOTTOM}v7" for place in dict.fromkeys(map(x, marks)))
    parts.append(f'<path class="fold" d="{ticks}"/>')
    for name, values in lines.items():
        points = " ".join(f"{x(messages[index])},{y(values[index])}" for index in _extremes(values))
        parts.append(f'<polyline class="{name}" points="{points}"/>')
    return "\n".join([*parts, "</svg>"])


def _round_step(top: float) -> float:
    """1, 2 or 5 times a power of ten, giving six steps at most."""
    power = 10.0 ** math.floor(math.log10(top / 6))
    return next(power * factor for factor in (1, 2, 5, 10) if power * factor * 6 >= top)


def _extremes(values: Sequence[float]) -> Iterator[int]:
    """Thin out a long line, keeping the lowest and highest point of each stretch."""
    stride = math.ceil(len(values) / _MOST_POINTS)
    for start in range(0, len(values), stride):
        stretch = range(start, min(len(values), start + stride))
        yield from sorted({min(stretch, key=values.__getitem__), max(stretch, key=values.__getitem__)})
