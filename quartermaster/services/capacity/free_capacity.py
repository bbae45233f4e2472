"""What is left of a pool, in its main capacity and in each other dimension."""

import math
from collections.abc import Iterable, Mapping
from datetime import datetime

from quartermaster.model.agreements.degradations import Maintenance
from quartermaster.model.delivery.tracking import round_amount
from quartermaster.model.pools import Pool
from quartermaster.store.database import Repositories

_ROUNDING = 1e-6


class FreeCapacity:
    def __init__(self, pool: Pool, windows: Iterable[Maintenance], now: datetime) -> None:
        out_of_use = math.fsum(
            pool.capacity if window.amount is None else window.amount
            for window in windows
            if window.pool == pool.name and window.start <= now
            if window.end is None or now < window.end
        )
        usable = max(pool.capacity - out_of_use, 0)
        share = usable / pool.capacity if usable else 0
        # None is the main capacity. Maintenance takes the same share of every dimension.
        self.left: dict[str | None, float] = {None: usable}
        self.left.update({name: size.capacity * share for name, size in pool.dimensions.items()})

    def take(self, amount: float, each: Mapping[str, float]) -> None:
        for name, size in self._sizes(each).items():
            self.left[name] -= amount * size

    def most(self, each: Mapping[str, float]) -> float:
        """Return the largest amount that fits, of units that each take this much."""
        fitting = min(self.left[name] / size for name, size in self._sizes(each).items())
        return max(round_amount(fitting), 0)

    @property
    def is_overdrawn(self) -> bool:
        return any(left < -_ROUNDING for left in self.left.values())

    def _sizes(self, each: Mapping[str, float]) -> dict[str | None, float]:
        return {name: size for name in self.left if (size := each.get(name, 0) if name else 1)}


def auction_size(
    records: Repositories, pool: Pool, time: datetime, windows: Iterable[Maintenance] | None = None
) -> float:
    """Return what the bids share at a time. Maintenance comes out of the auction before leases."""
    if (auction := records.settings.get().tariff.auctions.get(pool.name)) is None:
        return 0
    windows = records.maintenance.current(time) if windows is None else windows
    usable = FreeCapacity(pool, windows, time).left[None]
    return max(round_amount(usable - max(pool.capacity - auction.size, 0)), 0)


def even_share(pool: Pool) -> dict[str, float]:
    """Return what goes with one unit, by dimension, when the pool is divided evenly."""
    sizes = pool.dimensions.items() if pool.capacity else ()
    return {name: size.capacity / pool.capacity for name, size in sizes}
