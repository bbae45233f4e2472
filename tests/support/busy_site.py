"""A site in its second week, with some of everything that the console shows."""

from dataclasses import replace
from datetime import timedelta
from decimal import Decimal

import numpy as np

from quartermaster.forecast.history import History
from quartermaster.model.accounts import ProjectRole, Role
from quartermaster.model.agreements.agreement import Offer
from quartermaster.model.agreements.parts import Interval
from quartermaster.model.agreements.quantities import Constant, Pmf
from quartermaster.model.billing.money import Bank, Funding
from quartermaster.model.billing.prices import Tariff
from quartermaster.model.pools import Pool
from quartermaster.model.settings import Settings
from quartermaster.model.sharing import Quota, Sharing
from quartermaster.model.time.instants import to_instant
from quartermaster.services.accounts.callers import act_for
from quartermaster.services.accounts.management import add_account
from quartermaster.services.accounts.projects import add_project, join
from quartermaster.services.agreements.lifetime import terminate
from quartermaster.services.agreements.queue import book_or_wait
from quartermaster.services.capacity import maintenance
from quartermaster.services.capacity.pools import apply_pools
from quartermaster.services.usage.operator_reports import report_pool_usage
from tests.support import PASSWORD
from tests.support.parts import ALICE, BOB, DAY, HOUR, MINUTE, MONDAY, daily, once

# Wednesday 10 February 2027.
NOW = MONDAY + 9 * DAY + 10.5 * HOUR
LONG_NAME = "Reanalysis_of_the_North_Atlantic_storm_track_1979_to_2026_ensemble_members_01_to_50"
_POOLS = (
    Pool("compute", 32, "nodes", correlation=0, description="Two racks of 64-core servers"),
    Pool("gpu", 8, "GPUs", correlation=0, approval=True, description="For training and inference"),
    Pool("storage", 20480, "GiB", assurance=0.999, correlation=0, description="Fast scratch space"),
)
_SETTINGS = Settings(
    sharing=Sharing(
        quotas=(Quota(tenant="alice", pool="compute", peak=30, unit_hours=4000, window=7 * DAY),)
    ),
    tariff=Tariff(
        currency="EUR",
        rates={"compute": Decimal("0.12"), "gpu": Decimal("1.85"), "storage": Decimal("0.0001")},
        bank=Bank(
            funding=Funding(amount=Decimal(2500), every=timedelta(days=30)),
            notice=2 * DAY,
            cancellation_fee=Decimal("0.25"),
        ),
    ),
)


def fill(site):
    """Fill a site that has alice and bob. Return the agreements' keys by id, and "window"'s.

    olga is the operator. carol leads the project "climate", of which bob is a member.
    """
    began, keys = MONDAY - DAY, {}
    apply_pools(site, _POOLS, began, settings=_SETTINGS)
    add_account(site, "olga", PASSWORD, Role.OPERATOR)
    add_account(site, "carol", PASSWORD)
    add_project(site, "climate", began)
    join(site, "climate", "carol", ProjectRole.MANAGER, began)
    join(site, "climate", "bob", ProjectRole.MEMBER, began)
    with site.reading() as records:
        carol = records.accounts.get("carol")
    climate = act_for(site, carol, "climate")

    def book(by, id, name, *parts, at=began + MINUTE, **terms):
        # Each at its own time, which decides whom the maintenance cuts.
        at += timedelta(seconds=len(keys) - 60)
        offer = Offer(parts, agreement_id=id, name=name, **terms)
        keys[id] = book_or_wait(site, by, offer, at, may_wait=True).key

    def on(day, amount, opens=9, closes=17, **terms):
        return once(amount, day * 24 + opens, day * 24 + closes, **terms)

    book(ALICE, "shop", "Web shop", once(Pmf(((2, 0.95), (8, 0.05))), 0, 28 * 24))
    book(ALICE, "builds", "Office-hour builds", _weekdays(Pmf(((3, 0.9), (6, 0.1))), weeks=9))
    book(BOB, "search", "Search index", once(Pmf(((3, 0.9), (9, 0.1))), 0, 28 * 24))
    book(climate, "forecast", "Nightly forecast", daily(10, 1, 5, days=28))
    book(ALICE, "trial", "Load trial", on(2, 4))
    disk = on(14, 4096, 0, 72, pool="storage", name="scratch")
    book(ALICE, "reanalysis", LONG_NAME, on(14, 6, 0, 72), disk)
    book(ALICE, "render", "Film render", on(11, 10, 8, 20))
    book(ALICE, "workshop", "Workshop", on(18, 1))
    book(ALICE, "dropped", "Dropped rehearsal", on(10, 2))
    terminate(site, ALICE, keys["dropped"], None, MONDAY + 3 * DAY)
    book(BOB, "training", "Model training", on(15, 4, 0, 48, pool="gpu"), at=NOW)
    book(ALICE, "tuning", "Fine-tuning", on(12, 2, pool="gpu"), at=NOW)
    book(BOB, "queued", "Genome assembly", on(15, 20), at=NOW, wait_until=4 * DAY)
    report_pool_usage(site, "compute", _usage(), None, NOW)
    friday = MONDAY + 11 * DAY
    window, _ = maintenance.plan(
        site,
        "compute",
        friday + 12 * HOUR,
        friday + 18 * HOUR,
        NOW,
        amount=12,
        reason="New firmware in rack 2",
        displace=True,
    )
    return keys | {"window": window.key}


def _weekdays(quantity, weeks):
    intervals = [
        Interval(day * DAY + hour * HOUR, amount)
        for day in range(5)
        for hour, amount in ((9, quantity), (17, Constant(0)))
    ]
    return replace(once(0, 0, weeks * 168), recurrence="WEEKLY", intervals=tuple(intervals))


def _usage():
    hours = np.arange(0, (NOW - MONDAY) / HOUR, 0.5)
    chance = np.random.default_rng(1).random((3, len(hours)))
    office = (hours % 168 < 120) & (hours % 24 >= 9) & (hours % 24 < 17)
    columns = {
        "shop": np.where(chance[0] < 0.04, 8, 1 + chance[0]),
        "builds": office * np.where(chance[1] < 0.08, 6, 2 + chance[1]),
        "search": np.where(chance[2] < 0.08, 9, 2 + chance[2]),
        "forecast": ((hours % 24 >= 1) & (hours % 24 < 5)) * 9.5,
    }
    instants = np.array([to_instant(MONDAY + 30 * MINUTE * nth) for nth in range(len(hours))])
    return History(instants, tuple(columns), np.column_stack([*columns.values()]).round(1))
