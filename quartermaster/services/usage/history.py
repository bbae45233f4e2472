"""What happened in a pool during a span: its parts' use, its measured time and its shortfalls."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime

import numpy as np

from quartermaster.model.agreements.agreement import Agreement
from quartermaster.model.delivery.bursts import POLLING_DELAY, PartKey
from quartermaster.model.delivery.status import Cause, Lapse
from quartermaster.model.delivery.usage_steps import (
    Floats,
    UsageSource,
    UsageSteps,
    covered,
    without,
)
from quartermaster.model.pools import Pool
from quartermaster.model.time.instants import (
    HOUR,
    MICROSECOND,
    Ints,
    Span,
    joined,
    length,
    to_instant,
    to_time,
)
from quartermaster.services.usage.past_parts import PastPart, past_parts
from quartermaster.services.usage.replay import Replay
from quartermaster.services.usage.stored_usage import live_spans, read_usage
from quartermaster.store.database import Repositories
from quartermaster.store.delivery.report import BookedAgreement

_POINTS = 360


@dataclass(frozen=True, kw_only=True)
class PartHistory:
    """One part, in the time that it ran. Amounts are in the pool's units."""

    agreement: Agreement
    part: str
    running_hours: float
    # What it had booked, over all of that time.
    floor_unit_hours: float
    peak_unit_hours: float
    # The time in which its demand was known, and how that divides by who said so.
    measured_hours: float
    live_hours: float
    operator_hours: float
    self_reported_hours: float
    # The time with samples, which the rest is about. Acquire and Release leave none.
    sampled_hours: float
    used_unit_hours: float
    wanted_unit_hours: float
    above_floor_unit_hours: float
    highest: float | None


@dataclass(frozen=True, kw_only=True)
class PartShortfall:
    agreement: Agreement
    part: str
    # Cut to the span. One that is still going on ends with the span, or now.
    start: datetime
    end: datetime
    is_open: bool
    owed: float
    delivered: float
    cause: Cause
    # Whether it rests on tenants' own reports. Such a one is not stored, and earns nothing.
    self_reported: bool = False


@dataclass(frozen=True, eq=False)
class TotalDemand:
    """The parts' sum as a mean between each edge and the next, or NaN without any sample."""

    edges: Ints
    used: Floats
    wanted: Floats


@dataclass(frozen=True, kw_only=True)
class PoolHistory:
    pool: Pool
    # The span, without what is still to come.
    start: datetime
    end: datetime
    parts: list[PartHistory]
    demand: TotalDemand
    # When the demand of every uncertain part was known, and when that took tenants' reports.
    measured: list[Span]
    self_reported: list[Span]
    # When any part ran.
    running: list[Span]
    # In order of start. Those of one part can overlap if their causes differ.
    shortfalls: list[PartShortfall]

    @property
    def coverage(self) -> float:
        """The share of the parts' running time that was measured."""
        return self._share([part.measured_hours for part in self.parts])

    @property
    def measured_share(self) -> float:
        """The share of the time with a running part in which the whole pool was measured."""
        whole = length(self.running)
        return 1 - length(without(self.running, self.measured)) / whole if whole else 0

    @property
    def self_reported_share(self) -> float:
        """The share of the parts' running time that only their tenants reported."""
        return self._share([part.self_reported_hours for part in self.parts])

    @property
    def kept(self) -> float | None:
        """The share of the pool's measured time with no shortfall, or None without such time."""
        short = joined((to_instant(each.start), to_instant(each.end)) for each in self.shortfalls)
        whole = length(self.measured)
        return length(without(self.measured, short)) / whole if whole else None

    def _share(self, hours: list[float]) -> float:
        whole = sum(part.running_hours for part in self.parts)
        return min(sum(hours) / whole, 1) if whole else 0


def pool_history(
    records: Repositories,
    pool: Pool,
    start: datetime,
    end: datetime,
    now: datetime,
    points: int = _POINTS,
    booked: Sequence[BookedAgreement] | None = None,
    times: Sequence[datetime] = (),
) -> PoolHistory:
    """Read a pool's history, with its total demand in at most so many points, cut also at `times`.

    A caller that has read the span's agreements can pass them as `booked`.
    """
    end = max(min(end, now), start)
    first, last = to_instant(start), to_instant(end)
    parts = past_parts(records, pool, first, last, booked)
    live = joined(live_spans(records, pool.name, start, end))
    edges = np.unique(first + np.linspace(0, last - first, points + 1).astype(np.int64))
    edges = np.union1d(edges, [first, *(to_instant(t) for t in times if start < t < end)])
    sums, histories = np.zeros((3, len(edges))), []
    sampled: list[Span] = []
    unknown: list[Span] = []
    unmeasured: list[Span] = []
    reported: list[Span] = []
    usage = read_usage(records, pool.name, [part.series for part in parts], first, last)
    for part, (_, stored) in zip(parts, usage, strict=True):
        steps, level = stored.steps.within(part.starts, part.ends)
        spans, is_own = steps.spans(), steps.sources == UsageSource.TENANT
        measured = covered(steps.starts[~is_own], steps.ends[~is_own]) if is_own.any() else spans
        histories.append(_part_history(part, steps, level, live, spans, measured))
        sums += _running_sums(steps, edges)
        sampled += measured
        reported += without(spans, measured)
        unknown += without(uncertain := part.uncertain, spans)
        unmeasured += without(uncertain, measured)
    known = joined([*live, *without(joined(sampled + reported), joined(unknown))])
    verified = joined([*live, *without(joined(sampled), joined(unmeasured))])
    shortfalls = list(_stored_shortfalls(records, pool, parts, first, last, now))
    if doubtful := without(joined(reported), live):
        shortfalls += _self_reported(records, pool, doubtful, shortfalls)
    time, used, wanted = np.diff(sums)
    widths = np.where(time > 0, np.diff(edges), np.nan)
    return PoolHistory(
        pool=pool,
        start=start,
        end=end,
        parts=histories,
        demand=TotalDemand(edges, used / widths, wanted / widths),
        measured=known,
        running=joined(span for part in parts for span in part.running),
        self_reported=without(known, verified),
        shortfalls=sorted(shortfalls, key=lambda s: (s.start, s.agreement.tenant, s.part)),
    )


def _part_history(
    part: PastPart,
    steps: UsageSteps,
    level: Ints,
    live: list[Span],
    sampled: list[Span],
    measured: list[Span],
) -> PartHistory:
    hours, booked = steps.lengths / HOUR, (part.ends - part.starts) / HOUR
    running = part.running
    not_live = without(running, live)
    unknown, unmeasured = (length(without(not_live, spans)) for spans in (sampled, measured))
    is_filed = steps.sources == UsageSource.OPERATOR
    from_files = covered(steps.starts[is_filed], steps.ends[is_filed])
    filed = length(not_live) - length(without(not_live, from_files))
    return PartHistory(
        agreement=part.agreement,
        part=part.series.part,
        running_hours=length(running) / HOUR,
        floor_unit_hours=float(booked @ part.floors),
        peak_unit_hours=float(booked @ (part.floors + part.widths)),
        measured_hours=(length(running) - unknown) / HOUR,
        live_hours=(length(running) - unmeasured - filed) / HOUR,
        operator_hours=filed / HOUR,
        self_reported_hours=(unmeasured - unknown) / HOUR,
        sampled_hours=length(sampled) / HOUR,
        used_unit_hours=float(hours @ steps.used),
        wanted_unit_hours=float(hours @ steps.wanted),
        above_floor_unit_hours=float(hours @ np.maximum(steps.used - part.floors[level], 0)),
        highest=float(steps.highest.max()) if len(steps) else None,
    )


def _running_sums(steps: UsageSteps, edges: Ints) -> Floats:
    """Return the sampled time up to each edge, and the integrals of use and of demand."""
    sums = np.zeros((3, len(edges)))
    if len(steps):
        nth = np.maximum(steps.starts.searchsorted(edges, "right") - 1, 0)
        lengths = steps.lengths.astype(float)
        to_come = (steps.ends[nth] - edges).clip(0, lengths[nth])
        # Summing between the edges is much quicker than a running sum over all steps.
        cuts, place = np.unique(nth + 1, return_inverse=True)
        opens, count = np.concatenate([[0], cuts[:-1]]), cuts[-1]
        sums[0] = np.add.reduceat(lengths[:count], opens).cumsum()[place] - to_come
        for row, amounts in ((1, steps.used), (2, steps.wanted)):
            whole = np.add.reduceat((lengths * amounts)[:count], opens).cumsum()
            sums[row] = whole[place] - to_come * amounts[nth]
    return sums


def _stored_shortfalls(
    records: Repositories,
    pool: Pool,
    parts: Sequence[PastPart],
    start: int,
    end: int,
    now: datetime,
) -> Iterator[PartShortfall]:
    by_key, delay = {part.key: part for part in parts}, POLLING_DELAY // MICROSECOND
    stored = records.allotments.lapses.in_pool(
        pool.name, to_time(start - delay), to_time(end + delay)
    )

    def span_of(lapse: Lapse) -> Span:
        return to_instant(lapse.start), to_instant(lapse.end or now)

    for key, lapses in stored.items():
        if (part := by_key.get(key)) is None:
            continue
        # A back end takes a moment to follow a change.
        runs = joined(map(span_of, lapses))
        brief = [(opens, closes) for opens, closes in runs if closes - opens <= delay]
        for lapse in lapses:
            opens, closes = span_of(lapse)
            if lapse.cause is Cause.BACK_END and not without([(opens, closes)], brief):
                continue
            stop = end if lapse.end else min(end, int(part.ends[-1]))
            opens, closes = max(opens, start), min(closes, stop)
            is_open = lapse.end is None and closes == end
            if opens < closes or (is_open and opens == closes == to_instant(now)):
                yield _shortfall(part, lapse, (opens, closes), is_open=is_open)


def _self_reported(
    records: Repositories, pool: Pool, spans: list[Span], stored: Sequence[PartShortfall]
) -> list[PartShortfall]:
    known: dict[PartKey, list[Span]] = defaultdict(list)
    for each in stored:
        span = to_instant(each.start), to_instant(each.end)
        known[PartKey(each.agreement.key, each.part)].append(span)
    known = {key: joined(own) for key, own in known.items()}
    return [
        _shortfall(part, lapse, span, self_reported=True)
        for part, lapse in Replay(records, pool, spans, with_tenants=True).shortfalls()
        for span in without(
            [(to_instant(lapse.start), to_instant(lapse.end))], known.get(part.key, [])
        )
    ]


def _shortfall(
    part: PastPart, lapse: Lapse, span: Span, *, is_open: bool = False, self_reported: bool = False
) -> PartShortfall:
    return PartShortfall(
        agreement=part.agreement,
        part=lapse.part,
        start=to_time(span[0]),
        end=to_time(span[1]),
        is_open=is_open,
        owed=lapse.owed,
        delivered=lapse.delivered,
        cause=lapse.cause,
        self_reported=self_reported,
    )
