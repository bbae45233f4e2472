import csv
from pathlib import Path

import pytest

from tests.support import PASSWORD

SITE = """
[market]
currency = "eur"
[bank]
cancellation_fee = 0.5
notice = "1d"
[bank.tenants.alice]
amount = 10
every = "7 days"
[pools.compute]
capacity = 10
units = "nodes"
price = 0.1
off_peak = { price = "0.05", during = "daily 22:00-06:00", time_zone = "Europe/Berlin" }
"""


@pytest.fixture
def bank(run, monkeypatch):
    monkeypatch.setenv("QUARTERMASTER_DATA", "data")
    Path("site.toml").write_text(SITE)
    assert "cancellation_fee none -> 0.5" in run("apply site.toml")
    run("user add alice --password-stdin", stdin=PASSWORD)


def test_deposits_show_on_a_statement_in_which_notes_stay_text(run, bank):
    assert run("bank deposit alice 2.5 --note '=1+1'") == "alice now has 12.50 EUR.\n"
    assert "has 12.50" in run("bank withdraw alice 13", status=1)
    run("bank withdraw alice 0.5")
    rows = list(csv.DictReader(run("bank statement alice").splitlines()))
    assert [(r["kind"], r["subject"], r["amount"], r["balance"]) for r in rows] == [
        ("funding", "", "10.00", "10.00"),
        ("deposit", "'=1+1", "2.50", "12.50"),
        ("withdrawal", "", "-0.50", "12.00"),
    ]
    assert run("bank statement alice --month 2001-01 --json") == []
    assert len(run("bank statement alice --from 2001-01-01 --json")) == 3
    assert "put in 12.00" in run("bank balances")
    for amount in ("0", "nan", "1,5", "inf"):
        assert "12.50" in run(f"bank deposit alice {amount}", status=2)


def test_listing_balances_funds_no_account(run, bank):
    listed = run("bank balances --json")
    assert ([each["available"] for each in listed["balances"]], listed["books"]) == (["0.00"], {})
    assert run("bank statement alice --json") == []


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('currency = "eur"', "", "need a currency"),
        ('"0.05"', "0.2", "below its price"),
        ("price = 0.1", "price = nan", "price"),
        ('every = "7 days"', "", "bank.tenants.alice"),
        ("= 0.5", "= 50", "cancellation_fee"),
        ('"eur"', '"USD"', "books are kept in EUR"),
    ],
)
def test_a_mistake_about_money_names_its_key(run, bank, old, new, message):
    run("bank deposit alice 1")
    Path("site.toml").write_text(SITE.replace(old, new))
    assert message in run("apply site.toml", status=2)
