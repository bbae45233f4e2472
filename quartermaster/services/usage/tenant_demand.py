"""What each tenant booked in a pool during a short span, and what it was measured to want."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import groupby

import numpy as np

from quartermaster.model.accounts import Account, Role
from quartermaster.model.agreements.agreement import Agreement
from quartermaster.model.delivery.tracking import round_amount
from quartermaster.model.delivery.usage_steps import Floats
from quartermaster.model.errors import NotAllowed
from quartermaster.model.pools import Pool
from quartermaster.model.time.instants import HOUR, to_instant
from quartermaster.services.site import Site
from quartermaster.services.usage.history import PartHistory, pool_history
from quartermaster.services.usage.past_parts import PastPart, past_parts
from quartermaster.store.delivery.report import booked_agreements

# With samples for less of its time, a part counts as partly measured.
_WHOLE = 0.98


@dataclass(frozen=True, kw_only=True)
class TenantDemand:
    """Amounts are in the pool's units."""

    tenant: str
    agreements: list[Agreement]
    # The highest sums of its parts' floors, and of their peaks.
    floor: float
    peak: float
    # The mean of what ran and what waited, up to now. None without a sample.
    measured: float | None
    is_partly_measured: bool
    is_self_reported: bool


def tenant_demand(
    site: Site, caller: Account, pool: Pool, start: datetime, end: datetime, now: datetime
) -> list[TenantDemand]:
    """Return the tenants with a lease in the span, the largest first. For operators only."""
    if caller.role is not Role.OPERATOR:
        raise NotAllowed("Only the site's operators can see who uses a pool.")
    first, last = to_instant(start), to_instant(end)
    histories: dict[str, list[PartHistory]] = {}
    with site.snapshot() as records:
        booked = list(booked_agreements(records.connection, start, end))
        parts = past_parts(records, pool, first, last, booked)
        if start < now:
            for each in pool_history(records, pool, start, end, now, 1, booked).parts:
                histories.setdefault(each.agreement.tenant, []).append(each)
    hours = (min(last, to_instant(now)) - first) / HOUR
    found = [
        _demand(tenant, list(own), histories.get(tenant, []), hours)
        for tenant, own in groupby(parts, lambda part: part.agreement.tenant)
    ]
    return sorted(found, key=lambda each: (-(each.measured or 0), -each.peak, each.tenant))


def _demand(
    tenant: str, parts: Sequence[PastPart], histories: Sequence[PartHistory], hours: float
) -> TenantDemand:
    # Each level adds its amount at its start, and takes it away at its end.
    instants = np.concatenate([edges for part in parts for edges in (part.starts, part.ends)])
    places = np.unique(instants, return_inverse=True)[1]

    def highest(amounts: Sequence[Floats]) -> float:
        changes = np.concatenate([sign * own for own in amounts for sign in (1, -1)])
        return round_amount(float(np.bincount(places, changes).cumsum().max()))

    sampled = [each for each in histories if each.sampled_hours]
    wanted = sum(p.wanted_unit_hours / p.sampled_hours * p.running_hours for p in sampled)
    return TenantDemand(
        tenant=tenant,
        agreements=list({part.agreement.key: part.agreement for part in parts}.values()),
        floor=highest([part.floors for part in parts]),
        peak=highest([part.floors + part.widths for part in parts]),
        measured=wanted / hours if sampled else None,
        is_partly_measured=any(p.sampled_hours < _WHOLE * p.running_hours for p in histories),
        is_self_reported=any(each.self_reported_hours for each in histories),
    )
