"""The days that a pool's page shows, and the shapes of its chart."""

import math
from bisect import bisect_right
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from itertools import groupby
from typing import NamedTuple
from zoneinfo import ZoneInfo

from quartermaster.planner.timeline.outlook import Bucket
from quartermaster.services.usage.measured_demand import MeasuredStep

_HOUR, _DAY = timedelta(hours=1), timedelta(days=1)
# The side of the square in which paths are drawn. The page stretches it to fit.
_SIDE = 1000
# Higher peaks run off the top, or they would flatten everything else.
_MOST_CAPACITIES = 3


class Zoom(NamedTuple):
    length: timedelta
    bucket: timedelta
    # Between rows of the table.
    row: timedelta
    # Between labels of the time axis.
    label: timedelta
    label_format: str

    @property
    def sample(self) -> timedelta:
        """The step in which measured demand is drawn."""
        return self.bucket / 3


ZOOMS = {
    "day": Zoom(_DAY, _HOUR / 4, _HOUR, 4 * _HOUR, "%H:%M"),
    "week": Zoom(7 * _DAY, _HOUR, 6 * _HOUR, _DAY, "%a %-d"),
    "month": Zoom(31 * _DAY, 4 * _HOUR, _DAY, 7 * _DAY, "%-d %b"),
}


@dataclass(frozen=True)
class Period:
    first: date
    zoom: Zoom
    zone: ZoneInfo

    def every(self, step: timedelta) -> list[datetime]:
        """Return steps on the viewer's wall clock, from the first midnight to the last."""
        midnight = datetime.combine(self.first, time(), self.zone)
        walls = (midnight + nth * step for nth in range(self.zoom.length // step + 1))
        # An hour that the clock skips falls on the next one.
        return sorted({wall.astimezone(UTC) for wall in walls})

    def rows(self, buckets: Sequence[Bucket]) -> list[Bucket]:
        starts = self.every(self.zoom.row)
        groups = groupby(buckets, lambda bucket: sum(start <= bucket.start for start in starts))
        return [worst_of(list(group)) for _, group in groups]

    def measured_rows(self, steps: Sequence[MeasuredStep]) -> list[MeasuredStep]:
        """Return the highest demand that was measured in each row of the table."""
        starts, rows = self.every(self.zoom.row), []
        for nth, group in groupby(steps, lambda step: bisect_right(starts, step.start)):
            own = list(group)
            highest = max((step.demand for step in own if step.demand is not None), default=None)
            is_short = any(step.is_short for step in own)
            rows.append(MeasuredStep(starts[nth - 1], starts[nth], highest, is_short))
        return rows


def worst_of(buckets: Sequence[Bucket]) -> Bucket:
    return Bucket(
        buckets[0].start,
        buckets[-1].end,
        expected=max(bucket.expected for bucket in buckets),
        needed=max(bucket.needed for bucket in buckets),
        peaks=max(bucket.peaks for bucket in buckets),
        maintenance=max(bucket.maintenance for bucket in buckets),
        free=min(bucket.free for bucket in buckets),
        exact=all(bucket.exact for bucket in buckets),
    )


class Timeline:
    """A pool's chart: paths in a square, and labels in percent so that they keep their size."""

    def __init__(
        self,
        period: Period,
        buckets: Sequence[Bucket],
        measured: Sequence[MeasuredStep],
        capacity: float,
    ) -> None:
        self._start, self._end = period.every(period.zoom.length)
        self._xs = [self._x(bucket.start) for bucket in buckets]
        amounts = [*(bucket.peaks for bucket in buckets), *(step.demand or 0 for step in measured)]
        highest = max(capacity, min(max(amounts), _MOST_CAPACITIES * capacity)) or 1
        self._top = 1.08 * highest
        # Where the past ends, and where the plan begins.
        self.past = self._x(measured[-1].end) if measured else 0
        self.planned = self._xs[0] if buckets else float(_SIDE)
        self.expected = self._steps([bucket.expected for bucket in buckets])
        self.needed = self._steps([bucket.needed for bucket in buckets])
        self.peaks = self._steps([bucket.peaks for bucket in buckets])
        self.usable = self._steps([capacity - bucket.maintenance for bucket in buckets])
        self.capacity = self._y(capacity)
        self.measured = self._broken_steps(measured)
        self.gaps = self._spans(measured, lambda step: step.demand is None)
        self.shortfalls = self._spans(measured, lambda step: step.is_short)
        step = _round_step(self._top / 6)
        levels = (nth * step for nth in range(int(self._top / step) + 1))
        self.levels = [(f"{self._y(level) / _SIDE:.2%}", _short(level)) for level in levels]
        self.times = [
            (f"{self._across(at):.2%}", f"{at.astimezone(period.zone):{period.zoom.label_format}}")
            for at in period.every(period.zoom.label)
            if at < self._end
        ]

    def _across(self, at: datetime) -> float:
        return (at - self._start) / (self._end - self._start)

    def _x(self, at: datetime) -> float:
        return round(_SIDE * self._across(at), 1)

    def _y(self, amount: float) -> float:
        return round(_SIDE * (1 - min(amount / self._top, 1.1)), 1)

    def _steps(self, amounts: Sequence[float]) -> str:
        if not amounts:
            return f"M{_SIDE} {_SIDE}"
        runs = groupby(zip(self._xs, map(self._y, amounts), strict=True), lambda point: point[1])
        (x, y), *turns = (next(run) for _, run in runs)
        return f"M{x:g} {y:g}" + "".join(f"H{x:g}V{y:g}" for x, y in turns) + f"H{_SIDE}"

    def _broken_steps(self, steps: Sequence[MeasuredStep]) -> str:
        """Return a path that is lifted wherever demand was not measured."""
        path, is_lifted = "", True
        for y, run in groupby(steps, lambda s: None if s.demand is None else self._y(s.demand)):
            if y is not None:
                own = list(run)
                path += f"M{self._x(own[0].start):g} {y:g}" if is_lifted else f"V{y:g}"
                path += f"H{self._x(own[-1].end):g}"
            is_lifted = y is None
        return path

    def _spans(
        self, steps: Sequence[MeasuredStep], is_chosen: Callable[[MeasuredStep], bool]
    ) -> list[tuple[str, str]]:
        """Return the left edge and the width of each run of chosen steps, in percent."""
        runs = (list(run) for chosen, run in groupby(steps, is_chosen) if chosen)
        sides = ((self._across(run[0].start), self._across(run[-1].end)) for run in runs)
        return [(f"{left:.2%}", f"{right - left:.2%}") for left, right in sides]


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
