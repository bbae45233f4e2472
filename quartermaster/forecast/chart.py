"""Draw a backtest as a self-contained SVG chart."""

import math

import numpy as np

from quartermaster.forecast import drawing
from quartermaster.forecast.backtest import Backtest
from quartermaster.forecast.drawing import LEFT, RIGHT, ValueAxis
from quartermaster.model.time.instants import DAY, to_time
from quartermaster.planner.probability.distributions import Floats

_SHORT = "#c0272d"
_ENTRY_WIDTH = 145


def chart_of(backtest: Backtest, title: str, units: str | None) -> str:
    instants = backtest.instants
    first, length = int(instants[0]), max(int(np.ptp(instants)), 1)
    lines = {
        "Demand (highest)": (backtest.demand, "#8fb4d9"),
        "Peak booking": (backtest.peak_booking, "#666666"),
        "Plain baseline": (backtest.baseline, "#e69f00"),
        "Best constant": (backtest.hindsight, "#cc79a7"),
        "Planned": (backtest.planned, "#00684a"),
    }
    axis = ValueAxis.spanning(0, max(float(values.max()) for values, _ in lines.values()))

    def x_of(instant: int) -> float:
        return LEFT + (instant - first) / length * (RIGHT - LEFT)

    # One point for each pixel, so that a year weighs no more than a week.
    xs, firsts = np.unique([round(x_of(t)) for t in instants.tolist()], return_index=True)

    def points(values: Floats) -> list[tuple[int, float]]:
        highest = np.maximum.reduceat(values, firsts).tolist()
        return [(x, value) for x, value in zip(xs.tolist(), highest, strict=True)]

    shapes = [*axis.shapes(units or "")]
    for day in range(first + -first % DAY, first + length, DAY * math.ceil(length / DAY / 8)):
        shapes += drawing.tick(x_of(day), str(to_time(day).date()))
    for nth, (label, (values, colour)) in enumerate(lines.items()):
        shapes.append(drawing.line(((x, axis.y_of(y)) for x, y in points(values)), colour))
        shapes += drawing.legend_entry(LEFT + _ENTRY_WIDTH * nth, 50, label, colour)
    last_entry = LEFT + _ENTRY_WIDTH * len(lines)
    short = points(np.where(backtest.met_by(backtest.planned), 0, backtest.demand))
    dots = [(last_entry + 10, 50.0), *((x, axis.y_of(value)) for x, value in short if value)]
    shapes += [drawing.dot(x, y, _SHORT) for x, y in dots]
    shapes.append(drawing.text(last_entry + 26, 54, "Demand above the plan"))
    return drawing.document(title, shapes)
