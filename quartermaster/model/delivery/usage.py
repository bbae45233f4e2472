"""What tenants really used, and how that compares with what they declared."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta

from quartermaster.model import limits
from quartermaster.model.agreements.agreement import Agreement, State
from quartermaster.model.agreements.parts import Part
from quartermaster.model.agreements.shortfalls import Shortfall
from quartermaster.model.errors import InvalidRequest, did_you_mean
from quartermaster.model.limits import check_label
from quartermaster.model.time.text import format_time, in_utc

# Four whole weeks, so that every weekday counts alike.
REVIEW_DAYS = 28
# A reporter's clock may run this far ahead of the site's.
_CLOCK_SKEW = timedelta(minutes=1)


@dataclass(frozen=True)
class Sample:
    part: str
    time: datetime
    amount: float

    def __post_init__(self) -> None:
        check_label(self.part, "The part of a sample")
        object.__setattr__(self, "time", in_utc(self.time, "The time of a sample"))
        if not 0 <= self.amount <= limits.VALUE:
            raise InvalidRequest(
                f"{self} has the amount {self.amount:g}; it must be a number from 0 to "
                f"{limits.VALUE:g}."
            )

    def __str__(self) -> str:
        return f'The sample of part "{self.part}" at {format_time(self.time)}'


@dataclass(frozen=True)
class Share:
    """What a part used at its latest sample, and how much of that the pool can serve."""

    time: datetime
    demand: float
    served: float


@dataclass(frozen=True, kw_only=True)
class Review:
    """One part's usage against its declaration. It holds no figure of another tenant."""

    part: str
    pool: str
    units: str
    samples: int
    # How many of the samples were above the most that was declared for their time,
    above_peak: int
    # and above the amount that was declared to be enough with the pool's assurance.
    above_quantile: int
    # Whether chance cannot explain that.
    over: bool
    share: Share | None = None
    # The part with a profile that fits its usage, if its present one does not.
    correction: Part | None = None
    # Why a part that is over has no correction.
    reason: str | None = None
    # For a part that follows its usage: what kept the site's last try from doing so.
    not_followed: str | None = None


@dataclass(frozen=True, kw_only=True)
class PoolReview:
    pool: str
    assurance: float
    # The share of the reported time in which total usage was above capacity. None with no samples.
    time_above_capacity: float | None
    # Where the pool would lack most if every corrected profile were booked.
    shortfall: Shortfall | None
    at_risk: bool
    # The share of the pool's measured time with no shortfall. None if no time was measured.
    kept: float | None = None
    # The shares of its parts' running time that were measured, and that only tenants reported.
    coverage: float = 0
    self_reported: float = 0
    # The share of the time in which all of its uncertain parts were measured at once.
    fully_measured: float = 0


def with_corrections(parts: Iterable[Part], reviews: Iterable[Review]) -> tuple[Part, ...]:
    corrections = {review.part: review.correction for review in reviews}
    return tuple(corrections.get(part.name) or part for part in parts)


def batches(samples: Iterable[Sample]) -> list[list[Sample]]:
    """Split samples into reports. The first has each part's oldest and newest, to fail early."""
    ordered = sorted({(s.part, s.time): s for s in samples}.values(), key=lambda s: s.time)
    ends = {end for way in (ordered, ordered[::-1]) for end in {s.part: s for s in way}.values()}
    ordered.sort(key=lambda sample: sample not in ends)
    return [ordered[nth : nth + limits.SAMPLES] for nth in range(0, len(ordered), limits.SAMPLES)]


def check_batch(size: int) -> None:
    if not 1 <= size <= limits.SAMPLES:
        raise InvalidRequest(f"The report has {size} samples; the limit is 1 to {limits.SAMPLES}.")


def check_samples(samples: Iterable[Sample], agreement: Agreement, now: datetime) -> None:
    if agreement.state is not State.OBSERVED:
        raise InvalidRequest(
            f"The agreement is {agreement.state.in_words}; only a confirmed one takes usage."
        )
    names = dict.fromkeys(part.name for part in agreement.parts)
    for sample in samples:
        if sample.part not in names:
            raise InvalidRequest(
                f'The agreement has no part "{sample.part}". It has: {", ".join(names)}.'
                + did_you_mean(sample.part, names)
            )
        check_time(sample.time, sample, now)


def check_time(time: datetime, subject: object, now: datetime) -> None:
    if time > now + _CLOCK_SKEW:
        raise InvalidRequest(
            f"{subject} is in the future; it is {format_time(now)} here. "
            "Check the reporter's clock and time zone."
        )
    if time < now - timedelta(days=limits.USAGE_DAYS):
        raise InvalidRequest(
            f"{subject} is older than {limits.USAGE_DAYS} days, which is the limit. Leave it out."
        )


def check_days(days: int) -> None:
    if not 1 <= days <= limits.USAGE_DAYS:
        raise InvalidRequest(f"A review covers 1 to {limits.USAGE_DAYS} days.")
