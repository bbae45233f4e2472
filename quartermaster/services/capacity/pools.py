"""Change a site's pools and settings, and report what is free in a pool."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from quartermaster.model.accounts import Account
from quartermaster.model.agreements.degradations import Effect
from quartermaster.model.errors import InvalidRequest, InvalidSite, Unavailable, unknown_pool
from quartermaster.model.pools import Pool, Vacancy
from quartermaster.model.settings import Settings
from quartermaster.model.sharing import Entitlement
from quartermaster.model.site_rules import check_settings
from quartermaster.model.time.text import describe_span
from quartermaster.model.units import format_amount
from quartermaster.planner.ledger import Ledger
from quartermaster.planner.timeline.outlook import Bucket
from quartermaster.policy.rules import entitlements_of
from quartermaster.services.capacity.maintenance import (
    changing_capacity,
    displacing,
    enter_auction,
    enter_window,
    release_auction,
    release_window,
)
from quartermaster.services.capacity.overload import resolve_overload
from quartermaster.services.site import Site
from quartermaster.services.unit_of_work import Question, UnitOfWork


@dataclass(frozen=True)
class PoolChange:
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
    with changing_capacity(site, now, names, pools) as work:
        present = {pool.name: pool for pool in work.records.pools.all()}
        if (seen, sizes) != (present, _auction_sizes(work.records.settings.get())):
            raise Unavailable("Someone else has just changed the pools. Try again.")
        if settings is not None and settings != work.records.settings.get():
            work.records.audit.add(site.operator, "settings.apply", "site")
            work.records.settings.put(settings)
        changes = [PoolChange(seen.get(name), wanted.get(name)) for name in names]
        for name, change in zip(names, changes, strict=True):
            _check_live_bids(work, name, new_sizes.get(name))
            _apply_change(work, name, change.before, change.after)
            work.audit(
                site.operator, "pool.apply", name, _audit_detail(change.before, change.after)
            )
        # Only now, so that an agreement can move to a pool that this same change adds or grows.
        grown = {name for name, size in new_sizes.items() if size > sizes.get(name, 0)}
        changes = [
            replace(change, effects=_resolve_effects(work, change, displace, name in grown))
            for name, change in zip(names, changes, strict=True)
        ]
        if not dry_run:
            work.commit()
        return changes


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
    windows = [window for window in records.maintenance.current(work.now) if window.pool == name]
    for window in windows:
        release_window(work, window)
    release_auction(work, name)
    loses_a_measure = before and (after is None or not _measures(before) <= _measures(after))
    if loses_a_measure and records.entries.any_in(name):
        change = "be removed" if after is None else "change its units or lose a dimension"
        raise InvalidSite(
            f'Pool "{name}" has live agreements, so it cannot {change}. '
            "Keep it as it is until they end."
        )
    if before and (after is None or not after.calibrates or after.units != before.units):
        _drop_calibration(work, name)
    if after is None:
        for window in windows:
            records.maintenance.cancel(window, work.now)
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
        work.shares_before.pop(name, None)


def _resolve_effects(
    work: UnitOfWork, change: PoolChange, displace: bool, auction_grew: bool
) -> tuple[Effect, ...]:
    before, after = change.before, change.after
    if before is None or after is None:
        return ()
    tighter = _measures(before) <= _measures(after) and _is_tighter(before, after)
    if not (
        (tighter or auction_grew) and (shortfall := work.ledgers[after.name].overload(work.now))
    ):
        return tuple(resolve_overload(work, after.name))
    effects = resolve_overload(
        work, after.name, f'The pool "{after.name}" has less room than it had.'
    )
    if effects and not displace:
        raise displacing(
            f'Pool "{after.name}" would be short by {format_amount(shortfall.short_by)} '
            f"{shortfall.units} {describe_span(shortfall.start, shortfall.end)} for the agreements "
            "that it has.",
            effects,
        )
    return tuple(effects)


def _measures(pool: Pool) -> set[tuple[str | None, str]]:
    return {(None, pool.units), *((name, size.units) for name, size in pool.dimensions.items())}


def _is_tighter(before: Pool, after: Pool) -> bool:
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
        return f"added with {format_amount(after.capacity)} {after.units}"
    changed = {key: value for key, value in vars(after).items() if value != getattr(before, key)}
    return ", ".join(f"{key} {value}" for key, value in changed.items()) or "auction"


def entitlements(site: Site, caller: Account, now: datetime) -> list[Entitlement]:
    with site.reading() as records:
        pools = {pool.name: pool for pool in records.pools.all()}
        return list(entitlements_of(records, caller.name, pools, now))


def availability(
    site: Site, pool: str, start: datetime, end: datetime, now: datetime
) -> list[Vacancy]:
    """Return what is free in the pool, with holds counted. A start in the past means now."""
    if end <= max(start, now):
        raise InvalidRequest("The end must come after the start, and after now.")
    with site.question(now) as work:
        return _ledger(work, pool).vacancies(max(start, now), end)


def outlook(site: Site, pool: str, times: Sequence[datetime], now: datetime) -> list[Bucket]:
    """Return the pool's totals between each time and the next, from now: a ledger has no past."""
    if times[-1] <= now:
        return []
    start = max(times[0], now)
    with site.question(now) as work:
        ledger = _ledger(work, pool)
        windows = [each for each in work.records.maintenance.current(now) if each.pool == pool]
        return ledger.outlook([start, *(t for t in times if t > start)], windows)


def _ledger(work: Question, pool: str) -> Ledger:
    work.read([pool])
    if pool not in work.ledgers:
        raise unknown_pool(pool, [each.name for each in work.records.pools.all()])
    return work.ledgers[pool]
