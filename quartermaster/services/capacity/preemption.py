"""A booking of higher priority takes the place of what was sold as preemptible."""

from collections.abc import Sequence

from quartermaster.model.agreements.agreement import Offer
from quartermaster.model.agreements.shortfalls import NoCapacity
from quartermaster.model.sharing import PolicyRefused
from quartermaster.planner.overload.victim_selection import has_demand
from quartermaster.planner.placement.arrangement import arrange
from quartermaster.planner.placement.context import PlanningContext
from quartermaster.services.capacity.overload import resolve_overload
from quartermaster.services.unit_of_work import UnitOfWork
from quartermaster.store.capacity.entries import EntryRef, RankedEntry


def arrange_or_preempt(
    work: UnitOfWork, desk: PlanningContext, offer: Offer
) -> tuple[Offer, list[RankedEntry]]:
    """The terms, and what they may displace: nothing, if they fit as things are."""
    try:
        return arrange(desk, offer), []
    except (NoCapacity, PolicyRefused):
        if not (lower := _lower(work, desk.tenant)):
            raise
    places = (EntryRef(c.entry.id, c.entry.part.placed_in, c.entry.owner) for c in lower)
    with work.setting_aside(places):
        terms = arrange(desk, offer)
    return terms, [
        claim
        for claim in lower
        if any(
            part.pool == claim.entry.part.pool
            and has_demand(claim.entry.part, part.start, part.end)
            for part in terms.parts
        )
    ]


def displace(work: UnitOfWork, claims: Sequence[RankedEntry]) -> None:
    """Once the booking that displaces them is in the ledgers."""
    for pool in sorted({claim.entry.part.placed_in for claim in claims}):
        here = [claim for claim in claims if claim.entry.part.pool == pool]
        resolve_overload(work, pool, "A booking of higher priority took its place.", here)


def _lower(work: UnitOfWork, tenant: str) -> list[RankedEntry]:
    priorities = work.records.settings.get().priorities
    own = priorities.get(tenant, 0)
    if own <= min([0, *priorities.values()]):
        return []
    tenants = [a.name for a in work.records.accounts.all() if priorities.get(a.name, 0) < own]
    return [c for pool in work.ledgers for c in work.records.claims.preemptible(pool, tenants)]
