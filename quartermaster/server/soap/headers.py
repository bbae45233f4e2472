"""SOAP headers: mustUnderstand and WS-Addressing."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from uuid import uuid4

from lxml import etree

from quartermaster.model.errors import InvalidRequest
from quartermaster.model.limits import IDENTIFIER
from quartermaster.wire.addressing import REPEAT
from quartermaster.wire.documents import parse
from quartermaster.wire.elements import Element, add, local_name, tag_of
from quartermaster.wire.namespaces import DS, QMB, SOAP11, SOAP12, WSA, WSSE, WSU, Namespace
from quartermaster.wire.projects import PROJECT_HEADER

FAULT_ACTION = "http://docs.oasis-open.org/wsrf/fault"
_REPLY_TO, _FAULT_TO = WSA("ReplyTo"), WSA("FaultTo")
_SINGLE = {*map(WSA, ("Action", "MessageID", "To", "From")), _REPLY_TO, _FAULT_TO}
_UNDERSTOOD = _SINGLE | {WSA("RelatesTo"), WSSE("Security"), REPEAT, PROJECT_HEADER}
_ON_THIS_CONNECTION = (f"{WSA.uri}/anonymous", f"{WSA.uri}/none")
# What we echo we may also sign, so it must not pass for a Body, a timestamp or a receipt of ours.
_NEVER_ECHOED = {None, *(ns.uri for ns in (SOAP11, SOAP12, WSA, WSSE, WSU, DS, QMB))}
# Even a caller that has not signed in gets an echo.
_MAX_PARAMETERS, _ECHO_BYTES = 16, 8192


class NotUnderstood(InvalidRequest):
    """A mandatory header is unknown: SOAP's MustUnderstand fault."""


def check_understood(headers: Sequence[Element], soap: Namespace) -> None:
    for header in headers:
        mark = header.get(soap("mustUnderstand"), "0").strip()
        if mark not in ("0", "1", "false", "true"):
            raise InvalidRequest(
                f'The header {tag_of(header)} has mustUnderstand="{mark[:80]}". Write 0 or 1.'
            )
        if mark in ("1", "true") and header.tag not in _UNDERSTOOD:
            raise NotUnderstood(
                f"The header {tag_of(header)} is marked mustUnderstand, and is unknown here. "
                "Remove the header or the mark."
            )


def read_project(headers: Sequence[Element], in_address: Sequence[str]) -> str | None:
    """Return the project that a header or the address's query names, if any."""
    in_headers = (header.text or "" for header in headers if header.tag == PROJECT_HEADER)
    names = {name.strip() for name in (*in_headers, *in_address)}
    if len(names) > 1 or not all(map(IDENTIFIER.fullmatch, names)):
        raise InvalidRequest(
            "The request's project is empty, is no valid name, or is given twice with different "
            "names. Name one project, or none."
        )
    return names.pop() if names else None


@dataclass(frozen=True)
class Addressing:
    message_id: str | None
    # The reference parameters of wsa:ReplyTo and wsa:FaultTo.
    parameters: Mapping[str, Sequence[bytes]] = field(default_factory=dict)

    def add_reply_headers(self, header: Element, action: str) -> None:
        add(header, WSA("Action"), action)
        add(header, WSA("MessageID"), uuid4().urn)
        if self.message_id:
            add(header, WSA("RelatesTo"), self.message_id)
        to = _FAULT_TO if action == FAULT_ACTION and _FAULT_TO in self.parameters else _REPLY_TO
        for parameter in self.parameters.get(to, ()):
            header.append(echo := parse(parameter))
            echo.set(WSA("IsReferenceParameter"), "true")


def relation_to(headers: Sequence[Element]) -> Addressing | None:
    """Read only the MessageID, so that a fault about other headers relates to its request."""
    ids = ((header.text or "").strip() for header in headers if header.tag == WSA("MessageID"))
    return next((Addressing(id) for id in ids if len(id) <= _ECHO_BYTES), None)


def read_addressing(headers: Sequence[Element]) -> Addressing | None:
    """Read and check the WS-Addressing headers, or return None if there are none."""
    values: dict[str, str] = {}
    parameters: dict[str, list[bytes]] = {}
    for header in headers:
        if (tag := tag_of(header)) not in _SINGLE:
            continue
        name = f"wsa:{local_name(header)}"
        value = header.findtext(WSA("Address"), header.text or "").strip()
        if len(value) > _ECHO_BYTES:
            raise InvalidRequest(f"{name} is past the limit of {_ECHO_BYTES} characters.")
        if values.setdefault(tag, value) != value:
            raise InvalidRequest(
                f"The header {name} comes twice, with different values. Send it once."
            )
        if tag in (_REPLY_TO, _FAULT_TO) and tag not in parameters:
            if value not in _ON_THIS_CONNECTION:
                raise InvalidRequest(
                    f"Replies go only to the caller. Leave {name} out, or give it "
                    f"the address {_ON_THIS_CONNECTION[0]}."
                )
            parameters[tag] = _reference_parameters(header, name)
    return Addressing(values.get(WSA("MessageID")), parameters) if values else None


def _reference_parameters(endpoint: Element, name: str) -> list[bytes]:
    """Return the parameters as XML text, which keeps the prefixes in their scope."""
    found: list[bytes] = []
    for parameter in endpoint.iterfind(f"{WSA('ReferenceParameters')}/*"):
        if etree.QName(parameter).namespace in _NEVER_ECHOED:
            raise InvalidRequest(
                f"{name} has the reference parameter {tag_of(parameter)}. "
                "Put it in a namespace of your own."
            )
        found.append(etree.tostring(parameter, encoding="UTF-8", with_tail=False))
        if len(found) > _MAX_PARAMETERS or len(found[-1]) > _ECHO_BYTES:
            raise InvalidRequest(
                f"{name} is past the limit of {_MAX_PARAMETERS} reference parameters of "
                f"{_ECHO_BYTES} bytes each. Send fewer or smaller ones."
            )
    return found
