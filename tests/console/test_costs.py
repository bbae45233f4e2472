import re
from datetime import timedelta
from decimal import Decimal

from playwright.sync_api import expect

from quartermaster.model.agreements.quantities import Pmf
from quartermaster.model.billing.money import describe_balance
from quartermaster.services.agreements.queries import read_any_agreement
from quartermaster.services.billing import bank
from quartermaster.services.capacity import maintenance

PAGE = "/console/agreements/"


def amounts(page):
    page.locator(".costs").wait_for()
    found = page.locator("[data-amount]").all()
    return {each.get_attribute("data-amount"): each.inner_text() for each in found}


def confirm(page, site, clock, button="Confirm the change"):
    """Confirm, check the new balance that was shown, and return the amounts."""
    shown, before = amounts(page), bank.balance(site, "alice", clock.now).available
    page.get_by_role("button", name=button).click()
    page.wait_for_url(re.compile(r"/agreements/\w+(\?.*)?$"))
    after = bank.balance(site, "alice", clock.now).available
    assert shown["balance"] == describe_balance(after, "EUR")
    price, fee, refund, total = (
        Decimal(shown.get(name, "0").replace("None", "0").split()[0])
        for name in ("price", "fee", "refund", "total")
    )
    assert total == abs(price + fee - refund)
    assert abs(total - abs(before - after)) < Decimal("0.02")
    return shown


def test_the_amount_shown_is_the_amount_charged(busy, site, clock, browse):
    # What maintenance has cut is cancelled without a fee.
    maintenance.cancel(site, busy["window"], clock.now)
    page = browse("alice", timezone_id="UTC")
    page.goto(f"{PAGE}{busy['workshop']}/change")
    page.get_by_label("Quantity").fill("3")
    page.get_by_role("button", name="Review the change").click()
    shown = confirm(page, site, clock)
    assert [shown[each] for each in ("price", "refund", "fee")] == ["2.88 EUR", "0.96 EUR", "None"]

    page.goto(f"{PAGE}{busy['workshop']}/change")
    page.get_by_label("It varies").check()
    for label, number in (("Usually", "2"), ("Up to", "8"), ("For % of the time", "5")):
        page.get_by_label(label, exact=True).fill(number)
    page.get_by_role("button", name="Review the change").click()
    price = confirm(page, site, clock)["price"]
    (part,) = read_any_agreement(site, busy["workshop"], clock.now).parts
    assert part.intervals[0].quantity == Pmf(((2, 0.95), (8, 0.05)))

    page.goto(f"{PAGE}{busy['workshop']}/cancel")
    assert amounts(page)["refund"] == amounts(page)["total"] == price
    assert amounts(page)["fee"] == "None"
    page.goto(f"{PAGE}{busy['shop']}/cancel")
    assert "worst" in amounts(page)
    clock.advance(timedelta(minutes=10))
    page.get_by_role("button", name="Cancel the agreement").click()
    expect(page.get_by_role("alert")).to_contain_text("The amounts have changed")
    assert read_any_agreement(site, busy["shop"], clock.now).state == "Observed"
    assert confirm(page, site, clock, "Cancel the agreement")["fee"] != "None"


def test_every_occurrence_can_be_skipped_moved_and_restored(busy, site, clock, browse):
    # While maintenance cuts the series, no change that keeps the cut hours fits.
    maintenance.cancel(site, busy["window"], clock.now)
    page, key = browse("alice", timezone_id="UTC"), busy["builds"]

    def follow(link, key=key, query=""):
        page.goto(f"{PAGE}{key}/occurrences{query}")
        page.get_by_role("link", name=link).click()

    def part(key=key):
        return read_any_agreement(site, key, clock.now).parts[0]

    follow("Move Thu 11 Feb 2027, 09:00")
    page.get_by_label("New day").fill("2027-02-20")
    page.get_by_label("Starts at").fill("")
    page.get_by_role("button", name="Review the move").click()
    assert confirm(page, site, clock)["fee"] == "1.12 EUR"
    assert [f"{s.start:%d %H}-{s.end:%H}" for s in part().spikes] == ["20 09-17"]
    follow("Restore Sat 20 Feb 2027, 09:00")
    confirm(page, site, clock)
    assert part().skips == part().spikes == ()

    page.goto(f"{PAGE}{key}/change")
    page.get_by_label("Never ends").check()
    page.get_by_role("button", name="Review the change").click()
    expect(page.locator("[data-amount=price]")).to_contain_text("per 30 days")
    confirm(page, site, clock)
    follow("Next")
    page.get_by_role("link", name="Skip Fri 7 May 2027, 09:00").click()
    confirm(page, site, clock)
    assert len(part().skips) == 1
    follow("Restore Fri 7 May 2027, 09:00", query="?page=2")
    confirm(page, site, clock)
    assert part().skips == ()

    follow("Move Fri 19 Feb 2027, 09:00", busy["workshop"])
    page.get_by_label("New day").fill("2027-02-24")
    page.get_by_label("Starts at").fill("10:00")
    page.get_by_role("button", name="Review the move").click()
    confirm(page, site, clock)
    moved = part(busy["workshop"])
    assert f"{moved.start:%d %H}-{moved.end:%d %H}" == "24 10-24 18"


def test_counter_offers_in_a_second_tab_leave_those_of_the_first(busy, site, clock, browse):
    first = browse("alice", timezone_id="UTC")
    second = first.context.new_page()
    for page, query in (
        (first, f"{PAGE}{busy['workshop']}/change?review=1&quantity=29"),
        (second, "/console/book?pool=compute&quantity=40&start=2027-06-01+09:00&length=1h"),
    ):
        page.goto(query)
        assert "in part" not in page.locator("main").inner_text()
        page.get_by_role("button", name="counter-offers").click()
        page.get_by_role("heading", name="Counter-offers, held for you").wait_for()
        expect(page.get_by_role("alert")).to_contain_text("Ask for less or for another time.")
    first.reload()
    offer = first.get_by_role("form", name="A smaller quantity")
    shown = offer.locator("[data-amount=balance]").inner_text()
    offer.get_by_role("button").click()
    first.wait_for_url(re.compile("done=changed"))
    assert shown == describe_balance(bank.balance(site, "alice", clock.now).available, "EUR")


def test_a_change_of_the_end_names_the_day_that_it_leaves_out(busy, site, clock, visitor):
    maintenance.cancel(site, busy["window"], clock.now)
    alice, review = visitor("alice"), f"{PAGE}{busy['builds']}/change?review=1&end="
    assert "nothing is booked on that day" in alice.get(f"{review}2027-03-05").text_content()
    assert "Friday 5 March" in alice.get(f"{review}2027-03-05T00:00").text_content()
    assert "nothing is booked" not in alice.get(f"{review}2027-03-06").text_content()
