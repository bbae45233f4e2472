"""Renewing and ending an agreement."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import datetime, timedelta

from quartermaster.model.accounts import Account
from quartermaster.model.agreements.agreement import Agreement, State, earliest
from quartermaster.model.billing.costs import Costs, Shown
from quartermaster.model.errors import TerminationTimeRejected
from quartermaster.model.notifications import Event
from quartermaster.model.time.text import format_time
from quartermaster.services.agreements.conclusion import send_decision
from quartermaster.services.agreements.holds import entries_in_slot
from quartermaster.services.agreements.queries import (
    local_parts,
    no_such_agreement,
    own_agreement,
    tenant_to_lock,
)
from quartermaster.services.billing import payments
from quartermaster.services.notifications.personal import tell_of_decision
from quartermaster.services.notifications.subscriptions import notify
from quartermaster.services.repeats import record_reply
from quartermaster.services.short_transactions import loading_outside_locks
from quartermaster.services.site import Site
from quartermaster.services.unit_of_work import UnitOfWork

_REASON_LENGTH = 1000


@loading_outside_locks
def set_termination_time(
    site: Site, caller: Account, key: str, requested: datetime | timedelta | None, now: datetime
) -> datetime | None:
    """Set and return the termination time: at most the last moment, which None asks for."""
    with locked(site, caller, key, now) as (work, agreement):
        if not agreement.state.holds_capacity:
            raise TerminationTimeRejected(
                f"The agreement is {agreement.state.lower()}, so it cannot be renewed."
            )
        asked = now + requested if isinstance(requested, timedelta) else requested
        time = earliest(asked, agreement.last_moment)
        action = "agreement.renew"
        if time is not None and time <= now:
            action = _cancel(work, caller, agreement, State.DESTROYED, None) or action
        elif agreement.place:
            raise TerminationTimeRejected(
                "It waits in the queue, so it cannot be renewed until it is booked."
            )
        elif work.records.entries.renew(key, time) == len(local_parts(agreement)):
            work.records.agreements.set_termination_time(key, time)
            renewed = replace(agreement, termination_time=time)
            payments.update_charge(work, renewed, by_site=caller.name != agreement.tenant)
        else:
            # A request with a later clock saw it expire, and may have sold its capacity.
            raise no_such_agreement()
        work.audit(caller, action, key, f"until {format_time(time) if time else 'never'}")
        record_reply(work.records, time)
        work.commit()
        return time


@loading_outside_locks
def terminate(
    site: Site,
    caller: Account,
    key: str,
    reason: str | None,
    now: datetime,
    shown: Shown | None = None,
) -> None:
    with locked(site, caller, key, now) as (work, agreement):
        if agreement.state.holds_capacity:
            reason = reason and reason[:_REASON_LENGTH]
            action = _cancel(work, caller, agreement, State.TERMINATED, reason, shown)
            work.audit(caller, action or "agreement.terminate", key, reason)
            record_reply(work.records)
            work.commit()


@loading_outside_locks
def destroy(site: Site, caller: Account, key: str, now: datetime) -> None:
    with locked(site, caller, key, now) as (work, agreement):
        action = _cancel(work, caller, agreement, State.DESTROYED, None)
        work.audit(caller, action or "agreement.destroy", key)
        record_reply(work.records)
        work.commit()


def _cancel(
    work: UnitOfWork,
    caller: Account,
    agreement: Agreement,
    state: State,
    reason: str | None,
    shown: Shown | None = None,
) -> str | None:
    """End the agreement at the caller's request. For a pending one, return the action to audit.

    By that row the export knows that there is nothing to bill.
    """
    costs = end_for(work, caller, agreement, state, reason)
    if shown:
        shown.check(costs)
    if agreement.state is not State.PENDING:
        return None
    if caller.name == agreement.tenant:
        return "agreement.withdraw"
    acceptance = work.records.agreements.acceptance(agreement.key)
    send_decision(work, replace(agreement, state=state, reason=reason), acceptance)
    tell_of_decision(work.records, replace(agreement, state=state, reason=reason), work.now)
    return "agreement.reject"


def end_for(
    work: UnitOfWork,
    caller: Account,
    agreement: Agreement,
    state: State = State.TERMINATED,
    reason: str | None = None,
) -> Costs:
    """End the agreement for the caller. There is a fee only if that is its tenant."""
    return _end(work, agreement, state, reason, by_site=caller.name != agreement.tenant)


def observe(work: UnitOfWork, agreement: Agreement) -> Agreement:
    """Make a pending agreement Observed, and return it. Its pools must be locked."""
    observed = replace(agreement, state=State.OBSERVED)
    work.records.agreements.set_state(observed.key, observed.state)
    for entry in work.records.entries.owned_by(observed.key):
        work.touch(entry)
    payments.update_charge(work, observed)
    notify(work.records, observed, Event.STATE_CHANGED, observed.state, work.now)
    return observed


def end(work: UnitOfWork, agreement: Agreement, state: State, reason: str | None) -> None:
    """End the agreement, and free its capacity and what is held for changes to it."""
    _end(work, agreement, state, reason)
    if agreement.state is State.PENDING and state is not State.REJECTED:
        work.audit("site", "agreement.withdraw", agreement.key)


def _end(
    work: UnitOfWork,
    agreement: Agreement,
    state: State,
    reason: str | None,
    *,
    by_site: bool = False,
) -> Costs:
    payments.release_holds(work, entries_in_slot(work, agreement.key))
    work.records.agreements.end(agreement.key, state, reason and reason[:_REASON_LENGTH], work.now)
    work.records.degradations.clear(agreement.key, work.now)
    ended = replace(agreement, state=state)
    costs = payments.update_charge(work, ended, by_site=by_site)
    notify(work.records, ended, Event.STATE_CHANGED, state, work.now)
    return costs


@contextmanager
def locked(
    site: Site, caller: Account, key: str, now: datetime
) -> Iterator[tuple[UnitOfWork, Agreement]]:
    with site.transaction(now, tenant_to_lock(site, caller, key, now)) as work:
        agreement = own_agreement(work.records, caller, key, now)
        work.lock({entry.pool for entry in entries_in_slot(work, key)})
        yield work, agreement
