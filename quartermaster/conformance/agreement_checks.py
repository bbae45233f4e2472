"""Checks that create one agreement from the endpoint's own template, read it and end it."""

from uuid import uuid4

from quartermaster.conformance.endpoint import (
    PROPERTY_REPLY,
    FactoryEndpoint,
    HttpReply,
    envelope,
    get_property,
)
from quartermaster.conformance.resources import Resource, offer_content, resource_at
from quartermaster.conformance.results import Failed, Skipped, require
from quartermaster.model.errors import Unavailable
from quartermaster.wire.elements import Element
from quartermaster.wire.namespaces import SOAP11, WSAG

_TEMPLATES_TRIED = 10
_CREATED = WSAG("CreateAgreementResponse")


class AgreementChecks:
    def __init__(self, endpoint: FactoryEndpoint) -> None:
        self._endpoint = endpoint
        self._id = f"conformance-{uuid4().hex[:12]}"
        self.templates: list[Element] = []
        self._agreement: Resource | None = None

    def read_templates(self, reply: HttpReply) -> None:
        self.templates = reply.answer(PROPERTY_REPLY).findall(WSAG("Template"))
        for template in self.templates:
            for name in ("Context", "Terms"):
                require(template.find(WSAG(name)) is not None, f"A template has no wsag:{name}.")

    def create(self) -> None:
        """Offer each template until one is admitted. A provider may decline all; that is a skip."""
        reason = "The factory has no template."
        for template in self.templates[:_TEMPLATES_TRIED]:
            try:
                reply = self._endpoint.send(envelope(self._offer(template)))
            except Unavailable as error:
                raise Failed(f"{error} If it made the agreement {self._id}, end that.") from None
            if not _declines(reply):
                reference = reply.answer(_CREATED).find(WSAG("CreatedAgreementEPR"))
                self._agreement = resource_at(
                    self._endpoint, reference, f"the agreement {self._id}"
                )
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
        if self._agreement is None:
            raise Skipped("No agreement was made.")
        try:
            self._agreement.send("<wsag:TerminateInput/>").answer(WSAG("TerminateResponse"))
        except (Failed, Unavailable) as error:
            raise Failed(f"{error} Check that the agreement {self._id} has ended.") from None
        finally:
            if self._agreement.is_on_origin:
                self._agreement.send("<wsrf-rl:Destroy/>")

    def _offer(self, template: Element) -> str:
        offer = f'<wsag:AgreementOffer wsag:AgreementId="{self._id}">{offer_content(template)}'
        return (
            f"<wsag:CreateAgreementInput>{offer}</wsag:AgreementOffer></wsag:CreateAgreementInput>"
        )

    def _property(self, name: str) -> Element:
        if self._agreement is None or not self._agreement.is_on_origin:
            raise Skipped("No agreement was made on the factory's origin.")
        return self._agreement.send(get_property(f"wsag:{name}")).answer(PROPERTY_REPLY)


def _declines(reply: HttpReply) -> bool:
    return reply.is_fault and (
        reply.fault_code == SOAP11("Client")
        or reply.message.find(f"detail/{WSAG('ContinuingFault')}") is not None
    )
