"""Find shortfalls and best effort after the fact, in time that was not measured live."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import groupby

import numpy as np

from quartermaster.model.agreements.degradations import Cut
from quartermaster.model.delivery.bursts import ALLOWANCE_WINDOW
from quartermaster.model.delivery.status import Cause, Lapse
from quartermaster.model.delivery.tracking import round_amount
from quartermaster.model.delivery.usage_steps import NO_STEPS, Floats, UsageSource, UsageSteps
from quartermaster.model.pools import Pool
from quartermaster.model.time.instants import MICROSECOND, NEVER, Ints, Span, to_instant, to_time
from quartermaster.planner.bursts.grants import BurstRequest, Room, grant_bursts
from quartermaster.services.capacity.free_capacity import FreeCapacity, auction_size
from quartermaster.services.usage.past_parts import PastPart, past_parts
from quartermaster.services.usage.replayed_allowance import assured_limits
from quartermaster.services.usage.stored_usage import StoredUsage, read_usage
from quartermaster.store.database import Repositories
from quartermaster.store.usage.series import chunks

# Allowances are taken to be full this long before a replay, and are spent from then on.
_WARM_UP = 2 * (ALLOWANCE_WINDOW // MICROSECOND)
_INSTANTS_AT_ONCE = 2000
_SLACK = 1e-6


class Replay:
    """One pool's main capacity during some spans, which are in order."""

    def __init__(
        self, records: Repositories, pool: Pool, spans: Sequence[Span], *, with_tenants: bool
    ) -> None:
        self._records, self._pool, self._with_tenants = records, pool, with_tenants
        self._spans = np.array(spans, np.int64)
        self._start, self._end = spans[0][0], spans[-1][1]
        self._all = past_parts(records, pool, self._start - _WARM_UP, self._end)
        parts = [part for part in self._all if part.ends[-1] > self._start]
        self._usage = {
            part: steps.during(spans).merged() for part, steps in self._read(parts, self._start)
        }

    def best_effort(self) -> Iterator[tuple[PastPart, UsageSteps]]:
        """Yield what the operator's files show of each part between its allowance and its peak."""
        for part, steps in self._usage.items():
            limits = self._limits[part]
            filed = steps.where(steps.sources == UsageSource.OPERATOR)
            filed, limit = filed.within(limits.starts, limits.ends)
            heights = limits.used[limit]
            pieces, level = filed.within(part.starts, part.ends)
            burst = np.minimum(pieces.used - part.floors[level], part.widths[level])
            beyond = (burst - heights[filed.index_at(pieces.starts)]).round(9)
            found = UsageSteps.of(pieces.starts, pieces.ends, beyond, UsageSource.OPERATOR)
            yield part, found.where(beyond > 0).merged()

    def shortfalls(self) -> Iterator[tuple[PastPart, Lapse]]:
        """Yield each span in which the pool had no room for a part's assured burst."""
        if not len(self._overloads(with_allowances=False)[0]):
            return
        parts, (starts, ends) = list(self._usage), self._overloads(with_allowances=True)
        found: dict[int, list[tuple[int, int, float, float]]] = {}
        for start, end, nth, owed, delivered in self._serve(parts, starts, ends):
            own = found.setdefault(nth, [])
            if own and own[-1][1:] == (start, owed, delivered):
                start = own.pop()[0]
            own.append((start, end, owed, delivered))
        for nth, own in found.items():
            for start, end, owed, delivered in own:
                yield (
                    parts[nth],
                    Lapse(
                        part=parts[nth].series.part,
                        start=to_time(start),
                        end=to_time(end),
                        owed=owed,
                        delivered=delivered,
                        cause=Cause.CAPACITY,
                    ),
                )

    def _read(self, parts: Sequence[PastPart], start: int) -> Iterator[tuple[PastPart, UsageSteps]]:
        def steps(stored: StoredUsage) -> UsageSteps:
            return stored.steps if self._with_tenants else stored.measured

        keys = [part.series for part in parts]
        usage = read_usage(self._records, self._pool.name, keys, start, self._end)
        return ((part, steps(stored)) for part, (_, stored) in zip(parts, usage, strict=True))

    @cached_property
    def _limits(self) -> dict[PastPart, UsageSteps]:
        # Any other part matters only if a change or an early end may have left a debt.
        busy = {part for part, steps in self._usage.items() if len(steps)}
        tenants = {part.agreement.tenant for part in busy}
        parts = [
            part
            for part in self._all
            if part.agreement.tenant in tenants and (part in busy or not part.ran_as_booked)
        ]
        usage = self._read(parts, self._start - _WARM_UP)
        return dict.fromkeys(self._usage, NO_STEPS) | {
            part: limits
            for _, own in groupby(usage, lambda pair: pair[0].agreement.tenant)
            for part, limits in assured_limits(self._pool, list(own))
        }

    @cached_property
    def _cuts(self) -> dict[PastPart, list[Cut]]:
        span = to_time(self._start), to_time(self._end)
        shortened = self._records.degradations.shortened
        return {
            part: [
                cut for name, cut in shortened(part.key.agreement, *span) if name == part.key.part
            ]
            for part in self._usage
        }

    @cached_property
    def _capacity(self) -> tuple[Ints, Floats]:
        """What the leases share, from each instant on."""
        pool, windows = self._pool, self._records.maintenance.current(to_time(self._start))
        changes = {to_instant(time) for each in windows for time in (each.start, each.end)}
        instants = sorted({self._start, *(at for at in changes if self._start < at < self._end)})
        amounts = [
            FreeCapacity(pool, windows, time).left[None] - auction_size(self._records, pool, time)
            for time in map(to_time, instants)
        ]
        return np.array(instants), np.array(amounts, float)

    def _capacity_at(self, instants: Ints) -> Floats:
        since, amounts = self._capacity
        return amounts[np.maximum(since.searchsorted(instants, "right") - 1, 0)]

    def _edges_of(self, part: PastPart, *, with_allowances: bool) -> Ints:
        steps = self._usage[part]
        edges = [part.starts, part.ends, steps.starts, steps.ends]
        if with_allowances:
            cuts = [to_instant(time) for cut in self._cuts[part] for time in (cut.start, cut.end)]
            edges += [self._limits[part].starts, self._limits[part].ends, np.array(cuts, np.int64)]
        return _distinct(edges)

    def _need(self, part: PastPart, at: Ints, *, with_allowances: bool) -> tuple[Floats, Floats]:
        """Return a part's floor at each instant, and its burst or the assured share of that."""
        level, steps = part.starts.searchsorted(at, "right") - 1, self._usage[part]
        runs = (level >= 0) & (at < part.ends[level])
        floor, width = part.floors[level] * runs, part.widths[level] * runs
        burst = (np.append(steps.wanted, 0)[steps.index_at(at)] - floor).clip(0, width)
        if with_allowances:
            limits = self._limits[part]
            burst = np.minimum(burst, np.append(limits.used, np.inf)[limits.index_at(at)])
            for cut in self._cuts[part]:
                within = (to_instant(cut.start) <= at) & (at < to_instant(cut.end))
                most = np.where(within, cut.left, np.inf)
                floor = np.minimum(floor, most)
                burst = np.minimum(burst, most - floor)
        return floor, burst

    def _overloads(self, *, with_allowances: bool) -> tuple[Ints, Ints]:
        """Return the spans of steady demand in which its total is above the capacity."""
        own = {part: self._edges_of(part, with_allowances=with_allowances) for part in self._usage}
        edges = _distinct([self._spans.ravel(), self._capacity[0], *own.values()])
        rises = np.zeros(len(edges))
        for part, at in own.items():
            floor, burst = self._need(part, at, with_allowances=with_allowances)
            rises[edges.searchsorted(at)] += np.diff(floor + burst, prepend=0)
        starts, ends = edges[:-1], edges[1:]
        is_over = rises.cumsum()[:-1] > self._capacity_at(starts) + _SLACK
        is_over &= self._spans.ravel().searchsorted(starts, "right") % 2 == 1
        return starts[is_over], ends[is_over]

    def _serve(
        self, parts: Sequence[PastPart], starts: Ints, ends: Ints
    ) -> Iterator[tuple[int, int, int, float, float]]:
        """Yield a span, a part's number, and what it was owed and got there, if that is less."""
        priorities = self._records.settings.get().priorities
        ranks = [priorities.get(part.agreement.tenant, 0) for part in parts]
        held, waiting_since, reached = np.zeros(len(parts)), dict[int, int](), -NEVER
        for spans in chunks(
            list(zip(starts.tolist(), ends.tolist(), strict=True)), _INSTANTS_AT_ONCE
        ):
            at = np.array([start for start, _ in spans])
            needs = np.array([self._need(part, at, with_allowances=True) for part in parts])
            before = np.array([self._need(part, at - 1, with_allowances=True)[1] for part in parts])
            whole = np.array([self._need(part, at, with_allowances=False)[1] for part in parts])
            rooms = self._capacity_at(at) - needs[:, 0].sum(axis=0)
            for column, (start, end) in enumerate(spans):
                if start != reached:
                    # Just before, there was room for all.
                    held, waiting_since = before[:, column], {}
                floors, bursts = needs[:, :, column].T.round(9)
                queue = sorted(
                    np.flatnonzero(bursts).tolist(), key=lambda n: waiting_since.get(n, start)
                )
                requests = [
                    BurstRequest(
                        wanted=float(whole[n, column].round(9)),
                        assured=float(bursts[n]),
                        held=float(held[n]),
                        known=float(held[n]),
                        may_borrow=False,
                        priority=ranks[n],
                    )
                    for n in queue
                ]
                grants, _ = grant_bursts(Room({None: float(rooms[column])}, {}), requests)
                held, reached = np.zeros(len(parts)), end
                held[queue] = [grant.amount for grant in grants]
                short = np.flatnonzero(held < bursts - _SLACK).tolist()
                waiting_since = {nth: waiting_since.get(nth, start) for nth in short}
                for nth in short:
                    if self._with_tenants or self._is_filed(parts[nth], start):
                        owed, got = (float(floors[nth] + each[nth]) for each in (bursts, held))
                        yield start, end, nth, round_amount(owed), round_amount(got)

    def _is_filed(self, part: PastPart, instant: int) -> bool:
        """A part that a meter saw has had its shortfalls recorded as they happened."""
        steps = self._usage[part]
        nth = steps.starts.searchsorted(instant, "right") - 1
        return bool(steps.sources[nth] == UsageSource.OPERATOR)


def _distinct(arrays: Sequence[Ints]) -> Ints:
    instants = np.sort(np.concatenate(arrays))
    return np.delete(instants, np.flatnonzero(instants[1:] == instants[:-1]))
