"""What a part declared over time: its floor, and how often it wants each amount above that."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import pairwise

import numpy as np

from quartermaster.model.agreements.agreement import Agreement
from quartermaster.model.agreements.parts import Part
from quartermaster.model.agreements.quantities import Quantity
from quartermaster.model.pools import Pool
from quartermaster.model.time.instants import DAY, NEVER, Ints, to_instant
from quartermaster.model.time.occurrences import segments
from quartermaster.model.units import conversion
from quartermaster.planner.probability.distributions import Floats
from quartermaster.planner.probability.points import points_of

# A calendar is unrolled this far beyond what is asked, so that later questions find it there.
_MARGIN = 3 * DAY


@dataclass(frozen=True, eq=False)
class Layers:
    """The steps from a floor up to the peak. `2:0.9, 4:0.06, 8:0.04` has two layers."""

    # The height of each layer's top above the floor: 2 and 6.
    tops: Floats
    # The share of the time in which demand reaches into each layer: 0.1 and 0.04.
    shares: Floats
    # Equal for equal layers, whatever floor they stand on and however far a trend has grown them.
    key: str = ""

    @cached_property
    def points(self) -> tuple[Floats, Floats]:
        """The burst's heights from 0 up, and the probability of each."""
        return np.append(0, self.tops), -np.diff(self.shares, prepend=1, append=0)

    @cached_property
    def widths(self) -> Floats:
        return np.diff(self.tops, prepend=0)

    def reached_by(self, burst: float) -> int:
        """Count the layers that a burst of this height reaches into."""
        return int(((self.tops - self.widths) * (1 + 1e-9) + 1e-9 < burst).sum())

    def height_of(self, count: int) -> float:
        return float(self.tops[count - 1]) if count else 0


@dataclass(frozen=True, eq=False)
class DeclaredLevel:
    """One declared quantity, in the pool's units."""

    floor: float
    layers: Layers


_IDLE = DeclaredLevel(0, Layers(np.zeros(0), np.zeros(0)))


class Declaration:
    """One part in one pool, by the terms that held at each time. Times are instants."""

    def __init__(self, terms: Sequence[tuple[int, Part | None]], units: str) -> None:
        """Each of `terms` holds from its instant to the next one's."""
        self._terms, self._units = terms, units
        # The level `_levels[_indices[i]]` holds from `_edges[i]` to `_edges[i + 1]`.
        self._edges, self._indices = np.zeros(1, np.int64), np.zeros(0, np.int64)
        self._levels: list[DeclaredLevel] = []
        self._elapsed: dict[str, Ints] = {}

    @classmethod
    def of(
        cls, versions: Sequence[Agreement], name: str, pool: Pool, ended: int = NEVER
    ) -> "Declaration":
        """Follow the part through an agreement's versions, oldest first, until it `ended`."""
        ended = min(ended, to_instant(versions[-1].expiration_time))
        terms = [
            (since, next((p for p in version.parts if (p.name, p.pool) == (name, pool.name)), None))
            for version in versions
            if (since := to_instant(version.agreed_at)) < ended
        ]
        return cls([*terms, (ended, None)], pool.units)

    def level_at(self, instant: int) -> tuple[DeclaredLevel, int]:
        """Return the level then, and an instant up to which it surely holds."""
        self._unroll(instant, instant + 1)
        nth = int(self._edges.searchsorted(instant, "right")) - 1
        return self._levels[self._indices[nth]], int(self._edges[nth + 1])

    def edges(self, start: int, end: int) -> Ints:
        """Return both ends of a span, and each instant between them at which the level changes."""
        self._unroll(start, end)
        first, last = self._edges.searchsorted([start + 1, end])
        return np.concatenate([[start], self._edges[first:last], [end]])

    def seconds_in(self, key: str, starts: Ints | int, ends: Ints | int) -> Floats:
        """Return how long these layers are declared within each span."""
        self._unroll(int(np.min(starts)), int(np.max(ends)))
        if key not in self._elapsed:
            matches = np.array([level.layers.key == key for level in self._levels])
            self._elapsed[key] = np.cumsum([0, *np.diff(self._edges) * matches[self._indices]])
        first, elapsed = self._edges[0], self._elapsed[key]
        before, after = (
            np.interp(at - first, self._edges - first, elapsed) for at in (starts, ends)
        )
        seconds: Floats = (after - before) / 1e6
        return seconds

    def layers_in(self, start: int, end: int) -> Iterator[tuple[Layers, float]]:
        """Yield the layers that are declared within a span, each with its seconds."""
        if start < end:
            edges = self.edges(start, end)
            indices = self._indices[self._edges.searchsorted(edges[:-1], "right") - 1]
            for nth, length in enumerate(np.bincount(indices, np.diff(edges)).tolist()):
                if length:
                    yield self._levels[nth].layers, length / 1e6

    def _unroll(self, start: int, end: int) -> None:
        if self._edges[0] <= start and end <= self._edges[-1] and self._levels:
            return
        if start <= self._edges[-1] and self._edges[0] <= end:
            # Questions about one instant look a window back and two windows ahead in turn.
            reach = 90 * DAY
            start = min(start, max(int(self._edges[0]), end - reach))
            end = max(end, min(int(self._edges[-1]), start + reach))
        start, end = start - _MARGIN, end + _MARGIN
        numbers, starts, indices = {_IDLE: 0}, [np.array([start])], [np.array([0])]
        for (since, part), (until, _) in pairwise([*self._terms, (NEVER, None)]):
            opens, closes = max(since, start), min(until, end)
            if part and opens < closes:
                for instants, levels, which in _steps(part, self._units, opens, closes):
                    table = np.array([numbers.setdefault(each, len(numbers)) for each in levels])
                    starts.append(instants)
                    indices.append(table[which])
                starts.append(np.array([closes]))
                indices.append(np.array([0]))
        at, index = np.concatenate(starts), np.concatenate(indices)
        stands = at < np.append(at[1:], end)
        at, index = at[stands], index[stands]
        differs = np.diff(index, prepend=-1) != 0
        self._edges, self._indices = np.append(at[differs], end), index[differs]
        self._levels, self._elapsed = list(numbers), {}


def declarations_since(
    versions: Sequence[Agreement], name: str, pool: Pool, since: int
) -> list[tuple[int, Declaration]]:
    """Return the part's declaration as it was known at `since`, and after each later change."""
    starts = [to_instant(version.agreed_at) for version in versions]
    first = max(sum(start < since for start in starts) - 1, 0)
    return [
        (starts[nth], Declaration.of(versions[: nth + 1], name, pool))
        for nth in range(first, len(versions))
    ]


def _steps(
    part: Part, units: str, start: int, end: int
) -> Iterator[tuple[Ints, list[DeclaredLevel], Ints]]:
    """Yield, in order: instants, levels, and which level holds from each instant on."""
    pieces = [piece for piece in segments(part) if piece[0].start < end and start < piece[0].end]
    spikes = [(to_instant(s.start), to_instant(s.end), s.quantity) for s in part.spikes]
    cuts = {start, end, *(edge for c, _ in pieces for edge in (c.start, c.end))}
    cuts |= {edge for spike in spikes for edge in spike[:2]}
    for opens, closes in pairwise(sorted(cut for cut in cuts if start <= cut <= end)):
        extra = tuple((quantity, 1.0) for first, last, quantity in spikes if first <= opens < last)
        calendar, growth = next(((c, g) for c, g in pieces if c.start <= opens < c.end), (None, 1))
        instants, held = calendar.steps(opens, closes) if calendar else ([opens], [-1])
        distinct, which = np.unique(held, return_inverse=True)
        regular = [((part.intervals[n].quantity, growth),) if n >= 0 else () for n in distinct]
        yield np.asarray(instants), [_level(each + extra, units) for each in regular], which


@lru_cache(maxsize=4096)
def _level(quantities: tuple[tuple[Quantity, float], ...], units: str) -> DeclaredLevel:
    """Add up quantities, each with its growth, as if they rose and fell together."""
    floor, layers, ungrown = 0.0, dict[float, float](), dict[float, float]()
    for quantity, growth in quantities:
        values, probs = np.array(points_of(quantity)).T
        values *= float(conversion(quantity.units, units))
        floor += float(values[0]) * growth
        above = probs[:0:-1].cumsum()[::-1] / probs.sum()
        for share, width in zip(above.tolist(), np.diff(values).tolist(), strict=True):
            layers[share] = layers.get(share, 0) + width * growth
            ungrown[share] = ungrown.get(share, 0) + width
    if not quantities:
        return _IDLE
    shares = sorted((share for share in layers if layers[share]), reverse=True)
    figures = " ".join(f"{share:.9g} {ungrown[share]:.9g}" for share in shares)
    key = hashlib.blake2b(figures.encode(), digest_size=8).hexdigest()
    tops = np.cumsum([layers[share] for share in shares])
    return DeclaredLevel(floor, Layers(tops, np.array(shares), key))
