"""Store usage that the operator reports, for a whole pool or one agreement, and replay it."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime

import numpy as np

from quartermaster.forecast.history import History
from quartermaster.model import limits
from quartermaster.model.accounts import account_name
from quartermaster.model.agreements.agreement import Agreement
from quartermaster.model.delivery.bursts import Reading, split_reading
from quartermaster.model.delivery.usage import Sample, check_samples, check_time
from quartermaster.model.delivery.usage_steps import NO_STEPS, UsageSource, UsageSteps, without
from quartermaster.model.errors import InvalidRequest, unknown_pool
from quartermaster.model.pools import Pool
from quartermaster.model.time.instants import DAY, HOUR, Span, joined, to_instant, to_time
from quartermaster.model.units import conversion
from quartermaster.services.site import Site
from quartermaster.services.usage.early_usage import earliest_parts, parts_before_start
from quartermaster.services.usage.past_parts import PastPart, past_parts
from quartermaster.services.usage.replay_results import ReplayTotals, replay_days
from quartermaster.services.usage.roll_up import pool_turn
from quartermaster.services.usage.samples import by_series
from quartermaster.services.usage.stored_usage import read_usage, sampled_steps
from quartermaster.store.database import Repositories
from quartermaster.store.usage.series import SeriesKey, chunks

_DAYS_AT_ONCE = 60


@dataclass(frozen=True, kw_only=True)
class PoolUsageReport:
    pool: str
    units: str
    start: datetime
    end: datetime
    parts: int
    used_unit_hours: float
    # Use from before a part's start. It calibrates the pool, and is neither judged nor billed.
    before_start_unit_hours: float
    # Names that are no tenant and no agreement with a part in the pool at the time.
    unmatched: list[str]
    # By name, what was used while it had no part running.
    unbooked_unit_hours: dict[str, float]
    # What the replay of the file's days has found.
    shortfalls: int
    best_effort_unit_hours: float


def report_pool_usage(
    site: Site, name: str, history: History, units: str | None, now: datetime
) -> PoolUsageReport:
    """Store a file that names tenants or agreements. It replaces earlier ones for the same time."""
    for instant in history.span or history.instants[[0, -1]].tolist():
        check_time(to_time(instant), f"The usage at {to_time(instant):%Y-%m-%d %H:%M} UTC", now)
    with site.snapshot() as records:
        pools = {pool.name: pool for pool in records.pools.all()}
        if (pool := pools.get(name)) is None:
            raise unknown_pool(name, pools)
        columns = usage_by_name(history, pool, units, now)
        start = min((int(s.starts[0]) for s in columns.values() if len(s)), default=to_instant(now))
        end = max((int(s.ends[-1]) for s in columns.values() if len(s)), default=start)
        parts = past_parts(records, pool, start, end)
        owners = _owners(records, pool, list(columns), parts)
        waiting = _owners(
            records, pool, list(columns), parts_before_start(records, pool, start, now)
        )
    if not (owners or waiting):
        raise InvalidRequest(
            f"No name in the file ({', '.join(history.names[:5])}) is a tenant, an identity or an "
            f'agreement with a part in pool "{name}" at that time. Check the names and '
            "--time-zone; for sacct output, try --by-user."
        )
    usage: dict[SeriesKey, UsageSteps] = {}
    unbooked, used, early_hours = {}, 0.0, 0.0
    for label in owners | waiting:
        own, column = owners.get(label, []), columns[label]
        shares = dict(_split(column, own))
        first = earliest_parts(waiting.get(label, []), own)
        early = dict(_before_start(column, first, own, history.span))
        during, before = (sum(map(_hours, each.values())) for each in (shares, early))
        used, early_hours = used + during, early_hours + before
        for key, steps in (*shares.items(), *early.items()):
            usage[key] = usage.get(key, NO_STEPS).over(steps)
        if (rest := round(_hours(column) - during - before, 6)) > 0:
            unbooked[label] = rest
        listed = {part.series for part in parts}
        parts += [part for part in first if part.series in early.keys() - listed]
    if history.span and parts:
        with site.reading() as records:
            usage = dict(_from_jobs(records, parts, usage, history.span, history.complete))
        covered = without([history.span], joined(history.gaps))
        usage = {key: steps.during(covered) for key, steps in usage.items()}
    totals = _store(site, pool, usage, now)
    return PoolUsageReport(
        pool=name,
        units=pool.units,
        start=to_time(start),
        end=to_time(end),
        parts=sum(bool(len(steps)) for steps in usage.values()),
        used_unit_hours=round(used, 6),
        before_start_unit_hours=round(early_hours, 6),
        unmatched=[label for label in columns if label not in owners | waiting],
        unbooked_unit_hours=unbooked,
        shortfalls=totals.shortfalls,
        best_effort_unit_hours=round(totals.best_effort_unit_hours, 6),
    )


def report_agreement_usage(
    site: Site, agreement: Agreement, samples: Sequence[Sample], units: str | None, now: datetime
) -> None:
    """Store samples of one agreement's parts. `units` of None means those of each part's pool."""
    check_samples(samples, agreement, now)
    with site.reading() as records:
        pools = {pool.name: pool for pool in records.pools.all()}
        versions = records.agreements.versions_of(agreement)
    by_pool: dict[str, dict[SeriesKey, UsageSteps]] = defaultdict(dict)
    for series, amounts in by_series(agreement.key, versions, samples, units, pools).items():
        instants, used = map(np.array, zip(*sorted(amounts.items()), strict=True))
        by_pool[series.pool][series] = sampled_steps(instants, used, UsageSource.OPERATOR)
    for name, usage in by_pool.items():
        _store(site, pools[name], usage, now)


def _before_start(
    column: UsageSteps, first: Sequence[PastPart], own: Sequence[PastPart], jobs: Span | None
) -> Iterator[tuple[SeriesKey, UsageSteps]]:
    """Share what a name used while none of its parts ran among those that were yet to start."""
    if not first:
        return
    if jobs:
        starts, ends = np.array([jobs]).T
        column = column.over(UsageSteps.of(starts, ends, np.zeros(1), UsageSource.OPERATOR))
    running = joined(span for part in own for span in part.running)
    spans = without([(0, max(int(part.ends[-1]) for part in first))], running)
    if len(early := column.during(spans)):
        yield from _split(early, first)


def usage_by_name(
    history: History, pool: Pool, units: str | None, now: datetime
) -> dict[str, UsageSteps]:
    """Return what each name in the operator's file used up to now, in the pool's units."""
    return dict(_columns(history, _factor(units, history, pool), to_instant(now)))


def _from_jobs(
    records: Repositories,
    parts: Sequence[PastPart],
    usage: Mapping[SeriesKey, UsageSteps],
    span: Span,
    complete: Span,
) -> Iterator[tuple[SeriesKey, UsageSteps]]:
    """Let a part with no job be idle. Where jobs may be missing, lower nothing that is stored."""
    first, last = (np.array([instant]) for instant in span)
    idle = UsageSteps.of(first, last, np.zeros(1), UsageSource.OPERATOR)
    margins, keys = without([span], joined([complete])), [part.series for part in parts]
    stored = read_usage(records, keys[0].pool, keys, *span)
    for part, (key, before) in zip(parts, stored, strict=True):
        new = usage.get(key, NO_STEPS).over(idle.during(part.running))
        old = before.packed.where(before.packed.sources == UsageSource.OPERATOR).during(margins)
        pieces, nth = new.within(old.starts, old.ends)
        now_used = np.bincount(nth, pieces.lengths * pieces.used, len(old))
        yield key, old.where(old.lengths * old.used > now_used * (1 + 1e-9)).over(new)


def _store(
    site: Site, pool: Pool, usage: Mapping[SeriesKey, UsageSteps], now: datetime
) -> ReplayTotals:
    """Store in short transactions. If that is cut off, the same report completes it."""
    if not (keys := [key for key, steps in usage.items() if len(steps)]):
        return ReplayTotals()
    start = min(int(usage[key].starts[0]) for key in keys)
    end = max(int(usage[key].ends[-1]) for key in keys)
    for some in chunks(keys, max(_DAYS_AT_ONCE // ((end - start) // DAY + 1), 1)):
        with pool_turn(site, pool.name) as records:
            records.usage.days.put(UsageSource.OPERATOR, {key: usage[key] for key in some})
    return replay_days(site, pool, start, end, now)


def _factor(units: str | None, history: History, pool: Pool) -> float:
    if units is None and history.span and {history.units, pool.units} == {"cores", "nodes"}:
        cure = "Add --nodes." if pool.units == "nodes" else "Leave out --nodes."
        raise InvalidRequest(
            f'Pool "{pool.name}" counts {pool.units}, and the jobs were read as '
            f"{history.units}. {cure}"
        )
    return float(conversion(units or history.units, pool.units))


def _columns(history: History, factor: float, now: int) -> Iterator[tuple[str, UsageSteps]]:
    for name, column in zip(history.names, history.usage.T, strict=True):
        if name in history.changes:
            edges, amounts = history.changes[name]
            steps = UsageSteps.of(edges[:-1], edges[1:], amounts * factor, UsageSource.OPERATOR)
        else:
            known = ~np.isnan(column)
            amounts = column[known] * factor
            steps = sampled_steps(history.instants[known], amounts, UsageSource.OPERATOR)
            # An empty cell or a missing row is time that was not measured.
            usual = int(np.median(steps.lengths))
            ends = np.where(steps.lengths > 1.5 * usual, steps.starts + usual, steps.ends)
            steps = replace(steps, ends=ends)
        if amounts.max(initial=0) > limits.VALUE:
            raise InvalidRequest(f"{name!r:.80} has an amount above {limits.VALUE:g}, the limit.")
        yield name, steps.between(0, now)


def _owners(
    records: Repositories, pool: Pool, names: Sequence[str], parts: Sequence[PastPart]
) -> dict[str, list[PastPart]]:
    """Return the parts that each name stands for. A tenant's name leaves out those named apart."""
    setup = records.settings.get().enforcement.get(pool.name)
    identities = setup.measured_names() if setup else {}
    # By rank: a tenant's identity, its own name, an agreement, and one part of an agreement.
    ranks: list[dict[str, list[PastPart]]] = [defaultdict(list) for _ in range(4)]
    for account in records.accounts.all():
        # Even with no part, a tenant is not to be taken for another's agreement of that name.
        ranks[0][identities.get(account.name, account.name).casefold()] = []
    for part in parts:
        agreement, tenant = part.agreement, part.agreement.tenant
        own = [agreement.key, agreement.agreement_id, f"{tenant}/{agreement.agreement_id}"]
        spellings = (
            [identities.get(tenant, tenant)],
            [tenant],
            own,
            [f"{n}/{part.key.part}" for n in own],
        )
        for rank, labels in zip(ranks, spellings, strict=True):
            for label in {label.casefold() for label in labels}:
                rank[label].append(part)
    matches: list[tuple[int, str, list[PastPart]]] = []
    for name in names:
        label = name.casefold()
        if not any(label in rank for rank in ranks) and account_name(name) in ranks[1]:
            label = account_name(name)
        nth = next((n for n, rank in enumerate(ranks) if label in rank), None)
        if nth is not None and (found := ranks[nth][label]):
            if nth > 1 and len({part.agreement.key for part in found}) > 1:
                raise InvalidRequest(
                    f"Several agreements are called {name!r:.80}. Write TENANT/AGREEMENT."
                )
            matches.append((max(nth, 1), name, found))
    taken: dict[PastPart, tuple[int, str]] = {}
    for nth, name, found in sorted(matches, key=lambda match: -match[0]):
        for part in found:
            if (other := taken.setdefault(part, (nth, name)))[0] == nth and other[1] != name:
                raise InvalidRequest(
                    f"{other[1]!r:.80} and {name!r:.80} name the same parts. Add them up in one."
                )
    return {name: [p for p in found if taken[p][1] == name] for _, name, found in matches}


def _split(total: UsageSteps, parts: Sequence[PastPart]) -> Iterator[tuple[SeriesKey, UsageSteps]]:
    """Share one name's use among the parts that run at each time."""
    if len(parts) <= 1:
        yield from ((part.series, total.during(part.running)) for part in parts)
        return
    edges = np.unique(np.concatenate([each for p in parts for each in (p.starts, p.ends)]))
    pieces, span = total.within(edges[:-1], edges[1:])
    shares = np.full((len(parts), len(pieces)), np.nan)
    spans, firsts = np.unique(span, return_index=True)
    for at, first, last in zip(edges[spans], firsts, [*firsts[1:], len(span)], strict=False):
        levels = [int(part.starts.searchsorted(at, "right")) - 1 for part in parts]
        running = [n for n, lv in enumerate(levels) if lv >= 0 and at < parts[n].ends[lv]]
        floors = [parts[n].floors[levels[n]] for n in running]
        bounds = [(f, f + parts[n].widths[levels[n]]) for n, f in zip(running, floors, strict=True)]
        amounts, which = np.unique(pieces.used[first:last], return_inverse=True)
        split = [
            [each.used for each in split_reading(Reading(a), bounds)] for a in amounts.tolist()
        ]
        shares[running, first:last] = np.array(split)[which].T
    for part, amounts in zip(parts, shares, strict=True):
        steps = UsageSteps.of(pieces.starts, pieces.ends, amounts, UsageSource.OPERATOR)
        yield part.series, steps.where(~np.isnan(amounts)) if len(steps) else NO_STEPS


def _hours(steps: UsageSteps) -> float:
    return float(steps.lengths @ steps.used) / HOUR
