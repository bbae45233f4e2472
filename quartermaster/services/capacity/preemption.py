"""Preemption: a booking of higher priority displaces agreements that were sold as preemptible."""

from collections.abc import Sequence

from quartermaster.model.agreements.agreement import Offer
from quartermaster.model.agreements.parts import Part
from quartermaster.model.agreements.shortfalls import NoCapacity
from quartermaster.model.sharing import PolicyRefused
from quartermaster.model.time.instants import NEVER, to_end, to_instant
from quartermaster.planner.overload.victim_selection import has_demand
from quartermaster.planner.placement.arrangement import arrange
from quartermaster.planner.placement.context import PlanningContext
from quartermaster.services.capacity.overload import note_overselling, resolve_overload
from quartermaster.services.unit_of_work import UnitOfWork
from quartermaster.store.capacity.degradations import Overload
from quartermaster.store.capacity.entries import EntryRef, RankedEntry


def arrange_or_preempt(
    work: UnitOfWork, context: PlanningContext, offer: Offer
) -> tuple[Offer, list[RankedEntry]]:
    """Return the arranged terms, and the entries that they may displace (none if they fit)."""
    try:
        return arrange(context, offer), []
    except (NoCapacity, PolicyRefused):
        if not (lower := _preemptible_by(work, context.tenant)):
            raise
    places = (EntryRef(c.entry.id, c.entry.part.placed_in, c.entry.owner) for c in lower)
    with work.setting_aside(places):
        terms = arrange(context, offer)

    def is_in_the_way(booked: Part) -> bool:
        here = (part for part in terms.parts if part.pool == booked.pool)
        return any(has_demand(booked, part.start, part.end) for part in here)

    displaced = [claim for claim in lower if is_in_the_way(claim.entry.part)]
    note_overselling(work, {claim.entry.part.placed_in for claim in displaced})
    return terms, displaced


def displace(work: UnitOfWork, claims: Sequence[RankedEntry], booked: Sequence[Part]) -> None:
    """Move or degrade preempted entries, once the booking that displaces them is in the ledgers."""
    for pool in sorted({claim.entry.part.placed_in for claim in claims}):
        here = [claim for claim in claims if claim.entry.part.pool == pool]
        parts = [part for part in booked if part.pool == pool]
        start = min((part.start for part in parts), default=work.now)
        end = to_end(max((to_instant(part.end) for part in parts), default=NEVER))
        cause = "A booking of higher priority took its place."
        resolve_overload(work, Overload(pool, cause, start, end), here)


def _preemptible_by(work: UnitOfWork, tenant: str) -> list[RankedEntry]:
    priorities = work.records.settings.get().priorities
    own = priorities.get(tenant, 0)
    if own <= min([0, *priorities.values()]):
        return []
    tenants = [a.name for a in work.records.accounts.all() if priorities.get(a.name, 0) < own]
    return [
        c for pool in work.ledgers for c in work.records.ranked_entries.preemptible(pool, tenants)
    ]
