"""Fit a scaling curve: run time as a function of problem size and the amount of resources.

time = start-up + size^power * (serial + parallel / amount) + communication
"""

import math
from dataclasses import dataclass
from itertools import product

import numpy as np

from quartermaster.formats.usage_files.numbers import Floats
from quartermaster.model.errors import InvalidRequest

_POWERS = np.linspace(0.5, 3, 51)
# Exponents of the message volume: constant, growing as the surface, or as the volume.
_TRAFFIC = (0, 2 / 3, 1)
# A row for each set of the four terms, with 1 for those that it keeps.
_TERM_SETS = np.array(list(product((0, 1), repeat=4)))
# The normal quantile of 97.5%: a run should overrun its margin once in 40 times at most.
_Z_SCORE = 1.96
# Runs that happen to lie on a curve do not make the next one exact.
_MIN_SPREAD = 0.01
# Regularisation, so that a coefficient that the runs do not determine has a large variance.
_RIDGE = 1e-9


@dataclass(frozen=True)
class CurveForm:
    """The exponents and the communication pattern of a curve, without its four coefficients."""

    power: float
    traffic: float
    # Whether messages take log(amount) steps, as in a tree, or one for each unit.
    tree: bool

    def terms(self, sizes: Floats, amounts: Floats) -> Floats:
        work = sizes**self.power
        steps = np.log2(amounts) if self.tree else amounts - 1
        return np.column_stack(
            [np.ones_like(work), work, work / amounts, work**self.traffic * steps]
        )


class Curve:
    """A non-negative least-squares fit of the relative error. Amounts are 1 or more."""

    def __init__(self, sizes: Floats, amounts: Floats, seconds: Floats) -> None:
        self._typical_size = float(np.exp(np.log(sizes).mean()))
        sizes = sizes / self._typical_size
        powers = _POWERS if np.ptp(sizes) else [1.0]
        forms = (CurveForm(*each) for each in product(powers, _TRAFFIC, (True, False)))
        fits = ((form, *_fit(form.terms(sizes, amounts) / seconds[:, None])) for form in forms)
        self._form, self._weights, _ = min(fits, key=lambda fit: fit[2])
        fitted, slopes = self._at(sizes, amounts)
        self._lengths = np.maximum(np.linalg.norm(slopes, axis=0), _RIDGE)
        slopes /= self._lengths
        unknowns = int(np.linalg.matrix_rank(slopes, tol=math.sqrt(_RIDGE)))
        if (freedom := len(seconds) - unknowns) < 1:
            raise InvalidRequest(
                f"{len(seconds)} runs are too few to fit a curve and tell how good it is. "
                "Give at least 4 runs of one size, or 6 of several."
            )
        spread = math.sqrt(np.square(np.log(seconds / fitted)).sum() / freedom)
        self._half_width = max(spread, _MIN_SPREAD) * _student_t(freedom)
        self._covariance = np.linalg.inv(slopes.T @ slopes + _RIDGE * np.eye(slopes.shape[1]))

    def predict(self, size: float, amount: float) -> tuple[float, float]:
        """Return the expected seconds and a relative margin, which grows away from the runs."""
        seconds, slopes = self._at(np.array([size / self._typical_size]), np.array([amount]))
        slope = slopes[0] / self._lengths
        half_width = self._half_width * math.sqrt(1 + max(slope @ self._covariance @ slope, 0))
        return float(seconds[0]), math.expm1(half_width) if half_width < 100 else math.inf

    def _at(self, sizes: Floats, amounts: Floats) -> tuple[Floats, Floats]:
        """Return the times, and their logarithms' derivatives by each coefficient and the power."""
        terms = self._form.terms(sizes, amounts)
        seconds = np.maximum(terms @ self._weights, _RIDGE)
        by_power = terms @ (self._weights * [0, 1, 1, self._form.traffic]) * np.log(sizes)
        return seconds, np.column_stack([terms, by_power]) / seconds[:, None]


def _fit(terms: Floats) -> tuple[Floats, float]:
    """Return the weights that bring each row's sum nearest to 1, and the squared error.

    With four terms, trying each subset is the simplest way to keep all weights non-negative.
    """
    lengths = np.maximum(np.linalg.norm(terms, axis=0), np.finfo(float).tiny)
    terms = terms / lengths
    products = terms.T @ terms * _TERM_SETS[:, None] * _TERM_SETS[..., None] + _RIDGE * np.eye(4)
    sums = terms.sum(axis=0) * _TERM_SETS
    weights = np.linalg.solve(products, sums[..., None])[..., 0]
    errors = np.where(weights.min(axis=1) < 0, np.inf, len(terms) - (weights * sums).sum(axis=1))
    return weights[errors.argmin()] / lengths, float(errors.min())


def _student_t(freedom: int) -> float:
    """Return the quantile of Student's t that matches _Z_SCORE, by Wallace's approximation."""
    normal = _Z_SCORE * (8 * freedom + 3) / (8 * freedom + 1)
    return math.sqrt(freedom * math.expm1(normal**2 / freedom))
