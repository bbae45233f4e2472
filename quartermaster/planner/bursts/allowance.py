"""The burst allowance of one part: a token bucket for each layer of each declared quantity.

A layer that is declared for a share of the time earns that share of every second in which its
quantity holds. It may spend in advance what it will earn in the next 28 days, and never has more
than any 28 days earn. Demand spends it whether or not it is served, so a tenant can be owed no
more than it declared.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from quartermaster.model.delivery.bursts import ALLOWANCE_WINDOW, Bucket
from quartermaster.model.time.instants import DAY, MICROSECOND, SECOND
from quartermaster.planner.bursts.declaration import Declaration, DeclaredLevel, Layers
from quartermaster.planner.probability.distributions import Floats

_WINDOW = ALLOWANCE_WINDOW // MICROSECOND
# No back end starts work in less time than this, so less assures no new burst.
LEAST_SECONDS = 5
# A layer that ran out and is still wanted waits for this much, or for a quarter of a full bucket.
# Otherwise every few seconds of refill would start work only to have it taken back.
_RESUME_SECONDS = 3600
_EMPTY_SECONDS = 1e-3
# Earnings from further back than this are not counted, which bounds the work.
_LOOK_BACK = 400 * DAY


@dataclass(frozen=True)
class AllowanceStatus:
    """A part's allowance at one instant, for a given burst."""

    level: DeclaredLevel
    # For each layer, the seconds that are left.
    left: Floats
    # The lowest so many layers are assured, and the burst spends the lowest `spending` of them.
    assured: int
    spending: int
    # All this holds until then if the burst does. `runs_out` says that a layer then runs out.
    until: int
    runs_out: bool

    @property
    def height(self) -> float:
        """The highest burst that is assured."""
        return self.level.layers.height_of(self.assured)


class BurstAllowance:
    """Updates the `buckets` that it is given. Times are instants, and must not go back."""

    def __init__(self, declaration: Declaration, buckets: dict[str, Bucket]) -> None:
        self.declaration, self._buckets = declaration, buckets

    def status(self, at: int, demand: float) -> AllowanceStatus:
        """Return what is assured from `at` on, if the part wants `demand` in all."""
        level, until = self.declaration.level_at(at)
        layers = level.layers
        if not len(layers.tops):
            return AllowanceStatus(level, layers.tops, 0, 0, until, False)
        key, shares, wanted = layers.key, layers.shares, layers.reached_by(demand - level.floor)
        bucket = self._buckets.get(key) or _unused(layers, at)
        ahead, most = self._earn(key, bucket, at)
        left = np.array(bucket.balances) + shares * ahead
        least = np.full(len(left), float(LEAST_SECONDS))
        least[: bucket.spending] = _EMPTY_SECONDS
        if bucket.is_dry and wanted > (dry := bucket.spending):
            least[dry] = np.clip(shares[dry] * most / 4, LEAST_SECONDS, _RESUME_SECONDS)
        assured = int(np.append(left >= least, False).argmin())
        spending = min(wanted, assured)
        bucket.spending, bucket.is_dry = spending, wanted > assured
        if spending:
            # A trend changes the widths. A debt is reckoned by the widest that were spent.
            bucket.widths = np.maximum(bucket.widths, layers.widths).tolist()
            self._buckets[key] = bucket

        # What comes within a window's reach is the refill.
        edges = self.declaration.edges(at + _WINDOW, min(until, at + DAY) + _WINDOW)
        refill = self.declaration.seconds_in(key, at + _WINDOW, edges)
        seconds = (edges - edges[0]) / SECOND
        ends = [
            np.interp(left[nth], seconds - shares[nth] * refill, seconds)
            for nth in np.flatnonzero(left + shares * refill[-1] < seconds[-1])
            if nth < spending
        ]
        resumes = seconds[-1]
        if assured < len(left) and shares[assured] * most >= least[assured]:
            lacking = (least[assured] - left[assured] + _EMPTY_SECONDS) / shares[assured]
            resumes = np.interp(lacking, refill, seconds) if lacking < refill[-1] else resumes
        until = at + max(round(min([resumes, *ends]) * SECOND), 1)
        return AllowanceStatus(
            level, left, assured, spending, until, bool(ends) and min(ends) <= resumes
        )

    def spend(
        self, start: int, end: int, demand: float, above_floor: float = 0
    ) -> Iterator[tuple[int, int, AllowanceStatus]]:
        """Spend for a span of steady demand, and yield each stretch with its status.

        The part wants `demand`, or `above_floor` on top of each floor if that is more.
        """
        while start < end:
            floor = self.declaration.level_at(start)[0].floor
            status = self.status(start, max(demand, floor + above_floor))
            until = min(status.until, end)
            if status.spending:
                balances = self._buckets[status.level.layers.key].balances
                for nth in range(status.spending):
                    balances[nth] -= (until - start) / SECOND
            yield start, until, status
            start = until

    def take_overdraft(self, at: int) -> float:
        """After the terms have changed or ended, remove what was spent and will never be earned.

        Returns it in unit-seconds, for the tenant to owe.
        """
        owed = 0.0
        for key, bucket in list(self._buckets.items()):
            ahead, most = self._earn(key, bucket, at)
            over = np.minimum(np.array(bucket.balances) + np.array(bucket.shares) * ahead, 0)
            bucket.balances = (bucket.balances - over).tolist()
            owed -= float(over @ bucket.widths)
            if not most:
                del self._buckets[key]
        return owed if owed > _EMPTY_SECONDS else 0

    def repay(self, at: int, debt: float) -> float:
        """Take a tenant's debt, in unit-seconds, from the present layers. Returns the rest."""
        layers = self.declaration.level_at(at)[0].layers
        if not (debt and len(layers.tops)):
            return debt
        bucket = self._buckets.setdefault(layers.key, _unused(layers, at))
        ahead, _ = self._earn(layers.key, bucket, at)
        left = np.maximum(np.array(bucket.balances) + layers.shares * ahead, 0)
        whole = float(left @ layers.widths)
        if paid := min(debt, whole):
            bucket.balances = (bucket.balances - left * (paid / whole)).tolist()
        return debt - paid

    def _earn(self, key: str, bucket: Bucket, at: int) -> tuple[float, float]:
        """Bring a bucket up to `at`. Returns its seconds in the next window and in the fullest."""
        declaration, shares = self.declaration, np.array(bucket.shares)
        edges = declaration.edges(at - _WINDOW, at + _WINDOW)
        starts = np.where(edges <= at, edges, edges - _WINDOW)
        starts = np.append(starts, at)
        windows = declaration.seconds_in(key, starts, starts + _WINDOW)
        ahead, most = float(windows[-1]), float(windows.max())
        earned = shares * declaration.seconds_in(key, max(min(bucket.at, at), at - _LOOK_BACK), at)
        bucket.balances = np.minimum(bucket.balances + earned, shares * (most - ahead)).tolist()
        bucket.at = max(at, bucket.at)
        return ahead, most


def _unused(layers: Layers, at: int) -> Bucket:
    full = [math.inf] * len(layers.tops)
    return Bucket(at, layers.widths.tolist(), layers.shares.tolist(), full)
