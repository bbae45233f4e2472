"""Steps that race, crash or meet what an earlier release stored."""

import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

import pytest

import tests.support
from quartermaster.model.agreements.shortfalls import NoCapacity
from quartermaster.model.delivery.bursts import PartKey, Reading
from quartermaster.model.delivery.meters import PrometheusMeter
from quartermaster.model.notifications import Event
from quartermaster.services.agreements.queries import read_any_agreement
from quartermaster.services.delivery.acquisition import acquire
from quartermaster.services.delivery.bursts import Measurement, update_bursts
from quartermaster.services.delivery.status import deliveries
from quartermaster.services.site import Site
from quartermaster.store.database import sqlite_url
from quartermaster.store.delivery.bursts import BurstRepository
from tests.support.bursting import MINUTE, best_effort_hours, funds, inbox, open_bank, take
from tests.support.enforcing import bursty, hour
from tests.support.parts import ALICE, BOB, once


@pytest.fixture
def other(any_site, site_url):
    """A second server."""
    with Site.open(site_url) as site:
        yield site


def burst(yard):
    """Returns the funds after booking 8 more nodes for 1 hour, and taking them."""
    open_bank(yard, alice=1000)
    take(yard, yard.book(once(bursty(2, 10), 0, 10)), 8, 0)
    return funds(yard)


def test_two_servers_charge_and_warn_once(yard, other):
    news, before = inbox(yard, Event.ALLOWANCE_LOW), burst(yard)
    with ThreadPoolExecutor() as threads:
        for at in (56 * MINUTE, 1, 2, 3, 10):
            list(
                threads.map(update_bursts, [yard.site, other] * 2, ["compute"] * 4, [hour(at)] * 4)
            )
    yard.now = hour(10)
    assert (best_effort_hours(yard), before - funds(yard)) == pytest.approx((72, 72))
    assert len(news()) == 1


def test_a_server_whose_clock_is_behind_charges_nothing_twice(yard, other):
    before = burst(yard)
    for site, at in [(yard.site, 3), (other, 2.9), (yard.site, 3.1), (other, 3), (other, 10)]:
        update_bursts(site, "compute", hour(at))
    assert before - funds(yard) == pytest.approx(72)


def test_two_servers_give_the_last_room_once(yard, other):
    keys = [yard.book(once(bursty(2, 8, 0.05)), by=by) for by in (ALICE, BOB)]
    with ThreadPoolExecutor() as threads:
        tries = [
            threads.submit(acquire, site, by, key, None, 5, hour(10))
            for site, by, key in zip((yard.site, other), (ALICE, BOB), keys, strict=True)
        ]
    assert {type(each.exception()) for each in tries} == {NoCapacity, type(None)}
    assert sorted(yard.delivery(key, at=10).delivered for key in keys) == [2, 7]


def test_a_step_that_crashed_is_repeated_without_loss(yard, other, monkeypatch):
    before = burst(yard)
    yard.run(2)
    with monkeypatch.context() as patch:
        # After the charge and the bill, before the state.
        patch.setattr(BurstRepository, "put", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            yard.run(5)
    assert best_effort_hours(yard) == pytest.approx(8)
    for _ in range(2):
        update_bursts(other, "compute", hour(5))
    assert (best_effort_hours(yard), before - funds(yard)) == pytest.approx((32, 32))


def test_a_burst_is_not_granted_into_a_booking_that_came_during_the_step(yard, other, monkeypatch):
    yard.configure(meters={"compute": PrometheusMeter(url="http://127.0.0.1", query="up")})
    key, writing = PartKey(yard.book(once(bursty(2, 10, 0.005), 0, 600)), "main"), other.writing
    yard.now = hour(1)

    def book_first():
        yard.book(once(5, 1, 5), by=BOB)
        return writing()

    monkeypatch.setattr(other, "writing", book_first)
    step = update_bursts(other, "compute", yard.now, Measurement({key: Reading(2, 8)}))
    assert step.states[key].granted == 3


def test_what_format_0010_acquired_is_still_held(tmp_path):
    dump = Path(tests.support.__file__).parents[1] / "store/formats/0010-site.sql"
    with closing(sqlite3.connect(tmp_path / "quartermaster.db")) as database:
        database.executescript(dump.read_text())
        key, pool, amount = database.execute(
            "SELECT agreement, pool, amount FROM acquisitions"
        ).fetchone()
    now = datetime(2040, 1, 1, 1, 1, tzinfo=UTC)
    with Site.open(sqlite_url(tmp_path)) as site:
        for _ in range(2):
            (delivery,) = deliveries(site, read_any_agreement(site, key, now), now)
            assert (delivery.acquired, delivery.demand) == (amount, delivery.floor + amount)
            state = update_bursts(site, pool, now).states[PartKey(key, "main")]
            assert (state.granted, state.unbilled) == (amount, 0)
