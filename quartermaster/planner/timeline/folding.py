"""Folding: reducing a long span to a few short ones that show all that recurring loads do in it."""

import math
from collections.abc import Sequence

import numpy as np

from quartermaster.model.time.instants import DAY, GREGORIAN_CYCLE, HOUR, WEEK, Ints, Span
from quartermaster.model.time.zones import RULES_SETTLE, zone_named
from quartermaster.planner.probability.bounds import scramble
from quartermaster.planner.timeline.loads import Load

# The most level changes (settings) to unroll, and weeks to compare, for one span.
SETTINGS_BUDGET = 250_000
_WEEKS_BUDGET = 220_000
# Every kind of year (leap or not, starting on each weekday) returns within 40 years.
_ALL_KINDS_OF_YEAR = 42 * 366 * DAY
# A clock change this close to a week can move a setting into it.
_NEARBY = 3 * HOUR


def settings_in(loads: Sequence[Load], length: int) -> float:
    return sum(load.settings_in(length) for load in loads)


def is_odd(load: Load) -> bool:
    return isinstance(load.cycle.period, int) and WEEK % load.cycle.period != 0


def fold(loads: Sequence[Load], start: int, end: int) -> list[Span] | None:
    """Return the earliest span of each distinct kind, or None if there are too many kinds."""
    repeat = math.lcm(*(load.cycle.period for load in loads if isinstance(load.cycle.period, int)))
    changing_clocks = not all(zone_named(load.cycle.zone).is_steady for load in loads)
    if changing_clocks or any(isinstance(load.cycle.period, str) for load in loads):
        repeat = math.lcm(repeat, GREGORIAN_CYCLE) if WEEK % repeat else _ALL_KINDS_OF_YEAR
    elif settings_in(loads, min(end - start, repeat)) <= SETTINGS_BUDGET:
        return [(start, min(end, start + repeat))]
    end = min(end, max(start, RULES_SETTLE if changing_clocks else start) + repeat + WEEK)
    slow = [load for load in loads if load.cycle.length > WEEK]
    if end - start > _WEEKS_BUDGET * WEEK or settings_in(slow, end - start) > 4 * SETTINGS_BUDGET:
        return None
    weeks = np.arange(start, end, WEEK)
    distinct = weeks[np.sort(np.unique(_kinds(loads, weeks), return_index=True)[1])]
    if settings_in(loads, len(distinct) * WEEK) > SETTINGS_BUDGET:
        return None
    runs = np.split(distinct, np.flatnonzero(np.diff(distinct) > WEEK) + 1)
    return [(int(run[0]), min(int(run[-1]) + WEEK, end)) for run in runs]


def _kinds(loads: Sequence[Load], weeks: Ints) -> Ints:
    """Hash each week, so that only weeks in which every load does the same are equal."""
    fast = {load.cycle for load in loads if load.cycle.length <= WEEK}
    traits = [weeks % cycle.length for cycle in fast if WEEK % cycle.length]
    for name in {cycle.zone for cycle in fast}:
        traits += zone_named(name).behaviour(weeks - _NEARBY, WEEK + 2 * _NEARBY)
    for load in loads:
        if load.cycle not in fast:
            traits += _settings_by_week(load, weeks)
    kinds = np.ones(len(weeks), np.int64)
    for trait in traits:
        kinds = scramble(kinds + trait)
    return kinds


def _settings_by_week(load: Load, weeks: Ints) -> list[Ints]:
    start, end = int(weeks[0]), int(weeks[-1]) + WEEK
    instants, indices = load.cycle.settings(load.sum.offsets, start, end)
    marks = np.append(0, scramble(scramble(indices + 1) + (instants - start) % WEEK).cumsum())
    first, last = instants.searchsorted(weeks, "right"), instants.searchsorted(weeks + WEEK)
    return [indices[first - 1], marks[last] - marks[first]]
