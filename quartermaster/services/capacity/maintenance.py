"""Maintenance windows, and the other capacity that is kept from leasing: the auction's."""

import secrets
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from quartermaster.model.agreements.degradations import MAINTENANCE, Effect, Maintenance
from quartermaster.model.agreements.parts import Interval, Part
from quartermaster.model.agreements.quantities import Constant
from quartermaster.model.errors import InvalidRequest, InvalidSite, Unavailable, unknown_pool
from quartermaster.model.limits import check_label
from quartermaster.model.pools import Pool
from quartermaster.model.time.instants import to_instant
from quartermaster.model.time.text import describe_span
from quartermaster.model.units import format_amount
from quartermaster.services.billing import payments
from quartermaster.services.capacity.free_capacity import auction_size, even_share
from quartermaster.services.capacity.overload import (
    preview_overload,
    read_for_overload,
    resolve_in_steps,
    still_holds,
    taking_turn,
)
from quartermaster.services.capacity.overload_plan import losses_among
from quartermaster.services.site import Site
from quartermaster.services.unit_of_work import UnitOfWork
from quartermaster.store.capacity.degradations import Overload

# How often a change is previewed, if bookings keep spoiling the preview.
TRIES = 5
KEEPS_CHANGING = "Other changes to the pool kept getting in the way. Try again."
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
    overload = Overload(pool, f'The pool "{pool}" has maintenance.', start, end)
    if dry_run:
        return window, _preview(site, window, overload, now)[0]
    with taking_turn(site):
        for _ in range(TRIES):
            effects, seen = _preview(site, window, overload, now, search=not displace)
            if effects:
                raise displacing(f'The maintenance of "{pool}" takes what is promised.', effects)
            if _add(site, window, overload, seen, now, displace=displace):
                return window, losses_among(resolve_in_steps(site, pool, now)) if displace else []
    raise Unavailable(KEEPS_CHANGING)


@dataclass(frozen=True)
class Seen:
    """A pool as a question saw it, before a change of its capacity."""

    pool: Pool
    version: int
    # How much of its need above the floors had room.
    share: float


def _preview(
    site: Site, window: Maintenance, overload: Overload, now: datetime, *, search: bool = True
) -> tuple[list[Effect], Seen]:
    name = window.pool
    with site.question(now) as work:
        read_for_overload(work, [name])
        if name not in work.ledgers:
            raise unknown_pool(name, [each.name for each in work.records.pools.all()])
        seen = Seen(work.pools[name], work.versions[name], work.shares_before.get(name, 1))
        if not search:
            return [], seen
        remove_set_aside(work, name)
        preview_set_aside(work, name, [*windows_of(work, name), window])
        return losses_among(preview_overload(work, name, [overload])), seen


def _add(
    site: Site,
    window: Maintenance,
    overload: Overload,
    seen: Seen,
    now: datetime,
    *,
    displace: bool,
) -> bool:
    """Store a window. Return False if it could now displace someone, and may not."""
    name = window.pool
    with changing_capacity(site, now, [name]) as work:
        if work.pools.get(name) != seen.pool:
            return False
        work.records.maintenance.add(window)
        enter_window(work, window)
        enter_auction(work, name)
        if not take_room(work, overload, seen, displace=displace):
            return False
        payments.update_for_cuts(work, work.records.bids.live(name, now))
        size = "all" if window.amount is None else format_amount(window.amount)
        detail = f"{size} of {name} {describe_span(window.start, window.end)} {window.reason}"
        work.audit(site.operator, "maintenance.plan", window.key, detail.strip())
        work.commit()
        return True


def take_room(work: UnitOfWork, overload: Overload, seen: Seen, *, displace: bool) -> bool:
    """Note an overload to resolve, or else check that what came since `seen` still fits."""
    if displace:
        work.records.degradations.add_overload(replace(overload, share=seen.share))
        return True
    span = to_instant(overload.start), to_instant(overload.end)
    return still_holds(work, overload.pool, seen.version, [span])


def cancel(site: Site, key: str, now: datetime) -> list[Effect]:
    pools = [window.pool for window in list_windows(site, now) if window.key == key]
    with taking_turn(site):
        pool = _remove(site, key, pools, now).pool
        relief = f'Maintenance of the pool "{pool}" was withdrawn.'
        return resolve_in_steps(site, pool, now, relief=relief)


def _remove(site: Site, key: str, pools: Collection[str], now: datetime) -> Maintenance:
    with changing_capacity(site, now, pools) as work:
        window = next((w for w in work.records.maintenance.current(now) if w.key == key), None)
        if window is None:
            raise InvalidRequest(
                f'There is no maintenance "{key[:80]}", or it has ended. `maintenance list` '
                "shows the keys."
            )
        if window.is_automatic and window.pool in work.records.settings.get().enforcement:
            raise InvalidRequest(
                f'The window "{key}" stands for lost nodes, and ends when they return. Bring them '
                "back, lower the pool's capacity, or set follow_health = false for the pool."
            )
        work.records.maintenance.cancel(window, now)
        release_window(work, window)
        enter_auction(work, window.pool)
        payments.update_for_cuts(work, work.records.bids.live(window.pool, now))
        work.audit(site.operator, "maintenance.cancel", key)
        work.commit()
        return window


@contextmanager
def changing_capacity(site: Site, now: datetime, names: Collection[str]) -> Iterator[UnitOfWork]:
    """Open a transaction that locks these pools, once their ledgers are loaded."""
    site.load_ledgers(names)
    with site.transaction(now) as work:
        if names:
            work.records.clock.check()
        work.lock(names)
        work.lift_limit()
        yield work


def windows_of(work: UnitOfWork, name: str) -> list[Maintenance]:
    return [window for window in work.records.maintenance.current(work.now) if window.pool == name]


def enter_window(work: UnitOfWork, window: Maintenance) -> None:
    part = _window_part(work.pools[window.pool], window)
    work.book("", {MAINTENANCE + window.key: [part]}, part.end)


def enter_auction(work: UnitOfWork, name: str) -> None:
    """Set the auction's capacity aside in the ledger. Call after each change of size or windows."""
    release_auction(work, name)
    for part in _auction_parts(work, work.pools[name], windows_of(work, name)):
        work.book("", {_AUCTION + name: [part]}, part.end)


def release_auction(work: UnitOfWork, name: str) -> None:
    work.release(work.records.entries.owned_by(_AUCTION + name))


def remove_set_aside(work: UnitOfWork, name: str) -> None:
    """Take a pool's windows and auction out of a question's ledger."""
    for id in set_aside_in(work, name):
        work.ledgers[name].remove(id)


def set_aside_in(work: UnitOfWork, name: str) -> set[int]:
    """Return the ids of the entries of a pool's windows and auction."""
    owners = _AUCTION + name, *(MAINTENANCE + each.key for each in windows_of(work, name))
    return {place.id for owner in owners for place in work.records.entries.owned_by(owner)}


def preview_set_aside(work: UnitOfWork, name: str, windows: Sequence[Maintenance]) -> None:
    """Put these windows, and the auction that they leave, in a question's ledger."""
    pool = work.pools[name]
    for part in (*(_window_part(pool, w) for w in windows), *_auction_parts(work, pool, windows)):
        work.ledgers[name].add_tentative(part, "")


def _window_part(pool: Pool, window: Maintenance) -> Part:
    amount = min(window.amount or pool.capacity, pool.capacity)
    return _set_aside(pool, amount, window.start, window.end)


def _auction_parts(work: UnitOfWork, pool: Pool, windows: Sequence[Maintenance]) -> Iterator[Part]:
    edges = {max(edge, work.now) for w in windows for edge in (w.start, w.end) if edge}
    starts = sorted({work.now, *edges})
    for start, end in zip(starts, [*starts[1:], None], strict=True):
        if size := auction_size(work.records, pool, start, windows):
            yield _set_aside(pool, size, start, end)


def _set_aside(pool: Pool, amount: float, start: datetime, end: datetime | None) -> Part:
    """Return an amount for no tenant, with the same share of each of the pool's dimensions."""
    # A hair less, so that rounding never makes the whole pool more than all of it.
    each = {name: Constant(size * (1 - 1e-12)) for name, size in even_share(pool).items()}
    level = (Interval(timedelta(0), Constant(amount)),)
    return Part(pool=pool.name, start=start, end=end, intervals=level, each=each)


def release_window(work: UnitOfWork, window: Maintenance) -> None:
    work.release(work.records.entries.owned_by(MAINTENANCE + window.key))


def displacing(problem: str, effects: Sequence[Effect]) -> InvalidSite:
    names = list(dict.fromkeys(f"{e.agreement_id or 'a hold'} of {e.tenant}" for e in effects))
    more = f" and {len(names) - _NAMED} more" if len(names) > _NAMED else ""
    return InvalidSite(
        f"{problem} It touches {', '.join(names[:_NAMED])}{more}. See how with "
        "--displace --dry-run, and go ahead with --displace."
    )
