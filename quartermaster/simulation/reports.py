"""A simulation's report of tables, charts and findings, and its charts as SVG."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import cycle
from typing import Literal

from quartermaster.forecast import drawing
from quartermaster.forecast.drawing import BOTTOM, LEFT, RIGHT, ValueAxis

# None is a figure that there was nothing to measure for. Round numbers to what is worth showing.
Cell = str | float | None


@dataclass(frozen=True)
class ReportTable:
    name: str
    headings: Sequence[str]
    rows: Sequence[Sequence[Cell]]


@dataclass(frozen=True)
class Chart:
    name: str
    x_label: str
    y_label: str
    series: Mapping[str, Sequence[tuple[float, float]]]
    kind: Literal["lines", "bars"] = "lines"
    # Names for the groups of bars, in the order of x. Without them, x is shown.
    groups: Sequence[str] = ()


@dataclass(frozen=True)
class CheckedClaim:
    claim: str
    holds: bool
    evidence: str


@dataclass(frozen=True)
class Report:
    title: str
    tables: Sequence[ReportTable]
    charts: Sequence[Chart]
    findings: Sequence[CheckedClaim]


# Distinguishable with any kind of colour vision.
_COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#000000", "#999999")
_LETTER_WIDTH, _LEGEND_HEIGHT = 7, 20
# A line through no more points than this is a sweep, and shows where it was measured.
_MOST_DOTS = 20


def svg_of(chart: Chart) -> str:
    values = [0, *(y for points in chart.series.values() for _, y in points)]
    axis = ValueAxis.spanning(min(values), max(values))
    xs = sorted({x for points in chart.series.values() for x, _ in points}) or [0]
    shapes = [
        *axis.shapes(chart.y_label),
        *(_bars if chart.kind == "bars" else _lines)(chart, xs, axis),
        drawing.text((LEFT + RIGHT) / 2, BOTTOM + 42, chart.x_label, 'text-anchor="middle"'),
    ]
    x, y = LEFT, BOTTOM + 66
    for label, colour in zip(chart.series, cycle(_COLOURS)):
        width = 46 + _LETTER_WIDTH * len(label)
        if x > LEFT and x + width > RIGHT:
            x, y = LEFT, y + _LEGEND_HEIGHT
        shapes += drawing.legend_entry(x, y, label, colour)
        x += width
    return drawing.document(chart.name, shapes, y + _LEGEND_HEIGHT)


def _lines(chart: Chart, xs: list[float], axis: ValueAxis) -> Iterator[str]:
    first, length = xs[0], xs[-1] - xs[0] or 1

    def x_of(value: float) -> float:
        return round(LEFT + (value - first) / length * (RIGHT - LEFT), 1)

    step = drawing.round_step(length / 10)
    for nth in range(math.ceil(first / step), math.floor((first + length) / step) + 1):
        yield from drawing.tick(x_of(nth * step), f"{nth * step:g}")
    for points, colour in zip(chart.series.values(), cycle(_COLOURS)):
        places = [(x_of(x), axis.y_of(y)) for x, y in points]
        yield drawing.line(places, colour)
        if len(places) <= _MOST_DOTS:
            yield from (drawing.dot(x, y, colour) for x, y in places)


def _bars(chart: Chart, xs: list[float], axis: ValueAxis) -> Iterator[str]:
    room = (RIGHT - LEFT) / len(xs)
    # One bar's width is left between groups.
    width = room / (len(chart.series) + 1)
    lefts = {x: LEFT + nth * room for nth, x in enumerate(xs)}
    for left, name in zip(lefts.values(), chart.groups or [f"{x:g}" for x in xs], strict=False):
        yield from drawing.tick(left + room / 2, name)
    for nth, (points, colour) in enumerate(zip(chart.series.values(), cycle(_COLOURS))):
        for x, y in points:
            top, bottom = sorted((axis.y_of(0), axis.y_of(y)))
            yield (
                f'<rect x="{lefts[x] + (nth + 0.5) * width:.1f}" y="{top}" width="{width:.1f}" '
                f'height="{bottom - top:.1f}" fill="{colour}"/>'
            )
