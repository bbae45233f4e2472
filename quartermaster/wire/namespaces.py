"""Every XML namespace in use. `WSAG("Name")` is the tag of wsag:Name."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Namespace:
    prefix: str
    uri: str

    def __call__(self, name: str) -> str:
        return f"{{{self.uri}}}{name}"


QM = Namespace("qm", "urn:quartermaster:reservation:1")
WSAG = Namespace("wsag", "http://schemas.ggf.org/graap/2007/03/ws-agreement")
WSAG_NEG = Namespace("wsag-neg", "http://schemas.ogf.org/graap/2009/11/ws-agreement-negotiation")
QMB = Namespace("qmb", "urn:quartermaster:bargaining:1")
QMG = Namespace("qmg", "urn:quartermaster:guarantees:1")
JSDL = Namespace("jsdl", "http://schemas.ggf.org/jsdl/2005/11/jsdl")
ARP = Namespace("arp", "http://www.ogf.org/graap/AR/2009/04/")
WSA = Namespace("wsa", "http://www.w3.org/2005/08/addressing")
WSAM = Namespace("wsam", "http://www.w3.org/2007/05/addressing/metadata")
WSRF_BF = Namespace("wsrf-bf", "http://docs.oasis-open.org/wsrf/bf-2")
WSRF_R = Namespace("wsrf-r", "http://docs.oasis-open.org/wsrf/r-2")
WSRF_RL = Namespace("wsrf-rl", "http://docs.oasis-open.org/wsrf/rl-2")
WSRF_RP = Namespace("wsrf-rp", "http://docs.oasis-open.org/wsrf/rp-2")
WSRF_SG = Namespace("wsrf-sg", "http://docs.oasis-open.org/wsrf/sg-2")
WSNT = Namespace("wsnt", "http://docs.oasis-open.org/wsn/b-2")
GLUE = Namespace("glue", "http://schemas.ogf.org/glue/2009/03/spec_2.0_r1")
XSI = Namespace("xsi", "http://www.w3.org/2001/XMLSchema-instance")

SOAP11 = Namespace("soap", "http://schemas.xmlsoap.org/soap/envelope/")
SOAP12 = Namespace("soap", "http://www.w3.org/2003/05/soap-envelope")
WSSE = Namespace(
    "wsse", "http://docs.oasis-open.org/wss/2004/01/oasis-200401-wss-wssecurity-secext-1.0.xsd"
)
WSU = Namespace(
    "wsu", "http://docs.oasis-open.org/wss/2004/01/oasis-200401-wss-wssecurity-utility-1.0.xsd"
)
DS = Namespace("ds", "http://www.w3.org/2000/09/xmldsig#")
XML = Namespace("xml", "http://www.w3.org/XML/1998/namespace")
XS = Namespace("xs", "http://www.w3.org/2001/XMLSchema")
# Of our WSDL's port types, bindings and services.
SERVICES = Namespace("tns", "urn:quartermaster:wsdl:1")

# Receipts and the digests of foreign terms depend on these, so the list cannot grow. Envelopes
# declare no others, since lxml would then drop a tenant's own prefix for one from a foreign term.
PREFIXES = {
    ns.prefix: ns.uri
    for ns in (QM, QMB, WSAG, WSAG_NEG, JSDL, ARP, WSA, WSRF_BF, WSRF_R, WSRF_RL, WSRF_RP, XSI)
}

FAULT_DIALECT = "urn:quartermaster:fault"
XPATH_DIALECT = "http://www.w3.org/TR/1999/REC-xpath-19991116"
POOL_URI = "urn:quartermaster:pool:"


def abbreviate(text: str) -> str:
    """Replace the namespaces of tags in `text` with their usual prefixes."""
    others = ((ns.prefix, ns.uri) for ns in (XS, QMG, WSNT, WSRF_SG, GLUE))
    for prefix, uri in (*PREFIXES.items(), *others):
        text = text.replace(f"{{{uri}}}", f"{prefix}:")
    return text
