import pytest
import requests
from lxml import etree

from quartermaster.model.settings import Settings
from tests.support.settings import apply_settings

NS = {
    "wsdl": "http://schemas.xmlsoap.org/wsdl/",
    "wsp": "http://www.w3.org/ns/ws-policy",
    "sp": "http://docs.oasis-open.org/ws-sx/ws-securitypolicy/200702",
}


@pytest.fixture(params=["AgreementFactory", "NegotiationFactory"])
def select(request, server):
    def select(path):
        reply = requests.get(f"{server}/services/{request.param}?wsdl", timeout=30)
        return etree.fromstring(reply.content).xpath(path, namespaces=NS)

    return select


def ways_to_sign_in(select):
    ways = ("HttpBasicAuthentication", "UsernameToken", "AsymmetricBinding")
    return [
        [way for way in ways if alternative.find(f".//sp:{way}", NS) is not None]
        for alternative in select("wsp:Policy/wsp:ExactlyOne/wsp:All")
    ]


def served_bindings(select):
    return {name.removeprefix("tns:") for name in select("wsdl:service/wsdl:port/@binding")}


def test_every_port_takes_a_password_or_a_signature(select):
    assert ways_to_sign_in(select) == [
        ["HttpBasicAuthentication"],
        ["UsernameToken"],
        ["AsymmetricBinding"],
    ]
    assert set(select("wsp:PolicyAttachment/wsp:AppliesTo/wsp:URI/text()")) == {
        f"urn:quartermaster:wsdl:1#wsdl11.binding({name})" for name in served_bindings(select)
    }


def test_a_site_that_requires_signatures_offers_nothing_else(select, site):
    apply_settings(site, Settings(require_signatures=True))
    assert ways_to_sign_in(select) == [["AsymmetricBinding"]]
    (id,) = select("wsp:Policy/@*[local-name() = 'Id']")
    referring = select(f"wsdl:binding[wsp:PolicyReference/@URI = '#{id}']/@name")
    assert set(referring) == served_bindings(select)
    assert not select("wsp:PolicyAttachment")

    apply_settings(site, Settings())
    assert len(ways_to_sign_in(select)) == 3
