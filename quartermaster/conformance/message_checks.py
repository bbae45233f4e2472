"""Checks of SOAP envelopes, HTTP and WS-Addressing. They only read, and book nothing."""

from functools import partial
from uuid import uuid4

from quartermaster.conformance.endpoint import (
    GET_TEMPLATES,
    GET_UNKNOWN,
    OWN,
    PROPERTY_REPLY,
    Check,
    FactoryEndpoint,
    HttpReply,
    envelope,
    get_property,
)
from quartermaster.conformance.results import Skipped, require
from quartermaster.wire.elements import tag_of
from quartermaster.wire.namespaces import SOAP11, WSA, WSAG, WSRF_RP

_PLAIN = envelope(GET_TEMPLATES)
_ACTION = "http://docs.oasis-open.org/wsrf/rpw-2/GetResourceProperty/GetResourcePropertyRequest"
_REPREFIXED = (
    f'<Envelope xmlns="{SOAP11.uri}"><Body>'
    f'<GetResourceProperty xmlns="{WSRF_RP.uri}" xmlns:soap="{WSAG.uri}">soap:Template'
    "</GetResourceProperty></Body></Envelope>"
).encode()
_ENCODED = 'soap:encodingStyle="http://schemas.xmlsoap.org/soap/encoding/"'
_RULE = '<own:Rule soap:mustUnderstand="1"/>'
_FAULT_FIELDS = {"faultcode", "faultstring", "faultactor", "detail"}


def _served(body: bytes, headers: dict[str, str] | None = None, *, chunked: bool = False) -> Check:
    return lambda endpoint: endpoint.send(body, headers, chunked=chunked).answer(PROPERTY_REPLY)


def _utf16(codec: str) -> Check:
    text = f'\ufeff<?xml version="1.0" encoding="UTF-16"?>{_PLAIN.decode()}'
    return _served(text.encode(codec), {"Content-Type": "text/xml; charset=utf-16"})


def _refused(body: bytes, code: str | None = None) -> Check:
    def check(endpoint: FactoryEndpoint) -> None:
        reply = endpoint.send(body)
        if code is not None:
            found = reply.fault_code
            require(found == SOAP11(code), f'The fault code is "{found}", not soap:{code}.')
        elif reply.status != 400:
            reply.fault()

    return check


def _reply_is_plain_soap(endpoint: FactoryEndpoint) -> None:
    reply = endpoint.send(_PLAIN)
    reply.answer(PROPERTY_REPLY)
    reply.has_status(200)
    require(reply.media_type == "text/xml", f'The media type is "{reply.media_type}".')
    require(reply.envelope[-1:] == [reply.message.getparent()], "An element follows the Body.")
    styles = reply.envelope.xpath("//@soap:encodingStyle", namespaces={"soap": SOAP11.uri})
    require(not styles, "The reply has an encodingStyle.")


def _fault_is_plain_soap(endpoint: FactoryEndpoint) -> None:
    reply = endpoint.send(envelope(GET_UNKNOWN))
    fields = set(map(tag_of, reply.fault()))
    require(
        {"faultcode", "faultstring"} <= fields <= _FAULT_FIELDS,
        f"The Fault's children are {sorted(fields)}.",
    )
    reply.has_status(500)


def _unknown_property_is_typed(endpoint: FactoryEndpoint) -> None:
    fault = endpoint.send(envelope(GET_UNKNOWN)).fault()
    detail = fault.find(f"detail/{WSRF_RP('InvalidResourcePropertyQNameFault')}")
    require(detail is not None, "The detail holds no InvalidResourcePropertyQNameFault.")


def _addressed(endpoint: FactoryEndpoint, body: str) -> tuple[HttpReply, str]:
    """Send `body` with WS-Addressing headers. Return the reply and the request's MessageID."""
    id = uuid4().urn
    header = (
        f'<wsa:Action soap:mustUnderstand="1">{_ACTION}</wsa:Action>'
        f"<wsa:MessageID>{id}</wsa:MessageID>"
    )
    for name in ("ReplyTo", "FaultTo"):
        header += (
            f"<wsa:{name}><wsa:Address>{WSA.uri}/anonymous</wsa:Address><wsa:ReferenceParameters>"
            f"<own:Ticket>{name}</own:Ticket></wsa:ReferenceParameters></wsa:{name}>"
        )
    reply = endpoint.send(envelope(body, header), {"SOAPAction": f'"{_ACTION}"'})
    if reply.is_fault and reply.fault_code == SOAP11("MustUnderstand"):
        raise Skipped("The endpoint does not speak WS-Addressing 1.0.")
    if body == GET_UNKNOWN:
        reply.fault()
    else:
        reply.answer(PROPERTY_REPLY)
    return reply, id


def _relates(body: str, endpoint: FactoryEndpoint) -> None:
    reply, id = _addressed(endpoint, body)
    require(_header_text(reply, WSA("Action")), "The reply has no wsa:Action.")
    require(_header_text(reply, WSA("RelatesTo")) == id, "wsa:RelatesTo is missing or wrong.")
    require(_header_text(reply, WSA("MessageID")) != id, "The reply has the request's MessageID.")


def _echoes(body: str, name: str, endpoint: FactoryEndpoint) -> None:
    reply, _ = _addressed(endpoint, body)
    require(_header_text(reply, OWN("Ticket")) == name, f"The parameter of wsa:{name} is missing.")
    echo = reply.header(OWN("Ticket"))
    mark = None if echo is None else echo.get(WSA("IsReferenceParameter"))
    require(mark in ("true", "1"), "The header is not marked wsa:IsReferenceParameter.")


def _header_text(reply: HttpReply, tag: str) -> str:
    header = reply.header(tag)
    return "" if header is None else (header.text or "").strip()


_PROFILE, _ADDRESSING = "WS-I Basic Profile 1.1", "WS-Addressing 1.0"

# Each rule, its source and its check.
MESSAGE_CHECKS: tuple[tuple[str, str, Check], ...] = (
    ("A reply is a literal envelope in text/xml, with HTTP 200", _PROFILE, _reply_is_plain_soap),
    ("A fault has the standard fields, with HTTP 500", _PROFILE, _fault_is_plain_soap),
    (
        "An unknown property gets its typed fault",
        "WS-ResourceProperties 1.2",
        _unknown_property_is_typed,
    ),
    (
        "SOAPAction does not pick the operation",
        _PROFILE,
        _served(_PLAIN, {"SOAPAction": f'"{OWN.uri}"'}),
    ),
    ("UTF-8 with a byte order mark is read", _PROFILE, _served(b"\xef\xbb\xbf" + _PLAIN)),
    ("Little-endian UTF-16 is read", _PROFILE, _utf16("utf-16-le")),
    ("Big-endian UTF-16 is read", _PROFILE, _utf16("utf-16-be")),
    ("A chunked body is read", "HTTP/1.1", _served(_PLAIN, chunked=True)),
    ("Any prefix and default namespace is read", "Namespaces in XML 1.0", _served(_REPREFIXED)),
    (
        "xsi:type may name an element's own type",
        "XML Schema 1.0",
        _served(envelope(get_property("wsag:Template", 'xsi:type="xs:QName"'))),
    ),
    ("PUT gets HTTP 405", _PROFILE, lambda to: to.send(_PLAIN, method="PUT").has_status(405)),
    (
        "Another media type gets HTTP 415",
        _PROFILE,
        lambda to: to.send(_PLAIN, {"Content-Type": "application/json"}).has_status(415),
    ),
    ("Malformed XML gets HTTP 400 or a fault", _PROFILE, _refused(_PLAIN[:-20])),
    ("A DTD is refused", _PROFILE, _refused(b"<!DOCTYPE soap:Envelope>" + _PLAIN)),
    (
        "An element after the Body is refused",
        _PROFILE,
        _refused(envelope(GET_TEMPLATES, after_body="<own:Trailer/>")),
    ),
    (
        "encodingStyle is refused",
        _PROFILE,
        _refused(_PLAIN.replace(b"<soap:Body>", f"<soap:Body {_ENCODED}>".encode())),
    ),
    (
        "An unknown envelope is a VersionMismatch",
        "SOAP 1.1",
        _refused(_PLAIN.replace(SOAP11.uri.encode(), b"urn:example:soap"), "VersionMismatch"),
    ),
    (
        "An unknown mandatory header is a MustUnderstand fault",
        "SOAP 1.1",
        _refused(envelope(GET_TEMPLATES, _RULE), "MustUnderstand"),
    ),
    (
        "An unknown optional header is passed over",
        "SOAP 1.1",
        _served(envelope(GET_TEMPLATES, _RULE.replace('"1"', '"0"'))),
    ),
    (
        "A header for another actor is passed over",
        "SOAP 1.1",
        _served(envelope(GET_TEMPLATES, _RULE.replace("/>", f' soap:actor="{OWN.uri}"/>'))),
    ),
    ("A reply relates to its request", _ADDRESSING, partial(_relates, GET_TEMPLATES)),
    ("A fault relates to its request", _ADDRESSING, partial(_relates, GET_UNKNOWN)),
    (
        "A reply has the reference parameters of ReplyTo",
        _ADDRESSING,
        partial(_echoes, GET_TEMPLATES, "ReplyTo"),
    ),
    (
        "A fault has the reference parameters of FaultTo",
        _ADDRESSING,
        partial(_echoes, GET_UNKNOWN, "FaultTo"),
    ),
)
