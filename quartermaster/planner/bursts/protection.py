"""Keep a new booking from taking the room of bursts that already run."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime

import numpy as np

from quartermaster.model.agreements.parts import Part
from quartermaster.model.agreements.shortfalls import BurstsInTheWay, Shortfall
from quartermaster.model.delivery.bursts import POLLING_DELAY, BurstState, PoolBursts
from quartermaster.model.delivery.tracking import round_amount
from quartermaster.model.time.instants import MICROSECOND, SECOND, Ints, to_instant, to_time
from quartermaster.model.units import conversion
from quartermaster.planner.ledger import Ledger
from quartermaster.planner.probability.declarations import declared_by
from quartermaster.planner.probability.distributions import Floats
from quartermaster.planner.probability.points import points_of

# A booking's check walks over at most this many steps of protected bursts.
_STEPS = 64


def sum_bursts(states: Collection[BurstState]) -> PoolBursts:
    """Add up what the parts' bursts protect, by dimension."""
    total, slices = PoolBursts(), dict[str, list[tuple[int, float]]]()
    for state in states:
        for name, size in {"": 1, **state.each}.items():
            if state.protected:
                slices.setdefault(name, []).extend((t, n * size) for t, n in state.protected)
            if state.best_effort:
                total.best_effort[name] = total.best_effort.get(name, 0) + state.best_effort * size
    total.protected = {name: merged(each, _STEPS) for name, each in slices.items()}
    return total


def merged(slices: Sequence[tuple[int, float]], most: int) -> list[tuple[int, float]]:
    """Sort slices, each an end and an amount, and join neighbours under the later end."""
    ordered, size = sorted(slices), max(-(-len(slices) // most), 1)
    groups = (ordered[first : first + size] for first in range(0, len(ordered), size))
    return [(group[-1][0], sum(amount for _, amount in group)) for group in groups]


@dataclass(frozen=True)
class BurstGuard:
    """Checks parts against one pool's running bursts. Those in `own` are being replaced."""

    ledger: Ledger
    bursts: PoolBursts
    own: PoolBursts
    tenant: str
    now: datetime
    # By name, the parts of the agreement that is being changed.
    current: Mapping[str, Part]
    # By slot and owner, others' holds and the agreements that those would replace.
    holds: Mapping[str, Mapping[str, Sequence[Part]]]

    def refusal(self, parts: Sequence[Part]) -> BurstsInTheWay | None:
        """Floors must leave assured bursts alone, and all demand must give best effort a grace."""
        ledger, now = self.ledger, to_instant(self.now)
        grace_ends = now + (ledger.pool.grace + POLLING_DELAY) // MICROSECOND
        start = max(now, min(to_instant(part.start) for part in parts))
        end = max(to_instant(part.end) for part in parts)
        horizons = {name: slices[-1][0] for name, slices in self.bursts.protected.items()}
        for name in self.bursts.best_effort:
            horizons[name] = max(horizons.get(name, 0), grace_ends)
        spans = {name: min(end, horizon) for name, horizon in horizons.items() if start < horizon}
        if all(self._surely_fits(parts, name, start, spans[name], grace_ends) for name in spans):
            return None
        with ledger.trial():
            for part in parts:
                if not ledger.is_tentative(part):
                    ledger.add_tentative(part, self.tenant)
            found = (self._check(parts, name, start, spans[name], grace_ends) for name in spans)
            return next(filter(None, found), None)

    def _surely_fits(
        self, parts: Sequence[Part], name: str, start: int, end: int, grace_ends: int
    ) -> bool:
        """A quick yes for the usual booking, by upper bounds on the floors."""
        is_lent = name in self.bursts.best_effort and start < grace_ends
        if name or is_lent or self.holds or any(part.trend or part.spikes for part in parts):
            return False
        pool = self.ledger.pool
        held = sum(amount for until, amount in self.bursts.protected.get("", ()) if until > start)
        for part in parts:
            quantities = (interval.quantity for interval in part.intervals)
            held += max(points_of(q)[0][0] * conversion(q.units, pool.units) for q in quantities)
        return start >= end or self.ledger.highest_floor(start, end) + held <= pool.capacity

    def _check(
        self, parts: Sequence[Part], name: str, start: int, end: int, grace_ends: int
    ) -> BurstsInTheWay | None:
        pool, dimension = self.ledger.pool, name or None
        if start >= end or (dimension and dimension not in pool.dimensions):
            return None
        size = pool.dimensions[name] if dimension else pool
        slices = [*self.bursts.protected.get(name, ())]
        slices += [(until, -amount) for until, amount in self.own.protected.get(name, ())]
        lent = self.bursts.best_effort.get(name, 0) - self.own.best_effort.get(name, 0)
        is_lent = round_amount(lent) > 0 and start < grace_ends
        held = sum(amount for until, amount in slices if until > start and amount > 0)
        if (
            not is_lent
            and not self.holds
            and (self.ledger.highest_floor(start, end, dimension) + held <= size.capacity)
        ):
            return None
        totals = self.ledger.totals(start, end, dimension, exact=is_lent)
        edges = np.array([grace_ends, *(until for until, _ in slices)])
        starts = np.union1d(totals.starts, edges[(start < edges) & (edges < end)])
        at = totals.starts.searchsorted(starts, "right") - 1
        in_grace = (starts < grace_ends) * is_lent
        assured = sum((amount * (starts < until) for until, amount in slices), 0.0 * starts)
        more_floor, more_peak = self._growth(parts, starts, dimension)
        floors = totals.floors[at] + self._held_floors(starts, dimension)
        short = np.maximum(
            (floors + assured + lent * in_grace) * (more_floor > 0) * (assured > 1e-9),
            np.minimum(totals.needs[at] + lent, totals.peaks[at]) * (more_peak > 0) * in_grace,
        )
        short -= size.capacity
        if not len(blocked := np.flatnonzero(short > size.capacity * 1e-9)):
            return None
        first, last = blocked[[0, -1]]
        clears = min((edge for edge in edges.tolist() if edge > starts[last]), default=end)
        declared = declared_by(parts[-1], pool, starts[first : first + 1])
        shortfall = Shortfall(
            part=parts[-1].name,
            pool=pool.name,
            dimension=dimension,
            units=size.units,
            start=to_time(starts[first]),
            end=to_time(clears),
            short_by=round_amount(short[first]),
            largest_fit=0 if dimension else max(round_amount(declared.floor[0] - short[first]), 0),
            probability=None,
            assurance=pool.assurance,
        )
        # The grace moves with the clock, so the advice leaves a minute in which to follow it.
        return BurstsInTheWay(shortfall, (clears - start + 60 * SECOND) * MICROSECOND)

    def _growth(
        self, parts: Sequence[Part], instants: Ints, dimension: str | None
    ) -> tuple[Floats, Floats]:
        """Return by how much the parts raise the floor and the peak at each instant."""
        earlier = [self.current[part.name] for part in parts if part.name in self.current]
        after, before = (self._declared(each, instants, dimension) for each in (parts, earlier))
        floor, _, peak = (after - before).round(9)
        return floor, peak

    def _held_floors(self, instants: Ints, dimension: str | None) -> Floats:
        """Return the most that the holds can add to the ledger's floors, which leave them out."""
        total = np.zeros(len(instants))
        for slot, owners in self.holds.items():
            floors = {
                o: self._declared(parts, instants, dimension)[0] for o, parts in owners.items()
            }
            total += np.max([*floors.values()], axis=0) - floors.get(slot, 0)
        return total

    def _declared(self, parts: Sequence[Part], instants: Ints, dimension: str | None) -> Floats:
        """Add up the floors, quantiles and peaks of those parts that are in this pool."""
        pool, total = self.ledger.pool, np.zeros((3, len(instants)))
        for part in parts:
            size = 0.0 if dimension else 1.0
            if dimension and (share := part.each.get(dimension)):
                size = float(
                    share.value * conversion(share.units, pool.dimensions[dimension].units)
                )
            if part.pool == pool.name:
                total += np.array(declared_by(part, pool, instants)) * size
        return total
