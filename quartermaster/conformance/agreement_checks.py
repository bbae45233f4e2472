"""Checks that create one agreement from the endpoint's own template, read it and end it."""

from uuid import uuid4

from lxml import etree

from quartermaster.conformance.endpoint import (
    PROPERTY_REPLY,
    FactoryEndpoint,
    HttpReply,
    envelope,
    get_property,
)
from quartermaster.conformance.results import Failed, Skipped, require
from quartermaster.model.errors import Unavailable
from quartermaster.wire.elements import Element
from quartermaster.wire.namespaces import SOAP11, WSA, WSAG

_TEMPLATES_TRIED = 10
_CREATED = WSAG("CreateAgreementResponse")


class AgreementChecks:
    def __init__(self, endpoint: FactoryEndpoint) -> None:
        self._endpoint = endpoint
        self._id = f"conformance-{uuid4().hex[:12]}"
        self._templates: list[Element] = []
        self._address: str | None = None
        self._parameters = ""

    def read_templates(self, reply: HttpReply) -> None:
        self._templates = reply.answer(PROPERTY_REPLY).findall(WSAG("Template"))
        for template in self._templates:
            for name in ("Context", "Terms"):
                require(template.find(WSAG(name)) is not None, f"A template has no wsag:{name}.")

    def create(self) -> None:
        """Offer each template until one is admitted. A provider may decline all; that is a skip."""
        reason = "The factory has no template."
        for template in self._templates[:_TEMPLATES_TRIED]:
            try:
                reply = self._endpoint.send(envelope(self._offer(template)))
            except Unavailable as error:
                raise Failed(f"{error} If it made the agreement {self._id}, end that.") from None
            if not _declines(reply):
                self._store_reference(reply.answer(_CREATED).find(WSAG("CreatedAgreementEPR")))
                return
            reason = f"Each offer was declined, the last with: {reply.reason}"
        raise Skipped(reason)

    def check_id(self) -> None:
        found = self._property("AgreementId").findtext(WSAG("AgreementId"), "").strip()
        require(found == self._id, f'The AgreementId is "{found}", not "{self._id}".')

    def check_terms(self) -> None:
        terms = self._property("Terms").find(f"{WSAG('Terms')}/{WSAG('All')}")
        require(terms is not None, "The property holds no wsag:Terms with a wsag:All.")

    def check_state(self) -> None:
        state = self._property("AgreementState").findtext(f".//{WSAG('State')}", "").strip()
        require(state in ("Observed", "Complete"), f'The state is "{state}", not Observed.')

    def end(self) -> None:
        """Terminate the agreement, then try the optional Destroy as a second way to free it."""
        if self._address is None:
            raise Skipped("No agreement was made.")
        try:
            self._send("<wsag:TerminateInput/>").answer(WSAG("TerminateResponse"))
        except (Failed, Unavailable) as error:
            raise Failed(f"{error} Check that the agreement {self._id} has ended.") from None
        finally:
            if self._endpoint.owns(self._address):
                self._send("<wsrf-rl:Destroy/>")

    def _offer(self, template: Element) -> str:
        parts = (template.find(WSAG(name)) for name in ("Name", "Context", "Terms"))
        content = "".join(_text(part) for part in parts if part is not None)
        offer = f'<wsag:AgreementOffer wsag:AgreementId="{self._id}">{content}'
        return (
            f"<wsag:CreateAgreementInput>{offer}</wsag:AgreementOffer></wsag:CreateAgreementInput>"
        )

    def _store_reference(self, reference: Element | None) -> None:
        if reference is None or not (address := reference.findtext(WSA("Address"), "").strip()):
            raise Failed(f"The reply has no address. End the agreement {self._id} yourself.")
        self._address = address
        for parameter in reference.iterfind(f"{WSA('ReferenceParameters')}/*"):
            parameter.set(WSA("IsReferenceParameter"), "true")
            self._parameters += _text(parameter)

    def _property(self, name: str) -> Element:
        if self._address is None or not self._endpoint.owns(self._address):
            raise Skipped("No agreement was made on the factory's origin.")
        return self._send(get_property(f"wsag:{name}")).answer(PROPERTY_REPLY)

    def _send(self, body: str) -> HttpReply:
        return self._endpoint.send(envelope(body, self._parameters), to=self._address)


def _declines(reply: HttpReply) -> bool:
    return reply.is_fault and (
        reply.fault_code == SOAP11("Client")
        or reply.message.find(f"detail/{WSAG('ContinuingFault')}") is not None
    )


def _text(element: Element) -> str:
    """Serialize an element with every prefix in scope, since values such as xsi:type use them."""
    return etree.tostring(element, encoding="unicode", with_tail=False)
