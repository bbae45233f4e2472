from decimal import Decimal

import numpy as np
import pytest

from quartermaster.forecast.history import History
from quartermaster.formats.usage_files import read_usage
from quartermaster.model.agreements.quantities import Pmf
from quartermaster.model.billing.money import Bank
from quartermaster.model.billing.prices import Tariff
from quartermaster.model.delivery.enforcement import SlurmSetup
from quartermaster.model.delivery.usage import Sample
from quartermaster.model.errors import InvalidRequest
from quartermaster.model.settings import Settings
from quartermaster.model.time.instants import to_instant
from quartermaster.planner.bursts.allowance import BurstAllowance
from quartermaster.planner.bursts.declaration import Declaration
from quartermaster.services.agreements.lifetime import terminate
from quartermaster.services.billing.bank import balance, deposit
from quartermaster.services.billing.export import exporting
from quartermaster.services.delivery.bursts import update_bursts
from quartermaster.services.usage.operator_reports import report_pool_usage
from quartermaster.services.usage.samples import report_usage
from tests.support import POOLS
from tests.support.parts import ALICE, BOB, DAY, HOUR, MONDAY, once
from tests.support.settings import apply_settings

# Over 100 hours, it is assured of 8 nodes for 5.
BURSTY = once(Pmf(((2, 0.95), (8, 0.05))), 0, 100)


@pytest.fixture
def funds(site, clock):
    """A node costs 1 EUR an hour, and alice starts with 1,000."""
    tariff = Tariff(currency="EUR", rates={"compute": Decimal(1)}, bank=Bank())
    apply_settings(site, Settings(tariff=tariff))
    deposit(site, "alice", Decimal(1000), "", clock.now)
    return lambda: balance(site, "alice", clock.now).available


@pytest.fixture
def export(site, clock):
    def export(start=0, end=100):
        with exporting(site, MONDAY + start * HOUR, MONDAY + end * HOUR, None, clock.now) as lines:
            return list(lines)

    return export


@pytest.fixture
def sacct(site, clock, tmp_path):
    """Report jobs, each given as its account, its hours since MONDAY and its nodes."""

    def sacct(*jobs, nodes=True):
        rows = ["JobID|Account|Start|End|AllocCPUS|AllocNodes"]
        for id, (account, *hours, size) in enumerate(jobs, 1):
            start, end = ((MONDAY + hour * HOUR).isoformat() for hour in hours)
            rows.append(f"{id}|{account}|{start}|{end}|{8 * size}|{size}")
        (tmp_path / "jobs").write_text("\n".join(rows))
        clock.now = MONDAY + 5 * DAY
        history = read_usage([tmp_path / "jobs"], nodes=nodes)
        return report_pool_usage(site, "compute", history, None, clock.now)

    return sacct


def used(history):
    return [pytest.approx(part.used_unit_hours) for part in history().parts]


def test_a_tenants_use_is_split_among_its_running_parts(book, file, history):
    book(once(1, 0, 2), agreement_id="a"), book(BURSTY, agreement_id="b")
    book(once(1, 1, 2), by=BOB, agreement_id="c")
    outcome = file(Alice=[4, 9, 5], bob=[1, 1, 1], zoe=[1, 1, 1])
    assert used(history) == [1 + 1, 3 + 8 + 5, 1]
    assert (outcome.unmatched, outcome.unbooked_unit_hours) == (["zoe"], {"bob": 2})


def test_a_name_can_be_an_identity_or_an_agreement(site, book, file, history):
    book(once(1, 0, 9), agreement_id="a"), book(once(1, 0, 9), agreement_id="b")
    book(once(1, 0, 9), by=BOB, agreement_id="b")
    apply_settings(site, Settings(enforcement={"compute": SlurmSetup(identities={"alice": "hep"})}))
    file(**{"hep": [1, 1], "alice/b": [2, 2], "bob/b/main": [3, 3]})
    for columns, message in (
        ({"b": [9, 9]}, "Several agreements"),
        ({"hep": [9, 9], "alice": [9, 9]}, "the same parts"),
        ({"zoe": [9, 9]}, "No name in the file"),
    ):
        with pytest.raises(InvalidRequest, match=message):
            file(**columns)
    assert used(history) == [2, 4, 6]


def test_job_records_are_exact_and_a_tenant_with_no_job_is_idle(book, sacct, history):
    book(BURSTY), book(BURSTY, by=BOB)
    with pytest.raises(InvalidRequest, match="Add --nodes"):
        sacct(("alice", 0, 1, 2), nodes=False)
    sacct(("alice", 0, 10, 2), ("alice", 1.01, 1.02, 6))
    assert used(history) == [20.06, 0]
    assert (history(0, 10).kept, history(0, 10).coverage) == (1, 1)


def test_time_between_two_exports_keeps_what_was_reported(book, sacct, history, site, tmp_path):
    book(BURSTY)
    sacct(("alice", 20, 30, 2))
    for hour in (0, 60):
        start, end = ((MONDAY + each * HOUR).isoformat() for each in (hour, hour + 1))
        text = f"JobID|Account|Start|End|NNodes\n{hour}|alice|{start}|{end}|1"
        (tmp_path / f"at{hour}").write_text(text)
    both = read_usage([tmp_path / "at0", tmp_path / "at60"], nodes=True)
    report_pool_usage(site, "compute", both, None, MONDAY + 5 * DAY)
    assert used(history) == [22]


def test_a_long_job_in_a_later_export_does_not_erase_earlier_jobs(book, sacct, history):
    book(BURSTY), book(BURSTY, by=BOB)
    sacct(("alice", 0, 24, 1), ("alice", 2, 3, 4), ("bob", 5, 6, 2))
    sacct(("alice", 0, 30, 1), ("bob", 25, 26, 1))
    assert used(history) == [34, 3]


def test_a_shortfall_in_the_file_is_stored_once_and_goes_when_corrected(
    book, file, history, export
):
    book(BURSTY), book(BURSTY, by=BOB)
    for _ in range(2):
        assert file(alice=[2, 8, 8, 8, 2], bob=[2, 2, 8, 8, 8]).shortfalls == 1
        (short,) = history().shortfalls
        assert (short.agreement.tenant, short.self_reported, history().kept) == ("bob", False, 0.6)
        assert [line.shortfall_unit_hours for line in export()] == [0, 12]
    file(2, alice=[2, 2])
    assert history().shortfalls == []


def test_a_burst_beyond_the_allowance_makes_nobody_short(book, file, history):
    book(BURSTY), book(BURSTY, by=BOB)
    outcome = file(alice=[8] * 10, bob=[2] * 7 + [8, 8, 2])
    assert (history().shortfalls, outcome.best_effort_unit_hours) == ([], pytest.approx(30))


def test_best_effort_is_billed_once_and_refunded_when_corrected(funds, book, file, export):
    book(BURSTY)
    before, (booked,) = funds(), export()
    for _ in range(2):
        file(alice=[8] * 30)
        assert before - funds() == 6 * 25
    (line,) = export()
    assert (line.best_effort_unit_hours, line.best_effort_price) == (150, 150)
    assert line.price - booked.price == 150
    assert [export(*span)[0].best_effort_price for span in ((0, 6), (6, 100))] == [6, 144]
    file(alice=[8] * 6 + [2] * 24)
    assert before - funds() == export()[0].best_effort_price == 6


def test_daily_files_cost_what_one_file_does(funds, book, file):
    book(BURSTY)
    before, amounts = funds(), [8, 2, 2, 5, 2, 2] * 12
    for first in (0, 24, 48):
        file(first, alice=amounts[first : first + 24])
    daily = before - funds()
    file(alice=amounts)
    # The first five hours of bursts are assured: three at 8 nodes, and two at 5.
    assert daily == before - funds() == 12 * (6 + 3) - (3 * 6 + 2 * 3)


def test_what_a_tenant_cannot_pay_stays_owed(site, clock, funds, book, file):
    book(BURSTY)
    deposit(site, "alice", 10 - funds(), "", clock.now)
    file(alice=[8] * 10)
    assert funds() == 0
    deposit(site, "alice", Decimal(100), "", clock.now)
    update_bursts(site, "compute", clock.now + HOUR)
    assert funds() == 80


def test_cancelling_and_rebooking_mints_no_allowance(site, clock, book, file):
    first = book(BURSTY)
    clock.now = MONDAY + 5 * HOUR
    terminate(site, ALICE, first.key, None, clock.now)
    book(once(BURSTY.intervals[0].quantity, 5, 105))
    # The two lives together earn 5.25 hours.
    assert file(alice=[8] * 10).best_effort_unit_hours == pytest.approx(6 * 4.75)


def test_a_tenants_report_is_never_charged_and_makes_no_stored_shortfall(
    site, clock, book, file, export
):
    key = book(BURSTY).key
    book(BURSTY, by=BOB)
    samples = [Sample("main", MONDAY + n * HOUR, 8) for n in range(10)]
    report_usage(site, ALICE, key, samples, None, MONDAY + 10 * HOUR)
    file(bob=[2, 8] + [2] * 8)
    assert {(e.best_effort_unit_hours, e.shortfall_unit_hours) for e in export()} == {(0, 0)}


@pytest.mark.parametrize("dialect", ["sqlite"])
def test_many_short_bursts_spend_the_allowance_as_one_by_one(site, clock, book):
    quantity = Pmf(((2, 0.7), (4, 0.25), (8, 0.05)))
    agreement, step = book(once(quantity, 0, 72)), 300_000_000
    amounts = np.random.default_rng(2).choice([2.0, 4, 8], 864, p=[0.55, 0.35, 0.1])
    instants = to_instant(MONDAY) + step * np.arange(864)
    allowance = BurstAllowance(Declaration.of([agreement], "main", POOLS[0]), {})
    expected = sum(
        max(amount - 2 - status.height, 0) * (end - start) / 3.6e9
        for instant, amount in zip(instants.tolist(), amounts, strict=True)
        for start, end, status in allowance.spend(instant, instant + step, amount)
    )
    history = History(instants, ("alice",), amounts[:, None])
    outcome = report_pool_usage(site, "compute", history, None, MONDAY + 3 * DAY)
    assert outcome.best_effort_unit_hours == pytest.approx(expected)
    assert expected > 10


def test_an_empty_cell_is_not_measured_time(site, clock, book, history):
    book(BURSTY)
    instants, clock.now = to_instant(MONDAY) + 900_000_000 * np.arange(8), MONDAY + 2 * HOUR
    usage = np.array([[2, 2, np.nan, np.nan, 2, 2, 2, 2]]).T
    report_pool_usage(site, "compute", History(instants, ("alice",), usage), None, clock.now)
    assert history().coverage == 0.75


def test_job_steps_alone_are_refused_by_name(tmp_path):
    (tmp_path / "jobs").write_text("JobID|Account|Start|End|NCPUS\n1.0|a|2027-02-01|2027-02-02|1")
    with pytest.raises(InvalidRequest, match="only job steps"):
        read_usage([tmp_path / "jobs"])
