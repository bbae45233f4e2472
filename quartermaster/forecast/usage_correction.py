"""Usage correction: replace a part's profile with one fitted to its reported usage."""

from dataclasses import replace
from functools import partial
from itertools import count

import numpy as np

from quartermaster.forecast.history import History
from quartermaster.forecast.overuse import LONGEST_GAP
from quartermaster.forecast.profiles import profile_of
from quartermaster.model import limits
from quartermaster.model.agreements.parts import Part
from quartermaster.model.agreements.quantities import scaled
from quartermaster.model.pools import Pool
from quartermaster.model.time.instants import DAY, Ints, to_instant
from quartermaster.model.time.occurrences import months_later
from quartermaster.planner.probability.distributions import Floats


def corrected_part(part: Part, pool: Pool, instants: Ints, amounts: Floats) -> Part | None:
    """Return the part with a profile fitted to this usage, or None with under a day of it.

    Skips and spikes stay as they are, so the usage during them is left out.
    """
    usual = np.ones(len(instants), dtype=bool)
    for span in (*part.skips, *part.spikes):
        usual &= (instants < to_instant(span.start)) | (instants >= to_instant(span.end))
    if not usual.any() or np.ptp(instants[usual]) < DAY - LONGEST_GAP:
        return None
    history = History(instants[usual], (part.name,), amounts[usual, None], pool.units)
    fitted = profile_of(
        history, pool=pool.name, start=part.start, end=part.end, time_zone=part.time_zone
    )
    fitted = _rebased(fitted, int(instants[-1]))
    return replace(
        part, recurrence=fitted.recurrence, intervals=fitted.intervals, trend=fitted.trend
    )


def _rebased(part: Part, instant: int) -> Part:
    """Scale levels fitted for `instant` back to the part's start, from which a trend counts."""
    if part.trend is None or part.trend.until is None:
        return part
    later = partial(months_later, zone=part.time_zone)
    passed = next(n for n in count() if to_instant(later(part.start, n + 1)) > instant)
    if passed >= limits.TREND_MONTHS - 1:
        return replace(part, trend=None)
    until = min(later(part.trend.until, passed), later(part.start, limits.TREND_MONTHS - 1))
    back = (1 + part.trend.per_month) ** -passed
    intervals = tuple(replace(i, quantity=scaled(i.quantity, back)) for i in part.intervals)
    return replace(part, intervals=intervals, trend=replace(part.trend, until=until))
