"""What a tenant is guaranteed, how it turned out, and what the site owes for a violation."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from decimal import Decimal
from typing import Literal

from quartermaster.model.billing.money import check_amount
from quartermaster.model.errors import InvalidOffer, InvalidSite
from quartermaster.model.limits import check_identifier, check_label

_SHORTEST, _LONGEST = timedelta(minutes=1), timedelta(days=366)
_MONTHS, _COUNT = 12, 1000


@dataclass(frozen=True)
class Availability:
    """The share of the promised time in which a part had all that it was owed."""

    at_least: float

    def __post_init__(self) -> None:
        if not 0 <= self.at_least <= 1:
            raise InvalidOffer("An availability is a share from 0 to 1. Write 0.999 or 99.9%.")


@dataclass(frozen=True)
class StartDelay:
    """How long after the start of an occurrence a part first had all that it was owed."""

    at_most: timedelta

    def __post_init__(self) -> None:
        if not timedelta(0) <= self.at_most <= _LONGEST:
            raise InvalidOffer(f"A start delay must be from PT0S to P{_LONGEST.days}D.")


@dataclass(frozen=True)
class Months:
    months: int


@dataclass(frozen=True)
class Penalty:
    """Asked for each interval in which the guarantee is violated."""

    amount: Decimal
    # None is the site's.
    currency: str | None = None
    # A length of time, or a count of occurrences.
    interval: timedelta | Months | int = timedelta(days=1)

    def __post_init__(self) -> None:
        object.__setattr__(self, "amount", Decimal(str(self.amount)))
        check_amount(self.amount, "A penalty", InvalidOffer)
        if self.currency is not None:
            check_label(self.currency, "A penalty's currency")
        if isinstance(self.interval, timedelta):
            fits = _SHORTEST <= self.interval <= _LONGEST
        elif isinstance(self.interval, Months):
            fits = 1 <= self.interval.months <= _MONTHS
        else:
            fits = 1 <= self.interval <= _COUNT
        if not fits:
            raise InvalidOffer(
                f"An assessment interval must be from a minute to a year, or 1 to {_COUNT} "
                "occurrences."
            )


@dataclass(frozen=True)
class Guarantee:
    name: str
    objective: Availability | StartDelay
    # By name; none means all. The one that fared worst decides.
    parts: tuple[str, ...] = ()
    penalty: Penalty | None = None

    def __post_init__(self) -> None:
        check_label(self.name, "A guarantee's name")
        for part in self.parts:
            check_label(part, "ServiceName")

    @property
    def interval(self) -> timedelta | Months | int:
        return self.penalty.interval if self.penalty else Penalty.interval


@dataclass(frozen=True, kw_only=True)
class CreditRule:
    """Tenants write their own penalties, so the operator bounds them."""

    currency: str | None = None
    # Of one tenant, for all its intervals that overlap.
    max_credit: Decimal = Decimal(0)

    def __post_init__(self) -> None:
        check_amount(self.max_credit, "guarantees.max_credit", InvalidSite)
        if self.currency is not None:
            check_identifier(self.currency, "guarantees.currency")
        elif self.max_credit:
            raise InvalidSite('guarantees.max_credit needs a currency. Add currency = "EUR".')

    def cap(self, penalty: Penalty | None) -> Decimal:
        """The most that one violation earns. The site changes no money."""
        if penalty is None or self.currency is None:
            return Decimal(0)
        ours = (penalty.currency or self.currency).casefold() == self.currency.casefold()
        return min(penalty.amount, self.max_credit) if ours else Decimal(0)


@dataclass(frozen=True, kw_only=True)
class Verdict:
    term: str
    # Of the latest interval that was judged, which ended at `judged_until`.
    state: Literal["NotDetermined", "Fulfilled", "Violated"] = "NotDetermined"
    # A share for availability, seconds for a start delay.
    measured: float | None = None
    judged_until: datetime | None = None
    # These two count all intervals so far.
    violations: int = 0
    credit: Decimal = Decimal(0)
    currency: str | None = None
    # The most that the site grants for one more violation.
    cap: Decimal = Decimal(0)
    # Why the site does not judge the term.
    problem: str | None = None


@dataclass(frozen=True, kw_only=True)
class Credit:
    tenant: str
    # The agreement's key.
    agreement: str
    term: str
    # The end of the interval.
    at: datetime
    amount: Decimal
    currency: str
