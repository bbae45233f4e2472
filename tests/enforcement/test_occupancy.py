"""Selling beside ordinary jobs, with a cluster's answer that the test gives."""

from threading import Event

import pytest

from quartermaster.client import Client, NoCapacity, Range
from quartermaster.formats.site_file.site import read_site
from quartermaster.model.delivery.occupancy import Occupancy
from quartermaster.services.capacity.maintenance import plan
from quartermaster.services.capacity.pools import apply_pools
from quartermaster.services.delivery import occupancy
from tests.support import PASSWORD
from tests.support.parts import HOUR

SITE = """
[pools.compute]
capacity = 8
units = "nodes"
enforcement = { kind = "slurm" }
"""


@pytest.fixture
def client(site, server, clock, tmp_path, monkeypatch):
    (file := tmp_path / "site.toml").write_text(SITE)
    pools, settings = read_site(file)
    apply_pools(site, pools, clock.now, settings=settings)
    site.identities.knows, site.occupancies.read = None, lambda *_: None
    monkeypatch.setattr(occupancy, "_LONGEST_REST_SECONDS", 0)
    with Client(server, "alice", PASSWORD) as client:
        yield client


@pytest.fixture
def leave(site, clock):
    """Takes what the jobs leave, by the hour up to which they do."""

    def leave(by_hour):
        steps = tuple((clock.now + hour * HOUR, left) for hour, left in by_hour.items())
        site.occupancies.read = lambda *_: Occupancy(steps)

    return leave


def offered(reply, now):
    parts = (each.offer.parts[0] for each in reply.proposals)
    return {((p.start - now) / HOUR, p.intervals[0].quantity.value) for p in parts}


def test_counter_offers_start_when_enough_has_left_or_take_what_is_free(client, leave, clock):
    leave({**{1 + step / 100: 2 for step in range(100)}, 3: 3, 5: 6, 9: 7})
    assert {(3, 5), (0, 2)} <= offered(client.quote("compute", 5, duration="PT1M"), clock.now)


def test_a_range_gets_what_the_jobs_leave(client, leave):
    leave({2: 3})
    booking = client.reserve("compute", Range(1, 8), duration="PT1H")
    assert booking.read().parts[0].intervals[0].quantity.value == 3


def test_an_assured_burst_needs_room_too(client, leave):
    leave({2: 3})
    with pytest.raises(NoCapacity, match="Other jobs"):
        client.reserve("compute", {1: 0.5, 4: 0.5}, duration="PT1H")


def test_a_held_offer_takes_its_share_of_what_is_left(client, leave):
    leave({2: 3})
    with client.negotiate() as negotiation:
        negotiation.offer("compute", 2, duration="PT1H")
        with pytest.raises(NoCapacity, match="at most 1 fit"):
            client.reserve("compute", 2, duration="PT1H")


def test_a_change_is_refused_only_where_it_grows(client, leave):
    booking = client.reserve("compute", 4, duration="PT1H")
    leave({2: 5})
    with pytest.raises(NoCapacity, match="Other jobs"):
        booking.change(quantity=6)
    booking.change(quantity=5)
    leave({2: 1})
    with pytest.raises(NoCapacity, match="Other jobs"):
        booking.change(extend=HOUR / 2)
    booking.change(quantity=3)


def test_availability_is_what_can_be_booked(client, leave, site, clock):
    now = clock.now
    client.reserve("compute", 1, duration="PT1H")
    plan(site, "compute", now + 2 * HOUR, now + 4 * HOUR, now, amount=2)
    leave({3: 4, 5: 7})
    vacancies = client.availability("compute", now, now + 6 * HOUR)
    hours = [((each.start - now) / HOUR, each.free) for each in vacancies]
    assert hours == [(0, 3), (1, 4), (3, 6), (4, 7), (5, 8)]
    for each in vacancies:
        with pytest.raises(NoCapacity):
            client.reserve("compute", each.free + 1, start=each.start, end=each.end)
        client.reserve("compute", each.free, start=each.start, end=each.end)


def test_a_cluster_that_does_not_answer_is_asked_once_and_stalls_nobody(client, site, monkeypatch):
    monkeypatch.setattr(occupancy, "_WAIT_SECONDS", 0.05)
    asked, answers = [], Event()
    site.occupancies.read = lambda *_: asked.append(1) or (answers.wait(60) and None)
    try:
        for _ in range(3):
            client.reserve("compute", 1, duration="PT1H")
    finally:
        answers.set()
    assert asked == [1]
