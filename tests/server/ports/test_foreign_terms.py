import pytest
import requests
import zeep
from lxml import etree

from quartermaster.wire.documents import parse
from quartermaster.wire.elements import read_qname
from quartermaster.wire.terms.foreign import keep, restore
from tests.support import PASSWORD
from tests.support.soap import NS, envelope, term
from tests.wire.booking import book, create, part, properties

GUARANTEE = """<wsag:GuaranteeTerm wsag:Name="uptime"><wsag:ServiceLevelObjective>
  <wsag:CustomServiceLevel>99.9</wsag:CustomServiceLevel></wsag:ServiceLevelObjective>
  <wsag:BusinessValueList/></wsag:GuaranteeTerm>"""
VARIABLES = """<wsag:ServiceProperties wsag:Name="p" wsag:ServiceName="app"><wsag:VariableSet>
  <wsag:Variable><wsag:Location>//other:Load</wsag:Location></wsag:Variable>
</wsag:VariableSet></wsag:ServiceProperties>"""


def test_a_strict_zeep_client_reads_a_foreign_qname_as_it_was_sent(tenant, server):
    """Field case 12, with the value's prefix declared far away, on the envelope."""
    content = "<other:Tier>tiers:Gold</other:Tier>"
    body = create(part("app", 1) + term("plan", "other:Plan", content), content)
    document = envelope(body, soap=tenant.soap).replace(" ", ' xmlns:tiers="urn:tiers" ', 1)
    address = tenant.post(document.encode()).address
    with requests.Session() as session:
        session.auth = ("alice", PASSWORD)
        client = zeep.Client(
            f"{server}/services/AgreementFactory?wsdl",
            transport=zeep.Transport(session=session),
            settings=zeep.Settings(strict=True),
        )
        agreement = client.create_service("{urn:quartermaster:wsdl:1}AgreementSoap11", address)
        (terms,) = agreement.GetResourceProperty(etree.QName(NS["wsag"], "Terms"))
        (context,) = agreement.GetResourceProperty(etree.QName(NS["wsag"], "Context"))
    plan = terms.All._value_1[-1]["ServiceDescriptionTerm"]._value_1
    for tier in (plan[0], context._value_1[0]):
        assert (tier.text, tier.nsmap["tiers"]) == ("tiers:Gold", "urn:tiers")


@pytest.mark.parametrize(
    ("prefix", "uri"),
    [("t", "urn:t"), ("t", NS["wsag"]), ("t", NS["other"]), ("qm", "urn:t"), ("wsa", NS["qm"])],
)
def test_a_qname_keeps_its_meaning_whatever_its_prefix(alice, prefix, uri):
    tier = f'<other:Tier xmlns:{prefix}="{uri}" xsi:type="{prefix}:T">{prefix}:Gold</other:Tier>'
    reply = properties(alice, part("app", 1) + term("plan", "other:Plan", tier), tier)
    tiers = reply.all("other:Tier")
    assert [read_qname(tier) for tier in tiers] == [f"{{{uri}}}Gold"] * 2
    assert {tier.nsmap[tier.values()[0].split(":")[0]] for tier in tiers} == {uri}


def test_other_kinds_of_term_and_the_template_id_come_back(alice, shared):
    context = "<wsag:TemplateId>compute</wsag:TemplateId>"
    agreement = book(alice, shared, part("app", 1) + GUARANTEE + VARIABLES, context)
    template_id, guarantee, variables = map(restore, agreement.foreign)
    assert template_id.text == "compute"
    assert guarantee.findtext(".//{*}CustomServiceLevel") == "99.9"
    location = variables.find(".//{*}Location")
    assert (location.text, location.nsmap["other"]) == ("//other:Load", NS["other"])
    reply = properties(alice, part("app", 1) + GUARANTEE)
    assert reply.text("wsag:GuaranteeTermState/wsag:State") == "NotDetermined"


def test_the_digest_follows_the_meaning_and_not_the_spelling():
    def digest(xml):
        return keep(parse(xml.encode())).digest

    plain = '<a:x xmlns:a="urn:a" xmlns:b="urn:b" p="1" q="2"><a:y>b:z</a:y></a:x>'
    respelt = '<x xmlns="urn:a" xmlns:u="urn:u" q="2" p="1">\n <y xmlns:c="urn:b">c:z</y>\n</x>'
    assert digest(plain) == digest(respelt) == digest(keep(parse(respelt.encode())).xml)
    for old, new in [("urn:b", "urn:c"), ("b:z", "b:w"), ('"1"', '"3"'), ("a:y", "y")]:
        assert digest(plain.replace(old, new)) != digest(plain)
