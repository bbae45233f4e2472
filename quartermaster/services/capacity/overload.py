"""Deciding who keeps what in a pool that has promised more than it now has.

A degraded part stays whole in the ledger. So nothing new is sold where it lacks, and it fits
again when the capacity returns. Nobody gives way for what a calibration says is missing.
"""

import zlib
from collections.abc import Collection, Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import replace
from datetime import datetime, timedelta

from quartermaster.model.agreements.agreement import State
from quartermaster.model.agreements.degradations import MAINTENANCE, Cut, Degradation, Effect
from quartermaster.model.agreements.parts import Part
from quartermaster.model.time.instants import to_instant
from quartermaster.planner.ledger import Ledger
from quartermaster.planner.overload.alternatives import (
    alternatives,
    may_substitute,
    moved_elsewhere,
)
from quartermaster.planner.overload.victim_selection import Claimant, cuts_for, make_room, remainder
from quartermaster.planner.step_budget import StepBudget
from quartermaster.planner.timeline.demands import Rival
from quartermaster.services.agreements.admission import Admission
from quartermaster.services.agreements.queries import is_key
from quartermaster.services.billing import payments
from quartermaster.services.capacity.degradation import (
    Outcome,
    agreement_of,
    apply_outcome,
    leaves_all_the_room,
    still_to_come,
)
from quartermaster.services.site import Site
from quartermaster.services.unit_of_work import UnitOfWork
from quartermaster.store.capacity.entries import EntryRef, RankedEntry
from quartermaster.store.database import Repositories

# How often to re-plan once the clock alone can change what fits.
_TICK = timedelta(minutes=1)


def restore_degraded(site: Site, now: datetime) -> None:
    """Restore or move what is degraded, where capacity has become free."""
    with site.reading() as records:
        waiting = records.degradations.tenants_by_pool()
        pools = records.pools.all() if waiting else []
    for pool in (pool for pool in pools if pool.name in waiting):
        near = [pool, *(other for other in pools if may_substitute(other, pool))]
        names = [each.name for each in near]
        with site.reading() as records:
            causes = records.degradations.releases(names, now), near, records.settings.get()
            state = zlib.crc32(repr(causes).encode())
            if records.degradations.all_stamped(pool.name, state, now):
                continue
            until = _steady_until(records, pool.name, now, may_move=len(near) > 1)
        with site.transaction(now) as work:
            work.lock_tenants(waiting[pool.name])
            work.lock(names)
            if pool.name in work.ledgers:
                note_overselling(work, [pool.name])
                resolve_overload(work, pool.name)
                work.records.degradations.stamp(pool.name, state, until)
                work.commit()


def _steady_until(records: Repositories, pool: str, now: datetime, *, may_move: bool) -> datetime:
    """Return when time alone could first help: at a cut's start, or that of a movable part."""
    if may_move:
        first = records.degradations.first_start(pool)
    else:
        degraded = records.degradations.in_pool(pool).values()
        first = min((cut.start for each in degraded for cut in each.cuts), default=None)
    return max(first or now, now + _TICK)


def note_overselling(work: UnitOfWork, pools: Iterable[str]) -> None:
    """Note how far calibration has oversold these pools. Call it before taking any room.

    Overload is then resolved back to that state, and no further.
    """
    for name in pools:
        if name in work.ledgers and work.records.calibrations.has_had_one(name):
            ledger = work.ledgers[name]
            ledger.limit(StepBudget())
            with assured_in(work.records, ledger):
                work.shares_before[name] = ledger.share_that_fits(work.now)


def resolve_overload(
    work: UnitOfWork,
    pool: str,
    cause: str | None = None,
    displaced: Iterable[RankedEntry] | None = None,
) -> list[Effect]:
    """Re-plan the degraded parts. With a cause, others give way too: `displaced`, or anyone.

    Only the agreements of locked tenants move, and only to locked pools. A cause that takes
    nothing from anyone has no effects, whatever else was due.
    """
    work.records.clock.check()
    for ledger in work.ledgers.values():
        ledger.limit(StepBudget())
    effects = _OverloadResolution(work, pool, cause).run(displaced)
    return [] if cause and all(e.kind in ("eased", "restored") for e in effects) else effects


@contextmanager
def as_assured(work: UnitOfWork, but: Collection[EntryRef]) -> Iterator[None]:
    """Plan with degraded parts at what they are still assured of, so that others can change."""
    skipped = {place.id for place in but}
    with ExitStack() as stack:
        for ledger in work.ledgers.values():
            stack.enter_context(assured_in(work.records, ledger, skipped))
        yield


@contextmanager
def assured_in(records: Repositories, ledger: Ledger, but: Collection[int] = ()) -> Iterator[None]:
    """Open a trial in which one ledger's degraded parts have what they are still assured of."""
    degraded = records.degradations.in_pool(ledger.pool.name)
    with ledger.trial():
        for claim in records.ranked_entries.of_degraded(ledger.pool.name) if degraded else ():
            entry = claim.entry
            found = degraded.get((entry.owner, entry.part.name))
            if found and entry.id not in but:
                ledger.remove(entry.id)
                with _counting_as(ledger, entry.calibrated):
                    for piece in remainder(entry.part, found.cuts, ledger.pool.units):
                        ledger.add_tentative(piece, entry.tenant)
        yield


def _counting_as(ledger: Ledger, calibrated: bool) -> AbstractContextManager[None]:
    """Count an entry's pieces as the entry itself counts."""
    return ledger.standing_in(lambda _part, _tenant: calibrated)


class _OverloadResolution:
    def __init__(self, work: UnitOfWork, pool: str, cause: str | None) -> None:
        self._work, self._pool, self._cause = work, pool, cause
        self._ledger, self._records = work.ledgers[pool], work.records
        self._before = work.records.degradations.in_pool(pool)
        self._priorities = work.records.settings.get().priorities
        self._may_move = any(may_substitute(p, self._ledger.pool) for p in work.pools.values())
        # Until a cause, or a part that gains, takes room, each part still has what was left to it.
        self._is_disturbed = cause is not None
        # By entry, the ids under which the remainder of a degraded part stands in the ledger.
        self._tentative: dict[int, list[int]] = {}
        self._windows = [
            (to_instant(window.start), to_instant(window.end))
            for window in work.records.maintenance.current(work.now)
            if window.pool == pool
        ]

    def run(self, displaced: Iterable[RankedEntry] | None) -> list[Effect]:
        with ExitStack() as stack:
            for ledger in self._work.ledgers.values():
                stack.enter_context(ledger.trial())
            outcomes = []
            with self._ledger.counting(self._work.shares_before.get(self._pool, 1)):
                for claimant in (queue := self._take_out(displaced)):
                    with _counting_as(self._ledger, claimant.calibrated):
                        outcomes.append((claimant, self._put_back(claimant)))
            outcomes = [(c, self._with_alternatives(c, outcome)) for c, outcome in outcomes]
        found = (apply_outcome(self._work, c, self._earlier(c), new) for c, new in outcomes)
        effects = [effect for effect in found if effect]
        lapsed = self._before.keys() - {(c.owner, c.part.name) for c in queue}
        keys = [effect.agreement for effect in effects if effect.agreement]
        # What has lapsed is settled while its cuts still spare it the cancellation fee.
        payments.update_for_cuts(self._work, [*keys, *(key for key, _ in lapsed)])
        for key, part in lapsed:
            self._records.degradations.put(key, part, None, self._work.now)
        return effects

    def _take_out(self, displaced: Iterable[RankedEntry] | None) -> list[Claimant]:
        """Remove the entries to re-plan from the ledger, and return them, highest rank first."""
        claims, out = self._records.ranked_entries, list(map(self._claimant, displaced or ()))
        if self._cause and displaced is None:
            entries = claims.all(self._pool)
            everyone = (c for c in entries if not c.entry.owner.startswith(MAINTENANCE))
            out = make_room(self._ledger, map(self._claimant, everyone), self._work.now)
        degraded = map(self._claimant, claims.of_degraded(self._pool) if self._before else ())
        out += (c for c in degraded if self._earlier(c))
        for claimant in out:
            self._ledger.remove(claimant.id)
        return sorted({c.id: c for c in out}.values(), key=lambda c: c.rank, reverse=True)

    def _claimant(self, claim: RankedEntry) -> Claimant:
        entry = claim.entry
        rank = (
            claim.created_at is not None,
            not claim.preemptible,
            self._priorities.get(entry.tenant, 0),
            not claim.pending,
            -to_instant(claim.created_at),
            entry.id,
        )
        rival = Rival(entry.slot, entry.owner) if entry.slot else None
        return Claimant(
            entry.id, entry.owner, entry.tenant, entry.part, rival, rank, entry.calibrated
        )

    def _earlier(self, claimant: Claimant) -> Degradation | None:
        return self._before.get((claimant.owner, claimant.part.name))

    def _put_back(self, claimant: Claimant) -> Outcome:
        work, ledger, part, tenant = self._work, self._ledger, claimant.part, claimant.tenant
        before = self._earlier(claimant)
        known = still_to_come(before.cuts, work.now) if before else ()
        slot = self._records.entries.in_slot(claimant.rival.slot) if claimant.rival else []
        # Only one owner in a slot will be used, so the others are not in this one's way.
        others = [place for place in slot if place.owner != claimant.owner]
        with work.setting_aside(place for place in others if place.pool == self._pool):
            cuts = self._cuts(claimant, known)
        if cuts is None:
            return None
        self._is_disturbed |= cuts != known
        if not cuts:
            ledger.add(claimant.id, part, tenant, claimant.rival, claimant.calibrated)
            return part
        if not others and (moved := self._moved(claimant)):
            work.ledgers[moved.placed_in].add_tentative(moved, tenant)
            return moved
        self._tentative[claimant.id] = [
            ledger.add_tentative(piece, tenant)
            for piece in remainder(part, cuts, ledger.pool.units)
        ]
        if cuts == known:
            return before
        return Degradation(
            part=part.name,
            pool=self._pool,
            since=before.since if before else work.now,
            cause=self._cause or (before.cause if before else ""),
            cuts=cuts,
        )

    def _cuts(self, claimant: Claimant, known: tuple[Cut, ...]) -> tuple[Cut, ...] | None:
        """Return the part's cuts: empty if it fits, and None for a hold that does not."""
        ledger, part, tenant, now = self._ledger, claimant.part, claimant.tenant, self._work.now
        pieces = remainder(part, known, ledger.pool.units) if known and self._is_disturbed else ()
        is_intact = not any(ledger.shortfall(piece, tenant, now) for piece in pieces)
        if known and is_intact and all(leaves_all_the_room(c, ledger, part, tenant) for c in known):
            return known
        if ledger.shortfall(part, tenant, now) is None:
            return ()
        if not is_key(claimant.owner):
            return None
        # Cuts that a new cause does not touch stay where they are.
        start_from = known if is_intact or not self._cause else ()
        return cuts_for(ledger, part, tenant, now, self._windows, start_from)

    def _moved(self, claimant: Claimant) -> Part | None:
        if not self._may_move or claimant.tenant not in self._work.tenants:
            return None
        agreement = agreement_of(self._work, claimant)
        if agreement.state is not State.OBSERVED:
            return None
        context = Admission(self._work, claimant.tenant, agreement.key).planning_context()
        return moved_elsewhere(context, agreement, claimant.part)

    def _with_alternatives(self, claimant: Claimant, outcome: Outcome) -> Outcome:
        part = claimant.part
        if not isinstance(outcome, Degradation) or outcome is self._earlier(claimant):
            return outcome
        context = Admission(self._work, claimant.tenant, claimant.owner).planning_context(
            {part.name: part}
        )
        with self._ledger.trial():
            for id in self._tentative[claimant.id]:
                self._ledger.remove(id)
            return replace(outcome, alternatives=alternatives(context, part, outcome.cuts))
