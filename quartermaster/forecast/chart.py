"""A backtest as one SVG file that needs nothing else."""

import math
from html import escape

import numpy as np

from quartermaster.forecast.backtest import Backtest
from quartermaster.model.instants import DAY, to_time
from quartermaster.planner.distributions import Floats

_WIDTH, _HEIGHT = 1000, 440
_LEFT, _RIGHT, _TOP, _BOTTOM = 80, 960, 84, 400
_SHORT = "#c0272d"


def chart_of(backtest: Backtest, title: str, units: str | None) -> str:
    instants = backtest.instants
    first, length = int(instants[0]), max(int(np.ptp(instants)), 1)
    lines = {
        "Demand (highest)": (backtest.demand, "#8fb4d9"),
        "Peak booking": (backtest.peak_booking, "#666666"),
        "Plain baseline": (backtest.baseline, "#e69f00"),
        "Planned": (backtest.planned, "#00684a"),
    }
    most = max(float(values.max()) for values, _ in lines.values()) or 1
    step = _round_step(most / 8)
    top = step * math.ceil(most / step)

    def x_of(instant: int) -> float:
        return _LEFT + (instant - first) / length * (_RIGHT - _LEFT)

    def y_of(value: float) -> float:
        return round(_BOTTOM - value / top * (_BOTTOM - _TOP), 1)

    # One point for each pixel, so that a year weighs no more than a week.
    xs, firsts = np.unique([round(x_of(t)) for t in instants.tolist()], return_index=True)

    def points(values: Floats) -> list[tuple[int, float]]:
        highest = np.maximum.reduceat(values, firsts).tolist()
        return [(x, value) for x, value in zip(xs.tolist(), highest, strict=True)]

    shapes = [_text(_LEFT, 28, title, 'font-size="16"'), _text(8, _TOP - 16, units or "", "")]
    for level in np.arange(0, top + step / 2, step).tolist():
        shapes.append(f'<path d="M{_LEFT} {y_of(level)}H{_RIGHT}" stroke="#e4e4e4"/>')
        shapes.append(_text(_LEFT - 8, y_of(level) + 4, f"{level:g}", 'text-anchor="end"'))
    for day in range(first + -first % DAY, first + length, DAY * math.ceil(length / DAY / 8)):
        shapes.append(f'<path d="M{x_of(day):.1f} {_BOTTOM}v5" stroke="#666666"/>')
        shapes.append(
            _text(x_of(day), _BOTTOM + 20, str(to_time(day).date()), 'text-anchor="middle"')
        )
    for nth, (label, (values, colour)) in enumerate(lines.items()):
        path = " ".join(f"{x},{y_of(value)}" for x, value in points(values))
        shapes.append(
            f'<polyline points="{path}" fill="none" stroke="{colour}" stroke-width="1.6"/>'
        )
        shapes.append(f'<path d="M{_LEFT + 160 * nth} 50h20" stroke="{colour}" stroke-width="3"/>')
        shapes.append(_text(_LEFT + 160 * nth + 26, 54, label, ""))
    key = _LEFT + 160 * len(lines)
    short = points(np.where(backtest.met_by(backtest.planned), 0, backtest.demand))
    dots = [(key + 10, 50.0), *((x, y_of(value)) for x, value in short if value)]
    shapes += [f'<circle cx="{x}" cy="{y}" r="2.5" fill="{_SHORT}"/>' for x, y in dots]
    shapes.append(_text(key + 26, 54, "Demand above the plan", ""))
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {_WIDTH} {_HEIGHT}" role="img" '
            'font-family="sans-serif" font-size="12">',
            f"<title>{_as_text(title)}</title>",
            f'<rect width="{_WIDTH}" height="{_HEIGHT}" fill="white"/>',
            *shapes,
            "</svg>\n",
        ]
    )


def _round_step(least: float) -> float:
    power = 10.0 ** math.floor(math.log10(least))
    return next(power * factor for factor in (1, 2, 5, 10) if power * factor >= least)


def _text(x: float, y: float, words: str, style: str) -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" {style}>{_as_text(words)}</text>'


def _as_text(words: str) -> str:
    # XML has no way to write most control characters.
    return escape("".join(letter if letter.isprintable() else "\ufffd" for letter in words))
