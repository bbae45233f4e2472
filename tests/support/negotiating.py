"""Negotiation as text over HTTP, sharing no code with the product."""

import re
from itertools import count
from uuid import uuid4

from lxml import etree

from tests.support.official import check_officially
from tests.support.soap import NS, envelope


def reference(tag, address):
    return f"<{tag}><wsa:Address>{address}</wsa:Address></{tag}>" if address else ""


def offer_context(to, state):
    return f"""<neg:NegotiationOfferContext><neg:CounterOfferTo>{to}</neg:CounterOfferTo>
      <neg:Creator>NegotiationInitiator</neg:Creator><neg:State><neg:{state}/></neg:State>
    </neg:NegotiationOfferContext>"""


def item(path, kind="Required", **facets):
    limits = "".join(f'<xs:{name} value="{value}"/>' for name, value in facets.items())
    return f"""<neg:Item wsag:Name="limit" neg:Type="{kind}"><wsag:Location>{path}</wsag:Location>
      <wsag:ItemConstraint xmlns:xs="http://www.w3.org/2001/XMLSchema">{limits}</wsag:ItemConstraint>
    </neg:Item>"""


def commit(answer, negotiation, agreement=None):
    copied = "".join(etree.tostring(e, encoding=str) for e in answer.iterfind("wsag:*", NS))
    tag = "neg:RenegotiationExtension" if agreement else "neg:NegotiationExtension"
    return f"""<wsag:CreateAgreementInput><wsag:AgreementOffer>{copied}</wsag:AgreementOffer><{tag}>
      {reference("neg:ResponderNegotiationEPR", negotiation)}
      {reference("neg:ResponderAgreementEPR", agreement)}
      {offer_context(answer.get(f"{{{NS['neg']}}}OfferId"), "Acceptable")}
    </{tag}></wsag:CreateAgreementInput>"""


def booked(holder):
    """The hours of the start and the end, and the amount."""
    start, end, value = (
        holder.findtext(f".//qm:{n}", None, NS) for n in ("startTime", "endTime", "value")
    )
    return start[11:13], end[11:13], value


def shapes(answers):
    return set(map(booked, answers))


class Negotiator:
    def __init__(self, tenant, shared, agreement=None):
        self._tenant, self._shared, self._ids = tenant, shared, count()
        renegotiation = reference("neg:ResponderAgreementEPR", agreement)
        kind = (
            f"<neg:Renegotiation>{renegotiation}</neg:Renegotiation>"
            if agreement
            else "<neg:Negotiation/>"
        )
        body = f"""<neg:InitiateNegotiationInput><neg:NegotiationContext>
          <neg:NegotiationType>{kind}</neg:NegotiationType>
          <neg:AgreementResponder>NegotiationResponder</neg:AgreementResponder>
        </neg:NegotiationContext></neg:InitiateNegotiationInput>"""
        reply = self.send(body, f"{tenant.server}/services/NegotiationFactory")
        self.address = reply.text("neg:CreatedNegotiationEPR/wsa:Address")

    def send(self, body, to=None):
        check_officially(self._shared, etree.fromstring(envelope(body))[1][0])
        reply = self._tenant.send(body, to, f"<wsa:MessageID>{uuid4().urn}</wsa:MessageID>")
        check_officially(self._shared, reply.body if reply.status == 200 else reply.detail)
        return reply

    def negotiate(self, create, to="compute", constraints="", extensions=""):
        content = re.search("<wsag:AgreementOffer>(.*)</wsag:AgreementOffer>", create, re.S)[1]
        body = f"""<neg:NegotiateInput><neg:NegotiationOffer neg:OfferId="{next(self._ids)}">
          {content}{offer_context(to, "Solicited")}
          <neg:NegotiationConstraints>{constraints}</neg:NegotiationConstraints>
        </neg:NegotiationOffer>{extensions}</neg:NegotiateInput>"""
        return self.send(body, self.address)

    def ask(self, create, **options):
        reply = self.negotiate(create, **options)
        assert reply.status == 200, reply.description
        return reply.all("neg:NegotiationCounterOffer")

    def free(self):
        reply = self.send("""<qmb:GetAvailability><qmb:pool>compute</qmb:pool>
          <qmb:startTime>2040-01-02T00:00:00Z</qmb:startTime>
          <qmb:endTime>2040-01-03T00:00:00Z</qmb:endTime></qmb:GetAvailability>""")
        return [free.text for free in reply.all("qmb:free")]
