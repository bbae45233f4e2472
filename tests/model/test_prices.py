from decimal import Decimal

import pytest

from quartermaster.model.billing.prices import HOURLY, Price


@pytest.mark.parametrize(
    ("amount", "per", "text"),
    [
        ("23.039217", None, "23.04 EUR"),
        ("191.991111", None, "192.00 EUR"),
        ("8.00", 720 * HOURLY, "8.00 EUR per 30 days"),
        ("0.119987", None, "0.12 EUR"),
        ("0.004167", None, "0.00417 EUR"),
        ("0.00", None, "0.00 EUR"),
        ("2.505", HOURLY, "2.505 EUR an hour"),
    ],
)
def test_a_price_is_shown_rounded_up_and_a_bid_as_it_was_made(amount, per, text):
    assert str(Price(Decimal(amount), "EUR", per)) == text
