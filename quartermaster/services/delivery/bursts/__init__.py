"""Decide who has what above the floors of one pool, and hold each part to its declaration.

The reconciler, the meter and Acquire all come through here. A step reads one view of the
database, and `BurstChanges` writes its outcome in one transaction. So a crash loses at most a
step that had no effect, and the next one accounts for the same time again.
"""

from datetime import datetime

from quartermaster.model.pools import Pool
from quartermaster.services.delivery.bursts.demand import settle_debts, take_in_demand
from quartermaster.services.delivery.bursts.granting import grant
from quartermaster.services.delivery.bursts.headroom import needed_headroom
from quartermaster.services.delivery.bursts.measured_time import note_measured_time
from quartermaster.services.delivery.bursts.step import Asked, BurstStep, Measurement
from quartermaster.services.delivery.running_parts import PoolView
from quartermaster.services.site import Site
from quartermaster.store.database import Repositories

__all__ = ["Asked", "BurstStep", "Measurement", "decide", "pools_with_bursts", "update_bursts"]


def pools_with_bursts(site: Site) -> list[str]:
    """Name the pools whose bursts neither a reconciler nor a meter keeps up to date."""
    with site.reading() as records:
        settings = records.settings.get()
        return sorted(records.bursts.pools() - {*settings.enforcement, *settings.meters})


def update_bursts(
    site: Site, pool_name: str, now: datetime, measurement: Measurement | None = None
) -> BurstStep | None:
    """Run one step for a pool. It takes the pool's lock only to write. None if the pool is gone."""
    view = site.view_of(pool_name, PoolView)

    def attempt(records: Repositories) -> BurstStep | None:
        pool = next((pool for pool in records.pools.all() if pool.name == pool_name), None)
        return decide(records, view, pool, now, measurement) if pool else None

    with site.snapshot() as records:
        step = attempt(records)
    if step and (step.changes.is_needed or step.changes.samples):
        with site.writing() as records:
            records.pools.lock([pool_name])
            if step.is_outdated(records):
                step = attempt(records)
            if step:
                step.changes.write(records)
                records.commit()
    if step:
        step.remember()
    return step


def decide(
    records: Repositories,
    view: PoolView,
    pool: Pool,
    now: datetime,
    measurement: Measurement | None = None,
    asked: Asked | None = None,
) -> BurstStep:
    """Make one decision for one pool. It writes nothing."""
    with view.lock:
        step = BurstStep(records, view, pool, now, measurement, asked)
        take_in_demand(step)
        settle_debts(step)
        grant(step)
        note_measured_time(step)
        if step.is_self_service:
            step.headroom = needed_headroom(step)
        step.finish()
    return step
