"""One good request for each operation."""

import re

from tests.support import soap
from tests.support.negotiating import item, offer_context
from tests.support.soap import constant, get, interval, offer, pmf

_INITIATE = """<neg:InitiateNegotiationInput><neg:NegotiationContext>
  <neg:NegotiationType><neg:Negotiation/></neg:NegotiationType>
  <neg:ExpirationTime>2040-01-01T00:00:00Z</neg:ExpirationTime>
  <neg:AgreementResponder>NegotiationResponder</neg:AgreementResponder>
</neg:NegotiationContext></neg:InitiateNegotiationInput>"""
_AVAILABILITY = """<qmb:GetAvailability><qmb:pool>compute</qmb:pool>
  <qmb:startTime>2040-01-02T00:00:00Z</qmb:startTime>
  <qmb:endTime>2040-01-03T00:00:00Z</qmb:endTime></qmb:GetAvailability>"""
_USAGE = """<qmb:ReportUsage><qmb:Usage><qmb:part>app</qmb:part>
  <qmb:sample time="2027-01-01T00:00:00Z" amount="1"/></qmb:Usage></qmb:ReportUsage>"""
_REVIEW = "<qmb:ReviewUsage><qmb:days>7</qmb:days></qmb:ReviewUsage>"


def sample_requests(owner):
    """By port and operation, a body and its address. It makes an agreement and a negotiation."""
    running = offer(interval(constant(1)), start="2020-01-01T00:00:00Z", pool="storage")
    agreement, factory = owner.send(running).address, f"{owner.server}/services/AgreementFactory"
    opening = f"{owner.server}/services/NegotiationFactory"
    talks = owner.send(_INITIATE, opening).text("wsa:Address")
    levels = interval(pmf((1, 0.9), (2, 0.1)), "PT9H") + interval(constant(0), "PT12H")
    create = offer(levels, zone="Europe/Berlin", end="2040-03-01T00:00:00Z").replace(
        "NONE", "DAILY"
    )
    terms = re.search(
        "<wsag:AgreementOffer>(.*)</wsag:AgreementOffer>", offer(interval(constant(11))), re.S
    )[1]
    negotiate = f"""<neg:NegotiateInput><neg:NegotiationOffer neg:OfferId="1">
      {terms}{offer_context("compute", "Solicited")}
      <neg:NegotiationConstraints>{item("//qm:value", minInclusive=1)}</neg:NegotiationConstraints>
    </neg:NegotiationOffer></neg:NegotiateInput>"""
    ports = {
        ("AgreementFactory", factory): {
            "CreateAgreement": create,
            "CreatePendingAgreement": create.replace("CreateAgreement", "CreatePendingAgreement"),
            "GetResourceProperty": get("qm:AgreementSummary"),
            "GetMultipleResourceProperties": get("wsag:Template", "qm:AgreementSummary"),
            "GetAvailability": _AVAILABILITY,
        },
        ("Agreement", agreement): {
            "GetResourceProperty": get("qm:AgreementVersion"),
            "GetMultipleResourceProperties": get("wsag:Terms", "wsag:AgreementState"),
            "SetTerminationTime": soap.renew("2039-01-01T00:00:00Z"),
            "ReportUsage": _USAGE,
            "ReviewUsage": _REVIEW,
            "Terminate": soap.TERMINATE,
            "Destroy": soap.DESTROY,
        },
        ("NegotiationFactory", opening): {"InitiateNegotiation": _INITIATE},
        ("Negotiation", talks): {
            "Negotiate": negotiate,
            "GetResourceProperty": get("neg:NegotiationOffer"),
            "GetMultipleResourceProperties": get("neg:NegotiationContext", "neg:NegotiationOffer"),
            "Terminate": "<neg:TerminateInput/>",
        },
    }
    return {
        (port, operation): (body, address)
        for (port, address), bodies in ports.items()
        for operation, body in bodies.items()
    }
