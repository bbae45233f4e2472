"""Maintenance windows, and the other capacity that is kept from leasing: the auction's."""

import secrets
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime, timedelta

from quartermaster.model.agreements.degradations import MAINTENANCE, Effect, Maintenance
from quartermaster.model.agreements.parts import Interval, Part
from quartermaster.model.agreements.quantities import Constant
from quartermaster.model.errors import InvalidRequest, InvalidSite, unknown_pool
from quartermaster.model.limits import check_label
from quartermaster.model.pools import Pool
from quartermaster.model.time.text import describe_span
from quartermaster.model.units import format_amount
from quartermaster.planner.overload.alternatives import may_substitute
from quartermaster.services.billing import payments
from quartermaster.services.capacity.free_capacity import auction_size, even_share
from quartermaster.services.capacity.overload import note_overselling, resolve_overload
from quartermaster.services.site import Site
from quartermaster.services.unit_of_work import UnitOfWork

_NAMED = 5
# With its pool's name, the owner of an auction's entries. Like a window's, they never give way.
_AUCTION = f"{MAINTENANCE}auction/"


def list_windows(site: Site, now: datetime) -> list[Maintenance]:
    with site.reading() as records:
        return records.maintenance.current(now)


def plan(
    site: Site,
    pool: str,
    start: datetime,
    end: datetime | None,
    now: datetime,
    *,
    amount: float | None = None,
    reason: str = "",
    displace: bool = False,
    dry_run: bool = False,
) -> tuple[Maintenance, list[Effect]]:
    """Add a maintenance window. One that moves or degrades anyone needs `displace` or `dry_run`."""
    start = max(start, now)
    if end is not None and end <= start:
        raise InvalidRequest("The end of the maintenance must come after its start, and after now.")
    if amount is not None and not 0 < amount < float("inf"):
        raise InvalidRequest("The amount must be above 0. Leave it out for the whole pool.")
    if reason:
        check_label(reason, "The reason")
    window = Maintenance(
        key=secrets.token_hex(4), pool=pool, start=start, end=end, amount=amount, reason=reason
    )
    with changing_capacity(site, now, [pool]) as work:
        if pool not in work.ledgers:
            raise unknown_pool(pool, [each.name for each in work.records.pools.all()])
        work.records.maintenance.add(window)
        enter_window(work, window)
        enter_auction(work, pool)
        effects = resolve_overload(work, pool, f'The pool "{pool}" has maintenance.')
        payments.update_for_cuts(work, work.records.bids.live(pool, now))
        if not dry_run:
            if effects and not displace:
                raise displacing(f'The maintenance of "{pool}" takes what is promised.', effects)
            size = "all" if amount is None else format_amount(amount)
            detail = f"{size} of {pool} {describe_span(start, end)} {reason}".strip()
            work.audit(site.operator, "maintenance.plan", window.key, detail)
            work.commit()
        return window, effects


def cancel(site: Site, key: str, now: datetime) -> list[Effect]:
    pools = [window.pool for window in list_windows(site, now) if window.key == key]
    with changing_capacity(site, now, pools) as work:
        window = next((w for w in work.records.maintenance.current(now) if w.key == key), None)
        if window is None:
            raise InvalidRequest(
                f'There is no maintenance "{key[:80]}", or it has ended. `maintenance list` '
                "shows the keys."
            )
        work.records.maintenance.cancel(window, now)
        release_window(work, window)
        enter_auction(work, window.pool)
        effects = resolve_overload(work, window.pool)
        payments.update_for_cuts(work, work.records.bids.live(window.pool, now))
        work.audit(site.operator, "maintenance.cancel", key)
        work.commit()
        return effects


@contextmanager
def changing_capacity(
    site: Site, now: datetime, names: Collection[str], coming: Sequence[Pool] = ()
) -> Iterator[UnitOfWork]:
    """Open a transaction that locks these pools, their substitutes and tenants that may move."""
    with site.transaction(now) as work:
        if names:
            work.records.clock.check()
        pools = [*work.records.pools.all(), *coming]
        changing = [pool for pool in pools if pool.name in names]
        others = {p.name for p in pools if any(may_substitute(p, each) for each in changing)}
        work.lock_tenants(work.records.ranked_entries.tenants_in(names) if others else ())
        work.lock({*names, *others})
        note_overselling(work, names)
        yield work


def enter_window(work: UnitOfWork, window: Maintenance) -> None:
    pool = work.ledgers[window.pool].pool
    amount = min(window.amount or pool.capacity, pool.capacity)
    _set_aside(work, MAINTENANCE + window.key, pool, amount, window.start, window.end)


def enter_auction(work: UnitOfWork, name: str) -> None:
    """Set the auction's capacity aside in the ledger. Call after each change of size or windows."""
    release_auction(work, name)
    pool, records = work.ledgers[name].pool, work.records
    windows = [window for window in records.maintenance.current(work.now) if window.pool == name]
    edges = {max(edge, work.now) for w in windows for edge in (w.start, w.end) if edge}
    starts = sorted({work.now, *edges})
    for start, end in zip(starts, [*starts[1:], None], strict=True):
        if size := auction_size(records, pool, start):
            _set_aside(work, _AUCTION + name, pool, size, start, end)


def release_auction(work: UnitOfWork, name: str) -> None:
    work.release(work.records.entries.owned_by(_AUCTION + name))


def _set_aside(
    work: UnitOfWork, owner: str, pool: Pool, amount: float, start: datetime, end: datetime | None
) -> None:
    """Book an amount for no tenant, with the same share of each of the pool's dimensions."""
    # A hair less, so that rounding never makes the whole pool more than all of it.
    each = {name: Constant(size * (1 - 1e-12)) for name, size in even_share(pool).items()}
    level = (Interval(timedelta(0), Constant(amount)),)
    part = Part(pool=pool.name, start=start, end=end, intervals=level, each=each)
    work.book("", {owner: [part]}, end)


def release_window(work: UnitOfWork, window: Maintenance) -> None:
    work.release(work.records.entries.owned_by(MAINTENANCE + window.key))


def displacing(problem: str, effects: Sequence[Effect]) -> InvalidSite:
    names = list(dict.fromkeys(f"{e.agreement_id or 'a hold'} of {e.tenant}" for e in effects))
    more = f" and {len(names) - _NAMED} more" if len(names) > _NAMED else ""
    return InvalidSite(
        f"{problem} It touches {', '.join(names[:_NAMED])}{more}. See how with "
        "--displace --dry-run, and go ahead with --displace."
    )
