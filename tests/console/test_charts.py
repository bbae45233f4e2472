import json
import re
from datetime import UTC, date, datetime, timedelta
from itertools import pairwise
from zoneinfo import ZoneInfo

import pytest
from playwright.sync_api import expect

from quartermaster.console.chart_spans import ChartSpan
from tests.support.console import rows, words

PAGE = "/console/pools/compute"
MONDAY = f"{PAGE}?span=day&date=2027-02-08"
BERLIN = ZoneInfo("Europe/Berlin")


def point_at(page, hour):
    """Where this hour of a day's chart is."""
    page.locator(".plot").scroll_into_view_if_needed()
    box = page.locator(".plot").bounding_box()
    return box["x"] + box["width"] * hour / 24, box["y"] + box["height"] / 2


def test_a_mouse_reads_values_zooms_to_finer_steps_and_goes_back(busy, browse):
    page = browse("alice", timezone_id="UTC")
    page.goto(MONDAY)
    readout, heading = page.locator(".readout"), page.locator("#timeline h2")
    page.mouse.move(*point_at(page, 2.1))
    expect(readout).to_contain_text("Mon 8 Feb, 02:00 to 02:15 (nodes)")
    expect(readout.locator(".peaks")).to_have_text("Sum of peaks 27")
    expect(readout.locator(".capacity")).to_have_text("Capacity 32")
    assert 12.5 <= float(readout.locator(".measured b").inner_text()) <= 26.5
    page.mouse.down()
    page.mouse.move(*point_at(page, 4.1), steps=3)
    page.mouse.up()
    expect(heading).to_contain_text("Mon 8 Feb 2027, 02:0")
    page.keyboard.press("Home")
    expect(readout).to_contain_text(re.compile(r"02:0(5 to 02:06|6 to 02:07)"))
    page.get_by_role("link", name="Reset").click()
    expect(heading).to_have_text("Day of Mon 8 Feb 2027")
    page.go_back()
    expect(heading).to_contain_text("Mon 8 Feb 2027, 02:0")
    assert not re.search("bob|climate|Search index|tenants", page.content())


def test_the_keyboard_does_the_same_and_shows_the_operator_who_uses_an_hour(busy, browse):
    page = browse("olga", timezone_id="UTC")
    page.goto(MONDAY)
    page.locator(".plot").focus()
    for key in ("Home", "PageDown", "ArrowRight"):
        page.keyboard.press(key)
    expect(page.get_by_role("status")).to_contain_text("03:15 to 03:30")
    page.keyboard.press("Enter")
    expect(page.locator("#picked h2")).to_have_text("Tenants from Mon 8 Feb 2027, 03:00 to 04:00")
    expect(page.locator("#picked tbody tr", has_text="climate")).to_contain_text("9.5 nodes")
    page.keyboard.press("+")
    expect(page.locator("#timeline h2")).to_contain_text("01:35 to Mon 8 Feb 2027, 13:40")
    page.keyboard.press("0")
    expect(page.locator("#timeline h2")).to_have_text("Day of Mon 8 Feb 2027")


def test_a_finger_reads_values_and_the_buttons_zoom_without_scripts(busy, browse):
    page = browse(
        "alice", has_touch=True, viewport={"width": 375, "height": 700}, timezone_id="UTC"
    )
    page.goto(MONDAY)
    page.touchscreen.tap(*point_at(page, 12.1))
    expect(page.locator(".readout")).to_contain_text("12:00 to 12:15")
    expect(page.locator(".readout")).to_be_in_viewport(ratio=1)
    page = browse("alice", java_script_enabled=False)
    page.goto(MONDAY)
    page.get_by_role("link", name="Zoom in").click()
    expect(page.locator("#timeline h2")).to_contain_text("06:00 to Mon 8 Feb 2027, 18:00")


def test_who_uses_an_hour_is_for_operators_and_reaches_into_the_future(busy, visitor):
    olga, address = visitor("olga"), f"{PAGE}/tenants?at=2027-02-12T09:30"
    assert rows(olga.get(address)) == [
        ["alice", "Office-hour builds, Film render, Web shop", "15 nodes", "24 nodes", "Not yet"],
        ["bob", "Search index", "3 nodes", "9 nodes", "Not yet"],
    ]
    assert "Write a time like" in words(olga.get(f"{PAGE}/tenants?at=noon", 422))
    assert "bob" not in words(visitor("alice").get(address, 403))


def test_any_span_is_cut_to_a_month_and_a_bad_one_is_refused(visitor):
    alice = visitor("alice")
    page = alice.get(f"{PAGE}?from=2027-01-01&to=9000-01-01")
    assert "Fri 1 Jan 2027, 00:00 to Mon 1 Feb 2027, 01:00" in words(page)
    assert "must come after" in words(alice.get(f"{PAGE}?from=2027-01-02&to=2027-01-01", 400))
    for query in ("from=2027-01-01", "from=0001-01-01&to=2027-01-01", "from=x&to=y"):
        assert "Write a time like" in words(alice.get(f"{PAGE}?{query}", 400))


@pytest.mark.parametrize("zone", ["Europe/Berlin", "Asia/Kathmandu", "Australia/Lord_Howe"])
@pytest.mark.parametrize("day", ["2027-03-28", "2027-10-02", "2027-10-31"])
def test_every_span_covers_what_was_asked_in_at_most_200_steps(zone, day):
    start = datetime.fromisoformat(f"{day}T00:47:13Z")
    for power in range(60):
        end = start + timedelta(seconds=1.28**power)
        span = ChartSpan.between(start, end, ZoneInfo(zone))
        edges = span.edges()
        assert edges[0] <= start < end <= edges[-1]
        assert 20 < len(edges) <= 201
        assert max(b - a for a, b in pairwise(edges)) <= span.scale.step + timedelta(hours=1)


def test_later_keeps_whole_days_when_the_clock_changes():
    later = ChartSpan.of_days(date(2027, 3, 27), 1, BERLIN).shifted(1)
    assert (later.start, later.length) == (
        datetime(2027, 3, 27, 23, tzinfo=UTC),
        timedelta(hours=23),
    )


def test_an_agreements_page_draws_its_use_against_its_booking(busy, visitor):
    def readings(page):
        (chart,) = page.find_class("chart")
        found = json.loads(chart.get("data-readings"))
        return {
            each["label"]: dict(zip(found["times"], each["texts"], strict=True))
            for each in found["series"]
        }

    olga, address = visitor("olga"), f"/console/agreements/{busy['forecast']}"
    nightly = readings(olga.get(address))
    assert nightly["Most used"]["Mon 8 Feb, 02:00 to 03:00"] == "9.5"
    assert nightly["Most used"]["Thu 11 Feb, 02:00 to 03:00"] is None
    assert nightly["Booked"]["Thu 11 Feb, 02:00 to 03:00"] == "10"
    assert nightly["Booked"]["Thu 11 Feb, 05:00 to 06:00"] is None
    shop = readings(visitor("alice").get(f"/console/agreements/{busy['shop']}"))
    assert [set(shop[f"Booked {level}"].values()) for level in ("floor", "peak")] == [{"2"}, {"8"}]
    assert "Reset" in words(olga.get(f"{address}?from=2020-01-01&to=2020-01-02"))
    assert "Use against" in words(olga.get(f"/console/agreements/{busy['trial']}"))
    assert "Use against" not in words(olga.get(f"/console/agreements/{busy['workshop']}"))
