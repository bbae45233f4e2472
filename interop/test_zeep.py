"""A strict zeep client that knows nothing but the WSDL's address."""

from datetime import UTC, datetime, timedelta

import pytest
import requests
import zeep
from lxml import etree
from zeep.wsa import WsAddressingPlugin
from zeep.wsse.username import UsernameToken

from tests.support import PASSWORD
from tests.support.soap import NS

START = datetime(2040, 1, 2, 9, tzinfo=UTC)


def name(prefixed):
    prefix, local = prefixed.split(":")
    return etree.QName(NS[prefix], local)


@pytest.fixture(params=["basic", "token and addressing"])
def client(request, server):
    with requests.Session() as session:
        options = {}
        if request.param == "basic":
            session.auth = ("alice", PASSWORD)
        else:
            options = {"wsse": UsernameToken("alice", PASSWORD), "plugins": [WsAddressingPlugin()]}
        yield zeep.Client(
            f"{server}/services/AgreementFactory?wsdl",
            transport=zeep.Transport(session=session),
            settings=zeep.Settings(strict=True),
            **options,
        )


def offer(client, peak):
    def term(kind, **fields):
        element = client.get_element(name(f"qm:{kind}"))
        content = zeep.xsd.AnyObject(element, element(**fields))
        return {"ServiceDescriptionTerm": {"Name": kind, "ServiceName": "app", "_value_1": content}}

    pmf = client.get_type(name("qm:ProbabilityMassFunctionQuantityType"))
    demand = pmf(tuple=[{"value": 2, "prob": 0.95}, {"value": peak, "prob": 0.05}])
    terms = [
        term("ReservationStartTimeTerm", startTime=START),
        term("ReservationEndTimeTerm", endTime=START + timedelta(hours=8)),
        term("ResourceDescriptionTerm", resource="urn:quartermaster:pool:compute"),
        term(
            "ReservationIntervalsTerm",
            intervals=[{"quantity": demand, "intervalStart": timedelta(0)}],
        ),
    ]
    return {
        "Context": {"ServiceProvider": "AgreementResponder"},
        "Terms": {"All": {"_value_1": terms}},
    }


@pytest.mark.parametrize("version", ["Soap11", "Soap12"])
def test_zeep_books_reads_renews_terminates_and_catches_faults(client, version):
    factory = client.bind("AgreementFactoryService", f"AgreementFactory{version}")
    templates = factory.GetResourceProperty(name("wsag:Template"))
    assert [template.TemplateId for template in templates] == ["compute", "storage"]

    created = factory.CreateAgreement(AgreementOffer=offer(client, peak=8))
    binding = f"{{urn:quartermaster:wsdl:1}}Agreement{version}"
    agreement = client.create_service(binding, created.CreatedAgreementEPR.Address)
    asked = ["wsag:Terms", "wsag:AgreementState", "rl:TerminationTime", "wsag:ServiceTermState"]
    terms, state, ends, *term_states = agreement.GetMultipleResourceProperties([*map(name, asked)])
    (pair,) = terms.All._value_1[-1]["ServiceDescriptionTerm"]._value_1.intervals
    assert [(point.value, point.prob) for point in pair.quantity.tuple] == [(2, 0.95), (8, 0.05)]
    assert (state.State, ends) == ("Observed", START + timedelta(hours=8))
    assert {term.State for term in term_states} == {"NotReady"}

    assert agreement.SetTerminationTime(RequestedTerminationTime=START).NewTerminationTime == START
    with pytest.raises(zeep.exceptions.Fault, match='Pool "compute" is short') as refusal:
        factory.CreateAgreement(AgreementOffer=offer(client, peak=9))
    assert refusal.value.detail.findtext(".//bf:ErrorCode", namespaces=NS) == "NoCapacity"

    agreement.Terminate()
    assert agreement.GetResourceProperty(name("wsag:AgreementState"))[0].State == "Terminated"
    agreement.Destroy()
    with pytest.raises(zeep.exceptions.Fault) as unknown:
        agreement.Destroy()
    assert unknown.value.detail[0].tag == name("r:ResourceUnknownFault")


def test_zeep_negotiates_and_commits(client, server):
    client.service.CreateAgreement(AgreementOffer=offer(client, peak=8))
    options = {"transport": client.transport, "wsse": client.wsse, "plugins": client.plugins}
    factory = zeep.Client(f"{server}/services/NegotiationFactory?wsdl", **options).service
    context = {"NegotiationType": {"Negotiation": {}}, "AgreementResponder": "NegotiationResponder"}
    address = factory.InitiateNegotiation(NegotiationContext=context).CreatedNegotiationEPR.Address
    negotiation = client.create_service("{urn:quartermaster:wsdl:1}NegotiationSoap11", address)

    def answering(id, state):
        return {"CounterOfferTo": id, "Creator": "NegotiationInitiator", "State": {state: {}}}

    asked = offer(client, peak=9) | {"OfferId": "1", "NegotiationConstraints": {}}
    asked["NegotiationOfferContext"] = answering("compute", "Solicited")
    later = negotiation.Negotiate(NegotiationOffer=[asked]).NegotiationCounterOffer[0]
    # zeep reads a wildcard's content as a bare value, and writes it only with its element.
    for term in (each["ServiceDescriptionTerm"] for each in later.Terms.All._value_1):
        element = client.get_element(
            name(f"qm:{type(term._value_1).__name__.removesuffix('Type')}")
        )
        term._value_1 = zeep.xsd.AnyObject(element, term._value_1)
    extension = client.get_element(name("neg:NegotiationExtension"))
    hold = extension(
        {"Address": address}, NegotiationOfferContext=answering(later.OfferId, "Acceptable")
    )
    created = client.service.CreateAgreement(
        AgreementOffer={"Context": later.Context, "Terms": later.Terms},
        _value_1=[zeep.xsd.AnyObject(extension, hold)],
    )
    binding = "{urn:quartermaster:wsdl:1}AgreementSoap11"
    agreement = client.create_service(binding, created.CreatedAgreementEPR.Address)
    assert agreement.GetResourceProperty(name("rl:TerminationTime")) == [
        START + timedelta(hours=16)
    ]


def test_the_property_document_is_read_and_queried(client):
    document = client.service.GetResourcePropertyDocument()
    assert len(document.findall("wsag:Template", NS)) == 2
    (template,) = client.service.QueryResourceProperties("*[@wsag:TemplateId = 'storage']")
    assert template.TemplateId == "storage"
