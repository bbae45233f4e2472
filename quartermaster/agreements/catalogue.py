"""The pools that a site offers."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from quartermaster.agreements.site import Site, ledger_from
from quartermaster.model.errors import InvalidSite
from quartermaster.model.pools import Pool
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
    with site.transaction([pool.name for pool in list_pools(site)], now) as work:
        current = {name: ledger.pool for name, ledger in work.ledgers.items()}
        pairs = ((current.get(name), wanted.get(name)) for name in sorted({*current, *wanted}))
        changes = [PoolChange(before, after) for before, after in pairs if before != after]
        for change in changes:
            if change.before:
                _check_promises(work.records, change.before, change.after, now)
            if change.after:
                work.records.pools.put(change.after)
            elif change.before:
                work.records.pools.remove(change.before.name)
        if not dry_run:
            work.commit()
        return changes


def _check_promises(records: Records, before: Pool, after: Pool | None, now: datetime) -> None:
    if after is None or after.units != before.units:
        if records.entries.any_in(before.name):
            change = "be removed" if after is None else "change its units"
            raise InvalidSite(
                f'Pool "{before.name}" has live agreements, so it cannot {change}. '
                "Keep it as it is until they end."
            )
    elif shortfall := ledger_from(records, after).overload(now):
        raise InvalidSite(
            f'Pool "{before.name}" would be short by {format_amount(shortfall.short_by)} '
            f"{after.units} {describe_span(shortfall.start, shortfall.end)} for the agreements "
            "that it has. Give it that much more capacity, or end agreements first."
        )
