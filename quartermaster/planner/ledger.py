"""Everything that is promised in one pool."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from quartermaster.model.instants import to_end, to_time
from quartermaster.model.parts import Interval, Part
from quartermaster.model.pools import Pool
from quartermaster.model.quantities import Constant
from quartermaster.model.shortfalls import Shortfall
from quartermaster.model.units import conversion
from quartermaster.planner import totals
from quartermaster.planner.bounds import CANDIDATE
from quartermaster.planner.demands import Demand, demand_of
from quartermaster.planner.lanes import LaneKey, Member, Node, lane_key
from quartermaster.planner.points import points_of
from quartermaster.planner.scales import Scale
from quartermaster.planner.search import Crunch, Search
from quartermaster.planner.tallies import Tally
from quartermaster.planner.views import Candidate


@dataclass
class Trial:
    """Changes to a ledger that are undone unless they are kept."""

    kept: bool = False
    # Each changed id, with what it was before.
    before: dict[int, Member | None] = field(default_factory=dict)


class Ledger:
    """Not thread-safe: even a question fills caches."""

    def __init__(self, pool: Pool) -> None:
        self.pool = pool
        self._scale = Scale(pool)
        self._tally = Tally(self._scale)
        self._lanes: dict[LaneKey, Node] = {}
        self._members: dict[int, Member] = {}
        self._trials: list[Trial] = []
        self._last_compiled: tuple[Part, str, Demand] | None = None

    def add(self, id: int, part: Part, tenant: str) -> None:
        """Enter a part, whether it fits or not. An id is a whole number below 2**63."""
        self._put(id, Member.of(id, self._demand(part, tenant)))

    def remove(self, id: int) -> None:
        self._put(id, None)

    @contextmanager
    def trial(self) -> Iterator[Trial]:
        trial = Trial()
        self._trials.append(trial)
        try:
            yield trial
        finally:
            if not trial.kept:
                for id, member in list(trial.before.items()):
                    self._put(id, member)
            self._trials.pop()

    def shortfall(self, part: Part, tenant: str) -> Shortfall | None:
        """Where the part lacks most, or None if it fits at every instant."""
        return self._search(part, Candidate(self._demand(part, tenant), self._tally))

    def overload(self, since: datetime) -> Shortfall | None:
        """Where the entries lack most by themselves, as they may in a pool that has shrunk."""
        idle = (Interval(timedelta(0), Constant(0)),)
        nothing = Part(pool=self.pool.name, start=since, end=None, intervals=idle)
        return self._search(nothing, Candidate(self._demand(nothing, ""), self._tally, True))

    def _search(self, part: Part, candidate: Candidate) -> Shortfall | None:
        crunch = Search(self._lanes, candidate, self._tally).worst_crunch()
        return self._explain(crunch, part, candidate.demand) if crunch else None

    def _demand(self, part: Part, tenant: str) -> Demand:
        # A part is asked about and then added, so the last one is worth remembering.
        last = self._last_compiled
        if last is None or last[0] is not part or last[1] != tenant:
            demand = demand_of(part, tenant, self.pool, self._scale)
            last = self._last_compiled = part, tenant, demand
        return last[2]

    def _put(self, id: int, member: Member | None) -> None:
        old = self._members.pop(id, None)
        for trial in self._trials:
            trial.before.setdefault(id, old)
        if old and (root := self._lanes.pop(key := lane_key(old.demand)).removing(old)):
            self._lanes[key] = root
        if member and member.start < member.end:
            self._members[id] = member
            root = self._lanes.get(key := lane_key(member.demand))
            self._lanes[key] = root.adding(member) if root else Node([member], [])

    def _explain(self, crunch: Crunch, part: Part, demand: Demand) -> Shortfall:
        scale, view = self._scale, crunch.view
        room = scale.capacity - totals.needed(view.booked_total(crunch.start, crunch.row), scale)
        short_by = scale.to_units(crunch.need - scale.capacity)
        level = int(crunch.row[CANDIDATE]) - 1
        if totals.needed(demand.level(level), scale) == scale.ceiling:
            # The ledger counted less than was asked for.
            quantity = part.intervals[level].quantity
            asked = points_of(quantity)[int(demand.level(level).values.searchsorted(scale.ceiling))]
            short_by += asked[0] * conversion(quantity.units, self.pool.units)
            short_by -= scale.to_units(scale.ceiling)
        return Shortfall(
            part=part.name,
            pool=self.pool.name,
            units=self.pool.units,
            start=to_time(crunch.start),
            end=to_end(crunch.end),
            short_by=float(f"{short_by:.12g}"),
            largest_fit=scale.to_units(max(room, 0)),
            probability=totals.chance_met(view.total(crunch.start, crunch.row), scale),
            assurance=self.pool.assurance,
            exact=crunch.exact,
        )
