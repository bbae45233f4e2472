import pytest

from quartermaster.model.agreements.agreement import State
from quartermaster.model.agreements.shortfalls import NoCapacity
from quartermaster.model.errors import ResourceUnknown, TerminationTimeRejected
from quartermaster.services.agreements.lifetime import destroy, set_termination_time, terminate
from quartermaster.services.agreements.queries import history, list_agreements, read_agreement
from tests.support.parts import ALICE, BOB, DAY, HOUR, MINUTE, MONDAY, once


def test_capacity_is_free_from_the_termination_time_on(book, site, clock):
    held = book(once(10), initial_termination=MINUTE)
    clock.advance(MINUTE / 2)
    with pytest.raises(NoCapacity):
        book(once(1))
    clock.advance(MINUTE / 2)
    assert book(once(10), by=BOB).state is State.OBSERVED
    with pytest.raises(ResourceUnknown):
        read_agreement(site, ALICE, held.key, clock.now)
    assert {(s.tenant, s.state) for s in history(site, clock.now)} == {
        ("alice", State.EXPIRED),
        ("bob", State.OBSERVED),
    }


def test_a_renewed_agreement_keeps_its_capacity(book, site, clock):
    held = book(once(10), initial_termination=MINUTE)
    assert set_termination_time(site, ALICE, held.key, HOUR, clock.now) == clock.now + HOUR
    clock.advance(59 * MINUTE)
    with pytest.raises(NoCapacity):
        book(once(1))


@pytest.mark.parametrize("asked", [None, 999 * DAY])
@pytest.mark.parametrize("expiration", [None, MONDAY])
def test_a_renewal_stops_at_the_end_or_the_expiration_time(book, site, clock, asked, expiration):
    held = book(once(1), initial_termination=MINUTE, expiration_time=expiration)
    granted = set_termination_time(site, ALICE, held.key, asked, clock.now)
    assert granted == (expiration or MONDAY + 17 * HOUR)


@pytest.mark.parametrize(("hour", "left"), [(5, [10]), (11, [10, 4, 10])])
def test_nothing_is_held_past_the_expiration_time(book, talks, free, hour, left):
    key = book(once(6), expiration_time=MONDAY + hour * HOUR).key
    assert free() == left
    book(once(10, 11, 17), by=BOB)
    longer = talks(agreement=key).ask(once(6), expiration_time=MONDAY + DAY)
    assert all(answer.refusal.code == "NoCapacity" for answer in longer)


def test_a_slow_clock_cannot_renew_capacity_that_was_sold_again(book, site, clock):
    held, slow = book(once(10), initial_termination=MINUTE), clock.now
    clock.advance(MINUTE)
    book(once(10), by=BOB)
    with pytest.raises(ResourceUnknown):
        set_termination_time(site, ALICE, held.key, None, slow)


def test_a_termination_time_that_has_passed_destroys_the_agreement(book, site, clock):
    set_termination_time(site, ALICE, book(once(10)).key, -MINUTE, clock.now)
    assert list_agreements(site, ALICE, clock.now) == []
    assert book(once(10)).state is State.OBSERVED


def test_a_terminated_agreement_can_be_read_and_not_renewed(book, site, clock):
    key = book(once(10)).key
    for _ in range(2):
        terminate(site, ALICE, key, "done", clock.now)
    assert read_agreement(site, ALICE, key, clock.now).state is State.TERMINATED
    with pytest.raises(TerminationTimeRejected):
        set_termination_time(site, ALICE, key, None, clock.now)


def test_an_agreement_that_ran_to_its_end_is_complete(book, site, clock):
    book(once(1))
    assert [summary.state for summary in history(site, MONDAY + DAY)] == [State.COMPLETE]


def test_another_tenant_cannot_end_an_agreement(book, site, clock):
    key = book(once(10)).key
    with pytest.raises(ResourceUnknown):
        destroy(site, BOB, key, clock.now)
    assert read_agreement(site, ALICE, key, clock.now).state is State.OBSERVED
