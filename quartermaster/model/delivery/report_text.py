"""The report's findings in words, for the command and the console."""

import math
from datetime import datetime

from quartermaster.model.delivery.report import DEGRADATION, PoolReport, ReportedShortfall
from quartermaster.model.delivery.status import Cause

CAUSES = {
    Cause.CAPACITY.value: "The pool was full.",
    Cause.BACK_END.value: "The back end did not deliver.",
    DEGRADATION: "The pool had lost capacity.",
}
# Shares that differ by less are equal but for rounding.
_NOISE = 1e-12


def was_kept(pool: PoolReport) -> bool | None:
    """Return whether the promise was kept, or None if the time not measured could change that."""
    worst = (pool.kept or 0) * pool.coverage
    if pool.kept is not None and worst >= pool.promised - _NOISE:
        return True
    return False if worst + 1 - pool.coverage < pool.promised - _NOISE else None


def verdict(pool: PoolReport) -> str:
    promise = f"the promise of {pool.promised * 100:.9g}%"
    if pool.kept is None:
        return f"nothing was measured, so it is not known whether {promise} was kept."
    if (kept := was_kept(pool)) is not None:
        return f"{promise} was {'kept' if kept else 'broken'}."
    so_far = "held" if pool.kept >= pool.promised - _NOISE else "did not hold"
    return f"{promise} {so_far} in the measured time. The rest is not known."


def longest_shortfalls(pool: PoolReport, until: datetime, count: int) -> list[ReportedShortfall]:
    """Return so many of the longest, in order of start."""
    longest = sorted(pool.shortfalls, key=lambda each: each.start - (each.end or until))
    return sorted(longest[:count], key=lambda each: each.start)


def describe_share(share: float) -> str:
    """Round down, so that a little short of all never reads as 100%."""
    if 0 < share < 1e-5:
        return "under 0.001%"
    return f"{math.floor(share * 1e5 + 1e-7) / 1e3:g}%"
