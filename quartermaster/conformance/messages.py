"""Requests as text, so that a check can spell one in any way, or break it."""

from quartermaster.wire.namespaces import SOAP11, WSA, WSAG, WSRF_RL, WSRF_RP, XS, XSI, Namespace

OWN = Namespace("own", "urn:quartermaster:conformance:1")
_PREFIXES = " ".join(
    f'xmlns:{ns.prefix}="{ns.uri}"' for ns in (SOAP11, WSA, WSAG, WSRF_RL, WSRF_RP, XS, XSI, OWN)
)


def envelope(body: str, header: str = "", *, after_body: str = "") -> bytes:
    header = f"<soap:Header>{header}</soap:Header>" if header else ""
    content = f"{header}<soap:Body>{body}</soap:Body>{after_body}"
    return f"<soap:Envelope {_PREFIXES}>{content}</soap:Envelope>".encode()


def get_property(name: str, attributes: str = "") -> str:
    return f"<wsrf-rp:GetResourceProperty {attributes}>{name}</wsrf-rp:GetResourceProperty>"


GET_TEMPLATES = get_property("wsag:Template")
GET_UNKNOWN = get_property("own:NoSuchProperty")
PROPERTY_REPLY = WSRF_RP("GetResourcePropertyResponse")
