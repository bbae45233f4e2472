"""Bursts: demand above a part's floor, and what the site remembers of each."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from decimal import Decimal
from typing import NamedTuple

# Four whole weeks, so that every weekday counts alike.
ALLOWANCE_WINDOW = timedelta(days=28)
# How long a burst can run before the site sees it, and a decision before the back end has it.
POLLING_DELAY = timedelta(seconds=5)


class PartKey(NamedTuple):
    agreement: str
    part: str


@dataclass(frozen=True)
class Reading:
    """What a back end or a meter measured of one part, in the pool's units."""

    used: float
    # Jobs or pods that could run, and wait.
    waiting: float = 0
    # The most that its work could have now, if that is less than it wants.
    available: float = math.inf
    # When its use last fell, if the back end remembers. It dates an end that no server saw.
    fell_at: datetime | None = None

    @property
    def demand(self) -> float:
        return self.used + self.waiting


def split_reading(reading: Reading, bounds: Sequence[tuple[float, float]]) -> list[Reading]:
    """Share a tenant's reading among its parts, each given as its floor and its assured amount.

    Floors are filled first, then assured amounts in order. The rest goes to the widest part.
    """

    def split(total: float) -> list[float]:
        amounts = [0.0] * len(bounds)
        for side in (0, 1):
            for nth, bound in enumerate(bounds):
                total -= (more := min(total, bound[side] - amounts[nth]))
                amounts[nth] += more
        if bounds:
            amounts[max(range(len(bounds)), key=lambda n: bounds[n][1] - bounds[n][0])] += total
        return amounts

    lacks = reading.available < reading.demand
    available = split(reading.available) if lacks else [math.inf] * len(bounds)
    return [
        Reading(used, demand - used, most, reading.fell_at)
        for used, demand, most in zip(
            split(reading.used), split(reading.demand), available, strict=True
        )
    ]


@dataclass
class Bucket:
    """The allowance of one declared quantity, with an item for each layer above its floor."""

    # The instant up to which it has earned.
    at: int
    widths: list[float]
    shares: list[float]
    # Seconds earned less seconds spent. It is below zero when allowance was used early.
    balances: list[float]
    # How many layers the present burst spends, and whether it wants one more that has run out.
    spending: int = 0
    is_dry: bool = False


@dataclass(kw_only=True)
class BurstState:
    """One part's burst, as accounted up to the instant `at`. Amounts are above its floor."""

    tenant: str
    at: int
    buckets: dict[str, Bucket] = field(default_factory=dict)
    # Stands for the terms that were last seen, and when the clock alone next changes anything.
    stamp: str = ""
    due: int = 0
    floor: float = 0
    each: dict[str, float] = field(default_factory=dict)
    # The end of the active period, which ends all demand.
    period_end: int = 0

    # What it wants, by each way of saying so. `used` is the part of `measured` that runs.
    measured: float = 0
    used: float = 0
    acquired: float = 0
    # What it asked for or had taken away, while there is no room for that.
    refused: float = 0
    # Since when it has waited for each assured amount.
    waiting: list[tuple[int, float]] = field(default_factory=list)
    # Whether the tenant has acquired or released in this active period.
    is_stated: bool = False
    # Whether the back end has stopped answering, so that `measured` is only the last known.
    is_stale: bool = False

    # The most that its allowance assures, and the most that it may take by itself.
    assured: float = 0
    limit: float = 0
    granted: float = 0
    # What it really has of that, and pays for above `assured`.
    served: float = 0
    # Assured demand while that is not granted.
    owed: float = 0
    # When its burst began to run before the site saw it.
    unseen: tuple[int, int] | None = None
    # Until when each slice of its assured burst could go on, which later bookings must respect.
    protected: list[tuple[int, float]] = field(default_factory=list)
    # From when the tenant was told that its burst can be taken back.
    reclaim_at: int | None = None

    # Why funds or a quota bar best effort, and when that was last checked.
    barred: str | None = None
    checked_at: int = 0
    # Unit-seconds of assured bursts that it had, less those in its price so far.
    unpaid: float = 0
    # What best effort has cost and the bank has not taken; when it began, and was last billed.
    unbilled: Decimal = Decimal(0)
    borrowed_at: int | None = None
    billed_at: int = 0

    @property
    def wanted(self) -> float:
        return max(self.measured, self.acquired)

    @property
    def best_effort(self) -> float:
        return max(self.served - self.assured, 0)


@dataclass(kw_only=True)
class PoolBursts:
    """What a pool's parts share. Amounts are by dimension, and "" is the main capacity."""

    # The sums of its parts' `protected` slices and of their best effort.
    protected: dict[str, list[tuple[int, float]]] = field(default_factory=dict)
    best_effort: dict[str, float] = field(default_factory=dict)
    # By tenant, the unit-seconds of allowance that it used early and did not stay to earn.
    debts: dict[str, float] = field(default_factory=dict)
    # When the back end or the meter last answered.
    seen_at: int = 0
    # What the running parts used at `seen_at`. One with no reading counts with what it holds.
    used: float = 0
    # Why the meter's last poll failed.
    meter_problem: str | None = None
    # Since when all demand has been measured without a gap.
    measured_since: int | None = None


@dataclass(frozen=True)
class AllowanceLeft:
    """How much longer a part is assured of amounts up to `amount`, its floor included."""

    amount: float
    left: timedelta


@dataclass(frozen=True, kw_only=True)
class BestEffortUse:
    """What a part had beyond its allowance in a span of at most a day, and what that cost."""

    agreement: str
    part: str
    pool: str
    tenant: str
    start: datetime
    end: datetime
    unit_hours: float
    # Both None at a site without prices.
    price: Decimal | None = None
    currency: str | None = None


@dataclass(frozen=True)
class Headroom:
    """What a back end keeps free for bursts during a span, on top of all allotments."""

    start: datetime
    end: datetime
    amount: float
