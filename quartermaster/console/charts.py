"""A chart of amounts over time. charts.html draws it, and charts.js adds pointing and zooming."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import groupby, pairwise
from typing import Literal, NamedTuple
from urllib.parse import urlencode

from flask import request

from quartermaster.console.chart_spans import ChartSpan
from quartermaster.model.units import format_amount

# The side of the square in which paths are drawn. The page stretches it to fit.
_SIDE = 1000


class Step(NamedTuple):
    start: datetime
    end: datetime
    # None: not known.
    amount: float | None


@dataclass(frozen=True)
class Series:
    # Its class in charts.css.
    style: str
    label: str
    # In order. Nothing is drawn between them.
    steps: Sequence[Step]
    # Marks, along the top, and hatching cover the steps with an amount above 0.
    shape: Literal["area", "line", "marks", "hatching"] = "line"
    # For an area: the level that it hangs from, if it does not stand on 0.
    hangs_from: float | None = None
    # Whether the worst of several steps is the lowest, as for capacity.
    is_limit: bool = False
    # Whether the amounts of marks mean anything.
    has_amounts: bool = True

    @property
    def is_occasional(self) -> bool:
        """Whether an amount of 0 is not worth a mention."""
        return self.shape in ("marks", "hatching") or self.hangs_from is not None


class Chart:
    """Paths in a square, with labels in percent so that they keep their size.

    The series are drawn in order. Amounts above `clip` run off the top.
    """

    def __init__(
        self,
        span: ChartSpan,
        series: Sequence[Series],
        units: str,
        now: datetime,
        *,
        clip: float = math.inf,
    ) -> None:
        self.span, self.units = span, units
        self.series = [each for each in series if _shows_something(each)]
        curves = [each for each in self.series if not each.is_occasional]
        amounts = [step.amount or 0 for each in curves for step in each.steps]
        amounts += [each.hangs_from or 0 for each in self.series]
        self._top = 1.08 * (min(max(amounts, default=0), clip) or 1)
        # The width of the past.
        self.past = self._x(now)
        self.shows_now = span.start < now < span.end

    @property
    def levels(self) -> list[tuple[str, str]]:
        step = _round_step(self._top / 6)
        levels = (nth * step for nth in range(int(self._top / step) + 1))
        return [(f"{self._y(level) / _SIDE:.2%}", _short(level)) for level in levels]

    @property
    def times(self) -> list[tuple[str, str]]:
        """The time axis. A label that would run off the right edge is left empty."""
        scale, zone = self.span.scale, self.span.zone
        return [
            (f"{x:.2%}", f"{at.astimezone(zone):{scale.label_format}}" if x < 0.92 else "")
            for at in self.span.ticks(scale.label)
            for x in [self._across(at)]
        ]

    def path(self, series: Series) -> str:
        """Return an outline that is lifted wherever the amount is not known."""
        path, base = "", series.hangs_from
        for run in _runs([step for step in series.steps if step.amount is not None]):
            left = self._x(run[0].start)
            for nth, (amount, same) in enumerate(groupby(run, lambda step: step.amount or 0)):
                y = self._y(amount if base is None else base - amount)
                path += f"V{y:g}" if nth else f"M{left:g} {y:g}"
                path += f"H{self._x(list(same)[-1].end):g}"
            if series.shape == "area":
                path += f"V{self._y(base or 0):g}H{left:g}Z"
        return path

    def strips(self, series: Series) -> list[tuple[str, str]]:
        """Return the left edge and the width of each run of marked steps, in percent."""
        runs = _runs([step for step in series.steps if step.amount])
        sides = ((self._across(run[0].start), self._across(run[-1].end)) for run in runs)
        return [(f"{left:.2%}", f"{right - left:.2%}") for left, right in sides]

    @property
    def readings(self) -> dict[str, object]:
        """What the script shows for each step: its time, and each series' worst amount in it."""
        edges = self.span.edges()
        return {
            "edges": [1000 * int(edge.timestamp()) for edge in edges],
            "times": [self._describe(*pair) for pair in pairwise(edges)],
            "units": self.units,
            "series": [
                {"style": each.style, "label": each.label, "texts": _texts(each, edges)}
                for each in reversed(self.series)
            ],
        }

    def link(self, span: ChartSpan | None) -> str:
        """Return this page's address with another span, or with its own."""
        query = {k: v for k, v in request.args.items() if k not in ("from", "to", "done")}
        if span:
            query |= {"from": f"{span.start:%FT%TZ}", "to": f"{span.end:%FT%TZ}"}
        return f"?{urlencode(query, safe=':')}"

    def _describe(self, start: datetime, end: datetime) -> str:
        clock = "%H:%M:%S" if self.span.scale.step < timedelta(minutes=1) else "%H:%M"
        opens, closes = (at.astimezone(self.span.zone) for at in (start, end))
        return f"{opens:%a %-d %b}, {opens:{clock}} to {closes:{clock}}"

    def _across(self, at: datetime) -> float:
        return min(max((at - self.span.start) / self.span.length, 0), 1)

    def _x(self, at: datetime) -> float:
        return round(_SIDE * self._across(at), 1)

    def _y(self, amount: float) -> float:
        return round(_SIDE * (1 - min(amount / self._top, 1.1)), 1)


def rough(amount: float) -> str:
    """Format an amount to four digits, keeping all of those before the point."""
    return f"{amount:.0f}" if amount >= 1000 else format_amount(float(f"{amount:.4g}"))


def _shows_something(series: Series) -> bool:
    amounts = [step.amount for step in series.steps if step.amount is not None]
    return any(amounts) if series.is_occasional else bool(amounts)


def _runs(steps: Sequence[Step]) -> list[list[Step]]:
    """Group the steps that follow each other without a gap."""
    runs: list[list[Step]] = []
    for step in steps:
        if not runs or runs[-1][-1].end != step.start:
            runs.append([])
        runs[-1].append(step)
    return runs


def _texts(series: Series, edges: Sequence[datetime]) -> list[str | None]:
    """Return the worst amount between each edge and the next: None for none, "" for a bare mark."""
    found: list[list[float]] = [[] for _ in edges[1:]]
    for start, end, amount in series.steps:
        if amount is not None and (amount or not series.is_occasional):
            for own in found[max(bisect_right(edges, start) - 1, 0) : bisect_left(edges, end)]:
                own.append(amount)
    worst = min if series.is_limit else max
    return [(rough(worst(own)) if series.has_amounts else "") if own else None for own in found]


def _round_step(least: float) -> float:
    power = 10.0 ** math.floor(math.log10(least))
    return next(step for times in (1, 2, 5, 10) if (step := times * power) >= least)


def _short(level: float) -> str:
    size, prefix = next(
        (1000**power, prefix)
        for power, prefix in enumerate(["", *"kMGTPE"])
        if level < 10 * 1000 ** (power + 1)
    )
    return f"{level / size:g}{prefix}"
