from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from decimal import Decimal

import numpy as np
import pytest

from quartermaster.forecast.history import History
from quartermaster.formats.site_file.site import read_site
from quartermaster.model.agreements.agreement import State
from quartermaster.model.agreements.idleness import IdleRelease
from quartermaster.model.billing.money import Bank
from quartermaster.model.billing.prices import Tariff
from quartermaster.model.delivery.bursts import PartKey, Reading
from quartermaster.model.delivery.meters import PrometheusMeter
from quartermaster.model.delivery.status import Cause, Lapse
from quartermaster.model.delivery.usage import Sample
from quartermaster.model.errors import InvalidSite
from quartermaster.model.settings import Settings
from quartermaster.model.time.instants import to_instant
from quartermaster.services.accounts.management import audit_log
from quartermaster.services.agreements.idle_release import release_idle
from quartermaster.services.agreements.queries import read_any_agreement
from quartermaster.services.billing import bank
from quartermaster.services.capacity.pools import read_settings
from quartermaster.services.delivery.bursts import Measurement, update_bursts
from quartermaster.services.site import Site
from quartermaster.services.usage.operator_reports import report_pool_usage
from quartermaster.services.usage.samples import report_usage
from tests.support.parts import ALICE, HOUR, MINUTE, MONDAY, daily, once
from tests.support.settings import apply_settings

RULE = IdleRelease(after=20 * MINUTE, notice=10 * MINUTE)
# Nothing polls it: the tests hand in its readings.
METER = PrometheusMeter(url="http://127.0.0.1:9", query="use", tenant_label="tenant")
SETTINGS = Settings(idle_release={"compute": RULE}, meters={"compute": METER})
NINE = MONDAY + 9 * HOUR


@pytest.fixture(autouse=True)
def _rule(site):
    apply_settings(site, SETTINGS)


@pytest.fixture
def measure(site, clock):
    """From 09:00 on, measure an amount every five minutes and run the task. None is no answer."""

    def measure(agreement, amount, minutes, task=release_idle):
        for _ in range(minutes // 5):
            clock.now = NINE if clock.now < NINE else clock.now + 5 * MINUTE
            reading = amount if isinstance(amount, Reading) else Reading(amount or 0)
            readings = None if amount is None else {PartKey(agreement.key, "main"): reading}
            update_bursts(site, "compute", clock.now, Measurement(readings))
            task(site, clock.now)
        return read_any_agreement(site, agreement.key, clock.now)

    return measure


def steps(site):
    """Each notice and release, with its minutes after 09:00."""
    events = (e for e in audit_log(site, 99) if e.action in ("agreement.idle", "agreement.release"))
    return [(e.action.partition(".")[2], (e.at - NINE) // MINUTE) for e in events]


def test_an_idle_booking_gets_one_notice_and_then_frees_its_capacity(site, book, measure, free):
    booked = book(once(4))
    assert measure(booked, 0, 30).state is State.OBSERVED
    released = measure(booked, 0, 15)
    assert (released.state, steps(site)) == (State.TERMINATED, [("idle", 20), ("release", 30)])
    assert "nothing used it" in released.reason
    assert free(10, 17) == [10]


def test_nothing_is_released_by_default(site, book, measure):
    apply_settings(site, replace(SETTINGS, idle_release={}))
    assert (measure(book(once(4)), 0, 40).state, steps(site)) == (State.OBSERVED, [])


@pytest.mark.parametrize("use", [Reading(1), Reading(0, 1)], ids=["running", "waiting"])
def test_use_after_the_notice_keeps_the_booking_and_the_count_starts_anew(site, book, measure, use):
    booked = book(once(4))
    measure(booked, 0, 25)
    measure(booked, use, 5)
    assert measure(booked, 0, 25).state is State.OBSERVED
    assert steps(site) == [("idle", 20), ("idle", 50)]


def test_unmeasured_time_is_never_idle(site, book, measure):
    booked = book(once(4))
    measure(booked, 0, 25)
    measure(booked, None, 30)
    assert (measure(booked, 0, 15).state, steps(site)) == (State.OBSERVED, [("idle", 20)])


def test_time_in_which_the_site_fell_short_is_not_idle(site, book, measure):
    booked = book(once(4))
    lapse = Lapse(
        part="main", start=NINE, end=NINE + 15 * MINUTE, owed=4, delivered=0, cause=Cause.BACK_END
    )
    with site.writing() as records:
        records.allotments.lapses.add("compute", booked.key, lapse)
        records.commit()
    measure(booked, 0, 40)
    assert steps(site) == [("idle", 35)]


def test_the_operators_reports_count_and_the_tenants_do_not(site, clock, book):
    apply_settings(site, replace(SETTINGS, meters={}))
    booked, times = book(once(4)), [NINE + n * 5 * MINUTE for n in range(7)]
    clock.now = NINE + 35 * MINUTE
    report_usage(site, ALICE, booked.key, [Sample("main", t, 0) for t in times], None, clock.now)
    release_idle(site, clock.now)
    assert steps(site) == []
    history = History(np.array([*map(to_instant, times)]), ("alice",), np.zeros((7, 1)))
    report_pool_usage(site, "compute", history, None, clock.now)
    release_idle(site, clock.now)
    assert steps(site) == [("idle", 35)]


def test_a_series_loses_only_the_occurrence_under_way(site, book, measure, free):
    series = measure(book(daily(4, days=3)), 0, 40)
    assert (series.state, series.version) == (State.OBSERVED, 2)
    assert (free(10, 17), free(33, 41)) == ([10], [6])
    assert steps(site) == [("idle", 20), ("release", 30)]


def test_an_occurrence_that_ends_within_the_notice_is_left_alone(site, book, measure):
    assert (measure(book(once(4, 9, 9.5)), 0, 30).state, steps(site)) == (State.OBSERVED, [])


@pytest.mark.parametrize(
    ("part", "paid"),
    # Half an hour in full, and the fee of a half on the two hours of the bank's notice.
    [(once(4), 2 + 4), (daily(4, days=2), 2 + 4 + 32)],
    ids=["once", "series"],
)
def test_a_release_costs_what_a_cancellation_would(site, clock, book, measure, part, paid):
    terms = Bank(cancellation_fee=Decimal("0.5"), notice=2 * HOUR)
    tariff = Tariff(currency="EUR", rates={"compute": Decimal(1)}, bank=terms)
    apply_settings(site, replace(SETTINGS, tariff=tariff))
    bank.deposit(site, "alice", Decimal(100), "", clock.now)
    booked = book(part)
    dearer = replace(tariff, rates={"compute": Decimal(9)})
    apply_settings(site, replace(read_settings(site), tariff=dearer))
    measure(booked, 0, 35)
    assert bank.balance(site, "alice", clock.now).available == 100 - paid


def test_several_servers_give_one_notice_and_release_once(site, site_url, book, measure):
    def on_two_servers(site, now):
        with ThreadPoolExecutor(2) as threads:
            list(threads.map(release_idle, [site, other], [now, now]))

    with Site.open(site_url) as other:
        assert measure(book(daily(4, days=3)), 0, 40, on_two_servers).version == 2
    assert steps(site) == [("idle", 20), ("release", 30)]


def test_the_site_file_states_the_rule(tmp_path):
    file, pool = tmp_path / "site.toml", '[pools.gpu]\ncapacity = 4\nunits = "GPUs"\n'
    file.write_text(pool + 'release_idle = { after = "1h" }')
    assert read_site(file)[1].idle_release == {"gpu": IdleRelease(after=HOUR, notice=30 * MINUTE)}
    file.write_text(pool + 'release_idle = { after = "1h", notice = "5s" }')
    with pytest.raises(InvalidSite, match="notice must be from 1m"):
        read_site(file)
