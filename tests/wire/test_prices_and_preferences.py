from dataclasses import replace
from datetime import timedelta
from decimal import Decimal

import pytest

from quartermaster.formats.offers import build_offer
from quartermaster.model.agreements.agreement import Agreement, State
from quartermaster.model.agreements.negotiations import Proposal, Reply, Stance
from quartermaster.model.billing.prices import Price
from quartermaster.model.errors import BadSignature, InvalidOffer
from quartermaster.model.peers import Preference, Selector
from quartermaster.wire.namespaces import QMB
from quartermaster.wire.negotiation.messages import (
    read_negotiate,
    read_reply,
    write_negotiate,
    write_reply,
)
from quartermaster.wire.security.receipts import sign_agreement, verify_receipt
from quartermaster.wire.validation import check_message
from tests.support import Clock
from tests.support.official import check_officially
from tests.support.signing import signer

NOW = Clock().now
OFFER = replace(
    build_offer("compute", 4, {"start": "2040-01-02T09:00Z", "end": "never"}),
    preference=Preference(
        currency="USD", selector=Selector.LEAST_USED, filter="price < 9.0 &&\n!changed", rank="wait"
    ),
)
ANSWER = Proposal(
    id="site-1",
    counter_to="mine",
    stance=Stance.ADVISORY,
    offer=OFFER,
    price=Price(Decimal("1234.000001"), "USD", timedelta(days=30)),
    sites={OFFER.parts[0].name: "east/<north>"},
)
AGREEMENT = Agreement(
    key="k",
    agreement_id="a",
    name=None,
    tenant="alice",
    parts=OFFER.parts,
    state=State.OBSERVED,
    created_at=NOW,
    expiration_time=None,
    termination_time=None,
)


def test_an_answer_keeps_its_preference_price_and_sites(shared):
    written = write_reply(Reply((ANSWER,)), NOW)
    check_message(written)
    check_officially(shared, written)
    assert read_reply(written) == Reply((ANSWER,))


def test_a_tenant_cannot_name_its_own_price_or_sites():
    assert read_negotiate(write_negotiate([ANSWER])) == [replace(ANSWER, price=None, sites={})]


@pytest.mark.parametrize(
    ("field", "text"),
    [
        *(("amount", text) for text in ("NaN", "-1", "1e999999", "1,5", "", "9" * 40)),
        ("currency", " "),
        ("per", "PT0S"),
        ("per", "soon"),
        ("selector", "best"),
    ],
)
def test_a_reply_with_a_bad_value_is_refused(field, text):
    written = write_reply(Reply((ANSWER,)), NOW)
    for element in written.iter(QMB(field)):
        element.text = text
    with pytest.raises(InvalidOffer, match=r"price|selector"):
        read_reply(written)


def test_a_receipt_proves_its_price_and_sites():
    site, priced = signer("site"), replace(AGREEMENT, price=ANSWER.price, sites=ANSWER.sites)
    document = sign_agreement(priced, site, NOW)
    said = verify_receipt(document, [site.certificate]).subject
    assert (said.price, said.sites) == (priced.price, priced.sites)
    with pytest.raises(BadSignature):
        verify_receipt(document.replace(b">1234.000001<", b">1.00<"), [site.certificate])


def test_a_receipt_without_a_price_holds_what_released_ones_do():
    site = signer("site")
    document = sign_agreement(AGREEMENT, site, NOW)
    assert b"qmb:Price" not in document
    assert b"qmb:PartSite" not in document
    said = verify_receipt(document, [site.certificate]).subject
    assert (said.price, said.sites) == (None, {})
