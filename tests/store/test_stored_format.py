"""What a release stored opens in every later one. A dump in formats/ is never rewritten."""

import sqlite3
from contextlib import closing
from pathlib import Path

from quartermaster.model.agreements.agreement import Offer
from quartermaster.model.agreements.choices import Foreign
from quartermaster.model.agreements.constraints import Constraints
from quartermaster.model.agreements.negotiations import HoldReference
from quartermaster.model.agreements.parts import Interval
from quartermaster.model.agreements.quantities import (
    Constant,
    LogNormal,
    Normal,
    Pmf,
    Poisson,
    Uniform,
)
from quartermaster.model.agreements.requirements import Requirement
from quartermaster.model.pools import Dimension, Pool
from quartermaster.model.settings import Allowance, Settings
from quartermaster.model.time.deviations import Skip, Spike, Trend
from quartermaster.services.accounts.authentication import Authenticator
from quartermaster.services.agreements.booking import create_agreement
from quartermaster.services.agreements.negotiations import read_negotiation
from quartermaster.services.agreements.queries import history, read_agreement, read_versions
from quartermaster.services.capacity.pools import availability, list_pools, read_settings
from quartermaster.services.site import Site
from quartermaster.store.database import sqlite_url
from tests.support import PASSWORD
from tests.support.notices import deliver_next
from tests.support.parts import ALICE, DAY, HOUR, MONDAY, daily, once

FORMATS = Path(__file__).parent / "formats"
POOL = Pool(
    "compute",
    10,
    "nodes",
    0.99,
    0.25,
    "Rack 1",
    "server",
    {"zone": "a"},
    {"memory": Dimension(64, "GiB")},
    Constraints(max_length=999 * DAY),
)
SETTINGS = Settings(
    allowances={"alice": Allowance(rounds=5)}, callback_urls=("https://shop.example/",)
)
LEVELS = (Pmf(((0, 0.5), (1, 0.5))), Normal(1, 0.1), LogNormal(1, 0.1), Uniform(0, 1), Poisson(0.5))
RICH = Offer(
    (
        daily(
            2,
            18,
            20,
            days=90,
            time_zone="Europe/Berlin",
            group="shop",
            fixed=("end",),
            kind="server",
            requires=(Requirement("zone", "a"),),
            each={"memory": Constant(4096, units="MiB")},
            trend=Trend(0.05),
            skips=(Skip(MONDAY + DAY, MONDAY + 2 * DAY),),
            spikes=(Spike(MONDAY + 50 * HOUR, MONDAY + 51 * HOUR, Constant(1)),),
        ),
        once(
            0,
            100,
            110,
            name="rest",
            intervals=tuple(Interval(n * HOUR, q) for n, q in enumerate(LEVELS)),
        ),
    ),
    agreement_id="rich",
    foreign=(Foreign("context", '<note xmlns="urn:example:other"/>', "digest"),),
)


def test_a_site_of_format_0001_opens_whole(tmp_path, clock):
    with closing(sqlite3.connect(tmp_path / "quartermaster.db")) as database:
        database.executescript((FORMATS / "0001.sql").read_text())
        (talks,) = database.execute(
            "SELECT key FROM negotiations WHERE committed IS NULL"
        ).fetchone()
    now, owed = clock.now, []
    with Site.open(sqlite_url(tmp_path)) as site:
        assert (list_pools(site), read_settings(site)) == ([POOL], SETTINGS)
        assert Authenticator(site).by_password("alice", PASSWORD, "here", now) == ALICE
        keys = {summary.agreement_id: summary.key for summary in history(site, now)}
        retried = create_agreement(site, ALICE, RICH, now)
        assert (retried.key, retried.parts, retried.foreign) == (
            keys["rich"],
            RICH.parts,
            RICH.foreign,
        )
        versions = read_versions(site, read_agreement(site, ALICE, keys["changed"], now))
        assert [version.parts for version in versions] == [(once(3),), (once(4),)]
        held = read_negotiation(site, ALICE, talks, now)[1][1]
        create_agreement(site, ALICE, held.offer, now, hold=HoldReference(talks, held.id))
        vacancies = availability(site, "compute", MONDAY, MONDAY + DAY, now)
        assert [vacancy.free for vacancy in vacancies] == [10, 6, 1, 10]
        assert deliver_next(site, lambda decision: owed.append(decision.agreement_id), now)
    assert owed == ["changed"]
