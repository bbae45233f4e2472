"""A sweep: the summed rows of all entries, stretch by stretch, over some years.

Where series start and end at scattered times, a search would split its span at each. One pass
over them all answers every later search instead, and a change is added to its result.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from quartermaster.model.time.calendars import ONCE, Cycle
from quartermaster.model.time.instants import DAY, Ints
from quartermaster.planner.probability.bounds import CANDIDATE, peaks_of
from quartermaster.planner.probability.cache import SumCache
from quartermaster.planner.probability.sums import Sum
from quartermaster.planner.timeline.lanes import LaneKey, Member, Node, Piece, edges_of
from quartermaster.planner.timeline.views import Candidate, Stretches

# How far a sweep reaches around the question that caused it.
_BEHIND, _AHEAD = 120 * DAY, 730 * DAY
# Past any of these a sweep takes too much time or memory, and searches split their spans.
_MOST_PIECES, _MOST_SETTINGS, _MOST_STRETCHES = 12_000, 5_000_000, 250_000
# A sweep that nobody read for this many changes is forgotten.
_BACKLOG = 2_000


class _Steps(NamedTuple):
    """A term that has `rows[levels[i]]` from `instants[i]` on, and is zero from the last on."""

    instants: Ints
    levels: Ints
    rows: Ints


@dataclass(frozen=True)
class Sweep:
    """From `edges[i]` to `edges[i + 1]` the entries add up to `rows[i]`. It never changes."""

    edges: Ints
    rows: Ints
    # `Bounds.enough` of each row, and the bounds' share at that time.
    enough: Ints
    share: float

    @property
    def start(self) -> int:
        return int(self.edges[0])

    @property
    def end(self) -> int:
        return int(self.edges[-1])

    def steps_to_read(self, start: int, end: int) -> float:
        """Return what reading a span costs in the step budget."""
        first, last = self.edges.searchsorted([start, end])
        return int(last - first) / 5_000

    def stretches(self, candidate: Candidate, start: int, end: int) -> Stretches:
        """Return all stretches of a span, with the candidate added."""
        starts, ends, booked, levels = self._beside(candidate, start, end)
        return Stretches(starts, ends, self.rows[booked] + candidate.rows[levels])

    def doubtful(self, candidate: Candidate, start: int, end: int, capacity: int) -> Stretches:
        """Return the stretches in which the candidate is judged and its peak may not fit."""
        starts, ends, booked, levels = self._beside(candidate, start, end)
        peaks, judged = peaks_of(candidate.rows), candidate.rows[:, CANDIDATE] > 0
        some = np.flatnonzero(judged[levels] & (self.enough[booked] + peaks[levels] >= capacity))
        rows = self.rows[booked[some]] + candidate.rows[levels[some]]
        return Stretches(starts[some], ends[some], rows)

    def _beside(self, candidate: Candidate, start: int, end: int) -> tuple[Ints, Ints, Ints, Ints]:
        """Return each stretch's start and end, its place here, and the candidate's level."""
        instants, levels = candidate.steps(start, end)
        first, last = self.edges.searchsorted([instants[0] + 1, end])
        starts = _merged([self.edges[first:last], instants])
        booked = self.edges.searchsorted(starts, "right") - 1
        levels = levels[instants.searchsorted(starts, "right") - 1]
        return starts, np.append(starts[1:], end), booked, levels


class Sweeper:
    """Keeps one register's sweep up to date with its lanes."""

    def __init__(self) -> None:
        self._sweep: Sweep | None = None
        # The demands that came (+1) or went (-1) since the sweep was read.
        self._backlog: dict[Member, int] = {}
        # After a sweep proved too large, how many changes pass before the next try.
        self._wait = 0
        # Whether a step budget ended the last try to make the sweep or to bring it up to date.
        self.is_behind = False

    def note(self, member: Member, sign: int) -> None:
        self._wait = max(self._wait - 1, 0)
        if self._sweep is not None and not self._backlog.pop(member, 0):
            self._backlog[member] = sign
            # A demand that is gone and was never read cannot be taken away again.
            if len(self._backlog) > _BACKLOG or member.demand is None:
                self._sweep, self._backlog = None, {}

    def at(self, instant: int, cache: SumCache) -> Sweep | None:
        """Return the sweep, if there is one that holds this instant."""
        sweep = self._sweep
        if sweep is None or not sweep.start <= instant < sweep.end:
            return None
        if sweep.share != (share := cache.bounds.share):
            sweep = Sweep(sweep.edges, sweep.rows, cache.bounds.enough(sweep.rows), share)
        if self._backlog:
            self.is_behind = True
            cache.budget.spend(len(self._backlog) / 2 + len(sweep.edges) / 10_000)
            terms = [
                _steps(member.lane.cycle, total if sign > 0 else -total, start, end)
                for member, sign in self._backlog.items()
                if (start := max(member.start, sweep.start)) < (end := min(member.end, sweep.end))
                for total in [cache.sum_of(member)]
            ]
            sweep, self.is_behind = _with(sweep, terms, cache), False
        self._sweep, self._backlog = sweep, {}
        return sweep

    def around(self, instant: int, lanes: Mapping[LaneKey, Node], cache: SumCache) -> Sweep | None:
        """Return a sweep that holds this instant, made now if need be. None if it is too large."""
        sweep = self.at(instant, cache)
        if self._wait or (sweep and sweep.end - instant > _AHEAD // 2):
            return sweep
        self.is_behind = True
        if made := sweep_of(lanes, instant - _BEHIND, instant + _AHEAD, cache):
            self._sweep, self._backlog = made, {}
        else:
            self._wait = _BACKLOG
        self.is_behind = False
        return made or sweep


def sweep_of(lanes: Mapping[LaneKey, Node], start: int, end: int, cache: SumCache) -> Sweep | None:
    """Sweep a span, or return None if that is too large or empty."""
    pieces = [
        (key.cycle, piece, max(start, min(edges_of(piece))), min(end, max(edges_of(piece))))
        for key, root in lanes.items()
        for piece in ([root] if key.cycle == ONCE else _in_step(root, start, end))
    ]
    if not 0 < len(pieces) <= _MOST_PIECES:
        return None
    cache.budget.spend(len(pieces) / 3)
    cache.demands_of(piece for _, piece, _, _ in pieces if isinstance(piece, Member))
    spans = [(cycle, cache.sum_of(piece), a, b) for cycle, piece, a, b in pieces if a < b]
    settings = sum(len(total.offsets) * (b - a) / cycle.length for cycle, total, a, b in spans)
    if not spans or settings > _MOST_SETTINGS:
        return None
    cache.budget.spend(settings / 2_000)
    terms = [_steps(*span) for span in spans]
    edges = _merged([np.array([start, end]), *(term.instants for term in terms)])
    if len(edges) > _MOST_STRETCHES:
        return None
    edges, rows = _without_repeats(edges, _added(terms, edges))
    return Sweep(edges, rows, cache.bounds.enough(rows), cache.bounds.share)


def _in_step(root: Node, start: int, end: int) -> Iterator[Piece]:
    """Yield the fewest pieces whose members start and end together, as far as a span shows."""
    nodes = [root]
    for node in nodes:
        if node.first_start >= end or node.last_end <= start:
            continue
        one_start = node.last_start <= max(node.first_start, start)
        if one_start and node.first_end >= min(node.last_end, end):
            yield node
        else:
            yield from (m for m in node.members if m.start < end and m.end > start)
            nodes += node.children


def _steps(cycle: Cycle, total: Sum, start: int, end: int) -> _Steps:
    instants, levels = cycle.settings(total.offsets, start, end)
    instants = np.append(instants, end)
    instants[0] = start
    return _Steps(instants, levels, total.rows)


def _merged(instants: Sequence[Ints]) -> Ints:
    # A stable sort merges a few sorted runs in linear time.
    merged = np.sort(np.concatenate(instants), kind="stable" if len(instants) < 8 else None)
    distinct: Ints = merged[np.append(True, merged[1:] != merged[:-1])]
    return distinct


def _added(terms: Sequence[_Steps], edges: Ints) -> Ints:
    """Return the sum of the terms between each two edges, which include all their instants."""
    if len(terms) == 1 and (terms[0].instants[[0, -1]] == edges[[0, -1]]).all():
        ((instants, levels, rows),) = terms
        return rows[levels].repeat(np.diff(edges.searchsorted(instants)), axis=0)
    changes = np.zeros((len(edges), terms[0].rows.shape[1]), np.int64)
    for instants, levels, rows in terms:
        places, held = edges.searchsorted(instants), rows[levels]
        changed = changes[places]
        changed[:-1] += held
        changed[1:] -= held
        changes[places] = changed
    return changes.cumsum(axis=0, out=changes)[:-1]


def _without_repeats(edges: Ints, rows: Ints) -> tuple[Ints, Ints]:
    differs = np.append(True, (rows[1:] != rows[:-1]).any(axis=1))
    return (edges, rows) if differs.all() else (edges[np.append(differs, True)], rows[differs])


def _with(sweep: Sweep, terms: Iterable[_Steps], cache: SumCache) -> Sweep:
    """Return the sweep with terms added. Only the stretches that they reach are computed again."""
    if not (terms := list(terms)):
        return sweep
    instants = _merged([term.instants for term in terms])
    # One more stretch on each side, since it may now equal its neighbour.
    first = max(int(sweep.edges.searchsorted(instants[0])) - 1, 0)
    last = min(int(sweep.edges.searchsorted(instants[-1], "right")), len(sweep.rows))
    edges = _merged([sweep.edges[first : last + 1], instants])
    rows = sweep.rows[sweep.edges.searchsorted(edges[:-1], "right") - 1]
    begin, stop = edges.searchsorted(instants[[0, -1]])
    rows[begin:stop] += _added(terms, edges[begin : stop + 1])
    edges, rows = _without_repeats(edges, rows)
    return Sweep(
        np.concatenate([sweep.edges[:first], edges, sweep.edges[last + 1 :]]),
        np.concatenate([sweep.rows[:first], rows, sweep.rows[last:]]),
        np.concatenate([sweep.enough[:first], cache.bounds.enough(rows), sweep.enough[last:]]),
        sweep.share,
    )
