from dataclasses import replace
from decimal import Decimal

import pytest

from quartermaster.model.agreements.agreement import Offer, State
from quartermaster.model.agreements.parts import Term
from quartermaster.model.agreements.quantities import Range
from quartermaster.model.agreements.queue import MOST_WAITING, as_soon_as_possible
from quartermaster.model.agreements.shortfalls import NoCapacity
from quartermaster.model.billing.money import Bank, Funding
from quartermaster.model.billing.prices import Price, Tariff
from quartermaster.model.errors import InvalidOffer, InvalidRequest, LimitReached
from quartermaster.model.notifications import Endpoint
from quartermaster.model.settings import Settings
from quartermaster.services.agreements import queue
from quartermaster.services.agreements.approvals import approve
from quartermaster.services.agreements.lifetime import terminate
from quartermaster.services.agreements.queries import list_agreements, read_any_agreement
from quartermaster.services.billing.bank import balance
from quartermaster.services.capacity.pools import apply_pools
from quartermaster.services.site_service import SiteService
from tests.support import POOLS
from tests.support.notices import deliver_next
from tests.support.parts import ALICE, BOB, DAY, HOUR, MINUTE, MONDAY, once
from tests.support.priced import PRICED
from tests.support.settings import apply_settings

pytestmark = pytest.mark.parametrize("dialect", ["sqlite"])


@pytest.fixture
def wait(site, clock):
    def wait(*parts, by=ALICE, acceptance=None, **terms):
        offer = Offer(parts, **{"wait_until": 300 * DAY} | terms)
        service = SiteService(site, clock.now)
        return service.create_agreement(by, offer, may_wait=True, acceptance=acceptance)

    return wait


@pytest.fixture
def served(site, clock):
    """The agreements as they are after a pass."""

    def served(*agreements):
        queue.serve_queue(site, clock.now)
        return [read_any_agreement(site, each.key, clock.now) for each in agreements]

    return served


@pytest.fixture
def cancel(site, clock):
    return lambda agreement, by=BOB: terminate(site, by, agreement.key, None, clock.now)


@pytest.fixture
def full(book):
    return book(once(10), by=BOB)


def priced(rate, funds=100):
    bank = Bank(funding=Funding(amount=Decimal(funds), every=365 * DAY))
    return Settings(tariff=Tariff(currency="EUR", rates={"compute": Decimal(rate)}, bank=bank))


def test_freed_room_goes_to_the_oldest_requests_that_fit(full, wait, served, cancel, free):
    requests = [wait(once(nodes)) for nodes in (6, 5, 4, 1)]
    assert [each.place for each in served(*requests)] == [1, 2, 3, 4]
    cancel(full)
    after = served(*requests)
    assert [each.place for each in after] == [None, 1, None, 2]
    assert [each.state for each in after] == [State.OBSERVED, State.PENDING] * 2
    assert (after[0].termination_time, free()) == (MONDAY + 17 * HOUR, [10, 0, 10])


def test_what_fits_is_booked_at_once_and_a_repeat_keeps_its_place(wait, site, clock):
    assert wait(once(8)).state is State.OBSERVED
    first, again = wait(once(8), agreement_id="job"), wait(once(8), agreement_id="job")
    assert (again.key, again.place) == (first.key, 1)
    assert {each.place for each in list_agreements(site, ALICE, clock.now)} == {None, 1}


def test_a_newcomer_gets_only_what_the_queue_leaves(full, wait, served, cancel, site, clock):
    (request,) = served(wait(once(6)))
    cancel(full)
    service = SiteService(site, clock.now)
    with pytest.raises(NoCapacity):
        service.create_agreement(BOB, Offer((once(5),)))
    assert service.create_agreement(BOB, Offer((once(4),))).state is State.OBSERVED
    assert read_any_agreement(site, request.key, clock.now).state is State.OBSERVED


def test_room_that_comes_during_a_pass_goes_to_the_oldest(full, wait, served, cancel, monkeypatch):
    first, second = wait(once(6)), wait(once(6))
    search = queue._search

    def cancelling(site, request, now):
        if request.key == second.key:
            cancel(full)
        return search(site, request, now)

    monkeypatch.setattr(queue, "_search", cancelling)
    assert [each.state for each in served(first, second)] == [State.OBSERVED, State.PENDING]


def test_nothing_is_searched_until_room_comes(full, wait, served, book, monkeypatch):
    (request,) = served(wait(once(6)))
    book(once(3, 20, 22))
    monkeypatch.setattr(queue, "_search", lambda *_: pytest.fail("It searched."))
    assert served(request)[0].place == 1


def test_a_request_from_now_gets_its_whole_length_after_an_expiry(book, wait, served, clock):
    now = replace(once(10), start=clock.now, end=clock.now + HOUR, from_now=(Term.START, Term.END))
    book(now, by=BOB)
    (request,) = served(wait(now))
    clock.now += HOUR
    (booked,) = served(request)
    assert (booked.state, booked.start, booked.end) == (State.OBSERVED, clock.now, clock.now + HOUR)


def test_added_capacity_is_offered_to_the_queue(full, wait, served, site, clock):
    (request,) = served(wait(once(2)))
    apply_pools(site, [replace(POOLS[0], capacity=12), *POOLS[1:]], clock.now)
    assert served(request)[0].state is State.OBSERVED


def test_a_degraded_agreement_gets_room_before_the_queue(book, wait, served, cancel, site, clock):
    leaving = book(once(5), by=BOB)
    clock.now += MINUTE
    promised = book(once(5))
    apply_pools(site, [replace(POOLS[0], capacity=6), *POOLS[1:]], clock.now, displace=True)
    promised, request = served(promised, wait(once(3)))
    assert promised.degradations
    cancel(leaving)
    assert served(request)[0].place == 1


def test_a_request_uses_no_quota_until_it_is_booked(full, wait, served, cancel, site):
    apply_settings(site, PRICED)
    requests = wait(once(5)), wait(once(5))
    cancel(full)
    first, second = served(*requests)
    assert (first.state, second.place) == (State.OBSERVED, 1)
    assert "quota" in second.reason.lower()


def test_a_request_is_charged_when_booked_and_never_above_its_price(
    full, wait, served, cancel, site, clock
):
    apply_settings(site, priced(1))
    plain, generous = wait(once(2)), wait(once(2), budget=Price(Decimal(40), "EUR"))
    assert (plain.price.amount, balance(site, "alice", clock.now).available) == (16, 100)
    apply_settings(site, priced(2))
    cancel(full)
    plain, generous = served(plain, generous)
    assert (plain.place, generous.state, generous.price.amount) == (1, State.OBSERVED, 32)
    assert balance(site, "alice", clock.now).available == 68
    apply_settings(site, priced(1))
    clock.now += MINUTE
    assert served(plain)[0].state is State.OBSERVED


def test_a_request_that_cannot_be_paid_for_takes_no_room(full, wait, served, cancel, site, free):
    apply_settings(site, priced(1, funds=10))
    requests = wait(once(10)), wait(once(1))
    cancel(full)
    assert [each.place for each in served(*requests)] == [1, None]
    assert free() == [10, 9, 10]


def test_the_queue_is_no_way_around_approval(full, wait, served, cancel, site, clock, free):
    apply_pools(site, [replace(POOLS[0], approval=True)], clock.now)
    request = wait(once(6))
    with pytest.raises(InvalidRequest, match="waits in the queue"):
        approve(site, request.key, clock.now)
    cancel(full)
    (held,) = served(request)
    assert (held.state, held.place, free()) == (State.PENDING, None, [10, 4, 10])
    assert approve(site, request.key, clock.now).state is State.OBSERVED


def test_a_withdrawn_or_lapsed_request_is_never_booked(
    full, wait, served, cancel, site, clock, free
):
    apply_settings(site, Settings(callback_urls=("https://shop.example/",)))
    to, sent = Endpoint("https://shop.example/7"), []
    withdrawn, late = wait(once(1)), wait(once(1), wait_until=MINUTE, acceptance=to)
    cancel(withdrawn, ALICE)
    cancel(full)
    clock.now += MINUTE
    served()
    assert [each.state for each in served(withdrawn, late)] == [State.TERMINATED, State.EXPIRED]
    while deliver_next(site, lambda message: sent.append(message) or True, clock.now):
        pass
    assert [(each.accepted, "deadline" in each.reason) for each in sent] == [(False, True)]
    assert free() == [10]


def test_a_request_waits_only_while_it_can_still_start(full, wait):
    assert wait(once(1)).termination_time == MONDAY + 9 * HOUR
    assert wait(once(1, duration=2 * HOUR)).termination_time == MONDAY + 15 * HOUR
    with pytest.raises(InvalidOffer, match="366 days"):
        wait(once(1), wait_until=367 * DAY)


def test_a_tenant_has_only_so_many_requests(full, wait):
    for _ in range(MOST_WAITING):
        wait(once(1))
    with pytest.raises(LimitReached):
        wait(once(1))
    assert wait(once(1), by=BOB).place == MOST_WAITING + 1


def test_asap_books_the_earliest_start_at_full_size(book):
    book(once(6), by=BOB)
    booked = book(*as_soon_as_possible(Offer((once(Range(2, 8), 8, 10),))).parts)
    assert (booked.start, booked.end) == (MONDAY + 17 * HOUR, MONDAY + 19 * HOUR)
    assert booked.parts[0].intervals[0].quantity.value == 8
