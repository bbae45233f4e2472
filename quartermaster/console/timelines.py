"""The days that a pool's page shows, and the shapes of its chart."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from itertools import groupby
from typing import NamedTuple
from zoneinfo import ZoneInfo

from quartermaster.planner.timeline.outlook import Bucket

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

    def __init__(self, period: Period, buckets: Sequence[Bucket], capacity: float) -> None:
        self._start, self._end = period.every(period.zoom.length)
        self._xs = [round(_SIDE * self._across(bucket.start), 1) for bucket in buckets]
        self.worst = worst_of(buckets)
        highest = max(capacity, min(self.worst.peaks, _MOST_CAPACITIES * capacity)) or 1
        self._top = 1.08 * highest
        self.past = self._xs[0]
        self.expected = self._steps([bucket.expected for bucket in buckets])
        self.needed = self._steps([bucket.needed for bucket in buckets])
        self.peaks = self._steps([bucket.peaks for bucket in buckets])
        self.usable = self._steps([capacity - bucket.maintenance for bucket in buckets])
        self.capacity = self._y(capacity)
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

    def _y(self, amount: float) -> float:
        return round(_SIDE * (1 - min(amount / self._top, 1.1)), 1)

    def _steps(self, amounts: Sequence[float]) -> str:
        runs = groupby(zip(self._xs, map(self._y, amounts), strict=True), lambda point: point[1])
        (x, y), *turns = (next(run) for _, run in runs)
        return f"M{x:g} {y:g}" + "".join(f"H{x:g}V{y:g}" for x, y in turns) + f"H{_SIDE}"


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
