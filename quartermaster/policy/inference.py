"""The limits that a site seems to hold its consumers to, learnt by watching them.

Free demand thins out towards its highest values. Demand that is held back piles up just under
the limit, and returns there again and again. A commitment lets running work overshoot its epoch
share, so that one shows as a mean above which nothing starts.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import timedelta
from enum import StrEnum

import numpy as np
from numpy.typing import NDArray

from quartermaster.forecast.history import History
from quartermaster.model.time.instants import HOUR, MICROSECOND, NEVER, Ints
from quartermaster.planner.probability.distributions import Floats
from quartermaster.policy.use import Use

# Evenly spread instants at which the means are looked at.
_POINTS = 20_000
_FEWEST_EPOCHS = 10
# Use that is only ever on or off looks the same with a limit as without.
_FEWEST_LEVELS = 4
# Above this share of the pool in use, it may be the capacity that holds a consumer back.
_FULL = 0.95
# Widths of the band under the top in which to look for a pile, as shares of the top.
_BANDS = (0.02, 0.05, 0.1, 0.2)
# How much fuller than the band below it. A smooth daily wave reaches 2.4.
_PILE = 3
_LEAST_TIME, _FEWEST_RETURNS = 0.05, 3
# Bursts this far above a level mean show that it is not demand that is level.
_BURSTY = 1.25
_NEARLY = 0.9
# Work that was waiting starts within this part of an epoch.
_PROMPT = 0.2


class LimitVerdict(StrEnum):
    HELD = "held"
    NO_LIMIT_SEEN = "no-limit-seen"
    TOO_LITTLE_DATA = "too-little-data"


@dataclass(frozen=True)
class InferredLimit:
    """One inferred limit. Shares are of the whole pool, on average over the interval."""

    interval: timedelta
    verdict: LimitVerdict
    share: float | None
    highest: float


@dataclass(frozen=True)
class Inference:
    consumer: str
    epoch: InferredLimit
    burst: InferredLimit


def uses_in(history: History) -> tuple[dict[str, Use], Use]:
    """Return each name's use, and the total. A sample holds until the next; a gap is zero."""

    def use(amounts: Floats) -> Use:
        levels = np.append(np.nan_to_num(amounts[:-1]), 0)
        return Use(history.instants, levels, levels)

    each = dict(zip(history.names, map(use, history.usage.T), strict=True))
    return each, use(history.totals())


def infer_limits(
    uses: Mapping[str, Use], total: Use, capacity: float, epoch: timedelta, burst: timedelta
) -> list[Inference]:
    first, last = total.instants[[0, -1]].tolist()
    length = epoch // MICROSECOND
    # Until an epoch has passed, its mean lacks what came before the records.
    opens = min(first + length, last)
    at = opens + np.linspace(0, last - opens, _POINTS, endpoint=False).astype(np.int64)
    roomy = total.level_at(at) < _FULL * capacity
    long_enough = last - first >= _FEWEST_EPOCHS * length

    def inference(name: str, use: Use) -> Inference:
        levels = np.unique((use.level_at(at[roomy]) / capacity).round(9))
        means = [_means(use, window, at) / capacity for window in (epoch, burst)]
        verdict, shares = LimitVerdict.TOO_LITTLE_DATA, list[float | None]([None, None])
        if long_enough and len(levels) >= _FEWEST_LEVELS:
            step = float(np.median(np.diff(levels)))
            verdict, shares = LimitVerdict.NO_LIMIT_SEEN, [_ceiling(m[roomy], step) for m in means]
            if shares[0] and levels[-1] < _BURSTY * shares[0]:
                shares[0] = None
            if gate := _gate(use, epoch, at, roomy):
                shares[0] = round(gate / capacity, 4)
            elif shares[1] and means[0].max() >= _NEARLY * shares[1]:
                # A fixed share, which holds over every interval.
                shares[0] = shares[1]
        findings = (
            InferredLimit(
                window, LimitVerdict.HELD if share else verdict, share, round(float(m.max()), 4)
            )
            for window, share, m in zip((epoch, burst), shares, means, strict=True)
        )
        return Inference(name, *findings)

    return [inference(name, use) for name, use in uses.items()]


def _means(use: Use, window: timedelta, at: Ints) -> Floats:
    length = window // MICROSECOND
    return use.hours_within(length, at) * HOUR / length


def _ceiling(means: Floats, step: float) -> float | None:
    """Return the level just under which the means pile up, if there is one.

    `step` is the grain of use, such as one node: a band holds a whole number of them.
    """
    top, rare = np.quantile(means, [0.99, 0.999]).tolist()
    depth = top - means + step / 2
    for width in _BANDS:
        band = max(1, math.floor(width * top / step + 1e-6)) * step
        piled, away = depth < band, depth >= 2 * band
        gap = top - np.median(means[piled])
        if (
            top > 2 * band
            and len(_endings(piled[piled | away])) >= _FEWEST_RETURNS
            and piled.mean() >= max(_LEAST_TIME, _PILE * (~piled & ~away).mean())
            # Else it is a hump of busy hours, whose upper side thins out.
            and gap <= band / 4
            and rare - top <= gap / 5 + top / 1000
        ):
            return round(float(top), 4)
    return None


def _gate(use: Use, epoch: timedelta, at: Ints, roomy: NDArray[np.bool_]) -> float | None:
    """Return the epoch mean above which nothing starts, if work resumes when it falls back."""
    starts = use.instants[1:][np.diff(use.levels) > 0]
    if not len(starts := starts[starts >= at[0]]):
        return None
    gate = float(np.quantile(_means(use, epoch, starts), 0.99))
    shut = (_means(use, epoch, at) > gate * (1 + 1e-6)) & roomy
    openings = at[_endings(shut)]
    if shut.mean() < _LEAST_TIME or len(openings) < _FEWEST_RETURNS:
        return None
    # Above a fixed share nothing starts either, but there what ends is replaced.
    drains = np.median(use.level_at(at[shut])) < gate / 2
    waits = np.append(starts, NEVER)[starts.searchsorted(openings)] - openings
    return gate if drains and np.median(waits) <= _PROMPT * (epoch // MICROSECOND) else None


def _endings(spells: NDArray[np.bool_]) -> Ints:
    return np.flatnonzero(spells[:-1] & ~spells[1:])
