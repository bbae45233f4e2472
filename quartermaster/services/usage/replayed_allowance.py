"""Run parts' past demand through their allowances, to find when it was not all assured."""

from collections.abc import Iterator, Sequence

import numpy as np

from quartermaster.model.delivery.bursts import ALLOWANCE_WINDOW, Bucket
from quartermaster.model.delivery.usage_steps import NO_STEPS, Floats, UsageSource, UsageSteps
from quartermaster.model.pools import Pool
from quartermaster.model.time.instants import HOUR, MICROSECOND, NEVER, SECOND, Ints
from quartermaster.planner.bursts.allowance import LEAST_SECONDS, AllowanceStatus, BurstAllowance
from quartermaster.planner.bursts.declaration import Declaration, declarations_since
from quartermaster.services.usage.past_parts import PastPart

_WINDOW = ALLOWANCE_WINDOW // MICROSECOND
# Bursts within this time are spent at once if they all fit. A full bucket then earns a little too
# early, which gives it at most this share of a window more: under 1%.
_BATCH = 6 * HOUR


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
        is_plain = part.ran_as_booked and not debts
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
    # The instants at which the terms change or a debt falls due, latest first.
    events = sorted({NEVER, *changes, *(max(at, first) for at, _ in debts)}, reverse=True)
    at, nth = first, 0
    while at < NEVER:
        if at == events[-1] and events.pop() in changes:
            allowance = BurstAllowance(changes[at], buckets)
            debts.append((at, allowance.take_overdraft(at)))
        debts[:] = [
            (since, rest)
            for since, debt in debts
            if (rest := allowance.repay(at, debt) if since <= at else debt) > 1e-3
        ]
        if nth == len(starts) or at < starts[nth]:
            # This ends the burst, so that the next one is not taken to continue it.
            allowance.status(at, 0)
            at = min(events[-1], int(starts[nth]) if nth < len(starts) else NEVER)
            continue
        level, until = part.levels[levels[nth]], min(int(ends[nth]), events[-1])
        height = level.layers.height_of(int(counts[nth]))
        last = min(at + _BATCH, events[-1], int(part.ends[levels[nth]]))
        batch = slice(nth, ends.searchsorted(last, "right"))
        if batch.stop - nth > 2 and at == starts[nth]:
            status = allowance.status(at, level.floor + height)
            seconds = (ends[batch] - starts[batch]) / SECOND
            if done := _spend_at_once(buckets, status, seconds, counts[batch]):
                at, nth = int(ends[nth + done - 1]), nth + done
                continue
        for opens, closes, status in allowance.spend(at, until, 0, height):
            if status.assured < counts[nth]:
                limits.append((opens, closes, status.height))
        at, nth = until, nth + int(until == ends[nth])
    if not limits:
        return NO_STEPS
    columns = [np.array(column) for column in zip(*limits, strict=True)]
    return UsageSteps.of(columns[0], columns[1], columns[2] * 1.0, UsageSource.OPERATOR).merged()


def _spend_at_once(
    buckets: dict[str, Bucket], status: AllowanceStatus, seconds: Floats, counts: Ints
) -> int:
    """Spend for as many of these bursts as surely fit in what is left. Returns how many."""
    reached = counts[:, None] > np.arange(len(status.left))
    spent = (seconds[:, None] * reached).cumsum(axis=0)
    runs_out = (reached & (spent + LEAST_SECONDS > status.left)).any(axis=1)
    if done := int(np.append(runs_out | (counts > status.assured), True).argmax()):
        bucket = buckets[status.level.layers.key]
        bucket.balances = (bucket.balances - spent[done - 1]).tolist()
        bucket.spending, bucket.is_dry = int(counts[done - 1]), False
    return done
