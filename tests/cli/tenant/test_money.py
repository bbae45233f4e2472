import csv
import re
from datetime import timedelta
from decimal import Decimal
from pathlib import Path

import pytest

from quartermaster.client import Client, best_ranked, cheapest, largest
from quartermaster.formats.site_file.market import OffPeakSection
from quartermaster.services.billing.bank import deposit
from tests.support import PASSWORD
from tests.support.priced import market
from tests.support.settings import apply_settings

pytestmark = pytest.mark.usefixtures("alice")

TERMS = "--pool compute --quantity 4 --start 2040-01-02T09:00Z --duration 8h"
FILE = """budget = "7 EUR"
[parts.web]
pool = "compute"
quantity = 4
start = 2040-01-02T09:00:00Z
duration = "8h"
"""


@pytest.fixture
def trading(site):
    apply_settings(site, market())


def test_a_budget_comes_from_a_file_or_from_the_flag_that_replaces_it(run, trading):
    Path("web.toml").write_text(FILE)
    assert run("reserve web.toml --json", status=1)["error"] == "OverBudget"
    assert run("reserve web.toml --budget '8 EUR' --json")["price"]["amount"] == "8.00"
    Path("web.toml").write_text(FILE.replace('"7 EUR"', "7"))
    assert "web.toml: The budget needs a currency" in run("quote web.toml", status=2)
    assert "is -5" in run(f"quote {TERMS} --budget '-5 EUR'", status=2)


def test_a_quote_shows_a_cheaper_time_after_what_was_asked(run, site, server):
    nights = OffPeakSection(price="0.05", during="daily 0-8").off_peak("compute")
    apply_settings(site, market(off_peak={"compute": nights}))
    table = run(f"quote {TERMS}")
    assert re.search(r"\n1 .*8.00 EUR +As asked.*\n2 .*1.60 EUR +\w", table)
    assert "Not as asked" not in table
    within = run(f"quote {TERMS} --budget '2 EUR' --json")
    assert within[0]["refusal"]["code"] == "OverBudget"
    assert all(Decimal(answer["price"]["amount"]) <= 2 for answer in within)
    with Client(server, "alice", PASSWORD) as client:
        reply = client.quote("compute", 4, start="2040-01-02T09:00Z", duration="PT8H")
    assert best_ranked(reply) == largest(reply) == cheapest(reply) == reply.proposals[0]


def test_a_bid_shows_its_share_and_pools_the_prices(run, trading):
    span = "--start now --duration 2h"
    assert re.search(r"Share +100.0% of the auction: 4 nodes", run(f"bid compute 1 {span} --id a"))
    assert run(f"bid compute '3 EUR' {span} --json")["share"]["amount"] == 3
    assert re.search(r"Bid +1(.00)? EUR an hour\nShare +25.0%", run("show a"))
    shown = run("show a --json")
    assert (shown["share"]["share"], set(shown["bid"])) == (0.25, {"amount", "currency", "per"})
    assert "4 nodes, 2 bids; a unit-hour costs 1.00 EUR, or " in run("pools")
    auctions = {pool["name"]: pool["auction"] for pool in run("pools --json")}
    assert (auctions["compute"]["price"], auctions["storage"]) == ("1.00", None)
    assert run(f"bid compute 50 {span} --json", status=1)["error"] == "InsufficientFunds"
    assert "duration" in run("bid compute 1", status=2)


def test_the_operator_sees_auctions_and_bids_too(run, trading):
    run("bid compute 1 --start 2040-01-02T09:00Z --duration 2h --id a")
    assert "4 nodes, 0 bids" in run("pools --data site")
    mine, operators = run("show a --json"), run("show a --data site --json")
    assert [mine.get(key) for key in ("bid", "price", "share")] == [
        operators.get(key) for key in ("bid", "price", "share")
    ]


def test_a_balance_and_its_statement_agree(run, site, clock):
    assert "no bank" in run("balance")
    assert "Auction" not in run("pools")
    apply_settings(site, market())
    deposit(site, "alice", Decimal(5), "=1+1, für März", clock.now)
    month = f"{clock.now:%Y-%m}"
    run(f"reserve {TERMS}")
    assert re.search(r"Available +97.00 EUR", run("balance"))
    assert run("balance --json")["available"] == "97.00"
    lines = list(csv.DictReader(run(f"balance --statement --month {month}").splitlines()))
    assert (lines[1]["subject"], lines[-1]["balance"]) == ("'=1+1, für März", "97.00")
    assert len(run("balance --statement --json")) == len(lines)
    later = f"--from {clock.now + timedelta(days=2):%F} --to 2100-01-01"
    assert run(f"balance --statement {later} --json") == []
    assert "Add --statement" in run(f"balance --month {month}", status=2)
