"""The checks pass against our server, and each fails against a mock that breaks its rule."""

import re
from dataclasses import replace

import pytest
from werkzeug import Request, Response
from werkzeug.test import Client

from quartermaster.conformance.endpoint import FactoryEndpoint
from quartermaster.conformance.runner import check_factory
from quartermaster.model.errors import InvalidRequest
from quartermaster.server.application import create_application
from quartermaster.services.capacity.pools import apply_pools
from tests.support import PASSWORD, POOLS
from tests.support.soap import SOAP11, constant, envelope, interval, offer
from tests.support.threads import serving

FACTORY = "/services/AgreementFactory"
FAULT = envelope("<s:Fault><faultcode>s:Server</faultcode><faultstring>No</faultstring></s:Fault>")


def check(server):
    return check_factory(FactoryEndpoint(server + FACTORY, ("alice", PASSWORD)))


def rules(results, outcome):
    return [result.rule for result in results if result.outcome == outcome]


@pytest.fixture
def mock(site, clock):
    """Our server, with each reply passed through `spoil(request, response)`."""
    honest = Client(create_application(site, clock=clock), use_cookies=False)

    def mock(spoil):
        @Request.application
        def application(request):
            headers = {
                name: request.headers.get(name) for name in ("Authorization", "Content-Type")
            }
            response = honest.open(
                request.path,
                request.host_url,
                method=request.method,
                data=request.get_data(),
                headers=headers,
            )
            return spoil(request, response) or response

        return serving(application)

    return mock


def rewriting(*changes):
    def spoil(_, response):
        for pattern, replacement in changes:
            response.data = re.sub(pattern, replacement, response.get_data(as_text=True))

    return spoil


def test_our_server_passes_every_check_and_is_left_empty(server, alice):
    results = check(server)
    assert [result for result in results if result.outcome != "pass"] == []
    assert alice.send(offer(interval(constant(10)), start="2027-01-01T00:00:00Z")).address


def test_every_check_fails_against_some_mock(mock):
    served = envelope("<rp:GetResourcePropertyResponse/>")
    garbled = rewriting(
        (">conformance-", ">another-"),
        (">Observed<", ">Pending<"),
        (r"wsag:All\b", "wsag:Any"),
        ("TerminateResponse|AdvertiseOutput", "Done"),
    )
    failed = set()
    for spoil in (
        lambda *_: Response(FAULT, 200, mimetype="text/xml"),
        lambda *_: Response(served, mimetype="text/xml"),
        lambda request, _: Response(FAULT, 500) if b"CreateAgreement" in request.data else None,
        lambda request, reply: None if b"wsag:Template<" in request.data else garbled(None, reply),
    ):
        with mock(spoil) as server:
            results = check(server)
        failed.update(rules(results, "fail"))
    assert failed == {result.rule for result in results}


@pytest.mark.parametrize(
    ("spoil", "failing"),
    [
        (rewriting(("RelatesTo>urn", "RelatesTo>x")), ["reply relates", "fault relates"]),
        (rewriting(("IsReferenceParameter", "Other")), ["of ReplyTo", "of FaultTo"]),
        (rewriting((">FaultTo<", ">ReplyTo<")), ["of FaultTo"]),
        (rewriting((":VersionMismatch<", ":Client<")), ["VersionMismatch"]),
        (rewriting(("</soap:Body>", "</soap:Body><late/>")), ["literal envelope"]),
        (
            rewriting((r"(?s)(FactoryProperties>)<wsag:Template .*?</wsag:Template>", r"\1")),
            ["property document"],
        ),
        (
            rewriting((">false</wsrf-rp:Q", ">true</wsrf-rp:Q"), ("DialectFault", "Fault")),
            ["Boolean", "unknown query dialect"],
        ),
        (rewriting(("Factory</wsa:Address>", "Other</wsa:Address>")), ["service group"]),
        (
            rewriting((r"<(wsag-neg:AdvertiseOutput)([^>]*)/>", r"<\1\2><offer/></\1>")),
            ["Advertise"],
        ),
        (
            lambda request, _: Response("", 411) if request.content_length is None else None,
            ["chunked"],
        ),
    ],
)
def test_one_defect_fails_only_its_own_checks(mock, spoil, failing):
    with mock(spoil) as server:
        failed = rules(check(server), "fail")
    assert len(failed) == len(failing)
    assert all(words in rule for words, rule in zip(failing, failed, strict=True))


def test_what_an_endpoint_may_decline_is_skipped(mock, site, clock):
    apply_pools(site, [replace(pool, approval=True) for pool in POOLS], clock.now)
    unknown = Response(FAULT.replace("s:Server", "s:MustUnderstand"), 500)
    with mock(lambda request, _: unknown if b"<wsa:Action" in request.data else None) as server:
        results = check(server)
    assert (rules(results, "fail"), len(rules(results, "skipped"))) == ([], 9)


@pytest.mark.parametrize(("lacks", "skipped"), [(b"InitiateNeg", 9), (b"AdvertiseInput", 7)])
def test_optional_operations_that_a_factory_lacks_are_skipped(mock, lacks, skipped):
    def plain_factory(request, _):
        if request.path.endswith(("Group", "NegotiationFactory")):
            return Response("Not found", 404)
        if re.search(b"PropertyDocument|QueryResource|" + lacks, request.data):
            return Response(FAULT, 500)
        return None

    with mock(plain_factory) as server:
        results = check(server)
    assert (rules(results, "fail"), len(rules(results, "skipped"))) == ([], skipped)


def test_a_rate_limit_is_waited_out(mock):
    refusals = [Response("", 429, {"Retry-After": "0"})] * 2
    with mock(lambda *_: refusals.pop() if refusals else None) as server:
        assert rules(check(server), "fail") == []


def test_nothing_is_sent_to_another_origin(mock):
    calls = []
    with serving(Request.application(lambda r: calls.append(r.path) or Response(SOAP11))) as other:
        with mock(rewriting((r"http://127\.0\.0\.1:\d+", other))) as server:
            results = check(server)
        redirect = Response("", 307, {"Location": other})
        with mock(lambda *_: redirect) as server, pytest.raises(InvalidRequest, match="307"):
            check(server)
    assert calls == []
    assert rules(results, "fail") == ["The agreement can be terminated"]
    assert re.search("another origin.*agreement conformance-", results[-1].detail)
