"""Maintenance windows, and the other capacity that is kept from leasing: the auction's."""

import hashlib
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


class EffectsChanged(InvalidRequest):
    """A window would no longer do what its preview showed."""


@dataclass(frozen=True)
class Seen:
    """A pool as a question saw it, before a change of its capacity."""

    pool: Pool
    version: int
    # How much of its need above the floors had room.
    share: float


@dataclass(frozen=True)
class Preview:
    """What a new window would do."""

    window: Maintenance
    effects: list[Effect]
    # The pool's other windows in the same hours.
    others: list[Maintenance]
    seen: Seen

    def digest(self, now: datetime) -> str:
        """Return a hash of what the preview shows."""
        shown = self.seen.pool.capacity, sorted(each.key for each in self.others)
        return hashlib.sha256(repr((shown, _outline(self.effects, now))).encode()).hexdigest()


def _outline(effects: Sequence[Effect], now: datetime) -> list[str]:
    """Return who keeps what and when. The start of a cut that has begun moves, and is left out."""
    return sorted(
        repr((e.kind, e.tenant, e.agreement, e.part, e.pool))
        + "".join(
            repr((cut.start > now and to_instant(cut.start), to_instant(cut.end), float(cut.left)))
            for cut in (e.degradation.cuts if e.degradation else ())
        )
        for e in effects
    )


def new_window(
    pool: str,
    start: datetime,
    end: datetime | None,
    now: datetime,
    amount: float | None = None,
    reason: str = "",
) -> Maintenance:
    """Check a window's terms and give it a key. Nothing is stored."""
    start = max(start, now)
    if end is not None and end <= start:
        raise InvalidRequest("The end of the maintenance must come after its start, and after now.")
    if amount is not None and not 0 < amount < float("inf"):
        raise InvalidRequest("The amount must be above 0. Leave it out for the whole pool.")
    if reason:
        check_label(reason, "The reason")
    return Maintenance(
        key=secrets.token_hex(4), pool=pool, start=start, end=end, amount=amount, reason=reason
    )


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
    window = new_window(pool, start, end, now, amount, reason)
    if dry_run:
        return window, preview(site, window, now).effects
    with taking_turn(site):
        for _ in range(TRIES):
            found = preview(site, window, now, search=not displace)
            if found.effects:
                problem = f'The maintenance of "{pool}" takes what is promised.'
                raise displacing(problem, found.effects)
            if _add(site, found, now, displace=displace):
                return window, losses_among(resolve_in_steps(site, pool, now)) if displace else []
    raise Unavailable(KEEPS_CHANGING)


def confirm(site: Site, window: Maintenance, digest: str, now: datetime) -> bool:
    """Add a window if its preview still has this digest, or else raise EffectsChanged.

    Return whether it then did just that. It may not, if a pool changes while agreements give way.
    """
    with taking_turn(site):
        for _ in range(TRIES):
            found = preview(site, window, now)
            if found.digest(now) != digest:
                raise EffectsChanged("The effects have changed since your preview.")
            if _add(site, found, now, displace=bool(found.effects), as_previewed=True):
                done = resolve_in_steps(site, window.pool, now) if found.effects else []
                return _outline(done, now) == _outline(found.effects, now)
    raise Unavailable(KEEPS_CHANGING)


def preview(site: Site, window: Maintenance, now: datetime, *, search: bool = True) -> Preview:
    """Work out what a new window would do. Without `search`, the effects are left out."""
    name = window.pool
    with site.question(now) as work:
        read_for_overload(work, [name])
        if name not in work.ledgers:
            raise unknown_pool(name, [each.name for each in work.records.pools.all()])
        seen = Seen(work.pools[name], work.versions[name], work.shares_before.get(name, 1))
        windows = [*windows_of(work, name), window]
        effects = _effects_with(work, name, windows, [_overload_of(window)]) if search else []
        return Preview(window, losses_among(effects), _beside(work, window), seen)


def _effects_with(
    work: UnitOfWork, name: str, windows: Sequence[Maintenance], causes: Sequence[Overload]
) -> list[Effect]:
    remove_set_aside(work, name)
    preview_set_aside(work, name, windows)
    return preview_overload(work, name, causes, windows)


def _overload_of(window: Maintenance) -> Overload:
    cause = f'The pool "{window.pool}" has maintenance.'
    return Overload(window.pool, cause, window.start, window.end)


def _beside(work: UnitOfWork, window: Maintenance) -> list[Maintenance]:
    start, end = to_instant(window.start), to_instant(window.end)
    others = windows_of(work, window.pool)
    return [w for w in others if to_instant(w.start) < end and start < to_instant(w.end)]


def _add(
    site: Site, found: Preview, now: datetime, *, displace: bool, as_previewed: bool = False
) -> bool:
    """Store a window. Return False if a change since the preview calls for another."""
    window, seen, name = found.window, found.seen, found.window.pool
    overload = _overload_of(window)
    with changing_capacity(site, now, [name]) as work:
        if work.pools.get(name) != seen.pool:
            return False
        if as_previewed and _beside(work, window) != found.others:
            return False
        work.records.maintenance.add(window)
        enter_window(work, window)
        enter_auction(work, name)
        # Only those whom the preview showed may give way.
        if as_previewed and displace and not take_room(work, overload, seen, displace=False):
            return False
        if not take_room(work, overload, seen, displace=displace):
            return False
        payments.update_for_cuts(work, work.records.bids.live(name, now))
        work.audit(site.operator, "maintenance.plan", window.key, _audit_detail(window))
        work.commit()
        return True


def _audit_detail(window: Maintenance) -> str:
    """Describe a window. The audit log finds a pool's windows by the first three words."""
    size = "all" if window.amount is None else format_amount(window.amount)
    span = describe_span(window.start, window.end)
    return f"{size} of {window.pool} {span} {window.reason}".strip()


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


def preview_cancel(site: Site, key: str, now: datetime) -> tuple[Maintenance, list[Effect]]:
    """Return a window, and what cancelling it would do."""
    with site.question(now) as work:
        window = _to_cancel(work, key)
        read_for_overload(work, [window.pool])
        rest = [each for each in windows_of(work, window.pool) if each.key != key]
        return window, _effects_with(work, window.pool, rest, [])


def _to_cancel(work: UnitOfWork, key: str) -> Maintenance:
    window = next((w for w in work.records.maintenance.current(work.now) if w.key == key), None)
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
    return window


def _remove(site: Site, key: str, pools: Collection[str], now: datetime) -> Maintenance:
    with changing_capacity(site, now, pools) as work:
        window = _to_cancel(work, key)
        work.records.maintenance.cancel(window, now)
        release_window(work, window)
        enter_auction(work, window.pool)
        payments.update_for_cuts(work, work.records.bids.live(window.pool, now))
        work.audit(site.operator, "maintenance.cancel", key, _audit_detail(window))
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
