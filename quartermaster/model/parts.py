"""One service's reservation: where, when and how much."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from enum import StrEnum
from itertools import pairwise

from quartermaster.model import limits
from quartermaster.model.errors import InvalidOffer
from quartermaster.model.names import check_label
from quartermaster.model.quantities import Quantity, is_zero
from quartermaster.model.times import format_duration, format_time, in_utc
from quartermaster.model.zones import check_zone


class Recurrence(StrEnum):
    NONE = "NONE"
    PERIODIC = "PERIODIC"
    HOURLY = "HOURLY"
    DAILY = "DAILY"
    WEEKLY = "WEEKLY"
    MONTHLY = "MONTHLY"
    YEARLY = "YEARLY"


class Term(StrEnum):
    START = "start"
    END = "end"
    RESOURCE = "resource"
    RECURRENCE = "recurrence"
    INTERVALS = "intervals"


@dataclass(frozen=True)
class Interval:
    """Sets the level to `quantity` at each boundary of the recurrence plus `offset`."""

    offset: timedelta
    quantity: Quantity

    def __post_init__(self) -> None:
        if not timedelta(0) <= self.offset <= timedelta(days=limits.OFFSET_DAYS):
            raise InvalidOffer(
                f"intervalStart {format_duration(self.offset)} is negative or past the limit; "
                f"an offset runs from PT0S to P{limits.OFFSET_DAYS}D."
            )


@dataclass(frozen=True, kw_only=True)
class Part:
    """Times are held in UTC and intervals in order of offset. An `end` of None is never."""

    name: str = "main"
    pool: str
    start: datetime
    end: datetime | None
    intervals: tuple[Interval, ...]
    recurrence: Recurrence = Recurrence.NONE
    time_zone: str = "UTC"
    group: str | None = None
    fixed: tuple[Term, ...] = ()
    optional: tuple[Term, ...] = ()
    # The tenant's own wsag:Name for each term, where it is not "<part>-<term>".
    term_names: Mapping[Term, str] = field(default_factory=dict, hash=False)

    def __post_init__(self) -> None:
        check_label(self.name, "ServiceName")
        check_label(self.pool, "The pool name")
        if self.group is not None:
            check_label(self.group, "group")
        check_zone(self.time_zone)
        tidy = {
            "start": in_utc(self.start, "startTime"),
            "end": self.end and in_utc(self.end, "endTime"),
            "intervals": tuple(sorted(self.intervals, key=lambda interval: interval.offset)),
            "recurrence": Recurrence(self.recurrence),
            "fixed": tuple(term for term in Term if term in self.fixed),
            "optional": tuple(term for term in Term if term in self.optional),
            "term_names": {term: self.term_names[term] for term in Term if term in self.term_names},
        }
        for name, value in tidy.items():
            object.__setattr__(self, name, value)
        if self.end is not None and self.end <= self.start:
            raise InvalidOffer(
                f'Part "{self.name}": endTime {format_time(self.end)} is not after startTime '
                f"{format_time(self.start)}. Give a later end, or infinity."
            )
        self._check_intervals()

    def _check_intervals(self) -> None:
        if not 1 <= len(self.intervals) <= limits.INTERVALS:
            raise InvalidOffer(
                f'Part "{self.name}" has {len(self.intervals)} intervals; '
                f"the limit is 1 to {limits.INTERVALS}."
            )
        for earlier, later in pairwise(self.intervals):
            if earlier.offset == later.offset:
                raise InvalidOffer(
                    f'Part "{self.name}" has a duplicate intervalStart, '
                    f"{format_duration(later.offset)}. Give each offset one quantity."
                )
        last = self.intervals[-1]
        if self.recurrence is Recurrence.PERIODIC and not (last.offset and is_zero(last.quantity)):
            raise InvalidOffer(
                f'Part "{self.name}" is PERIODIC, so its last interval must have the quantity 0 '
                "and the period as its intervalStart."
            )
