"""The `report` command, and what the other commands say of bursts."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta
from decimal import Decimal

import pytest

from quartermaster.client import Client, InsufficientFunds, InvalidRequest, NoCapacity, Pmf, Sample
from quartermaster.model.accounts import Account, Role
from quartermaster.model.agreements.agreement import Offer
from quartermaster.model.agreements.parts import Interval, constant_part
from quartermaster.model.billing.money import Bank
from quartermaster.model.billing.prices import Tariff
from quartermaster.model.settings import Settings
from quartermaster.server.soap.wsdl import wsdl_at
from quartermaster.services.accounts.management import add_account
from quartermaster.services.agreements.booking import create_agreement
from quartermaster.services.billing.bank import deposit
from quartermaster.services.capacity import maintenance
from quartermaster.services.capacity.pools import apply_pools
from quartermaster.services.delivery.report import delivery_report
from quartermaster.services.usage.samples import report_usage
from tests.support import PASSWORD, POOLS
from tests.support.enforcing import enforced, hour
from tests.support.settings import apply_settings

pytestmark = pytest.mark.usefixtures("alice")

# In the past, since the operator's commands read the real clock.
START, HOUR = datetime(2024, 3, 1, tzinfo=UTC), timedelta(hours=1)
EURO = Tariff(currency="EUR", rates={"compute": Decimal(1)})
BURSTY = Pmf(((2, 0.95), (8, 0.05)))


@pytest.fixture(autouse=True)
def _in_the_past(clock):
    clock.now = START


@pytest.fixture
def bob(server):
    with Client(server, "bob", PASSWORD) as client:
        yield client


def book(run, quantity="2:0.95,8:0.05", more="--duration 28d"):
    run(f"reserve --id job --pool compute --quantity {quantity} --start now {more}")


def compute(report):
    return next(pool for pool in report["pools"] if pool["pool"] == "compute")


def words(text):
    return " ".join(text.split())


@pytest.fixture
def refused(run, bob, clock):
    """Bob bursts from the start. After an hour, alice finds no room for 4 of her 6 more nodes."""
    book(run)
    other = bob.reserve("compute", BURSTY, start=START, duration=672 * HOUR, agreement_id="secret")
    other.acquire(4)
    run("acquire job 1")
    run("release job 1")
    clock.advance(HOUR)
    run("acquire job 6", status=1)
    clock.advance(HOUR)
    return other


def test_a_refused_acquire_is_a_shortfall_until_there_is_room(run, refused, clock):
    pool = compute(run("report --json"))
    (short,) = pool["shortfalls"]
    assert short.pop("key") == run("show job --json")["key"]
    assert short == {
        "tenant": "alice",
        "agreement": "job",
        "part": "main",
        "start": "2024-03-01T01:00:00Z",
        "end": None,
        "short_by": 6,
        "cause": "capacity",
        "self_reported": False,
    }
    assert (pool["promised"], pool["kept"], pool["coverage"]) == (0.99, 0.5, 1)
    text = words(run("report"))
    assert "the promise of 99% was broken" in text
    assert "still short 6 nodes The pool was full." in text
    refused.release(4)
    clock.advance(2 * HOUR)
    pool = compute(run("report --month 2024-03 --json"))
    assert (pool["kept"], pool["shortfalls"][0]["end"]) == (0.75, "2024-03-01T02:00:00Z")
    pool = compute(run("report --from 2024-03-01T01:30Z --to 2024-03-01T01:45Z --json"))
    (short,) = pool["shortfalls"]
    assert (short["start"][11:16], short["end"][11:16], pool["kept"]) == ("01:30", "01:45", 0)
    assert "was kept" in run("report --from 2024-03-01T02:00Z")


def test_a_tenant_gets_only_its_own_part_and_an_operator_all(
    run, refused, bob, site, server, clock
):
    text = run("report") + str(run("report --json"))
    assert [word for word in ("bob", "secret", refused.key, "storage") if word in text] == []
    (pool,) = bob.report().pools
    assert (pool.kept, pool.shortfalls, pool.overbooking) == (0.5, (), None)
    assert [(each.tenant, each.kept) for each in pool.tenants] == [("bob", 1)]
    add_account(site, "olga", PASSWORD, Role.OPERATOR)
    with Client(server, "olga", PASSWORD) as operator:
        whole = operator.report()
    assert whole == delivery_report(site, None, None, None, clock.now)
    assert [each.tenant for each in whole.pools[0].tenants] == ["alice", "bob"]


def test_a_month_of_which_4_of_40_tenants_reported_is_not_called_kept(run, site):
    levels = (Interval(timedelta(0), Pmf(((0, 0.9), (1, 0.1)))),)
    part = replace(constant_part("compute", 1, START, START + 744 * HOUR), intervals=levels)
    samples = [Sample("main", START + nth * HOUR, 0) for nth in range(744)]
    for nth in range(40):
        add_account(site, f"t{nth}", None)
        key = create_agreement(site, Account(f"t{nth}"), Offer((part,)), START).key
        if nth < 4:
            report_usage(site, Account(f"t{nth}"), key, samples, None, part.end - HOUR)
    pool = compute(run("report --month 2024-03 --data site --json"))
    assert (pool["kept"], pool["coverage"], pool["tenant_count"]) == (None, 0, 40)
    assert pool["gaps"] == [{"start": "2024-03-01T00:00:00Z", "end": "2024-04-01T00:00:00Z"}]
    assert "compute: nothing was measured" in run("report --month 2024-03 --data site")


def test_time_that_was_not_measured_leaves_the_verdict_open(run, clock):
    book(run)
    clock.advance(3 * HOUR)
    run("acquire job 1")
    clock.advance(HOUR)
    text = words(run("report"))
    assert "held in the measured time. The rest is not known." in text
    assert "25% of the time was measured" in text
    assert "Not measured: 3 hours, from 2024-03-01 00:00 UTC to 2024-03-01 03:00 UTC." in text


@pytest.mark.parametrize(("flag", "expected"), [("", [(2, "degradation")]), ("--preemptible", [])])
def test_a_cut_below_the_floor_is_a_shortfall_unless_preemptible(run, site, clock, flag, expected):
    book(run, "6", f"--duration 8h {flag}")
    maintenance.plan(
        site, "compute", START + HOUR, START + 3 * HOUR, START, amount=6, displace=True
    )
    for end in (None, "2024-03-01T03:00:00Z"):
        clock.advance(2 * HOUR)
        found = compute(run("report --json"))["shortfalls"]
        assert [(each["short_by"], each["cause"]) for each in found] == expected
        assert all((each["start"], each["end"]) == ("2024-03-01T01:00:00Z", end) for each in found)


def test_a_start_that_no_server_set_up_is_a_shortfall(run, site, clock, tmp_path):
    with enforced(site, tmp_path) as yard:
        yard.book(constant_part("compute", 4, hour(1), hour(3)))
    clock.now = hour(5)
    report = delivery_report(site, hour(0), None, "alice", clock.now)
    (short,) = report.pools[0].shortfalls
    assert (short.start, short.end, short.short_by, short.cause) == (
        hour(1),
        hour(3),
        4,
        "back_end",
    )


def test_overbooking_earns_the_share_of_the_peaks_beyond_the_capacity(run, site, bob):
    apply_settings(site, Settings(tariff=EURO))
    book(run, more="--duration 10h")
    bob.reserve("compute", BURSTY, start=START + 5 * HOUR, duration=10 * HOUR)
    # Each pays for (2.3 + 8) / 2 nodes. For 5 hours, 6 of the 16 nodes of peaks were beyond the 10.
    assert compute(run("report --month 2024-03 --data site --json"))["overbooking"] == {
        "capacity": 10,
        "highest_peaks": 16,
        "unit_hours_beyond": 30,
        "revenue": [
            {
                "currency": "EUR",
                "total": "103.00",
                "best_effort": "0.00",
                "beyond_capacity": "19.3125",
            }
        ],
    }
    assert "reached 16 of 10 nodes" in run("report --month 2024-03 --data site")


def test_the_revenue_is_that_of_the_export(run, site, bob, clock):
    apply_settings(site, Settings(tariff=EURO))
    book(run, "2", "--duration 40d")
    for terms in ({"duration": 30 * HOUR}, {"duration": 90 * HOUR}, {"end": "never"}):
        bob.reserve("compute", 1, start=START + HOUR, **terms)
    clock.advance(48 * HOUR)
    run("change job --quantity 3")
    for span in ("--month 2024-03", "--month 2024-04", "--from 2024-03-02 --to 2024-03-04"):
        billed = sum(Decimal(line["price"]) for line in run(f"export {span} --data site --json"))
        (revenue,) = compute(run(f"report {span} --data site --json"))["overbooking"]["revenue"]
        assert Decimal(revenue["total"]) == billed > 0


def test_a_back_ends_measured_burst_is_in_the_report(site, tmp_path):
    levels = (Interval(timedelta(0), BURSTY),)
    with enforced(site, tmp_path) as yard:
        yard.book(replace(constant_part("compute", 1, hour(0), hour(672)), intervals=levels))
        yard.machines.demand = {"compute": {"alice": 5}}
        for minute in range(31):
            yard.run(minute / 60)
    (pool,) = delivery_report(site, hour(0.25), None, "alice", yard.now).pools
    (part,) = pool.parts
    assert (pool.kept, pool.coverage, part.highest_use) == (1, 1, 5)
    assert (part.used_unit_hours, part.burst_unit_hours) == (1.25, 0.75)


def test_a_change_and_a_cancellation_count_from_their_time(run, clock):
    book(run, "4")
    clock.advance(HOUR)
    run("change job --quantity 6")
    clock.advance(HOUR)
    run("cancel job")
    clock.advance(HOUR)
    assert [part["peak_unit_hours"] for part in compute(run("report --json"))["parts"]] == [10]


def test_the_allowance_shows_and_best_effort_is_warned_of_and_priced(run, site, clock):
    apply_settings(site, Settings(tariff=EURO))
    book(run, "2:0.95,6:0.05")
    assert "up to 6 nodes for 1 day 9 hours more" in run("show job")
    assert "Warning" not in run("acquire job 3")
    clock.advance(timedelta(hours=35.6))
    shown = run("acquire job 1")
    assert "no allowance left" in shown
    assert "4 nodes as best effort, which costs the pool's price" in shown
    (before,) = compute(run("report --json"))["parts"]
    clock.advance(HOUR / 60)
    (after,) = compute(run("report --json"))["parts"]
    assert after["best_effort_unit_hours"] - before["best_effort_unit_hours"] == pytest.approx(
        4 / 60, abs=1e-5
    )
    (cost,) = after["best_effort_cost"]
    assert float(cost["amount"]) == pytest.approx(after["best_effort_unit_hours"], abs=1e-5)


def test_acquire_raises_why_it_was_refused(site, bob):
    apply_settings(site, Settings(tariff=replace(EURO, bank=Bank())))
    deposit(site, "bob", Decimal("0.01"), "", START)
    seldom = bob.reserve("compute", Pmf(((0, 0.999999), (9, 1e-6))), start=START, duration=HOUR)
    with pytest.raises(InsufficientFunds):
        seldom.acquire(9)
    deposit(site, "bob", Decimal(100), "", START)
    bob.reserve("compute", 5, start=START, duration=HOUR)
    with pytest.raises(NoCapacity):
        seldom.acquire(9)


def test_a_site_without_reports_says_so(bob, monkeypatch):
    def without_report(*arguments, **options):
        return wsdl_at(*arguments, **options).replace(b'name="GetReport"', b'name="Other"')

    monkeypatch.setattr("quartermaster.server.application.wsdl_at", without_report)
    with pytest.raises(InvalidRequest, match="upgrade"):
        bob.report()


def test_a_pool_tells_its_grace(site, bob):
    apply_pools(site, [replace(POOLS[0], grace=HOUR)], START)
    assert [pool.grace for pool in bob.pools()] == [HOUR]


@pytest.mark.parametrize(
    ("flags", "cure"),
    [
        ("--month 2999-01", "only the past"),
        ("--from 2020-01-01", "at most 366 days"),
        ("--from 2024-02-02 --to 2024-02-01", "after the start"),
        ("--to 0001-01-01", "1971"),
        ("--month 2024-02 --to 2024-02-03", "either --month"),
    ],
)
@pytest.mark.parametrize("who", ["", "--data site"])
def test_a_bad_span_is_refused_with_the_cure(run, flags, cure, who):
    assert cure in run(f"report {flags} {who}", status=2)
