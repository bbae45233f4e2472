"""Match the names in a usage history to tenants, and choose those that need an agreement."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from itertools import count

import numpy as np

from quartermaster.forecast.calibration import MEMORY
from quartermaster.forecast.history import History
from quartermaster.model.accounts import Account, account_name
from quartermaster.model.errors import InvalidRequest
from quartermaster.model.time.instants import DAY, to_time
from quartermaster.store.database import Repositories

# Whoever has no sample for this long before the history's end is taken to have left.
_GONE_AFTER = 7 * DAY
# What job records are filed under if they name no owner.
_NO_OWNER = "(none)"
_HAS_AGREEMENT = "it has an agreement in this pool already"


@dataclass(frozen=True, kw_only=True)
class Newcomer:
    """A name in the history whose tenant has nothing in the pool."""

    name: str
    account: Account
    is_new: bool
    agreement_id: str


@dataclass(frozen=True)
class Roster:
    newcomers: list[Newcomer]
    # By name in the history, why it gets no agreement.
    left_out: dict[str, str]
    # The tenants, with an agreement or about to get one, that have no password or certificate.
    without_credentials: list[str]


def roster_of(records: Repositories, pool: str, history: History, now: datetime) -> Roster:
    accounts = {account.name: account for account in records.accounts.all()}
    agreements = records.agreements.history(now)
    owners = {entry.owner for entry in records.entries.all(pool)}
    booked = {
        each.tenant for each in agreements if each.key in owners and each.state.holds_capacity
    }
    used_ids = {(each.tenant, each.agreement_id) for each in agreements}
    certified = {holder.name for holder, _ in records.accounts.certificates()}
    roster = Roster([], {}, [])
    for column, (name, tenant) in enumerate(_tenants(records, pool, history).items()):
        account = accounts.get(tenant) or Account(tenant)
        if account.disabled:
            roster.left_out[name] = "its account is disabled"
            continue
        if tenant in booked:
            roster.left_out[name] = _HAS_AGREEMENT
        elif reason := _nothing_to_book(history, column):
            roster.left_out[name] = reason
            continue
        else:
            id = next(id for id in _ids(tenant, pool) if (tenant, id) not in used_ids)
            is_new = tenant not in accounts
            roster.newcomers.append(
                Newcomer(name=name, account=account, is_new=is_new, agreement_id=id)
            )
        login = records.accounts.login(tenant, now)
        if not (login and login.hashes) and tenant not in certified and not account.is_project:
            roster.without_credentials.append(tenant)
    if not roster.newcomers and _HAS_AGREEMENT not in roster.left_out.values():
        name, reason = next(iter(roster.left_out.items()))
        raise InvalidRequest(
            f"No name in the history can be booked. As for {name!r:.80}: {reason}."
        )
    return roster


def _tenants(records: Repositories, pool: str, history: History) -> dict[str, str]:
    """Return each name's tenant: by its identity, by its own name, or else a new one."""
    settings = records.settings.get()
    known = {account.name: account.name for account in records.accounts.all()}
    setup, meter = settings.enforcement.get(pool), settings.meters.get(pool)
    for names in (setup.measured_names() if setup else {}, meter.identities if meter else {}):
        known |= {identity: tenant for tenant, identity in names.items()}
    folded = {name.casefold(): tenant for name, tenant in known.items()}
    tenants: dict[str, str] = {}
    first: dict[str, str] = {}
    for name in history.names:
        plain = account_name(name)
        found = known.get(name) or folded.get(name.casefold()) or folded.get(plain.casefold())
        tenant = tenants[name] = found or plain
        if (other := first.setdefault(tenant if found else plain.casefold(), name)) != name:
            raise InvalidRequest(
                f'{other!r:.80} and {name!r:.80} would both be the tenant "{tenant}". Add them up '
                "in one, or rename one."
            )
    return tenants


def _nothing_to_book(history: History, column: int) -> str | None:
    usage = history.usage[:, column]
    if history.names[column] == _NO_OWNER:
        return "these jobs have no account; try --by-user"
    if not (usage[history.instants > history.instants[-1] - MEMORY] > 0).any():
        return f"no sample of the history's last {MEMORY // DAY} days shows any use"
    last = int(history.instants[~np.isnan(usage)][-1])
    if history.instants[-1] - last > _GONE_AFTER:
        return f"it has no sample after {to_time(last).date()}"
    return None


def _ids(tenant: str, pool: str) -> Iterator[str]:
    yield f"{tenant}-{pool}"
    yield from (f"{tenant}-{pool}-{number}" for number in count(2))
