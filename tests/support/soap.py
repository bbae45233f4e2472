"""SOAP as text over HTTP, sharing no code with the product."""

from dataclasses import dataclass
from xml.sax.saxutils import escape

import requests
from lxml import etree

from tests.support import PASSWORD

SOAP11 = "http://schemas.xmlsoap.org/soap/envelope/"
SOAP12 = "http://www.w3.org/2003/05/soap-envelope"
MEDIA_TYPES = {SOAP11: "text/xml", SOAP12: "application/soap+xml"}
NS = {
    "wsag": "http://schemas.ggf.org/graap/2007/03/ws-agreement",
    "neg": "http://schemas.ogf.org/graap/2009/11/ws-agreement-negotiation",
    "qmb": "urn:quartermaster:bargaining:1",
    "qm": "urn:quartermaster:reservation:1",
    "wsa": "http://www.w3.org/2005/08/addressing",
    "bf": "http://docs.oasis-open.org/wsrf/bf-2",
    "r": "http://docs.oasis-open.org/wsrf/r-2",
    "rp": "http://docs.oasis-open.org/wsrf/rp-2",
    "rl": "http://docs.oasis-open.org/wsrf/rl-2",
    "wsnt": "http://docs.oasis-open.org/wsn/b-2",
    "qmg": "urn:quartermaster:guarantees:1",
    "wsse": "http://docs.oasis-open.org/wss/2004/01/oasis-200401-wss-wssecurity-secext-1.0.xsd",
    "xsi": "http://www.w3.org/2001/XMLSchema-instance",
    "other": "urn:example:other",
}
TERMINATE = "<wsag:TerminateInput><qm:Reason>Done</qm:Reason></wsag:TerminateInput>"
DESTROY = "<rl:Destroy/>"
GET_DOCUMENT = "<rp:GetResourcePropertyDocument/>"
XPATH = "http://www.w3.org/TR/1999/REC-xpath-19991116"


def envelope(body, header="", soap=SOAP11):
    prefixes = " ".join(f'xmlns:{prefix}="{uri}"' for prefix, uri in NS.items())
    return (
        f'<s:Envelope xmlns:s="{soap}" {prefixes}>'
        f"<s:Header>{header}</s:Header><s:Body>{body}</s:Body></s:Envelope>"
    )


def quantity(kind, content, attributes=""):
    return f'<qm:quantity xsi:type="qm:{kind}QuantityType" {attributes}>{content}</qm:quantity>'


def constant(value, attributes=""):
    return quantity("Constant", f"<qm:value>{value}</qm:value>", attributes)


def pmf(*points):
    tuples = "".join(f'<qm:tuple value="{value}" prob="{prob}"/>' for value, prob in points)
    return quantity("ProbabilityMassFunction", tuples)


def interval(amount, offset="PT0S"):
    return f"<qm:intervals>{amount}<qm:intervalStart>{offset}</qm:intervalStart></qm:intervals>"


def term(name, kind, content, part="app"):
    return (
        f'<wsag:ServiceDescriptionTerm wsag:Name="{name}" wsag:ServiceName="{part}">'
        f"<{kind}>{content}</{kind}></wsag:ServiceDescriptionTerm>"
    )


def offer(
    intervals=None,
    *,
    start="2040-01-02T09:00:00Z",
    end="2040-01-02T17:00:00Z",
    pool="compute",
    zone="UTC",
    context="",
    more_terms="",
    extensions="",
):
    resource = f"<qm:resource>urn:quartermaster:pool:{pool}</qm:resource>"
    recurrence = f"<qm:recurrence>NONE</qm:recurrence><qm:timeZone>{zone}</qm:timeZone>"
    return f"""<wsag:CreateAgreementInput><wsag:AgreementOffer>
      <wsag:Context>
        <wsag:ServiceProvider>AgreementResponder</wsag:ServiceProvider>{context}
      </wsag:Context>
      <wsag:Terms><wsag:All>
        {term("from", "qm:ReservationStartTimeTerm", f"<qm:startTime>{start}</qm:startTime>")}
        {term("until", "qm:ReservationEndTimeTerm", f"<qm:endTime>{end}</qm:endTime>")}
        {term("where", "qm:ResourceDescriptionTerm", resource)}
        {term("when", "qm:ReservationRecurrenceTerm", recurrence)}
        {term("much", "qm:ReservationIntervalsTerm", intervals or interval(constant(6)))}
        {more_terms}
      </wsag:All></wsag:Terms>
    </wsag:AgreementOffer>{extensions}</wsag:CreateAgreementInput>"""


def get(*names):
    if len(names) == 1:
        return f"<rp:GetResourceProperty>{names[0]}</rp:GetResourceProperty>"
    asked = "".join(f"<rp:ResourceProperty>{name}</rp:ResourceProperty>" for name in names)
    return f"<rp:GetMultipleResourceProperties>{asked}</rp:GetMultipleResourceProperties>"


def query(xpath, attributes=f'Dialect="{XPATH}"'):
    expression = f"<rp:QueryExpression {attributes}>{escape(xpath)}</rp:QueryExpression>"
    return f"<rp:QueryResourceProperties>{expression}</rp:QueryResourceProperties>"


def renew(value, field="RequestedTerminationTime"):
    nil = "" if value else ' xsi:nil="true"'
    content = f"<rl:{field}{nil}>{value or ''}</rl:{field}>"
    return f"<rl:SetTerminationTime>{content}</rl:SetTerminationTime>"


class Reply:
    def __init__(self, response):
        self.status = response.status_code
        self.headers = response.headers
        self.envelope = etree.fromstring(response.content)
        self.body = self.envelope.find("{*}Body")[0]
        self.code = self.text("bf:ErrorCode")
        self.description = self.text("bf:Description")

    def all(self, path):
        return self.envelope.findall(f".//{path}", NS)

    def text(self, path):
        return self.envelope.findtext(f".//{path}", namespaces=NS)

    @property
    def address(self):
        assert self.status == 200, self.description
        return self.text("wsag:CreatedAgreementEPR/wsa:Address")

    @property
    def fault_code(self):
        field = self.body.xpath("faultcode | */*[local-name() = 'Value']")[0]
        prefix, name = field.text.split(":")
        assert field.nsmap[prefix] == etree.QName(self.envelope).namespace
        return name

    @property
    def detail(self):
        return self.all("bf:ErrorCode")[0].getparent()


@dataclass(frozen=True)
class Tenant:
    server: str
    auth: tuple | None = ("alice", PASSWORD)
    soap: str = SOAP11

    def send(self, body, to=None, header=""):
        return self.post(envelope(body, header, self.soap).encode(), to)

    def post(self, document, to=None):
        headers = {"Content-Type": f"{MEDIA_TYPES[self.soap]}; charset=utf-8", "SOAPAction": '""'}
        url = to or f"{self.server}/services/AgreementFactory"
        return Reply(requests.post(url, document, headers=headers, auth=self.auth, timeout=60))
