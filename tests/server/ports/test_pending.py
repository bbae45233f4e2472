"""Pending agreements on a real server, with a receiver of call-backs on loopback."""

import queue
from dataclasses import replace
from datetime import UTC, datetime

import pytest
from lxml import etree
from werkzeug import Request, Response

from quartermaster.model.notifications import Decision, Endpoint
from quartermaster.model.settings import Settings
from quartermaster.server.tasks.outbox_sender import send
from quartermaster.services.agreements.approvals import approve, reject
from quartermaster.services.capacity.pools import apply_pools
from tests.support import POOLS
from tests.support.official import check_officially
from tests.support.processes import running_server
from tests.support.settings import apply_settings
from tests.support.soap import NS, Tenant, constant, get, interval, offer
from tests.support.threads import serving


@pytest.fixture
def receiver(site, clock):
    calls = queue.Queue()

    @Request.application
    def application(request):
        calls.put((request.path, etree.fromstring(request.get_data())))
        return (
            Response(status=307, headers={"Location": "/on"})
            if "moved" in request.path
            else Response()
        )

    with serving(application) as url:
        apply_pools(site, [replace(POOLS[0], approval=True)], clock.now)
        apply_settings(site, Settings(callback_urls=(f"{url}/hooks",)))
        yield url, calls


def pending(address):
    acceptance = f"""<wsag:AgreementAcceptanceEPR><wsa:Address>{address}</wsa:Address>
      <wsa:ReferenceParameters><other:Order>7</other:Order></wsa:ReferenceParameters>
    </wsag:AgreementAcceptanceEPR><wsag:AgreementOffer>"""
    body = offer(interval(constant(4))).replace("<wsag:AgreementOffer>", acceptance)
    return body.replace("CreateAgreementInput", "CreatePendingAgreementInput")


def test_decisions_made_while_the_server_is_down_are_sent_when_it_is_back(
    site, alice, receiver, shared, tmp_path
):
    url, calls = receiver
    replies = [alice.send(pending(f"{url}/hooks")) for _ in range(2)]
    check_officially(shared, replies[0].body)
    assert (
        alice.send(get("wsag:AgreementState"), replies[0].address).text("wsag:State") == "Pending"
    )
    first, second = (reply.address.rpartition("/")[2] for reply in replies)
    approve(site, first, datetime.now(UTC))
    reject(site, second, "Full <this> week", datetime.now(UTC))
    with running_server(tmp_path / "site") as server:
        envelopes = [calls.get(timeout=60)[1] for _ in range(2)]
        states = (
            Tenant(server.url).send(
                get("wsag:AgreementState"), f"{server.url}/services/Agreement/{key}"
            )
            for key in (first, second)
        )
        assert [reply.text("wsag:State") for reply in states] == ["Observed", "Rejected"]
    for envelope in envelopes:
        check_officially(shared, envelope[1][0])
    paths = ("other:Order", "qmb:key", "qmb:reason")
    assert [
        (etree.QName(e[1][0]).localname, *(e.findtext(f".//{path}", None, NS) for path in paths))
        for e in envelopes
    ] == [
        ("AcceptAgreementInput", "7", first, None),
        ("RejectAgreementInput", "7", second, "Full <this> week"),
    ]


def test_an_address_that_the_operator_did_not_allow_is_refused(alice, receiver):
    url, calls = receiver
    assert "does not call" in alice.send(pending(f"{url}/admin")).description
    assert alice.send(get("qm:AgreementSummary")).all("qm:AgreementSummary") == []
    assert calls.empty()


def test_a_redirect_is_not_followed(receiver):
    url, calls = receiver
    to = Endpoint(f"{url}/hooks/moved")
    assert not send(Decision(to=to, agreement_key="a", agreement_id="b", accepted=True))
    assert [path for path, _ in calls.queue] == ["/hooks/moved"]
