"""Subscriptions, and telling subscribers what happened."""

import secrets
import uuid
from dataclasses import replace
from datetime import datetime, timedelta

from quartermaster.model.accounts import Account
from quartermaster.model.agreements.agreement import Agreement, State
from quartermaster.model.agreements.choices import guarantees_in
from quartermaster.model.errors import NotAllowed, ResourceUnknown
from quartermaster.model.notifications import (
    AddressedNotice,
    Endpoint,
    Event,
    FirstLifetimeRefused,
    LifetimeRefused,
    Notice,
    Subscription,
    SubscriptionRefused,
)
from quartermaster.model.time.text import format_time
from quartermaster.services.accounts.callers import note_subscriber
from quartermaster.services.agreements.queries import is_key, own_agreement
from quartermaster.services.notifications.personal import tell_of_event
from quartermaster.services.repeats import record_reply
from quartermaster.services.short_transactions import in_turns
from quartermaster.services.site import Site
from quartermaster.store.database import Repositories
from quartermaster.store.notifications.subscriptions import Termination
from quartermaster.store.usage.series import chunks

# The most that one tenant may have at once.
SUBSCRIPTIONS = 100
LONGEST_LIFE = timedelta(days=366)
# How long before a termination time its warning comes.
_STALE_AT_ONCE = 50
WARNING = timedelta(hours=1)
# The limit on an address with its reference parameters, which every notice repeats.
_ENDPOINT_LENGTH = 8192


def notify(
    records: Repositories, agreement: Agreement, event: Event, detail: str, now: datetime
) -> None:
    """Queue an event for subscribers. Call it in the change's transaction, with the new state."""
    if event in (Event.STATE_CHANGED, Event.TERMS_CHANGED):
        _update_verdicts(records, agreement, now)
    for subscription in records.subscriptions.to_agreement(agreement.tenant, agreement.key, now):
        _enqueue(records, subscription, agreement, event, detail, now)
    tell_of_event(records, agreement, event, detail, now)


def _update_verdicts(records: Repositories, agreement: Agreement, now: datetime) -> None:
    terms = guarantees_in(agreement.foreign)
    # An earlier version may have had guarantees that this one lacks.
    if terms or agreement.version > 1:
        if agreement.state is State.OBSERVED:
            records.verdicts.open(agreement.key, terms, now)
        elif not agreement.state.holds_capacity:
            records.verdicts.stop(agreement.key, now)


def _enqueue(
    records: Repositories,
    subscription: Subscription,
    agreement: Agreement,
    event: Event,
    detail: str,
    now: datetime,
) -> None:
    if event in subscription.events:
        notice = Notice(
            id=uuid.uuid4().urn,
            subscription=subscription.key,
            event=event,
            at=now,
            agreement_key=agreement.key,
            agreement_id=agreement.agreement_id,
            state=agreement.state,
            detail=str(detail),
        )
        records.outbox.add(AddressedNotice(subscription.to, notice), now)


def subscribe(
    site: Site,
    caller: Account,
    agreement_key: str | None,
    to: Endpoint,
    events: frozenset[Event],
    until: datetime | timedelta | None,
    now: datetime,
) -> Subscription:
    """Subscribe to one of the caller's agreements, or to all of them if no key is given.

    No `events` means every event, and no `until` means the longest lifetime.
    """
    subscription = Subscription(
        key=secrets.token_hex(16),
        tenant=caller.name,
        agreement=agreement_key,
        to=to,
        events=events or frozenset(Event),
        until=_granted_until(until, now, FirstLifetimeRefused),
    )
    with site.transaction(now, caller.name) as work:
        if agreement_key is not None:
            _check_agreement(own_agreement(work.records, caller, agreement_key, now), caller)
        _check_endpoint(work.records, to)
        if work.records.subscriptions.count(caller.name, now) >= SUBSCRIPTIONS:
            raise SubscriptionRefused(
                f"You have {SUBSCRIPTIONS} subscriptions, which is the limit. Unsubscribe from "
                "one; a single subscription at the factory covers all your agreements."
            )
        work.records.subscriptions.add(subscription, now)
        note_subscriber(work.records, caller, subscription.key)
        work.audit(caller, "subscription.create", subscription.key, agreement_key)
        record_reply(work.records, subscription)
        work.commit()
    return subscription


def renew_subscription(
    site: Site, caller: Account, key: str, until: datetime | timedelta | None, now: datetime
) -> Subscription:
    with site.transaction(now, caller.name) as work:
        subscription = _own_subscription(work.records, caller, key, now)
        renewed = replace(subscription, until=_granted_until(until, now, LifetimeRefused))
        work.records.subscriptions.set_until(key, renewed.until)
        work.audit(caller, "subscription.renew", key, f"until {format_time(renewed.until)}")
        record_reply(work.records, renewed)
        work.commit()
    return renewed


def unsubscribe(site: Site, caller: Account, key: str, now: datetime) -> None:
    """End a subscription, and drop its unsent notices."""
    with site.transaction(now, caller.name) as work:
        _own_subscription(work.records, caller, key, now)
        work.records.subscriptions.cancel(key, now)
        work.records.outbox.remove_all_for(key)
        work.audit(caller, "subscription.destroy", key)
        record_reply(work.records)
        work.commit()


def _granted_until(
    asked: datetime | timedelta | None, now: datetime, refusal: type[LifetimeRefused]
) -> datetime:
    life = LONGEST_LIFE if asked is None else asked - now if isinstance(asked, datetime) else asked
    if not timedelta(0) < life <= LONGEST_LIFE:
        raise refusal(
            f"A subscription must end after {format_time(now)}, which is the time here, and within "
            f"{LONGEST_LIFE.days} days. Give such a time, and renew it later.",
            now + LONGEST_LIFE,
        )
    return now + life


def _check_agreement(agreement: Agreement, caller: Account) -> None:
    if agreement.tenant != caller.name:
        raise NotAllowed("Only its tenant can subscribe to an agreement.")
    if not agreement.state.holds_capacity:
        raise SubscriptionRefused(
            f"The agreement is {agreement.state.in_words}, so there is nothing more to tell. "
            "Subscribe to one that is pending or confirmed."
        )


def _check_endpoint(records: Repositories, to: Endpoint) -> None:
    if len(to.address) + sum(map(len, to.parameters)) > _ENDPOINT_LENGTH:
        raise SubscriptionRefused(
            f"The ConsumerReference is past the limit of {_ENDPOINT_LENGTH} characters. "
            "Shorten its address or its reference parameters."
        )
    if not records.settings.get().may_call(to.address):
        raise SubscriptionRefused(
            f'This site does not call "{to.address[:200]}". Ask its operator to allow that '
            "address under [callbacks]."
        )


def _own_subscription(
    records: Repositories, caller: Account, key: str, now: datetime
) -> Subscription:
    found = records.subscriptions.get(key, now) if is_key(key) else None
    if found is None or found.tenant != caller.name or not found.events:
        raise ResourceUnknown(
            "You have no subscription at this address. It may have ended; check the address, or "
            "subscribe again."
        )
    return found


def warn_of_expiry(site: Site, now: datetime) -> None:
    """Queue notices for termination times that are near or past, which no transaction causes."""
    with site.reading() as records:
        tenants = records.subscriptions.tenants_to_notify(now, now + WARNING)
        stale = records.subscriptions.stale(now)
    for tenant in tenants:
        while _notify_terminations(site, tenant, now):
            pass
    for keys in in_turns(chunks(list(stale), _STALE_AT_ONCE)):
        with site.writing() as records:
            for key in keys:
                records.subscriptions.forget_notified(key, now)
                if not records.outbox.owes(key):
                    records.subscriptions.remove_if_long_over(key, now)
            records.commit()


def _notify_terminations(site: Site, tenant: str, now: datetime) -> bool:
    # Under the tenant's lock, neither another server nor a renewal gets in between.
    with site.transaction(now, tenant) as work:
        unnotified = work.records.subscriptions.unnotified(tenant, now, now + WARNING)
        for termination in unnotified:
            if agreement := work.records.agreements.get(termination.agreement, now):
                work.records.subscriptions.mark_notified(termination)
                event, detail = _termination_event(agreement, termination)
                _enqueue(work.records, termination.subscription, agreement, event, detail, now)
        work.commit()
    return bool(unnotified)


def _termination_event(agreement: Agreement, termination: Termination) -> tuple[Event, str]:
    if termination.passed:
        return Event.STATE_CHANGED, agreement.state
    renewable = termination.time != agreement.last_moment
    cure = ", unless its termination time is extended" if renewable else ""
    return Event.EXPIRING, f"It ends at {format_time(termination.time)}{cure}."
