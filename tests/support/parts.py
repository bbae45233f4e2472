"""Short ways to write parts."""

from datetime import UTC, datetime, timedelta

from quartermaster.model.accounts import Account
from quartermaster.model.agreements.parts import Interval, Part
from quartermaster.model.agreements.quantities import Constant

ALICE, BOB = Account("alice"), Account("bob")
MINUTE, HOUR, DAY = timedelta(minutes=1), timedelta(hours=1), timedelta(days=1)
MONDAY = datetime(2027, 2, 1, tzinfo=UTC)


def quantity(amount):
    return Constant(amount) if isinstance(amount, int | float) else amount


def once(amount, start=9, end=17, **terms):
    """Between two hours counted from MONDAY."""
    return Part(
        **{
            "pool": "compute",
            "start": MONDAY + start * HOUR,
            "end": end and MONDAY + end * HOUR,
            "intervals": (Interval(0 * HOUR, quantity(amount)),),
            **terms,
        }
    )


def daily(amount, opens=9, closes=17, days=None, **terms):
    intervals = (Interval(opens * HOUR, quantity(amount)), Interval(closes * HOUR, Constant(0)))
    return once(0, 0, days and days * 24, recurrence="DAILY", intervals=intervals, **terms)
