from dataclasses import replace
from functools import cache

import pytest
import xmlschema
from lxml import etree

from quartermaster.model.agreements.agreement import State
from quartermaster.model.errors import InvalidRequest
from quartermaster.model.notifications import AddressedNotice, Endpoint, Event, Notice
from quartermaster.wire.documents import SCHEMAS, parse
from quartermaster.wire.elements import read_qname
from quartermaster.wire.faults import write_fault
from quartermaster.wire.notification import messages as wsn
from tests.support.parts import DAY, MONDAY
from tests.support.soap import NS

TO = Endpoint("https://shop.example/hooks")
DIALECT = "http://docs.oasis-open.org/wsn/t-1/TopicExpression/"


@cache
def schemas(shared):
    standards = shared / "standards"
    mapping = {f"{NS['wsa']}/ws-addr.xsd": (standards / "ws-addr.xsd").as_uri()}
    return [
        xmlschema.XMLSchema10([path, SCHEMAS["guarantees.xsd"]], allow="local", uri_mapper=mapping)
        for path in (standards / "b-2.xsd", SCHEMAS["notification.xsd"])
    ]


@pytest.fixture
def sent(shared):
    """A message as its reader gets it, checked against the official schema and ours."""

    def sent(message):
        message = parse(etree.tostring(message))
        for schema in schemas(shared):
            schema.validate(message, namespaces=message.nsmap)
        return message

    return sent


@pytest.mark.parametrize("until", [None, DAY, MONDAY])
@pytest.mark.parametrize("events", [(), (Event.MOVED,), (Event.MOVED, Event.EXPIRING)])
def test_requests_are_standard_and_read_back(sent, events, until):
    read = wsn.read_subscribe(sent(wsn.write_subscribe(TO, events, until)))
    assert read == (TO, frozenset(events or Event), until)
    assert wsn.read_renew(sent(wsn.write_renew(until))) == until


def test_replies_are_standard_and_read_back(sent):
    end = MONDAY + DAY
    assert wsn.read_subscribed(sent(wsn.write_subscribed("urn:s", end, MONDAY))) == ("urn:s", end)
    assert wsn.read_renewed(sent(wsn.write_renewed(end, MONDAY))) == end
    sent(wsn.write_unsubscribe())
    sent(wsn.write_unsubscribed())


def test_a_notice_is_standard_whatever_its_detail_quotes(sent):
    notice = Notice(
        id="urn:uuid:1",
        subscription="s",
        event=Event.DEGRADED,
        at=MONDAY,
        agreement_key="k",
        agreement_id="<id>",
        state=State.OBSERVED,
        detail="Rack\x1b<7>",
    )
    message = sent(parse(wsn.write_notify(AddressedNotice(TO, notice))[1])[1][0])
    assert wsn.read_notices(message) == [replace(notice, detail="Rack <7>")]
    assert read_qname(message.find(".//{*}Topic")) == f"{{{NS['qm']}}}Degraded"


def subscription(content):
    return parse(
        f"""<Subscribe xmlns="http://docs.oasis-open.org/wsn/b-2" xmlns:t="{NS["qm"]}">
        <ConsumerReference><Address xmlns="{NS["wsa"]}">urn:x</Address></ConsumerReference>
        {content}</Subscribe>""".encode()
    )


def topics(*names, dialect="Simple"):
    each = (f'<TopicExpression Dialect="{DIALECT}{dialect}">{n}</TopicExpression>' for n in names)
    return f"<Filter>{''.join(each)}</Filter>"


@pytest.mark.parametrize("dialect", ["Simple", "Concrete", "Full"])
def test_a_topic_is_known_by_its_namespace_in_each_dialect(dialect):
    message = subscription(topics("\n t:Moved ", dialect=dialect))
    assert wsn.read_subscribe(message)[1] == {Event.MOVED}


@pytest.mark.parametrize(
    ("content", "name", "words"),
    [
        (topics("t:Moved", dialect="Other"), "TopicExpressionDialectUnknownFault", "Simple"),
        (topics("t:Move"), "TopicNotSupportedFault", 'mean "Moved"'),
        (topics("Moved"), "TopicNotSupportedFault", "declare qm"),
        (topics(""), "InvalidTopicExpressionFault", "one topic"),
        (topics("t:Moved|t:Expiring"), "InvalidTopicExpressionFault", "Full"),
        (topics("t:Moved", "t:Expiring"), "InvalidTopicExpressionFault", "Join"),
        ("<Filter><MessageContent/></Filter>", "InvalidFilterFault", "only by"),
        ('<Filter><Mine xmlns="urn:x"/></Filter>', "InvalidFilterFault", "only by"),
        (
            "<SubscriptionPolicy><UseRaw/></SubscriptionPolicy>",
            "UnsupportedPolicyRequestFault",
            "Raw",
        ),
        (
            "<InitialTerminationTime>2027-01-01T00:00:00</InitialTerminationTime>",
            "UnacceptableInitialTerminationTimeFault",
            "offset",
        ),
    ],
)
def test_a_refusal_is_the_standards_fault_and_names_the_cure(sent, content, name, words):
    with pytest.raises(InvalidRequest, match=words) as refusal:
        wsn.read_subscribe(subscription(content))
    assert etree.QName(sent(write_fault(refusal.value, MONDAY))).localname == name
