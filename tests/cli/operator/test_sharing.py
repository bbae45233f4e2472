from pathlib import Path

import pytest

from quartermaster.model.agreements.agreement import Offer
from quartermaster.model.agreements.parts import Interval
from quartermaster.model.agreements.quantities import Constant
from quartermaster.model.delivery.usage import Sample
from quartermaster.model.peers import PeerRecord
from quartermaster.model.pools import Pool
from quartermaster.services.agreements.booking import create_agreement
from quartermaster.services.usage.samples import report_usage
from tests.support.parts import ALICE, BOB, DAY, HOUR, MONDAY, once

SITE = """
slas = [
  { pool = "compute", consumer = "lab", epoch = { interval = "1d", share = "20%" }, burst = { interval = "1h", share = "80%" } },
  { pool = "compute", consumer = "lab/web", epoch = { interval = "1d", share = "50%" }, policy = "extensible" },
  { pool = "compute", consumer = "guests", policy = "no-limit" },
]
quotas = [{ tenant = "bob", pool = "compute", unit_hours = 100, window = "P7D", peak = 3 }]
pools.compute = { capacity = 10, units = "nodes" }
tenants = { alice.member_of = "lab/web", bob.member_of = "lab" }
"""  # noqa: E501
# Hour by hour: demand that is cut off at 5 nodes.
HELD = [1, 2, 3, 5, 5, 5, 5, 5, 5, 4, 2, 0]


@pytest.fixture
def report(run, site, clock):
    key = create_agreement(site, ALICE, Offer((once(4, 9, 15),)), clock.now).key
    create_agreement(site, BOB, Offer((once(2, 14, 17),)), clock.now)
    samples = [Sample("main", MONDAY + hour * HOUR, 3) for hour in (9, 10)]
    report_usage(site, ALICE, key, samples, None, MONDAY + 11 * HOUR)
    Path("site.toml").write_text(SITE)
    run("apply site.toml --data site")
    return lambda flags: run(f"sharing report --data site {flags}")


def test_a_report_sets_each_rule_against_what_its_members_reserved_and_used(report):
    lab, web, guests, quota = report("--from 2027-02-01 --to 2027-02-02 --json")["rules"]
    assert lab["tenants"] == ["alice", "bob"]
    assert (lab["entitled_unit_hours"], lab["entitled_share"]) == (48, 0.2)
    assert (lab["reserved_unit_hours"], lab["reserved_share"]) == (30, 0.125)
    assert lab["epoch"] == {"interval": "P1D", "limit": 2, "reserved": 1.25}
    assert lab["burst"] == {"interval": "PT1H", "limit": 8, "reserved": 6}
    assert (lab["used_unit_hours"], quota["used_unit_hours"]) == (6, None)
    assert (web["entitled_share"], web["reserved_unit_hours"]) == (0.1, 24)
    assert web["burst"] == {"interval": None, "limit": 1, "reserved": 4}
    assert (guests["entitled_unit_hours"], guests["reserved_unit_hours"]) == (None, 0)
    # Three at once all day, which is within the week's 100.
    assert quota["entitled_unit_hours"] == 72
    assert quota["burst"] == {"interval": None, "limit": 3, "reserved": 2}


def test_an_epoch_reaches_back_before_the_span(report):
    table = report("--from 2027-02-01T16:00 --to 2027-02-01T18:00")
    lab, web, guests = table.splitlines()[3:6]
    assert "2 unit-hours (10.0%)" in lab
    assert "1.25 of 2 over 1 day" in lab
    assert "0 of 1 at once" in web
    assert "binds no tenant" in guests


def test_a_broker_reports_on_the_pools_that_its_peers_have_published(run, site):
    Path("secret").write_text("password")
    peer = '{ url = "http://127.0.0.1:1/", user = "b", password_file = "secret" }'
    rules = ", ".join(f'{{ tenant = "bob", pool = "{p}", peak = 3 }}' for p in ("far", "unseen"))
    Path("site.toml").write_text(
        f"peers = {{ a = {peer}, b = {peer} }}\nquotas = [{rules}]".replace(":1/", ":2/", 1)
    )
    run("apply site.toml --data site")
    with site.writing() as records:
        for name in "ab":
            records.sub_agreements.peers.put(name, PeerRecord(pools=(Pool("far", 15, "nodes"),)))
        records.commit()
    (rule,) = run("sharing report --data site --json")["rules"]
    assert (rule["pool"], rule["entitled_share"]) == ("far", 0.1)


def test_limits_are_inferred_from_a_file(run):
    rows = (f"{MONDAY + n * HOUR},{nodes},1" for n, nodes in enumerate(HELD * 14))
    Path("usage.csv").write_text("\n".join(["time,[b]lab,steady", *rows]))
    lab, steady = run("sharing infer usage.csv --capacity 20").splitlines()[2:]
    assert lab.split()[:4] == ["[b]lab", "held", "to", "25.0%"]
    assert "too little data; reached 5.0%" in steady


def test_limits_are_inferred_from_the_sites_records(run, site, clock):
    intervals = tuple(Interval(n * HOUR, Constant(nodes)) for n, nodes in enumerate(HELD * 2))
    part = once(0, 0, 7 * 24, recurrence="DAILY", intervals=intervals)
    create_agreement(site, ALICE, Offer((part,)), clock.now)
    span = f"--from {MONDAY.date()} --to {(MONDAY + 7 * DAY).date()}"
    found = run(f"sharing infer --data site --pool compute {span} --json")
    (alice,) = found["consumers"]
    assert (alice["consumer"], alice["burst"]["share"]) == ("alice", 5 / found["capacity"])


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("report --data site --from 2027-02-02 --to 2027-02-01", "after the start"),
        ("report --data site --from 2020-01-01 --to 2027-02-01", "at most 366 days"),
        ("report --data site --from 0001-01-01 --to 0001-02-01", "after the year"),
        ("infer --data site", "Give --pool"),
        ("infer --data site --pool comptue", 'Did you mean "compute"'),
        ("infer --data site --burst 2h", "no longer than --epoch"),
        ("infer --data site --capacity 5", "goes with usage files"),
        ("infer usage.csv", "give --capacity"),
    ],
)
def test_bad_flags_name_their_cure(run, site, line, cause):
    assert cause in run(f"sharing {line}", status=2)
