"""The report: whether each pool kept its promise in a span, and what overbooking earned."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from decimal import Decimal

from quartermaster.model.errors import InvalidRequest
from quartermaster.model.time.text import format_time

LONGEST_SPAN = timedelta(days=366)
# For each pool: the most shortfalls, parts and tenants that are listed, and the most gaps.
ROWS, GAPS = 5000, 10
# The cause of a shortfall that is no lapse: a degradation left a part less than its floor.
DEGRADATION = "degradation"


@dataclass(frozen=True, kw_only=True)
class ReportedShortfall:
    """A span in which a part got less than it was assured of."""

    tenant: str
    # Its AgreementId.
    agreement: str
    key: str
    part: str
    start: datetime
    # None: it still goes on.
    end: datetime | None
    short_by: float
    # "capacity", "back_end" or "degradation".
    cause: str
    # Whether it rests only on what tenants reported of themselves.
    self_reported: bool = False


@dataclass(frozen=True)
class Gap:
    """A span in which the pool's demand was not measured."""

    start: datetime
    end: datetime


@dataclass(frozen=True)
class Cost:
    amount: Decimal
    currency: str


@dataclass(frozen=True, kw_only=True)
class Consumption:
    """What a part or a tenant booked, used and lacked."""

    tenant: str
    peak_unit_hours: float
    # Both None without a sample. The burst is the use above the floor.
    used_unit_hours: float | None
    burst_unit_hours: float | None
    best_effort_unit_hours: float
    # One for each currency.
    best_effort_cost: tuple[Cost, ...]
    short_hours: float


@dataclass(frozen=True, kw_only=True)
class PartReport(Consumption):
    agreement: str
    key: str
    part: str
    highest_use: float | None


@dataclass(frozen=True, kw_only=True)
class TenantReport(Consumption):
    # The share of the pool's measured time in which this tenant had no shortfall.
    kept: float | None


@dataclass(frozen=True, kw_only=True)
class Revenue:
    currency: str
    total: Decimal
    # Of the total: for best effort, and for booked peaks that were beyond the capacity.
    best_effort: Decimal
    beyond_capacity: Decimal


@dataclass(frozen=True, kw_only=True)
class Overbooking:
    """The sum of the booked peaks against the pool's capacity."""

    capacity: float
    highest_peaks: float
    unit_hours_beyond: float
    revenue: tuple[Revenue, ...]


@dataclass(frozen=True, kw_only=True)
class PoolReport:
    pool: str
    units: str
    # The pool's assurance.
    promised: float
    # The share of the measured time with no shortfall in the pool, or None if none was measured.
    kept: float | None
    # The measured share of the span. Time in a shortfall counts as measured.
    coverage: float
    # The share of the span that is measured only by what tenants reported of themselves.
    self_reported: float
    shortfalls: tuple[ReportedShortfall, ...]
    # The longest first.
    gaps: tuple[Gap, ...]
    tenants: tuple[TenantReport, ...]
    parts: tuple[PartReport, ...]
    # How many there are, since the lists stop at a limit.
    shortfall_count: int
    gap_count: int
    tenant_count: int
    part_count: int
    # For operators only.
    overbooking: Overbooking | None


@dataclass(frozen=True, kw_only=True)
class Report:
    start: datetime
    end: datetime
    pools: tuple[PoolReport, ...]


def elapsed_span(
    start: datetime | None, end: datetime | None, now: datetime
) -> tuple[datetime, datetime]:
    """Return a report's span. It ends by now, and by default starts with its last month in UTC."""
    if start and end and end <= start:
        raise InvalidRequest("The end must come after the start.")
    end = min(end or now, now)
    if end.year < 1971 or (start and start.year < 1971):
        raise InvalidRequest("A report cannot start before 1971. Give a later span.")
    if start is None:
        last = end if end == now else end - timedelta.resolution
        start = last.replace(day=1, hour=0, minute=0, second=0, microsecond=0)
    if start > end:
        raise InvalidRequest(
            f"The span starts at {format_time(start)}, and it is {format_time(now)} at the site. "
            "A report covers only the past."
        )
    if end - start > LONGEST_SPAN:
        raise InvalidRequest(
            f"A report covers at most {LONGEST_SPAN.days} days. Ask for a shorter span."
        )
    return start, end
