"""All that has happened to one agreement, from the audit log, its versions and the bank."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal
from itertools import groupby, pairwise

from quartermaster.model.accounts import Account, AuditEvent, Role
from quartermaster.model.agreements.agreement import Agreement, State
from quartermaster.model.agreements.history import Ending
from quartermaster.services.agreements.history import read_live_or_ended
from quartermaster.services.site import Site
from quartermaster.store.database import Repositories

# The latest this many events are read, and as many transfers.
MOST_READ = 2_000
_PREFIX = "agreement."
_ENDS = {"terminate", "destroy", "reject", "withdraw", "lapse"}
# What the site's own tasks, and commands on its host, are called in the audit log.
_SITE, _HOST = ("site", "bank"), "local"
_BY_MAINTENANCE = re.compile(r'The pool "(.+?)" has maintenance\.')


@dataclass(frozen=True)
class Activity:
    at: datetime
    # The audit log's action without "agreement.", or "request", "queue", "end", "money" or
    # "maintenance_withdrawn".
    action: str
    # A name that the reader may know, "an operator", or None for the site or nobody on record.
    by: str | None = None
    detail: str = ""
    # The terms, where this made or changed them.
    before: Agreement | None = None
    after: Agreement | None = None
    # The kind and amount of each transfer, for "money".
    transfers: tuple[tuple[str, Decimal], ...] = ()


def read_activity(site: Site, caller: Account, key: str, now: datetime) -> list[Activity]:
    """Return what has happened to the caller's live or ended agreement, oldest first."""
    agreement = read_live_or_ended(site, caller, key, now)
    with site.reading() as records:
        versions = records.agreements.all_versions(agreement)
        events = records.history.events(key, MOST_READ)
        transfers = records.history.transfers(agreement.tenant, key, MOST_READ)
        ending = next((each.ending for each in records.history.with_key(None, key, now)), None)
        withdrawals = _withdrawals(records, events, ending)
    actions = {each.action.removeprefix(_PREFIX) for each in events}
    opening = _opening(agreement, actions)
    logged = [_logged(each, versions, caller, opening) for each in events]
    actions_at: dict[datetime, set[str]] = defaultdict(set)
    for each in logged:
        actions_at[each.at].add(each.action)
    # A credit has an event of its own, which names the guarantee.
    moved = groupby((each for each in transfers if each[1] != "credit"), lambda each: each[0])
    found = [
        *(
            []
            if "create" in actions
            else [Activity(agreement.created_at, opening, after=versions[0])]
        ),
        *logged,
        *withdrawals,
        *_unlogged_changes(versions, logged),
        *_unlogged_end(ending, logged),
        *(_money(at, tuple(each[1:] for each in ts), actions_at[at]) for at, ts in moved),
    ]
    return sorted(found, key=lambda each: each.at)


def _money(at: datetime, transfers: tuple[tuple[str, Decimal], ...], actions: set[str]) -> Activity:
    """Return transfers of one moment. The detail is the action, if only one came with them."""
    cause = next(iter(actions)) if len(actions) == 1 else ""
    return Activity(at, "money", detail=cause, transfers=transfers)


def _withdrawals(
    records: Repositories, events: Sequence[AuditEvent], ending: Ending | None
) -> list[Activity]:
    """Return the withdrawals of maintenance that moved it, which leave no event of its own."""
    # A move comes when the window is planned, or later in place of the cut that came then.
    causes: set[tuple[str, datetime]] = set()
    found: dict[str, Activity] = {}
    for event in events:
        if not (cause := _BY_MAINTENANCE.match(event.detail)):
            continue
        pool, action = cause[1], event.action.removeprefix(_PREFIX)
        if action in ("degraded", "moved"):
            causes.add((pool, event.at))
        if action == "moved":
            planned = {each for each in causes if each[0] == pool}
            causes -= planned
            for each in (e for plan in planned for e in records.history.withdrawals(*plan)):
                if event.at <= each.at and not (ending and ending.at < each.at):
                    found[each.subject] = Activity(each.at, "maintenance_withdrawn", detail=pool)
    return list(found.values())


def _opening(agreement: Agreement, actions: set[str]) -> str:
    """Return how it began: booked at once, as a request for approval, or in the queue."""
    if agreement.place or actions & {"dequeue", "lapse"}:
        return "queue"
    was_pending = agreement.state is State.PENDING or actions & {"approve", "reject", "withdraw"}
    return "request" if was_pending else "create"


def _logged(
    event: AuditEvent, versions: Sequence[Agreement], reader: Account, opening: str
) -> Activity:
    action, by = event.action.removeprefix(_PREFIX), _who(event, versions[0].tenant, reader)
    if action == "create":
        return Activity(event.at, opening, by, after=versions[0])
    if action in ("change", "follow", "release") and (pair := _versions_around(event, versions)):
        return Activity(event.at, action, by, before=pair[0], after=pair[1])
    return Activity(event.at, action, by, event.detail)


def _versions_around(event: AuditEvent, versions: Sequence[Agreement]) -> Sequence[Agreement]:
    """Return the version before the one that the event made, and that one; or nothing."""
    number = int(found[1]) if (found := re.fullmatch(r"version (\d+)", event.detail)) else 0
    return versions[number - 2 : number] if 1 < number <= len(versions) else ()


def _who(event: AuditEvent, tenant: str, reader: Account) -> str | None:
    if tenant in (event.actor, event.project):
        return event.actor
    if event.actor in _SITE:
        return None
    # An operator may be a tenant too, and no tenant learns another's name.
    is_named = reader.role is Role.OPERATOR and event.actor != _HOST
    return event.actor if is_named else "an operator"


def _unlogged_changes(versions: Sequence[Agreement], logged: list[Activity]) -> Iterator[Activity]:
    """Yield the changes whose events the audit log no longer keeps."""
    numbers = {each.after.version for each in logged if each.after}
    moves = {each.at for each in logged if each.action == "moved"}
    for before, after in pairwise(versions):
        if after.version not in numbers and after.agreed_at not in moves:
            yield Activity(after.agreed_at, "change", before=before, after=after)


def _unlogged_end(ending: Ending | None, logged: list[Activity]) -> Iterator[Activity]:
    """Yield an end that nobody's action stands for, as when its time ran out."""
    if ending and not any(each.action in _ENDS and each.at <= ending.at for each in logged):
        yield Activity(ending.at, "end", detail=ending.how)
