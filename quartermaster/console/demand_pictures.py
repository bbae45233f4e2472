"""A distribution of demand as bars."""

from collections import defaultdict
from dataclasses import dataclass

from quartermaster.model.agreements.quantities import Quantity
from quartermaster.planner.probability.points import points_of

_MOST_BARS = 24
# The share of a named distribution's endless tail that is drawn with the last bar.
_TAIL = 0.001


@dataclass(frozen=True)
class Bar:
    value: float
    probability: float
    # As shares of the picture: where its middle is, and how high it is.
    across: float
    height: float


@dataclass(frozen=True)
class DemandPicture:
    bars: list[Bar]
    mean: float

    @property
    def likeliest(self) -> Bar:
        return max(self.bars, key=lambda bar: bar.probability)


def picture_of(quantity: Quantity) -> DemandPicture | None:
    """Return the bars of an uncertain quantity, or None for a certain one."""
    points = list(points_of(quantity))
    # The planner rounds a named distribution up, so its own mean is the better one.
    mean = getattr(quantity, "mean", sum(value * probability for value, probability in points))
    if len(points) > _MOST_BARS:
        points = _binned(points)
    if len(points) < 2 or not (top := points[-1][0]):
        return None
    highest = max(probability for _, probability in points)
    return DemandPicture([Bar(v, p, v / top, p / highest) for v, p in points], mean)


def _binned(points: list[tuple[float, float]]) -> list[tuple[float, float]]:
    """Round each value up to one of `_MOST_BARS` steps."""
    tail, last = 0.0, len(points) - 1
    while (tail := tail + points[last][1]) < _TAIL:
        last -= 1
    step = points[last][0] / _MOST_BARS or 1
    bins: defaultdict[float, float] = defaultdict(float)
    for value, probability in points:
        bins[min(-(-value // step), _MOST_BARS) * step] += probability
    return sorted(bins.items())
