"""Reading and listing agreements, as a tenant or as the operator."""

import re
from datetime import datetime

from quartermaster.model.accounts import Account, Role
from quartermaster.model.agreements.agreement import Agreement, State, Summary, Version
from quartermaster.model.agreements.parts import Part
from quartermaster.model.errors import AgreementIdInUse, ResourceUnknown
from quartermaster.model.time.clocks import TOLERANCE
from quartermaster.services.site import Site
from quartermaster.store.database import Repositories


def read_agreement(site: Site, caller: Account, key: str, now: datetime) -> Agreement:
    with site.reading() as records:
        return own_agreement(records, caller, key, now)


def own_agreement(records: Repositories, caller: Account, key: str, now: datetime) -> Agreement:
    """Return the caller's agreement. Someone else's looks like one that does not exist."""
    agreement = _stored(records, key, now)
    reachable = agreement.tenant == caller.name or caller.role is Role.OPERATOR
    if reachable and agreement.created_at <= records.clock.confirmed(now) + TOLERANCE:
        # After a jump, what was agreed before it would be changed and settled at the wrong time.
        records.clock.check()
    lapsed = agreement.termination_time is not None and agreement.termination_time <= now
    if not reachable or agreement.state is State.DESTROYED or lapsed:
        raise no_such_agreement()
    return agreement


def check_still_booked(site: Site, key: str, now: datetime) -> None:
    with site.reading() as records:
        still_booked(records, key, now)


def still_booked(records: Repositories, key: str, now: datetime) -> Agreement:
    """Return the agreement that a repeated request made. Raises if it has ended since."""
    agreement = _stored(records, key, now)
    if not agreement.state.holds_capacity:
        raise AgreementIdInUse(
            f'This request repeats one for the agreement "{agreement.agreement_id}", which has '
            f"ended ({agreement.state}). To book again, use a new AgreementId and wsa:MessageID."
        )
    return agreement


def tenant_to_lock(site: Site, caller: Account, key: str, now: datetime) -> str:
    """Return the tenant to lock for a change. Only an operator's call needs a query."""
    is_operator = caller.role is Role.OPERATOR
    return read_agreement(site, caller, key, now).tenant if is_operator else caller.name


def list_agreements(site: Site, caller: Account, now: datetime) -> list[Summary]:
    with site.reading() as records:
        return records.agreements.known_to(
            None if caller.role is Role.OPERATOR else caller.name, now
        )


def history(site: Site, now: datetime) -> list[Summary]:
    with site.reading() as records:
        return records.agreements.history(now)


def read_any_agreement(site: Site, key: str, now: datetime) -> Agreement:
    with site.reading() as records:
        return _stored(records, key, now)


def read_versions(site: Site, agreement: Agreement) -> list[Version]:
    """Return the agreement's versions, oldest first, up to the one given."""
    with site.reading() as records:
        return records.agreements.versions_of(agreement)


def as_it_was(site: Site, agreement: Agreement) -> list[Agreement]:
    """Return the agreement with the terms of each of its versions, oldest first."""
    with site.reading() as records:
        return records.agreements.all_versions(agreement)


def local_parts(agreement: Agreement | None) -> list[Part]:
    return [p for p in agreement.parts if p.name not in agreement.sites] if agreement else []


def is_key(text: str) -> bool:
    return re.fullmatch("[0-9a-f]{32}", text) is not None


def no_such_agreement() -> ResourceUnknown:
    return ResourceUnknown(
        "You have no agreement at this address. It may have been destroyed, or have passed its "
        "termination time; check the address, or make a new offer."
    )


def _stored(records: Repositories, key: str, now: datetime) -> Agreement:
    if is_key(key) and (agreement := records.agreements.get(key, now)):
        return agreement
    raise no_such_agreement()
