from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from quartermaster.client import Client, InvalidOffer, NoCapacity, OfferExpired, QuartermasterError
from quartermaster.formats.offers import build_part
from quartermaster.model.agreements.constraints import Constraints
from quartermaster.model.time.occurrences import occurrences
from quartermaster.server.application import create_application
from quartermaster.services.accounts.management import add_account
from quartermaster.services.capacity.pools import apply_pools
from quartermaster.services.site import Site
from quartermaster.store.database import sqlite_url
from tests.support import PASSWORD, POOLS
from tests.support.processes import running_server
from tests.support.threads import serving

HOUR = timedelta(hours=1)


def at(day, hour=0):
    return datetime(2040, 1, day, hour, tzinfo=UTC)


def series(client):
    hours = {9 * HOUR: 4, 10 * HOUR: 0}
    return client.reserve("compute", intervals=hours, recurrence="daily", start=at(2), end=at(5))


def held(agreement):
    return [(o.start, o.end, o.quantity.value) for o in occurrences(agreement.parts[0])]


def free(client):
    return [(v.start, v.free) for v in client.availability("compute", at(2), at(20))]


def test_each_change_is_a_version(client):
    booking = client.reserve("compute", 4, start=at(2), end=at(3))
    for change in ({"quantity": 10}, {"quantity": 2, "extend": "P2D"}, {"end": at(4)}):
        booking.change(**change)
    assert [held(version) for version in booking.versions()] == [
        [(at(2), at(3), 4)],
        [(at(2), at(3), 10)],
        [(at(2), at(5), 2)],
        [(at(2), at(4), 2)],
    ]
    assert free(client) == [(at(2), 8), (at(4), 10)]


def test_a_series_grows_only_in_its_hours_and_can_skip_one(client):
    changed = series(client).change(quantity=6, skip=at(3, 9))
    assert held(changed) == [(at(2, 9), at(2, 10), 6), (at(4, 9), at(4, 10), 6)]


def test_a_trend_is_set_and_removed(client):
    booking = client.reserve("storage", 100, start=at(1), duration="P45D")
    assert [level for *_, level in held(booking.change(trend=0.5))] == [100, 150]
    assert [level for *_, level in held(booking.change(trend=0))] == [100]


def test_ending_early_cuts_spikes_too(client):
    booking = client.reserve("compute", 1, start=at(2), end=at(9))
    booking.change(spikes=[(at(3), at(5), 2), (at(6), at(7), 3)])
    booking.change(end=at(4))
    assert free(client) == [(at(2), 9), (at(3), 7), (at(4), 10)]


def test_moving_one_occurrence_leaves_the_others_also_after_a_restart(tmp_path, clock):
    """Field case 9."""
    with Site.open(sqlite_url(tmp_path)) as site:
        apply_pools(site, POOLS, clock.now)
        add_account(site, "alice", PASSWORD)
    with running_server(tmp_path) as server, Client(server.url, "alice", PASSWORD) as client:
        booking = series(client)
        before = held(booking.change(move=(at(3, 9), at(3, 14)))), free(client)
    with running_server(tmp_path) as server, Client(server.url, "alice", PASSWORD) as client:
        assert (held(client.agreement(booking.key).read()), free(client)) == before
    starts = [at(2, 9), at(3, 14), at(4, 9)]
    assert before[0] == [(start, start + HOUR, 4) for start in starts]
    assert [start for start, nodes in before[1] if nodes == 6] == starts


@pytest.mark.parametrize("change", [{"quantity": 7}, {"extend": "P2D"}])
def test_a_change_that_does_not_fit_leaves_the_agreement_and_its_capacity(client, change):
    """Field case 10."""
    booking = client.reserve("compute", 4, start=at(2), end=at(3))
    client.reserve("compute", 4, start=at(2), end=at(3))
    client.reserve("compute", 8, start=at(4), end=at(5))
    before = booking.read(), booking.versions(), free(client)
    with pytest.raises(NoCapacity):
        booking.change(**change)
    assert (booking.read(), booking.versions(), free(client)) == before


@pytest.mark.parametrize("now", [at(1), at(7)])
def test_an_extension_cannot_pass_the_templates_longest_length(client, site, clock, now):
    """Field case 11, before the start and near the end."""
    week = Constraints(max_length=timedelta(days=7))
    apply_pools(site, [replace(POOLS[0], constraints=week)], clock.now)
    booking = client.reserve("compute", 4, start=at(2), duration="P6D")
    clock.now = now
    with pytest.raises(InvalidOffer, match="at most 7 days"):
        booking.change(extend="P6D")
    assert booking.change(extend="P1D").end == at(9)


def test_a_change_keeps_ignored_parts_and_never_drops_an_optional_one(client):
    def part(name, pool, quantity):
        return replace(
            build_part(pool, quantity, start=at(2), end=at(3), optional=name != "a"), name=name
        )

    booking = client.reserve(
        [part("a", "compute", 4), part("b", "compute", 4), part("c", "storage", 9999)]
    )
    with pytest.raises(QuartermasterError, match='without what is optional: "b"'):
        booking.change("a", quantity=8)
    changed = booking.change(extend=HOUR)
    assert [(p.name, p.end) for p in changed.parts] == [("a", at(3, 1)), ("b", at(3, 1))]
    assert [p.name for p in changed.ignored] == ["c"]
    with pytest.raises(InvalidOffer, match="Name the part to change: a, b"):
        booking.change(quantity=1)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({}, "Say what to change"),
        ({"end": at(9), "extend": HOUR}, "only one of end or extend"),
        ({"part": "man", "quantity": 1}, 'Did you mean "main"'),
        ({"skip": at(3, 8)}, "The next starts at 2040-01-03T09:00:00Z"),
    ],
)
def test_a_change_that_makes_no_sense_names_the_cause(client, change, cause):
    with pytest.raises(InvalidOffer, match=cause):
        series(client).change(**change)


def test_a_change_does_not_undo_one_made_meanwhile(client, site, clock):
    booking = client.reserve("compute", 4, start=at(2), end=at(3))
    application = create_application(site, clock=clock)

    def overtaken(environ, start_response):
        if environ["PATH_INFO"].endswith("NegotiationFactory"):
            booking.change(quantity=2)
        return application(environ, start_response)

    with (
        serving(overtaken) as url,
        Client(url, "alice", PASSWORD) as slow,
        pytest.raises(OfferExpired, match="changed meanwhile"),
    ):
        slow.agreement(booking.key).change(extend=HOUR)
    assert held(booking.read()) == [(at(2), at(3), 2)]
