from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from decimal import Decimal

import pytest

from quartermaster.model.agreements.parts import Follow, Term
from quartermaster.model.agreements.quantities import Constant, Pmf
from quartermaster.model.billing.money import Bank
from quartermaster.model.billing.prices import Tariff
from quartermaster.model.delivery.usage import Sample
from quartermaster.model.errors import InvalidOffer
from quartermaster.model.notifications import Endpoint, Event
from quartermaster.model.settings import Settings
from quartermaster.model.sharing import Quota, Sharing
from quartermaster.planner.probability.points import points_of
from quartermaster.services.agreements.queries import read_agreement
from quartermaster.services.billing import bank
from quartermaster.services.capacity.pools import apply_pools, read_settings
from quartermaster.services.notifications.subscriptions import subscribe
from quartermaster.services.site import Site
from quartermaster.services.usage.following import follow_usage
from quartermaster.services.usage.review import review_usage
from quartermaster.services.usage.samples import report_usage
from tests.support import POOLS
from tests.support.parts import ALICE, BOB, DAY, HOUR, MONDAY, once
from tests.support.settings import apply_settings

UP_TO_8 = Follow(Constant(8))
END = 24 * 40


@pytest.fixture
def use(site, clock):
    """Use an amount for some days, in which the task runs each day. Returns the agreement."""

    def use(agreement, amount, days, task=follow_usage):
        clock.now = max(clock.now, MONDAY)
        for _ in range(days):
            samples = [Sample("main", clock.now + n * HOUR, amount) for n in range(24)]
            clock.advance(DAY)
            report_usage(site, ALICE, agreement.key, samples, None, clock.now)
            task(site, clock.now)
        return read_agreement(site, ALICE, agreement.key, clock.now)

    return use


@pytest.fixture
def told(site, clock):
    """Start listening. Returns a function that takes the notices that have come."""

    def listen():
        events = frozenset({Event.TERMS_CHANGED, Event.NOT_FOLLOWED})
        # Notices only reach the outbox: no sender runs here.
        to = Endpoint("https://alice.example/notices")
        apply_settings(site, replace(read_settings(site), callback_urls=(to.address,)))
        subscribe(site, ALICE, None, to, events, None, max(clock.now, MONDAY))
        return take

    def take():
        notices = []
        with site.writing() as records:
            while due := records.outbox.due(clock.now):
                notices += [(q.message.notice.event, q.message.notice.detail) for q in due]
                for queued in due:
                    records.outbox.remove(queued)
            records.commit()
        return notices

    return listen


def points(agreement):
    return dict(points_of(agreement.parts[0].intervals[0].quantity))


def obstacle(site, clock, agreement):
    return review_usage(site, ALICE, agreement.key, 28, clock.now)[0].not_followed


def priced(site, clock, deposit):
    tariff = Tariff(currency="EUR", rates={"compute": Decimal(1)}, bank=Bank())
    apply_settings(site, Settings(tariff=tariff))
    bank.deposit(site, "alice", Decimal(deposit), "", clock.now)


def test_an_exceeded_profile_grows_after_a_day_and_the_tenant_is_told(
    any_site, book, use, told, free
):
    agreement, notices = book(once(2, 0, END, follow=UP_TO_8)), told()
    changed = use(agreement, 5, 3)
    assert (changed.version, points(changed), free(100, 110)) == (2, {5: 1}, [5])
    assert changed.parts[0].follow == UP_TO_8
    assert notices() == [(Event.TERMS_CHANGED, 'Version 2. The site refitted "main" to its usage.')]


def test_only_a_tenant_that_asks_is_followed_and_it_can_stop(book, use, talks):
    assert use(book(once(2, 0, END)), 5, 2).version == 1
    agreement = book(once(2, 48, END, follow=UP_TO_8))
    change = talks(agreement=agreement.key)
    change.commit(change.ask(once(2, 48, END))[0])
    assert points(use(agreement, 5, 2)) == {2: 1}


def test_a_profile_shrinks_after_a_week_but_keeps_its_peak(book, use):
    agreement = book(once(6, 0, END, follow=UP_TO_8))
    assert use(agreement, 0, 6).version == 1
    assert points(use(agreement, 0, 1)) == {0: 0.9999, 6: 0.0001}
    assert use(agreement, 0, 8).version == 2
    assert points(use(agreement, 6, 1))[6] == pytest.approx(1 / 16, abs=0.01)


def test_a_small_difference_changes_nothing(book, use):
    assert use(book(once(5, 0, END, follow=UP_TO_8)), 4.5, 9).version == 1


def test_the_ceiling_holds_and_is_told_once(site, clock, book, use, told):
    agreement, notices = book(once(2, 0, END, follow=UP_TO_8)), told()
    changed = use(agreement, 9, 4)
    assert (changed.version, points(changed)) == (2, {8: 1})
    assert [event for event, _ in notices()] == [Event.TERMS_CHANGED, Event.NOT_FOLLOWED]
    assert "more than its ceiling" in obstacle(site, clock, agreement)


@pytest.mark.parametrize("rule", ["NoCapacity", "quota", "approval", "funds", "budget"])
def test_what_would_refuse_the_tenant_refuses_the_site(site, clock, book, use, told, free, rule):
    follow = UP_TO_8
    if rule == "NoCapacity":
        book(once(6, 0, END), by=BOB)
    elif rule == "quota":
        quota = Quota(tenant="alice", pool="compute", peak=4)
        apply_settings(site, Settings(sharing=Sharing(quotas=(quota,))))
    elif rule == "funds":
        priced(site, clock, 3 * END)
    elif rule == "budget":
        priced(site, clock, 9 * END)
        # It would cover the new price, but not also the day that has been paid for.
        follow = replace(follow, budget=Decimal(5 * (END - 24) + 47), currency="EUR")
    agreement, notices = book(once(2, 0, END, follow=follow)), told()
    if rule == "approval":
        apply_pools(site, [replace(POOLS[0], approval=True), POOLS[1]], clock.now)
    before = free(100, 110)
    assert use(agreement, 5, 1 if rule == "budget" else 3) == agreement
    assert free(100, 110) == before
    ((event, detail),) = notices()
    assert event is Event.NOT_FOLLOWED
    assert rule.lower() in detail.lower()
    assert rule.lower() in obstacle(site, clock, agreement).lower()


def test_a_change_within_the_budget_is_paid_for(site, clock, book, use):
    priced(site, clock, 9 * END)
    total = 2 * 24 + 5 * (END - 24)
    follow = replace(UP_TO_8, budget=Decimal(total), currency="EUR")
    assert use(book(once(2, 0, END, follow=follow)), 5, 1).price.amount == 5 * (END - 24)
    (balance,), _ = bank.overview(site, clock.now, ["alice"])
    assert balance.available == 9 * END - total


def test_a_silent_meter_changes_nothing_and_is_told(site, clock, book, use):
    agreement = use(book(once(6, 0, END, follow=UP_TO_8)), 1, 3)
    clock.advance(7 * DAY)
    follow_usage(site, clock.now)
    assert read_agreement(site, ALICE, agreement.key, clock.now).version == 1
    assert "no usage" in obstacle(site, clock, agreement)
    assert use(agreement, 1, 1).version == 1
    assert obstacle(site, clock, agreement) is None


def test_the_tenants_own_change_goes_first(site, clock, book, use, talks):
    agreement = use(book(once(2, 0, END, follow=UP_TO_8)), 5, 1, task=lambda *_: None)
    change = talks(agreement=agreement.key)
    (held,) = change.ask(once(7, 0, END, follow=UP_TO_8))
    follow_usage(site, clock.now)
    assert change.commit(held).version == 2


def test_two_servers_change_it_once(any_site, site_url, clock, book, use):
    agreement = use(book(once(2, 0, END, follow=UP_TO_8)), 5, 1, task=lambda *_: None)
    with Site.open(site_url) as other, ThreadPoolExecutor(2) as threads:
        list(threads.map(follow_usage, (any_site, other), (clock.now, clock.now)))
    assert read_agreement(any_site, ALICE, agreement.key, clock.now).version == 2


def test_terms_that_could_not_be_followed_are_refused(book):
    with pytest.raises(InvalidOffer, match="do not convert"):
        book(once(2, follow=Follow(Constant(8, units="GiB"))))
    with pytest.raises(InvalidOffer, match="cannot be fixed"):
        once(2, follow=UP_TO_8, fixed=(Term.INTERVALS,))
    with pytest.raises(InvalidOffer, match="one amount"):
        Follow(Pmf(((1, 1),)))
