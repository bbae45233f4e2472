"""From a tenant's Subscribe to the notice in its inbox."""

from datetime import UTC, datetime, timedelta

import pytest
from werkzeug import Request, Response

from quartermaster.client import Client, Event, InvalidRequest, ResourceUnknown, read_notices
from quartermaster.server.tasks.outbox_sender import send
from quartermaster.services.notifications.outbox import deliver, due_messages
from tests.support import PASSWORD
from tests.support.samples import allow_calls
from tests.support.soap import envelope, offer
from tests.support.threads import serving

DAY = {"start": "2040-01-02T09:00Z", "duration": "PT8H"}
WEEK = timedelta(days=7)


@pytest.fixture
def bodies():
    return []


@pytest.fixture
def inbox(site, bodies):
    @Request.application
    def receive(request):
        bodies.append(request.get_data())
        return Response(status=202)

    with serving(receive) as url:
        allow_calls(site, url)
        yield url


@pytest.fixture
def told(site, clock, bodies):
    """Sends what is due, and gives all that has arrived."""

    def told():
        while letters := due_messages(site, clock.now):
            deliver(site, letters[0], send, clock.now)
        return [notice for body in bodies for notice in read_notices(body)]

    return told


def test_a_subscription_at_the_factory_covers_later_agreements_of_its_tenant_only(
    client, server, inbox, told
):
    subscription = client.subscribe(inbox)
    with Client(server, "bob", PASSWORD) as bob:
        bob.reserve("compute", 1, **DAY).terminate()
    client.reserve("compute", 1, **DAY, agreement_id="<mine> & co").terminate()
    assert {(n.subscription, n.agreement_id) for n in told()} == {(subscription.key, "<mine> & co")}
    assert (told()[-1].event, told()[-1].state) == (Event.STATE_CHANGED, "Terminated")


def test_a_subscription_to_an_agreement_tells_only_its_chosen_events(client, inbox, told):
    watched, other = (client.reserve("compute", 1, **DAY) for _ in range(2))
    watched.subscribe(inbox, ["terms-changed", Event.DEGRADED])
    for booking in (watched, other):
        booking.change(quantity=2)
        booking.terminate()
    assert [(n.event, n.agreement_key) for n in told()] == [(Event.TERMS_CHANGED, watched.key)]


def test_a_subscription_is_renewed_and_ended_at_its_own_address(client, inbox, clock, told):
    subscription = client.subscribe(inbox, "StateChanged", until=WEEK)
    assert subscription.until == clock.now + WEEK
    found = client.subscription(subscription.address)
    assert found.renew(clock.now + 2 * WEEK) == found.until == clock.now + 2 * WEEK
    assert found.renew() == clock.now + timedelta(days=366)
    found.unsubscribe()
    client.reserve("compute", 1, **DAY).terminate()
    assert told() == []
    with pytest.raises(ResourceUnknown):
        subscription.renew()


def test_a_refused_subscription_says_why(client, inbox, server):
    for url, options, cause in (
        (server, {}, "allow that address"),
        (f"{inbox}/\x00", {}, "go to a URL"),
        (inbox, {"events": "Degarded"}, 'Did you mean "Degraded"'),
        (inbox, {"until": -WEEK}, "must end after"),
        (inbox, {"until": datetime(2040, 1, 1, tzinfo=UTC)}, "within 366 days"),
        (inbox, {"until": datetime(2027, 1, 2)}, "until"),  # noqa: DTZ001
    ):
        with pytest.raises(InvalidRequest, match=cause):
            client.subscribe(url, **options)
    with pytest.raises(ResourceUnknown, match="key or the address"):
        client.subscription("../AgreementFactory")


def test_a_body_that_is_no_notice_is_refused(client, inbox, told, bodies):
    client.subscribe(inbox)
    client.reserve("compute", 1, **DAY).terminate()
    assert told()
    for body in (b"", b"{}", envelope(offer()).encode(), bodies[0].replace(b"StateCh", b"Ch")):
        with pytest.raises(InvalidRequest):
            read_notices(body)
