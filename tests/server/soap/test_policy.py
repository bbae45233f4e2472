"""The WSDL's policy, read as a stack reads it, and followed to the letter."""

from dataclasses import replace
from itertools import chain, product

import pytest
import requests
from lxml import etree
from signxml import XMLSigner, methods

from quartermaster.model.settings import Settings
from quartermaster.server.application import create_application
from quartermaster.services.accounts.management import trust_certificate
from quartermaster.services.accounts.signing_keys import rotate_key
from tests.support import PASSWORD
from tests.support.settings import apply_settings
from tests.support.signing import signer
from tests.support.soap import TERMINATE, Tenant, envelope, offer
from tests.support.threads import serving

WSU = "http://docs.oasis-open.org/wss/2004/01/oasis-200401-wss-wssecurity-utility-1.0.xsd"
NS = {
    "wsdl": "http://schemas.xmlsoap.org/wsdl/",
    "wsp": "http://www.w3.org/ns/ws-policy",
    "sp": "http://docs.oasis-open.org/ws-sx/ws-securitypolicy/200702",
    "wsu": WSU,
}
# WS-SecurityPolicy 1.2, section 6.1. Every suite signs with RSA-SHA1, unless an attribute differs.
DIGESTS = {"Basic256": "sha1", "Basic256Sha256": "sha256"}
SIGNATURES = {None: "rsa-sha1", "SHA256withRSA": "rsa-sha256"}


def name_of(element):
    return etree.QName(element).localname


def normalized(element):
    """Return a policy's alternatives, each a tuple of assertions."""
    children = [normalized(child) for child in element.iterfind("*")]
    if name_of(element) == "ExactlyOne":
        return list(chain(*children))
    if name_of(element) in ("Policy", "All"):
        return [tuple(chain(*choice)) for choice in product(*children)]
    return [(element,), ()] if element.get(f"{{{NS['wsp']}}}Optional") else [(element,)]


def alternatives(server, factory="AgreementFactory"):
    """Return those of the one policy that each port's binding refers to, where CXF looks."""
    wsdl = etree.fromstring(requests.get(f"{server}/services/{factory}?wsdl", timeout=30).content)
    (policy,) = wsdl.findall("wsp:Policy", NS)
    uri = "#" + policy.get(f"{{{WSU}}}Id")
    referring = wsdl.xpath(f"wsdl:binding[wsp:PolicyReference/@URI = '{uri}']/@name", namespaces=NS)
    served = wsdl.xpath("wsdl:service/wsdl:port/@binding", namespaces=NS)
    assert {f"tns:{name}" for name in referring} == set(served)
    return normalized(policy)


def names(found):
    return [list(map(name_of, alternative)) for alternative in found]


@pytest.mark.parametrize("factory", ["AgreementFactory", "NegotiationFactory"])
def test_the_policy_is_that_of_the_site_as_it_is_served(server, site, clock, factory):
    plain = [["SupportingTokens"], ["BasicAuthentication"], ["Addressing"]]
    assert names(alternatives(server, factory)) == plain
    with serving(create_application(site, clock=clock, public_url="https://qm.example")) as url:
        over_tls = [["SupportingTokens"], ["TransportBinding"], ["Addressing"]]
        assert names(alternatives(url, factory)) == over_tls
    apply_settings(site, Settings(require_signatures=True))
    signed = [["Addressing", "AsymmetricBinding", "SignedParts"]]
    assert names(alternatives(server, factory)) == signed
    apply_settings(site, Settings())
    assert names(alternatives(server, factory)) == plain


def test_the_alternative_that_cxf_takes_signs_in(server):
    (assertion,) = min(alternatives(server), key=len)
    token = assertion.find("wsp:Policy/sp:UsernameToken", NS)
    kind = "PasswordText" if token.find(".//sp:HashPassword", NS) is None else "PasswordDigest"
    header = (
        '<wsse:Security s:mustUnderstand="1"><wsse:UsernameToken><wsse:Username>alice'
        f'</wsse:Username><wsse:Password Type="#{kind}">{PASSWORD}</wsse:Password>'
        "</wsse:UsernameToken></wsse:Security>"
    )
    assert Tenant(server, auth=None).send(offer(), header=header).address


class AnySigner(XMLSigner):
    def check_deprecated_methods(self):
        """Sign with SHA-1 too."""


def test_a_request_signed_as_the_policy_says_is_accepted_and_sha_1_is_not(alice, site, clock):
    address, key = alice.send(offer()).address, signer("alice")
    trust_certificate(site, "alice", key.certificate)
    rotate_key(site, clock.now, signer("site"))
    apply_settings(site, Settings(require_signatures=True))
    ((_addressing, binding, parts),) = alternatives(alice.server)
    suite = binding.find(".//sp:AlgorithmSuite", NS)
    published = SIGNATURES[suite.get("signatureAlgorithm")], DIGESTS[name_of(suite[0][0])]

    def terminate(signature, digest):
        header = (
            f"<wsa:To>{address}</wsa:To><qmb:Project>alice</qmb:Project><wsse:Security>"
            f'<Timestamp xmlns="{WSU}"><Created>{clock.now.isoformat()}</Created></Timestamp>'
            "</wsse:Security>"
        )
        root = etree.fromstring(envelope(TERMINATE, header))
        signed = [root[1] for _ in parts.iterfind("sp:Body", NS)]
        signed += [root.find(".//{*}Timestamp") for _ in binding.iter("{*}IncludeTimestamp")]
        for namespace in parts.xpath("sp:Header/@Namespace", namespaces=NS):
            signed += root[0].findall(f"{{{namespace}}}*")
        for number, element in enumerate(signed):
            element.set(f"{{{WSU}}}Id", f"part{number}")
        maker = AnySigner(
            methods.detached, signature, digest, "http://www.w3.org/2001/10/xml-exc-c14n#"
        )
        uris = [f"#part{number}" for number in range(len(signed))]
        made = maker.sign(root, key=key.key, cert=[key.certificate], reference_uri=uris)
        root[0][-1].append(made)
        return replace(alice, auth=None).post(etree.tostring(root), address)

    for weak in (("rsa-sha1", "sha256"), ("rsa-sha256", "sha1")):
        assert "xmldsig-more#rsa-sha256" in terminate(*weak).description
    reply = terminate(*published)
    assert reply.status == 200, reply.description
    for tag, algorithm in zip(("SignatureMethod", "DigestMethod"), published, strict=True):
        assert reply.envelope.find(f".//{{*}}{tag}").get("Algorithm").endswith(f"#{algorithm}")
