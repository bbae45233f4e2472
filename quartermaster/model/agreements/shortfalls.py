"""Shortfalls: where, and by how much, an offer does not fit."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from quartermaster.model.errors import QuartermasterError
from quartermaster.model.sharing import PolicyRefused
from quartermaster.model.time.text import describe_span
from quartermaster.model.units import format_amount, format_with_units


@dataclass(frozen=True, kw_only=True)
class Shortfall:
    """The stretch of time in which a part lacks most. It holds totals, never others' bookings."""

    part: str
    pool: str
    units: str
    start: datetime
    end: datetime | None
    # The capacity that the pool would need on top of what it has.
    short_by: float
    # The largest constant quantity that fits then.
    largest_fit: float
    # P(total demand <= capacity) with the part, against the pool's promise. A large pool that
    # was judged by its bounds alone leaves it out.
    probability: float | None
    assurance: float
    # False: it was judged by a safe bound, as when calendars never line up, and might have fitted.
    exact: bool = True
    # Set if it is one of the pool's other dimensions that is short; the amounts are then its.
    dimension: str | None = None

    def __str__(self) -> str:
        lack = format_with_units(self.short_by, self.units)
        lack += f" of {self.dimension}" if self.dimension else ""
        text = (
            f'Pool "{self.pool}" {"is" if self.exact else "may be"} short by '
            f"{lack} {describe_span(self.start, self.end)}; "
            f"at most {format_amount(self.largest_fit)} fit then."
        )
        if self.probability:
            digits = max(3, len(f"{self.assurance:g}") - 2)
            while round(self.probability, digits) >= self.assurance and digits < 12:
                digits += 1
            text += (
                f" Demand would be met with probability {round(self.probability, digits)}, "
                f"and the pool promises {format_amount(self.assurance)}."
            )
        if not self.exact:
            text += " An exact answer would take too long, so a safe bound decided."
        return f'{text} Ask for less or for another time in part "{self.part}".'


class NoCapacity(QuartermasterError):
    code = "NoCapacity"

    # What the message says after the shortfall, about who has the room.
    cause = ""

    def __init__(self, shortfall: Shortfall, cause: str = "") -> None:
        super().__init__(shortfall)
        self.shortfall, self.cause = shortfall, cause

    def __str__(self) -> str:
        return f"{self.shortfall} {self.cause}".rstrip()


class _InTheWay(NoCapacity, PolicyRefused):
    """Work that runs now has the room. Like a rule's refusal, it may know a wait that helps."""

    def __init__(self, shortfall: Shortfall, wait: timedelta | None) -> None:
        QuartermasterError.__init__(self, shortfall)
        self.shortfall, self.pool, self.wait = shortfall, shortfall.pool, wait


class BurstsInTheWay(_InTheWay):
    cause = "Running bursts have that room until then."


class JobsInTheWay(_InTheWay):
    def __init__(self, shortfall: Shortfall, wait: timedelta | None) -> None:
        super().__init__(shortfall, wait)
        until = " until then, by their time limits" if wait else ", some with no time limit"
        self.cause = f"Other jobs in the cluster have that room{until}."
