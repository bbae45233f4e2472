import re
from dataclasses import replace
from datetime import timedelta
from decimal import Decimal
from pathlib import Path

import pytest
from lxml import etree
from typer.testing import CliRunner

from quartermaster.cli import application
from quartermaster.cli.tenant.picking import picker
from quartermaster.client import Price, Proposal, Reply, Stance
from quartermaster.formats.offers import build_offer
from quartermaster.model.sharing import Limit, Policy, Sharing, Sla
from tests.support.priced import PRICED
from tests.support.proxies import proxying
from tests.support.settings import apply_settings

pytestmark = pytest.mark.usefixtures("alice")

TERMS = "--pool compute --quantity 4 --start 2040-01-02T09:00Z --duration 8h"
PRICE = {"amount": "8.00", "currency": "EUR", "per": None}
FILE = """currency = "USD"
selector = "least-used"
filter = "price < 10.0"
[parts.web]
pool = "compute"
quantity = 4
start = 2040-01-02T09:00:00Z
duration = "8h"
"""


def test_a_price_shows_wherever_there_is_one(run, site):
    assert not {"Price", "Site"} & {*run(f"quote {TERMS}").split()}
    apply_settings(site, PRICED)
    assert "8.00 EUR" in run(f"quote {TERMS}")
    [answer] = run(f"quote {TERMS} --json")
    assert (answer["price"], answer["sites"]) == (PRICE, {})
    assert re.search(r"Price +8.00 EUR", run(f"reserve {TERMS} --id day --pick cheapest"))
    assert run("show day --json")["price"] == PRICE
    [receipt] = run("receipt day --json")["files"]
    assert re.search(r"Price +8.00 EUR", run(f"verify {receipt} --data site"))


def test_a_change_keeps_to_its_budget(run, site):
    apply_settings(site, PRICED)
    run(f"reserve {TERMS} --id day")
    refusal = run("change day --quantity 6 --budget '11.99 EUR'", status=1)
    assert "costs 12.00 EUR, and the budget is 11.99 EUR" in refusal
    changed = run("change day --quantity 6 --budget '12 EUR' --json")
    assert (changed["version"], changed["price"]["amount"]) == (2, "12.00")


def test_flags_replace_only_their_share_of_a_files_preference(run, server):
    Path("web.toml").write_text(FILE)
    messages = []
    with proxying() as proxy:
        proxy.target = server
        proxy.watch = lambda moment, operation, path, message: messages.append(message)
        run(f"quote web.toml --currency GBP --rank wait --url {proxy.url}", status=2)
    request = next(message for message in messages if b"price &lt; 10.0" in message)
    preference = etree.fromstring(request).find(".//{*}Preference")
    assert {etree.QName(child).localname: child.text for child in preference} == {
        "currency": "GBP",
        "selector": "least-used",
        "filter": "price < 10.0",
        "rank": "wait",
    }


@pytest.mark.parametrize("command", ["quote", "reserve"])
def test_a_filter_that_nobody_applies_is_refused_and_a_rank_is_pointed_out(run, command):
    assert "Leave the filter out" in run(f"{command} {TERMS} --filter false", status=2)
    assert run("list --json") == []
    result = CliRunner().invoke(application(), f"{command} {TERMS} --rank wait".split())
    assert (result.exit_code, "Only a broker" in result.stderr) == (0, True)


def test_several_offers_that_fit_are_listed_and_picked_from(capsys):
    offer = build_offer("compute", 4, {"start": "2040-01-02T09:00Z", "duration": "PT8H"})
    answers = tuple(
        Proposal(
            id=site,
            counter_to="mine",
            stance=Stance.ADVISORY,
            offer=offer,
            price=Price(Decimal(amount), "EUR"),
            sites={offer.parts[0].name: site},
        )
        for site, amount in (("north", 9), ("[red]south", 7))
    )
    assert picker("cheapest", as_json=False)(Reply(answers)) == answers[1]
    assert re.search(r"north +9 EUR.*\n.*\[red]south +7 EUR", capsys.readouterr().out)


def test_an_unknown_selector_lists_the_known(run):
    assert "round-robin" in run(f"reserve {TERMS} --selector best", status=2)
    Path("web.toml").write_text(FILE.replace("least-used", "best"))
    assert "web.toml: The selector" in run("quote web.toml", status=2)


def test_a_policy_refusal_points_the_way(run, site):
    apply_settings(site, PRICED)
    refusal = run(f"reserve {TERMS} --quantity 8", status=1)
    assert 'quota of "alice"' in refusal
    assert "--negotiate" in refusal
    assert run(f"reserve {TERMS} --quantity 8 --json", status=1)["error"] == "PolicyRefused"


def test_entitlements_show_what_is_used_and_left(run, site, clock):
    assert "No quota" in run("entitlements")
    share = Limit(timedelta(hours=1), 0.2)
    slas = tuple(
        Sla(pool=pool, consumer="alice", policy=policy, epoch=share, burst=share)
        for pool, policy in (("compute", Policy.EXTENSIBLE), ("storage", Policy.NO_LIMIT))
    )
    apply_settings(site, replace(PRICED, sharing=Sharing(quotas=PRICED.sharing.quotas, slas=slas)))
    run(f"reserve {TERMS} --start now")
    clock.advance(timedelta(hours=2))
    lines = [line for line in run("entitlements").splitlines() if '"alice"' in line]
    assert [re.split(r"\s\s+", line.strip())[3:7] for line in lines] == [
        ["6", "4", "4", "2"],
        ["100", "8", "32", "68"],
        ["2", "4", "4", "0"],
        ["-", "0", "-", "-"],
    ]
    left = [(e["policy"], e["left_now"], e["left_unit_hours"]) for e in run("entitlements --json")]
    assert left == [(None, 2, 68), ("extensible", 0, None), ("no-limit", None, None)]
