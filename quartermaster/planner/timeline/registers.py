"""The demands on one dimension of a pool."""

from collections.abc import Callable, Iterator
from itertools import count
from typing import Any

import numpy as np

from quartermaster.model.agreements.shortfalls import Shortfall
from quartermaster.model.pools import Dimension, Pool
from quartermaster.model.time.instants import Ints, to_end, to_time
from quartermaster.planner.effort import StepBudget
from quartermaster.planner.probability.bounds import CANDIDATE, FLOOR, PEAK
from quartermaster.planner.probability.scales import Scale
from quartermaster.planner.probability.tallies import Tally
from quartermaster.planner.timeline import snapshots
from quartermaster.planner.timeline.demands import Demand
from quartermaster.planner.timeline.lanes import LaneKey, Member, Node, Origin, lane_key, members_of
from quartermaster.planner.timeline.outlook import Outlook
from quartermaster.planner.timeline.scanning import Scan
from quartermaster.planner.timeline.search import Bottleneck, BottleneckSearch
from quartermaster.planner.timeline.views import Candidate

_QUICK_TO_TOTAL = 300


class Register:
    def __init__(
        self, pool: Pool, dimension: str | None, salt: int, fetch: Callable[[list[Member]], None]
    ) -> None:
        self._pool, self._dimension = pool, dimension
        size = pool.dimensions[dimension] if dimension else Dimension(pool.capacity, pool.units)
        self.units = size.units
        self.scale = Scale(size.capacity, pool.assurance, pool.correlation)
        self._tally = Tally(self.scale, salt, fetch)
        self._lanes: dict[LaneKey, Node] = {}
        self._serials = count()

    def limit(self, effort: StepBudget) -> None:
        self._tally.effort = effort

    def member(self, origin: Origin, demand: Demand) -> Member:
        span = demand.calendar.start, demand.calendar.end
        member = Member.of(origin, lane_key(demand), *span, next(self._serials))
        member.demand = demand
        return member

    def pack(self) -> tuple[list[object], list[Ints]]:
        return snapshots.pack(self._lanes, self._tally)

    def unpack(self, keys: list[list[Any]], arrays: Iterator[Ints]) -> list[Member]:
        self._lanes = snapshots.unpack(keys, arrays)
        members = [member for root in self._lanes.values() for member in members_of(root)]
        self._serials = count(max((member.serial for member in members), default=0) + 1)
        return members

    def forget_demands(self) -> None:
        for root in self._lanes.values():
            self._tally.settle(root)
            for member in members_of(root):
                member.demand = None

    def add(self, member: Member) -> None:
        root = self._lanes.get(member.lane)
        self._lanes[member.lane] = root.adding(member) if root else Node([member], [])

    def remove(self, member: Member) -> None:
        if root := self._lanes.pop(member.lane).removing(member):
            self._lanes[member.lane] = root

    def scan(self, demand: Demand) -> Scan:
        return Scan(self._lanes, Candidate(demand, self._tally, throughout=True), self._tally)

    def outlook(self, nothing: Demand) -> Outlook:
        return Outlook(self._lanes, Candidate(nothing, self._tally, throughout=True), self._tally)

    def most_needed(self, nothing: Demand) -> float:
        candidate = Candidate(nothing, self._tally, throughout=True)
        crunch = BottleneckSearch(self._lanes, candidate, self._tally, capacity=0).worst_crunch(0)
        return self.scale.to_units(crunch.need) if crunch else 0.0

    def shortfall(
        self, demand: Demand, part: str, since: int, throughout: bool = False
    ) -> Shortfall | None:
        candidate = Candidate(demand, self._tally, throughout)
        crunch = BottleneckSearch(
            self._lanes, candidate, self._tally, self.scale.capacity
        ).worst_crunch(since)
        if crunch is None:
            return None
        scale, view = self.scale, crunch.view
        room = scale.capacity - view.need(crunch.start, crunch.row, with_candidate=False)
        short_by = scale.to_units(crunch.need - scale.capacity)
        if demand.amounts is not None:
            # The register may have counted less than was asked for.
            level = int(crunch.row[CANDIDATE]) - 1
            point = demand.cuts[level] + np.argmax(demand.level(level).tails()[1:] <= scale.risk)
            short_by += demand.amounts[point] - scale.to_units(int(demand.values[point]))
        return Shortfall(
            part=part,
            pool=self._pool.name,
            dimension=self._dimension,
            units=self.units,
            start=to_time(crunch.start),
            end=to_end(crunch.end),
            short_by=float(f"{short_by:.12g}"),
            largest_fit=scale.to_units(max(room, 0)),
            probability=self._probability(crunch),
            assurance=self._pool.assurance,
            exact=crunch.exact,
        )

    def _probability(self, crunch: Bottleneck) -> float | None:
        """Not worth a walk through a large pool for its own sake."""
        row = crunch.row
        large = sum(root.size for root in self._lanes.values()) > _QUICK_TO_TOTAL
        by_bound = self._tally.bounds.risk_together < 1 or crunch.view.leaves_to_bound(row)
        if large and by_bound and row[FLOOR] != row[PEAK]:
            return None
        return crunch.view.total(crunch.start, row).chance_met(self.scale)
