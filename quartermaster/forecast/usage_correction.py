"""Usage correction: replace a part's profile with one fitted to its reported usage."""

from dataclasses import replace
from functools import partial
from itertools import count

import numpy as np

from quartermaster.forecast.history import History
from quartermaster.forecast.overuse import LONGEST_GAP, excess
from quartermaster.forecast.profiles import profile_of
from quartermaster.model import limits
from quartermaster.model.agreements.parts import Part
from quartermaster.model.agreements.quantities import scaled
from quartermaster.model.errors import InvalidOffer
from quartermaster.model.pools import Pool
from quartermaster.model.time.instants import DAY, HOUR, Ints, to_instant
from quartermaster.model.time.occurrences import months_later
from quartermaster.planner.probability.declarations import declared_by
from quartermaster.planner.probability.distributions import Floats


def correction_of(part: Part, pool: Pool, instants: Ints, amounts: Floats) -> Part | str:
    """Return the part with a profile fitted to its usage, or the reason why that would not help.

    Skips and spikes stay as they are, so the usage during them is left out.
    """
    if not is_exceeded(part, pool, instants, amounts):
        return "Its present terms fit: the excess was under earlier terms, or in its first hour."
    instants, amounts = usual_usage(part, instants, amounts)
    if not is_exceeded(part, pool, instants, amounts):
        return "The excess is during its skips or spikes, which no profile changes. Change those."
    if np.ptp(instants) < DAY - LONGEST_GAP:
        return "A profile needs a day of samples, and it has less."
    try:
        corrected = _refitted(part, pool, instants, amounts)
    except InvalidOffer as error:
        return f"Its usage makes no valid profile. {error}"
    if fixed := [term for term in part.fixed if corrected.term(term) != part.term(term)]:
        return f"Its {fixed[0]} term is fixed. Book a new agreement from `quartermaster profile`."
    return corrected


def is_exceeded(part: Part, pool: Pool, instants: Ints, amounts: Floats) -> bool:
    """Whether the usage would be over if the part had always had these terms."""
    # A fitted profile begins at the first whole hour.
    later = instants >= to_instant(part.start) + HOUR
    declared = declared_by(part, pool, instants[later])
    return excess(instants[later], amounts[later], declared, pool.assurance).over


def usual_usage(part: Part, instants: Ints, amounts: Floats) -> tuple[Ints, Floats]:
    """Leave out the samples during the part's skips and spikes."""
    usual = np.ones(len(instants), dtype=bool)
    for span in (*part.skips, *part.spikes):
        usual &= (instants < to_instant(span.start)) | (instants >= to_instant(span.end))
    return instants[usual], amounts[usual]


def _refitted(part: Part, pool: Pool, instants: Ints, amounts: Floats) -> Part:
    history = History(instants, (part.name,), amounts[:, None], pool.units)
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
