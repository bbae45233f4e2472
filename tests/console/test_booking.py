import re
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from decimal import Decimal

import pytest
from playwright.sync_api import expect

from quartermaster.formats.offers import build_offer
from quartermaster.model.accounts import Account, Role
from quartermaster.model.agreements.quantities import Constant
from quartermaster.model.billing.prices import Tariff
from quartermaster.model.delivery.guarantees import Availability, Guarantee
from quartermaster.model.delivery.usage import Sample
from quartermaster.model.peers import Brokering, Peer
from quartermaster.model.pools import Pool
from quartermaster.model.settings import Settings
from quartermaster.server.application import create_application
from quartermaster.services.accounts.management import add_account
from quartermaster.services.agreements import queries
from quartermaster.services.agreements.booking import create_agreement
from quartermaster.services.capacity import maintenance, pools
from quartermaster.services.site import Site
from quartermaster.services.usage.samples import report_usage
from quartermaster.store.database import sqlite_url
from tests.support import PASSWORD, POOLS
from tests.support.console import change, confirm, marked, mistakes, rows, words
from tests.support.settings import apply_settings
from tests.support.threads import serving

BOOK = "/console/book"
DAY = {"pool": "compute", "start": "2027-01-04 09:00", "end": "2027-01-04 17:00"}
NINE, FIVE = (datetime(2027, 1, 4, hour, tzinfo=UTC) for hour in (9, 17))
RATES = Settings(tariff=Tariff(currency="EUR", rates={"compute": Decimal("0.25")}))


@pytest.fixture
def reserve(site, clock):
    def reserve(tenant, quantity, name=None, **terms):
        terms = {"start": NINE, "end": FIVE, **terms}
        offer = build_offer("compute", quantity, terms, name=name)
        return create_agreement(site, Account(tenant, Role.TENANT), offer, clock.now)

    return reserve


@pytest.fixture
def free(site, clock):
    return lambda: min(
        each.free for each in pools.availability(site, "compute", NINE, FIVE, clock.now)
    )


@pytest.fixture
def stored(site, clock):
    def stored(tenant="alice"):
        keys = (each.key for each in queries.history(site, clock.now) if each.tenant == tenant)
        return [queries.read_any_agreement(site, key, clock.now) for key in keys]

    return stored


def path(page):
    return page.base_url[page.base_url.index("/console/") :]


def smaller(page):
    """The fields that take the smaller counter-offer."""
    (form,) = page.xpath("//form[h3='A smaller quantity']")
    return {"take": form.xpath(".//button/@value")[0], "seen": form.fields["seen"]}


def test_a_refused_tenant_takes_a_counter_offer_changes_it_and_cancels(site, browse, reserve, free):
    apply_settings(site, RATES)
    reserve("bob", 6)
    page = browse("alice", timezone_id="Europe/Berlin")
    page.clock.install()
    page.goto(f"{BOOK}?pool=compute&quantity=5&start=2027-01-04+10:00&length=8h&name=<b>Render</b>")
    page.get_by_role("button", name="Show counter-offers").click()
    page.get_by_role("heading", name="Counter-offers, held for you").wait_for()
    expect(page.get_by_role("alert")).to_contain_text("1 node from Mon 4 Jan 2027, 10:00")
    expect(page.get_by_role("form", name="A later start")).to_contain_text("10.00 EUR")
    offer = page.get_by_role("form", name="A smaller quantity")
    expect(offer).to_contain_text("4 nodes instead of 5 nodes")
    page.wait_for_load_state()
    page.clock.fast_forward("01:01")
    expect(offer.get_by_role("timer")).to_have_text(re.compile(r"^[0-3]:\d\d$"))
    offer.get_by_role("button").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("<b>Render</b> Confirmed")
    assert free() == 0

    page.get_by_role("link", name="Change").click()
    page.get_by_label("Quantity").fill("3")
    page.get_by_role("button", name="Review the change").click()
    expect(page.locator("main")).to_contain_text("3 nodes instead of 4 nodes")
    assert free() == 0
    page.get_by_role("button", name="Confirm the change").click()
    page.wait_for_url(re.compile("done=changed"))
    assert free() == 1

    page.get_by_role("link", name="Cancel").click()
    assert free() == 1
    page.get_by_role("button", name="Cancel the agreement").click()
    expect(page.get_by_role("heading", level=1)).to_contain_text("Cancelled")
    assert free() == 4


@pytest.mark.parametrize("action", ["change", "cancel"])
def test_a_tenant_cannot_touch_anothers_agreement(visitor, reserve, free, action):
    key, alice = reserve("bob", 6).key, visitor("alice")
    alice.get(f"/console/agreements/{key}/{action}", 404)
    alice.post(f"/console/agreements/{key}/{action}", 404, quantity="1", version="1")
    assert free() == 4


def test_a_mistake_keeps_what_was_typed_and_marks_its_field(visitor, stored):
    alice = visitor("alice")
    for field, typed in [
        ("quantity", '"><b>4'),
        ("quantity", "4 GiB"),
        ("quantity", "2:0.5, 8:0.4"),
        ("quantity", "0"),
        ("start", "Monday"),
        ("end", ""),
        ("end", "2027-01-04 08:00"),
        ("length", "1M"),
        ("length", "0"),
        ("during", "weekends 9-17"),
        ("during", "weekdays 9-5"),
        ("name", "x" * 1000),
        ("budget", "1,000"),
    ]:
        page = alice.post(BOOK, 422, **DAY | {"quantity": "4", field: typed})
        assert [(e.name, e.value) for e in page.xpath("//*[@aria-invalid]")] == [(field, typed)]
    assert stored() == []


def test_a_mistake_is_explained_on_the_viewers_clock(site, visitor):
    apply_settings(site, RATES)
    alice = visitor("alice")
    alice.session.cookies.set("zone", "Europe/Berlin")
    for field, typed, message in [
        ("end", {"end": "2027-01-04 08:00"}, "after the start, 2027-01-04 09:00."),
        ("end", {"end": "2026-12-31"}, "has passed; it is 2027-01-01 01:00 here"),
        ("end", {"length": "2h"}, "not both"),
        ("start", {"start": "Monday"}, "Write it like 2040-01-02 10:00."),
        ("start", {"start": "2026-01-04", "end": "", "length": "2h"}, "start has passed"),
        ("start", {"start": "2026-01-04 09:00"}, "The start has passed"),
        ("budget", {"budget": "50 USD"}, "This site knows EUR"),
    ]:
        page = alice.post(BOOK, 422, **DAY | {"quantity": "4", **typed})
        assert (list(marked(page)), message in mistakes(page)[0]) == ([field], True), typed


def test_a_counter_offer_that_is_clicked_twice_books_once(visitor, reserve, stored):
    reserve("bob", 6)
    alice = visitor("alice")
    offers = alice.post(BOOK, quantity="5", name="Mine", **DAY)
    first, second = (alice.post(path(offers), form_id="1", **smaller(offers)) for _ in range(2))
    assert path(first) == path(second)
    assert [each.name for each in stored()] == ["Mine"]
    assert "already" in words(alice.get(path(offers)))


def test_holds_are_let_go_when_declined_replaced_or_left(visitor, reserve, free):
    reserve("bob", 6)
    alice = visitor("alice")
    offers = alice.post(BOOK, quantity="5", **DAY)
    assert (free(), "This site" in words(offers)) == (0, False)
    assert alice.post(path(offers), decline="").get_element_by_id("quantity").value == "5"
    assert free() == 4
    offers = alice.post(BOOK, quantity="5", **DAY)
    same_tab = f"{BOOK}?{re.search('offers=[0-9a-f]+', path(offers))[0]}"
    assert "Booked." in words(alice.post(same_tab, quantity="1", **DAY))
    alice.post(BOOK, quantity="5", **DAY)
    alice.post("/console/sign-out")
    assert free() == 3


def test_an_expired_counter_offer_is_explained(visitor, reserve, clock, stored):
    reserve("bob", 6)
    alice = visitor("alice")
    offers = alice.post(BOOK, quantity="5", **DAY)
    clock.advance(timedelta(minutes=6))
    page = alice.post(path(offers), 422, **smaller(offers))
    assert "their time ran out" in words(page)
    assert (page.get_element_by_id("quantity").value, stored()) == ("5", [])


def test_an_offer_over_its_budget_says_so(site, visitor, stored):
    apply_settings(site, RATES)
    page = visitor("alice").post(BOOK, quantity="4", budget="5 EUR", **DAY)
    assert "budget" in page.xpath("string(//*[@role='alert'])")
    assert stored() == []


def test_a_pool_that_needs_approval_gives_a_pending_agreement(site, visitor, clock, stored):
    pools.apply_pools(site, [replace(POOLS[0], approval=True)], clock.now)
    assert "waits for an operator" in words(visitor("alice").post(BOOK, quantity="4", **DAY))
    assert stored()[0].state == "Pending"


def test_an_occurrence_is_skipped_or_moved_on_the_viewers_clock(visitor, stored):
    alice = visitor("alice")
    alice.session.cookies.set("zone", "Asia/Tokyo")
    page = alice.post(BOOK, quantity="4", during="mon,tue 9-17", **DAY | {"end": "never"})
    assert "Mon, Tue 09:00 to 17:00" in words(page)
    key = stored()[0].key
    listed = alice.get(f"/console/agreements/{key}/occurrences")
    assert rows(listed)[0][0] == "Mon 4 Jan 2027, 09:00"
    confirm(alice, stale := alice.get(listed.xpath("//a[.='Skip']/@href")[0]))
    change(alice, key, occurrence="2027-01-05 09:00", move="2027-01-06", move_time="10:00")
    (part,) = stored()[0].parts
    assert [f"{each.start:%d %H}" for each in part.skips + part.spikes] == [
        "04 00",
        "05 00",
        "06 01",
    ]
    assert "has changed since" in words(confirm(alice, stale, 422))


def test_a_refused_change_shows_counter_offers_and_changes_nothing(visitor, reserve, stored):
    reserve("bob", 6)
    alice, key = visitor("alice"), reserve("alice", 2).key
    offers = alice.post(
        f"/console/agreements/{key}/change", version="1", quantity="5", negotiate=""
    )
    assert stored()[0].version == 1
    alice.post(path(offers), **smaller(offers))
    assert stored()[0].parts[0].intervals[0].quantity == Constant(4)


def test_a_degraded_agreement_offers_alternatives(site, visitor, reserve, clock, stored):
    alice, key = visitor("alice"), reserve("alice", 8).key
    maintenance.plan(site, "compute", NINE, FIVE, clock.now, amount=5, displace=True)
    page = alice.get(f"/console/agreements/{key}")
    assert "It keeps 5 nodes from Mon 4 Jan 2027, 09:00 to" in words(page)
    form = page.xpath("//form[.//button[@name='alternative']]")[0]
    change(alice, key, alternative=form.xpath(".//button/@value")[0], **dict(form.fields))
    assert (stored()[0].version, stored()[0].degradations) == (2, ())


def test_the_page_shows_usage_and_guarantees(site, visitor, reserve, clock):
    promise = Guarantee(name="uptime", objective=Availability(0.99))
    key = reserve("alice", 2, guarantees=[promise]).key
    clock.now = NINE + timedelta(hours=4)
    samples = [Sample("main", NINE + timedelta(hours=n), 1 + n) for n in range(4)]
    report_usage(site, Account("alice", Role.TENANT), key, samples, None, clock.now)
    page = visitor("alice").get(f"/console/agreements/{key}")
    assert page.xpath("//td[@data-label='Above the peak']/text()") == ["2 (50.0%)"]
    assert "uptime Available 99% of the time Not determined" in words(page)


def test_an_operator_pages_through_everyones_agreements(operator, reserve):
    for number in range(51):
        reserve("alice", 0.1, name=f"job {number}")
    listed = [operator.get(f"/console/agreements?{q}") for q in ("", "page=2", "find=JOB+50")]
    assert [len(page.xpath("//tbody/tr")) for page in listed] == [50, 1, 1]
    page = operator.get(listed[2].xpath("//tbody//a/@href")[0])
    assert [link.text for link in page.find_class("button")] == ["Cancel"]


def test_a_broker_names_the_site_of_each_counter_offer(site, visitor, clock, stored, tmp_path):
    (secret := tmp_path / "secret").write_text(PASSWORD)
    with Site.open(sqlite_url(tmp_path / "north")) as north:
        pools.apply_pools(north, [Pool("gpu", 4, "cards")], clock.now)
        add_account(north, "broker", PASSWORD, Role.BROKER)
        with serving(create_application(north, clock=clock)) as url:
            peers = {"north": Peer(url=url, user="broker", password_file=str(secret))}
            brokering = Brokering(peers=peers, deadline=timedelta(seconds=30))
            apply_settings(site, Settings(brokering=brokering))
            alice = visitor("alice")
            offers = alice.post(BOOK, quantity="5", **DAY | {"pool": "gpu"})
            assert "Sitenorth" in words(offers)
            assert "Booked." in words(alice.post(path(offers), **smaller(offers)))
            assert "4 cards" in words(alice.get(f"/console/agreements/{stored()[0].key}"))
            assert "4 cards of gpu" in words(alice.get("/console/calendar"))
    assert stored()[0].sites == {"main": "north"}
