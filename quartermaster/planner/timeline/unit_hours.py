"""How much a part reserves over a span, in hours times its pool's units."""

import math
from collections.abc import Iterator, Sequence
from datetime import datetime
from functools import cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from quartermaster.model.agreements.degradations import Cut
from quartermaster.model.agreements.parts import Part
from quartermaster.model.agreements.quantities import Constant, Quantity
from quartermaster.model.pools import Pool
from quartermaster.model.time.calendars import IDLE, Calendar
from quartermaster.model.time.instants import HOUR, WEEK, to_instant
from quartermaster.model.time.occurrences import segments
from quartermaster.model.units import conversion
from quartermaster.planner.probability.distributions import Floats
from quartermaster.planner.probability.points import points_of

# The fastest calendar has a million steps in this time.
_AT_ONCE = 52 * WEEK


class UnitHours(NamedTuple):
    """The unit-hours if demand were always at its least, at its mean, and at its most."""

    floor: float
    expected: float
    peak: float


def unit_hours(
    part: Part, pool: Pool, start: datetime, end: datetime, cuts: Sequence[Cut] = ()
) -> UnitHours:
    """Integrate the part over real hours (23 to 25 a day). In a cut, only up to what is left."""

    @cache
    def points(quantity: Quantity) -> tuple[Floats, Floats]:
        values, probs = np.array(points_of(quantity)).T
        return values * float(conversion(quantity.units, pool.units)), probs / probs.sum()

    def marks(quantity: Quantity, growth: float, added: Floats, most: float) -> Floats:
        values, probs = points(quantity)
        amounts = np.minimum(values * growth + added[:, None], most)
        return np.array([amounts[0, 0], amounts[1] @ probs, amounts[2, -1]])

    first, last, nothing = to_instant(start), to_instant(end), np.zeros(3)
    spikes = [
        (to_instant(s.start), to_instant(s.end), marks(s.quantity, 1, nothing, math.inf))
        for s in part.spikes
    ]
    caps = [(to_instant(cut.start), to_instant(cut.end), cut.left) for cut in cuts]
    edges = {first, last, *(edge for span in (*spikes, *caps) for edge in span[:2])}
    pieces, total = segments(part), np.zeros(3)
    for opens, closes in pairwise(sorted(edge for edge in edges if first <= edge <= last)):
        added = sum((size for since, until, size in spikes if since <= opens < until), nothing)
        lefts = (left for since, until, left in caps if since <= opens < until)
        most = min(lefts, default=math.inf)
        idle = closes - opens
        for calendar, growth in pieces:
            for level, length in _time_at_each_level(calendar, opens, closes):
                total += length / HOUR * marks(part.intervals[level].quantity, growth, added, most)
                idle -= length
        total += idle / HOUR * marks(Constant(0), 1, added, most)
    return UnitHours(*total.tolist())


def _time_at_each_level(calendar: Calendar, start: int, end: int) -> Iterator[tuple[int, int]]:
    start, end = max(start, calendar.start), min(end, calendar.end)
    for opens in range(start, end, _AT_ONCE):
        closes = min(opens + _AT_ONCE, end)
        instants, levels = calendar.steps(opens, closes)
        busy = levels != IDLE
        lengths = np.bincount(levels[busy], np.diff(instants, append=closes)[busy])
        yield from ((int(level), int(lengths[level])) for level in np.flatnonzero(lengths))
