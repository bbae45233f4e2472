"""Change a site's pools and settings, and report what is free in a pool."""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from datetime import datetime

from quartermaster.model.accounts import Account
from quartermaster.model.agreements.degradations import Effect
from quartermaster.model.errors import InvalidRequest, InvalidSite, Unavailable, unknown_pool
from quartermaster.model.pools import Pool, Vacancy
from quartermaster.model.settings import Settings
from quartermaster.model.sharing import Entitlement
from quartermaster.model.site_rules import check_settings
from quartermaster.model.time.instants import Span, joined, to_instant
from quartermaster.model.time.text import describe_span
from quartermaster.model.units import format_with_units
from quartermaster.planner.ledger import Ledger
from quartermaster.planner.timeline.outlook import Bucket
from quartermaster.policy.rules import entitlements_of
from quartermaster.services.accounts.projects import follow_site_file
from quartermaster.services.agreements.ordinary_jobs import job_guard
from quartermaster.services.billing import payments
from quartermaster.services.capacity.maintenance import (
    KEEPS_CHANGING,
    TRIES,
    Seen,
    changing_capacity,
    displacing,
    enter_auction,
    enter_window,
    preview_set_aside,
    release_auction,
    release_window,
    remove_set_aside,
    set_aside_in,
    take_room,
    windows_of,
)
from quartermaster.services.capacity.overload import (
    preview_overload,
    read_for_overload,
    resolve_in_steps,
    taking_turn,
)
from quartermaster.services.capacity.overload_plan import losses_among
from quartermaster.services.former_peers import check_removed_peers, remember_removed_peers
from quartermaster.services.site import Site
from quartermaster.services.unit_of_work import Question, UnitOfWork
from quartermaster.store.capacity.degradations import Overload


@dataclass(frozen=True)
class PoolChange:
    """With neither `before` nor `after`, it is about the pools of peers that are removed."""

    before: Pool | None
    after: Pool | None
    effects: tuple[Effect, ...] = ()


def list_pools(site: Site) -> list[Pool]:
    with site.reading() as records:
        return records.pools.all()


def read_settings(site: Site) -> Settings:
    with site.reading() as records:
        return records.settings.get()


def apply_pools(
    site: Site,
    pools: Sequence[Pool],
    now: datetime,
    *,
    settings: Settings | None = None,
    displace: bool = False,
    dry_run: bool = False,
) -> list[PoolChange]:
    """Make these the site's pools. A change that moves or degrades anyone needs `displace`."""
    if settings is not None:
        check_settings(settings, pools)
    wanted = {pool.name: pool for pool in pools}
    seen = {pool.name: pool for pool in list_pools(site)}
    sizes = _auction_sizes(read_settings(site))
    new_sizes = _auction_sizes(settings) if settings else sizes
    names = sorted(
        name
        for name in {*seen, *wanted}
        if (seen.get(name), sizes.get(name)) != (wanted.get(name), new_sizes.get(name))
    )
    grown = {name for name, size in new_sizes.items() if size > sizes.get(name, 0)}
    changes = {name: PoolChange(seen.get(name), wanted.get(name)) for name in names}
    overloads = {
        name: Overload(name, f'The pool "{name}" has less room than it had.', now, None)
        for name, change in changes.items()
        if change.before and change.after
        if name in grown or _is_tighter(change.before, change.after)
    }
    proposal = _Proposal(seen, sizes, changes, overloads, settings, displace)
    at_peers = []
    with site.reading() as records:
        if settings and (lost := check_removed_peers(records, settings, now, displace=displace)):
            at_peers.append(PoolChange(None, None, tuple(lost)))
    if dry_run:
        found = _preview(site, proposal, now, dry_run=True).effects
        own = [replace(c, effects=tuple(found.get(name, ()))) for name, c in changes.items()]
        return own + at_peers
    with taking_turn(site) if changes else nullcontext():
        for _ in range(TRIES):
            preview = _preview(site, proposal, now, dry_run=False)
            if _store(site, proposal, preview, now):
                break
        else:
            raise Unavailable(KEEPS_CHANGING)
        # Only now, so that an agreement can move to a pool that this same change adds or grows.
        for name, change in changes.items():
            effects = resolve_in_steps(site, name, now) if change.before and change.after else []
            effects = losses_among(effects) if name in preview.short else effects
            changes[name] = replace(change, effects=tuple(effects))
    if settings is not None:
        # On its own, since accounts are locked before pools.
        with site.writing() as records:
            follow_site_file(records, site.operator, now)
            records.commit()
    return [*changes.values(), *at_peers]


@dataclass(frozen=True)
class _Proposal:
    # The pools and the auctions' sizes that the changes start from.
    pools: dict[str, Pool]
    sizes: dict[str, float]
    changes: dict[str, PoolChange]
    # For each pool that may have less room afterwards.
    overloads: dict[str, Overload]
    settings: Settings | None
    displace: bool

    def check(self, work: UnitOfWork) -> None:
        """Raise if the site has changed since, or if live bids would lose their auction."""
        present = {pool.name: pool for pool in work.records.pools.all()}
        stored = work.records.settings.get()
        if (self.pools, self.sizes) != (present, _auction_sizes(stored)):
            raise Unavailable("Someone else has just changed the pools. Try again.")
        for name in self.changes:
            _check_live_bids(work, name, _auction_sizes(self.settings or stored).get(name))


@dataclass
class _Preview:
    seen: dict[str, Seen] = field(default_factory=dict)
    # The ledgers by their new definitions, so that none has to be built under the locks.
    snapshots: dict[str, bytes] = field(default_factory=dict)
    # The pools that would be overloaded.
    short: set[str] = field(default_factory=set)
    effects: dict[str, list[Effect]] = field(default_factory=dict)


def _preview(site: Site, proposal: _Proposal, now: datetime, *, dry_run: bool) -> _Preview:
    """Try the changes in a question. Raise if they would displace anyone, and may not."""
    preview, changes = _Preview(), proposal.changes
    with site.question(now) as work:
        proposal.check(work)
        read_for_overload(work, changes, [c.after for c in changes.values() if c.after])
        if proposal.settings:
            work.records.settings.suppose(proposal.settings)
        for name, change in changes.items():
            _try_change(work, name, change, preview, dry_run=dry_run)
        work.lift_limit()
        for name in preview.seen:
            overload = proposal.overloads.get(name)
            shortfall = work.ledgers[name].overload(now) if overload else None
            if overload and shortfall:
                preview.short.add(name)
                if dry_run or not proposal.displace:
                    preview.effects[name] = losses_among(preview_overload(work, name, [overload]))
                if preview.effects.get(name) and not proposal.displace:
                    raise displacing(
                        f'Pool "{name}" would be short by '
                        f"{format_with_units(shortfall.short_by, shortfall.units)} "
                        f"{describe_span(shortfall.start, shortfall.end)} for "
                        "the agreements that it has.",
                        preview.effects[name],
                    )
            elif dry_run:
                preview.effects[name] = preview_overload(work, name, [])
    return preview


def _try_change(
    work: UnitOfWork, name: str, change: PoolChange, preview: _Preview, *, dry_run: bool
) -> None:
    before, after = change.before, change.after
    if before:
        _check_measures(work, before, after)
    if after is None:
        del work.ledgers[name]
        return
    if before is None:
        work.ledgers[name] = Ledger(after)
    else:
        ledger = work.ledgers[name]
        if not _measures(before) <= _measures(after):
            # It has only windows, which are in the old measures.
            work.ledgers[name] = Ledger(after)
        else:
            work.plan_by(after)
            if not dry_run and work.ledgers[name] is not ledger:
                preview.snapshots[name] = work.ledgers[name].snapshot()
        remove_set_aside(work, name)
        if _loses_calibration(before, after):
            work.ledgers[name].calibrate(None)
            work.shares_before.pop(name, None)
        preview.seen[name] = Seen(before, work.versions[name], work.shares_before.get(name, 1))
    preview_set_aside(work, name, windows_of(work, name))


def _store(site: Site, proposal: _Proposal, preview: _Preview, now: datetime) -> bool:
    """Store the changes. Return False if they could now displace someone, and may not."""
    settings = proposal.settings
    with changing_capacity(site, now, proposal.changes) as work:
        proposal.check(work)
        if settings is not None and settings != work.records.settings.get():
            work.records.audit.add(site.operator, "settings.apply", "site")
            remember_removed_peers(work.records, settings)
            work.records.settings.put(settings)
        for name, change in proposal.changes.items():
            if snapshot := preview.snapshots.get(name):
                work.records.entries.put_snapshot(name, preview.seen[name].version, snapshot)
            _apply_change(work, name, change.before, change.after)
            work.audit(
                site.operator, "pool.apply", name, _audit_detail(change.before, change.after)
            )
        for name, overload in proposal.overloads.items():
            if not take_room(work, overload, preview.seen[name], displace=proposal.displace):
                return False
        bids = []
        for name, size in _auction_sizes(work.records.settings.get()).items():
            if size != proposal.sizes.get(name):
                work.records.bids.resize(name, size, now)
                bids += work.records.bids.live(name, now)
        payments.update_for_cuts(work, bids)
        work.commit()
        return True


def _auction_sizes(settings: Settings) -> dict[str, float]:
    return {name: auction.size for name, auction in settings.tariff.auctions.items()}


def _check_live_bids(work: UnitOfWork, name: str, size: float | None) -> None:
    if size is None and work.records.bids.live(name, work.now):
        raise InvalidSite(
            f'Pool "{name}" has live bids, so its auction cannot be removed. Keep it until they '
            "end, or terminate them."
        )


def _apply_change(work: UnitOfWork, name: str, before: Pool | None, after: Pool | None) -> None:
    records = work.records
    windows = windows_of(work, name)
    for window in windows:
        release_window(work, window)
    release_auction(work, name)
    if before:
        _check_measures(work, before, after)
    if before and _loses_calibration(before, after):
        _drop_calibration(work, name)
    if after is None:
        for window in windows:
            records.maintenance.cancel(window, work.now)
        records.degradations.mark_resolved(records.degradations.unresolved(name))
        records.pools.remove(name)
        del work.ledgers[name]
    elif before is None:
        records.pools.put(after)
        work.lock([name])
    else:
        work.redefine(after)
        for window in windows:
            enter_window(work, window)
    if after:
        enter_auction(work, name)


def _drop_calibration(work: UnitOfWork, name: str) -> None:
    """Plan all parts as declared again. What does not fit then is for the operator to displace."""
    if work.records.calibrations.has_had_one(name):
        work.calibrate(name, None)
        work.records.calibrations.forget(name)


def _loses_calibration(before: Pool, after: Pool | None) -> bool:
    return after is None or not after.calibrates or after.units != before.units


def _check_measures(work: UnitOfWork, before: Pool, after: Pool | None) -> None:
    """Refuse to take away what entries are measured in."""
    if after and _measures(before) <= _measures(after):
        return
    ids = {place.id for place in work.records.entries.refs(before.name)}
    if any(id in work.ledgers[before.name] for id in ids - set_aside_in(work, before.name)):
        change = "be removed" if after is None else "change its units or lose a dimension"
        raise InvalidSite(
            f'Pool "{before.name}" has live agreements, so it cannot {change}. '
            "Keep it as it is until they end."
        )


def _measures(pool: Pool) -> set[tuple[str | None, str]]:
    return {(None, pool.units), *((name, size.units) for name, size in pool.dimensions.items())}


def _is_tighter(before: Pool, after: Pool) -> bool:
    if not _measures(before) <= _measures(after):
        return False
    sizes = [(before.capacity, after.capacity)]
    sizes += [
        (size.capacity, after.dimensions[name].capacity) for name, size in before.dimensions.items()
    ]
    return (
        any(new < old for old, new in sizes)
        or after.assurance > before.assurance
        or after.declared_correlation != before.declared_correlation
        or (before.calibrates and not after.calibrates)
    )


def _audit_detail(before: Pool | None, after: Pool | None) -> str:
    if after is None:
        return "removed"
    if before is None:
        return f"added with {format_with_units(after.capacity, after.units)}"
    changed = {key: value for key, value in vars(after).items() if value != getattr(before, key)}
    return ", ".join(f"{key} {value}" for key, value in changed.items()) or "auction"


def entitlements(site: Site, caller: Account, now: datetime) -> list[Entitlement]:
    with site.reading() as records:
        pools = {pool.name: pool for pool in records.pools.all()}
        return list(entitlements_of(records, caller.name, pools, now))


def availability(
    site: Site, pool: str, start: datetime, end: datetime, now: datetime
) -> list[Vacancy]:
    """Return what is free beside bookings, holds and ordinary jobs. A past start means now."""
    if end <= max(start, now):
        raise InvalidRequest("The end must come after the start, and after now.")
    site.check_occupancy([pool])
    with site.question(now) as work:
        vacancies = _ledger(work, pool).vacancies(max(start, now), end)
        return guard.lowered(vacancies) if (guard := job_guard(work, pool)) else vacancies


def outlook(site: Site, pool: str, times: Sequence[datetime], now: datetime) -> list[Bucket]:
    """Return the pool's totals between each time and the next, from now: a ledger has no past."""
    if times[-1] <= now:
        return []
    start = max(times[0], now)
    with site.question(now) as work:
        ledger = _ledger(work, pool)
        windows = [each for each in work.records.maintenance.current(now) if each.pool == pool]
        buckets = ledger.outlook([start, *(t for t in times if t > start)], windows)
        if all(each.exact or not each.short for each in buckets):
            return buckets
        cuts = joined(
            (to_instant(cut.start), to_instant(cut.end))
            for each in work.records.degradations.in_pool(pool).values()
            for cut in each.cuts
        )
    # A bound above the capacity proves nothing, unless someone has had to give way then.
    return [
        each if each.exact or _meets(each, cuts) else replace(each, short=0) for each in buckets
    ]


def _meets(bucket: Bucket, spans: Sequence[Span]) -> bool:
    start, end = to_instant(bucket.start), to_instant(bucket.end)
    return any(opens < end and start < closes for opens, closes in spans)


def _ledger(work: Question, pool: str) -> Ledger:
    work.read([pool])
    if pool not in work.ledgers:
        raise unknown_pool(pool, [each.name for each in work.records.pools.all()])
    return work.ledgers[pool]
