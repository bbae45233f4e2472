"""Resolving a pool's overload, so that what stays assured fits.

A change of capacity commits at once, with a note of its overload. The search for who gives way
takes no lock, and its result is stored a few agreements at a time. If the process dies between
two steps, the note remains and `restore_degraded` does the rest.
"""

import time
import zlib
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from quartermaster.model.agreements.degradations import Effect, Maintenance
from quartermaster.model.agreements.parts import Part
from quartermaster.model.pools import Pool
from quartermaster.model.time.instants import Span
from quartermaster.planner.ledger import Ledger
from quartermaster.planner.overload.alternatives import may_substitute
from quartermaster.planner.overload.victim_selection import fits_during, remainder
from quartermaster.services.capacity.degradation import Decision, carry_out, relieved
from quartermaster.services.capacity.overload_plan import (
    OverloadPlan,
    another_pool_for,
    counting_as,
    plan_overload,
)
from quartermaster.services.site import Site
from quartermaster.services.unit_of_work import UnitOfWork
from quartermaster.store.capacity.degradations import Overload
from quartermaster.store.capacity.entries import CALIBRATION, EntryRef, RankedEntry
from quartermaster.store.database import Repositories

# How often to re-plan once the clock alone can change what fits.
_TICK = timedelta(minutes=1)
# One transaction stores this many decisions. The gap after it is longer than a writer that waits
# for SQLite sleeps between two tries.
_STEP, _GAP_SECONDS = 4, 0.03
# After so many plans that other changes spoilt, the next one keeps the locks.
_PLANS = 20
# Two processes that resolve at once spoil each other's plans, so they take turns.
_TASK, _TURN_SECONDS = "overload", 30
# Room is taken before it is given, so that what is assured never grows past what fits.
_ORDER = ("released", "degraded", "moved", "eased", "restored")


def restore_degraded(site: Site, now: datetime) -> None:
    """Finish what a change of capacity left undone, and restore or move what now has room."""
    with site.reading() as records:
        unresolved = {overload.pool for overload in records.degradations.unresolved()}
        waiting = unresolved | records.degradations.tenants_by_pool().keys()
        pools = records.pools.all() if waiting else []
    for pool in (pool for pool in pools if pool.name in waiting):
        near = [pool, *(other for other in pools if may_substitute(other, pool))]
        names = [each.name for each in near]
        with site.reading() as records:
            causes = records.degradations.releases(names, now), near, records.settings.get()
            state = zlib.crc32(repr(causes).encode())
            is_stamped = records.degradations.all_stamped(pool.name, state, now)
        if is_stamped and pool.name not in unresolved:
            continue
        with site.leading(_TASK) as leads:
            if leads():
                resolve_in_steps(site, pool.name, now, state)


@contextmanager
def taking_turn(site: Site) -> Iterator[None]:
    """Wait a while for any other process that resolves overload, and keep the others waiting."""
    deadline = time.monotonic() + _TURN_SECONDS
    with site.leading(_TASK) as leads:
        while not leads() and time.monotonic() < deadline:
            time.sleep(_GAP_SECONDS)
        yield


def resolve_in_steps(
    site: Site, pool: str, now: datetime, state: int | None = None, *, relief: str = ""
) -> list[Effect]:
    """Resolve a pool's stored overloads, and re-plan what is degraded in it.

    It returns every effect. Only the periodic task may stop early, since its next pass goes on.
    It gives a `state`, in which the degradations that remain are stamped as right. `relief` says
    why the pool has more room.
    """
    effects: list[Effect] = []
    for _ in range(_PLANS):
        with site.question(now) as work:
            causes = work.records.degradations.unresolved(pool)
            if not (causes or work.records.degradations.in_pool(pool)):
                break
            read_for_overload(work, [pool])
            if pool not in work.ledgers:
                break
            plan = plan_overload(work, pool, causes)
            plan = replace(plan, decisions=relieved(plan.decisions, relief))
            steps = _Steps(
                site, work.pools[pool], work.versions[pool], list(work.ledgers), plan, now
            )
        is_done = steps.run(causes, state)
        effects += (each.effect for each in plan.decisions if each.claimant.id in steps.done)
        if is_done:
            break
    else:
        if state is None:
            effects += _resolve_under_locks(site, pool, steps.near, now, relief)
    return effects


def _resolve_under_locks(
    site: Site, pool: str, near: Collection[str], now: datetime, relief: str
) -> list[Effect]:
    """Search and store in one transaction, which nothing can spoil and for which bookings wait."""
    site.load_ledgers(near)
    with site.transaction(now) as work:
        work.records.clock.check()
        work.lock_tenants(work.records.ranked_entries.tenants_in([pool]))
        work.lock(near)
        if pool not in work.ledgers:
            return []
        note_overselling(work, [pool])
        causes = work.records.degradations.unresolved(pool)
        plan = plan_overload(work, pool, causes)
        carry_out(work, relieved(plan.decisions, relief), plan.lapsed)
        work.records.degradations.mark_resolved(causes)
        work.commit()
        return plan.effects


@dataclass
class _Steps:
    """Stores a plan in short transactions, for as long as no other change has spoilt it."""

    site: Site
    pool: Pool
    # The pool's changes up to this version have been checked.
    version: int
    # The pool and those that its parts may move to.
    near: list[str]
    plan: OverloadPlan
    now: datetime

    def __post_init__(self) -> None:
        # The ids of the entries whose decisions are stored, and those of the last step.
        self.done: set[int] = set()
        self._own: list[int] = []

    def run(self, causes: Sequence[Overload], state: int | None) -> bool:
        """Return whether the whole plan was stored."""
        name, steps = self.pool.name, list(self._steps())
        for nth, (decisions, lapsed) in enumerate(steps, start=1):
            movers = [each for each in decisions if each.effect.kind == "moved"]
            pools = self.near if movers else [name]
            self.site.load_ledgers(pools)
            with self.site.transaction(self.now) as work:
                work.records.clock.check()
                work.lock_tenants(each.claimant.tenant for each in decisions)
                work.lock(pools)
                work.lift_limit()
                if not (self._stands(work) and all(_may_move(work, each) for each in movers)):
                    return False
                carry_out(work, decisions, lapsed)
                if nth == len(steps):
                    work.records.degradations.mark_resolved(causes)
                    if state is not None:
                        until = _steady_until(
                            work.records, name, self.now, may_move=len(self.near) > 1
                        )
                        work.records.degradations.stamp(name, state, until)
                self.version, self._own = work.versions[name], [d.claimant.id for d in decisions]
                work.commit()
            self.done.update(self._own)
            if nth < len(steps):
                time.sleep(_GAP_SECONDS)
        return True

    def _steps(self) -> Iterator[tuple[list[Decision], list[tuple[str, str]]]]:
        decisions, lapsed = self.plan.decisions, self.plan.lapsed
        for kind in _ORDER:
            alike = [each for each in decisions if each.effect.kind == kind]
            # A move is admitted again under the lock, which takes as long as a booking.
            size = 1 if kind == "moved" else _STEP
            yield from ((alike[at : at + size], []) for at in range(0, len(alike), size))
        yield from (([], lapsed[at : at + _STEP]) for at in range(0, len(lapsed), _STEP))
        if not (decisions or lapsed):
            yield [], []

    def _stands(self, work: UnitOfWork) -> bool:
        return work.pools.get(self.pool.name) == self.pool and still_holds(
            work, self.pool.name, self.version, self.plan.spans, self.plan.entries, self._own
        )


def _may_move(work: UnitOfWork, decision: Decision) -> bool:
    return another_pool_for(work, decision.claimant) == decision.outcome


def still_holds(
    work: UnitOfWork,
    pool: str,
    version: int,
    spans: Sequence[Span],
    planned: Collection[int] = (),
    own: Iterable[int] = (),
) -> bool:
    """Whether a search on an earlier version of a locked pool is still right.

    It is if none of the `planned` entries has changed, other than by our `own` changes, and
    whatever has come since fits in the spans beside all the rest.
    """
    if (changed := work.records.entries.changed(pool, version, work.versions[pool])) is None:
        return False
    ledger, changes = work.ledgers[pool], list(changed)
    others = Counter(id for id, _ in changes) - Counter(own)
    if CALIBRATION in others or any(id in planned for id in others):
        return False
    for id, entry in dict(changes).items():
        if entry and id in others and id in ledger:
            with ledger.trial(), counting_as(ledger, entry.calibrated):
                ledger.remove(id)
                if not fits_during(ledger, entry.part, entry.tenant, spans):
                    return False
    return True


def _steady_until(records: Repositories, pool: str, now: datetime, *, may_move: bool) -> datetime:
    """Return when time alone could first help: at a cut's start, or that of a movable part."""
    if may_move:
        first = records.degradations.first_start(pool)
    else:
        degraded = records.degradations.in_pool(pool).values()
        first = min((cut.start for each in degraded for cut in each.cuts), default=None)
    return max(first or now, now + _TICK)


def read_for_overload(
    work: UnitOfWork, names: Collection[str], coming: Sequence[Pool] = ()
) -> None:
    """Have a question read these pools and their substitutes, and let their tenants' parts move."""
    pools = [*work.records.pools.all(), *coming]
    changing = [pool for pool in pools if pool.name in names]
    others = {p.name for p in pools if any(may_substitute(p, each) for each in changing)}
    work.lock_tenants(work.records.ranked_entries.tenants_in(names) if others else ())
    work.lock({*names, *others})
    note_overselling(work, names)


def note_overselling(work: UnitOfWork, pools: Iterable[str]) -> None:
    """Note how far calibration has oversold these pools. Call it before taking any room.

    Overload is then resolved back to that state, and no further.
    """
    for name in pools:
        if name in work.ledgers and work.records.calibrations.has_had_one(name):
            if unresolved := work.records.degradations.unresolved(name):
                # The room is taken already, and what it lacks is not the calibration's doing.
                work.shares_before[name] = min(each.share for each in unresolved)
                continue
            ledger = work.ledgers[name]
            work.lift_limit()
            with assured_in(work.records, ledger):
                work.shares_before[name] = ledger.share_that_fits(work.now)


def resolve_overload(
    work: UnitOfWork, overload: Overload, displaced: Iterable[RankedEntry] | None = None
) -> None:
    """Resolve an overload within the transaction that causes it."""
    work.records.clock.check()
    unresolved = work.records.degradations.unresolved(overload.pool)
    causes = [overload, *(replace(each, cause=overload.cause) for each in unresolved)]
    plan = plan_overload(work, overload.pool, causes, displaced)
    carry_out(work, plan.decisions, plan.lapsed)


def preview_overload(
    work: UnitOfWork,
    pool: str,
    causes: Sequence[Overload],
    windows: Sequence[Maintenance] | None = None,
) -> list[Effect]:
    """Return what resolving would do. Parts that would move do so in the question's ledgers."""
    causes = [*work.records.degradations.unresolved(pool), *causes]
    plan = plan_overload(work, pool, causes, None, windows)
    for decision in plan.decisions:
        if decision.effect.kind == "moved" and isinstance(moved := decision.outcome, Part):
            work.ledgers[pool].remove(decision.claimant.id)
            work.ledgers[moved.placed_in].add_tentative(moved, decision.claimant.tenant)
    return plan.effects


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
                with counting_as(ledger, entry.calibrated):
                    for piece in remainder(entry.part, found.cuts, ledger.pool.units):
                        ledger.add_tentative(piece, entry.tenant)
        yield
