"""Close bounds on the need at chosen instants, from the level that each demand has at each."""

from collections.abc import Mapping, Sequence

import numpy as np

from quartermaster.model.time.calendars import ONCE, Cycle
from quartermaster.model.time.instants import WEEK, Ints
from quartermaster.planner.probability import totals
from quartermaster.planner.probability.bounds import FINGERPRINT, PEAK
from quartermaster.planner.probability.cache import SumCache
from quartermaster.planner.probability.distributions import Distribution
from quartermaster.planner.probability.levels import Levels, Table, batches
from quartermaster.planner.probability.spectra import Spectra
from quartermaster.planner.timeline.demands import Demand, Role
from quartermaster.planner.timeline.lanes import LaneKey, Node, lane_key, members_of

# The most cells in a table of instants and demands, and in one numpy call.
_CELLS, _CELLS_AT_ONCE = 4_000_000, 1 << 18
# Level changes in one cycle's unrolling, beyond which distant instants are taken separately.
_SETTINGS = 100_000


def close_needs(
    lanes: Mapping[LaneKey, Node], candidate: Demand, cache: SumCache, instants: Ints, rows: Ints
) -> Ints:
    """Return a capacity that is surely enough at each instant, and hardly more than it needs.

    `rows` are the summed rows at those instants, with the candidate's, and never a view's that
    overstate: answers are remembered under them. Many instants cost little more than one.
    """
    bounds = cache.bounds
    needs = bounds.enough(rows)
    if cache.scale.correlation == 1 or not len(loose := np.flatnonzero(~bounds.is_tight(rows))):
        return needs
    instants, rows = instants[loose], rows[loose]
    extra, own = np.zeros_like(rows), [candidate]
    if len(candidate.values) == len(candidate.cuts) - 1 and not candidate.is_tied:
        # A candidate of constants only adds its amount, so what is known of the rest holds.
        levels = _levels(candidate.calendar.cycle, own, instants)[:, 0]
        extra, own = bounds.rows(candidate)[levels], []
    declared = _remembered(lanes, own, cache, instants, rows - extra) + extra[:, PEAK]
    needs[loose] = np.minimum(needs[loose], bounds.need(rows, declared))
    return needs


def _remembered(
    lanes: Mapping[LaneKey, Node], own: list[Demand], cache: SumCache, instants: Ints, rows: Ints
) -> Ints:
    """Return a bound for the declared demands at each instant, computing only those not known."""
    _, firsts, kinds = np.unique(rows[:, FINGERPRINT] + rows[:, PEAK], True, True)
    instants, rows = instants[firsts], rows[firsts]
    cache.budget.spend(1 + len(rows) / 300)
    keys = list(zip(rows[:, FINGERPRINT].tolist(), rows[:, PEAK].tolist(), strict=True))
    found = np.array([cache.close.get(key, -1) for key in keys], np.int64)
    if len(new := np.flatnonzero(found < 0)):
        span = int(instants[new].min()), int(instants[new].max()) + 1
        demands = {
            key: cache.demands_of(m for piece in root.alive(*span) for m in members_of(piece))
            for key, root in lanes.items()
        }
        for demand in own:
            demands.setdefault(lane_key(demand), []).append(demand)
        demands = {key: [d for d in ds if d.role is Role.DECLARED] for key, ds in demands.items()}
        # The same hour of another week differs in the fewest demands.
        new = new[(instants[new] % WEEK).argsort(kind="stable")]
        for some in batches(new, sum(map(len, demands.values())), _CELLS):
            found[some] = _enough(demands, cache, instants[some], rows[some])
            cache.close.update((keys[nth], int(found[nth])) for nth in some.tolist())
    return found[kinds]


def _enough(
    lanes: Mapping[LaneKey, list[Demand]], cache: SumCache, instants: Ints, rows: Ints
) -> Ints:
    free: list[Demand] = []
    tied: list[Demand] = []
    tables: list[Table] = []
    tied_tables: list[Table] = []
    for key, demands in lanes.items():
        if demands:
            cache.budget.spend(0.3 + len(demands) / 100)
            (tied if key.tied else free).extend(demands)
            (tied_tables if key.tied else tables).append(_levels(key.cycle, demands, instants))
    # Level 0 stands for none, and each demand's levels follow those of the one before.
    sizes = np.array([len(demand.cuts) - 1 for demand in free], np.int32)
    table = np.hstack([*tables, np.zeros((len(instants), 1), np.int32)])
    ids = np.append(1 + sizes.cumsum() - sizes, 0).astype(np.int32)
    idle = np.append(sizes - 1, 0).astype(np.int32)
    for first in range(0, len(table), step := max(_CELLS_AT_ONCE // len(ids), 1)):
        block = table[first : first + step]
        block[:] = (block + ids) * ((block >= 0) & (block != idle))
    untied: list[totals.Total] = []
    if tied:
        states, which = np.unique(np.hstack(tied_tables), axis=0, return_inverse=True)
        table[:, -1] = 1 + sizes.sum() + which
        # The rows count ties loosely, so each state's total takes their place.
        corrections = np.zeros((len(states), rows.shape[1]), np.int64)
        for demand, column in zip(tied, states.T, strict=True):
            corrections -= cache.bounds.rows(demand)[column]
        for nth, state in enumerate(states.tolist()):
            levels = [(d, d.level(i)) for d, i in zip(tied, state, strict=True) if i >= 0]
            cache.budget.spend(len(levels) / 10)
            untied.append(cache.add(totals.untie(levels, cache.scale)))
            corrections[nth] += cache.bounds.row_apart(untied[-1].apart)
        rows = rows + corrections[which]
    apart = _joined(free, [total.apart for total in untied])
    together = _joined(free, [total.together for total in untied]) if tied else apart
    return Spectra(apart, together, cache.scale, cache.bounds, cache.budget).enough(table, rows)


def _joined(demands: Sequence[Demand], others: Sequence[Distribution]) -> Levels:
    values = [np.zeros(1, np.int64), *(d.values for d in demands), *(o.values for o in others)]
    probs = [np.ones(1), *(d.probs for d in demands), *(o.probs for o in others)]
    zero = np.zeros(1, np.int64)
    firsts = [zero, *(d.cuts[:-1] for d in demands), *(zero for _ in others)]
    ends = np.cumsum([len(each) for each in values])
    cuts = np.concatenate(firsts) + np.append(0, ends[:-1]).repeat([len(each) for each in firsts])
    return Levels(np.concatenate(values), np.concatenate(probs), np.append(cuts, ends[-1]))


def _levels(cycle: Cycle, demands: Sequence[Demand], instants: Ints) -> Table:
    """Return the level of each demand of a lane (columns) at each instant; -1 if not alive."""
    calendars = [demand.calendar for demand in demands]
    sizes = np.array([len(calendar.offsets) for calendar in calendars])
    offsets, ranks = np.unique(np.concatenate([c.offsets for c in calendars]), return_inverse=True)
    levels = np.concatenate([calendar.levels for calendar in calendars]).astype(np.int32)
    positions, which = np.unique(_positions(cycle, offsets, instants), return_inverse=True)
    # Keys that sort by demand and then by offset let one search serve all demands.
    bases, lasts = np.arange(len(demands)) * len(offsets), sizes.cumsum() - 1
    keys = bases.repeat(sizes) + ranks
    starts, ends = np.array([(calendar.start, calendar.end) for calendar in calendars]).T
    table = np.empty((len(instants), len(demands)), np.int32)
    for first in range(0, len(demands), step := max(_CELLS_AT_ONCE // 4 // len(instants), 1)):
        some = slice(first, first + step)
        found = keys.searchsorted(bases[some, None] + positions, "right").T - 1
        # Before its first offset, a demand still has the level of its last.
        at_positions = levels[np.where(found > (lasts - sizes)[some], found, lasts[some])]
        alive = (starts[some] <= instants[:, None]) & (instants[:, None] < ends[some])
        table[:, some] = np.where(alive, at_positions[which], -1)
    return table


def _positions(cycle: Cycle, offsets: Ints, instants: Ints) -> Ints:
    """Return the index of the offset that is in effect at each instant."""
    if cycle == ONCE:
        return offsets.searchsorted(instants, "right") - 1
    start, end = int(instants.min()), int(instants.max()) + 1
    if len(offsets) * ((end - start) // cycle.length) > _SETTINGS:
        early, positions = instants < (start + end) // 2, np.empty_like(instants)
        for half in (early, ~early):
            positions[half] = _positions(cycle, offsets, instants[half])
        return positions
    settings, indices = cycle.settings(offsets, start, end)
    found: Ints = indices[settings.searchsorted(instants, "right") - 1]
    return found
