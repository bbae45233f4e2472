from dataclasses import replace

import pytest

from quartermaster.model.accounts import Role
from quartermaster.model.errors import NotAllowed, ResourceUnknown
from quartermaster.services.accounts.management import audit_log
from quartermaster.services.agreements.lifetime import destroy, set_termination_time, terminate
from quartermaster.services.agreements.queries import list_agreements, read_agreement
from tests.support.parts import ALICE, BOB, once

BROKER, OPERATOR = replace(BOB, role=Role.BROKER), replace(BOB, role=Role.OPERATOR)


def test_a_broker_books_for_a_named_user_under_its_own_identity(book, site, clock):
    with pytest.raises(NotAllowed):
        book(once(1), by=BOB, on_behalf_of="alice")
    key = book(once(1), by=BROKER, on_behalf_of="alice").key
    agreement = read_agreement(site, BROKER, key, clock.now)
    assert (agreement.tenant, agreement.on_behalf_of) == ("bob", "alice")
    with pytest.raises(ResourceUnknown):
        read_agreement(site, ALICE, key, clock.now)


def test_a_broker_reaches_no_agreement_but_its_own(book, site, clock):
    with pytest.raises(ResourceUnknown):
        terminate(site, BROKER, book(once(1)).key, None, clock.now)


def test_an_operator_sees_and_ends_any_agreement_but_changes_no_terms(
    book, talks, free, site, clock
):
    key = book(once(6)).key
    assert [summary.key for summary in list_agreements(site, OPERATOR, clock.now)] == [key]
    with pytest.raises(NotAllowed):
        talks(by=OPERATOR, agreement=key)
    terminate(site, OPERATOR, key, None, clock.now)
    assert free() == [10]


def test_the_audit_log_says_who_did_what_to_an_agreement(book, talks, site, clock):
    key = book(once(6), agreement_id="shop").key
    negotiation = talks(agreement=key)
    negotiation.commit(negotiation.ask(once(7))[0])
    set_termination_time(site, ALICE, key, None, clock.now)
    terminate(site, OPERATOR, key, "Unpaid", clock.now)
    destroy(site, ALICE, key, clock.now)
    assert [(e.actor, e.action, e.detail) for e in audit_log(site, 99, subject=key)] == [
        ("alice", "agreement.create", "shop"),
        ("alice", "agreement.change", "version 2"),
        ("alice", "agreement.renew", "until 2027-02-01T17:00:00Z"),
        ("bob", "agreement.terminate", "Unpaid"),
        ("alice", "agreement.destroy", ""),
    ]
