"""Quartermaster from zeep: python client.py WSDL_URL USER PASSWORD"""

import sys
from datetime import UTC, datetime, timedelta

import requests
import zeep
from lxml.etree import QName
from zeep.xsd import AnyObject

QM = "urn:quartermaster:reservation:1"
WSDL = "urn:quartermaster:wsdl:1"
WSAG = "http://schemas.ggf.org/graap/2007/03/ws-agreement"
NEGOTIATION = "http://schemas.ogf.org/graap/2009/11/ws-agreement-negotiation"

wsdl_url, user, password = sys.argv[1:]
session = requests.Session()
session.auth = (user, password)
client = zeep.Client(wsdl_url, transport=zeep.Transport(session=session))
factory = client.service


def at(hour):
    return datetime(2040, 1, 2, hour, tzinfo=UTC)


def wildcard(namespace, name, value):
    return AnyObject(client.get_element(QName(namespace, name)), value)


def quantity(kind, **fields):
    return client.get_type(QName(QM, f"{kind}QuantityType"))(**fields)


def offer(start, end, demand):
    contents = {
        "ReservationStartTimeTerm": {"startTime": start},
        "ReservationEndTimeTerm": {"endTime": end},
        "ResourceDescriptionTerm": {"resource": "urn:quartermaster:pool:compute"},
        "ReservationIntervalsTerm": {
            "intervals": [{"quantity": demand, "intervalStart": timedelta(0)}]
        },
    }
    terms = [
        {"Name": name, "ServiceName": "app", "_value_1": wildcard(QM, name, content)}
        for name, content in contents.items()
    ]
    return {
        "Context": {"ServiceProvider": "AgreementResponder"},
        "Terms": {"All": {"_value_1": [{"ServiceDescriptionTerm": term} for term in terms]}},
    }


def answering(offer_id, state):
    return {"CounterOfferTo": offer_id, "Creator": "NegotiationInitiator", "State": {state: {}}}


def port(binding, reference):
    return client.create_service(QName(WSDL, binding).text, reference.Address)


def state_of(agreement):
    return agreement.GetResourceProperty(QName(WSAG, "AgreementState"))[0].State


def report(scenario, passed):
    if not passed:
        sys.exit(f"failed {scenario}")
    print("ok", scenario)


points = [{"value": 2, "prob": 0.95}, {"value": 8, "prob": 0.05}]
demand = quantity("ProbabilityMassFunction", tuple=points)
created = factory.CreateAgreement(AgreementOffer=offer(at(9), at(17), demand))
first = port("AgreementSoap11", created.CreatedAgreementEPR)
report("book", state_of(first) == "Observed")

opened = client.bind("NegotiationFactoryService").InitiateNegotiation(
    NegotiationContext={
        "NegotiationType": {"Negotiation": {}},
        "AgreementResponder": "NegotiationResponder",
    }
)
asked = offer(at(16), at(18), quantity("Constant", value=5)) | {
    "OfferId": "1",
    "NegotiationOfferContext": answering("compute", "Solicited"),
    "NegotiationConstraints": {},
}
negotiation = port("NegotiationSoap11", opened.CreatedNegotiationEPR)
counter = negotiation.Negotiate(NegotiationOffer=[asked]).NegotiationCounterOffer[0]
terms = [each["ServiceDescriptionTerm"] for each in counter.Terms.All._value_1]
report("negotiate", any(getattr(term._value_1, "startTime", None) == at(17) for term in terms))

# zeep reads a wildcard's content as a bare value, and writes it only with its element.
for term in terms:
    term._value_1 = wildcard(QM, type(term._value_1).__name__.removesuffix("Type"), term._value_1)
hold = {
    "ResponderNegotiationEPR": opened.CreatedNegotiationEPR,
    "NegotiationOfferContext": answering(counter.OfferId, "Acceptable"),
}
created = factory.CreateAgreement(
    AgreementOffer={"Name": counter.Name, "Context": counter.Context, "Terms": counter.Terms},
    _value_1=[wildcard(NEGOTIATION, "NegotiationExtension", hold)],
)
report("commit", state_of(port("AgreementSoap11", created.CreatedAgreementEPR)) == "Observed")

renewed = first.SetTerminationTime(RequestedTerminationTime=at(12))
report("renew", renewed.NewTerminationTime == at(12))

code = None
try:
    factory.CreateAgreement(AgreementOffer=offer(at(9), at(17), quantity("Constant", value=11)))
except zeep.exceptions.Fault as fault:
    code = fault.detail.findtext(f"{{{WSAG}}}ContinuingFault/{{*}}ErrorCode")
report("fault", code == "NoCapacity")

first.Terminate()
report("terminate", state_of(first) == "Terminated")
