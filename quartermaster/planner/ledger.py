"""The ledger: all that is booked or held in one pool, and the questions that it answers.

Start here. A ledger compiles each part into demands (timeline/demands.py), and keeps them in one
register for each dimension. `shortfall` is the admission test (timeline/search.py).
"""

import hashlib
import secrets
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from itertools import count

import numpy as np
from cachetools import LRUCache

from quartermaster.model import limits
from quartermaster.model.agreements.degradations import Maintenance
from quartermaster.model.agreements.parts import Part
from quartermaster.model.agreements.shortfalls import Shortfall
from quartermaster.model.calibration import NeedForecast, Shortage
from quartermaster.model.errors import InvalidOffer, InvalidRequest, did_you_mean
from quartermaster.model.pools import Pool, Vacancy
from quartermaster.model.time.calendars import ONCE
from quartermaster.model.time.instants import MICROSECOND, NEVER, to_instant, to_time
from quartermaster.model.time.zones import zone_named
from quartermaster.model.units import conversion
from quartermaster.planner.step_budget import StepBudget
from quartermaster.planner.timeline import snapshots
from quartermaster.planner.timeline.demands import Demand, Rival, demands_of
from quartermaster.planner.timeline.forecasts import forecast_demands
from quartermaster.planner.timeline.lanes import Member, Origin
from quartermaster.planner.timeline.outlook import Bucket
from quartermaster.planner.timeline.registers import Register, basis_of
from quartermaster.planner.timeline.scanning import DemandTotals, Scan

Demands = dict[Register, list[Demand]]
Members = tuple[tuple[Register, Member], ...]
Contents = tuple[Part, str, Rival | None]
_Shortfalls = list[tuple[Shortfall, Demand]]
# Stored entries have ids from zero up. Negative ids last for one question or trial.
_SCRATCH = -1
_FORECAST = -(1 << 31)
_CACHE_SIZE = 16
# At 16 bytes each.
_POINTS_IN_MEMORY = 16_000_000


@dataclass
class LedgerTrial:
    """Changes to a ledger that are undone unless they are kept."""

    kept: bool = False
    # Each changed id, with what it was before.
    before: dict[int, Members] = field(default_factory=dict)


class Ledger:
    """One pool's entries, in memory. Not thread-safe: even a question fills caches."""

    def __init__(self, pool: Pool, salt: int | None = None) -> None:
        self.pool = pool
        # Reads entries by id. Only a ledger that has been through a snapshot asks it.
        self.source: Callable[[list[int]], Iterable[tuple[int, Contents]]] = lambda _: ()
        self._salt = secrets.randbits(63) if salt is None else salt
        self._registers = {
            name: Register(pool, name, self._salt, self._fetch) for name in (None, *pool.dimensions)
        }
        self._entries: dict[int, Members] = {}
        # The ids of the entries that the forecast covers.
        self.calibrated: set[int] = set()
        # Whether a tenant's part that is tested or tentative stands in for such an entry.
        self._stands_in: Callable[[Part, str], bool] = lambda _part, _tenant: False
        self._zones: set[str] = set()
        # Far below the ids of entries and of scratch work.
        self._tentative_ids = count(-(1 << 32), -1)
        self._tentative: dict[int, Part] = {}
        self._trials: list[LedgerTrial] = []
        self._watchers: list[Callable[[Members, Members], None]] = []
        self._compiled: LRUCache[tuple[int, str], tuple[Part, Demands]] = LRUCache(_CACHE_SIZE)
        self._answers: LRUCache[Hashable, tuple[Part, _Shortfalls]] = LRUCache(_CACHE_SIZE)

    def __len__(self) -> int:
        return len(self._entries)

    @property
    def lacks_sweep(self) -> bool:
        """Whether a search ran out of steps while it was making a sweep, or updating one."""
        return any(register.lacks_sweep for register in self._registers.values())

    def __contains__(self, id: int) -> bool:
        return id in self._entries

    def members_of(self, id: int) -> Members:
        return self._entries.get(id, ())

    @property
    def registers(self) -> list[Register]:
        return list(self._registers.values())

    @property
    def has_endless_series(self) -> bool:
        members = (member for members in self._entries.values() for _, member in members)
        return any(member.end == NEVER and member.lane.cycle != ONCE for member in members)

    def demands_to_test(self, part: Part, tenant: str) -> Demands:
        """Compile a part as `shortfall` counts it."""
        main, calibrated = self._registers[None], self._stands_in(part, tenant)
        return {
            register: [demand.counted(calibrated and register is main) for demand in demands]
            for register, demands in self._demands(part, tenant).items()
        }

    @contextmanager
    def watched_by(self, watcher: Callable[[Members, Members], None]) -> Iterator[None]:
        """Tell the watcher of each change in the block: what is about to go, and what comes."""
        self._watchers.append(watcher)
        try:
            yield
        finally:
            self._watchers.pop()

    def redefine(self, pool: Pool) -> bool:
        """Plan by this definition of the pool, unless that takes a new ledger. Return which.

        It does for other units, dimensions, assurance or correlation, or ticks of another size.
        A trial does not undo this.
        """
        if pool != self.pool:
            if basis_of(pool) != basis_of(self.pool):
                return False
            self.pool = pool
            for register in self._registers.values():
                register.resize(pool)
            self._answers.clear()
        return True

    def add(
        self, id: int, part: Part, tenant: str, rival: Rival | None = None, calibrated: bool = False
    ) -> None:
        """Add a part, whether it fits or not."""
        self._zones.add(part.time_zone)
        members = tuple(
            (register, register.member(Origin(id, nth), demand))
            for register, demands in self._with_rival(part, tenant, rival).items()
            for nth, demand in enumerate(demands)
        )
        self._put(id, self._counted(members, True) if calibrated else members)

    def calibrate(self, forecast: NeedForecast | None, ids: Collection[int] = ()) -> None:
        """Count these entries together at the forecast, and all others as declared."""
        register, wanted = self._registers[None], set(ids if forecast else ())
        demands = forecast_demands(forecast, register.units, register.scale) if forecast else []
        members = (register.member(Origin(_FORECAST, nth), d) for nth, d in enumerate(demands))
        self._put(_FORECAST, tuple((register, member) for member in members))
        for id in wanted ^ self.calibrated:
            self._put(id, self._counted(self._entries.get(id, ()), id in wanted))

    def _counted(self, members: Members, calibrated: bool) -> Members:
        """Return copies that count as calibrated or as declared. Other dimensions never change."""

        def copy(member: Member) -> Member:
            demand = member.demand and member.demand.counted(calibrated)
            return replace(member, demand=demand, calibrated=calibrated)

        main = self._registers[None]
        return tuple((register, copy(m) if register is main else m) for register, m in members)

    @contextmanager
    def standing_in(self, test: Callable[[Part, str], bool]) -> Iterator[None]:
        """Count a tested or tentative part as calibrated if it and its tenant pass the test."""
        outer, self._stands_in = self._stands_in, test
        self._answers.clear()
        try:
            yield
        finally:
            self._stands_in = outer
            self._answers.clear()

    @contextmanager
    def counting(self, share: float) -> Iterator[None]:
        """Count only this share of the need above the floors."""
        bounds = self._registers[None].cache.bounds
        bounds.share = share
        self._answers.clear()
        try:
            yield
        finally:
            bounds.share = 1
            self._answers.clear()

    def add_tentative(self, part: Part, tenant: str) -> int:
        """Add a part within a trial, and return its temporary id."""
        id = next(self._tentative_ids)
        self.add(id, part, tenant, calibrated=self._stands_in(part, tenant))
        self._tentative[id] = part
        return id

    def is_tentative(self, part: Part) -> bool:
        """Return whether this very part is entered in the present trial."""
        return any(part is entered for entered in self._tentative.values())

    def snapshot(self) -> bytes:
        """Serialise the ledger without its entries' terms, which `source` must have.

        The forecast is left out too, so calibrate it again when it is restored.
        """
        with self.trial():
            self.remove(_FORECAST)
            packed = [register.pack() for register in self._registers.values()]
            self._trim_memory()
        header = {"salt": self._salt, "zones": sorted(self._zones), "basis": self._fingerprint()}
        header["lanes"] = [keys for keys, _ in packed]
        header["calibrated"] = sorted(self.calibrated)
        return snapshots.write_arrays(header, [array for _, arrays in packed for array in arrays])

    @classmethod
    def restored(cls, pool: Pool, snapshot: bytes) -> "Ledger | None":
        """Load a snapshot. None if the pool's basis, the planner or a time zone has changed."""
        header, arrays = snapshots.read_arrays(snapshot)
        ledger = cls(pool, header["salt"])
        ledger._zones = set(header["zones"])
        if header["basis"] != ledger._fingerprint():
            return None
        ledger.calibrated = set(header["calibrated"])
        for register, keys in zip(ledger._registers.values(), header["lanes"], strict=True):
            for member in register.unpack(keys, arrays):
                id = member.origin.entry
                member.calibrated = id in ledger.calibrated and register is ledger._registers[None]
                ledger._entries[id] = (*ledger._entries.get(id, ()), (register, member))
        return ledger

    def _fingerprint(self) -> str:
        zones = (zone_named(name) for name in sorted(self._zones))
        rules = b"".join(zone.changes.tobytes() + zone.offsets.tobytes() for zone in zones)
        basis = f"{snapshots.FORMAT} {basis_of(self.pool)}"
        return hashlib.sha256(basis.encode() + rules).hexdigest()

    def _trim_memory(self) -> None:
        """Drop the demands from memory if they are too many; sums answer most questions."""
        members = [member for members in self._entries.values() for _, member in members]
        if sum(len(m.demand.values) for m in members if m.demand) > _POINTS_IN_MEMORY:
            for register in self._registers.values():
                register.forget_demands()

    def _fetch(self, unread: list[Member]) -> None:
        for id, contents in self.source(list({member.origin.entry for member in unread})):
            demands = self._with_rival(*contents)
            for register, member in self._entries[id]:
                member.demand = demands[register][member.origin.nth].counted(member.calibrated)
        if any(member.demand is None for member in unread):
            raise LookupError(
                f'The ledger of "{self.pool.name}" has entries that its source lacks.'
            )

    def _with_rival(self, part: Part, tenant: str, rival: Rival | None) -> Demands:
        demands = self._demands(part, tenant)
        if not rival:
            return demands
        return {r: [replace(d, rival=rival) for d in ds] for r, ds in demands.items()}

    def limit(self, budget: StepBudget) -> None:
        """Charge later questions to this budget."""
        for register in self._registers.values():
            register.cache.budget = budget

    def remove(self, id: int) -> None:
        self._put(id, ())

    @contextmanager
    def trial(self) -> Iterator[LedgerTrial]:
        trial = LedgerTrial()
        self._trials.append(trial)
        try:
            yield trial
        finally:
            if not trial.kept:
                for id, members in list(trial.before.items()):
                    self._put(id, members)
            self._trials.pop()

    def shortfall(self, part: Part, tenant: str, since: datetime | None = None) -> Shortfall | None:
        """Return the part's worst shortfall from `since` on, or None if it always fits."""
        found = [shortfall for shortfall, _ in self._shortfalls(part, tenant, since)]
        first_dimension = (s for s in found if s.dimension == found[0].dimension)
        return min(first_dimension, key=lambda s: (-s.short_by, s.start), default=None)

    def clashes(
        self, part: Part, tenant: str, since: datetime, *, latest_first: bool = False
    ) -> Iterator[tuple[datetime, datetime]]:
        """Yield some times at which the part does not fit: the fullest first, or else the latest.

        This is quick, but only `shortfall` can say that there is none.
        """
        register = self._registers[None]
        demands = self._demands(part, tenant)[register]
        for demand in reversed(demands) if latest_first else demands:
            counted = demand.counted(self._stands_in(part, tenant))
            for span in register.clashes(counted, to_instant(since), latest_first=latest_first):
                yield to_time(span[0]), to_time(span[1])

    def room(self, part: Part, tenant: str, since: datetime | None = None) -> float | None:
        """Return the largest level that fits where the part lacks most, or None if it fits."""
        found = self._shortfalls(part, tenant, since)
        return min((s.largest_fit / demand.factor for s, demand in found), default=None)

    def overload(self, since: datetime) -> Shortfall | None:
        """Return the worst shortfall of the entries themselves, as in a pool that has shrunk."""
        found = (
            register.shortfall(register.zero_demand(since), "", 0, throughout=True)
            for register in self._registers.values()
        )
        return next(filter(None, found), None)

    def shortage(self, since: datetime) -> Shortage | None:
        """Return what the pool's main capacity lacks for its entries, if it is oversold."""
        return self._registers[None].shortage(to_instant(since))

    def share_that_fits(self, since: datetime) -> float:
        """Return how much of the need above the floors has room: 1 unless the pool is oversold."""
        return self._registers[None].share_that_fits(to_instant(since))

    def most_needed(self, since: datetime) -> float:
        """Return the least capacity that would keep the assurance from `since` on.

        The pool's own capacity sets the scale: no one level may be above four times that.
        """
        return self._registers[None].most_needed(since)

    def first_opening(
        self, steady: Sequence[Part], tenant: str, length: timedelta, latest: datetime
    ) -> datetime | None:
        """Return a lower bound on when the parts all fit for `length`; None if past `latest`.

        They must have one level each, one start and no end.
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
        scan = register.scan(register.zero_demand(start))
        edges: list[int] = []
        free: list[int] = []
        batches = scan.needs(to_instant(start), to_instant(end), exact=True)
        for nth, (starts, _, needs) in enumerate(batches):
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

    def totals(
        self, start: int, end: int, dimension: str | None = None, *, exact: bool = True
    ) -> DemandTotals:
        """Return the floors, needs and peaks of all entries between two instants."""
        return self._scan(start, dimension).totals(start, end, exact=exact)

    def highest_floor(self, start: int, end: int, dimension: str | None = None) -> float:
        return self._registers[dimension].highest_floor(start, end)

    def _scan(self, start: int, dimension: str | None) -> Scan:
        register = self._registers[dimension]
        return register.scan(register.zero_demand(to_time(start)))

    def outlook(self, times: Sequence[datetime], windows: Sequence[Maintenance]) -> list[Bucket]:
        return self._registers[None].outlook(times[0]).buckets(times, windows)

    def _shortfalls(self, part: Part, tenant: str, since: datetime | None) -> _Shortfalls:
        # Counter-offers ask about the same part several times while nothing changes.
        if (known := self._answers.get((id(part), tenant, since))) is not None:
            return known[1]
        found = []
        for register, declared in self._demands(part, tenant).items():
            calibrated = register is self._registers[None] and self._stands_in(part, tenant)
            demands = [demand.counted(calibrated) for demand in declared]
            # Spikes lie on top of each other and of the rest, which lie side by side.
            spikes = [register.member(Origin(_SCRATCH, 0), d) for d in demands[: len(part.spikes)]]
            first = to_instant(since) if since else -NEVER
            with ExitStack() as stack:
                for nth, demand in enumerate(demands):
                    if shortfall := register.shortfall(demand, part.name, first):
                        found.append((shortfall, demand))
                    if nth < len(spikes):
                        register.add(spikes[nth])
                        stack.callback(register.remove, spikes[nth])
        self._answers[id(part), tenant, since] = part, found
        return found

    def _demands(self, part: Part, tenant: str) -> Demands:
        # A part is asked about and then added, so the last few are worth remembering.
        if (known := self._compiled.get((id(part), tenant))) is None:
            factors = {self._registers[None]: 1.0} | dict(self._shares(part))
            demands = {
                register: demands_of(part, tenant, self.pool.units, register.scale, factor)
                for register, factor in factors.items()
                if factor
            }
            known = self._compiled[id(part), tenant] = part, demands
        return known[1]

    def _shares(self, part: Part) -> Iterator[tuple[Register, float]]:
        for name, share in part.each.items():
            if (register := self._registers.get(name)) is None:
                raise InvalidOffer(
                    f'Part "{part.name}": the pool "{self.pool.name}" has no dimension "{name}".'
                    + did_you_mean(name, self.pool.dimensions)
                )
            yield register, share.value * conversion(share.units, register.units)

    def _put(self, id: int, members: Members) -> None:
        for watcher in self._watchers:
            watcher(self.members_of(id), members)
        self._answers.clear()
        self._tentative.pop(id, None)
        old = self._entries.pop(id, ())
        for trial in self._trials:
            trial.before.setdefault(id, old)
        for register, member in old:
            register.remove(member)
        for register, member in members:
            register.add(member)
        if members:
            self._entries[id] = members
        self.calibrated.discard(id)
        if any(member.calibrated for _, member in members):
            self.calibrated.add(id)
