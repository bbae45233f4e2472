import subprocess
import sys
from dataclasses import replace
from decimal import Decimal

import pytest

from quartermaster.broker.selection.ranking import check, ranked
from quartermaster.model.agreements.agreement import Offer
from quartermaster.model.agreements.negotiations import Change, ChangeKind, Proposal, Stance
from quartermaster.model.agreements.quantities import Constant
from quartermaster.model.billing.prices import Price, Tariff
from quartermaster.model.errors import InvalidOffer
from quartermaster.model.peers import Preference
from quartermaster.model.pools import Pool
from tests.support.parts import MONDAY, once

TARIFF = Tariff(currency="EUR", exchange={"USD": Decimal(2)})
POOLS = {
    "a": [Pool("compute", 10, "cores", 0.9, attributes={"gpus": "8", "cpu-model": "x"})],
    "b": [Pool("compute", 10, "cores", 0.999, attributes={"gpus": "many"})],
}
LATER = (Change(ChangeKind.LATER_START, "main", "later"),)


def offer(site, price=None, part=None, **fields):
    amount, currency = (price or "0 -").split()
    return Proposal(
        **{
            "id": site,
            "counter_to": "first",
            "stance": Stance.ACCEPTABLE,
            "offer": Offer((part or once(4),)),
            "price": price and Price(Decimal(amount), currency),
            "sites": {"main": site},
            **fields,
        }
    )


OFFERS = [
    offer("a", "10 EUR", once(Constant(2000, units="millicores"), 12, 14), changes=LATER),
    offer("b", "30 USD"),
    offer("c", "1 XYZ", once(5, 10, None)),
    offer("d"),
]


def shown(offers=OFFERS, order="abcd", tariff=TARIFF, tenants=None, asked_at=9, **preference):
    asked = Offer((once(4, asked_at), once(1, name="other")))
    return ranked(asked, offers, order, Preference(**preference), tariff, tenants, POOLS, MONDAY)


def ids(*arguments, **keywords):
    return "".join(proposal.id for proposal in shown(*arguments, **keywords))


def test_offers_as_asked_come_first_and_then_the_selector_decides():
    offers = [OFFERS[0], *map(offer, "bcd")]
    assert ids(offers) == "bcda"
    assert ids(offers, order="adcb") == "dcba"


def counter(site, kind, amount=4, start=9):
    return offer(site, part=once(amount, start, None), changes=(Change(kind, "main", ""),))


def test_counter_offers_go_by_kind_then_nearest_start_then_amount_then_the_selector():
    offers = [
        counter("a", ChangeKind.OTHER_TIME_OF_DAY, start=2),
        counter("b", ChangeKind.OTHER_TIME_OF_DAY, start=11),
        counter("c", ChangeKind.SMALLER, amount=1),
        counter("d", ChangeKind.SMALLER, amount=3),
        counter("e", ChangeKind.LATER_START, start=177),
        counter("f", ChangeKind.LATER_START, start=10),
        counter("g", ChangeKind.LATER_START, start=10),
    ]
    assert ids(offers, order="abcdefg") == "fgedcba"
    assert ids(offers, order="gfedcba") == "gfedcba"


def test_offers_that_start_at_once_tie_whatever_their_sites_clocks_say():
    offers = [offer("a", part=once(4, 0.01)), offer("b", part=once(4, 0))]
    assert ids(offers, asked_at=-1) == "ab"


def test_a_sites_own_order_of_its_counter_offers_stays():
    assert ids([offer("a", id=name, changes=LATER) for name in "zxy"]) == "zxy"


def test_an_offer_from_behind_another_broker_stands_where_that_broker_does():
    assert ids([offer("b"), offer("a/z", id="z")], filter="assurance > 0.5") == "zb"


def test_prices_are_in_the_currency_asked_for_else_the_tenants_else_the_brokers():
    def prices(**keywords):
        return [str(proposal.price) for proposal in shown(OFFERS[:3], **keywords)]

    assert prices() == ["15.00 EUR", "1 XYZ", "10 EUR"]
    assert prices(tenants="USD") == ["30 USD", "1 XYZ", "20.00 USD"]
    assert prices(tenants="USD", currency="eur") == prices()


def test_a_price_that_is_missing_or_cannot_be_converted_is_never_cheap():
    assert ids(order="dcba", rank="price") == "abdc"
    assert ids(order="dcba", rank="price * 0.0") == "badc"
    assert ids(filter="price < 1000000") == "ba"


def test_without_rates_only_prices_in_one_currency_compare():
    euros = [offer("a", "9 EUR"), offer("b", "2 EUR")]
    assert ids(euros, tariff=Tariff(), rank="price") == "ba"
    assert ids([*euros, offer("c", "1 XYZ")], tariff=Tariff(), filter="price < 5") == ""


@pytest.mark.parametrize(
    ("expression", "kept"),
    [
        ("changed", "a"),
        ("site in ['c', 'd'] && pool == 'compute' && part == 'main'", "dc"),
        ("wait == 12 && hours == 2 && quantity == 2", "a"),
        ("start > timestamp('2027-02-01T09:00:00Z')", "ca"),
        ("end <= start + duration('8h')", "bda"),
        ("assurance >= 0.99", "b"),
        ("double(attributes.gpus) >= 4", "a"),
        ("attributes['cpu-model'] == 'x'", "a"),
        ("!has(attributes.gpus)", "dc"),
        ("  price < 12\r\n", "a"),
    ],
)
def test_a_filter_keeps_the_offers_for_which_it_is_true(expression, kept):
    assert ids(filter=expression) == kept


@pytest.mark.parametrize(
    ("expression", "order"),
    [
        ("-quantity", "cbda"),
        ("end", "abdc"),
        ("[changed, price]", "bdca"),
        ("price + 2.0 * wait", "badc"),
        ("int(attributes.gpus)", "abdc"),
    ],
)
def test_the_lowest_rank_is_first_and_an_offer_without_one_is_last(expression, order):
    assert ids(rank=expression) == order


def test_an_offer_across_sites_is_as_good_as_its_worst_part():
    parts = Offer((once(1), once(1, name="other")))
    both = replace(offer("a", id="x"), offer=parts, sites={"main": "a", "other": "c"})
    offers = [both, offer("b")]
    assert ids(offers) == ids(offers, rank="site == 'c'") == "bx"
    assert ids(offers, filter="site != 'c'") == "b"


def test_a_rejection_is_last_and_never_filtered():
    assert ids([offer("a", stance=Stance.REJECTED), offer("b")], filter="site == 'b'") == "ba"


@pytest.mark.parametrize(
    ("field", "expression", "cause"),
    [
        ("filter", "prise < 3", 'unknown field "prise". Did you mean "price"?'),
        ("filter", "site == north", "Put text in quotes"),
        ("filter", "price < 3 and wait < 2", "column 11: Syntax error: mismatched input 'and'"),
        ("filter", "price <", "not valid CEL"),
        ("filter", " ", "not valid CEL"),
        ("filter", "(" * 200 + "true" + ")" * 200, "not valid CEL"),
        ("filter", "price", "must be true or false"),
        ("filter", "attributes.gpus > 4", "double(attributes.gpus)"),
        ("filter", "start < timestamp('Friday')", "cannot be worked out"),
        ("filter", "site.matches('n.*')", 'unknown function "matches"'),
        ("filter", "[1, 2].all(price, true)", "loops are not allowed"),
        ("rank", "[1].map // a comment\n(x, 1)", "loops are not allowed"),
        ("rank", "price / 2", "with a point"),
        ("rank", "site", "must be a number"),
        ("rank", "1" + " + 1" * 125, "the limit is 500"),
    ],
)
def test_a_mistake_names_its_cause_and_the_fields(field, expression, cause):
    with pytest.raises(InvalidOffer, match=f"^The {field} .* fields are price, ") as refusal:
        check(Preference(**{field: expression}))
    assert cause in str(refusal.value)


def test_a_mistake_that_only_a_real_offer_shows_is_reported_too():
    with pytest.raises(InvalidOffer, match="different types"):
        shown(rank="changed ? price / 2 : price")


def test_the_language_is_loaded_only_for_an_expression():
    code = "from quartermaster.broker.selection.ranking import check; check(None); import sys; "
    subprocess.run([sys.executable, "-c", code + "assert 'cel' not in sys.modules"], check=True)
