"""What a degraded part is offered in place of what it had.

Where the site may move a part without asking its tenant.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from quartermaster.model.agreements.agreement import Agreement, Offer
from quartermaster.model.agreements.degradations import Alternative, Cut
from quartermaster.model.agreements.negotiations import ChangeKind
from quartermaster.model.agreements.parts import Part, Recurrence, Term
from quartermaster.model.agreements.requirements import ZONE
from quartermaster.model.errors import InvalidOffer
from quartermaster.model.pools import Pool
from quartermaster.model.time.occurrences import occurrences
from quartermaster.model.time.text import describe_span
from quartermaster.planner.overload.victim_selection import outside
from quartermaster.planner.placement.context import PlanningContext
from quartermaster.planner.placement.counter_offers import counter_offers
from quartermaster.planner.placement.matching import stand_ins, within_constraints

# These would give up a whole series for the sake of a few of its occurrences.
_DRASTIC = (ChangeKind.LATER_START, ChangeKind.SMALLER)


def alternatives(desk: PlanningContext, part: Part, cuts: Sequence[Cut]) -> tuple[Alternative, ...]:
    """Best first. The part is not in the desk's ledgers."""
    found = []
    is_series = part.recurrence is not Recurrence.NONE or part.end is None
    if is_series and Term.INTERVALS not in part.fixed and all(cut.end for cut in cuts):
        rest = outside(part, cuts)
        if rest and rest.end == part.end and not desk.shortfall(rest):
            spans = "; ".join(describe_span(cut.start, cut.end) for cut in cuts)
            found.append(Alternative(rest, f"As it is, but with nothing {spans}."))
    needless = _DRASTIC if found else ()
    with suppress(InvalidOffer):
        for offer, (change, *_) in counter_offers(desk, Offer((part,)), ()):
            if change.kind not in needless:
                found.append(Alternative(offer.parts[0], change.description))
    return tuple(found)


def may_stand_in(pool: Pool, home: Pool) -> bool:
    """For some part, at least."""
    return pool.name != home.name and pool.kind == home.kind and pool.units == home.units


def moved_elsewhere(desk: PlanningContext, agreement: Agreement, part: Part) -> Part | None:
    """None if its terms forbid it, if it is in use now, or if no pool that matches has room."""
    upcoming = next(occurrences(part, desk.now), None)
    if Term.RESOURCE in part.fixed or upcoming is None or upcoming.start <= desk.now:
        return None
    home = desk.ledgers[part.placed_in].pool
    pools = [ledger.pool for ledger in desk.ledgers.values() if may_stand_in(ledger.pool, home)]
    for pool in stand_ins(part, home, pools):
        moved = replace(part, pool=pool.name)
        together = [moved if each.name == part.name else each for each in agreement.parts]
        fits = _is_as_good(pool, home, agreement, moved) and not desk.shortfall(moved)
        if fits and not desk.refusal(together):
            return moved
    return None


def _is_as_good(pool: Pool, home: Pool, agreement: Agreement, part: Part) -> bool:
    # A tenant that named a pool may count on anything that the pool has.
    counted_on = {} if part.kind or part.requires else home.attributes
    if any(pool.attributes.get(key) != value for key, value in counted_on.items() if key != ZONE):
        return False
    is_ruled = any(part.name in rule.parts for rule in agreement.zone_rules)
    if is_ruled and pool.attributes.get(ZONE) != home.attributes.get(ZONE):
        return False
    try:
        within_constraints(part, pool, None)
    except InvalidOffer:
        return False
    return True
