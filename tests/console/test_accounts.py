import csv
from dataclasses import replace
from decimal import Decimal

import pytest
from playwright.sync_api import expect

from quartermaster.console.words import money
from quartermaster.model.agreements.agreement import Offer
from quartermaster.model.notices import NoticeKind
from quartermaster.model.settings import Settings
from quartermaster.model.sharing import PolicyRefused, Quota, Sharing
from quartermaster.services.agreements.booking import create_agreement
from quartermaster.services.billing.bank import deposit
from quartermaster.services.notifications.contacts import offer_address, read_contact
from tests.support.console import marked, rows, words
from tests.support.parts import ALICE, DAY, HOUR, MONDAY, once
from tests.support.priced import PRICED, market
from tests.support.settings import apply_settings


def test_a_site_without_rules_or_a_bank_says_so(visitor):
    alice = visitor("alice")
    text = words(alice.get("/console/account"))
    assert "No quota or share binds this account" in text
    assert "This site has no bank" in text
    assert "no bank" in words(alice.get("/console/account/statement.csv", 400))


def test_a_tenant_sees_what_is_left_of_its_own_rules_and_money(site, clock, visitor):
    apply_settings(site, replace(market(), sharing=PRICED.sharing))
    clock.now = MONDAY
    create_agreement(site, ALICE, Offer((once(4),), name="render"), clock.now)
    clock.advance(11 * HOUR)
    text = words(visitor("alice").get("/console/account"))
    assert "2 left of 6 nodes at once 4 booked now; 4 in use now" in text
    assert "68 left of 100 unit-hours in any 7 days" in text
    assert "8 used in the last 7 days" in text
    assert "92.00 EUR" in text
    assert f"Payment render {money(-8, 'EUR')}" in text
    others = words(visitor("bob").get("/console/account"))
    assert not {"render", "92.00", "left"} & {*others.split()}


def test_a_note_stays_text_on_the_page_and_in_the_csv(site, clock, visitor, server):
    apply_settings(site, market())
    deposit(site, "alice", Decimal(5), note := "=SUM(<b>é</b>)", clock.now)
    deposit(site, "bob", Decimal(7), "other", clock.now)
    alice = visitor("alice")
    assert note in words(alice.get("/console/account"))
    lines = alice.session.get(f"{server}/console/account/statement.csv").text.splitlines()
    deposits = [row for row in csv.DictReader(lines) if row["kind"] == "deposit"]
    assert [(row["subject"], row["amount"]) for row in deposits] == [(f"'{note}", "5.00")]


def test_a_quota_shows_what_can_still_be_booked(site, clock, browse):
    quota = Quota(tenant="alice", pool="compute", unit_hours=500, window=30 * DAY)
    apply_settings(site, Settings(sharing=Sharing(quotas=(quota,))))
    clock.now = MONDAY
    create_agreement(site, ALICE, Offer((once(5, 72, 152),)), clock.now)
    page = browse("alice", timezone_id="Europe/Berlin")
    page.get_by_role("link", name="Account").click()
    expect(page.locator(".limit")).to_contain_text("100 left of 500 unit-hours in any 30 days")
    expect(page.locator(".limit")).to_contain_text(
        "400 booked in the 30 days up to Sun 7 Feb 2027, 09:00"
    )
    with pytest.raises(PolicyRefused):
        create_agreement(site, ALICE, Offer((once(1, 1, 102),)), clock.now)
    create_agreement(site, ALICE, Offer((once(1, 1, 101),)), clock.now)
    page.reload()
    expect(page.locator(".limit strong")).to_have_text("0 left")


def test_the_statement_goes_by_month_and_page(site, clock, visitor):
    apply_settings(site, market())
    deposit(site, "alice", Decimal(5), "january", MONDAY - DAY)
    clock.now = MONDAY + HOUR
    for nth in range(51):
        deposit(site, "alice", Decimal(1), f"note-{nth}", clock.now)
    alice, path = visitor("alice"), "/console/account/statement"
    page = alice.get(path)
    assert (len(rows(page)), rows(page)[0][2]) == (50, "note-50")
    assert "51.00 EUR came in" in words(page)
    assert [row[2] for row in rows(alice.get(page.xpath("//a[@rel='next']/@href")[0]))] == [
        "note-0"
    ]
    assert rows(alice.get(f"{path}?month=2027-01"))[0][2] == "january"
    for month in ("soon", "0001-01", "9999-12"):
        assert marked(alice.get(f"{path}?month={month}", 422)) == {"month": month}


def test_notices_are_chosen_in_a_form(site, visitor):
    with site.writing() as records:
        offer_address(records, "alice", "alice@example.org")
        records.commit()
    alice, path = visitor("alice"), "/console/notices"
    typed = {"email": "alice@example.org", "timezone": "Asia/Tokyo", "kind": ["turn", "decided"]}
    page = alice.post(path, **typed)
    assert page.xpath("//input[@checked]/@value") == ["decided", "turn"]
    contact = read_contact(site, "alice").contact
    assert (contact.timezone, contact.address_is_chosen) == ("Asia/Tokyo", False)
    assert set(NoticeKind) - contact.off == {"turn", "decided", "approvals", "at-risk"}
    wrong = {"email": "a@b, c@d", "timezone": "Mars"}
    assert marked(alice.post(path, 422, **wrong)) == wrong
    assert read_contact(site, "alice").contact == contact
    alice.post(path, **typed | {"email": ""})
    assert read_contact(site, "alice").contact.address is None
