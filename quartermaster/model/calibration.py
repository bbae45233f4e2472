"""What a pool has learnt from measured demand: the capacity that its measured parts need."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from quartermaster.model.delivery.bursts import PartKey


@dataclass(frozen=True)
class LeadStep:
    """The need from `lead` after the end of the measurements, until the next step."""

    lead: timedelta
    # In the pool's units, for each hour of the week on the wall clock, from Monday 00:00.
    hourly: tuple[float, ...]


@dataclass(frozen=True)
class NeedForecast:
    """The capacity that keeps a pool's assurance for demand like that measured up to `as_of`."""

    as_of: datetime
    time_zone: str
    # The first has no lead and the last never ends. At no hour is a step below the one before it.
    steps: tuple[LeadStep, ...]
    # The measured time that it rests on.
    measured: timedelta
    # The share of that time in which demand passed what earlier data had forecast.
    missed: float


@dataclass(frozen=True, kw_only=True)
class Calibration:
    """A pool's forecast, and the parts that count together at it instead of as declared."""

    # Of the members' total, in which each counts at least its floor.
    forecast: NeedForecast
    members: tuple[PartKey, ...]
    # The pool's assurance when the forecast was made.
    assurance: float
    made_at: datetime
    # Whether measurements stopped, so that the forecast was raised to what the members declared.
    has_lapsed: bool = False


@dataclass(frozen=True)
class Shortage:
    """What an oversold pool lacks, in its units."""

    # The first moment at which it lacks anything.
    since: datetime
    # The most that it ever lacks, and when it first lacks that much.
    amount: float
    worst_at: datetime
