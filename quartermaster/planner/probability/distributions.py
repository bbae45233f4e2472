"""Discrete distributions of demand: independent sums, comonotone sums and envelopes.

Values are ticks (scales.py). Every shortcut moves probability upwards, so none favours a yes.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from quartermaster.model.time.instants import Ints
from quartermaster.planner.step_budget import UNLIMITED, StepBudget

Floats = NDArray[np.float64]

# A sum is exact while it has at most this many possible values; else it is rounded up to a grid.
EXACT_POINTS = 1 << 16
GRID_POINTS = 1 << 13
# Long distributions lose the tails that lie below this, which is just above the noise of an FFT.
_NEGLIGIBLE = 3e-16
_SHORT = 256
# Below this many points, adding shifted copies beats an FFT.
_FEW = 24
_RUN_BINS, _RUN_TERMS = 1 << 14, 64
_POINTS_PER_STEP = 10_000
UNBOUNDED = 2**63 - 1


@dataclass(frozen=True, slots=True, eq=False)
class Distribution:
    """A PMF. `values` ascend by multiples of `step`; the mass `lost` counts as infinite."""

    values: Ints
    probs: Floats
    step: int
    lost: float = 0.0
    rounded: bool = False
    # Whether each value is known to be one step above the last.
    gapless: bool = False

    @classmethod
    def of(cls, values: Ints, probs: Floats, lost: float = 0.0) -> "Distribution":
        return cls(values, probs, int(np.gcd.reduce(values - values[0])), lost)

    @classmethod
    def certain(cls, value: int) -> "Distribution":
        return cls(np.array([value]), np.ones(1), 0)

    @property
    def span(self) -> int:
        return int(self.values[-1] - self.values[0])

    def tails(self) -> Floats:
        """Return each P(demand >= values[i]), then `lost`. Summed from the top, for precision."""
        return np.append(self.lost, self.probs[::-1]).cumsum()[::-1]

    def quantile(self, risk: float) -> int:
        """Return the least amount that demand exceeds with at most this probability."""
        spare = int(self.probs[:0:-1].cumsum().searchsorted(risk - self.lost, "right"))
        return int(self.values[-1 - spare]) if self.lost <= risk else UNBOUNDED

    def exceeds(self, amounts: Ints) -> Floats:
        return self.tails()[self.values.searchsorted(amounts, "right")]


ZERO = Distribution.certain(0)


def independent_sum(terms: Sequence[Distribution], budget: StepBudget = UNLIMITED) -> Distribution:
    terms = _with_short_ones_added(terms)
    # In pairs: equal sizes keep both the work and the number of roundings logarithmic.
    while len(terms) > 1:
        paired = [_convolve(a, b) for a, b in zip(terms[::2], terms[1::2], strict=False)]
        budget.spend(sum(len(term.values) for term in paired) / _POINTS_PER_STEP)
        terms = [*paired, *terms[2 * len(paired) :]]
    return terms[0] if terms else ZERO


def _with_short_ones_added(terms: Sequence[Distribution]) -> list[Distribution]:
    """Add terms of few points in runs, by shifted copies of one array. That is exact and quick."""
    short = sorted((term for term in terms if len(term.values) <= _FEW), key=lambda t: t.span)
    step = math.gcd(*(term.step for term in short)) or 1
    runs: list[list[Distribution]] = []
    bins = 0
    for term in short:
        bins += term.span // step
        if not runs or bins > _RUN_BINS or len(runs[-1]) == _RUN_TERMS:
            runs, bins = [*runs, []], term.span // step
        runs[-1].append(term)
    return [_sum_of_run(run, step) for run in runs] + [t for t in terms if len(t.values) > _FEW]


def _sum_of_run(run: Sequence[Distribution], step: int) -> Distribution:
    if len(run) == 1:
        return run[0]
    probs = np.ones(1)
    for term in run:
        probs = _shifted_copies(probs, _places(term, step), term.probs)
    places = np.flatnonzero(probs)
    values = sum(int(term.values[0]) for term in run) + step * places
    lost, rounded = sum(term.lost for term in run), any(term.rounded for term in run)
    return Distribution(values, probs[places], math.gcd(*(t.step for t in run)), lost, rounded)


def comonotone_sum(terms: Sequence[Distribution]) -> Distribution:
    """Add demands that always sit at the same quantile."""
    if len(terms) < 2:
        return terms[0] if terms else ZERO
    jumps = np.concatenate([term.values[1:] - term.values[:-1] for term in terms])
    # Rounded, so that chances which differ only by the order of summing make one point.
    chances = np.concatenate([term.tails()[1:-1] for term in terms]).round(14)
    order = (-chances).argsort(kind="stable")
    values = sum(int(term.values[0]) for term in terms) + np.append(0, jumps[order].cumsum())
    return _from_tails(values, np.append(chances[order], 0.0))


def envelope(terms: Sequence[Distribution]) -> Distribution:
    """Return the smallest distribution that is at least each term at every quantile."""
    if len(terms) == 1:
        return terms[0]
    values = np.unique(np.concatenate([term.values for term in terms]))
    exceeds = np.zeros(len(values))
    for term in terms:
        np.maximum(exceeds, term.exceeds(values), out=exceeds)
    return _from_tails(values, exceeds)


def _from_tails(values: Ints, exceeds: Floats) -> Distribution:
    probs = -np.diff(exceeds, prepend=1.0)
    return Distribution.of(values[probs > 0], probs[probs > 0], float(exceeds[-1]))


def _convolve(a: Distribution, b: Distribution) -> Distribution:
    if len(a.values) < len(b.values):
        a, b = b, a
    lost, rounded = a.lost + b.lost, a.rounded or b.rounded
    if not b.span:
        return Distribution(a.values + b.values[0], a.probs, a.step, lost, rounded, a.gapless)
    step = math.gcd(a.step, b.step)
    bins, pairs = (a.span + b.span) // step, len(a.values) * len(b.values)
    if pairs <= min(bins // 8, GRID_POINTS if rounded else EXACT_POINTS):
        values, places = np.unique((a.values[:, None] + b.values).ravel(), return_inverse=True)
        probs = np.bincount(places, np.outer(a.probs, b.probs).ravel()).astype(np.float64)
        return Distribution(values, probs, step, lost, rounded)
    if bins > (GRID_POINTS if rounded else EXACT_POINTS):
        # A power of two, so that sums which were rounded before mostly lie on the grid already.
        step, rounded = 1 << ((a.span + b.span) // GRID_POINTS).bit_length(), True
    probs = _convolve_on_grid(a, b, step)
    floor = int(a.values[0] + b.values[0])
    if len(probs) > _SHORT:
        significant = probs > _NEGLIGIBLE
        low, high = int(significant.argmax()), len(probs) - int(significant[::-1].argmax())
        lost += float(probs[high:].sum())
        probs[low] += probs[:low].sum()
        probs, floor = probs[low:high], floor + low * step
    values = floor + step * np.arange(len(probs))
    if not (gapless := bool(probs.all())):
        values, probs = values[probs > 0], probs[probs > 0]
    return Distribution(values, probs, step, lost, rounded, gapless)


def _places(term: Distribution, step: int) -> Ints:
    """Return its values' indices on a grid that starts at its floor, rounded up."""
    places: Ints = -((term.values[0] - term.values) // step)
    return places


def _dense(term: Distribution, step: int) -> Floats:
    if term.gapless and term.step == step:
        return term.probs
    return np.bincount(_places(term, step), term.probs).astype(np.float64)


def _shifted_copies(dense: Floats, places: Ints, probs: Floats) -> Floats:
    total = np.zeros(len(dense) + int(places[-1]))
    for place, prob in zip(places.tolist(), probs.tolist(), strict=True):
        total[place : place + len(dense)] += prob * dense
    return total


def _convolve_on_grid(a: Distribution, b: Distribution, step: int) -> Floats:
    dense, places_b = _dense(a, step), _places(b, step)
    size = len(dense) + int(places_b[-1])
    if len(places_b) <= _FEW:
        return _shifted_copies(dense, places_b, b.probs)
    other = _dense(b, step)
    if len(other) <= _SHORT:
        return np.convolve(dense, other).astype(np.float64)
    # An FFT is quick for any size with small factors.
    padded = min(odd << (size // odd).bit_length() for odd in (1, 3, 5))
    spectrum = np.fft.rfft(dense, padded) * np.fft.rfft(other, padded)
    return np.maximum(np.fft.irfft(spectrum, padded)[:size], 0.0)
