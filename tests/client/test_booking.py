import subprocess
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

import quartermaster.client
from quartermaster.client import (
    AgreementIdInUse,
    Client,
    Constant,
    Interval,
    InvalidOffer,
    InvalidRequest,
    NoCapacity,
    NotAuthenticated,
    Offer,
    Part,
    Pmf,
    Pool,
    Range,
    ResourceUnknown,
    State,
)
from tests.support import PASSWORD

START, END = datetime(2040, 1, 2, 9, tzinfo=UTC), datetime(2040, 1, 2, 17, tzinfo=UTC)
DAY = {"start": START, "end": END}


def part(name, pool, quantity):
    return Part(name=name, pool=pool, intervals=(Interval(timedelta(0), quantity),), **DAY)


def test_importing_the_client_loads_nothing_of_the_server():
    code = "import sys, quartermaster.client; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert loaded & {"zeep", "spyne", "sqlalchemy"} == set()


def test_the_manual_names_the_whole_public_surface():
    manual = (Path(__file__).parents[2] / "docs" / "client.md").read_text()
    assert [name for name in quartermaster.client.__all__ if f"`{name}" not in manual] == []


@pytest.mark.parametrize(
    "path", ["/", "/services/AgreementFactory", "/services/AgreementFactory?wsdl"]
)
def test_the_url_is_the_servers_or_the_factorys(server, path):
    with Client(server + path, "alice", PASSWORD) as client:
        assert client.pools()[0] == Pool("compute", 10, "nodes", 0.99, 0)


def test_a_booking_reads_back_as_it_was_made(client):
    booking = client.reserve(
        "compute", 4, start="2040-01-02T10:00+01:00", duration="PT8H", name="<a>&"
    )
    agreement = booking.read()
    assert (agreement.state, agreement.name) == (State.OBSERVED, "<a>&")
    assert agreement.parts == (part("main", "compute", Constant(4)),)
    assert client.agreement(agreement.agreement_id).address == booking.address


def test_a_dict_is_a_pmf_and_a_refusal_carries_its_shortfall(client):
    for _ in range(2):
        booking = client.reserve("compute", {2: 0.95, 8: 0.05}, **DAY)
    assert booking.read().parts[0].intervals[0].quantity == Pmf(((2, 0.95), (8, 0.05)))
    with pytest.raises(NoCapacity) as refusal:
        client.reserve("compute", {2: 0.95, 8: 0.05}, **DAY)
    assert refusal.value.shortfall.probability == pytest.approx(0.95**3, abs=1e-4)


def test_intervals_recur_on_the_zones_clock(client):
    hours = {timedelta(hours=9): 10, timedelta(hours=10): 0}
    client.reserve(
        "compute", intervals=hours, recurrence="daily", time_zone="Europe/Berlin", end="never"
    )
    client.reserve("compute", 1, start="2027-03-29T08:00Z", duration="PT1H")
    with pytest.raises(NoCapacity):
        client.reserve("compute", 1, start="2027-03-29T07:00Z", duration="PT1H")


def test_parts_are_admitted_all_or_nothing(client):
    web = part("web", "compute", Range(2, 20))
    with pytest.raises(NoCapacity, match="storage"):
        client.reserve([web, part("disk", "storage", Constant(3, units="TB"))])
    assert client.agreements() == []
    agreement = client.reserve(Offer((web,), agreement_id="shop")).read()
    assert (agreement.agreement_id, agreement.parts[0].intervals[0].quantity.value) == ("shop", 10)


def test_an_id_books_once(client):
    keys = {client.reserve("compute", 10, agreement_id="job", **DAY).key for _ in range(2)}
    assert len(keys) == 1
    with pytest.raises(AgreementIdInUse):
        client.reserve("compute", 9, agreement_id="job", **DAY)


def test_an_agreement_is_renewed_terminated_and_destroyed(client, clock):
    booking = client.reserve("compute", 10, **DAY)
    assert booking.renew(timedelta(hours=1)) == clock.now + timedelta(hours=1)
    assert booking.renew(START) == START
    assert booking.renew() == END
    booking.terminate(reason="Not needed")
    assert booking.read().state is State.TERMINATED
    booking.destroy()
    with pytest.raises(ResourceUnknown):
        booking.read()


def test_what_xml_cannot_carry_is_refused_before_it_is_sent(client):
    booking = client.reserve("compute", 1, end="never")
    with pytest.raises(InvalidRequest, match="no offset"):
        booking.renew(START.replace(tzinfo=None))
    with pytest.raises(InvalidRequest, match="control character"):
        booking.terminate(reason="\x00")
    assert booking.renew() is None


def test_a_committed_hold_outlives_its_lifetime(client, clock):
    with client.hold("compute", 10, **DAY) as hold:
        assert hold.read().termination_time == clock.now + timedelta(minutes=5)
        hold.commit()
    clock.advance(timedelta(hours=1))
    assert hold.read().termination_time == END


def test_leaving_a_hold_frees_it_also_on_an_error(client):
    with client.hold("compute", 10, **DAY), pytest.raises(NoCapacity):
        client.reserve("compute", 1, **DAY)
    with pytest.raises(KeyError), client.hold("compute", 10, **DAY):
        raise KeyError
    assert client.agreements() == []


def test_a_hold_that_ran_out_cannot_be_committed(client, clock):
    with client.hold("compute", 10, lifetime=timedelta(seconds=2), **DAY) as hold:
        clock.advance(timedelta(seconds=3))
        with pytest.raises(ResourceUnknown):
            hold.commit()


def test_a_tenant_finds_only_its_own_agreements(client, server):
    booking = client.reserve("compute", 1, **DAY)
    with Client(server, "bob", PASSWORD) as bob, pytest.raises(ResourceUnknown):
        bob.agreement(booking.address)
    with Client(server, "alice", "wrong") as stranger, pytest.raises(NotAuthenticated):
        stranger.agreements()


@pytest.mark.parametrize(
    ("what", "terms", "error", "cause"),
    [
        ("compute", {"start": START}, InvalidOffer, "either an end"),
        ("compute", {"end": END.replace(tzinfo=None)}, InvalidOffer, "no offset"),
        ("compute", {"duration": timedelta.max}, InvalidOffer, "9999"),
        ("compute", {"intervals": {}, **DAY}, InvalidOffer, "quantity or intervals"),
        ("compute", {"timezone": "UTC", **DAY}, TypeError, "time_zone"),
        ("comput", DAY, InvalidOffer, "comput"),
        ([part("web", "compute", Constant(1))], {}, TypeError, "own terms"),
    ],
)
def test_bad_terms_name_their_cause(client, what, terms, error, cause):
    with pytest.raises(error, match=cause):
        client.reserve(what, 1, **terms)
