"""Read parts' usage from all sources: live before the operator's, and that before a tenant's."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime

import numpy as np

from quartermaster.forecast.overuse import LONGEST_GAP, sample_lengths
from quartermaster.model.delivery.usage_steps import (
    NO_STEPS,
    SAMPLE_STEP,
    Floats,
    UsageSource,
    UsageSteps,
)
from quartermaster.model.time.instants import (
    DAY,
    LAST_INSTANT,
    NEVER,
    SECOND,
    Ints,
    Span,
    to_instant,
    to_time,
)
from quartermaster.store.database import Repositories
from quartermaster.store.usage.series import SeriesKey, chunks

# A reading is stored in each slot of five minutes, by a meter that may be this late for it.
_LATEST_READING = 310 * SECOND
_SERIES_AT_ONCE = 50


@dataclass
class StoredUsage:
    """One series in a span. It may reach a little beyond the span."""

    packed: UsageSteps = NO_STEPS
    live: UsageSteps = NO_STEPS
    # The tenant's samples that are not yet packed.
    instants: Ints = field(default_factory=lambda: np.zeros(0, np.int64))
    amounts: Floats = field(default_factory=lambda: np.zeros(0))

    @property
    def measured(self) -> UsageSteps:
        is_measured = self.packed.sources != UsageSource.TENANT
        return self.live.over(self.packed if is_measured.all() else self.packed.where(is_measured))

    @property
    def reported(self) -> UsageSteps:
        return sampled_steps(self.instants, self.amounts, UsageSource.TENANT)

    @property
    def steps(self) -> UsageSteps:
        if not len(self.instants):
            return self.live.over(self.packed)
        return self.measured.over(self.reported.over(self.packed))

    def samples(self, since: int) -> tuple[Ints, Floats]:
        """Return instants and amounts for a review, in which each sample counts alike.

        Steps are sampled at even times, since they are stored at each change.
        """
        steps = self.steps.between(since, NEVER)
        is_shown = (self.instants >= since) & (self.measured.index_at(self.instants) < 0)
        if len(self.instants):
            own = steps.sources == UsageSource.TENANT
            steps = steps.where(~own | (self.reported.index_at(steps.starts) < 0))
        instants, amounts = self.instants[is_shown], self.amounts[is_shown]
        if len(steps):
            usual = int(np.median(steps.lengths))
            is_even = (steps.lengths == usual).mean() > 0.9 and usual >= 60 * SECOND
            is_even &= UsageSource.LIVE not in steps.sources and usual <= LONGEST_GAP
            grid = np.arange(steps.starts[0], steps.ends[-1], usual if is_even else SAMPLE_STEP)
            nth = steps.index_at(grid)
            instants = np.append(instants, grid[nth >= 0])
            amounts = np.append(amounts, steps.used[nth[nth >= 0]])
        order = instants.argsort()
        return instants[order], amounts[order]


def sampled_steps(instants: Ints, amounts: Floats, source: UsageSource) -> UsageSteps:
    """Let each reported sample last until the next, or before a long gap for the usual time."""
    if not len(instants):
        return NO_STEPS
    return UsageSteps.of(instants, instants + sample_lengths(instants), amounts, source)


def read_usage(
    records: Repositories, pool: str, keys: Sequence[SeriesKey], start: int, end: int
) -> Iterator[tuple[SeriesKey, StoredUsage]]:
    """Yield the usage of each of these series of one pool, reading a few at a time."""
    for some in chunks(keys, _SERIES_AT_ONCE):
        ids = records.usage.ids(some)
        days, live, reported = {}, {}, {}
        if wanted := list(ids.values()):
            days = records.usage.days.read(wanted, start, end)
            live = live_steps(records, pool, wanted, start, end)
            # The last sample's length depends on all the others, and spans must add up.
            reported = records.usage.read(UsageSource.TENANT, wanted, -NEVER, NEVER)
        for key in some:
            id = ids.get(key, -1)
            found = StoredUsage(live=live.get(id, NO_STEPS))
            for source in UsageSource:
                found.packed = days.get((id, source), NO_STEPS).over(found.packed)
            if id in reported:
                found.instants, found.amounts = reported[id]
            yield key, found


def usage_of(records: Repositories, key: SeriesKey, start: int, end: int = NEVER) -> StoredUsage:
    return next(read_usage(records, key.pool, [key], start, end))[1]


def live_steps(
    records: Repositories, pool: str, ids: Sequence[int], start: int, end: int
) -> dict[int, UsageSteps]:
    """Return the readings that are not yet packed. None lasts across a time without answers."""
    reach = SAMPLE_STEP + _LATEST_READING
    if not (found := records.usage.read(UsageSource.LIVE, ids, start - reach, end + reach)):
        return {}
    first = min(int(columns[0][0]) for columns in found.values())
    spans = live_spans(records, pool, to_time(first - DAY), to_time(LAST_INSTANT))
    seen_at = records.bursts.of_pool(pool)[1].seen_at
    opens, closes = np.array([(-NEVER, -NEVER), *spans]).T
    steps = {}
    for id, (instants, used, waiting) in found.items():
        following = np.append(instants[1:], NEVER)
        slot_ends = (instants // SAMPLE_STEP + 1) * SAMPLE_STEP
        ends = np.where(following <= slot_ends + _LATEST_READING, following, slot_ends)
        for last in (closes[opens.searchsorted(instants, "right") - 1], seen_at):
            ends = np.where(instants <= last, np.minimum(ends, last), ends)
        # A reading that has just been taken has lasted no time, but a review shows it at once.
        if instants[-1] == seen_at and end == NEVER:
            ends[-1] = max(ends[-1], seen_at + 1)
        steps[id] = UsageSteps.of(instants, ends, used, UsageSource.LIVE, waiting)
    return steps


def live_spans(records: Repositories, pool: str, start: datetime, end: datetime) -> list[Span]:
    """Return the time in which all of a pool's uncertain demand was known as it happened."""
    return [(to_instant(a), to_instant(b)) for a, b in records.bursts.spans(pool, start, end)]
