"""A request counts once for its account's wsa:MessageID."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from threading import Barrier

import pytest
from lxml import etree

from quartermaster.server.application import create_application
from quartermaster.services.admin.retention import purge_rows
from quartermaster.services.agreements.queries import history
from quartermaster.services.site import Site
from quartermaster.services.unit_of_work import UnitOfWork
from tests.support import PASSWORD
from tests.support.parts import HOUR
from tests.support.soap import DESTROY, constant, get, interval, offer, pmf, renew
from tests.support.threads import serving

ID = "<wsa:MessageID>urn:uuid:1</wsa:MessageID>"


def adjust(amount, operation="Acquire"):
    return f"<qmb:{operation}><qmb:amount>{amount}</qmb:amount></qmb:{operation}>"


def acquired(tenant, address):
    return float(tenant.send(get("qmb:Delivery"), address).text("qmb:acquired"))


def content(reply):
    assert reply.status == 200, reply.description
    return etree.tostring(reply.body)


@pytest.fixture
def running(alice, clock):
    return alice.send(offer(interval(pmf((2, 0.5), (8, 0.5))), start=clock.now.isoformat())).address


def test_an_acquire_counts_once_however_it_is_spelt(alice, running):
    first = alice.send(adjust(2), running, ID)
    alice.send(adjust(1), running)
    respelt = '<Acquire xmlns="urn:quartermaster:bargaining:1"> <amount>2</amount> </Acquire>'
    assert content(alice.send(respelt, running, ID)) == content(first)
    assert acquired(alice, running) == 3


def test_a_repeat_gets_the_first_reply_whatever_has_happened_since(alice, running, clock):
    requests = [(offer(interval(constant(1))), None)]
    requests += [(renew("PT3H", "RequestedLifetimeDuration"), running), (DESTROY, running)]
    first = [content(alice.send(body, to, ID)) for body, to in requests]
    clock.advance(HOUR)
    assert [content(alice.send(body, to, ID)) for body, to in requests] == first


def test_another_body_address_or_account_is_another_request(alice, running):
    bob, one = replace(alice, auth=("bob", PASSWORD)), offer(interval(constant(1)))
    mine, his = (each.send(one, header=ID).address for each in (alice, bob))
    assert mine != his
    for body in (adjust(2), adjust(3), adjust(1, "Release")):
        alice.send(body, running, ID)
    assert acquired(alice, running) == 4
    for address in (mine, running):
        alice.send(DESTROY, address, ID)
        assert alice.send(get("wsag:Terms"), address, ID).code == "ResourceUnknown"


def test_a_refused_request_is_judged_anew(alice, running):
    assert alice.send(adjust(1, "Release"), running, ID).code == "InvalidRequest"
    alice.send(adjust(3), running)
    assert alice.send(adjust(1, "Release"), running, ID).text("qmb:acquired") == "2"


@pytest.mark.parametrize("nodes", [1, 10], ids=["room for both", "room for one"])
def test_copies_that_reach_two_servers_at_once_book_once(
    any_site, site_url, alice, clock, monkeypatch, nodes
):
    barrier, transaction = Barrier(2, timeout=20), Site.transaction

    def together(*arguments):
        barrier.wait()
        return transaction(*arguments)

    with Site.open(site_url) as other, serving(create_application(other, clock=clock)) as url:
        monkeypatch.setattr(Site, "transaction", together)
        with ThreadPoolExecutor() as threads:
            first, second = threads.map(
                lambda tenant: tenant.send(offer(interval(constant(nodes))), header=ID).address,
                (alice, replace(alice, server=url)),
            )
    assert first == second
    assert len(history(any_site, clock.now)) == 1


@pytest.mark.parametrize("has_committed", [False, True])
def test_a_failure_on_either_side_of_the_commit_counts_once(
    alice, running, monkeypatch, has_committed
):
    commit = UnitOfWork.commit

    def fail(work):
        if has_committed:
            commit(work)
        raise RuntimeError

    with monkeypatch.context() as patch:
        patch.setattr(UnitOfWork, "commit", fail)
        assert alice.send(adjust(2), running, ID).code == "InternalError"
    assert alice.send(adjust(2), running, ID).text("qmb:acquired") == "2"
    assert acquired(alice, running) == 2


def test_replies_are_kept_for_a_day_and_reads_store_none(alice, running, site, clock):
    alice.send(adjust(2), running, ID)
    alice.send(get("wsag:Terms"), running, ID)
    assert purge_rows(site, clock.now + 23 * HOUR, dry_run=True)["replies"] == 0
    assert purge_rows(site, clock.now + 25 * HOUR, dry_run=True)["replies"] == 1
