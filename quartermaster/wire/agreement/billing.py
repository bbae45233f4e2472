"""Read and write GetStatement, and the properties qmb:Balance, qmb:Auction and qmb:BidShare."""

import re
from collections.abc import Sequence
from datetime import datetime
from decimal import Decimal

from quartermaster.model.billing.money import Balance, StatementLine
from quartermaster.model.billing.prices import AuctionState, BidShare
from quartermaster.model.errors import InvalidRequest
from quartermaster.model.time.text import format_time
from quartermaster.wire.elements import (
    Element,
    add,
    add_optional,
    new,
    read_number,
    read_time,
    text_of,
)
from quartermaster.wire.namespaces import QMB, WSAG

BALANCE, GET_STATEMENT = QMB("Balance"), QMB("GetStatement")
AUCTION, BID_SHARE = QMB("Auction"), QMB("BidShare")
# The most lines in one reply.
STATEMENT_LINES = 5_000
_LINE = QMB("StatementLine")
_AMOUNT = re.compile(r"-?[0-9]{1,28}(\.[0-9]{1,28})?")


def write_balance(balance: Balance | None) -> list[Element]:
    if balance is None:
        return []
    element = new(BALANCE)
    add(element, QMB("tenant"), balance.tenant)
    add(element, QMB("currency"), balance.currency)
    add_amounts(
        element,
        available=balance.available,
        escrowed=balance.escrowed,
        recharging=balance.recharging,
    )
    return [element]


def read_balance(element: Element) -> Balance:
    return Balance(
        tenant=text_of(element, QMB("tenant")),
        currency=text_of(element, QMB("currency")),
        available=read_amount(element, "available"),
        escrowed=read_amount(element, "escrowed"),
        recharging=read_amount(element, "recharging"),
    )


def write_get_statement(start: datetime, end: datetime) -> Element:
    message = new(GET_STATEMENT)
    add(message, QMB("startTime"), start)
    add(message, QMB("endTime"), end)
    return message


def read_get_statement(message: Element) -> tuple[datetime, datetime]:
    return read_time(message, QMB("startTime")), read_time(message, QMB("endTime"))


def write_statement(lines: Sequence[StatementLine]) -> Element:
    """Write the whole statement or raise, since a truncated one would look complete."""
    if len(lines) > STATEMENT_LINES:
        raise InvalidRequest(
            f"The statement is past the limit of {STATEMENT_LINES:,} lines. Ask for the time up "
            f"to {format_time(lines[STATEMENT_LINES].at)}, and then for the rest."
        )
    reply = new(f"{GET_STATEMENT}Response")
    for line in lines:
        element = add(reply, _LINE)
        add(element, QMB("time"), line.at)
        add(element, QMB("kind"), line.kind)
        add(element, QMB("subject"), line.subject)
        add_amounts(element, amount=line.amount, escrow=line.escrow, balance=line.balance)
        add(element, QMB("currency"), line.currency)
        add_optional(element, WSAG("AgreementId"), line.agreement_id)
        add_optional(element, WSAG("Name"), line.name)
    return reply


def read_statement(reply: Element) -> list[StatementLine]:
    return [
        StatementLine(
            at=read_time(element, QMB("time")),
            kind=text_of(element, QMB("kind")),
            subject=text_of(element, QMB("subject")),
            amount=read_amount(element, "amount"),
            escrow=read_amount(element, "escrow"),
            balance=read_amount(element, "balance"),
            currency=text_of(element, QMB("currency")),
            agreement_id=element.findtext(WSAG("AgreementId")),
            name=element.findtext(WSAG("Name")),
        )
        for element in reply.iterfind(_LINE)
    ]


def write_auction(auction: AuctionState) -> Element:
    element = new(AUCTION)
    add(element, QMB("pool"), auction.pool)
    add(element, QMB("size"), auction.size)
    add(element, QMB("units"), auction.units)
    add(element, QMB("bids"), auction.bids)
    add_amounts(element, price=auction.price, leasePrice=auction.lease_price)
    add(element, QMB("currency"), auction.currency)
    return element


def read_auction(element: Element) -> AuctionState:
    return AuctionState(
        pool=text_of(element, QMB("pool")),
        size=read_number(text_of(element, QMB("size"))),
        units=text_of(element, QMB("units")),
        bids=int(read_amount(element, "bids")),
        price=read_amount(element, "price"),
        lease_price=read_amount(element, "leasePrice"),
        currency=text_of(element, QMB("currency")),
    )


def write_share(share: BidShare | None) -> list[Element]:
    if share is None:
        return []
    element = new(BID_SHARE)
    add(element, QMB("share"), share.share)
    add(element, QMB("amount"), share.amount)
    add(element, QMB("units"), share.units)
    return [element]


def read_share(element: Element) -> BidShare:
    return BidShare(
        share=read_number(text_of(element, QMB("share"))),
        amount=read_number(text_of(element, QMB("amount"))),
        units=text_of(element, QMB("units")),
    )


def add_amounts(parent: Element, **amounts: Decimal) -> None:
    for name, amount in amounts.items():
        add(parent, QMB(name), f"{amount:f}")


def read_amount(parent: Element, name: str) -> Decimal:
    if not _AMOUNT.fullmatch(text := text_of(parent, QMB(name)).strip()):
        raise InvalidRequest(f"The site sent {text[:80]!r} as qmb:{name}, which is no amount.")
    return Decimal(text)
