from dataclasses import replace
from datetime import UTC, datetime

import pytest
import requests
import vobject

from quartermaster.console import calendars
from quartermaster.model.agreements.agreement import Offer
from quartermaster.model.agreements.quantities import Constant
from quartermaster.model.time.deviations import Spike
from quartermaster.model.time.occurrences import moving, skipping
from quartermaster.services.agreements import agenda
from quartermaster.services.agreements.booking import create_agreement
from quartermaster.services.agreements.changes import amend
from quartermaster.services.agreements.lifetime import terminate
from quartermaster.services.capacity import maintenance
from tests.support.console import words
from tests.support.parts import ALICE, BOB, DAY, HOUR, MONDAY, daily, once

FEBRUARY, FEED = "/console/calendar?month=2027-02", "/console/calendar/feed"
MARKUP = "=1+1 <b>x</b>; END:VEVENT, \\o"


@pytest.fixture
def book(site, clock):
    def book(part, name="job", tenant=ALICE):
        return create_agreement(site, tenant, Offer((part,), name=name), clock.now)

    return book


@pytest.fixture
def change(site, clock):
    def change(agreement, part):
        with site.transaction(clock.now, "alice") as work:
            work.lock(["compute"])
            work.release(work.records.entries.owned_by(agreement.key))
            amend(work, ALICE, agreement.key, Offer((part,)), None)
            work.commit()
            work.commit()

    return change


def texts(element, path=".//ul/li"):
    return [words(each) for each in element.xpath(path)]


def hours(page, day):
    return texts(page.get_element_by_id(day), ".//*[@class='hours']")


def subscribe(viewer):
    return viewer.post(FEED).get_element_by_id("address").text


def read(address):
    """With another library than the one that writes it."""
    return vobject.readOne(requests.get(address).content.decode(), validate=True)


def fetch(address):
    events = read(address).contents.get("vevent", [])
    by_uid = {event.uid.value: event for event in events}
    assert len(by_uid) == len(events)
    return by_uid


def test_a_tenant_sees_its_own_and_an_operator_all_with_maintenance(
    book, site, clock, visitor, operator
):
    book(once(2), MARKUP)
    book(once(3, 10, 24), "bob's", BOB)
    maintenance.plan(site, "storage", MONDAY, None, clock.now, reason="Disks")
    assert texts(visitor("alice").get(FEBRUARY)) == [
        f"09:00\u201317:00 {MARKUP} 2 nodes of compute"
    ]
    page = operator.get(FEBRUARY)
    assert texts(page.get_element_by_id("2027-02-01")) == [
        "All day Disks all of storage maintenance",
        f"09:00\u201317:00 {MARKUP} 2 nodes of compute for alice",
        "From 10:00 bob's 3 nodes of compute",
    ]
    assert hours(page, "2027-02-02") == hours(page, "2027-02-28") == ["All day"]


def test_days_follow_the_viewers_clock_across_summer_time(book, visitor):
    book(daily(1, 22, 22.5))
    book(once(1, start=(272 - 7) * 24 + 0.5, end=(272 - 7) * 24 + 1.5))
    book(once(1, start=272 * 24 + 0.5, end=272 * 24 + 1.5))
    alice = visitor("alice")
    alice.session.cookies.set("zone", "Europe/Berlin")
    march = alice.get("/console/calendar?month=2027-03")
    assert [hours(march, f"2027-03-{day}") for day in (27, 28, 29)] == [
        ["23:00\u201323:30"],
        [],
        ["00:00\u201300:30"],
    ]
    october = alice.get("/console/calendar?month=2027-10")
    assert hours(october, "2027-10-24")[1] == "02:30\u201303:30"
    assert hours(october, "2027-10-31") == [
        "00:00 CEST\u201300:30 CEST",
        "02:30 CEST\u201302:30 CET",
        "23:00 CET\u201323:30 CET",
    ]


def test_a_full_day_counts_the_rest_and_lists_them_on_its_own_page(book, visitor):
    book(replace(daily(1, 0, 0.5), recurrence="HOURLY"))
    alice = visitor("alice")
    day = alice.get(FEBRUARY).get_element_by_id("2027-02-28")
    assert (len(texts(day)), texts(day, "a")) == (3, ["and 21 more"])
    assert len(texts(alice.get(day.xpath("a/@href")[0]))) == 24


@pytest.mark.parametrize(
    ("module", "limit"), [(calendars, "_MOST_COUNTED"), (agenda, "MOST_AGREEMENTS")]
)
def test_past_a_limit_the_month_says_so_and_a_day_is_still_whole(
    book, visitor, monkeypatch, module, limit
):
    book(once(1))
    book(once(1, 33, 41))
    monkeypatch.setattr(module, limit, 1)
    alice = visitor("alice")
    page = alice.get(FEBRUARY)
    assert (len(texts(page)), "some is left out" in page.text_content()) == (1, True)
    assert len(texts(alice.get("/console/calendar/day?date=2027-02-02"))) == 1


def test_the_past_stays_as_it_was_after_a_change_and_a_cancellation(
    book, change, site, clock, visitor
):
    agreement = book(daily(2))
    clock.now = MONDAY + DAY
    change(agreement, daily(1))
    clock.now = MONDAY + DAY + 12 * HOUR
    terminate(site, ALICE, agreement.key, None, clock.now)
    assert texts(visitor("alice").get(FEBRUARY)) == [
        "09:00\u201317:00 job 2 nodes of compute",
        "09:00\u201312:00 job 1 node of compute",
    ]


@pytest.mark.parametrize("query", ["?month=2027-13", "?month=0001-01", "/day?date=9999-12-31"])
def test_a_bad_date_is_named(visitor, query):
    assert "like 2027-01" in visitor("alice").get(f"/console/calendar{query}", 400).text_content()


def test_a_feed_keeps_its_uids_and_shows_skips_moves_and_cancellations(
    book, change, site, clock, visitor
):
    part = daily(2, days=4, spikes=(Spike(MONDAY + 9 * HOUR, MONDAY + 10 * HOUR, Constant(1)),))
    agreement = book(part, MARKUP)
    book(once(1), tenant=BOB)
    address = subscribe(visitor("alice"))
    before = fetch(address)
    assert [event.summary.value for event in before.values()] == [f"Reserved: {MARKUP}"] * 5
    second, third = MONDAY + 33 * HOUR, MONDAY + 57 * HOUR
    change(agreement, moving(skipping(part, second), third, third + HOUR))
    after = fetch(address)
    assert {before[uid].dtstart.value for uid in before.keys() - after} == {second, third}
    assert [after[uid].dtstart.value for uid in after.keys() - before] == [third + HOUR]
    terminate(site, ALICE, agreement.key, None, clock.now)
    assert fetch(address) == {}


def test_a_feed_follows_summer_time_through_skipped_and_moved_days(book, change, visitor):
    def utc(day, hour):
        return datetime(2027, 3, day, hour, tzinfo=UTC)

    # Berlin's clocks go forward on the 28th. The name is long enough to be folded.
    part = replace(daily(2, time_zone="Europe/Berlin"), start=utc(25, 0), end=utc(31, 0))
    agreement = book(part, name := "Überwachung, 監視; " * 6 + "end")
    change(agreement, moving(skipping(part, utc(29, 7)), utc(26, 8), utc(29, 10)))
    events = fetch(subscribe(visitor("alice"))).values()
    assert sorted((each.dtstart.value, each.dtend.value) for each in events) == [
        (utc(25, 8), utc(25, 16)),
        (utc(27, 8), utc(27, 16)),
        (utc(28, 7), utc(28, 15)),
        (utc(29, 10), utc(29, 18)),
        (utc(30, 7), utc(30, 15)),
    ]
    assert {(e.summary.value, e.sequence.value) for e in events} == {(f"Reserved: {name}", "1")}


@pytest.mark.parametrize("recurrence", ["NONE", "DAILY"])
def test_what_began_before_the_feeds_span_keeps_its_start_and_uid(book, clock, visitor, recurrence):
    book(once(1, 0, None, recurrence=recurrence))
    address = subscribe(visitor("alice"))
    (uid,) = fetch(address)
    clock.now = datetime(2029, 1, 1, tzinfo=UTC)
    event = fetch(address)[uid]
    assert (event.dtstart.value, event.dtend.value) == (MONDAY, clock.now + 90 * DAY)


def test_a_feed_stops_at_its_limit_and_says_so(book, visitor, monkeypatch):
    book(daily(1))
    monkeypatch.setattr(calendars, "_MOST_FED", 3)
    feed = read(subscribe(visitor("alice")))
    assert (len(feed.vevent_list), "There are more" in feed.x_wr_caldesc.value) == (3, True)


def test_a_feeds_address_is_shown_once_is_not_logged_and_can_be_replaced(visitor, server, caplog):
    caplog.set_level("INFO", "quartermaster")
    alice = visitor("alice")
    old = subscribe(alice)
    assert not alice.get(FEED).xpath("//*[@id='address']")
    new = subscribe(alice)
    (secret,) = [each.value for each in alice.session.cookies if each.name.startswith("session")]
    session = f"{server}/console/calendar.ics?secret={secret}"
    assert [requests.get(each).status_code for each in (new, old, session)] == [200, 404, 404]
    log = "".join(r.getMessage() for r in caplog.records if r.name.startswith("quartermaster"))
    assert "calendar.ics" in log
    assert new.partition("secret=")[2] not in log


def test_a_new_feed_address_is_made_only_after_a_question(browse):
    page = browse("alice")
    page.goto(FEED)
    page.get_by_role("button", name="Make an address").click()
    old = page.locator("#address").inner_text()
    page.get_by_role("link", name="Make a new address").click()
    assert "stops working at once" in page.get_by_role("alert").inner_text()
    page.get_by_role("link", name="Keep the present one").click()
    page.get_by_role("link", name="Make a new address").click()
    assert requests.get(old, timeout=60).status_code == 200
    page.get_by_role("button", name="Replace the address").click()
    new = page.locator("#address").inner_text()
    assert [requests.get(each, timeout=60).status_code for each in (old, new)] == [404, 200]
