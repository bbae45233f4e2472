"""Ledgers and sites filled with the mix. Parts go straight in, without admission."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from itertools import cycle

from benchmarks.mix import NOW, POOL
from quartermaster.model.accounts import Account
from quartermaster.model.agreements.agreement import Offer, State
from quartermaster.model.agreements.parts import Part, constant_part
from quartermaster.model.pools import Pool
from quartermaster.model.settings import Settings
from quartermaster.model.sharing import Quota, Sharing
from quartermaster.planner.ledger import Ledger
from quartermaster.services.accounts.management import add_account
from quartermaster.services.agreements.admission import new_agreement
from quartermaster.services.capacity.pools import apply_pools
from quartermaster.services.site import Site
from tests.support import PASSWORD
from tests.support.parts import ALICE, DAY

TENANTS = (ALICE, *(Account(f"tenant{nth}") for nth in range(1, 20)))
# Empty, and in other units, so that nothing can move there.
OTHER_POOL = Pool("other", 1000, "GiB")
DEFAULT_POOL = Pool(POOL, 1000, "cores")
_HEADROOM = 1.03


def filled_ledger(pool: Pool, parts: Sequence[Part]) -> Ledger:
    ledger = Ledger(pool)
    for id, (part, tenant) in enumerate(zip(parts, cycle(TENANTS))):
        ledger.add(id, part, tenant.name)
    return ledger


def full_pool(parts: Sequence[Part], correlation: float) -> Pool:
    """Return a pool with 3% more than the parts need."""
    # The capacity sets the planner's scale, so the need is found in a pool of about its size.
    pool = Pool(POOL, 4000 + (250 if correlation else 100) * len(parts), "cores", 0.99, correlation)
    return replace(pool, capacity=round(_HEADROOM * filled_ledger(pool, parts).most_needed(NOW)))


def fullest_time(pool: Pool, parts: Sequence[Part]) -> datetime:
    """Return when the pool has least room."""
    everything = constant_part(pool.name, pool.capacity, NOW, None)
    shortfall = filled_ledger(pool, parts).shortfall(everything, ALICE.name)
    return shortfall.start if shortfall else NOW


def fill(site: Site, pool: Pool, parts: Sequence[Part]) -> None:
    """Give an empty site the pool, another, and its tenants, with an agreement for each part."""
    apply_pools(site, [pool, OTHER_POOL], NOW)
    for tenant in TENANTS:
        add_account(site, tenant.name, PASSWORD if tenant is ALICE else None)
    with site.transaction(NOW) as work:
        work.lock([pool.name])
        for part, tenant in zip(parts, cycle(TENANTS)):
            offer = Offer((part,))
            agreement = new_agreement(tenant, offer, offer, State.OBSERVED, NOW)
            work.records.agreements.add(agreement, offer, None)
            work.book(tenant.name, {agreement.key: agreement.parts}, agreement.termination_time)
        work.commit()


def quota_over_all(pool: Pool) -> Settings:
    """Return settings with one quota that all tenants share, and that the pool's load keeps."""
    peak = 3 * pool.capacity
    quota = Quota(
        tenant="institute", pool=pool.name, peak=peak, unit_hours=720 * peak, window=30 * DAY
    )
    members = {tenant.name: "institute" for tenant in TENANTS}
    return Settings(sharing=Sharing(quotas=(quota,), members=members))
