"""Comparing a sub-agreement with its peer's copy, and updating the broker's agreement."""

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
from quartermaster.services.agreements.lifetime import observe
from quartermaster.services.notifications.subscriptions import notify
from quartermaster.services.unit_of_work import UnitOfWork
from quartermaster.store.broker.sub_agreements import Step, SubAgreement

# How often peers are polled, and a sub-agreement that is in doubt is read.
CHECK_EVERY = timedelta(seconds=15)
# How often any other is read, for what a list of agreements omits, such as its amounts.
READ_EVERY = timedelta(minutes=10)


@dataclass(frozen=True)
class PeerFailure:
    sub: SubAgreement
    # Follows the name of the site.
    what: str
    # As the site tells them. With none, nothing of the sub-agreement can be counted on.
    degradations: tuple[Degradation, ...] = ()

    def __str__(self) -> str:
        return f'The site "{self.sub.peer}" {self.what}.'


def next_read(sub: SubAgreement, agreement: Agreement, now: datetime) -> datetime:
    """Return when to read it next. Polling shows neither a change nor a degradation's end."""
    in_doubt = sub.change is not None or is_degraded(sub, agreement)
    return now + (CHECK_EVERY if in_doubt else READ_EVERY)


def is_degraded(sub: SubAgreement, agreement: Agreement) -> bool:
    return any(each.part in sub.names for each in agreement.degradations)


def lost(sub: SubAgreement, now: datetime, what: str) -> tuple[SubAgreement, PeerFailure | None]:
    last = earliest(end_of(sub.parts), sub.until)
    if last and now < last <= now + SKEW and sub.step is Step.BOOKED:
        # By the site's clock it may simply be over.
        return replace(sub, due_at=last), None
    sub = replace(sub, step=Step.LOST, problem=f"It {what}.", silent_since=None, due_at=now)
    return sub, PeerFailure(sub, what)


def apply_peer_state(
    context: BrokerContext,
    work: UnitOfWork,
    agreement: Agreement,
    sub: SubAgreement,
    found: Agreement,
) -> tuple[SubAgreement, PeerFailure | None]:
    now, matcher = work.now, Matcher(context.present)
    if not found.state.holds_capacity:
        return lost(sub, now, f"has {found.state.lower()} it")
    if (change := sub.change) and found.version > sub.version:
        held = change.tender.proposal
        if matcher.match(Option(held.offer.parts), found.parts):
            agreement = amended(work, agreement, sub.names, change)
            sub = replace(
                sub, parts=held.offer.parts, price=held.price, sites=held.sites, change=None
            )
    expiry = sub.change.tender.proposal.expires_at if sub.change else None
    if expiry and expiry + SKEW < now:
        # The site's hold has run out, so it can no longer make the change.
        sub = replace(sub, change=None)
    # A site may move a part to another of its pools, and a broker to another site.
    anywhere = tuple(replace(part, pool=None, optional=()) for part in sub.parts)
    pools = {part.name: part.placed_in for part in found.parts if part.pool}
    is_shadowed = any(pool.name in pools.values() for pool in work.records.pools.all())
    if is_shadowed or not matcher.match(Option(anywhere), found.parts):
        return lost(sub, now, "has changed its terms")
    parts = tuple(replace(part, pool=pools[part.name]) for part in sub.parts)
    sites = sites_via(sub.peer, parts, found.sites)
    if (parts, sites) != (sub.parts, sub.sites):
        agreement = moved(work, agreement, pools, sites, agreement.price)
    pending = found.state is State.PENDING
    sub = replace(sub, parts=parts, sites=sites, version=found.version, pending=pending)
    until = agreement.termination_time
    # A site lets a change carry a full life along, which may take it past a short one here.
    outlives = (
        change is not None and earliest(found.termination_time, until) != found.termination_time
    )
    if outlives or falls_short(found.termination_time, sub, until) or not sub.confirmed:
        sub = replace(sub, step=Step.COMMITTING, due_at=now)
    _observe_if_approved(work, agreement, sub)
    if cuts := tuple(d for d in found.degradations if d.cuts and d.part in sub.names):
        return sub, PeerFailure(sub, "has less room than it had", cuts)
    set_degradations(work, agreement, sub.names, ())
    return sub, None


def _observe_if_approved(work: UnitOfWork, agreement: Agreement, sub: SubAgreement) -> None:
    if agreement.state is not State.PENDING:
        return
    stored = work.records.sub_agreements.of(agreement.key)
    if not any((sub if each.id == sub.id else each).pending for each in stored):
        work.lock({entry.pool for entry in work.records.entries.owned_by(agreement.key)})
        observed = observe(work, agreement)
        send_decision(work, observed, work.records.agreements.acceptance(agreement.key))
        work.audit("site", "agreement.approve", agreement.key)


def degradations_of(failure: PeerFailure, agreement: Agreement, now: datetime) -> list[Degradation]:
    told = {each.part: each.cuts for each in failure.degradations}
    before = {each.part: each for each in agreement.degradations if each.cause == str(failure)}
    found = []
    for part in (part for part in agreement.parts if part.name in failure.sub.names):
        earlier = before.get(part.name)
        since = earlier.since if earlier else now
        whole = () if told else (Cut(max(part.start, since), part.end, 0),)
        if (cuts := told.get(part.name, whole)) and (part.end is None or now < part.end):
            cause, pool = str(failure), part.placed_in
            found.append(
                Degradation(part=part.name, pool=pool, since=since, cause=cause, cuts=cuts)
            )
    return found


def set_degradations(
    work: UnitOfWork, agreement: Agreement, names: set[str], new: Sequence[Degradation]
) -> None:
    """Store these as the degradations of the named parts, and notify of each difference."""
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
