"""What a look at a leg shows, and how the broker's agreement follows it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from quartermaster.broker.context import BrokerContext
from quartermaster.broker.coreservation.steps import falls_short
from quartermaster.broker.coreservation.versions import amended, moved
from quartermaster.broker.selection.matching import SKEW, Matcher, sites_via
from quartermaster.model.agreements.agreement import Agreement, State, earliest, end_of
from quartermaster.model.agreements.choices import Option
from quartermaster.model.agreements.degradations import Cut, Degradation
from quartermaster.model.notifications import Event
from quartermaster.services.agreements.conclusion import send_decision
from quartermaster.services.notifications.subscriptions import notify
from quartermaster.services.unit_of_work import UnitOfWork
from quartermaster.store.broker.sub_agreements import Step, SubAgreement

# The roll call, and the reading of a leg that is in doubt.
CHECK_EVERY = timedelta(seconds=15)
# Any other leg, for what a list of agreements does not show, such as its amounts.
READ_EVERY = timedelta(minutes=10)


@dataclass(frozen=True)
class Trouble:
    leg: SubAgreement
    # Follows the name of the site.
    what: str
    # As the site tells them. With none, nothing of the leg can be counted on.
    degradations: tuple[Degradation, ...] = ()

    def __str__(self) -> str:
        return f'The site "{self.leg.peer}" {self.what}.'


def next_read(leg: SubAgreement, agreement: Agreement, now: datetime) -> datetime:
    """The roll call would show neither a change nor the end of a degradation."""
    in_doubt = leg.change is not None or is_degraded(leg, agreement)
    return now + (CHECK_EVERY if in_doubt else READ_EVERY)


def is_degraded(leg: SubAgreement, agreement: Agreement) -> bool:
    return any(each.part in leg.names for each in agreement.degradations)


def lost(leg: SubAgreement, now: datetime, what: str) -> tuple[SubAgreement, Trouble | None]:
    last = earliest(end_of(leg.parts), leg.until)
    if last and now < last <= now + SKEW and leg.step is Step.BOOKED:
        # By the site's clock it may simply be over.
        return replace(leg, due_at=last), None
    leg = replace(leg, step=Step.LOST, problem=f"It {what}.", silent_since=None, due_at=now)
    return leg, Trouble(leg, what)


def looked_at(
    errand: BrokerContext,
    work: UnitOfWork,
    agreement: Agreement,
    leg: SubAgreement,
    found: Agreement,
) -> tuple[SubAgreement, Trouble | None]:
    now, matcher = work.now, Matcher(errand.present)
    if not found.state.holds_capacity:
        return lost(leg, now, f"has {found.state.lower()} it")
    if (change := leg.change) and found.version > leg.version:
        tender = change.tender.proposal
        if matcher.match(Option(tender.offer.parts), found.parts):
            agreement = amended(work, agreement, leg.names, change)
            leg = replace(
                leg, parts=tender.offer.parts, price=tender.price, sites=tender.sites, change=None
            )
    expiry = leg.change.tender.proposal.expires_at if leg.change else None
    if expiry and expiry + SKEW < now:
        # The site's hold has run out, so it can no longer make the change.
        leg = replace(leg, change=None)
    # A site may move a part to another of its pools, and a broker to another site.
    anywhere = tuple(replace(part, pool=None, optional=()) for part in leg.parts)
    pools = {part.name: part.placed_in for part in found.parts if part.pool}
    is_shadowed = any(pool.name in pools.values() for pool in work.records.pools.all())
    if is_shadowed or not matcher.match(Option(anywhere), found.parts):
        return lost(leg, now, "has changed its terms")
    parts = tuple(replace(part, pool=pools[part.name]) for part in leg.parts)
    sites = sites_via(leg.peer, parts, found.sites)
    if (parts, sites) != (leg.parts, leg.sites):
        agreement = moved(work, agreement, pools, sites, agreement.price)
    pending = found.state is State.PENDING
    leg = replace(leg, parts=parts, sites=sites, version=found.version, pending=pending)
    until = agreement.termination_time
    # A site lets a change carry a full life along, which may take it past a short one here.
    outlives = (
        change is not None and earliest(found.termination_time, until) != found.termination_time
    )
    if outlives or falls_short(found.termination_time, leg, until) or not leg.confirmed:
        leg = replace(leg, step=Step.COMMITTING, due_at=now)
    _observe_if_approved(work, agreement, leg)
    if cuts := tuple(d for d in found.degradations if d.cuts and d.part in leg.names):
        return leg, Trouble(leg, "has less room than it had", cuts)
    show(work, agreement, leg.names, ())
    return leg, None


def _observe_if_approved(work: UnitOfWork, agreement: Agreement, leg: SubAgreement) -> None:
    if agreement.state is not State.PENDING:
        return
    legs = (
        leg if each.id == leg.id else each for each in work.records.sub_agreements.of(agreement.key)
    )
    if not any(each.pending for each in legs):
        observed = replace(agreement, state=State.OBSERVED)
        work.records.agreements.set_state(agreement.key, observed.state)
        places = work.records.entries.owned_by(agreement.key)
        work.lock({place.pool for place in places})
        for place in places:
            work.touch(place)
        notify(work.records, observed, Event.STATE_CHANGED, observed.state, work.now)
        send_decision(work, observed, work.records.agreements.acceptance(agreement.key))
        work.audit("site", "agreement.approve", agreement.key)


def degradations_of(trouble: Trouble, agreement: Agreement, now: datetime) -> list[Degradation]:
    told = {each.part: each.cuts for each in trouble.degradations}
    before = {each.part: each for each in agreement.degradations if each.cause == str(trouble)}
    found = []
    for part in (part for part in agreement.parts if part.name in trouble.leg.names):
        earlier = before.get(part.name)
        since = earlier.since if earlier else now
        whole = () if told else (Cut(max(part.start, since), part.end, 0),)
        if (cuts := told.get(part.name, whole)) and (part.end is None or now < part.end):
            cause, pool = str(trouble), part.placed_in
            found.append(
                Degradation(part=part.name, pool=pool, since=since, cause=cause, cuts=cuts)
            )
    return found


def show(
    work: UnitOfWork, agreement: Agreement, names: set[str], new: Sequence[Degradation]
) -> None:
    """Make these the degradations of the named parts, and tell of each difference."""
    before, after = ({d.part: d for d in side} for side in (agreement.degradations, new))
    for name in sorted(name for name in names if before.get(name) != after.get(name)):
        degradation = after.get(name)
        work.records.degradations.put(agreement.key, name, degradation, work.now)
        if degradation:
            event = Event.DEGRADED
            detail = f'{degradation.cause} No other site can take part "{name}" for now.'
        else:
            event, detail = Event.RESTORED, f'Part "{name}" has its whole assurance again.'
        work.audit("site", f"agreement.{event.lower()}", agreement.key, detail)
        notify(work.records, agreement, event, detail, work.now)
