"""What maintenance and lost nodes take from a pool, and whether that leaves it short."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from quartermaster.model.agreements.degradations import Maintenance
from quartermaster.model.pools import Pool
from quartermaster.model.time.instants import MICROSECOND
from quartermaster.model.units import describe_amount
from quartermaster.planner.timeline.outlook import Bucket
from quartermaster.services.capacity.pools import outlook
from quartermaster.services.site import Site


@dataclass(frozen=True)
class PoolState:
    pool: Pool
    totals: Bucket
    windows: list[Maintenance]

    @property
    def warning(self) -> str | None:
        """Say what is out of use and what is lacking, if anything is."""
        totals, units, sentences = self.totals, self.pool.units, []
        if totals.short:
            bound = "" if totals.exact else "up to "
            sentences.append(f"Short by {bound}{describe_amount(totals.short, units)} now.")
        if totals.maintenance:
            left = describe_amount(self.pool.capacity - totals.maintenance, units)
            causes = " and ".join(sorted({cause_of(each) for each in self.windows}))
            sentences.append(f"Because of {causes}, the capacity is down to {left}.")
        return " ".join(sentences) or None


def present_state(site: Site, pool: Pool, now: datetime) -> PoolState:
    (totals,) = outlook(site, pool.name, [now, now + MICROSECOND], now)
    return PoolState(pool, totals, windows_during(site, pool, [totals]))


def windows_during(site: Site, pool: Pool, buckets: Sequence[Bucket]) -> list[Maintenance]:
    """Return the windows that meet these buckets, without the reasons, which are the operator's."""
    if not (reduced := [each for each in buckets if each.maintenance]):
        return []
    with site.reading() as records:
        windows = records.maintenance.between(pool.name, reduced[0].start, reduced[-1].end)
    return [
        replace(window, reason="")
        for window in sorted(windows, key=lambda window: window.start)
        if any(window.start < b.end and b.start < (window.end or b.end) for b in reduced)
    ]


def cause_of(window: Maintenance) -> str:
    return "lost nodes" if window.is_automatic else "maintenance"
