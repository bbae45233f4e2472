"""Read and write qmb:Price, and the qm:Budget and qm:Bid of an offer's context."""

import re
from collections.abc import Iterable
from datetime import timedelta
from decimal import Decimal

from quartermaster.model.billing.prices import HOURLY, Price
from quartermaster.model.errors import InvalidOffer
from quartermaster.model.limits import check_label
from quartermaster.model.time.text import format_duration, parse_duration
from quartermaster.wire.elements import Element, add, local_name, new, text_of
from quartermaster.wire.namespaces import QM, QMB

PRICE = QMB("Price")
# Decimal would also take NaN, a sign and an exponent, with which a peer could outrank any other.
_AMOUNT = re.compile(r"[0-9]{1,16}(\.[0-9]{1,12})?")
# In qm:, so that a site that does not know them refuses them. It would ignore any other
# namespace, and book at any price.
BUDGET, BID = QM("Budget"), QM("Bid")
AMOUNT_HINT = "A bid or a budget is a finite amount, 0 or more. Write it like 12.50."
_DECIMAL = re.compile(r"[-+]?([0-9]{1,40}(\.[0-9]{0,40})?|\.[0-9]{1,40})")


def write_price(price: Price | None) -> list[Element]:
    if price is None:
        return []
    element = new(PRICE)
    add(element, QMB("amount"), f"{price.amount:f}")
    add(element, QMB("currency"), price.currency)
    if price.per is not None:
        add(element, QMB("per"), format_duration(price.per))
    return [element]


def read_price(among: Iterable[Element]) -> Price | None:
    element = next((each for each in among if each.tag == PRICE), None)
    if element is None:
        return None
    amount, currency = (text_of(element, QMB(name)).strip() for name in ("amount", "currency"))
    if not _AMOUNT.fullmatch(amount):
        raise InvalidOffer(f"The price {amount[:80]!r} is a bad amount. Write it like 2.50.")
    check_label(currency, "A price's currency")
    period = element.findtext(QMB("per"))
    per = None if period is None else parse_duration(period, "A price's period")
    if per is not None and per <= timedelta(0):
        raise InvalidOffer("A price's period must be above zero. Write it like P30D.")
    return Price(Decimal(amount), currency, per)


def write_money(tag: str, money: Price | None) -> list[Element]:
    if money is None:
        return []
    element = new(tag)
    add(element, QM("amount"), f"{money.amount:f}")
    add(element, QM("currency"), money.currency)
    return [element]


def read_budget(among: Iterable[Element]) -> Price | None:
    return _read_money(among, BUDGET, None)


def read_bid(among: Iterable[Element]) -> Price | None:
    return _read_money(among, BID, HOURLY)


def _read_money(among: Iterable[Element], tag: str, per: timedelta | None) -> Price | None:
    """Read a budget or a bid. The Offer checks the amount's range."""
    found = [element for element in among if element.tag == tag]
    if not found:
        return None
    name = local_name(found[0])
    if len(found) > 1:
        raise InvalidOffer(f"wsag:Context has a duplicate qm:{name}. Give it once.")
    amount, currency = (text_of(found[0], QM(field)).strip() for field in ("amount", "currency"))
    if not _DECIMAL.fullmatch(amount):
        raise InvalidOffer(f"qm:{name} has the bad amount {amount[:80]!r}. {AMOUNT_HINT}")
    # A zero loses its sign.
    return Price(Decimal(amount) or Decimal(0), currency, per)
