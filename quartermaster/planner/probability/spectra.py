"""Close upper bounds on the capacity needed at many instants, from characteristic functions.

The characteristic functions of independent demands multiply, so each instant costs only
the levels that differ from its neighbour's. Vaaler's trigonometric polynomial is nowhere below the
indicator of an interval, so a few low frequencies bound a tail, whatever the higher ones are.
"""

import math
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from quartermaster.model.time.instants import Ints
from quartermaster.planner.probability.bounds import Bounds
from quartermaster.planner.probability.distributions import UNBOUNDED, Floats
from quartermaster.planner.probability.levels import (
    SMALLEST,
    Changes,
    Complexes,
    Levels,
    Table,
    batches,
)
from quartermaster.planner.probability.scales import TYPICAL_TICKS, Scale
from quartermaster.planner.step_budget import StepBudget

# The shortest wave worth having, in ticks. A bound is about half a wave too high.
_FINEST = TYPICAL_TICKS / 2048
_FEWEST_WAVES, _MOST_WAVES = 32, 512
# With correlation, most risk lies in moving together, and the independent case matters less.
_MOST_WAVES_CORRELATED = 128
# A total of whole units within a window of this many is computed exactly.
_EXACT_UNITS = 1024
# The share of the risk that is set aside for totals above the window.
_BEYOND = 1e-3
# Room for the rounding of floats, and the risk beyond an exact window: both within the tolerance.
_NOISE = 5e-11
# The shares of the risk that are tried for the independent case, from none to all.
_SHARES_APART = np.concatenate([[0], np.geomspace(1e-4, 0.1, 24), np.linspace(0.125, 1, 36)])
# With this many uncertain levels, most waves fade: all of them together add at most this risk.
_MANY, _FADED = 150, 1e-3
# Numbers in memory, at 16 bytes each.
_IN_MEMORY = 1 << 20
_NUMBERS_PER_STEP = 50_000
_STRIDE = 16
# Squares are taken in this many ticks, so that their sums fit 64 bits.
_COARSE = 2**22


class Spectra:
    """Bounds totals of `apart` levels, which are `together` when all demands move together."""

    def __init__(
        self, apart: Levels, together: Levels, scale: Scale, bounds: Bounds, budget: StepBudget
    ) -> None:
        self._apart, self._together, self._scale = apart, together, scale
        self._bounds, self._budget = bounds, budget
        correlation = scale.correlation
        shares = _SHARES_APART if correlation else np.ones(1)
        self._risks_together = bounds.risk_together * (1 - shares)
        self._risks_apart = (scale.risk - correlation * self._risks_together) / (1 - correlation)

    def enough(self, table: Table, rows: Ints) -> Ints:
        """Return a capacity that is surely enough at each instant, given its levels and its row.

        It depends on that instant's levels alone, and a constant demand adds just its amount.
        """
        changes = Changes(table)
        self._budget.spend(2 + (table.size + 10 * len(changes)) / _NUMBERS_PER_STEP)
        if not len(changes):
            return np.zeros(len(table), np.int64)
        floors, whole = changes.sums(self._apart.floors(changes.ids)), self._whole(changes)
        tops, periods, waves = self._windows(changes, rows, floors, whole)
        enough = np.empty((len(table), len(self._risks_apart)), np.int64)
        for period, count in set(zip(periods.tolist(), waves.tolist(), strict=True)):
            alike = np.flatnonzero((periods == period) & (waves == count))
            for some in batches(alike, abs(count), _IN_MEMORY):
                own = changes if len(some) == len(table) else Changes(table[some])
                enough[some] = self._quantiles_apart(own, tops[some], period, count)
        enough = self._on_grid(enough, whole) + floors[:, None]
        if self._scale.correlation:
            enough = np.maximum(enough, self._quantiles_together(changes))
        least: Ints = enough.min(axis=1)
        return least

    def _whole(self, changes: Changes) -> NDArray[np.bool_]:
        """Whether all of each instant's values are whole units above their floors."""
        unit, broken = self._scale.ticks_per_unit, np.ones(len(changes.ids), np.int64)
        if unit.denominator == 1:
            for places, values, _ in self._apart.padded(changes.ids):
                broken[places] = (values % unit.numerator).any(axis=1)
        whole: NDArray[np.bool_] = changes.sums(broken) == 0
        return whole & (unit.denominator == 1)

    def _windows(
        self, changes: Changes, rows: Ints, floors: Ints, whole: NDArray[np.bool_]
    ) -> tuple[Ints, Ints, Ints]:
        """Return each window's top above the floor, its width, and its waves: negative if exact."""
        scale, unit = self._scale, math.ceil(self._scale.ticks_per_unit)
        moments = np.empty((2, len(changes.ids)), np.int64)
        for places, values, probs in self._apart.padded(changes.ids):
            moments[0, places] = (probs * values).sum(axis=1)
            moments[1, places] = np.ceil((probs * (values / _COARSE) ** 2).sum(axis=1))
        means, squares = map(changes.sums, moments)

        def window(risk: float) -> tuple[Ints, Floats]:
            tops = self._bounds.ceiling_apart(rows, risk) - floors
            # Maurer's bound on the lower tail. What lies below comes round to count as too high.
            lows = means - np.sqrt(-2 * math.log(risk) * squares) * _COARSE
            return tops, tops - np.maximum(lows, 0)

        tops, widths = window(scale.risk * _BEYOND)
        # The margin keeps the lowest totals from leaking round into the highest.
        periods = _power_of_two(widths * 1.1)
        most = _MOST_WAVES_CORRELATED if scale.correlation else _MOST_WAVES
        needed = np.clip(periods / _FINEST, _FEWEST_WAVES, most)
        waves = np.ceil(needed / _STRIDE).astype(np.int64) * _STRIDE
        highs, widths = window(_NOISE / 2)
        units = _power_of_two(np.maximum(widths / unit + 1, 2 * _STRIDE))
        exact = whole & (units <= _EXACT_UNITS)
        return (
            np.where(exact, highs // unit * unit, tops),
            np.where(exact, units * unit, periods),
            np.where(exact, -units // 2, waves),
        )

    def _on_grid(self, amounts: Ints, whole: NDArray[np.bool_]) -> Ints:
        """Round down to whole units where no total lies between, and otherwise up a little."""
        per_unit = self._scale.ticks_per_unit
        digits = math.floor(math.log10(_FINEST / per_unit / 8))
        step, unit = max(round(per_unit * 10.0**digits), 1), math.ceil(per_unit)
        return np.where(whole[:, None], amounts // unit * unit, -(-amounts // step) * step)

    def _quantiles_apart(self, changes: Changes, tops: Ints, period: int, waves: int) -> Ints:
        """Return, for each instant and risk, a bound on its independent total above its floor."""
        is_exact, waves = waves < 0, abs(waves)
        self._budget.spend(2 + len(tops) * (0.1 + waves / 2_000))
        kept = np.full(len(tops), waves) if is_exact else self._kept(changes, period, waves)
        spectra = self._spectra_of_totals(changes, len(tops), period, int(kept.max()))
        aside = 0 if is_exact else self._scale.risk * (_BEYOND + _FADED)
        spare = self._risks_apart - _NOISE - aside
        found = np.empty((len(tops), len(spare)), np.int64)
        frequencies = np.arange(1, spectra.shape[1] + 1)
        for some in batches(np.arange(len(tops)), 2 * waves):
            turns = np.exp(-2j * np.pi * np.outer(tops[some] % period / period, frequencies))
            # The characteristic function of the depth below the top, in periods, conjugated.
            turned = spectra[some] * turns * (frequencies <= kept[some, None])
            tails = _exact_tails(turned) if is_exact else _tail_bounds(turned, waves)
            rising = np.minimum.accumulate(tails[:, ::-1], axis=1)[:, ::-1]
            depths = np.array([row.searchsorted(spare, "right") for row in rising]) - 1
            amounts = tops[some, None] - np.floor(depths * (period / tails.shape[1]))
            found[some] = np.where(depths < 0, UNBOUNDED // 2, np.maximum(amounts, 0))
        return found

    def _kept(self, changes: Changes, period: int, waves: int) -> Ints:
        """Return how many of each instant's waves matter. The rest have provably faded.

        Any two points of a level, with chances p and q and d apart, shrink the size of the
        characteristic function at t by a factor of at least exp(pq(1 - cos td)).
        """
        cuts, ids = self._apart.cuts, changes.ids
        many = changes.sums((cuts[ids + 1] - cuts[ids] > 1).astype(np.int64)) >= _MANY
        kept, size = np.full(len(many), waves), 4 * waves
        if not many.any():
            return kept
        self._budget.spend(len(many) / 8 + (len(ids) + len(changes)) / 1_000)
        gaps, weights = np.zeros((2, len(ids), 3))
        for places, values, probs in self._apart.padded(ids, per_point=4):
            likeliest = (-probs).argsort(axis=1, kind="stable")[:, :3]
            values = np.take_along_axis(values, likeliest, 1)
            probs = np.take_along_axis(probs, likeliest, 1)
            for nth, (a, b) in enumerate(combinations(range(likeliest.shape[1]), 2)):
                gaps[places, nth] = abs(values[:, a] - values[:, b]) % period * (size / period)
                weights[places, nth] = probs[:, a] * probs[:, b]
        # Rounding a gap moves its cosine by at most the angle, which is taken off below.
        bins = np.rint(gaps).astype(np.int64)
        weights *= bins > 0
        slack = changes.sums(np.ceil((weights * abs(gaps - bins)).sum(axis=1) * 2**20).astype(int))
        frequencies = np.arange(1, waves + 1)
        angles = 2 * np.pi * frequencies / size / 2**20
        # The most that a wave of size 1 can add to a bound, at its two ends and both signs.
        reach = 4 * (1 / (2 * np.pi * frequencies) + 1 / (2 * waves + 2))
        for nth, histogram in enumerate(changes.histograms(bins % size, weights, size)):
            if many[nth]:
                cosines = np.fft.rfft(histogram).real
                sizes = np.exp(
                    np.minimum(cosines[1 : waves + 1] - cosines[0] + slack[nth] * angles, 0)
                )
                from_last = (sizes * reach)[::-1].cumsum()
                kept[nth] -= from_last.searchsorted(self._scale.risk * _FADED)
        return kept

    def _spectra_of_totals(
        self, changes: Changes, count: int, period: int, waves: int
    ) -> Complexes:
        """Return each instant's characteristic function at `waves` frequencies or a few more."""
        waves = max(-(-waves // _STRIDE), 1) * _STRIDE
        spectra = np.empty((count, waves), np.complex128)
        width = max(_IN_MEMORY // max(len(changes.ids), 1) // _STRIDE, 1) * _STRIDE
        for first in range(0, waves, width):
            factors = self._spectra(changes.ids, period, first, min(width, waves - first))
            self._budget.spend(len(changes) * (10 + factors.shape[1] / 2) / _NUMBERS_PER_STEP)
            spectra[:, first : first + width] = changes.products(factors)
        return spectra

    def _spectra(self, ids: Ints, period: int, first: int, count: int) -> Complexes:
        """Return each level's characteristic function at `count` waves past `first`, then ones."""
        spectra = np.empty((len(ids) + 1, count), np.complex128)
        spectra[-1] = 1
        for places, values, probs in self._apart.padded(ids, count // 2, _STRIDE // 2):
            self._budget.spend(
                (values.size * (10 + count / 20) + len(places) * count) / _NUMBERS_PER_STEP
            )
            angles = 2j * np.pi * (values % period / period)
            # Each frequency is a coarse one plus a fine one, so a product of matrices gives all.
            wave = np.exp(angles)
            fine = _powers(wave, wave, _STRIDE)
            start = probs * np.exp(angles * first) if first else probs
            coarse = _powers(start, fine[-1], count // _STRIDE)
            found = (coarse.transpose(1, 0, 2) @ fine.transpose(1, 2, 0)).reshape(-1, count)
            # Kept off zero, since it will be divided by.
            found += SMALLEST * (1 + 1j)
            spectra[places] = found
        return spectra

    def _quantiles_together(self, changes: Changes) -> Ints:
        """Return, for each instant and risk, the sum of its levels' quantiles."""
        levels, risks = self._together, self._risks_together
        quantiles = np.empty((len(risks), len(changes.ids)), np.int64)
        for places, values, probs in levels.padded(changes.ids, len(risks)):
            self._budget.spend((values.size + len(places) * len(risks)) * 4 / _NUMBERS_PER_STEP)
            above = probs[:, :0:-1].cumsum(axis=1)
            # A point is passed at each risk below the chance of the points above it.
            reached = risks[::-1].searchsorted(above) + np.arange(len(places))[:, None] * (
                len(risks) + 1
            )
            counts = np.bincount(reached.ravel(), minlength=len(places) * (len(risks) + 1))
            passed = counts.reshape(len(places), -1)[:, :0:-1].cumsum(axis=1)
            quantiles[:, places] = np.take_along_axis(values, passed, 1).T
        quantiles += levels.floors(changes.ids)
        self._budget.spend(len(changes) * len(risks) / _NUMBERS_PER_STEP)
        return np.column_stack([changes.sums(row) for row in quantiles])


def _tail_bounds(spectra: Complexes, waves: int) -> Floats:
    """Bound the chance that the depth is from 0 to each of many even steps of one period."""
    frequencies = np.arange(1, spectra.shape[1] + 1)
    shares = frequencies / (waves + 1)
    damping = np.pi * shares * (1 - shares) / np.tan(np.pi * shares) + shares
    sawtooth, fejer = damping / (2j * np.pi * frequencies), (1 - shares) / (2 * waves + 2)
    size = 4 * waves
    at_depth = np.fft.irfft(np.pad(spectra * (fejer + sawtooth), ((0, 0), (1, 0))), size) * size
    at_top = 2 * (spectra * (fejer - sawtooth)).real.sum(axis=1, keepdims=True)
    tails: Floats = at_depth + at_top + (np.arange(size) / size + 1 / (waves + 1))
    return tails


def _exact_tails(spectra: Complexes) -> Floats:
    """Return the chance that the depth is less than each whole unit."""
    probs = np.fft.irfft(np.pad(spectra, ((0, 0), (1, 0)), constant_values=1))
    tails: Floats = probs.cumsum(axis=1) - probs
    return tails


def _powers(start: Complexes | Floats, ratio: Complexes, count: int) -> Complexes:
    powers = np.empty((count, *ratio.shape), np.complex128)
    powers[0] = start
    for nth in range(1, count):
        np.multiply(powers[nth - 1], ratio, out=powers[nth])
    return powers


def _power_of_two(amounts: Floats | Ints) -> Ints:
    powers: Ints = 1 << np.ceil(np.log2(np.maximum(amounts, 1))).astype(np.int64)
    return powers
