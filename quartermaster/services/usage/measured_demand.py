"""A pool's total measured demand over time, for charts. It names nobody."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import pairwise

from quartermaster.model.delivery.usage_steps import without
from quartermaster.model.pools import Pool
from quartermaster.model.time.instants import joined, length, to_instant, to_time
from quartermaster.services.site import Site
from quartermaster.services.usage.history import pool_history

# A mean takes a gap for no demand, so a step with a larger share of gaps has none.
_MOST_UNMEASURED = 0.02


@dataclass(frozen=True)
class MeasuredStep:
    start: datetime
    end: datetime
    # The mean of what ran and what waited, or None if that was not measured.
    demand: float | None
    # Whether any part had a shortfall.
    is_short: bool = False


def measured_demand(
    site: Site, pool: Pool, times: Sequence[datetime], now: datetime
) -> list[MeasuredStep]:
    """Return a step from each time to the next, up to now. Tenants' own reports do not count."""
    start, end = times[0], min(times[-1], now)
    if end <= start:
        return []
    with site.snapshot() as records:
        if not records.usage.with_usage(pool.name, to_instant(start - timedelta(days=1))):
            return [MeasuredStep(start, end, None)]
        history = pool_history(records, pool, start, end, now, points=1, times=times)
    measured = without(history.measured, history.self_reported)
    short = joined(
        (to_instant(each.start), to_instant(each.end))
        for each in history.shortfalls
        if not each.self_reported
    )
    steps = []
    for span, mean in zip(
        pairwise(history.demand.edges.tolist()), history.demand.wanted.tolist(), strict=True
    ):
        unmeasured = length(without([span], measured)) / length([span])
        is_known = unmeasured <= _MOST_UNMEASURED and not math.isnan(mean)
        is_short = length(without([span], short)) < length([span])
        opens, closes = map(to_time, span)
        steps.append(MeasuredStep(opens, closes, mean if is_known else None, is_short))
    return steps
