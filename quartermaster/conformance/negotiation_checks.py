"""Checks that open one negotiation, advertise an offer in it and end it. All are optional."""

from xml.sax.saxutils import escape

from quartermaster.conformance.endpoint import FactoryEndpoint, envelope
from quartermaster.conformance.resources import Resource, offer_content, resource_at
from quartermaster.conformance.results import Skipped, require
from quartermaster.wire.elements import Element
from quartermaster.wire.namespaces import WSAG, WSAG_NEG

_INITIATE = """<wsag-neg:InitiateNegotiationInput><wsag-neg:NegotiationContext>
  <wsag-neg:NegotiationType><wsag-neg:Negotiation/></wsag-neg:NegotiationType>
  <wsag-neg:AgreementResponder>NegotiationResponder</wsag-neg:AgreementResponder>
</wsag-neg:NegotiationContext></wsag-neg:InitiateNegotiationInput>"""
_ADVERTISE = """<wsag-neg:AdvertiseInput><wsag-neg:NegotiationOffer wsag-neg:OfferId="conformance">
  {content}
  <wsag-neg:NegotiationOfferContext>
    <wsag-neg:CounterOfferTo>{template_id}</wsag-neg:CounterOfferTo>
    <wsag-neg:Creator>NegotiationInitiator</wsag-neg:Creator>
    <wsag-neg:State><wsag-neg:Advisory/></wsag-neg:State>
  </wsag-neg:NegotiationOfferContext>
  <wsag-neg:NegotiationConstraints/>
</wsag-neg:NegotiationOffer></wsag-neg:AdvertiseInput>"""


class NegotiationChecks:
    def __init__(self, endpoint: FactoryEndpoint, templates: list[Element]) -> None:
        self._endpoint = endpoint
        self._templates = templates
        self._negotiation: Resource | None = None

    def initiate(self) -> None:
        for address in (self._endpoint.url, self._endpoint.beside("NegotiationFactory")):
            reply = self._endpoint.send(envelope(_INITIATE), to=address)
            if reply.is_served:
                opened = reply.answer(WSAG_NEG("InitiateNegotiationOutput"))
                reference = opened.find(WSAG_NEG("CreatedNegotiationEPR"))
                self._negotiation = resource_at(self._endpoint, reference, "the negotiation")
                return
        raise Skipped("Neither the factory nor a NegotiationFactory beside it opens a negotiation.")

    def advertise(self) -> None:
        negotiation = self._opened()
        if not self._templates:
            raise Skipped("The factory has no template.")
        template = self._templates[0]
        id = escape(template.get(WSAG("TemplateId"), ""))
        reply = negotiation.send(_ADVERTISE.format(content=offer_content(template), template_id=id))
        if reply.is_fault:
            raise Skipped(f"Advertise is not offered, or the offer was declined: {reply.reason}")
        answer = reply.answer(WSAG_NEG("AdvertiseOutput"))
        require(len(answer) == 0, "The AdvertiseOutput is not empty.")

    def end(self) -> None:
        self._opened().send("<wsag-neg:TerminateInput/>").answer(WSAG_NEG("TerminateResponse"))

    def _opened(self) -> Resource:
        if self._negotiation is None or not self._negotiation.is_on_origin:
            raise Skipped("No negotiation was opened on the factory's origin.")
        return self._negotiation
