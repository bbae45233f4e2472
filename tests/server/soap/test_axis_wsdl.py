"""What Apache Axis needs of the site. interop/stacks/axis runs Axis itself."""

from urllib.parse import urljoin

import pytest
import requests
from lxml import etree

from tests.support.soap import Tenant, envelope, offer

WSDL = "/services/AgreementFactory?wsdl"


def fetch(url):
    response = requests.get(url, timeout=30)
    assert response.status_code == 200
    return etree.fromstring(response.content, base_url=url)


class FromServer(etree.Resolver):
    def resolve(self, url, _, context):
        return self.resolve_string(etree.tostring(fetch(url)), context, base_url=url)


def test_the_wsdl_for_axis_has_every_soap_11_port_and_no_other(server):
    usual, for_axis = fetch(server + WSDL), fetch(f"{server}{WSDL}=axis&project=lab")
    for path in ("{*}binding", "{*}service/{*}port"):
        names = [each.get("name") for each in usual.findall(path)]
        kept = [each.get("name") for each in for_axis.findall(path)]
        assert kept == [name for name in names if name.endswith("Soap11")] != []
    operations = {each.get("name") for each in for_axis.iterfind("*/{*}operation")}
    assert {"createAgreement", "destroy"} < operations
    assert not operations & {each.partition(":")[2] for each in for_axis.xpath("//@element")}
    assert for_axis.xpath("//@location")[0] == f"{server}/services/AgreementFactory?project=lab"


def test_the_schemas_for_axis_hold_many_terms_and_judge_an_offer_as_ours_do(server):
    url = f"{server}{WSDL}=axis"
    parser = etree.XMLParser()
    parser.resolvers.add(FromServer())
    types = fetch(url).find("{*}types/{*}schema")
    schema = etree.XMLSchema(etree.fromstring(etree.tostring(types), parser, base_url=url))
    message = etree.fromstring(envelope(offer()).encode()).find("{*}Body/*")
    schema.assertValid(message)
    agreement_offer = message.find("{*}AgreementOffer")
    agreement_offer.remove(agreement_offer.find("{*}Context"))
    assert not schema.validate(message)
    assert "Context" in schema.error_log[0].message

    agreement = fetch(urljoin(url, types[0].get("schemaLocation")))
    term = agreement.find(".//{*}element[@name='ServiceDescriptionTerm']")
    assert term.get("maxOccurs") == "unbounded"


@pytest.mark.parametrize(("written", "status"), [("qm", 200), ("other", 500)])
def test_a_quantity_may_come_back_with_our_prefix_undeclared(server, written, status):
    renamed = envelope(offer()).replace("qm:", "ns2:").replace("xmlns:qm=", "xmlns:ns2=")
    assert 'xsi:type="ns2:' in renamed
    echoed = renamed.replace('xsi:type="ns2:', f'xsi:type="{written}:')
    assert Tenant(server).post(echoed.encode()).status == status
