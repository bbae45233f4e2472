"""Tenants that speak plain HTTP, so that no retry in a client library can hide a failure."""

from concurrent.futures import ProcessPoolExecutor
from datetime import UTC, datetime, timedelta
from multiprocessing import get_context

import requests
from lxml import etree

from quartermaster.model.agreements.agreement import Offer
from quartermaster.model.agreements.parts import Interval, Part
from quartermaster.model.agreements.quantities import Constant
from quartermaster.wire.agreement.offers import write_offer
from tests.support import PASSWORD

SOAP = "http://schemas.xmlsoap.org/soap/envelope/"
WSAG = "http://schemas.ggf.org/graap/2007/03/ws-agreement"
PROPERTIES = "http://docs.oasis-open.org/wsrf/rp-2"
# These servers run on the real clock, so the bookings lie ahead of it.
FIRST_DAY = datetime(datetime.now(UTC).year + 2, 1, 1, tzinfo=UTC)
TIMEOUT_SECONDS = 120


def offer_of(nodes, agreement_id, day=0, **fields):
    start = FIRST_DAY + timedelta(days=day)
    intervals = (Interval(timedelta(0), Constant(nodes)),)
    part = Part(pool="compute", start=start, end=start + timedelta(hours=8), intervals=intervals)
    return Offer((part,), agreement_id=agreement_id, **fields)


def _call(address, request):
    envelope = etree.Element(f"{{{SOAP}}}Envelope")
    etree.SubElement(envelope, f"{{{SOAP}}}Body").append(request)
    response = requests.post(
        address,
        data=etree.tostring(envelope),
        headers={"Content-Type": "text/xml; charset=utf-8", "SOAPAction": '""'},
        auth=("alice", PASSWORD),
        timeout=TIMEOUT_SECONDS,
    )
    return response.ok, etree.fromstring(response.content)


def book(url, offer):
    """("admitted", the agreement's key), or (the fault's code, its text)."""
    request = etree.Element(f"{{{WSAG}}}CreateAgreementInput")
    request.append(write_offer(offer))
    ok, reply = _call(f"{url}/services/AgreementFactory", request)
    if ok:
        return "admitted", reply.findtext(".//{*}Address").rpartition("/")[2]
    return reply.findtext(".//{*}ErrorCode"), reply.findtext(".//faultstring")


def state_of(url, key):
    """The agreement's state, or the fault's code."""
    request = etree.Element(f"{{{PROPERTIES}}}GetResourceProperty", nsmap={"wsag": WSAG})
    request.text = "wsag:AgreementState"
    ok, reply = _call(f"{url}/services/Agreement/{key}", request)
    return reply.findtext(f".//{{{WSAG}}}State" if ok else ".//{*}ErrorCode")


def _book_when_all_are_ready(barrier, url, offers):
    barrier.wait(TIMEOUT_SECONDS)
    return [book(url, offer) for offer in offers]


def race(urls, offers_by_process):
    """One process for each list of offers, all let loose at once. Their outcomes, by process."""
    context, processes = get_context("spawn"), len(offers_by_process)
    with context.Manager() as manager, ProcessPoolExecutor(processes, context) as pool:
        barrier = manager.Barrier(processes)
        runs = [
            pool.submit(_book_when_all_are_ready, barrier, urls[index % len(urls)], offers)
            for index, offers in enumerate(offers_by_process)
        ]
        return [run.result() for run in runs]
