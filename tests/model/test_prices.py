from decimal import Decimal

import pytest

from quartermaster.console.words import money
from quartermaster.model.billing.money import describe_charge, describe_money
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


def test_rounding_promises_no_more_than_there_is_and_adds_up():
    charge = Decimal("868.280235")
    assert (describe_charge(charge), describe_money(-charge)) == ("868.29", "-868.29")
    assert describe_money(1000 - charge) == "131.71"
    assert describe_charge(Decimal("-5.678")) == describe_money(Decimal("5.678")) == "5.67"
