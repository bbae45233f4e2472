"""suds with its default options."""

from lxml import etree
from suds.client import Client

from quartermaster.wire.documents import WSDL
from tests.support import PASSWORD


def test_printing_a_client_lists_every_operation_and_a_query_is_plain_text(server):
    client = Client(
        f"{server}/services/AgreementFactory?wsdl", cache=None, username="alice", password=PASSWORD
    )
    printed = str(client)
    served = "//*[local-name() = 'portType'][@name != 'AgreementAcceptance']/*/@name"
    assert [name for name in etree.parse(WSDL).xpath(served) if f" {name}(" not in printed] == []
    assert printed.count("Service (") == len(client.wsdl.services)
    factory = client.service["AgreementFactoryService"][0]
    assert factory.QueryResourceProperties("wsag:Template[1]/wsag:Name") == ["compute"]
