from dataclasses import replace

import pytest

from quartermaster.model.agreements.agreement import Offer, State
from quartermaster.model.errors import ApprovalRequired, InvalidRequest
from quartermaster.model.notifications import Endpoint
from quartermaster.model.settings import Settings
from quartermaster.services.agreements.approvals import approve, reject
from quartermaster.services.agreements.booking import create_agreement
from quartermaster.services.agreements.queries import read_agreement
from quartermaster.services.capacity.pools import apply_pools
from tests.support import POOLS
from tests.support.notices import deliver_next
from tests.support.parts import ALICE, MINUTE, once
from tests.support.settings import apply_settings

ALLOWED = Settings(callback_urls=("https://shop.example/hooks",))


@pytest.fixture
def pending(site, clock):
    apply_pools(site, [replace(POOLS[0], approval=True)], clock.now)
    apply_settings(site, ALLOWED)
    to = Endpoint("https://shop.example/hooks/7")
    return create_agreement(site, ALICE, Offer((once(6),)), clock.now, may_wait=True, acceptance=to)


def test_a_pending_agreement_holds_capacity_until_it_is_rejected(pending, site, clock, free):
    assert (pending.state, free()) == (State.PENDING, [10, 4, 10])
    reject(site, pending.key, "Not this week", clock.now)
    rejected = read_agreement(site, ALICE, pending.key, clock.now)
    assert (rejected.state, rejected.reason, free()) == (State.REJECTED, "Not this week", [10])
    with pytest.raises(InvalidRequest, match="is rejected"):
        approve(site, pending.key, clock.now)


@pytest.mark.usefixtures("pending")
def test_a_plain_offer_or_a_hold_cannot_get_around_approval(book, talks):
    with pytest.raises(ApprovalRequired):
        book(once(1))
    with pytest.raises(ApprovalRequired):
        book(once(1, pool=None))
    negotiation = talks()
    with pytest.raises(ApprovalRequired):
        negotiation.commit(negotiation.ask(once(1))[0])


def test_a_decision_is_sent_again_until_it_arrives(pending, site, clock):
    sent = []
    approve(site, pending.key, clock.now)
    for _ in range(5):
        while deliver_next(site, lambda m: sent.append(m) or len(sent) == 3, clock.now):
            pass
        clock.advance(MINUTE)
    assert [(m.agreement_key, m.accepted) for m in sent] == [(pending.key, True)] * 3


def test_an_address_that_is_no_longer_allowed_is_not_called(pending, site, clock):
    sent = []
    approve(site, pending.key, clock.now)
    apply_settings(site, Settings())
    assert deliver_next(site, sent.append, clock.now)
    assert sent == []


@pytest.mark.parametrize(
    ("url", "allowed"),
    [
        ("https://shop.example/hooks", True),
        ("https://SHOP.example:443/hooks/a?b=c", True),
        ("http://shop.example/hooks", False),
        ("https://shop.example/hooks2", False),
        ("https://shop.example/hooks/%2e%2e/admin", False),
        ("https://shop.example.other.example/hooks", False),
        ("https://shop.example@other.example/hooks", False),
        ("https://other.example\\@shop.example/hooks", False),
    ],
)
def test_only_addresses_below_an_allowed_url_may_be_called(url, allowed):
    assert ALLOWED.may_call(url) is allowed
