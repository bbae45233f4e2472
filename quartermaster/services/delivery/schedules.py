"""A part's schedule: its active periods (runs of levels with no gap), with floors and peaks."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from quartermaster.model.agreements.agreement import Agreement
from quartermaster.model.agreements.degradations import Degradation
from quartermaster.model.agreements.parts import Part
from quartermaster.model.delivery.tracking import Acquisition, round_amount
from quartermaster.model.pools import Pool
from quartermaster.model.time.instants import LAST_INSTANT, to_time
from quartermaster.model.time.occurrences import Occurrence, occurrences
from quartermaster.model.units import conversion
from quartermaster.planner.probability.points import points_of
from quartermaster.services.capacity.free_capacity import even_share

FOREVER = to_time(LAST_INSTANT)
# A period may never end, so its end is sought only this many levels ahead.
_LEVELS_AHEAD = 32


@dataclass(frozen=True)
class TimedLevel:
    """A span in which a part has one floor and one peak, in the pool's units."""

    start: datetime
    end: datetime
    floor: float
    peak: float

    def extra(self, acquired: float) -> float:
        return round_amount(min(acquired, self.peak - self.floor))


@dataclass(frozen=True)
class ActivePeriod:
    start: datetime
    # When the tenant must be out: the clean-up time is taken off already.
    end: datetime
    levels: list[TimedLevel]

    def level_at(self, time: datetime) -> TimedLevel:
        """Return the level at this time, or the first for a time before the start."""
        return next(level for level in self.levels if time < level.end)


@dataclass(frozen=True)
class Schedule:
    """One part of an agreement, in its pool."""

    agreement: Agreement
    part: Part
    pool: Pool
    clean_up_time: timedelta = timedelta(0)

    @property
    def degradation(self) -> Degradation | None:
        return next((d for d in self.agreement.degradations if d.part == self.part.name), None)

    @property
    def each(self) -> dict[str, float]:
        if self.agreement.bid:
            return even_share(self.pool)
        return {
            name: float(share.value * conversion(share.units, self.pool.dimensions[name].units))
            for name, share in self.part.each.items()
            if name in self.pool.dimensions
        }

    def periods(self, since: datetime, horizon: datetime) -> Iterator[ActivePeriod]:
        """Yield the periods that end after `since`, with levels at least up to `horizon`.

        One that was under way at `since` starts a little before that, whatever its real start.
        """
        last = self.agreement.termination_time or FOREVER
        # Far enough back that no period is taken for one too short to have a clean-up time.
        levels = _levels(self.part, self.pool, since - self.clean_up_time - timedelta(seconds=1))
        for run, end in self._runs(levels, horizon):
            if (start := run[0].start) >= last:
                return
            if end < FOREVER and end - start > self.clean_up_time:
                end -= self.clean_up_time
            if (end := min(end, last)) > since:
                kept = (replace(lv, end=min(lv.end, end)) for lv in run if lv.start < end)
                pieces = [piece for level in kept for piece in self._cut(level)]
                yield ActivePeriod(start, end, pieces)

    def next_period(self, now: datetime) -> ActivePeriod | None:
        """Return the period that is under way, or else the next, or None."""
        return next(self.periods(now, now), None)

    def acquired(self, acquisition: Acquisition | None, now: datetime) -> float:
        return acquisition.amount if acquisition and self.still_has(acquisition, now) else 0

    def still_has(self, acquisition: Acquisition, now: datetime) -> bool:
        period = next(self.periods(min(acquisition.at, now), now), None)
        here = acquisition.pool == self.pool.name
        return here and period is not None and period.start <= acquisition.at and now < period.end

    def _runs(
        self, levels: Iterator[TimedLevel], horizon: datetime
    ) -> Iterator[tuple[list[TimedLevel], datetime]]:
        run: list[TimedLevel] = []
        ahead: list[datetime] = []
        for level in levels:
            if run and run[-1].end < level.start:
                yield run, run[-1].end
                run, ahead = [], []
            run.append(level)
            if level.start > horizon:
                ahead.append(level.start)
                if len(ahead) > _LEVELS_AHEAD and ahead[-1] - ahead[1] > self.clean_up_time:
                    yield run, self.part.end or FOREVER
                    return
        if run:
            yield run, run[-1].end

    def _cut(self, level: TimedLevel) -> Iterator[TimedLevel]:
        if self.agreement.bid:
            # It is promised nothing. Its share comes on top, like what is acquired.
            level = replace(level, floor=0, peak=self.pool.capacity)
        if (degradation := self.degradation) is None:
            yield level
            return
        edges = {edge for cut in degradation.cuts for edge in (cut.start, cut.end) if edge}
        starts = [level.start, *sorted(edge for edge in edges if level.start < edge < level.end)]
        for start, end in zip(starts, [*starts[1:], level.end], strict=True):
            left = degradation.left_at(start)
            most = level.peak if left is None else min(level.peak, round_amount(left))
            yield TimedLevel(start, end, min(level.floor, most), most)


def _levels(part: Part, pool: Pool, since: datetime) -> Iterator[TimedLevel]:
    """Yield the part's levels from `since` on, adding up occurrences that overlap."""
    coming = (_level(occurrence, pool) for occurrence in occurrences(part, since))
    following, time = next(coming, None), since
    active: list[TimedLevel] = []
    while active or following:
        if following and not active:
            time = following.start
        while following and following.start <= time:
            active.append(following)
            following = next(coming, None)
        end = min(following.start if following else FOREVER, *(level.end for level in active))
        floor, peak = sum(lv.floor for lv in active), sum(lv.peak for lv in active)
        yield TimedLevel(time, end, round_amount(floor), round_amount(peak))
        time, active = end, [level for level in active if level.end > end]


def _level(occurrence: Occurrence, pool: Pool) -> TimedLevel:
    points = points_of(occurrence.quantity)
    size = float(conversion(occurrence.quantity.units, pool.units))
    end = occurrence.end or FOREVER
    return TimedLevel(occurrence.start, end, points[0][0] * size, points[-1][0] * size)
