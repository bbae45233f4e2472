"""Booking by looking: the week view, the pickers, usage files and the live preview."""

import gzip
import re
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from urllib.parse import urlencode

import pytest
from lxml import html
from playwright.sync_api import expect

from quartermaster.formats.offers import build_offer
from quartermaster.model.accounts import Account, Role
from quartermaster.model.agreements.quantities import Pmf
from quartermaster.model.billing.money import Bank, Funding, describe_balance
from quartermaster.model.billing.prices import Tariff
from quartermaster.model.settings import Settings
from quartermaster.model.time.occurrences import occurrences
from quartermaster.services.agreements import queries
from quartermaster.services.agreements.booking import create_agreement
from quartermaster.services.capacity import pools
from tests.support.console import marked, mistakes, words
from tests.support.settings import apply_settings

BOOK = "/console/book"
NINE, FIVE = (datetime(2027, 1, 4, hour, tzinfo=UTC) for hour in (9, 17))
MONDAY = {"pool": "compute", "from": "2027-01-04T09:00", "until": "2027-01-04T17:00"}
WEEKDAYS = dict.fromkeys(("mon", "tue", "wed", "thu", "fri"), "1") | {
    "when": "weekly",
    "opens": "09:00",
    "closes": "17:00",
    "first_day": "2027-04-05",
    "last_day": "2027-04-09",
}


def charging(site, rate="0.25"):
    bank = Bank(funding=Funding(amount=Decimal(1000), every=timedelta(days=365)))
    tariff = Tariff(currency="EUR", rates={"compute": Decimal(rate)}, bank=bank)
    apply_settings(site, Settings(tariff=tariff))


@pytest.fixture
def reserve(site, clock):
    def reserve(tenant, quantity, name=None, start=NINE, end=FIVE):
        offer = build_offer("compute", quantity, {"start": start, "end": end}, name=name)
        return create_agreement(site, Account(tenant, Role.TENANT), offer, clock.now)

    return reserve


@pytest.fixture
def stored(site, clock):
    def stored():
        keys = (each.key for each in queries.history(site, clock.now) if each.tenant == "alice")
        return [queries.read_any_agreement(site, key, clock.now) for key in keys]

    return stored


def look(visitor, status=200, **fields):
    return visitor.get(f"{BOOK}?{urlencode(fields)}", status)


def preview(page):
    return words(page.get_element_by_id("preview"))


def confirm(visitor, page, status=200):
    (form,) = page.xpath("//aside//form")
    return visitor.post(form.get("action"), status, **dict(form.form_values()))


def spans(part):
    return [f"{each.start:%a %d %H}-{each.end:%H}" for each in occurrences(part)]


def cell(page, time):
    return page.locator(f'[id="at-2027-01-{time}"]')


def test_a_newcomer_books_an_uncertain_weekday_series_and_pays_what_was_shown(
    site, clock, browse, reserve, stored
):
    charging(site)
    reserve("bob", 2, "Secret plan")
    page = browse("alice", timezone_id="Europe/Berlin", viewport={"width": 1280, "height": 1400})
    page.get_by_role("link", name="Book", exact=True).first.click()
    page.get_by_label("It varies").check()
    for label, number in {"Usually": "2", "Up to": "8", "For % of the time": "5"}.items():
        page.get_by_label(label, exact=True).fill(number)
    expect(page.get_by_role("img", name="On average 2.3 nodes")).to_be_visible()
    page.get_by_label("Every week").check()
    page.get_by_role("button", name="Next week").click()
    expect(cell(page, "04T10:00")).to_have_text("8")
    cell(page, "04T09:00").drag_to(cell(page, "08T16:00"))
    page.get_by_label("Last day").fill("2027-01-15")
    summary = page.get_by_role("complementary")
    expect(summary).to_contain_text(re.compile(r"Occurrences\s*10.*Last\s*Fri 15 Jan", re.S))
    expect(page.locator(".week .chosen")).to_have_count(5 * 8)
    assert "Secret plan" not in page.content()
    # Looking has held nothing.
    assert [each.free for each in pools.availability(site, "compute", NINE, FIVE, clock.now)] == [8]
    total, balance = (page.locator(f"[data-amount={n}]").inner_text() for n in ("total", "balance"))

    page.get_by_role("button", name="Book", exact=True).click()
    expect(page.get_by_text("Booked.", exact=True)).to_be_visible()
    (agreement,) = stored()
    assert {each.quantity for each in occurrences(agreement.parts[0])} == {
        Pmf(((2, 0.95), (8, 0.05)))
    }
    assert spans(agreement.parts[0])[::9] == ["Mon 04 08-16", "Fri 15 08-16"]
    assert total == str(agreement.price)
    assert balance == describe_balance(1000 - agreement.price.amount, "EUR") != "1000.00 EUR"
    page.go_back()
    expect(cell(page, "05T09:00")).to_contain_class("mine")
    page.goto("/console/account")
    expect(page.get_by_role("main")).to_contain_text(balance)


def test_hours_are_chosen_by_touch_and_by_keyboard_and_a_full_pool_offers_ways_out(
    browse, reserve, stored
):
    reserve("bob", 6)
    page = browse(
        "alice", timezone_id="UTC", has_touch=True, viewport={"width": 375, "height": 700}
    )
    page.goto(f"{BOOK}?week=2027-01-04&quantity=5")
    summary = page.get_by_role("complementary")

    def picked():
        return [page.get_by_label(each, exact=True).input_value() for each in ("From", "Until")]

    cell(page, "05T23:00").tap()
    cell(page, "05T20:00").tap()
    assert picked() == ["2027-01-05T20:00", "2027-01-06T00:00"]
    expect(summary).to_contain_text("It fits")
    for key in ["ArrowLeft", *["ArrowUp"] * 11, "Enter", "ArrowDown", "Enter", "Shift+ArrowDown"]:
        page.keyboard.press(key)
    assert picked() == ["2027-01-04T09:00", "2027-01-04T12:00"]
    expect(summary).to_contain_text("It does not fit")
    expect(cell(page, "04T11:00")).to_be_focused()
    expect(summary.get_by_role("button", name="Show counter-offers")).to_be_enabled()

    page.get_by_role("link", name="Find the earliest start").click()
    expect(summary).to_contain_text("Mon 4 Jan 2027, 17:00")
    page.wait_for_load_state()
    page.get_by_label("If it does not fit").select_option(label="Wait in the queue")
    page.get_by_role("button", name="Join the queue").click()
    page.wait_for_url("**/agreements/*")
    assert stored()[0].place == 1


def test_without_javascript_several_parts_are_checked_and_booked(site, browse, stored):
    charging(site)
    page = browse("alice", java_script_enabled=False)
    page.goto(BOOK)
    page.get_by_label("Quantity").fill("2..40")
    page.get_by_label("Type it").check()
    for label, text in {"Start": "2027-01-04 09:00", "Length": "8h"}.items():
        page.get_by_label(label, exact=True).fill(text)
    for _ in range(2):
        page.get_by_role("button", name="Add a part").click()
    page.get_by_role("button", name="Remove part 3").click()
    page.get_by_role("region", name="Part 2").get_by_label("Quantity").fill("1 TiB")
    page.keyboard.press("Enter")
    expect(page.locator("[data-amount=total]")).to_have_text("20.00 EUR")
    assert stored() == []
    page.get_by_role("button", name="Book", exact=True).click()
    expect(page.get_by_text("Booked.", exact=True)).to_be_visible()
    parts = stored()[0].parts
    assert [(each.name, spans(each)) for each in parts] == [
        ("compute", ["Mon 04 09-17"]),
        ("storage", ["Mon 04 09-17"]),
    ]
    assert parts[0].intervals[0].quantity.value == 10


def test_nothing_is_charged_that_was_not_shown(site, visitor, stored):
    charging(site)
    alice = visitor("alice")
    assert "8.00 EUR" in preview(alice.post(BOOK, 422, quantity="4", **MONDAY))
    seen = look(alice, quantity="4", **MONDAY)
    charging(site, "0.5")
    again = confirm(alice, seen, 422)
    assert ("amounts have changed" in words(again), stored()) == (True, [])
    confirm(alice, again)
    assert [each.price.amount for each in stored()] == [16]


def test_the_earliest_start_is_booked_no_later_than_it_was_shown(visitor, reserve, stored):
    reserve("bob", 6)
    alice, asked = visitor("alice"), MONDAY | {"quantity": "5", "timing": "earliest"}
    seen = look(alice, **asked)
    reserve("bob", 6, start=FIVE, end=FIVE + timedelta(hours=2))
    offers = confirm(alice, seen)
    assert ("Counter-offers" in words(offers), stored()) == (True, [])
    confirm(alice, alice.post(offers.base_url.removeprefix(alice.base), decline=""))
    assert spans(stored()[0].parts[0]) == ["Mon 04 19-03"]


def test_typing_asks_once_and_waits_when_the_site_says_so(browse):
    page, asked = browse("alice", timezone_id="UTC"), []
    page.goto(f"{BOOK}?{urlencode(MONDAY)}")
    page.clock.install(time=0)
    page.clock.pause_at(1000)

    def refuse_the_first(route):
        asked.append(route.request.url)
        if len(asked) == 1:
            return route.fulfill(status=429, headers={"Retry-After": "3"})
        return route.continue_()

    page.route(re.compile(r"/book\?"), refuse_the_first)
    page.get_by_label("Quantity").press_sequentially("2.25")
    page.clock.run_for(1000)
    expect(page.get_by_text("Waiting for the site")).to_be_visible()
    page.clock.run_for(3000)
    expect(page.get_by_role("complementary")).to_contain_text("2.25 nodes")
    assert ["quantity=2.25" in each for each in asked] == [True, True]


def test_the_last_day_is_booked_and_a_typed_date_is_explained(visitor, stored):
    alice = visitor("alice")
    typed = {"start": "2027-04-05", "end": "2027-04-09", "during": "weekdays 9-17"}
    said = preview(look(alice, quantity="1", **typed))
    assert "ends as Friday 9 April 2027 begins, so nothing is booked on that day" in said
    for hours, last in [
        ({}, "Fri 09 09-17"),
        ({"opens": "22:00", "closes": "06:00"}, "Fri 09 22-06"),
        ({"opens": "09:00", "closes": "05:00"}, "Fri 09 09-05"),
        ({"opens": "00:00", "closes": "00:00"}, "Mon 05 00-00"),
    ]:
        before = {each.key for each in stored()}
        confirm(alice, look(alice, quantity="1", **WEEKDAYS | hours))
        (new,) = (each for each in stored() if each.key not in before)
        assert spans(new.parts[0])[-1] == last
    assert new.parts[0].end == datetime(2027, 4, 10, tzinfo=UTC)
    assert "never" in preview(look(alice, quantity="1", endless="1", **WEEKDAYS)).lower()


def test_mistakes_are_named_in_plain_words(visitor):
    alice = visitor("alice")
    alice.session.cookies.set("zone", "Europe/Berlin")
    varies = {"demand": "varies", "usual": "2", "peak": "8", "share": "5"}
    for field, typed, message in [
        ("from", {"from": "2027-03-28T02:30", "until": "2027-03-28T05:00"}, "does not exist"),
        ("until", {"until": "2027-10-31T02:30"}, "comes twice"),
        ("until", {"until": "2027-01-04T08:00"}, "after the start"),
        ("quantity", {"quantity": "2:95, 8:5"}, "The probability of 2 is 95; it must be from 0"),
        ("share", varies | {"share": "100"}, "below 100"),
        ("peak", varies | {"peak": "2"}, "more than the usual"),
        ("usual", varies | {"usual": "-1"}, "0 or more"),
        ("last_day", WEEKDAYS | {"last_day": "2027-04-04"}, "before the first"),
    ]:
        page = look(alice, 422, check="1", **MONDAY | {"quantity": "4"} | typed)
        assert (list(marked(page)), message in mistakes(page)[0]) == ([field], True), typed
        assert message in preview(page)
    spring = look(alice, week="2027-03-28")
    assert words(spring.get_element_by_id("at-2027-03-28T02:00")) == "The clocks skip this hour"


def usage(separator=","):
    """Two weeks: on weekdays from 9 to 17 it is 2, but 6 at noon; else 0."""
    times = (datetime(2026, 11, 2, tzinfo=UTC) + timedelta(hours=n) for n in range(14 * 24))
    rows = (
        f"{at}{separator}{(6 if at.hour == 12 else 2) * (at.weekday() < 5 and 9 <= at.hour < 17)}"
        for at in times
    )
    return "\n".join([f"time{separator}nodes", *rows]).encode()


def test_a_usage_file_is_fitted_to_the_hours_that_are_booked(browse, stored):
    page = browse("alice", timezone_id="UTC")
    page.goto(f"{BOOK}?{urlencode(WEEKDAYS | {'when': 'once'})}")
    page.get_by_label("From a usage file").check()
    field = page.get_by_label("Usage file", exact=True)
    field.set_input_files({"name": "big.csv", "mimeType": "text/csv", "buffer": b"0" * 5 * 2**20})
    expect(page.get_by_role("alert")).to_contain_text("past the limit of 3 MiB")
    field.set_input_files({"name": "usage.csv", "mimeType": "text/csv", "buffer": usage(";")})
    expect(page.get_by_text("Fitted to 336 samples")).to_be_visible()
    page.get_by_label("Every week").check()
    expect(page.get_by_text("Fitted to 80 samples")).to_be_visible()
    expect(page.get_by_role("img", name="On average 2.5 nodes")).to_be_visible()
    page.get_by_role("button", name="Book", exact=True).click()
    expect(page.get_by_text("Booked.", exact=True)).to_be_visible()
    assert next(occurrences(stored()[0].parts[0])).quantity.points == ((2, 0.875), (6, 0.125))


def test_a_file_that_cannot_be_used_says_why_and_keeps_the_form(visitor):
    alice = visitor("alice")
    (csrf,) = alice.get(BOOK).xpath("//button[@name='csrf']/@value")

    def upload(data, **fields):
        fields |= {"csrf": csrf, "demand": "file", "name": "Mine", "fitted": "3"}
        answer = alice.session.post(f"{alice.base}{BOOK}/usage", fields, files={"usage": data})
        return answer.status_code, html.fromstring(answer.text)

    unclear = b"time,nodes\n01/02/2026 09:00,1\n01/02/2026 10:00,2"
    for data, message in [
        (unclear, "^u.csv.* Say which with “Dates”"),
        (b"0" * (3 * 2**20 + 1), "past the limit"),
        (gzip.compress(usage()), "Unpack it"),
        (b"\xff\xfe\x00", "^u.csv is not UTF-8"),
        (b"time,nodes\n2026-01-01 09:00,0\n2026-01-01 10:00,0", "nothing to book"),
    ]:
        status, page = upload(("u.csv", data))
        assert (status, bool(re.search(message, mistakes(page)[0]))) == (422, True), mistakes(page)
        assert page.xpath("//input[@name='name' or @name='fitted']/@value") == ["", "Mine"]
    assert "from 1 Feb 2026" in words(upload(("u.csv", unclear), dates="day")[1])
