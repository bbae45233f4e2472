"""Deciding who keeps what in a pool that has promised more than it now has. Nothing is written.

A degraded part stays whole in the ledger. So nothing new is sold where it lacks, and it fits
again when the capacity returns. Nobody gives way for what a calibration says is missing.
"""

from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass, replace

from quartermaster.model.agreements.agreement import State
from quartermaster.model.agreements.degradations import Cut, Degradation, Effect, Maintenance
from quartermaster.model.agreements.parts import Part
from quartermaster.model.time.instants import Span, joined, to_instant
from quartermaster.planner.ledger import Ledger
from quartermaster.planner.overload.alternatives import (
    alternatives,
    may_substitute,
    moved_elsewhere,
)
from quartermaster.planner.overload.victim_selection import (
    Claimant,
    OverloadedPool,
    overloaded_in,
    remainder,
)
from quartermaster.planner.timeline.demands import Rival
from quartermaster.services.agreements.admission import Admission
from quartermaster.services.agreements.queries import is_key
from quartermaster.services.capacity.degradation import (
    Decision,
    Outcome,
    agreement_of,
    decide,
    leaves_all_the_room,
    still_to_come,
)
from quartermaster.services.unit_of_work import UnitOfWork
from quartermaster.store.capacity.degradations import Overload, Standing
from quartermaster.store.capacity.entries import Entry, RankedEntry


@dataclass(frozen=True)
class OverloadPlan:
    # Highest rank first.
    decisions: list[Decision]
    # The agreements and parts whose degradation outlives their entry.
    lapsed: list[tuple[str, str]]
    # The ids of the entries that were planned again.
    entries: set[int]
    # Outside these spans all entries fit whole.
    spans: list[Span]

    @property
    def effects(self) -> list[Effect]:
        return [decision.effect for decision in self.decisions]


def plan_overload(
    work: UnitOfWork,
    pool: str,
    causes: Sequence[Overload] = (),
    displaced: Iterable[RankedEntry] | None = None,
    windows: Sequence[Maintenance] | None = None,
) -> OverloadPlan:
    """Re-plan the degraded parts. With a cause, others give way too: `displaced`, or anyone.

    Only the agreements of the work's tenants move, and only to its pools. A preview gives the
    `windows` that there would be, in place of the stored ones.
    """
    work.lift_limit()
    if windows is None:
        windows = work.records.maintenance.current(work.now)
    return _Search(work, pool, causes, windows).run(displaced)


def losses_among(effects: Sequence[Effect]) -> list[Effect]:
    """Return the effects of a cause: none if it takes nothing, whatever else was due."""
    return [] if all(each.kind in ("eased", "restored") for each in effects) else list(effects)


def counting_as(ledger: Ledger, calibrated: bool) -> AbstractContextManager[None]:
    """Count an entry's pieces as the entry itself counts."""
    return ledger.standing_in(lambda _part, _tenant: calibrated)


def another_pool_for(work: UnitOfWork, claimant: Claimant) -> Part | None:
    """Return the part in one of the work's other pools, if it may move there."""
    agreement = agreement_of(work, claimant)
    if agreement.state is not State.OBSERVED:
        return None
    context = Admission(work, claimant.tenant, agreement.key).planning_context()
    return moved_elsewhere(context, agreement, claimant.part)


class _Search:
    def __init__(
        self,
        work: UnitOfWork,
        pool: str,
        causes: Sequence[Overload],
        windows: Sequence[Maintenance],
    ) -> None:
        self._work, self._pool = work, pool
        self._cause = " ".join(dict.fromkeys(each.cause for each in causes))
        self._ledger, self._records = work.ledgers[pool], work.records
        self._before = work.records.degradations.in_pool(pool)
        self._priorities = work.records.settings.get().priorities
        self._may_move = any(may_substitute(p, self._ledger.pool) for p in work.pools.values())
        # Until a cause, or a part that gains, takes room, each part still has what was left to it.
        self._is_disturbed = bool(causes)
        # By entry, the ids under which the remainder of a degraded part stands in the ledger.
        self._tentative: dict[int, list[int]] = {}
        self._windows = [
            (to_instant(window.start), to_instant(window.end))
            for window in windows
            if window.pool == pool
        ]
        # From the ledger, since a preview may have dropped the calibration.
        self._calibrated = set(self._ledger.calibrated)
        self._share = work.shares_before.get(pool, 1)
        cuts = [cut for degradation in self._before.values() for cut in degradation.cuts]
        taken: list[Cut | Overload] = [*cuts, *causes]
        self._spans = joined((to_instant(max(t.start, work.now)), to_instant(t.end)) for t in taken)

    def run(self, displaced: Iterable[RankedEntry] | None) -> OverloadPlan:
        if not (self._cause or self._before):
            return OverloadPlan([], [], set(), [])
        with ExitStack() as stack:
            for ledger in self._work.ledgers.values():
                stack.enter_context(ledger.trial())
            outcomes = []
            with (
                self._ledger.counting(self._share),
                overloaded_in(self._ledger, self._spans) as pool,
            ):
                for claimant in (queue := self._take_out(pool, displaced)):
                    with counting_as(self._ledger, claimant.calibrated):
                        outcomes.append((claimant, self._put_back(pool, claimant)))
            outcomes = [(c, self._with_alternatives(c, outcome)) for c, outcome in outcomes]
        found = (decide(self._work, c, self._earlier(c), new, self._cause) for c, new in outcomes)
        lapsed = sorted(self._before.keys() - {(c.owner, c.part.name) for c in queue})
        return OverloadPlan(list(filter(None, found)), lapsed, {c.id for c in queue}, self._spans)

    def _take_out(
        self, pool: OverloadedPool, displaced: Iterable[RankedEntry] | None
    ) -> list[Claimant]:
        """Remove the entries to re-plan from the ledger, and return them, highest rank first."""
        claims, out = self._records.ranked_entries, self._claimants(displaced or ())
        degraded = self._claimants(claims.of_degraded(self._pool) if self._before else ())
        if self._cause and displaced is None and pool.may_lack_room:
            live = (each for each in claims.standings(self._pool) if each.id in self._ledger)
            ranks = {each.id: self._rank(each) for each in live}

            def read(ids: Sequence[int]) -> list[Claimant]:
                return [self._claimant(e, ranks[e.id]) for e in self._records.entries.with_ids(ids)]

            out = pool.make_room(sorted(ranks, key=ranks.__getitem__), read, self._work.now)
        out += (c for c in degraded if self._earlier(c))
        for claimant in out:
            self._ledger.remove(claimant.id)
        return sorted({c.id: c for c in out}.values(), key=lambda c: c.rank, reverse=True)

    def _claimants(self, claims: Iterable[RankedEntry]) -> list[Claimant]:
        # A question still reads the entries that have expired.
        found = []
        for claim in (claim for claim in claims if claim.entry.id in self._ledger):
            entry = claim.entry
            ranking = claim.created_at, claim.preemptible, claim.pending
            rank = self._rank(Standing(entry.id, entry.tenant, *ranking))
            found.append(self._claimant(entry, rank))
        return found

    def _claimant(self, entry: Entry, rank: tuple[float, ...]) -> Claimant:
        rival = Rival(entry.slot, entry.owner) if entry.slot else None
        calibrated = entry.id in self._calibrated
        return Claimant(entry.id, entry.owner, entry.tenant, entry.part, rival, rank, calibrated)

    def _rank(self, standing: Standing) -> tuple[float, ...]:
        return (
            standing.created_at is not None,
            not standing.preemptible,
            self._priorities.get(standing.tenant, 0),
            not standing.pending,
            -to_instant(standing.created_at),
            standing.id,
        )

    def _earlier(self, claimant: Claimant) -> Degradation | None:
        return self._before.get((claimant.owner, claimant.part.name))

    def _put_back(self, pool: OverloadedPool, claimant: Claimant) -> Outcome:
        work, ledger, part, tenant = self._work, self._ledger, claimant.part, claimant.tenant
        before = self._earlier(claimant)
        known = still_to_come(before.cuts, work.now) if before else ()
        slot = self._records.entries.in_slot(claimant.rival.slot) if claimant.rival else []
        # Only one owner in a slot will be used, so the others are not in this one's way.
        others = [place for place in slot if place.owner != claimant.owner]
        with work.setting_aside(place for place in others if place.pool == self._pool):
            cuts = self._cuts(pool, claimant, known)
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

    def _cuts(
        self, pool: OverloadedPool, claimant: Claimant, known: tuple[Cut, ...]
    ) -> tuple[Cut, ...] | None:
        """Return the part's cuts: empty if it fits, and None for a hold that does not."""
        ledger, part, tenant, now = self._ledger, claimant.part, claimant.tenant, self._work.now
        pieces = remainder(part, known, ledger.pool.units) if known and self._is_disturbed else ()
        is_intact = all(pool.fits(piece, tenant, now) for piece in pieces)
        if known and is_intact and all(leaves_all_the_room(c, pool, part, tenant) for c in known):
            return known
        if pool.fits(part, tenant, now):
            return ()
        if not is_key(claimant.owner):
            return None
        # Cuts that a new cause does not touch stay where they are.
        start_from = known if is_intact or not self._cause else ()
        return pool.cuts_for(part, tenant, now, self._windows, start_from)

    def _moved(self, claimant: Claimant) -> Part | None:
        if not self._may_move or claimant.tenant not in self._work.tenants:
            return None
        return another_pool_for(self._work, claimant)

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
            # An alternative is booked as declared, in the pool as it is.
            rest_fits = self._share == 1 and not claimant.calibrated
            found = alternatives(context, part, outcome.cuts, rest_fits=rest_fits)
        return replace(outcome, alternatives=found)
