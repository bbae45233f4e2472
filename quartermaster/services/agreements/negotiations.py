"""Opening, reading and ending a negotiation."""

import secrets
from datetime import datetime, timedelta

from quartermaster.model.accounts import Account
from quartermaster.model.agreements.negotiations import Negotiation, Proposal
from quartermaster.model.errors import LimitReached, ResourceUnknown
from quartermaster.model.time.text import check_ahead
from quartermaster.services.agreements.changes import changeable
from quartermaster.services.agreements.queries import is_key
from quartermaster.services.billing import payments
from quartermaster.services.repeats import record_reply
from quartermaster.services.short_transactions import loading_outside_locks
from quartermaster.services.site import Site
from quartermaster.store.database import Repositories

# A negotiation lives this long, plus one hold's time, unless its initiator asks for less.
_LIFETIME = timedelta(hours=1)


def initiate(
    site: Site,
    caller: Account,
    now: datetime,
    *,
    agreement: str | None = None,
    expires_at: datetime | None = None,
) -> Negotiation:
    """Open a negotiation or, given the key of an agreement, a renegotiation."""
    check_ahead(expires_at, "ExpirationTime", now)
    with site.transaction(now, caller.name) as work:
        records = work.records
        allowance = records.settings.get().allowance_of(caller.name)
        if agreement is not None:
            changeable(records, caller, agreement, now)
        if records.negotiations.open_count(caller.name, now) >= allowance.negotiations:
            raise LimitReached(
                f"You have {allowance.negotiations} open negotiations, which is the limit. "
                "Terminate one, or wait until one expires."
            )
        latest = now + _LIFETIME + allowance.hold_time
        negotiation = Negotiation(
            key=secrets.token_hex(16),
            tenant=caller.name,
            expires_at=min(expires_at or latest, latest),
            agreement=agreement,
        )
        records.negotiations.add(negotiation)
        work.audit(caller, "negotiation.open", negotiation.key, agreement)
        record_reply(records, negotiation)
        work.commit()
        return negotiation


def read_negotiation(
    site: Site, caller: Account, key: str, now: datetime
) -> tuple[Negotiation, list[Proposal]]:
    """Return the negotiation, and its offers in the order in which they were made."""
    with site.reading() as records:
        return own_negotiation(records, caller, key, now), records.negotiations.tree(key)


@loading_outside_locks
def terminate_negotiation(site: Site, caller: Account, key: str, now: datetime) -> None:
    with site.transaction(now, caller.name) as work:
        negotiation = own_negotiation(work.records, caller, key, now)
        in_slot = work.records.entries.in_slot(negotiation.slot)
        held = [entry for entry in in_slot if entry.hold and entry.hold[0] == key]
        work.lock({entry.pool for entry in held})
        work.release(held)
        payments.release_escrow(work, negotiation)
        work.records.negotiations.terminate(key, now)
        work.audit(caller, "negotiation.terminate", key)
        record_reply(work.records)
        work.commit()


def own_negotiation(records: Repositories, caller: Account, key: str, now: datetime) -> Negotiation:
    found = records.negotiations.get(key) if is_key(key) else None
    if found is None or found.tenant != caller.name or found.expires_at <= now:
        raise ResourceUnknown(
            "You have no negotiation at this address. It may have expired or been terminated; "
            "check the address, or initiate a new one."
        )
    return found
