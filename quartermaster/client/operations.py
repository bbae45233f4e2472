"""The site's SOAP operations, from values to values."""

from datetime import datetime, timedelta
from typing import Any

from zeep import xsd

from quartermaster.client.references import key_in
from quartermaster.client.transport import Transport
from quartermaster.model.agreements import Agreement, Offer, Summary
from quartermaster.model.names import check_label
from quartermaster.model.pools import Pool
from quartermaster.model.times import in_utc
from quartermaster.wire.agreements import AGREEMENT_PROPERTIES, read_agreement, read_summary
from quartermaster.wire.elements import Element, child, new, read_time_or_nil, text_of
from quartermaster.wire.namespaces import QM, WSA, WSAG, WSRF_RL, abbreviate
from quartermaster.wire.offers import write_offer
from quartermaster.wire.templates import read_pool


class Operations:
    def __init__(self, transport: Transport) -> None:
        self._call = transport.call
        self._factory = transport.factory
        self._agreement = transport.agreement

    def address_of(self, key: str) -> str:
        return self._agreement(key).address

    def pools(self) -> list[Pool]:
        return [read_pool(template) for template in self._factory_property(WSAG("Template"))]

    def summaries(self) -> list[Summary]:
        return [read_summary(each)[0] for each in self._factory_property(QM("AgreementSummary"))]

    def create(self, offer: Offer) -> str:
        """The new agreement's key."""
        reply = self._call(
            self._factory,
            "CreateAgreement",
            AgreementOffer=xsd.SkipValue,
            content=write_offer(offer),
        )
        return key_in(text_of(child(reply, WSAG("CreatedAgreementEPR")), WSA("Address")))

    def read(self, key: str) -> Agreement:
        names = [abbreviate(name.text) for name in AGREEMENT_PROPERTIES]
        reply = self._call(self._agreement(key), "GetMultipleResourceProperties", names)
        return read_agreement(reply)

    def set_termination_time(self, key: str, until: datetime | timedelta | None) -> datetime | None:
        request: dict[str, Any]
        if isinstance(until, timedelta):
            request = {"RequestedLifetimeDuration": until}
        else:
            time = xsd.Nil if until is None else in_utc(until, "The termination time")
            request = {"RequestedTerminationTime": time}
        reply = self._call(self._agreement(key), "SetTerminationTime", **request)
        return read_time_or_nil(child(reply, WSRF_RL("NewTerminationTime")))

    def terminate(self, key: str, reason: str | None) -> None:
        if reason:
            check_label(reason, "The reason")
        content = new(QM("Reason"), reason) if reason else None
        self._call(self._agreement(key), "Terminate", content=content)

    def destroy(self, key: str) -> None:
        self._call(self._agreement(key), "Destroy")

    def _factory_property(self, tag: str) -> list[Element]:
        return self._call(self._factory, "GetResourceProperty", abbreviate(tag)).findall(tag)
