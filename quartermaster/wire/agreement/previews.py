"""Read and write Preview and its reply."""

from typing import NamedTuple

from quartermaster.model.agreements.agreement import Offer
from quartermaster.model.billing.costs import Costs, Preview
from quartermaster.wire.agreement.billing import add_amounts, read_amount
from quartermaster.wire.agreement.offers import read_offer, write_offer
from quartermaster.wire.elements import Element, add, add_optional, child, new, read_optional_time
from quartermaster.wire.namespaces import QMB, WSAG
from quartermaster.wire.terms.prices import read_price, write_price

PREVIEW = QMB("Preview")
_OFFER = WSAG("AgreementOffer")


class PreviewRequest(NamedTuple):
    """An offer alone is a booking, an agreement's key alone its cancellation, and both a change."""

    key: str | None = None
    offer: Offer | None = None
    pending: bool = False


def write_request(request: PreviewRequest) -> Element:
    message = new(PREVIEW)
    add_optional(message, QMB("agreement"), request.key)
    add_optional(message, QMB("pending"), request.pending or None)
    message.extend([write_offer(request.offer)] if request.offer else [])
    return message


def read_request(message: Element) -> PreviewRequest:
    key, offer = message.findtext(QMB("agreement")), message.find(_OFFER)
    return PreviewRequest(
        key=None if key is None else key.strip(),
        offer=None if offer is None else read_offer(offer),
        pending=_is_true(message, "pending"),
    )


def write_preview(preview: Preview) -> Element:
    reply = new(f"{PREVIEW}Response")
    _add_costs(add(reply, QMB("Costs")), preview.costs)
    if preview.later:
        _add_costs(add(reply, QMB("LaterCosts")), preview.later)
    add_optional(reply, QMB("until"), preview.until)
    add(reply, QMB("atPeers"), preview.at_peers)
    add(reply, QMB("waits"), preview.waits)
    reply.extend([write_offer(preview.terms)] if preview.terms else [])
    return reply


def read_preview(reply: Element) -> Preview:
    later, terms = reply.find(QMB("LaterCosts")), reply.find(_OFFER)
    return Preview(
        costs=_read_costs(child(reply, QMB("Costs"))),
        terms=None if terms is None else read_offer(terms),
        later=None if later is None else _read_costs(later),
        until=read_optional_time(reply, QMB("until")),
        at_peers=_is_true(reply, "atPeers"),
        waits=_is_true(reply, "waits"),
    )


def _add_costs(element: Element, costs: Costs) -> None:
    element.extend(write_price(costs.price))
    add_amounts(element, charge=costs.charge, refund=costs.refund, fee=costs.fee)
    add(element, QMB("inEscrow"), costs.in_escrow)
    if costs.balance is not None:
        add_amounts(element, balance=costs.balance)
    add_optional(element, QMB("currency"), costs.currency)


def _read_costs(element: Element) -> Costs:
    has_balance = element.find(QMB("balance")) is not None
    return Costs(
        price=read_price(element),
        charge=read_amount(element, "charge"),
        in_escrow=_is_true(element, "inEscrow"),
        refund=read_amount(element, "refund"),
        fee=read_amount(element, "fee"),
        balance=read_amount(element, "balance") if has_balance else None,
        currency=element.findtext(QMB("currency")),
    )


def _is_true(parent: Element, name: str) -> bool:
    return parent.findtext(QMB(name), "").strip() in ("true", "1")
