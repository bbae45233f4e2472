from decimal import Decimal

import pytest

from quartermaster.console.words import money
from quartermaster.model.billing.costs import Costs
from quartermaster.model.billing.money import describe_balance, describe_money
from quartermaster.model.billing.prices import HOURLY, Price


@pytest.mark.parametrize(
    ("amount", "per", "text"),
    [
        ("23.039217", None, "23.04 EUR"),
        ("191.991111", None, "192.00 EUR"),
        ("8.00", 720 * HOURLY, "8.00 EUR per 30 days"),
        ("0.119987", None, "0.12 EUR"),
        ("0.004167", None, "0.0042 EUR"),
        ("0.121", None, "0.13 EUR"),
        ("868.280235", None, "868.29 EUR"),
        ("0.00", None, "0.00 EUR"),
        ("2.505", HOURLY, "2.505 EUR an hour"),
    ],
)
def test_a_price_is_shown_rounded_up_and_a_bid_as_it_was_made(amount, per, text):
    price = Price(Decimal(amount), "EUR", per)
    assert str(price) == money(price) == text


def test_a_sum_reads_the_same_either_way_and_a_balance_promises_no_more_than_there_is():
    price = Decimal("81.333333")
    assert (describe_money(price), describe_money(-price)) == ("81.34", "-81.34")
    assert describe_balance(1000 - price) == "918.66"
    assert Costs(refund=price, currency="EUR").describe_total() == str(Price(price, "EUR"))


@pytest.mark.parametrize(
    ("charge", "fee", "refund", "total"),
    [
        ("10.001", "1.001", "5.009", "6.01"),
        ("10.009", "0", "5.001", "5.00"),
        ("0", "20.333333", "81.333333", "61.00"),
        ("0.004167", "0", "1", "0.9958"),
    ],
)
def test_the_lines_of_a_preview_add_up(charge, fee, refund, total):
    costs = Costs(charge=Decimal(charge), fee=Decimal(fee), refund=Decimal(refund))
    lines = [Decimal(money(each)) for each in (costs.charge, costs.fee, -costs.refund)]
    assert costs.describe_total() == str(abs(sum(lines))) == total
