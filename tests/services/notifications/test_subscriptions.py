from concurrent.futures import ThreadPoolExecutor

import pytest
from sqlalchemy import Engine, event

from quartermaster.model.accounts import Account, Role
from quartermaster.model.agreements.shortfalls import NoCapacity
from quartermaster.model.errors import NotAllowed, ResourceUnknown
from quartermaster.model.notifications import (
    Event,
    FirstLifetimeRefused,
    LifetimeRefused,
    SubscriptionRefused,
)
from quartermaster.model.settings import Settings
from quartermaster.services.agreements.lifetime import set_termination_time, terminate
from quartermaster.services.capacity import maintenance
from quartermaster.services.notifications.outbox import deliver, due_messages
from quartermaster.services.notifications.subscriptions import (
    SUBSCRIPTIONS,
    notify,
    renew_subscription,
    unsubscribe,
    warn_of_expiry,
)
from quartermaster.services.site import Site
from tests.support.notices import HOOKS, drain, listen
from tests.support.parts import ALICE, BOB, DAY, HOUR, MINUTE, MONDAY, once
from tests.support.settings import apply_settings


@pytest.fixture(autouse=True)
def _hooks_are_allowed(site):
    apply_settings(site, Settings(callback_urls=(HOOKS,)))


def news(site, now):
    warn_of_expiry(site, now)
    return [(notice.event, notice.state) for notice in drain(site, now)]


def test_a_subscriber_hears_of_its_own_agreements_and_chosen_events(site, clock, book):
    first = book(once(1), agreement_id="first")
    everything = listen(site, clock.now)
    one = listen(site, clock.now, key=first.key)
    cuts = listen(site, clock.now, Event.DEGRADED)
    book(once(1), agreement_id="second")
    book(once(1), by=BOB)
    with pytest.raises(NoCapacity):
        book(once(99))
    terminate(site, ALICE, first.key, None, clock.now)
    maintenance.plan(site, "compute", MONDAY, None, clock.now, displace=True)
    notices = drain(site, clock.now)
    assert [
        [(n.agreement_id, n.event, n.state) for n in notices if n.subscription == s.key]
        for s in (everything, one, cuts)
    ] == [
        [
            ("second", "StateChanged", "Observed"),
            ("first", "StateChanged", "Terminated"),
            ("second", "Degraded", "Observed"),
        ],
        [("first", "StateChanged", "Terminated")],
        [("second", "Degraded", "Observed")],
    ]
    assert len({notice.id for notice in notices}) == 5


def test_what_is_another_tenants_cannot_be_watched_or_changed(site, clock, book):
    key, subscription = book(once(1)).key, listen(site, clock.now)
    with pytest.raises(ResourceUnknown):
        listen(site, clock.now, by=BOB, key=key)
    with pytest.raises(NotAllowed):
        listen(site, clock.now, by=Account("bob", Role.OPERATOR), key=key)
    with pytest.raises(ResourceUnknown):
        unsubscribe(site, BOB, subscription.key, clock.now)
    with pytest.raises(ResourceUnknown):
        renew_subscription(site, BOB, subscription.key, DAY, clock.now)


def test_only_allowed_addresses_are_taken_and_called(site, clock, book):
    for address, reason in [
        ("https://shop.example/admin", "not call"),
        (HOOKS + "/a" * 9999, "limit"),
    ]:
        with pytest.raises(SubscriptionRefused, match=reason):
            listen(site, clock.now, to=address)
    listen(site, clock.now)
    book(once(1))
    apply_settings(site, Settings())
    assert (drain(site, clock.now), due_messages(site, clock.now + DAY)) == ([], [])


def test_a_tenant_has_a_limited_number_of_live_subscriptions(site, clock, book):
    key = book(once(1)).key
    listen(site, clock.now, key=key)
    for _ in range(SUBSCRIPTIONS - 1):
        listen(site, clock.now)
    with pytest.raises(SubscriptionRefused, match="limit"):
        listen(site, clock.now)
    assert listen(site, clock.now, by=BOB).tenant == "bob"
    terminate(site, ALICE, key, None, clock.now)
    assert listen(site, clock.now).tenant == "alice"


def test_a_subscription_lasts_until_its_time_unless_it_is_renewed(site, clock, book):
    for life in (0 * DAY, 367 * DAY, clock.now - DAY):
        with pytest.raises(FirstLifetimeRefused, match="within 366 days"):
            listen(site, clock.now, until=life)
    lapsing, renewed = (listen(site, clock.now, until=HOUR) for _ in range(2))
    with pytest.raises(LifetimeRefused):
        renew_subscription(site, ALICE, renewed.key, -HOUR, clock.now)
    assert renew_subscription(site, ALICE, renewed.key, DAY, clock.now).until == clock.now + DAY
    clock.advance(HOUR)
    book(once(1))
    assert [notice.subscription for notice in drain(site, clock.now)] == [renewed.key]
    with pytest.raises(ResourceUnknown):
        renew_subscription(site, ALICE, lapsing.key, DAY, clock.now)


def test_unsubscribing_drops_what_is_waiting_but_lapsing_does_not(site, clock, book):
    ended, lapsed = (listen(site, clock.now, until=HOUR) for _ in range(2))
    book(once(1))
    unsubscribe(site, ALICE, ended.key, clock.now)
    warn_of_expiry(site, clock.now + DAY)
    assert [notice.subscription for notice in drain(site, clock.now + DAY)] == [lapsed.key]
    warn_of_expiry(site, clock.now + 2 * DAY)
    with site.reading() as records:
        assert records.subscriptions.stale(clock.now + 9 * DAY) == []


def test_a_notice_is_repeated_with_its_id_and_the_next_waits_for_it(site, clock, book):
    listen(site, clock.now)
    for name in "abc":
        book(once(1), agreement_id=name)
    failed = drain(site, clock.now, lambda message: False)
    assert drain(site, clock.now + MINUTE / 60) == []
    later = drain(site, clock.now + MINUTE)
    assert ([notice.agreement_id for notice in later], failed) == (["a", "b", "c"], later[:1])


def test_notices_to_a_dead_receiver_are_given_up_after_a_week(site, clock, book):
    listen(site, clock.now)
    book(once(1))
    book(once(1))
    tried = [len(drain(site, clock.now + days * DAY, lambda m: False)) for days in (6, 7, 8)]
    assert tried == [1, 2, 0]


def test_a_notice_that_one_server_has_sent_is_not_sent_by_another(site, clock, book):
    listen(site, clock.now)
    book(once(1))
    (seen_by_both,) = due_messages(site, clock.now)
    drain(site, clock.now)
    book(once(1))
    sent = []
    deliver(site, seen_by_both, sent.append, clock.now)
    assert (sent, len(drain(site, clock.now))) == ([], 1)


def test_expiry_is_warned_of_once_and_again_after_a_renewal(site, clock, book):
    key = book(once(1), initial_termination=3 * HOUR).key
    listen(site, clock.now)
    warning, start = [("Expiring", "Observed")], clock.now
    assert [news(site, start + hours * HOUR) for hours in (1.9, 2, 2.5)] == [[], warning, []]
    set_termination_time(site, ALICE, key, start + 5 * HOUR, start + 2.5 * HOUR)
    assert [news(site, start + hours * HOUR) for hours in (3, 4, 5, 5.1, 6, 7)] == [
        [],
        warning,
        [("StateChanged", "Expired")],
        [],
        [],
        [],
    ]


def test_an_end_in_downtime_is_told_once_by_two_servers(site, site_url, clock, book):
    book(once(1), initial_termination=MINUTE)
    book(once(1))
    terminate(site, ALICE, book(once(1)).key, None, clock.now)
    listen(site, clock.now + HOUR)
    later = MONDAY + 9 * DAY
    with Site.open(site_url) as other, ThreadPoolExecutor() as threads:
        list(threads.map(warn_of_expiry, [site, other] * 2, [later] * 4))
    assert news(site, later) == [("StateChanged", "Complete")]


def test_with_no_subscriber_a_notice_costs_one_query(site, clock, book):
    agreement, statements = book(once(1)), []

    def count(_connection, _cursor, statement, *_):
        statements.append(statement)

    with site.writing() as records:
        event.listen(Engine, "before_cursor_execute", count)
        try:
            notify(records, agreement, Event.STATE_CHANGED, "", clock.now)
        finally:
            event.remove(Engine, "before_cursor_execute", count)
    assert len(statements) == 1
