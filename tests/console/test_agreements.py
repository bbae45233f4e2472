from dataclasses import replace
from datetime import timedelta
from urllib.parse import urlencode

import pytest

from quartermaster.formats.offers import build_offer
from quartermaster.model.agreements.agreement import Offer
from quartermaster.model.agreements.quantities import Pmf
from quartermaster.model.delivery.guarantees import Availability, Guarantee, Penalty, StartDelay
from quartermaster.model.settings import Settings
from quartermaster.services.agreements import approvals
from quartermaster.services.agreements.booking import create_agreement
from quartermaster.services.agreements.queries import read_any_agreement
from quartermaster.services.billing.bids import place_bid
from quartermaster.services.capacity import maintenance
from quartermaster.services.capacity.pools import apply_pools
from quartermaster.services.delivery.guarantees import judge
from quartermaster.services.site_service import SiteService
from tests.support import POOLS
from tests.support.auctions import bid_of, split
from tests.support.console import change, marked, mistakes, rows, words
from tests.support.enforcing import enforced
from tests.support.parts import ALICE, DAY, HOUR, MONDAY, daily, once
from tests.support.priced import PRICED
from tests.support.settings import apply_settings

PAGE = "/console/agreements/"


@pytest.fixture
def book(site, clock):
    return lambda *parts: create_agreement(site, ALICE, Offer(parts), clock.now, may_wait=True).key


@pytest.fixture
def alice(visitor):
    alice = visitor("alice")
    alice.session.cookies.set("zone", "Europe/Berlin")
    return alice


def table(page, heading):
    return rows(page.xpath("//section[h2=$heading]", heading=heading)[0])


def test_a_request_in_the_queue_shows_its_place_and_awaits_no_approval(site, clock, book, alice):
    book(once(10))
    offer = Offer((once(4),), wait_until=DAY)
    key = SiteService(site, clock.now).create_agreement(ALICE, offer, may_wait=True).key
    text = words(alice.get(PAGE + key))
    assert "place 1 in the queue, and waits until" in text
    assert "approval" not in text
    assert "place 1 in the queue" in words(alice.get(PAGE.rstrip("/")))


def test_a_bid_is_never_shown_as_a_promised_amount(site, clock, visitor):
    split(site, clock.now, size=6)
    clock.now = MONDAY
    place_bid(site, ALICE, bid_of(2), clock.now)
    key, alice = place_bid(site, ALICE, bid_of(1), clock.now).key, visitor("alice")
    page = words(alice.get(PAGE + key))
    assert "2 nodes now, 33% of the auction" in page
    assert page.count("6 nodes") == page.count("A share of 6 nodes, by auction") == 1
    assert "Its share goes to the other bids" in words(alice.get(f"{PAGE}{key}/cancel"))


def test_only_the_occurrences_that_are_cut_are_marked(site, clock, book, alice):
    key = book(daily(8, days=3))
    tuesday = MONDAY + DAY, MONDAY + 2 * DAY + 9 * HOUR
    maintenance.plan(site, "compute", *tuesday, clock.now, amount=5, displace=True)
    found = table(alice.get(PAGE + key), "Next occurrences")
    assert [row[2] for row in found] == ["8 nodes", "8 nodes Degraded", "8 nodes"]


def test_a_short_delivery_is_said_first_and_guarantees_give_their_figures(
    site, clock, visitor, tmp_path
):
    hourly = Penalty(1, interval=HOUR)
    goals = {"up": Availability(0.99), "prompt": StartDelay(timedelta(minutes=5))}
    terms = {"start": MONDAY, "end": MONDAY + 8 * HOUR}
    terms["guarantees"] = [Guarantee(name, goal, penalty=hourly) for name, goal in goals.items()]
    with enforced(site, tmp_path) as yard:
        key = create_agreement(site, ALICE, build_offer("compute", 4, terms), yard.now).key
        yard.machines.most = 3
        for hour in (0, 1, 1.5):
            yard.run(hour)
    clock.now = yard.now
    judge(site, clock.now)
    page = visitor("alice").get(PAGE + key)
    notice = words(page.find_class("notice")[0])
    assert notice.startswith("Delivery: 3 of 4 nodes are there.")
    allotment = yard.delivery(key).allotment
    assert table(page, "Delivery now") == [
        ["main", "Not ready", "4 nodes", "3 nodes", "4 to 4", "0", allotment]
    ]
    up, prompt = table(page, "Guarantees")
    assert up[:3] == ["up", "Available 99% of the time; it was 0%", "Violated"]
    assert prompt[1].startswith("Starts within 5 minutes")


def test_an_endless_price_keeps_its_period_and_a_rejection_says_why(
    site, clock, book, alice, operator
):
    apply_pools(site, [replace(POOLS[0], approval=True)], clock.now)
    apply_settings(site, Settings(tariff=PRICED.tariff))
    key = book(daily(1))
    price = str(read_any_agreement(site, key, clock.now).price)
    assert (" per " in price, price in words(operator.get("/console/operate"))) == (True, True)
    approvals.reject(site, key, "Not this term", clock.now)
    (link,) = operator.get("/console/operate/audit").xpath("//a[.='agreement.reject']/@href")
    assert link == PAGE + key
    assert words(alice.get(link).find_class("notice")[0]).endswith("holds nothing. Not this term")


def test_a_mistake_in_a_change_is_marked_at_its_own_field(book, alice):
    key = book(daily(2, days=3, name="web"), once(40, pool="storage", name="disk"))
    form = f"{PAGE}{key}/change"
    assert alice.get(form).xpath("//option/@value") == ["web", "disk"]
    for field, typed, message in [
        ("part", {"part": "", "end": "2027-02-09"}, "Name the part"),
        ("quantity", {"quantity": "3 GiB"}, "do not convert"),
        ("quantity", {"quantity": "0"}, "reserve nothing"),
        ("end", {"end": "2027-01-20"}, "after the start"),
        ("end", {"end": "2027-02-09", "endless": "1"}, "not both"),
        (None, {"occurrence": "2027-02-02 09:00"}, "next starts at"),
        (None, {"occurrence": "2027-02-02 09:00", "move": "2027-02-03"}, "next starts"),
        ("move", {"occurrence": "2027-02-02", "move": "2027-03-01"}, "outside its start and end"),
    ]:
        page = alice.get(f"{form}?{urlencode({'review': 1, 'part': 'web', **typed})}", 422)
        assert (next(iter(marked(page)), None), message in mistakes(page)[0]) == (field, True), (
            typed
        )


def test_parts_that_end_together_are_extended_together(site, clock, book, alice):
    key = book(once(2, name="web"), once(40, pool="storage", name="disk"))
    form = alice.get(f"{PAGE}{key}/change").forms[-1]
    assert "occurrence" not in form.fields
    change(alice, key, **dict(form.form_values()) | {"end": "2027-02-02T01:00"})
    assert [part.end for part in read_any_agreement(site, key, clock.now).parts] == [
        MONDAY + DAY
    ] * 2


def test_an_occurrence_that_is_moved_by_its_day_keeps_its_hours(book, alice):
    change(alice, key := book(daily(2, days=2)), occurrence="2027-02-02")
    page = change(alice, key, occurrence="2027-02-01 10:00", move="2027-02-02")
    assert [row[:2] for row in table(page, "Next occurrences")] == [
        ["Tue 2 Feb 2027, 10:00", "Tue 2 Feb 2027, 18:00"]
    ]


def test_a_burst_shows_its_allowance_then_the_take_back_then_best_effort(
    site, clock, visitor, tmp_path
):
    def page_at(hour):
        for _ in range(2):
            yard.run(hour)
        clock.now = yard.now
        return visitor("alice").get(PAGE + key)

    with enforced(site, tmp_path) as yard:
        # Its allowance is a fortieth of 8 hours.
        key = yard.book(once(Pmf(((1, 0.975), (6, 0.025)))))
        yard.run(9)
        yard.machines.demand = {"compute": {"alice": 6}}
        page = page_at(9)
        assert table(page, "Delivery now")[0][2:4] == ["6 nodes", "6 nodes"]
        assert "Up to 6 nodes: 12 minutes left" in words(page)
        assert not page.find_class("notice")
        yard.run(9 + 4 / 60)
        assert words(page_at(9 + 8 / 60).find_class("notice")[0]).startswith(
            "The burst may be taken back from Mon 1 Feb 2027, 09:13. Its floor of 1 node stays"
        )
        text = words(page_at(9 + 13 / 60))
        assert "Up to 6 nodes: used up" in text
        assert "It has 5 nodes as best effort" in text


def test_the_change_form_starts_and_stops_following_usage(book, alice):
    page = f"{PAGE}{(key := book(once(2)))}"
    change(alice, key, follow="8")
    assert "its usage, up to 8" in alice.get(page).text_content()
    change(alice, key, follow="off")
    assert "Follows" not in alice.get(f"{page}/change").text_content()
