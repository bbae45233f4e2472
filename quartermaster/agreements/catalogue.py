"""The pools that a site offers."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime

from quartermaster.agreements.ledger_cache import ledger_from
from quartermaster.agreements.site import Site
from quartermaster.model.availability import Vacancy
from quartermaster.model.errors import InvalidRequest, InvalidSite, did_you_mean
from quartermaster.model.pools import Pool
from quartermaster.model.settings import Settings
from quartermaster.model.times import describe_span
from quartermaster.model.units import format_amount
from quartermaster.store.database import Records


@dataclass(frozen=True)
class PoolChange:
    before: Pool | None
    after: Pool | None


def list_pools(site: Site) -> list[Pool]:
    with site.reading() as records:
        return records.pools.all()


def apply_pools(
    site: Site, pools: Sequence[Pool], now: datetime, *, dry_run: bool = False
) -> list[PoolChange]:
    """Make these the site's pools, unless that would break a promise."""
    wanted = {pool.name: pool for pool in pools}
    with site.transaction(now) as work:
        work.lock([pool.name for pool in work.records.pools.all()])
        current = {name: ledger.pool for name, ledger in work.ledgers.items()}
        changes = []
        for name in sorted({*current, *wanted}):
            before, after = current.get(name), wanted.get(name)
            if before == after:
                continue
            if before:
                _check_promises(work.records, before, after, now)
            if after:
                work.records.pools.put(after)
            else:
                work.records.pools.remove(name)
            work.audit(site.operator, "pool.apply", name, _difference(before, after))
            changes.append(PoolChange(before, after))
        if not dry_run:
            work.commit()
        return changes


def _difference(before: Pool | None, after: Pool | None) -> str:
    if after is None:
        return "removed"
    if before is None:
        return f"added with {format_amount(after.capacity)} {after.units}"
    changed = {key: value for key, value in vars(after).items() if value != getattr(before, key)}
    return ", ".join(f"{key} {value}" for key, value in changed.items())


def read_settings(site: Site) -> Settings:
    with site.reading() as records:
        return records.settings.get()


def apply_settings(site: Site, settings: Settings) -> None:
    with site.writing() as records:
        if records.settings.get() != settings:
            records.audit.add(site.operator, "settings.apply", "site")
        records.settings.put(settings)
        records.commit()


def availability(
    site: Site, pool: str, start: datetime, end: datetime, now: datetime
) -> list[Vacancy]:
    """Totals only, with holds counted. A start in the past means now."""
    if end <= max(start, now):
        raise InvalidRequest("The end must come after the start, and after now.")
    with site.transaction(now) as work:
        work.lock([pool])
        if pool not in work.ledgers:
            raise unknown_pool(pool, [each.name for each in work.records.pools.all()])
        return work.ledgers[pool].vacancies(max(start, now), end)


def unknown_pool(name: str, known: Iterable[str]) -> InvalidRequest:
    return InvalidRequest(f'The pool "{name[:80]}" is unknown.{did_you_mean(name[:80], known)}')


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
        or after.correlation != before.correlation
    )


def _check_promises(records: Records, before: Pool, after: Pool | None, now: datetime) -> None:
    if after is None or not _measures(before) <= _measures(after):
        if records.entries.any_in(before.name):
            change = "be removed" if after is None else "change its units or lose a dimension"
            raise InvalidSite(
                f'Pool "{before.name}" has live agreements, so it cannot {change}. '
                "Keep it as it is until they end."
            )
    elif _is_tighter(before, after) and (shortfall := ledger_from(records, after).overload(now)):
        raise InvalidSite(
            f'Pool "{before.name}" would be short by {format_amount(shortfall.short_by)} '
            f"{shortfall.units} {describe_span(shortfall.start, shortfall.end)} for the agreements "
            "that it has. Give it that much more capacity, or end agreements first."
        )
