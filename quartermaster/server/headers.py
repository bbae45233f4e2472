"""SOAP headers: mustUnderstand and WS-Addressing."""

from collections.abc import Sequence
from dataclasses import dataclass

from quartermaster.model.errors import InvalidRequest
from quartermaster.wire.elements import Element, add, local_name, tag_of
from quartermaster.wire.namespaces import WSA, WSSE, Namespace

FAULT_ACTION = "http://docs.oasis-open.org/wsrf/fault"
_SINGLE = frozenset(map(WSA, ("Action", "MessageID", "To", "From", "ReplyTo", "FaultTo")))
_UNDERSTOOD = _SINGLE | {WSA("RelatesTo"), WSSE("Security")}
_ON_THIS_CONNECTION = (f"{WSA.uri}/anonymous", f"{WSA.uri}/none")


class NotUnderstood(InvalidRequest):
    """SOAP has a fault code of its own for this."""


def check_understood(headers: Sequence[Element], soap: Namespace) -> None:
    for header in headers:
        mandatory = header.get(soap("mustUnderstand"), "").strip() in ("1", "true")
        if mandatory and header.tag not in _UNDERSTOOD:
            raise NotUnderstood(
                f"The header {tag_of(header)} is marked mustUnderstand, and is unknown here. "
                "Remove the header or the mark."
            )


@dataclass(frozen=True)
class Addressing:
    message_id: str | None

    def add_reply_headers(self, header: Element, action: str) -> None:
        add(header, WSA("Action"), action)
        if self.message_id:
            add(header, WSA("RelatesTo"), self.message_id)


def read_addressing(headers: Sequence[Element]) -> Addressing | None:
    """None if the request does not use WS-Addressing."""
    values: dict[str, str] = {}
    for header in headers:
        if (tag := tag_of(header)) not in _SINGLE:
            continue
        value = header.findtext(WSA("Address"), header.text or "").strip()
        if values.setdefault(tag, value) != value:
            raise InvalidRequest(
                f"The header wsa:{local_name(header)} comes twice, with different values. "
                "Send it once."
            )
        if tag in (WSA("ReplyTo"), WSA("FaultTo")) and value not in _ON_THIS_CONNECTION:
            raise InvalidRequest(
                f"Replies go only to the caller. Leave wsa:{local_name(header)} out, or give it "
                f"the address {_ON_THIS_CONNECTION[0]}."
            )
    return Addressing(values.get(WSA("MessageID"))) if values else None
