"""A pool's creation constraints, and a tenant's bounds on counter-offers."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta

from quartermaster.model.agreements.parts import Part
from quartermaster.model.agreements.quantities import Constant, Pmf, Quantity
from quartermaster.model.time.instants import to_instant


@dataclass(frozen=True, kw_only=True)
class Constraints:
    """A pool's limits on each part. Quantities are peaks in its units; a zero level is exempt."""

    min_length: timedelta | None = None
    max_length: timedelta | None = None
    min_quantity: float | None = None
    max_quantity: float | None = None
    # How long before its start a part must, and may, be booked.
    min_notice: timedelta | None = None
    max_notice: timedelta | None = None
    # The longest unbroken stretch above zero. The lengths above measure a whole series.
    max_occurrence: timedelta | None = None

    def are_possible(self) -> bool:
        if self.max_occurrence is not None and self.max_occurrence <= timedelta(0):
            return False
        lengths = (self.min_length, self.max_length), (self.min_notice, self.max_notice)
        return _ordered(self.min_quantity, self.max_quantity) and all(
            _ordered(*(None if time is None else time.total_seconds() for time in pair))
            for pair in lengths
        )


def _ordered(low: float | None, high: float | None) -> bool:
    return 0 <= (low or 0) <= (float("inf") if high is None else high)


@dataclass(frozen=True, kw_only=True)
class Leeway:
    """Inclusive bounds on counter-offers, for one part or (None) for all."""

    part: str | None = None
    earliest_start: datetime | None = None
    latest_start: datetime | None = None
    earliest_end: datetime | None = None
    latest_end: datetime | None = None
    # In the units in which the part's quantities are written.
    min_quantity: float | None = None
    # The pools that the part may move to; None allows any that matches.
    pools: tuple[str, ...] | None = None

    def allows(self, asked: Part, offered: Part) -> bool:
        """Whether all that the counter-offer changed is within these bounds."""
        pairs = zip(asked.intervals, offered.intervals, strict=False)
        resized = [
            b.quantity for a, b in pairs if a.offset == b.offset and a.quantity != b.quantity
        ]
        least = self.min_quantity or 0
        start_fits = _between(self.earliest_start, offered.start, self.latest_start)
        end_fits = _between(self.earliest_end, offered.end, self.latest_end)
        return (
            (offered.start == asked.start or start_fits)
            and (offered.end == asked.end or end_fits)
            and (offered.pool == asked.pool or self.pools is None or offered.pool in self.pools)
            and all(_peak(quantity) >= least for quantity in resized)
        )

    def latest_shifts(self, part: Part) -> Iterator[timedelta]:
        if self.latest_start:
            yield self.latest_start - part.start
        if self.latest_end and part.end:
            yield self.latest_end - part.end


def _between(first: datetime | None, time: datetime | None, last: datetime | None) -> bool:
    return to_instant(first or time) <= to_instant(time) <= to_instant(last)


def _peak(quantity: Quantity) -> float:
    """Return the highest value of a constant or a PMF, the only kinds that the site makes."""
    if isinstance(quantity, Pmf):
        return max(value for value, _ in quantity.points)
    return quantity.value if isinstance(quantity, Constant) else float("inf")
