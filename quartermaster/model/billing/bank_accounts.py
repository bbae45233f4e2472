"""A tenant's bank account, its funding, and what is charged to it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from decimal import Decimal
from typing import NamedTuple

from quartermaster.model.billing.money import LARGEST, Funding
from quartermaster.model.billing.prices import Basis

_NOTHING = Decimal(0)


class Recharge(NamedTuple):
    due: datetime
    amount: Decimal
    subject: str


class Income(NamedTuple):
    funding: Decimal
    recharged: Decimal


@dataclass
class BankAccount:
    available: Decimal = _NOTHING
    escrowed: Decimal = _NOTHING
    # When periodic funding last fell due.
    funded_at: datetime | None = None
    # How much of a budget that recharges has been put in.
    granted: Decimal = _NOTHING
    recharges: list[Recharge] = field(default_factory=list)

    def catch_up(self, funding: Funding | None, now: datetime) -> Income:
        """Add the funding and recharges that are due. A lowered budget is negative funding."""
        recharged = sum((each.amount for each in self.recharges if each.due <= now), _NOTHING)
        if recharged:
            self.recharges = [each for each in self.recharges if each.due > now]
        self.available += recharged
        funded = self._funded(funding, now) if funding else _NOTHING
        self.available += funded
        return Income(funded, recharged)

    def spent(self, amount: Decimal, subject: str, funding: Funding | None, now: datetime) -> None:
        """Schedule the recharge of an amount that has left the account, if its budget recharges."""
        if funding and funding.recharge and amount:
            self.recharges.append(Recharge(now + funding.recharge, amount, subject))

    def refundable(self, amount: Decimal, subject: str, funding: Funding | None) -> Decimal:
        """Return how much can be refunded, and cancel its recharge so that none comes twice."""
        left, kept = amount, []
        for each in reversed(self.recharges):
            taken = min(left, each.amount) if each.subject == subject else _NOTHING
            left -= taken
            kept += [each._replace(amount=each.amount - taken)] if taken < each.amount else []
        self.recharges = kept[::-1]
        return amount - left if funding and funding.recharge else amount

    def _funded(self, funding: Funding, now: datetime) -> Decimal:
        if funding.every is None:
            change = max(funding.amount - self.granted, -self.available)
            self.granted += change
            return change
        last = self.funded_at or now - funding.every
        periods = max((now - last) // funding.every, 0)
        self.funded_at = last + periods * funding.every
        room = (LARGEST if funding.cap is None else funding.cap) - self.available - self.escrowed
        return max(min(funding.amount * periods, room), _NOTHING)


@dataclass(frozen=True, kw_only=True)
class Charge:
    """What is escrowed or paid for one agreement, at the rates that were agreed."""

    amount: Decimal
    basis: Basis
    # Whether more periods follow the end of the basis.
    is_periodic: bool
    escrowed: Decimal
    pending: bool = False
    # How much of the amount is neither paid nor in escrow: the price of what the site has cut,
    # and what stays owed after a cut was lifted.
    waived: Decimal = _NOTHING
    # The latest termination time at which it is still a short hold.
    free_until: datetime | None = None
    # Whether it has ever been more than a short hold.
    is_binding: bool = False
    # Only an earlier release sets this: when an early termination time was taken as notice.
    shortened_at: datetime | None = None

    @property
    def collected(self) -> Decimal:
        """What is paid or in escrow."""
        return self.amount - self.waived

    @property
    def is_paid(self) -> bool:
        return self.collected > self.escrowed


@dataclass(frozen=True)
class Holds:
    """One negotiation's holds: by offer id, the money that each needs, and until when."""

    offers: Mapping[str, tuple[Decimal, datetime]]

    @property
    def escrowed(self) -> Decimal:
        """The dearest offer's amount, since only one of them will be used."""
        return max((amount for amount, _ in self.offers.values()), default=_NOTHING)
