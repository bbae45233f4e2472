"""Choose the parts that a pool can plan by their measurements, and add up their demand."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import pairwise
from statistics import mode

import numpy as np

from quartermaster.forecast.calibration import FEWEST_DAYS, MEMORY
from quartermaster.model.agreements.agreement import Agreement, State
from quartermaster.model.agreements.parts import Part, Recurrence
from quartermaster.model.delivery.usage_steps import SAMPLE_STEP, Floats, UsageSource, UsageSteps
from quartermaster.model.pools import Pool
from quartermaster.model.time.instants import DAY, HOUR, NEVER, WEEK, Ints, to_instant
from quartermaster.planner.probability.declarations import Declared, declared_by
from quartermaster.services.usage.early_usage import first_start
from quartermaster.services.usage.stored_usage import read_usage
from quartermaster.store.database import Repositories
from quartermaster.store.usage.series import SeriesKey

# How long a running part may go unmeasured. A meter may restart, and files come once a night.
STALE_AFTER = {UsageSource.LIVE: 3 * HOUR, UsageSource.OPERATOR: 36 * HOUR}
# New terms are growth if they are this many times both the old terms and what was measured.
_GROWTH = 1.25
_SAMPLES_A_DAY = DAY // SAMPLE_STEP
_FEWEST_SAMPLES = FEWEST_DAYS * _SAMPLES_A_DAY


@dataclass(frozen=True, eq=False)
class MeasuredTotal:
    members: list[SeriesKey]
    # The members' total demand, at the instants at which most of it was measured.
    instants: Ints
    totals: Floats
    # The parts that would be members if they were still measured, and the total with them.
    stale: list[SeriesKey]
    with_stale: Floats
    # When the next part starts that already has measurements.
    next_start: int
    # That of most members, whose days the forecast follows.
    time_zone: str


@dataclass(frozen=True, eq=False)
class _History:
    # At each instant of the grid. NaN is not known.
    demand: Floats
    is_stale: bool


def measured_total(records: Repositories, pool: Pool, now: datetime) -> MeasuredTotal:
    """Read what back ends, meters and the operator measured. It takes no lock."""
    end = to_instant(now) // SAMPLE_STEP * SAMPLE_STEP
    # The measurements may end before now, and the memory counts back from their end.
    grid = np.arange(end - MEMORY - 2 * DAY, end, SAMPLE_STEP)
    candidates = dict(_candidates(records, pool, int(grid[0]), now))
    starts = {key: first_start(versions, key) for key, versions in candidates.items()}
    begun = [key for key, start in starts.items() if start <= to_instant(now)]
    members, stale = [], []
    (totals, of_stale, known), weight = np.zeros((3, len(grid))), 0.0
    for key, usage in read_usage(records, pool.name, begun, int(grid[0]), end):
        if (history := _history(candidates[key], key, pool, usage.measured, grid)) is None:
            continue
        if history.is_stale:
            stale.append(key)
            of_stale += _filled(history.demand)
        else:
            members.append(key)
            totals += _filled(history.demand)
            size = float(np.nanmean(history.demand)) + 1e-9
            known += size * ~np.isnan(history.demand)
            weight += size
    counts = known > weight / 2
    next_start = min((each for each in starts.values() if each > to_instant(now)), default=NEVER)
    zones = [part.time_zone for key in members if (part := _part_of(candidates[key][-1], key))]
    zone = mode(zones or ["UTC"])
    with_stale = (totals + of_stale)[counts]
    return MeasuredTotal(members, grid[counts], totals[counts], stale, with_stale, next_start, zone)


def _candidates(
    records: Repositories, pool: Pool, since: int, now: datetime
) -> Iterator[tuple[SeriesKey, list[Agreement]]]:
    """Yield the live parts that have any usage, each with its agreement's versions."""
    for key in records.usage.with_usage(pool.name, since - DAY):
        agreement = records.agreements.get(key.agreement, now)
        if agreement and agreement.state is State.OBSERVED and not agreement.bid:
            part = _part_of(agreement, key)
            if part and to_instant(part.end) > to_instant(now) and _repeats_weekly(part, now):
                yield key, records.agreements.all_versions(agreement)


def _part_of(agreement: Agreement, key: SeriesKey) -> Part | None:
    return next((p for p in agreement.parts if (p.name, p.pool) == (key.part, key.pool)), None)


def _repeats_weekly(part: Part, now: datetime) -> bool:
    """Whether one week is like the next. A forecast knows no month's end, nor planned growth."""
    if (trend := part.trend) and trend.per_month > 0 and to_instant(trend.until) > to_instant(now):
        return False
    last = part.intervals[-1].offset
    if part.recurrence is Recurrence.PERIODIC:
        return not timedelta(weeks=1) % last
    return not last or part.recurrence in (Recurrence.HOURLY, Recurrence.DAILY, Recurrence.WEEKLY)


def _history(
    versions: Sequence[Agreement], key: SeriesKey, pool: Pool, steps: UsageSteps, grid: Ints
) -> _History | None:
    """Return a part's demand, or None if it is certain or too little of it was measured."""
    end, nth = int(grid[-1]) + SAMPLE_STEP, steps.index_at(grid)
    part = _part_of(versions[-1], key)
    if part is None or (nth < 0).all():
        return None
    week = np.arange(end + SAMPLE_STEP, end + SAMPLE_STEP + WEEK, SAMPLE_STEP)
    coming = declared_by(part, pool, week)
    if (coming.peak <= coming.floor).all():
        return None
    # Work that waited counts, or the pool would learn its own limit.
    demand = np.where(nth >= 0, steps.wanted[nth], np.nan)
    is_early = grid < first_start(versions, key)
    if not (demand[is_early] > 0).any():
        # A tenant that used nothing before its start was not there yet.
        demand[is_early] = np.nan
    peaks = _past_peaks(versions, key, pool, grid)
    demand[grid < _grown_at(versions, key, pool, grid, demand, coming)] = np.nan
    if not len(sampled := np.flatnonzero(~np.isnan(demand))):
        return None
    # Between its occurrences a part wants nothing, and nobody measures it.
    is_off = (peaks == 0) & ~is_early & (grid > grid[sampled[0]])
    demand[is_off & np.isnan(demand)] = 0
    if np.count_nonzero(~np.isnan(demand)) < _FEWEST_SAMPLES:
        return None
    silent = grid[np.isnan(demand) & (grid > grid[sampled[-1]])]
    patience = STALE_AFTER[UsageSource(steps.sources[nth[sampled[-1]]])]
    # The present terms, at the same times of earlier weeks.
    same_time = (grid - week[0]) % WEEK // SAMPLE_STEP
    return _History(
        demand=np.maximum(demand, coming.floor[same_time]),
        is_stale=len(silent) > 0 and end - int(silent[0]) > patience,
    )


def _past_peaks(versions: Sequence[Agreement], key: SeriesKey, pool: Pool, grid: Ints) -> Floats:
    peaks = np.zeros(len(grid))
    cuts = grid.searchsorted([*(to_instant(each.agreed_at) for each in versions), NEVER])
    for version, first, last in zip(versions, cuts, cuts[1:], strict=False):
        if first < last and (part := _part_of(version, key)):
            peaks[first:last] = declared_by(part, pool, grid[first:last]).peak
    return peaks


def _grown_at(
    versions: Sequence[Agreement],
    key: SeriesKey,
    pool: Pool,
    grid: Ints,
    demand: Floats,
    coming: Declared,
) -> int:
    """Return the last change before which the part was smaller than it now declares, or 0.

    Terms that only catch up with what was measured are no growth.
    """
    end = int(grid[-1]) + 2 * SAMPLE_STEP
    for before, after in reversed(list(pairwise(versions))):
        if (changed := to_instant(after.agreed_at)) <= grid[0]:
            break
        if (part := _part_of(before, key)) is None:
            return changed
        since = max(to_instant(max(part.start, before.agreed_at)), changed - WEEK)
        old = declared_by(part, pool, np.arange(since, since + WEEK, SAMPLE_STEP))
        measured = np.append(demand[(grid < changed) & ~np.isnan(demand)], 0)
        highest, enough = measured.max(), np.quantile(measured, pool.assurance, method="higher")
        for new, was, seen in (
            (coming.peak.max(), old.peak.max(), highest),
            (coming.peak.mean(), old.peak.mean(), highest),
            (coming.quantile.max(), old.quantile.max(), highest),
            (coming.quantile.mean(), old.quantile.mean(), enough),
        ):
            if new > _GROWTH * max(was, seen):
                return changed
        # Hours in which it could not run before say nothing of what it will want in them.
        was_off = np.roll(old.peak, -((end - since) % WEEK // SAMPLE_STEP)) == 0
        if coming.peak[was_off].sum() > (1 - 1 / _GROWTH) * coming.peak.sum():
            return changed
    return 0


def _filled(demand: Floats) -> Floats:
    """Stand in for what was not measured, so that a part's arrival does not look like growth.

    A gap has the part's highest demand at that time of day. The time before its first sample has
    its later days in mirrored order.
    """
    is_gap = np.isnan(demand)
    by_day = demand.reshape(-1, _SAMPLES_A_DAY)
    highest = np.nan_to_num(np.fmax.reduce(by_day), nan=np.nanmax(demand))
    filled = np.where(is_gap, np.tile(highest, len(by_day)), demand)
    first = int(is_gap.argmin())
    days = (len(demand) - first) // _SAMPLES_A_DAY
    own = filled[first : first + days * _SAMPLES_A_DAY].reshape(days, _SAMPLES_A_DAY)
    earlier = np.pad(own, ((len(by_day), 0), (0, 0)), "symmetric")[: len(by_day)].ravel()
    filled[:first] = earlier[len(earlier) - first :]
    return filled
