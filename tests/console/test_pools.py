import re
from dataclasses import replace

import numpy as np
import pytest
from lxml import html
from playwright.sync_api import expect

from quartermaster.forecast.history import History
from quartermaster.model.accounts import Role
from quartermaster.model.agreements.agreement import Offer
from quartermaster.model.agreements.degradations import Maintenance
from quartermaster.model.agreements.quantities import Pmf
from quartermaster.model.delivery.meters import PrometheusMeter
from quartermaster.model.pools import Pool
from quartermaster.model.settings import Settings
from quartermaster.model.time.instants import MICROSECOND, to_instant
from quartermaster.planner.probability.bounds import peaks_of
from quartermaster.planner.timeline.outlook import Outlook
from quartermaster.services.accounts.management import set_role
from quartermaster.services.agreements.booking import create_agreement
from quartermaster.services.agreements.lifetime import terminate
from quartermaster.services.capacity import maintenance
from quartermaster.services.capacity.calibration import calibrate_pool
from quartermaster.services.capacity.health_windows import set_health_windows
from quartermaster.services.capacity.pools import apply_pools
from quartermaster.services.usage.operator_reports import report_pool_usage
from tests.support import POOLS
from tests.support.auctions import split
from tests.support.console import words
from tests.support.enforcing import enforced
from tests.support.parts import BOB, HOUR, MONDAY, once
from tests.support.priced import PRICED
from tests.support.settings import apply_settings

PAGE = "/console/pools/compute"
BURSTY = Pmf(((1, 0.95), (4, 0.05)))


def table(page, id="plan"):
    rows = page.xpath("//table[@id=$id]/tbody/tr", id=id)
    return {words(row[0]): [*map(words, row[1:])] for row in rows}


@pytest.fixture
def overbooked(site, clock):
    """Three bursty parts from 9 to 17 on Monday, and 4 nodes out of use from 18 to 21."""
    for _ in range(3):
        create_agreement(site, BOB, Offer((once(BURSTY),)), clock.now)
    evening = MONDAY + 18 * HOUR, MONDAY + 21 * HOUR
    maintenance.plan(site, "compute", *evening, clock.now, amount=4, reason="Secret upgrade")


def test_the_overview_gives_capacity_assurance_price_and_what_is_free_now(
    overbooked, site, clock, visitor
):
    apply_settings(site, PRICED)
    clock.now = MONDAY + 10 * HOUR
    compute, storage = map(words, visitor("alice").get("/").xpath("//section"))
    assert "4 nodes free now Capacity 10 nodes Assurance99% Price 0.25 EUR a unit-hour" in compute
    assert "2048 GiB free now Capacity 2048 GiB Assurance99.9% Price No charge" in storage


def test_a_pools_page_says_the_gain_and_names_nobody(overbooked, visitor):
    page = visitor("alice").get(f"{PAGE}?date=2027-02-01")
    gain = words(page.get_element_by_id("gain"))
    assert "take 12 nodes. Planning by probability takes 6, which saves 50%" in gain
    assert gain.endswith("at most 1%.")
    rows = table(page)
    assert len(rows) == 28
    assert rows["Mon 1 Feb 2027, 06:00"] == ["3.45", "6", "12", "0", "4"]
    assert rows["Mon 1 Feb 2027, 18:00"] == ["0", "0", "0", "4", "6"]
    assert not re.search("bob|Secret", words(page))


def test_the_four_curves_are_drawn_to_scale(overbooked, visitor):
    page = visitor("alice").get(f"{PAGE}?date=2027-02-01&span=day")
    paths = {path.get("class").split()[1]: path.get("d") for path in page.xpath("//path")}
    # The top is 1.08 times 12 nodes, so one node is 77.16 high. An hour is 41.67 wide.
    assert paths["expected"] == "M0 1000H375V733.8H708.3V1000H1000V1000H0Z"
    assert paths["needed"] == "M0 1000H375V537H708.3V1000H1000V1000H0Z"
    assert paths["peaks"] == "M0 1000H375V74.1H708.3V1000H1000V1000H0Z"
    assert paths["capacity"] == "M0 228.4H750V537H875V228.4H1000"


def test_the_day_is_the_viewers_even_when_the_clock_changes(overbooked, visitor):
    alice = visitor("alice")
    alice.session.cookies["zone"] = "Europe/Berlin"
    rows = table(alice.get(f"{PAGE}?date=2027-02-01&span=day"))
    busy = [start[-5:] for start, row in rows.items() if row[2] == "12"]
    assert (busy[0], busy[-1]) == ("10:00", "17:00")
    assert len(table(alice.get(f"{PAGE}?date=2027-03-28&span=day"))) == 23


def test_the_numbers_start_now_while_the_period_lasts(overbooked, clock, visitor):
    clock.now = MONDAY + 16.5 * HOUR
    rows = table(visitor("alice").get(f"{PAGE}?span=month&date=2027-01-31"))
    assert (len(rows), next(iter(rows))) == (30, "Mon 1 Feb 2027, 16:30")


def test_the_past_shows_what_was_booked_then(overbooked, site, clock, visitor):
    key = create_agreement(site, BOB, Offer((once(2),)), clock.now).key
    terminate(site, BOB, key, None, MONDAY + 12.1 * HOUR)
    clock.now = MONDAY + 48 * HOUR
    page = visitor("alice").get(f"{PAGE}?span=day&date=2027-02-01")
    rows = {start[-5:]: row for start, row in table(page).items()}
    assert rows["08:00"] == rows["17:00"] == ["0", "0", "0"]
    assert rows["11:00"] == ["5.45", "8", "14"]
    assert rows["12:00"] == rows["16:00"] == ["3.45", "6", "12"]
    assert [gap.get("width") for gap in page.find_class("gap") if gap.tag == "rect"] == ["100.00%"]


def test_a_past_with_too_many_agreements_has_no_plan(overbooked, clock, visitor, monkeypatch):
    monkeypatch.setattr("quartermaster.services.capacity.past_plan.MOST_AGREEMENTS", 2)
    clock.now = MONDAY + 48 * HOUR
    page = visitor("alice").get(f"{PAGE}?span=day&date=2027-02-01")
    assert "Too much was booked to draw the plan of the past." in words(page)
    assert table(page) == {}


def test_measured_demand_is_drawn_with_its_gaps_and_names_nobody(site, clock, visitor, tmp_path):
    with enforced(site, tmp_path) as yard:
        yard.book(once(Pmf(((2, 0.5), (6, 0.5)))), by=BOB)
        for step in range(9 * 12, 13 * 12 + 1):
            yard.machines.demand = {"compute": {"bob": 6 if 10 * 12 <= step < 11 * 12 else 2}}
            # No server runs from 11:30 to 12:30.
            if not 11.5 * 12 < step < 12.5 * 12:
                for _ in range(2):
                    yard.run(step / 12)
    clock.now = yard.now
    page = visitor("alice").get(f"{PAGE}?span=day&date=2027-02-01")
    # One node is 92.59 high, and an hour 41.67 wide.
    (path,) = page.xpath("//path[@class='line measured']/@d")
    assert path == "M375 814.8H416.7V444.4H458.3V814.8H479.2M520.8 814.8H541.7"
    gaps = [(gap.get("x"), gap.get("width")) for gap in page.xpath("//rect[@class='hatching gap']")]
    assert gaps == [("0.00%", "37.50%"), ("47.92%", "4.17%")]
    rows = table(page, "measured")
    assert rows["Mon 1 Feb 2027, 08:00"] == ["Not measured", "Not known"]
    assert rows["Mon 1 Feb 2027, 10:00"] == ["6", "No"]
    assert "bob" not in html.tostring(page, encoding="unicode")


@pytest.mark.parametrize("typed", ["31/02/2027", "9999-12-31", "0001-01-01", "<b>"])
def test_a_bad_date_is_kept_and_marked(visitor, typed):
    (field,) = visitor("alice").get(f"{PAGE}?date={typed}", 422).xpath("//input[@aria-invalid]")
    assert field.value == typed


def test_an_unknown_pool_or_span_is_not_found(visitor):
    alice = visitor("alice")
    assert '"compute"' in words(alice.get("/console/pools/comptue", 404))
    assert "a day, a week or a month" in words(alice.get(f"{PAGE}?span=year", 404))


def test_a_pool_without_capacity_and_with_markup_is_shown_as_text(site, clock, visitor):
    odd = replace(POOLS[0], capacity=0, units="<i>u</i>", description="<b>x</b>")
    apply_pools(site, [odd], clock.now)
    alice = visitor("alice")
    for page in (alice.get("/"), alice.get(f"{PAGE}?date=9998-12-31&span=month")):
        assert "0 <i>u</i>" in words(page)
        assert "<b>x</b>" in words(page)


def test_an_auction_counts_as_certain_demand_and_the_page_says_so(site, clock, visitor):
    split(site, clock.now, size=6)
    page = visitor("alice").get(PAGE)
    assert table(page)["Fri 1 Jan 2027, 00:00"] == ["6", "6", "6", "0", "4"]
    assert "The auctioned share, 6 nodes," in words(page)


def test_a_site_without_pools_tells_each_what_comes_next(site, clock, visitor, operator):
    apply_pools(site, [], clock.now)
    assert "quartermaster apply site.toml" in words(operator.get("/"))
    assert "Once its operator adds one" in words(visitor("alice").get("/"))


def test_many_pools_are_paged(site, clock, visitor):
    apply_pools(site, [Pool(f"p{nth:02}", 1, "nodes") for nth in range(51)], clock.now)
    alice = visitor("alice")
    (more,) = alice.get("/").xpath("//a[@rel='next']/@href")
    assert alice.get(more).xpath("//h2/a/text()") == ["p50"]


def test_only_operators_are_told_of_a_meter_that_nobody_polls(site, visitor, operator):
    meter = PrometheusMeter(url="http://127.0.0.1", query="demand")
    apply_settings(site, Settings(meters={"compute": meter}))
    assert "No server is polling this meter" in words(operator.get(PAGE))
    assert "meter" not in words(visitor("alice").get(PAGE))


def test_the_page_says_what_the_plan_rests_on_and_tells_the_operator_what_is_missing(
    site, clock, visitor
):
    apply_pools(site, [Pool("compute", 10, "nodes")], clock.now)
    for _ in range(2):
        rare = once(Pmf(((1, 0.999), (6, 0.001))), 0, 100)
        create_agreement(site, BOB, Offer((rare,)), clock.now)
    clock.now = MONDAY
    assert "until 7 days" in words(visitor("alice").get(PAGE).get_element_by_id("basis"))
    instants = to_instant(MONDAY) + np.arange(-14 * 24, 0) * (HOUR // MICROSECOND)
    history = History(instants, ("bob",), np.full((len(instants), 1), 12.0))
    report_pool_usage(site, "compute", history, None, clock.now)
    calibrate_pool(site, "compute", clock.now)
    page = visitor("alice").get(PAGE)
    assert "14 days of measured demand of 2 parts" in words(page.get_element_by_id("basis"))
    assert not page.xpath("//*[@id='oversold']")
    set_role(site, "bob", Role.OPERATOR)
    warning = words(visitor("bob").get(PAGE).get_element_by_id("oversold"))
    assert warning.startswith("Oversold from now: up to 2 nodes are missing.")


@pytest.fixture
def thirty_of_32(site, clock):
    apply_pools(site, [Pool("compute", 32, "nodes", correlation=0)], clock.now)
    for quantity in (20, Pmf(((10, 0.995), (20, 0.005)))):
        create_agreement(site, BOB, Offer((once(quantity),)), clock.now)


def take(site, clock, amount, opens, closes):
    span = MONDAY + opens * HOUR, MONDAY + closes * HOUR
    maintenance.plan(
        site, "compute", *span, clock.now, amount=amount, reason="Secret", displace=True
    )


def test_a_pool_that_maintenance_leaves_short_says_so(thirty_of_32, site, clock, browse):
    take(site, clock, 16, 10, 12)
    clock.now = MONDAY + 11 * HOUR
    page = browse("alice", timezone_id="UTC")
    now = "Short by 14 nodes now. Because of maintenance, the capacity is down to 16 nodes."
    expect(page.locator("main")).to_contain_text(now)
    page.get_by_role("link", name="compute", exact=True).click()
    expect(page.locator("#state")).to_have_text(now)
    expect(page.locator("#short")).to_contain_text("The pool is 14 nodes short")
    expect(page.locator("#short")).to_contain_text("16 nodes from Mon 1 Feb 2027, 10:00 to Mon")
    assert not re.search("saves|Secret|bob", page.content())
    clock.now = MONDAY + 20 * HOUR
    page.goto(f"{PAGE}?from=2027-02-01T08:00&to=2027-02-01T18:00")
    expect(page.locator("#short")).to_contain_text("The pool was 14 nodes short")
    expect(page.locator("#state")).to_have_count(0)


def test_a_pool_that_lost_nodes_says_so(thirty_of_32, site, clock, visitor):
    clock.now = MONDAY + 11 * HOUR
    lost = Maintenance(key="", pool="compute", start=clock.now, end=None, amount=3)
    set_health_windows(site, "compute", lambda _: [lost], clock.now)
    page = visitor("alice").get(PAGE)
    assert "Short by 1 node now. Because of lost nodes" in words(page)
    assert "3 nodes from Mon 1 Feb 2027, 11:00 until further notice" in words(page)


@pytest.mark.parametrize("hour", [0, 30 * 24])
def test_maintenance_beside_the_bookings_in_one_step_is_not_a_shortage(
    thirty_of_32, site, clock, visitor, hour
):
    take(site, clock, 16, 17, 19)
    clock.now = MONDAY + hour * HOUR
    page = visitor("alice").get(f"{PAGE}?span=month&date=2027-01-30")
    assert "32 nodes, down to 16" in words(page)
    assert "saves 25%" in words(page.get_element_by_id("gain"))


def test_a_pool_too_crowded_for_exact_totals_says_at_most_how_short_it_is(
    thirty_of_32, site, clock, visitor, monkeypatch
):
    monkeypatch.setattr(
        Outlook, "_needs", lambda _, __, stretches, ___: loose_bounds(stretches.rows)
    )
    alice, address = visitor("alice"), f"{PAGE}?date=2027-02-01"
    assert not alice.get(address).xpath("//*[@id='short']")
    take(site, clock, 16, 10, 12)
    assert "is up to 24 nodes short" in words(alice.get(address).get_element_by_id("short"))


def loose_bounds(rows):
    return peaks_of(rows), np.ones(len(rows), np.int64)
