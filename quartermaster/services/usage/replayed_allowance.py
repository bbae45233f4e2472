"""Run parts' past demand through their allowances, to find when it was not all assured."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from quartermaster.model.delivery.bursts import ALLOWANCE_WINDOW, Bucket
from quartermaster.model.delivery.usage_steps import NO_STEPS, UsageSource, UsageSteps
from quartermaster.model.pools import Pool
from quartermaster.model.time.instants import MICROSECOND, NEVER, SECOND, Ints
from quartermaster.planner.bursts.allowance import LEAST_SECONDS, BurstAllowance
from quartermaster.planner.bursts.declaration import Declaration, declarations_since
from quartermaster.services.usage.past_parts import PastPart

_WINDOW = ALLOWANCE_WINDOW // MICROSECOND


def assured_limits(
    pool: Pool, parts: Sequence[tuple[PastPart, UsageSteps]]
) -> Iterator[tuple[PastPart, UsageSteps]]:
    """For one tenant's parts, yield the spans in which a burst went beyond its allowance.

    Each step's `used` is the height above the floor that was still assured.
    """
    # What a change or an early end left unearned, as (instant, unit-seconds).
    debts: list[tuple[int, float]] = []
    for part, steps in sorted(parts, key=lambda pair: int(pair[0].ends[-1])):
        bursts = _bursts(part, steps)
        is_plain = len(part.versions) == 1 and part.ended == NEVER and not debts
        if not len(bursts[0]) or (is_plain and _surely_fit(part, *bursts)):
            yield part, NO_STEPS
        else:
            yield part, _spend(pool, part, bursts, debts)


def _bursts(part: PastPart, steps: UsageSteps) -> tuple[Ints, Ints, Ints, Ints]:
    """Return the starts, ends, levels and layer counts of the spans with a steady burst."""
    steps, level = steps.within(part.starts, part.ends)
    counts = np.zeros(len(steps), np.int64)
    for declared in set(part.levels):
        own = np.array([each is declared for each in part.levels])[level]
        bottoms = (declared.layers.tops - declared.layers.widths) * (1 + 1e-9) + 1e-9
        counts[own] = bottoms.searchsorted(steps.wanted[own] - declared.floor)
    opens = np.ones(len(steps), bool)
    opens[1:] = (np.diff(counts) != 0) | (np.diff(level) != 0)
    opens[1:] |= steps.starts[1:] != steps.ends[:-1]
    firsts, lasts = opens & (counts > 0), np.roll(opens, -1) & (counts > 0)
    return steps.starts[firsts], steps.ends[lasts], level[firsts], counts[firsts]


def _surely_fit(part: PastPart, starts: Ints, ends: Ints, levels: Ints, counts: Ints) -> bool:
    """Whether the allowance at the first burst would do for them all, with no refill."""
    keys = np.array([each.layers.key for each in part.levels])[levels]
    for key, first in zip(*np.unique(keys, return_index=True), strict=True):
        shares, own, start = part.levels[levels[first]].layers.shares, keys == key, starts[first]
        at_top = np.bincount(counts[own] - 1, (ends - starts)[own] / SECOND, len(shares))
        spent = at_top[::-1].cumsum()[::-1]
        left = shares * part.declaration.seconds_in(key, int(start), int(start) + _WINDOW)
        if ((spent > 0) & (spent + LEAST_SECONDS > left)).any():
            return False
    return True


def _spend(
    pool: Pool,
    part: PastPart,
    bursts: tuple[Ints, Ints, Ints, Ints],
    debts: list[tuple[int, float]],
) -> UsageSteps:
    starts, ends, levels, counts = bursts
    name, first = part.series.part, int(part.starts[0])
    history = declarations_since(part.versions, name, pool, first)
    changes = dict(history[1:])
    if part.ended < NEVER:
        changes[part.ended] = Declaration.of(part.versions, name, pool, part.ended)
    buckets: dict[str, Bucket] = {}
    allowance, limits = BurstAllowance(history[0][1], buckets), []
    owed_at = [max(at, first) for at, _ in debts]
    edges = np.unique([first, *starts.tolist(), *ends.tolist(), *changes, *owed_at])
    for start, end in pairwise([*edges.tolist(), NEVER]):
        if start in changes:
            allowance = BurstAllowance(changes[start], buckets)
            debts.append((start, allowance.take_overdraft(start)))
        debts[:] = [
            (at, rest)
            for at, debt in debts
            if (rest := allowance.repay(start, debt) if at <= start else debt) > 1e-3
        ]
        nth = starts.searchsorted(start, "right") - 1
        if nth < 0 or ends[nth] <= start:
            # This ends the burst, so that the next one is not taken to continue it.
            allowance.status(start, 0)
            continue
        height = part.levels[levels[nth]].layers.height_of(int(counts[nth]))
        for opens, closes, status in allowance.spend(start, end, 0, height):
            if status.assured < counts[nth]:
                limits.append((opens, closes, status.height))
    if not limits:
        return NO_STEPS
    columns = [np.array(column) for column in zip(*limits, strict=True)]
    return UsageSteps.of(columns[0], columns[1], columns[2] * 1.0, UsageSource.OPERATOR).merged()
