from dataclasses import replace
from datetime import timedelta
from decimal import Decimal

import pytest

from quartermaster.client import (
    BidShare,
    Client,
    InsufficientFunds,
    InvalidOffer,
    InvalidRequest,
    OverBudget,
    Price,
)
from quartermaster.formats.offers import build_offer
from quartermaster.model.billing.prices import HOURLY
from quartermaster.server.ports import factory
from quartermaster.services.accounts.signing_keys import rotate_key
from quartermaster.services.billing.bank import deposit
from quartermaster.wire.agreement import billing
from quartermaster.wire.namespaces import QM
from quartermaster.wire.security.receipts import verify_receipt
from quartermaster.wire.terms.prices import BID, BUDGET
from tests.support import PASSWORD
from tests.support.priced import market
from tests.support.settings import apply_settings
from tests.support.signing import signer
from tests.support.soap import get, offer

DAY = {"start": "2040-01-02T09:00Z", "duration": "PT8H"}
EVER = "2000-01-01T00:00Z", "2100-01-01T00:00Z"


@pytest.fixture
def trading(site):
    apply_settings(site, market())


def euros(amount, per=None):
    return Price(Decimal(amount), "EUR", per)


def money(name, amount, currency="EUR"):
    fields = f"<qm:amount>{amount}</qm:amount><qm:currency>{currency}</qm:currency>"
    return f"<qm:{name}>{fields}</qm:{name}>"


@pytest.mark.parametrize(
    "budget", ["8.5 EUR", " 8.50eur ", "EUR 8.5", "8.5\u00a0EUR", euros("8.5", timedelta(30))]
)
def test_a_budget_reads_the_same_however_it_is_written(budget):
    assert build_offer("compute", 4, DAY | {"budget": budget}).budget == euros("8.5")


@pytest.mark.parametrize(
    ("budget", "cause"),
    [
        ("-5 EUR", "is -5; it must be from 0"),
        ("nan EUR", "is NaN"),
        ("EUR inf", "is Infinity"),
        (euros("sNaN"), "is sNaN"),
        ("0.0000001 EUR", "6 decimals"),
        ("1,000 EUR", "no thousands separator"),
        ("€5", "currency's code"),
        ("", "not understood"),
        ("50", "needs a currency"),
        (50, "needs a currency"),
    ],
)
def test_a_bad_budget_names_its_cause(budget, cause):
    with pytest.raises(InvalidOffer, match=cause):
        build_offer("compute", 4, DAY | {"budget": budget})


def test_a_price_may_reach_the_budget_and_not_pass_it(client, trading):
    with pytest.raises(OverBudget, match=r"7\.99 EUR"):
        client.reserve("compute", 4, budget="7.99 EUR", **DAY)
    with pytest.raises(InvalidOffer, match="XYZ"):
        client.reserve("compute", 4, budget="50 XYZ", **DAY)
    assert client.balance().available == 100
    assert client.bargain("compute", 4, budget="8 EUR", **DAY).read().price == euros(8)
    assert client.balance().available == 92


def test_a_budget_binds_a_strategys_counter_offers(client, trading):
    moves = iter([build_offer("compute", 6, DAY), None])
    with pytest.raises(OverBudget):
        client.bargain("compute", 4, budget="8 EUR", strategy=lambda _: next(moves), **DAY)


def test_shares_and_prices_follow_each_bid(client, server, trading, site, clock):
    rotate_key(site, clock.now, signer("site"))
    span = {"start": clock.now, "duration": "PT2H"}
    mine = client.bid("compute", 1, agreement_id="night", **span)
    assert client.bid("compute", 1, agreement_id="night", **span).key == mine.key
    assert mine.share() == BidShare(share=1, amount=4, units="nodes")
    with Client(server, "bob", PASSWORD) as bob:
        assert bob.bid("compute", "3 eur", end=clock.now + HOURLY).share().amount == 3
        assert bob.balance().available == 97
    assert mine.share() == BidShare(share=0.25, amount=1, units="nodes")
    [auction] = client.auctions()
    assert (auction.pool, auction.size, auction.bids, auction.price) == ("compute", 4, 2, 1)
    signed = verify_receipt(mine.receipts()[0], [signer("site").certificate]).subject
    for agreement in (mine.read(), signed):
        assert (agreement.bid, agreement.price) == (euros(1, HOURLY), euros(2))
    assert client.reserve("compute", 1, **DAY).share() is None


def test_a_bad_bid_names_its_cause_and_moves_no_money(client, trading, clock):
    hour = {"start": clock.now, "duration": HOURLY}
    for pool, amount, span, error, cause in [
        ("compute", 101, hour, InsufficientFunds, "100"),
        ("compute", -1, hour, InvalidOffer, "is -1"),
        ("compute", float("nan"), hour, InvalidOffer, "is NaN"),
        ("compute", "1 XYZ", hour, InvalidOffer, "XYZ"),
        ("compute", euros(1, timedelta(1)), hour, InvalidOffer, "each hour"),
        ("compute", 1, {}, InvalidOffer, "expires"),
        ("storage", 1, hour, InvalidOffer, "Pools with one: compute"),
        ("storage", "1 EUR", hour, InvalidOffer, "auction"),
    ]:
        with pytest.raises(error, match=cause):
            client.bid(pool, amount, **span)
    assert (client.balance().available, client.agreements()) == (100, [])


def test_a_bad_amount_on_the_wire_is_a_fault_that_names_it(alice, trading):
    for name in ("Bid", "Budget"):
        for amount in ("-1", "NaN", "INF", "-INF", "1e3", "9" * 30, "0." + "0" * 99 + "1"):
            reply = alice.send(offer(context=money(name, amount)))
            assert (reply.code, amount[:20] in reply.description) == ("InvalidOffer", True)
            assert "12.50" in reply.description
        assert "duplicate" in alice.send(offer(context=money(name, 1) * 2)).description
    assert alice.send(get("qmb:Balance")).text("qmb:available") == "100.00"


def test_money_is_in_the_namespace_whose_unknown_elements_every_release_refuses(alice):
    assert (QM("Bid"), QM("Budget")) == (BID, BUDGET)
    assert "unknown or duplicate qm:Tip" in alice.send(offer(context=money("Tip", 1))).description


def test_a_site_without_money_has_none_to_show(client):
    assert (client.balance(), client.auctions()) == (None, [])
    with pytest.raises(InvalidRequest, match="no bank"):
        client.statement(*EVER)


def test_a_statement_is_whole_or_says_where_to_split(client, trading, site, clock, monkeypatch):
    for module in (billing, factory):
        monkeypatch.setattr(module, "STATEMENT_LINES", 2)
    deposit(site, "alice", Decimal("-0.000001"), "<fee> & more", clock.now)
    funding, fee = client.statement(*EVER)
    assert fee == replace(
        funding,
        kind="withdrawal",
        subject="<fee> & more",
        amount=Decimal("-0.000001"),
        balance=Decimal("99.999999"),
    )
    clock.advance(HOURLY)
    deposit(site, "alice", Decimal(5), "", clock.now)
    with pytest.raises(InvalidRequest, match="limit of 2 lines") as refusal:
        client.statement(*EVER)
    split = str(refusal.value).partition("up to ")[2].partition(",")[0]
    assert client.statement(EVER[0], split) == [funding, fee]
    assert [line.amount for line in client.statement(split, EVER[1])] == [5]
