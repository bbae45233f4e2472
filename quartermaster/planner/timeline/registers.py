"""A register: the demands on one dimension of a pool, sorted into lanes."""

from collections.abc import Callable, Iterator
from datetime import datetime, timedelta
from functools import cached_property
from itertools import count
from typing import Any

import numpy as np

from quartermaster.model.agreements.parts import Interval, Part
from quartermaster.model.agreements.quantities import Constant
from quartermaster.model.agreements.shortfalls import Shortfall
from quartermaster.model.calibration import Shortage
from quartermaster.model.pools import Dimension, Pool
from quartermaster.model.time.instants import NEVER, Ints, Span, to_end, to_time
from quartermaster.planner.probability.bounds import (
    CANDIDATE,
    FLOOR,
    PEAK,
    calibrated_need,
    floors_of,
)
from quartermaster.planner.probability.cache import SumCache
from quartermaster.planner.probability.scales import Scale
from quartermaster.planner.timeline import snapshots
from quartermaster.planner.timeline.demands import Demand, demands_of
from quartermaster.planner.timeline.lanes import LaneKey, Member, Node, Origin, lane_key, members_of
from quartermaster.planner.timeline.outlook import Outlook
from quartermaster.planner.timeline.scanning import Scan
from quartermaster.planner.timeline.search import Bottleneck, BottleneckSearch
from quartermaster.planner.timeline.sweeps import Sweeper
from quartermaster.planner.timeline.views import Candidate

_QUICK_TO_TOTAL = 300
# How many stretches that their floors alone overload are searched around.
_GAPS = 32


def _measure(pool: Pool, dimension: str | None) -> tuple[str, Scale]:
    size = pool.dimensions[dimension] if dimension else Dimension(pool.capacity, pool.units)
    return size.units, Scale(size.capacity, pool.assurance, pool.declared_correlation)


def basis_of(pool: Pool) -> list[tuple[object, ...]]:
    """Return all that the demands and sums in a pool's registers depend on."""
    measures = {name: _measure(pool, name) for name in (None, *pool.dimensions)}
    return [
        (name, units, scale.ticks_per_unit, scale.risk, float(scale.correlation))
        for name, (units, scale) in measures.items()
    ]


class Register:
    def __init__(
        self, pool: Pool, dimension: str | None, salt: int, fetch: Callable[[list[Member]], None]
    ) -> None:
        self._pool, self._dimension = pool, dimension
        self.units, self.scale = _measure(pool, dimension)
        self.cache = SumCache(self.scale, salt, fetch)
        self._lanes: dict[LaneKey, Node] = {}
        self._sweeper = Sweeper()
        self._serials = count()

    def resize(self, pool: Pool) -> None:
        """Take the capacity of a pool that has the same basis."""
        self._pool = pool
        self.scale.capacity = _measure(pool, self._dimension)[1].capacity

    def zero_demand(self, start: datetime) -> Demand:
        """Return an endless demand of zero: the candidate that measures the entries alone."""
        part = Part(start=start, end=None, intervals=(Interval(timedelta(0), Constant(0)),))
        return demands_of(part, "", self.units, self.scale, 1)[0]

    def member(self, origin: Origin, demand: Demand) -> Member:
        span = demand.calendar.start, demand.calendar.end
        member = Member.of(origin, lane_key(demand), *span, next(self._serials))
        member.demand = demand
        return member

    @property
    def lacks_sweep(self) -> bool:
        return self._sweeper.is_behind

    def pack(self) -> tuple[list[object], list[Ints]]:
        return snapshots.pack(self._lanes, self.cache)

    def unpack(self, keys: list[list[Any]], arrays: Iterator[Ints]) -> list[Member]:
        self._lanes = snapshots.unpack(keys, arrays)
        members = [member for root in self._lanes.values() for member in members_of(root)]
        self._serials = count(max((member.serial for member in members), default=0) + 1)
        return members

    def forget_demands(self) -> None:
        for root in self._lanes.values():
            self.cache.flush(root)
            for member in members_of(root):
                member.demand = None

    def add(self, member: Member) -> None:
        self._sweeper.note(member, +1)
        root = self._lanes.get(member.lane)
        self._lanes[member.lane] = root.adding(member) if root else Node([member], [])

    def remove(self, member: Member) -> None:
        self._sweeper.note(member, -1)
        if root := self._lanes.pop(member.lane).removing(member):
            self._lanes[member.lane] = root

    def scan(self, demand: Demand) -> Scan:
        candidate = Candidate(demand, self.cache, throughout=True)
        return Scan(self._lanes, self._sweeper, candidate, self.cache)

    def highest_floor(self, start: int, end: int) -> float:
        scan = Scan(self._lanes, self._sweeper, self._no_candidate, self.cache)
        return scan.highest_floor(start, end)

    @cached_property
    def _no_candidate(self) -> Candidate:
        return Candidate(self.zero_demand(to_time(0)), self.cache, throughout=True)

    def outlook(self, since: datetime) -> Outlook:
        candidate = Candidate(self.zero_demand(since), self.cache, throughout=True)
        return Outlook(self._lanes, candidate, self.cache)

    def most_needed(self, since: datetime) -> float:
        candidate = Candidate(self.zero_demand(since), self.cache, throughout=True)
        bottleneck = self._search(candidate, capacity=0).worst(0)
        return self.scale.to_units(bottleneck.need) if bottleneck else 0.0

    def shortage(self, since: int) -> Shortage | None:
        """Return the most that is missing from `since` on, and when anything first is."""
        if (worst := self._oversold(since)) is None:
            return None
        first = worst.start
        while earlier := self._oversold(since, first):
            # Halving keeps a need that rises in many steps from being walked down one by one.
            middle = (since + earlier.start) // 2
            if sooner := self._oversold(since, middle):
                first = sooner.start
            else:
                since, first = middle, earlier.start
        amount = float(f"{self.scale.to_units(worst.need - self.scale.capacity):.12g}")
        return Shortage(to_time(first), amount, to_time(worst.start))

    def share_that_fits(self, since: int) -> float:
        """Return the largest share of the need above the floors, up to 1, that always fits."""
        bounds = self.cache.bounds
        try:
            while bounds.share and (worst := self._oversold(since)):
                floors = int(floors_of(worst.row))
                bounds.share *= (self.scale.capacity - floors) / (worst.need - floors)
            return bounds.share
        finally:
            bounds.share = 1

    def _oversold(self, since: int, until: int = NEVER) -> Bottleneck | None:
        """Return the worst stretch, except where floors alone overload, as maintenance can."""
        capacity, spans, found = self.scale.capacity, [(since, until)], []
        for start, end in spans:
            if (worst := self._search(self._no_candidate, capacity).worst(start, end)) is None:
                continue
            if floors_of(worst.row) <= capacity:
                found.append(worst)
            elif len(spans) < 2 * _GAPS:
                spans += [(start, worst.start), (worst.end, end)]
        return min(found, default=None)

    def _search(self, candidate: Candidate, capacity: int) -> BottleneckSearch:
        return BottleneckSearch(self._lanes, self._sweeper, candidate, self.cache, capacity)

    def clashes(self, demand: Demand, since: int, *, latest_first: bool) -> Iterator[Span]:
        search = self._search(Candidate(demand, self.cache), self.scale.capacity)
        return search.clashes(since, latest_first=latest_first)

    def shortfall(
        self, demand: Demand, part: str, since: int, throughout: bool = False
    ) -> Shortfall | None:
        candidate = Candidate(demand, self.cache, throughout)
        search = self._search(candidate, self.scale.capacity)
        if (bottleneck := search.worst(since)) is None:
            return None
        scale = self.scale
        room = scale.capacity - search.need_without_candidate(bottleneck)
        short_by = scale.to_units(bottleneck.need - scale.capacity)
        if demand.amounts is not None:
            # The register may have counted less than was asked for.
            level = int(bottleneck.row[CANDIDATE]) - 1
            point = demand.cuts[level] + np.argmax(demand.level(level).tails()[1:] <= scale.risk)
            short_by += demand.amounts[point] - scale.to_units(int(demand.values[point]))
        return Shortfall(
            part=part,
            pool=self._pool.name,
            dimension=self._dimension,
            units=self.units,
            start=to_time(bottleneck.start),
            end=to_end(bottleneck.end),
            short_by=float(f"{short_by:.12g}"),
            largest_fit=scale.to_units(max(room, 0)),
            probability=self._probability(bottleneck),
            assurance=self._pool.assurance,
            exact=bottleneck.exact,
        )

    def _probability(self, bottleneck: Bottleneck) -> float | None:
        """Return the chance that demand is met; None where it takes a walk through a large pool.

        A forecast gives no chances, so it is None beside calibrated demand too.
        """
        row = bottleneck.row
        if calibrated_need(row):
            return None
        large = sum(root.size for root in self._lanes.values()) > _QUICK_TO_TOTAL
        by_bound = self.cache.bounds.risk_together < 1 or bottleneck.view.leaves_to_bound(row)
        if large and by_bound and row[FLOOR] != row[PEAK]:
            return None
        return bottleneck.view.total(bottleneck.start, row).chance_met(self.scale)
