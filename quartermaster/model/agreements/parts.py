"""A part: one service's reservation within an agreement."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from enum import StrEnum
from itertools import pairwise

from quartermaster.model import limits
from quartermaster.model.agreements.quantities import Constant, Quantity, Range, is_zero
from quartermaster.model.agreements.requirements import Requirement
from quartermaster.model.billing.money import check_amount
from quartermaster.model.errors import InvalidOffer
from quartermaster.model.limits import check_label
from quartermaster.model.time.deviations import Skip, Spike, Trend
from quartermaster.model.time.text import check_ahead, describe_length, format_time, in_utc
from quartermaster.model.time.zone_names import check_zone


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


_TERM_FIELDS = {
    Term.START: ("start",),
    Term.END: ("end",),
    Term.RESOURCE: ("pool", "kind", "requires", "each"),
    Term.RECURRENCE: ("recurrence", "time_zone", "partial_first"),
    Term.INTERVALS: ("intervals", "group", "trend", "skips", "spikes", "follow"),
}


@dataclass(frozen=True)
class Interval:
    """A step of a profile: `quantity` holds from each recurrence boundary plus `offset`."""

    offset: timedelta
    quantity: Quantity

    def __post_init__(self) -> None:
        if not timedelta(0) <= self.offset <= timedelta(days=limits.OFFSET_DAYS):
            side = "before" if self.offset < timedelta(0) else "after"
            raise InvalidOffer(
                f"An interval starts {describe_length(abs(self.offset))} {side} its period begins. "
                f"Its offset must be from 0 to {limits.OFFSET_DAYS} days."
            )


@dataclass(frozen=True)
class Follow:
    """The tenant's consent that the site refits a part's profile to its usage."""

    # No refitted level is above this.
    ceiling: Constant
    # The most that the whole agreement may cost once the site has changed it.
    budget: Decimal | None = None
    currency: str | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.ceiling, Constant) or not self.ceiling.value:
            raise InvalidOffer("The ceiling to follow usage up to must be one amount above 0.")
        if (self.budget is None) != (self.currency is None):
            raise InvalidOffer("To follow usage within a budget, give its amount and its currency.")
        if self.budget is not None and self.currency is not None:
            check_amount(self.budget, "The budget", InvalidOffer)
            check_label(self.currency, "The budget's currency")


@dataclass(frozen=True, kw_only=True)
class Part:
    """Where, when and how much. Times are in UTC, intervals sorted; an `end` of None is never."""

    name: str = "main"
    # None leaves it to the site to choose a pool of the right kind that meets the requirements.
    pool: str | None = None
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
    kind: str | None = None
    requires: tuple[Requirement, ...] = ()
    # What each unit of the quantity takes of the pool's other dimensions: {"memory": 4 GiB}.
    each: Mapping[str, Constant] = field(default_factory=dict, hash=False)
    # If given, `start` and `end` are a window in which any stretch this long will do.
    duration: timedelta | None = None
    trend: Trend | None = None
    skips: tuple[Skip, ...] = ()
    spikes: tuple[Spike, ...] = ()
    # Whether a series that starts within an occurrence has the rest of that one.
    partial_first: bool = False
    # Only in an offer. With START it starts at the site's now; with END too, it keeps its length.
    from_now: tuple[Term, ...] = ()
    follow: Follow | None = None

    @property
    def is_optional(self) -> bool:
        return Term.RESOURCE in self.optional or Term.INTERVALS in self.optional

    @property
    def has_ranges(self) -> bool:
        return any(isinstance(interval.quantity, Range) for interval in self.intervals)

    @property
    def levels(self) -> tuple[Interval | Spike, ...]:
        """Its intervals and spikes: everything that has a quantity."""
        return (*self.intervals, *self.spikes)

    @property
    def placed_in(self) -> str:
        """The pool of a part that is in an agreement or a counter-offer."""
        if self.pool is None:
            raise InvalidOffer(f'Part "{self.name}" has no pool yet.')
        return self.pool

    def term(self, term: Term) -> tuple[object, ...]:
        """Return the values of the fields that make up one term."""
        return tuple(getattr(self, name) for name in _TERM_FIELDS[term])

    def starting_at(self, now: datetime) -> "Part":
        """Return the part from `now` on. Its end moves too only if it was counted from now."""
        end = self.end
        if end and Term.END in self.from_now:
            end = now + min(end - self.start, datetime.max.replace(tzinfo=UTC) - now)
        check_ahead(end, f'Part "{self.name}": endTime', now)
        spikes = tuple(replace(s, start=max(s.start, now)) for s in self.spikes if s.end > now)
        return replace(self, start=now, end=end, spikes=spikes, from_now=())

    def __post_init__(self) -> None:
        check_label(self.name, "ServiceName")
        labels = {"The pool name": self.pool, "kind": self.kind, "group": self.group}
        for label, text in labels.items():
            if text is not None:
                check_label(text, label)
        check_zone(self.time_zone)
        normalised = {
            "start": in_utc(self.start, "startTime"),
            "end": self.end and in_utc(self.end, "endTime"),
            "intervals": tuple(sorted(self.intervals, key=lambda interval: interval.offset)),
            "recurrence": Recurrence(self.recurrence),
            "each": dict(sorted(self.each.items())),
            "skips": tuple(sorted(self.skips, key=lambda skip: (skip.start, skip.end))),
            "spikes": tuple(sorted(self.spikes, key=lambda spike: (spike.start, spike.end))),
            "fixed": tuple(term for term in Term if term in self.fixed),
            "optional": tuple(term for term in Term if term in self.optional),
            "term_names": {term: self.term_names[term] for term in Term if term in self.term_names},
        }
        for name, value in normalised.items():
            object.__setattr__(self, name, value)
        if self.end is not None and self.end <= self.start:
            raise InvalidOffer(
                f'Part "{self.name}": endTime {format_time(self.end)} is not after startTime '
                f"{format_time(self.start)}. Give a later end, or infinity."
            )
        self._check_intervals()
        self._check_refinements()

    def _check_refinements(self) -> None:
        for dimension in self.each:
            check_label(dimension, "The name of a dimension")
        window = timedelta.max if self.end is None else self.end - self.start
        grows_until = self.trend and min(filter(None, (self.trend.until, self.end)), default=None)
        last_month = timedelta(days=limits.TREND_MONTHS * 30.5)
        rules = {
            f"has more than {limits.DETAILS} requirements or dimensions, which is the limit": (
                max(len(self.requires), len(self.each)) <= limits.DETAILS
            ),
            f"has more than {limits.DEVIATIONS} skips and spikes, which is the limit": (
                len(self.skips) + len(self.spikes) <= limits.DEVIATIONS
            ),
            "needs a Duration above zero and no longer than its window": (
                self.duration is None or timedelta(0) < self.duration <= window
            ),
            "has a Duration, so it cannot have a trend, skips or spikes": (
                self.duration is None or not (self.trend or self.skips or self.spikes)
            ),
            f"has a trend that runs over {limits.TREND_MONTHS} months; give it an until": (
                not self.trend or bool(grows_until and grows_until - self.start <= last_month)
            ),
            "counts its end from now, so it needs an end, and a start that is now too": (
                Term.END not in self.from_now or bool(self.end and Term.START in self.from_now)
            ),
            "follows its usage, so its recurrence and intervals cannot be fixed": (
                not (self.follow and {Term.RECURRENCE, Term.INTERVALS} & set(self.fixed))
            ),
            "would have an occurrence outside its start and end; move it, or extend the part": all(
                self.start <= spike.start and spike.end - self.start <= window
                for spike in self.spikes
            ),
        }
        for rule, holds in rules.items():
            if not holds:
                raise InvalidOffer(f'Part "{self.name}" {rule}.')

    def _check_intervals(self) -> None:
        if not 1 <= len(self.intervals) <= limits.INTERVALS:
            raise InvalidOffer(
                f'Part "{self.name}" has {len(self.intervals)} intervals; '
                f"the limit is 1 to {limits.INTERVALS}."
            )
        for earlier, later in pairwise(self.intervals):
            if earlier.offset == later.offset:
                raise InvalidOffer(
                    f'Part "{self.name}" has two intervals with the offset '
                    f"{describe_length(later.offset)}. Give each offset one quantity."
                )
        last = self.intervals[-1]
        if self.recurrence is Recurrence.PERIODIC and not (last.offset and is_zero(last.quantity)):
            raise InvalidOffer(
                f'Part "{self.name}" is PERIODIC, so its last interval must have the quantity 0 '
                "and the period as its intervalStart."
            )


def constant_part(pool: str, amount: float, start: datetime, end: datetime | None) -> Part:
    """Return a part that has one amount throughout, in the pool's units."""
    return Part(
        pool=pool, start=start, end=end, intervals=(Interval(timedelta(0), Constant(amount)),)
    )
