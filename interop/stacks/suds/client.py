"""Quartermaster from suds: python client.py WSDL_URL USER PASSWORD"""

import sys
from datetime import UTC, datetime

from suds import WebFault
from suds.client import Client
from suds.mx import Content
from suds.mx.literal import Literal
from suds.plugin import MessagePlugin
from suds.sudsobject import Object
from suds.transport.http import HttpAuthenticated

QM = "urn:quartermaster:reservation:1"
WSAG = "http://schemas.ggf.org/graap/2007/03/ws-agreement"
NEGOTIATION = "http://schemas.ogf.org/graap/2009/11/ws-agreement-negotiation"


class QualifiedAttributes(MessagePlugin):
    """suds ignores attributeFormDefault="qualified", which both of OGF's schemas set."""

    def marshalled(self, context):
        for element in context.envelope.branch():
            namespace = element.namespace()[1]
            for attribute in element.attributes:
                if namespace in (WSAG, NEGOTIATION) and not attribute.prefix:
                    attribute.prefix = "own"
                    element.addPrefix("own", namespace)


wsdl_url, user, password = sys.argv[1:]
client = Client(
    wsdl_url,
    transport=HttpAuthenticated(username=user, password=password),
    plugins=[QualifiedAttributes()],
    cache=None,
    # Unwrapped into arguments, a message would have no place for its wildcard.
    unwrap=False,
    # Without this, suds writes an element that fills a wildcard as an empty one.
    prettyxml=True,
)


def at(hour):
    return datetime(2040, 1, 2, hour, tzinfo=UTC)


def port(service, address=None):
    """The address is an option of the whole client, so use the port at once."""
    client.set_options(location=address)
    return client.service[service][0]


def wildcard(namespace, name, value):
    """suds cannot tell which element fills a wildcard, so marshal that one by its name."""
    schema = client.wsdl.schema
    return Literal(schema).process(Content(name, value, type=schema.elements[name, namespace]))


def plain(value):
    """What suds read in a wildcard has the wrong namespace, unless it came with an xsi:type."""
    if isinstance(value, list):
        return [plain(each) for each in value]
    if isinstance(value, Object) and not type(value).__name__.endswith("QuantityType"):
        return {field: plain(content) for field, content in value}
    return value


def quantity(kind, field, value):
    made = client.factory.create(f"{{{QM}}}{kind}QuantityType")
    made[field] = value
    return made


def offer(start, end, demand):
    contents = {
        "ReservationStartTimeTerm": {"startTime": start},
        "ReservationEndTimeTerm": {"endTime": end.isoformat()},
        "ResourceDescriptionTerm": {"resource": "urn:quartermaster:pool:compute"},
        "ReservationIntervalsTerm": {"intervals": [{"quantity": demand, "intervalStart": "PT0S"}]},
    }
    terms = [
        {"_Name": name, "_ServiceName": "app", name: wildcard(QM, name, content)}
        for name, content in contents.items()
    ]
    return {
        "Context": {"ServiceProvider": "AgreementResponder"},
        "Terms": {"All": {"ServiceDescriptionTerm": terms}},
    }


def answering(offer_id, state):
    return {"CounterOfferTo": offer_id, "Creator": "NegotiationInitiator", "State": {state: ""}}


def create(**fields):
    return port("AgreementFactoryService").CreateAgreement(fields).CreatedAgreementEPR.Address


def report(scenario, passed):
    if not passed:
        sys.exit(f"failed {scenario}")
    print("ok", scenario)


points = [{"_value": 2, "_prob": 0.95}, {"_value": 8, "_prob": 0.05}]
demand = quantity("ProbabilityMassFunction", "tuple", points)
first = create(AgreementOffer=offer(at(9), at(17), demand))
print("ok book")

context = {"NegotiationType": {"Negotiation": ""}, "AgreementResponder": "NegotiationResponder"}
opened = port("NegotiationFactoryService").InitiateNegotiation({"NegotiationContext": context})
asked = offer(at(16), at(18), quantity("Constant", "value", 5)) | {
    "_OfferId": "1",
    "NegotiationOfferContext": answering("compute", "Solicited"),
    "NegotiationConstraints": {},
}
negotiation = port("NegotiationService", opened.CreatedNegotiationEPR.Address)
counter = negotiation.Negotiate({"NegotiationOffer": [asked]}).NegotiationCounterOffer[0]
report("negotiate", "Acceptable" in counter.NegotiationOfferContext.State)

for term in counter.Terms.All.ServiceDescriptionTerm:
    (name,) = (field for field, _ in term if not field.startswith("_"))
    term[name] = wildcard(QM, name, plain(term[name]))
hold = {
    "ResponderNegotiationEPR": opened.CreatedNegotiationEPR,
    "NegotiationOfferContext": answering(counter._OfferId, "Acceptable"),
}
create(
    AgreementOffer={"Context": counter.Context, "Terms": counter.Terms},
    NegotiationExtension=wildcard(NEGOTIATION, "NegotiationExtension", hold),
)
print("ok commit")

renewed = port("AgreementService", first).SetTerminationTime({"RequestedTerminationTime": at(12)})
report("renew", renewed.NewTerminationTime == at(12))

code = None
try:
    create(AgreementOffer=offer(at(9), at(17), quantity("Constant", "value", 11)))
except WebFault as refusal:
    code = refusal.fault.detail.ContinuingFault.ErrorCode.value
report("fault", code == "NoCapacity")

port("AgreementService", first).Terminate({})
print("ok terminate")
