"""Compute the figures of a market's runs, with their spread over the seeds."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean, stdev

import numpy as np

from quartermaster.simulation.market.engine import Trace

# A price is smoothed over this share of a run, and is at its level when this near to it.
_WINDOW, _NEAR = 1 / 20, 0.1


@dataclass(frozen=True)
class SeedValues:
    """One figure for each seed. NaN where a run had nothing to measure, which fails every test."""

    values: Sequence[float]

    @property
    def mean(self) -> float:
        return fmean(self.values)

    @property
    def deviation(self) -> float:
        return math.nan if math.isnan(self.mean) else stdev(self.values)

    def exceeds(self, other: "SeedValues") -> bool:
        """Whether these values exceed the other's, seed by seed, by over two standard errors."""
        gap = SeedValues([a - b for a, b in zip(self.values, other.values, strict=True)])
        return gap.mean > 2 * gap.deviation / math.sqrt(len(gap.values))

    def __str__(self) -> str:
        if math.isnan(self.mean):
            return "nothing to measure"
        return f"{shown(self.mean):g} ± {shown(self.deviation, 2):g}"


def shown(value: float, digits: int = 3) -> float | None:
    return None if math.isnan(value) else float(f"{value:.{digits}g}")


@dataclass(frozen=True)
class Figures:
    """The figures for one level of demand under one funding."""

    lease_share: SeedValues
    auction_share: SeedValues
    auction_price: SeedValues
    lease_price: SeedValues
    lease_price_paid: SeedValues
    # Shares of the jobs.
    leased: SeedValues
    unfunded: SeedValues
    # The auction price in the last quarter of a run, over that in the first and in the third.
    inflation: SeedValues
    late_drift: SeedValues
    settling_step: SeedValues
    # The auction price in each window, as a mean over the seeds.
    course: Sequence[tuple[float, float]]

    @classmethod
    def of(cls, traces: Sequence[Trace]) -> "Figures":
        prices = np.array([trace.auction_prices for trace in traces])
        quarters = [[fmean(part) for part in np.array_split(run, 4)] for run in prices]
        windows = np.array_split(np.arange(prices.shape[1]), round(1 / _WINDOW))
        return cls(
            lease_share=SeedValues([_mean(t.lease_shares) for t in traces]),
            auction_share=SeedValues([_mean(t.auction_shares) for t in traces]),
            auction_price=SeedValues([_mean(t.auction_prices) for t in traces]),
            lease_price=SeedValues([_mean(t.lease_prices) for t in traces]),
            lease_price_paid=SeedValues([_mean(t.lease_prices_paid) for t in traces]),
            leased=SeedValues([_ratio(t.leases, t.leases + t.bids + t.unfunded) for t in traces]),
            unfunded=SeedValues(
                [_ratio(t.unfunded, t.leases + t.bids + t.unfunded) for t in traces]
            ),
            inflation=SeedValues([_ratio(last, first) for first, _, _, last in quarters]),
            late_drift=SeedValues([_ratio(last, third) for _, _, third, last in quarters]),
            settling_step=SeedValues([_settling_step(t.auction_prices) for t in traces]),
            course=[(int(w[-1]) + 1, round(float(prices[:, w].mean()), 6)) for w in windows],
        )


def _settling_step(prices: Sequence[float]) -> float:
    """Return the step at which the smoothed price first nears its mean over the second half."""
    width, level = round(len(prices) * _WINDOW), fmean(prices[len(prices) // 2 :])
    smoothed = np.convolve(prices, np.ones(width) / width, "valid")
    near = np.flatnonzero(abs(smoothed - level) < _NEAR * level)
    return width + int(near[0]) if near.size else math.nan


def _mean(values: Sequence[float]) -> float:
    return _ratio(math.fsum(values), len(values))


def _ratio(above: float, below: float) -> float:
    return above / below if below else math.nan
