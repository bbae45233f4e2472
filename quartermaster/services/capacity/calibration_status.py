"""What a pool's calibration rests on, and what an oversold pool lacks, for people to read."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from quartermaster.forecast.calibration import FEWEST_DAYS, MEMORY, days_needed
from quartermaster.model.calibration import Calibration, Shortage
from quartermaster.model.pools import Pool
from quartermaster.model.time.instants import DAY
from quartermaster.services.capacity.calibrated_admission import shortage
from quartermaster.services.site import Site


@dataclass(frozen=True, kw_only=True)
class CalibrationStatus:
    rests_on: str
    parts: int = 0
    # The end of the measurements; None until the pool is calibrated.
    as_of: datetime | None = None
    has_lapsed: bool = False
    shortage: Shortage | None = None
    # The shortage as a sentence.
    warning: str | None = None


def calibration_status(site: Site, pool: Pool, now: datetime) -> CalibrationStatus | None:
    """Return None for a pool with a fixed correlation. It takes no database lock."""
    if not pool.calibrates:
        return None
    if (calibration := _stored(site, pool)) is None:
        return CalibrationStatus(rests_on=basis_text(None, pool))
    lack = shortage(site, pool.name, now)
    return CalibrationStatus(
        rests_on=basis_text(calibration, pool),
        parts=len(calibration.members),
        as_of=calibration.forecast.as_of,
        has_lapsed=calibration.has_lapsed,
        shortage=lack,
        warning=_shortage_text(lack, pool, now) if lack else None,
    )


def pool_basis(site: Site, pool: Pool) -> str:
    """Say what a pool's plan rests on. It names no tenant."""
    return basis_text(_stored(site, pool), pool)


def basis_text(calibration: Calibration | None, pool: Pool) -> str:
    declared = f"as declared, at a correlation of {pool.declared_correlation:g}"
    if not pool.calibrates:
        return f"Demand counts {declared} that the operator has fixed."
    if calibration is None:
        return f"Demand counts {declared}, until {FEWEST_DAYS} days of it have been measured."
    forecast, count = calibration.forecast, len(calibration.members)
    parts, end = f"{count} part{'s' * (count != 1)}", _minute(forecast.as_of)
    if calibration.has_lapsed:
        return (
            f"The calibration of {parts} has lapsed for lack of measurements, so the larger of "
            "what was declared and what was last needed is kept back."
        )
    days = forecast.measured / timedelta(days=1)
    text = (
        f"Calibrated on {days:.0f} days of measured demand of {parts}, up to {end}; "
        "anything else counts as declared."
    )
    if round(days) < (wanted := days_needed(pool.assurance)):
        cure = "" if wanted * DAY <= MEMORY else ", more than a pool remembers"
        text += f" To bear out this assurance takes {wanted} days{cure}."
    return text


def _stored(site: Site, pool: Pool) -> Calibration | None:
    with site.reading() as records:
        return records.calibrations.get(pool.name)


def _shortage_text(lack: Shortage, pool: Pool, now: datetime) -> str:
    since = "now" if lack.since <= now else _minute(lack.since)
    amount = f"{lack.amount:.0f}" if lack.amount >= 1000 else f"{lack.amount:.4g}"
    return (
        f"Oversold from {since}: up to {amount} {pool.units} are missing. Agreements stand, and "
        "nothing more is sold for those times. Add capacity, or agree on smaller terms."
    )


def _minute(time: datetime) -> str:
    return f"{time:%Y-%m-%d %H:%M} UTC"
