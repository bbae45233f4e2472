"""The steps of WSAG4J's client with its defaults, replayed as XML."""

from copy import deepcopy
from datetime import timedelta
from uuid import uuid4

import pytest
from lxml import etree

from quartermaster.services.accounts.projects import add_project, join
from tests.support import PASSWORD, soap
from tests.support.negotiating import Negotiator, commit
from tests.support.soap import NS, get

SG = "http://docs.oasis-open.org/wsrf/sg-2"
ENTRIES = f'<rp:GetResourceProperty xmlns:sg="{SG}">sg:Entry</rp:GetResourceProperty>'
MEMBER = f"{{{SG}}}Entry/{{{SG}}}MemberServiceEPR/wsa:Address"
GROUP = "/services/AgreementFactoryServiceGroup"
CURE = "offer.setAgreementId("


@pytest.fixture
def send(alice):
    """Sends SOAP 1.2, with a new MessageID unless one is given."""
    tenant = soap.Tenant(alice.server, soap=soap.SOAP12)

    def send(body, to=None, id=None):
        return tenant.send(body, to, f"<wsa:MessageID>{id or uuid4().urn}</wsa:MessageID>")

    return send


@pytest.fixture
def template(send):
    return send(get("wsag:Template")).all("wsag:Template")[0]


def content(source, value=None):
    """The name, context and terms of a template or a counter-offer."""
    source = deepcopy(source)
    if value:
        source.find(".//qm:value", NS).text = str(value)
    sections = (source.find(f"wsag:{name}", NS) for name in ("Name", "Context", "Terms"))
    return "".join(etree.tostring(section, encoding=str) for section in sections)


def create(source, value=None, id="1"):
    return f"""<wsag:CreateAgreementInput><wsag:AgreementOffer wsag:AgreementId="{id}">
      {content(source, value)}</wsag:AgreementOffer></wsag:CreateAgreementInput>"""


def with_id(body):
    return body.replace("<wsag:AgreementOffer>", '<wsag:AgreementOffer wsag:AgreementId="1">')


def count(send):
    return len(send(get("qm:AgreementSummary")).all("qm:AgreementSummary"))


@pytest.mark.parametrize(
    "reference",
    [
        "<neg:AgreementFactoryEPR><wsa:Address>{}</wsa:Address></neg:AgreementFactoryEPR>",
        '<neg:AgreementFactoryEPR xsi:nil="true"/>',
    ],
    ids=["factory named", "factory null"],
)
def test_the_default_flow_runs_from_the_service_group_to_termination(send, alice, clock, reference):
    [factory] = (member.text for member in send(ENTRIES, alice.server + GROUP).all(MEMBER))
    assert factory == f"{alice.server}/services/AgreementFactory"

    opened = send(
        f"""<neg:InitiateNegotiationInput><neg:NegotiationContext>
          <neg:NegotiationType><neg:Negotiation/></neg:NegotiationType>
          <neg:ExpirationTime>{(clock.now + timedelta(hours=12)).isoformat()}</neg:ExpirationTime>
          <neg:AgreementResponder>NegotiationResponder</neg:AgreementResponder>
          {reference.format(factory)}
        </neg:NegotiationContext></neg:InitiateNegotiationInput>""",
        factory,
    )
    assert opened.status == 200, opened.description
    talks = opened.text("neg:CreatedNegotiationEPR/wsa:Address")
    template = send(get("neg:NegotiableTemplate"), talks).all("neg:NegotiableTemplate")[0]
    id, name = (template.findtext(f"*/wsag:Template{each}", None, NS) for each in ("Id", "Name"))
    assert (id, name, template.findtext("wsag:Name", None, NS)) == ("compute",) * 3

    # It has no NegotiationConstraints, and expires as it is made.
    negotiate = f"""<neg:NegotiateInput>
      <neg:NegotiationOffer neg:OfferId="1" xsi:type="neg:NegotiationOfferType">
        {content(template, 4)}
        <neg:NegotiationOfferContext>
          <neg:CounterOfferTo>{id}-{name}</neg:CounterOfferTo>
          <neg:ExpirationTime>{clock.now.isoformat()}</neg:ExpirationTime>
          <neg:Creator>NegotiationInitiator</neg:Creator><neg:State><neg:Advisory/></neg:State>
        </neg:NegotiationOfferContext>
      </neg:NegotiationOffer></neg:NegotiateInput>"""
    assert send(negotiate.replace(f"{id}-{name}", f"{id}-storage"), talks).code == "OfferUnknown"
    answered = send(negotiate, talks)
    assert answered.status == 200, answered.description
    answer = answered.all("neg:NegotiationCounterOffer")[0]
    assert answer.find(".//neg:State/neg:Advisory", NS) is not None
    assert answer.findtext("wsag:Context/wsag:TemplateName", None, NS) == name
    assert send("<neg:TerminateInput/>", talks).status == 200

    agreement = send(create(answer), factory).address
    assert send(get("wsag:Terms"), agreement).text("qm:value") == "4"
    assert send(get("wsag:AgreementId"), agreement).text("wsag:AgreementId") == "1"
    assert send(get("wsag:Context"), agreement).text("wsag:TemplateName") == name
    for each in ("Name", "ServiceTermState", "GuaranteeTermState"):
        assert send(get(f"wsag:{each}"), agreement).status == 200
    assert send(get("wsag:AgreementState"), agreement).text("wsag:State") == "Observed"
    assert send("<wsag:TerminateInput/>", agreement).status == 200
    assert send(get("wsag:AgreementState"), agreement).text("wsag:State") == "Terminated"
    assert send(soap.DESTROY, agreement).status == 200


def test_the_service_group_passes_a_named_project_on(send, alice, site, clock):
    add_project(site, "lab", clock.now)
    join(site, "lab", "alice", None, clock.now)
    member = send(ENTRIES, f"{alice.server}{GROUP}?project=lab").text(MEMBER)
    assert member == f"{alice.server}/services/AgreementFactory?project=lab"


def test_a_second_offer_with_the_default_id_is_told_how_to_set_one(send, template):
    first = send(create(template)).address
    equal, other = send(create(template)), send(create(template, 2))
    assert first.rpartition("/")[2] in equal.description
    assert count(send) == 1
    send(soap.TERMINATE, first)
    after_the_end = send(create(template))
    assert "has ended" in after_the_end.description
    for refused in (equal, other, after_the_end):
        assert refused.code == "AgreementIdInUse"
        assert CURE in refused.description
    assert send(create(template, id="2")).address != first


def test_a_retry_is_booked_once(send, alice, template):
    first = send(create(template), id="urn:example:1").address
    assert send(create(template), id="urn:example:1").address == first
    assert send(create(template, id="own")).address == send(create(template, id="own")).address
    # No template is named, so the sender chose this id.
    chosen = with_id(soap.offer())
    bob = soap.Tenant(alice.server, ("bob", PASSWORD))
    assert bob.send(chosen).address == bob.send(chosen).address
    assert count(send) == 2


def test_a_retried_commit_is_known_by_its_hold_whatever_its_id(send, alice, shared):
    talks = Negotiator(alice, shared)
    [answer] = talks.ask(soap.offer(context="<wsag:TemplateName>compute</wsag:TemplateName>"))
    body = with_id(commit(answer, talks.address))
    assert send(body).address == send(body).address


@pytest.mark.parametrize("ending", [soap.TERMINATE, soap.DESTROY], ids=["terminate", "destroy"])
def test_a_repeat_never_gets_an_agreement_that_has_ended(send, alice, shared, ending):
    agreement = send(soap.offer(), id="urn:example:1").address
    talks = Negotiator(alice, shared, agreement)
    [answer] = talks.ask(soap.offer(soap.interval(soap.constant(3))))
    change = with_id(commit(answer, talks.address, agreement))
    assert send(change).address == agreement
    send(ending, agreement)
    for repeat in (send(soap.offer(), id="urn:example:1"), send(change)):
        assert repeat.code == "AgreementIdInUse"
        assert "has ended" in repeat.description
