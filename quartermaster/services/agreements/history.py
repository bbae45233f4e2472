"""The agreements that have ended, for their owner and for operators."""

from collections.abc import Iterable
from datetime import datetime

from quartermaster.model.accounts import Account, Role
from quartermaster.model.agreements.agreement import Agreement, Summary
from quartermaster.model.agreements.history import EndedSummary, Ending, Search, check_page_size
from quartermaster.model.errors import InvalidRequest, ResourceUnknown
from quartermaster.services.agreements.queries import is_key, no_such_agreement, read_any_agreement
from quartermaster.services.site import Site
from quartermaster.store.agreements.history import Names
from quartermaster.store.documents import Terms


def list_ended(
    site: Site,
    caller: Account,
    limit: int,
    before: str | None,
    now: datetime,
    search: Search | None = None,
) -> list[EndedSummary]:
    """Return a page, the latest end first. `before` names the last agreement of the one before."""
    check_page_size(limit)
    last = None if before is None else find_ended(site, caller, before, now)
    with site.reading() as records:
        return records.history.page(_tenant_of(caller), last, limit, now, search)


def find_ended(site: Site, caller: Account, reference: str, now: datetime) -> EndedSummary:
    """Find one by its address, key or AgreementId. Another's looks like one that does not exist."""
    tenant = _tenant_of(caller)
    key = reference.strip().rstrip("/").rpartition("/services/Agreement/")[2]
    with site.reading() as records:
        found = records.history.with_key(tenant, key, now) if is_key(key) else []
        if not found and reference.isprintable():
            found = records.history.with_id(tenant, reference, now)
    if not found:
        raise ResourceUnknown(f"None of your ended agreements is known as {reference[:80]!r}.")
    if len(found) > 1:
        keys = ", ".join(f"{each.key} ({each.tenant})" for each in found)
        raise InvalidRequest(f"Several agreements have the id {reference!r}. Give a key: {keys}.")
    return found[0]


def read_live_or_ended(site: Site, caller: Account, key: str, now: datetime) -> Agreement:
    """Return the caller's agreement, even if its address is retired."""
    agreement = read_any_agreement(site, key, now)
    if _tenant_of(caller) not in (None, agreement.tenant):
        raise no_such_agreement()
    return agreement


def ending_of(site: Site, key: str, now: datetime) -> Ending | None:
    """Return how any tenant's agreement ended, or None if it has not."""
    with site.reading() as records:
        return next((each.ending for each in records.history.with_key(None, key, now)), None)


def names_of(site: Site, subjects: Iterable[str]) -> dict[str, Names]:
    """Return the names of the subjects that are keys of any tenant's agreements."""
    with site.reading() as records:
        return records.history.names(None, set(filter(is_key, subjects)))


def terms_of_listed(site: Site, listed: Iterable[Summary]) -> dict[str, Terms]:
    """Return the terms of a page of summaries by key, in one query."""
    with site.reading() as records:
        return records.history.terms([each.key for each in listed])


def _tenant_of(caller: Account) -> str | None:
    return None if caller.role is Role.OPERATOR else caller.name
