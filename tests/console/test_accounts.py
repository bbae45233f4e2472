import csv
from dataclasses import replace
from decimal import Decimal

from quartermaster.model.agreements.agreement import Offer
from quartermaster.services.agreements.booking import create_agreement
from quartermaster.services.billing.bank import deposit
from tests.support.console import words
from tests.support.parts import ALICE, HOUR, MONDAY, once
from tests.support.priced import PRICED, market
from tests.support.settings import apply_settings


def test_a_site_without_rules_or_a_bank_says_so(visitor):
    alice = visitor("alice")
    text = words(alice.get("/console/account"))
    assert "No quota or share binds you" in text
    assert "This site has no bank" in text
    assert "no bank" in words(alice.get("/console/account/statement.csv", 400))


def test_a_tenant_sees_what_is_left_of_its_own_rules_and_money(site, clock, visitor):
    apply_settings(site, replace(market(), sharing=PRICED.sharing))
    clock.now = MONDAY
    create_agreement(site, ALICE, Offer((once(4),), name="render"), clock.now)
    clock.advance(11 * HOUR)
    text = words(visitor("alice").get("/console/account"))
    assert "2 left of 6 nodes now; 4 used" in text
    assert "92 left of 100 unit-hours in the last 7 days; 8 used" in text
    assert "92.00 EUR" in text
    assert "payment render -8.00" in text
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
