"""Quotas and usage SLAs: the rules by which a site shares its pools."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from enum import StrEnum

from quartermaster.model.errors import InvalidSite, QuartermasterError
from quartermaster.model.time.text import describe_length
from quartermaster.model.units import format_amount

_SHORTEST, _LONGEST = timedelta(seconds=1), timedelta(days=366)


class Policy(StrEnum):
    NO_LIMIT = "no-limit"
    FIXED = "fixed"
    EXTENSIBLE = "extensible"
    COMMITMENT = "commitment"


def _check_window(window: timedelta, name: str) -> None:
    if not _SHORTEST <= window <= _LONGEST:
        raise InvalidSite(f"{name} must be from a second to {_LONGEST.days} days.")


@dataclass(frozen=True)
class Limit:
    """A share of the provider's capacity, on average over an interval."""

    interval: timedelta
    share: float

    def __post_init__(self) -> None:
        _check_window(self.interval, "An interval")
        if not 0 <= self.share <= 1:
            raise InvalidSite("A share must be from 0% to 100%.")

    def __str__(self) -> str:
        return f"{self.share * 100:g}% over {describe_length(self.interval)}"


@dataclass(frozen=True, kw_only=True)
class Sla:
    pool: str
    # An organisation, to which the site provides; or "organisation/group", to which that does.
    consumer: str
    policy: Policy
    epoch: Limit
    burst: Limit

    @property
    def provider(self) -> str:
        """The organisation that provides the share, or "" for the site."""
        return self.consumer.rpartition("/")[0]

    def __str__(self) -> str:
        burst = f", bursts of {self.burst}" if self.policy is Policy.COMMITMENT else ""
        return f'{self.policy} share of "{self.consumer}" in "{self.pool}" ({self.epoch}{burst})'


@dataclass(frozen=True, kw_only=True)
class Quota:
    """A limit on what a tenant may book in one pool, in the pool's units."""

    # Or an organisation or a group, whose members then share it.
    tenant: str
    pool: str
    peak: float | None = None
    # In any stretch as long as the window.
    unit_hours: float | None = None
    window: timedelta | None = None

    def __post_init__(self) -> None:
        amounts = [amount for amount in (self.peak, self.unit_hours) if amount is not None]
        if not amounts or (self.unit_hours is None) != (self.window is None):
            raise InvalidSite("A quota needs a peak, or unit_hours with a window, or both.")
        if not all(0 <= amount < math.inf for amount in amounts):
            raise InvalidSite("A quota's peak and unit_hours must be numbers from 0 up.")
        if self.window is not None:
            _check_window(self.window, "A quota's window")

    def __str__(self) -> str:
        limits = [] if self.peak is None else [f"{format_amount(self.peak)} at once"]
        if self.window and self.unit_hours is not None:
            hours = format_amount(self.unit_hours)
            limits.append(f"{hours} unit-hours in any {describe_length(self.window)}")
        return f'quota of "{self.tenant}" in "{self.pool}" ({", ".join(limits)})'


@dataclass(frozen=True, kw_only=True)
class Sharing:
    slas: tuple[Sla, ...] = ()
    quotas: tuple[Quota, ...] = ()
    # By tenant, its organisation or group. One that is not listed is its own organisation.
    members: Mapping[str, str] = field(default_factory=dict)

    def is_member(self, tenant: str, consumer: str) -> bool:
        path = self.members.get(tenant, tenant)
        return tenant == consumer or f"{path}/".startswith(f"{consumer}/")

    def members_of(self, consumer: str) -> list[str]:
        return [name for name in {consumer, *self.members} if self.is_member(name, consumer)]

    def rules_for(self, tenant: str) -> list[Sla | Quota]:
        return [
            *(quota for quota in self.quotas if self.is_member(tenant, quota.tenant)),
            *(sla for sla in self.slas if self.is_member(tenant, sla.consumer)),
        ]

    def shares(self, sla: Sla) -> tuple[float, float]:
        """Return the SLA's epoch and burst shares of the pool. A provider with no SLA has all."""
        in_pool = (rule for rule in self.slas if rule.pool == sla.pool)
        above = [rule for rule in in_pool if f"{sla.consumer}/".startswith(f"{rule.consumer}/")]
        return math.prod(r.epoch.share for r in above), math.prod(r.burst.share for r in above)


@dataclass(frozen=True)
class MostBooked:
    """The most that counts against a limit from now on, and when it is first reached."""

    amount: float
    # For unit-hours, the end of the window.
    at: datetime


@dataclass(frozen=True, kw_only=True)
class Entitlement:
    """One rule as it binds a tenant, in the pool's units. Use is that of all who share the rule."""

    rule: str
    pool: str
    units: str
    # None for a quota.
    policy: Policy | None
    # The most at once. Under a commitment, on average over the burst interval.
    peak: float | None
    unit_hours: float | None
    window: timedelta | None
    used_now: float
    # In the window that ends now.
    used_unit_hours: float | None
    # None where there is no such limit, or the calendars are too many to add up.
    booked_peak: MostBooked | None = None
    booked_unit_hours: MostBooked | None = None

    @property
    def left_peak(self) -> float | None:
        """How much more at once the rule allows, whenever it is booked."""
        return _left(self.peak, self.booked_peak)

    @property
    def left_unit_hours(self) -> float | None:
        """How many more unit-hours the rule allows, whenever they are booked."""
        return _left(self.unit_hours, self.booked_unit_hours)


def _left(limit: float | None, booked: MostBooked | None) -> float | None:
    # Use can pass a limit: under an extensible share, or one that was lowered since.
    return None if limit is None or booked is None else round(max(limit - booked.amount, 0.0), 9)


class PolicyRefused(QuartermasterError):
    """A quota or a usage SLA does not allow it."""

    code = "PolicyRefused"

    def __init__(self, message: str, pool: str = "", wait: timedelta | None = None) -> None:
        super().__init__(message)
        # Not sent to the client: the rule's pool if any, and the least delay that could help.
        self.pool, self.wait = pool, wait
