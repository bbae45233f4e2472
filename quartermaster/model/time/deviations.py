"""Skips, spikes and trends: how a part departs from its plain calendar."""

from dataclasses import dataclass
from datetime import UTC, datetime

from quartermaster.model.agreements.quantities import Quantity, Range
from quartermaster.model.errors import InvalidOffer
from quartermaster.model.time.text import format_time, in_utc

# The end of the skip that follows the last occurrence of a rule.
FOR_GOOD = datetime(9999, 1, 1, tzinfo=UTC)


@dataclass(frozen=True)
class _Span:
    start: datetime
    end: datetime

    def __post_init__(self) -> None:
        name = type(self).__name__.lower()
        for field in ("start", "end"):
            time = in_utc(getattr(self, field), f"The {field} of a {name}")
            object.__setattr__(self, field, time)
        if self.end <= self.start:
            raise InvalidOffer(f"The {name} from {format_time(self.start)} must end after that.")


@dataclass(frozen=True)
class Skip(_Span):
    """A span in which the calendar's level is zero."""


@dataclass(frozen=True)
class Spike(_Span):
    """Demand on top of the calendar's. A moved occurrence is a skip and a spike."""

    quantity: Quantity

    def __post_init__(self) -> None:
        super().__post_init__()
        if isinstance(self.quantity, Range):
            raise InvalidOffer("The quantity of a spike cannot be a range. Give one amount.")


@dataclass(frozen=True)
class Trend:
    """Levels grow by `per_month` (0.05 is 5%) at each whole month after the start, to `until`."""

    per_month: float
    until: datetime | None = None

    def __post_init__(self) -> None:
        if not -1 < self.per_month <= 1:
            raise InvalidOffer("A trend's perMonth must be above -1 and at most 1 (5% is 0.05).")
        if self.until is not None:
            object.__setattr__(self, "until", in_utc(self.until, "The until of a trend"))
