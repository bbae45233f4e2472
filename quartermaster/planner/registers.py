"""The demands on one dimension of a pool."""

from dataclasses import replace
from itertools import count

import numpy as np

from quartermaster.model.instants import to_end, to_time
from quartermaster.model.pools import Dimension, Pool
from quartermaster.model.shortfalls import Shortfall
from quartermaster.planner import totals
from quartermaster.planner.bounds import CANDIDATE
from quartermaster.planner.demands import Demand, Rival
from quartermaster.planner.lanes import LaneKey, Member, Node
from quartermaster.planner.scales import Scale
from quartermaster.planner.scanning import Scan
from quartermaster.planner.search import Search
from quartermaster.planner.tallies import Tally
from quartermaster.planner.views import Candidate


class Register:
    def __init__(self, pool: Pool, dimension: str | None) -> None:
        self._pool, self._dimension = pool, dimension
        size = pool.dimensions[dimension] if dimension else Dimension(pool.capacity, pool.units)
        self.units = size.units
        self.scale = Scale(size.capacity, pool.assurance, pool.correlation)
        self._tally = Tally(self.scale)
        self._lanes: dict[LaneKey, Node] = {}
        self._serials = count()

    def member(self, demand: Demand, rival: Rival | None) -> Member:
        return Member.of(next(self._serials), replace(demand, rival=rival) if rival else demand)

    def add(self, member: Member) -> None:
        root = self._lanes.get(member.lane)
        self._lanes[member.lane] = root.adding(member) if root else Node([member], [])

    def remove(self, member: Member) -> None:
        if root := self._lanes.pop(member.lane).removing(member):
            self._lanes[member.lane] = root

    def scan(self, demand: Demand) -> Scan:
        return Scan(self._lanes, Candidate(demand, self._tally, throughout=True), self._tally)

    def shortfall(
        self, demand: Demand, part: str, since: int, throughout: bool = False
    ) -> Shortfall | None:
        candidate = Candidate(demand, self._tally, throughout)
        crunch = Search(self._lanes, candidate, self._tally).worst_crunch(since)
        if crunch is None:
            return None
        scale, view = self.scale, crunch.view
        room = scale.capacity - totals.needed(view.booked_total(crunch.start, crunch.row), scale)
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
            probability=totals.chance_met(view.total(crunch.start, crunch.row), scale),
            assurance=self._pool.assurance,
            exact=crunch.exact,
        )
