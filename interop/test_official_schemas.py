"""Every kind of reply and fault is valid against the schemas of OGF, OASIS and W3C."""

from dataclasses import replace
from datetime import UTC, datetime

import pytest
import xmlschema
from lxml import etree

from quartermaster.model import errors
from quartermaster.services.capacity import maintenance
from quartermaster.wire.documents import SCHEMAS
from tests.support import soap
from tests.support.official import official_schemas
from tests.support.samples import allow_calls, sample_requests, subscription
from tests.support.soap import constant, get, interval, offer, quantity, renew

ADDRESSED = "<wsa:Action>urn:any</wsa:Action><wsa:MessageID>urn:uuid:1</wsa:MessageID>"
SPREAD = "<qm:mean>1</qm:mean><qm:stddev>0.1</qm:stddev>"
BOUNDS = "<qm:min>1</qm:min><qm:max>2</qm:max>"
QUANTITIES = (
    constant(6, 'units="nodes"'),
    soap.pmf((1, 0.5), (2, 0.5)),
    quantity("Range", BOUNDS),
    quantity("Uniform", BOUNDS),
    quantity("Normal", SPREAD),
    quantity("LogNormal", SPREAD),
    quantity("Poisson", "<qm:mean>1</qm:mean>"),
)
PROPERTIES = (
    *("wsag:Name", "wsag:AgreementId", "wsag:Context", "wsag:Terms", "wsag:AgreementState"),
    *("wsag:ServiceTermState", "wsag:GuaranteeTermState"),
    *("rl:CurrentTime", "rl:TerminationTime", "qm:Admission", "qmb:Delivery"),
)


@pytest.fixture(scope="module")
def official(shared):
    return official_schemas(shared)


@pytest.fixture(scope="module")
def ours():
    return xmlschema.XMLSchema10(list(SCHEMAS.values()), allow="local")


@pytest.fixture
def send(tenant, official, ours):
    """Sends a request, and checks the reply against both sets of schemas."""

    def send(body, to=None, header=ADDRESSED, auth=tenant.auth):
        reply = replace(tenant, auth=auth).send(body, to, header)
        parts = [child.tag for child in reply.envelope]
        assert parts == [f"{{{tenant.soap}}}Header", f"{{{tenant.soap}}}Body"]
        for block in reply.envelope[0]:
            official.validate(etree.tostring(block, encoding=str))
        if reply.status != 200:
            assert [etree.QName(child).localname for child in reply.body] == {
                soap.SOAP11: ["faultcode", "faultstring", "faultactor", "detail"],
                soap.SOAP12: ["Code", "Reason", "Detail"],
            }[tenant.soap]
            assert reply.all("bf:ErrorCode[@dialect='urn:quartermaster:fault']")
        content = etree.tostring(reply.body if reply.status == 200 else reply.detail, encoding=str)
        official.validate(content)
        ours.validate(content)
        return reply

    return send


def test_every_reply_is_valid(send):
    levels = "".join(interval(amount, f"PT{n}H") for n, amount in enumerate(QUANTITIES))
    body = offer(levels, end="infinity", zone="Europe/Berlin")
    address = send(body.replace("<wsag:Context>", "<wsag:Name>n</wsag:Name><wsag:Context>")).address
    to_factory = [get("wsag:Template"), get("wsag:Template", "qm:AgreementSummary")]
    to_agreement = [*map(get, PROPERTIES), renew(None), renew("2040-01-03T00:00:00Z")]
    to_agreement += [get(*PROPERTIES), soap.TERMINATE, get(*PROPERTIES), soap.DESTROY]
    replies = [*map(send, to_factory), *(send(body, address) for body in to_agreement)]
    assert {reply.status for reply in replies} == {200}


def test_every_fault_is_valid(send, tenant, monkeypatch):
    def named(body):
        return body.replace("<wsag:AgreementOffer>", '<wsag:AgreementOffer wsag:AgreementId="a">')

    def fail(*_, **__):
        raise failures.pop()

    address = send(named(offer())).address
    send(soap.TERMINATE, address)
    faults = [
        send(offer(interval(constant(11)), end="infinity")),
        send(offer(end="soon")),
        send(named(offer(pool="storage"))),
        send(soap.DESTROY),
        send(offer(), header=ADDRESSED + '<other:Rule s:mustUnderstand="1"/>'),
        send(offer(), auth=None),
        send(get("wsag:Nothing")),
        send(soap.DESTROY, f"{tenant.server}/services/Agreement/none"),
        send(renew(None), address),
    ]
    failures = [KeyError(), errors.Unavailable("Busy.")]
    monkeypatch.setattr("quartermaster.services.agreements.booking.create_agreement", fail)
    faults += [send(offer()), send(offer())]
    assert [(fault.code, etree.QName(fault.detail).localname) for fault in faults] == [
        ("NoCapacity", "ContinuingFault"),
        ("InvalidOffer", "ContinuingFault"),
        ("AgreementIdInUse", "ContinuingFault"),
        ("InvalidRequest", "BaseFault"),
        ("InvalidRequest", "BaseFault"),
        ("NotAuthenticated", "BaseFault"),
        ("UnknownProperty", "InvalidResourcePropertyQNameFault"),
        ("ResourceUnknown", "ResourceUnknownFault"),
        ("TerminationTimeRejected", "TerminationTimeChangeRejectedFault"),
        ("Unavailable", "ResourceUnavailableFault"),
        ("InternalError", "BaseFault"),
    ]


def test_queries_and_the_standard_part_of_each_document_are_valid(send, tenant, official, site):
    for (_, operation), (body, address) in sample_requests(tenant, site).items():
        if operation == "GetResourcePropertyDocument":
            (document,) = tenant.send(body, address).body
            standard = etree.QName(document).namespace
            while len(document) and etree.QName(document[-1]).namespace != standard:
                del document[-1]
            official.validate(etree.tostring(document, encoding=str))
    queries = (soap.query("wsag:Template"), soap.query("["), soap.query("count(1)"))
    replies = map(send, (*queries, soap.query("1", 'Dialect="urn:example:sql"')))
    assert [r.code for r in replies] == [None, "InvalidQuery", "QueryFailed", "UnknownQueryDialect"]


def test_replies_about_delivery_and_subscriptions_are_valid(send, tenant, site):
    samples = sample_requests(tenant, site)
    for (_, operation), request in samples.items():
        if operation in ("Acquire", "Release", "Subscribe", "Renew", "Unsubscribe"):
            assert send(*request).status == 200


def test_degradations_and_verdicts_are_valid(send, site, clock):
    guarantee = """<wsag:GuaranteeTerm wsag:Name="kind"><wsag:ServiceLevelObjective>
      <wsag:CustomServiceLevel>Be kind</wsag:CustomServiceLevel></wsag:ServiceLevelObjective>
      <wsag:BusinessValueList/></wsag:GuaranteeTerm>"""
    address = send(
        offer(context="<qm:Preemptible>1</qm:Preemptible>", more_terms=guarantee)
    ).address
    noon = datetime(2040, 1, 2, 12, tzinfo=UTC)
    maintenance.plan(site, "compute", noon, None, clock.now, amount=6, displace=True)
    reply = send(get(*PROPERTIES, "qmb:Degradation", "qmg:Verdict"), address)
    assert reply.text("qm:Preemptible") == "true"
    assert reply.all("qmb:Alternative/wsag:Terms")
    assert reply.text("qmg:Verdict/qmg:state") == "NotDetermined"
    assert send(get("qmb:DegradedAgreement")).text("qmb:DegradedAgreement") == address


def test_every_fault_about_a_subscription_is_valid(send, tenant, site):
    allow_calls(site, inbox := f"{tenant.server}/inbox")
    good = subscription(inbox)
    policy = "<wsnt:SubscriptionPolicy><wsnt:UseRaw/></wsnt:SubscriptionPolicy></wsnt:Subscribe>"
    address = send(good).text("wsnt:SubscriptionReference/wsa:Address")
    faults = [
        send(subscription(f"{tenant.server}/elsewhere")),
        send(good.replace("<wsnt:Filter>", "<wsnt:Filter><other:Rule/>")),
        send(subscription(inbox, dialect="urn:example:dialect")),
        send(subscription(inbox, topic="")),
        send(subscription(inbox, topic="qm:Weather")),
        send(good.replace("</wsnt:Subscribe>", policy)),
        send(subscription(inbox, until="P999D")),
        send("<wsnt:Renew><wsnt:TerminationTime>-P1D</wsnt:TerminationTime></wsnt:Renew>", address),
    ]
    assert [etree.QName(fault.detail).localname for fault in faults] == [
        "SubscribeCreationFailedFault",
        "InvalidFilterFault",
        "TopicExpressionDialectUnknownFault",
        "InvalidTopicExpressionFault",
        "TopicNotSupportedFault",
        "UnsupportedPolicyRequestFault",
        "UnacceptableInitialTerminationTimeFault",
        "UnacceptableTerminationTimeFault",
    ]


def test_the_official_schemas_do_look_inside_terms(official):
    def is_valid(body):
        message = etree.fromstring(soap.envelope(body))[1][0]
        return official.is_valid(etree.tostring(message, encoding=str))

    assert is_valid(offer())
    assert not is_valid(offer(interval(constant("six"))))
