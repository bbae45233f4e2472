"""Changing a live agreement."""

from dataclasses import replace
from datetime import datetime

from quartermaster.model.accounts import Account
from quartermaster.model.agreements.agreement import Agreement, Offer, State, earliest
from quartermaster.model.billing.costs import Shown
from quartermaster.model.billing.prices import Price
from quartermaster.model.errors import InvalidOffer, NotAllowed
from quartermaster.model.notifications import Event
from quartermaster.services.agreements.queries import own_agreement
from quartermaster.services.billing import payments
from quartermaster.services.notifications.subscriptions import notify
from quartermaster.services.repeats import record_reply
from quartermaster.services.unit_of_work import UnitOfWork
from quartermaster.store.database import Repositories


def changeable(records: Repositories, caller: Account, key: str, now: datetime) -> Agreement:
    agreement = own_agreement(records, caller, key, now)
    if agreement.tenant != caller.name:
        raise NotAllowed("Only its tenant can change an agreement's terms.")
    if agreement.bid:
        raise InvalidOffer("A bid cannot be changed. Cancel it, or add another.")
    if agreement.state is not State.OBSERVED:
        raise InvalidOffer(
            f"The agreement is {agreement.state.in_words}; only a confirmed one can be changed."
        )
    return agreement


def amend(
    work: UnitOfWork,
    caller: Account,
    key: str,
    terms: Offer,
    price: Price | None,
    site_note: str | None = None,
    site_action: str = "agreement.follow",
    shown: Shown | None = None,
) -> Agreement:
    """Make admitted terms the agreement's next version. Its old entries are released already.

    A `site_note` says why the site made the change on the tenant's behalf. The audit log then
    has `site_action`.
    """
    old = changeable(work.records, caller, key, work.now)
    new = next_version(old, terms, price, work.now)
    work.records.agreements.supersede(old, new)
    work.book_agreement(new, new.parts)
    costs = payments.charge(work, new, old)
    if shown:
        shown.check(costs)
    work.records.degradations.clear(key, work.now)
    news = f"Version {new.version}. {site_note or ''}".rstrip()
    notify(work.records, new, Event.TERMS_CHANGED, news, work.now)
    actor, action = ("site", site_action) if site_note else (caller, "agreement.change")
    work.audit(actor, action, key, f"version {new.version}")
    record_reply(work.records, new)
    return new


def next_version(old: Agreement, terms: Offer, price: Price | None, now: datetime) -> Agreement:
    new = replace(
        old,
        parts=terms.parts,
        ignored=terms.ignored,
        zone_rules=terms.zone_rules,
        foreign=terms.foreign,
        expiration_time=terms.expiration_time or old.expiration_time,
        degradations=(),
        price=price,
        version=old.version + 1,
        changed_at=now,
    )
    # A short life stays short; a full one follows the new end.
    short_life = old.termination_time if old.termination_time != old.last_moment else None
    return replace(new, termination_time=earliest(short_life, new.last_moment))
