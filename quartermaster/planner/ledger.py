"""Everything that is promised in one pool."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime, timedelta

import numpy as np

from quartermaster.model import limits
from quartermaster.model.availability import Vacancy
from quartermaster.model.errors import InvalidOffer, InvalidRequest, did_you_mean
from quartermaster.model.instants import MICROSECOND, NEVER, to_instant, to_time
from quartermaster.model.parts import Interval, Part
from quartermaster.model.pools import Pool
from quartermaster.model.quantities import Constant
from quartermaster.model.shortfalls import Shortfall
from quartermaster.model.units import conversion
from quartermaster.planner.demands import Demand, Rival, demands_of
from quartermaster.planner.lanes import Member
from quartermaster.planner.registers import Register

Demands = dict[Register, list[Demand]]
Members = tuple[tuple[Register, Member], ...]
# Entries have ids from zero up; those below are for the length of one question.
_SCRATCH = -1


@dataclass
class Trial:
    """Changes to a ledger that are undone unless they are kept."""

    kept: bool = False
    # Each changed id, with what it was before.
    before: dict[int, Members] = field(default_factory=dict)


class Ledger:
    """Not thread-safe: even a question fills caches."""

    def __init__(self, pool: Pool) -> None:
        self.pool = pool
        self._registers = {name: Register(pool, name) for name in (None, *pool.dimensions)}
        self._entries: dict[int, Members] = {}
        self._trials: list[Trial] = []
        self._last_compiled: tuple[Part, str, Demands] | None = None

    def add(self, id: int, part: Part, tenant: str, rival: Rival | None = None) -> None:
        """Enter a part, whether it fits or not."""
        demands = self._demands(part, tenant).items()
        self._put(id, tuple((r, r.member(demand, rival)) for r, ds in demands for demand in ds))

    def remove(self, id: int) -> None:
        self._put(id, ())

    @contextmanager
    def trial(self) -> Iterator[Trial]:
        trial = Trial()
        self._trials.append(trial)
        try:
            yield trial
        finally:
            if not trial.kept:
                for id, members in list(trial.before.items()):
                    self._put(id, members)
            self._trials.pop()

    def shortfall(self, part: Part, tenant: str, since: datetime | None = None) -> Shortfall | None:
        """Where the part lacks most from `since` on, or None if it fits at every instant."""
        found = [shortfall for shortfall, _ in self._shortfalls(part, tenant, since)]
        first_dimension = (s for s in found if s.dimension == found[0].dimension)
        return min(first_dimension, key=lambda s: (-s.short_by, s.start), default=None)

    def room(self, part: Part, tenant: str, since: datetime | None = None) -> float | None:
        """If the part does not fit, the largest level that would where it lacks most."""
        found = self._shortfalls(part, tenant, since)
        return min((s.largest_fit / demand.factor for s, demand in found), default=None)

    def overload(self, since: datetime) -> Shortfall | None:
        """Where the entries lack most by themselves, as they may in a pool that has shrunk."""
        found = (
            register.shortfall(self._nothing(register, since), "", 0, throughout=True)
            for register in self._registers.values()
        )
        return next(filter(None, found), None)

    def first_opening(
        self, steady: Sequence[Part], tenant: str, length: timedelta, latest: datetime
    ) -> datetime | None:
        """No stretch this long that starts before the answer has room for all these parts.

        They have one level each, one start and no end.
        """
        *others, last = steady
        opening = to_instant(last.start)
        with self.trial():
            for nth, part in enumerate(others):
                self.add(_SCRATCH - nth, part, tenant)
            for register, (demand,) in self._demands(last, tenant).items():
                scan = register.scan(demand)
                found = scan.first_opening(opening, length // MICROSECOND, to_instant(latest))
                if found is None:
                    return None
                opening = found
        return to_time(opening)

    def vacancies(self, start: datetime, end: datetime) -> list[Vacancy]:
        register = self._registers[None]
        scan = register.scan(self._nothing(register, start))
        edges: list[int] = []
        free: list[int] = []
        for nth, (starts, _, needs) in enumerate(
            scan.needs(to_instant(start), to_instant(end), exact=True)
        ):
            room = np.maximum(register.scale.capacity - needs, 0)
            changes = np.diff(room, prepend=free[-1] if free else -1) != 0
            edges += starts[changes].tolist()
            free += room[changes].tolist()
            if max(nth, len(free)) > limits.VACANCIES:
                raise InvalidRequest(
                    f"That span has more than {limits.VACANCIES} stretches. Ask for a shorter one."
                )
        times = [*map(to_time, edges), end]
        return list(map(Vacancy, times, times[1:], map(register.scale.to_units, free)))

    def _shortfalls(
        self, part: Part, tenant: str, since: datetime | None
    ) -> list[tuple[Shortfall, Demand]]:
        found = []
        for register, demands in self._demands(part, tenant).items():
            # Spikes lie on top of each other and of the rest, which lie side by side.
            spikes = [register.member(demand, None) for demand in demands[: len(part.spikes)]]
            for nth, demand in enumerate(demands):
                first = to_instant(since) if since else -NEVER
                if shortfall := register.shortfall(demand, part.name, first):
                    found.append((shortfall, demand))
                if nth < len(spikes):
                    register.add(spikes[nth])
            for spike in spikes:
                register.remove(spike)
        return found

    def _demands(self, part: Part, tenant: str) -> Demands:
        # A part is asked about and then added, so the last one is worth remembering.
        last = self._last_compiled
        if last is None or last[0] is not part or last[1] != tenant:
            factors = {self._registers[None]: 1.0} | dict(self._shares(part))
            demands = {
                register: demands_of(part, tenant, self.pool.units, register.scale, factor)
                for register, factor in factors.items()
                if factor
            }
            last = self._last_compiled = part, tenant, demands
        return last[2]

    def _shares(self, part: Part) -> Iterator[tuple[Register, float]]:
        for name, share in part.each.items():
            if (register := self._registers.get(name)) is None:
                raise InvalidOffer(
                    f'Part "{part.name}": the pool "{self.pool.name}" has no dimension "{name}".'
                    + did_you_mean(name, self.pool.dimensions)
                )
            yield register, share.value * conversion(share.units, register.units)

    def _nothing(self, register: Register, start: datetime) -> Demand:
        part = Part(start=start, end=None, intervals=(Interval(timedelta(0), Constant(0)),))
        return demands_of(part, "", register.units, register.scale, 1)[0]

    def _put(self, id: int, members: Members) -> None:
        old = self._entries.pop(id, ())
        for trial in self._trials:
            trial.before.setdefault(id, old)
        for register, member in old:
            register.remove(member)
        for register, member in members:
            register.add(member)
        if members:
            self._entries[id] = members
