from dataclasses import replace
from datetime import timedelta

import pytest
from lxml import etree

from quartermaster.model.agreements.constraints import Constraints
from quartermaster.model.errors import InvalidRequest
from quartermaster.model.pools import Dimension, Pool
from quartermaster.services.capacity.pools import apply_pools
from quartermaster.wire.agreement.outlines import check_template
from quartermaster.wire.agreement.templates import read_pool, write_template
from quartermaster.wire.terms.foreign import keep, restore
from tests.support import POOLS
from tests.support.soap import get
from tests.wire.booking import check_officially

DAY = timedelta(days=1)
GPU = Pool(
    "gpu",
    8,
    "nodes",
    kind="server",
    attributes={"zone": "<north>"},
    dimensions={"memory": Dimension(4, "TiB")},
    constraints=Constraints(
        min_length=DAY,
        max_length=7 * DAY,
        min_quantity=2,
        max_quantity=4,
        min_notice=DAY,
        max_notice=30 * DAY,
    ),
)


def test_a_template_tells_all_about_its_pool_and_meets_its_own_constraints(
    alice, site, clock, shared
):
    guarded = Pool("vault", 1, "racks", approval=True)
    apply_pools(site, [*POOLS, GPU, guarded], clock.now)
    reply = alice.send(get("wsag:Template"))
    check_officially(shared, reply.body)
    _, template, _, vault = reply.all("wsag:Template")
    assert read_pool(template) == replace(GPU, correlation=0.5)
    assert read_pool(vault) == replace(guarded, correlation=0.5)
    resource, quantity, _ = check_template(etree.tostring(template)).constraints
    assert quantity.rule == "minInclusive 2, maxInclusive 4"
    for item, value in [(resource, "urn:quartermaster:pool:gpu"), (quantity, "2")]:
        assert template.xpath(f"string(.{item.location})", namespaces=template.nsmap) == value
    content = "".join(etree.tostring(child, encoding=str) for child in template[:-1])
    filled = f"<wsag:AgreementOffer>{content}</wsag:AgreementOffer>"
    filled = f"<wsag:CreateAgreementInput>{filled}</wsag:CreateAgreementInput>"
    assert alice.send(filled).status == 200
    assert "at most 4" in alice.send(filled.replace("value>2<", "value>5<")).description


def document(shared, name, *changes):
    text = (shared / "documents" / f"{name}-template.xml").read_bytes()
    for old, new in changes:
        text = text.replace(old, new)
    return text


def shape(xml):
    root = etree.fromstring(xml)
    etree.strip_tags(root, etree.Comment)
    return [(e.tag, dict(e.attrib), (e.text or "").strip()) for e in root.iter()]


FILLED = [
    (b"$" + name, b"5") for name in (b"TOTALRESOURCES", b"STARTTIME", b"ENDTIME", b"DURATION")
]


@pytest.mark.parametrize(
    ("name", "changes", "terms", "constraints"),
    [
        ("betaas", [], ["THING"], 0),
        ("wsag4j-sample", FILLED, ["RESOURCE_SDT", "TIME_CONSTRAINT_SDT"], 10),
    ],
)
def test_a_sound_third_party_template_is_written_back_equal(
    shared, name, changes, terms, constraints
):
    original = document(shared, name, *changes)
    outline = check_template(original)
    assert (outline.id, [term.name for term in outline.terms]) == ("1", terms)
    assert len(outline.constraints) == constraints
    template = etree.fromstring(original, etree.XMLParser(remove_comments=True))
    for section in template.xpath("*[local-name() != 'Name']"):
        template.replace(section, restore(keep(section)))
    assert shape(etree.tostring(template)) == shape(original)
    assert check_template(etree.tostring(template)) == outline


@pytest.mark.parametrize(
    ("name", "changes", "cause"),
    [
        ("fiware", [], r"\$ENTITYID.*no wsag:CreationConstraints"),
        ("wsag4j-sample", [], r"\$DURATION, \$ENDTIME, \$STARTTIME, \$TOTALRESOURCES\."),
        (
            "wsag4j-sample",
            [*FILLED, (b'maxOccurs="2"', b'maxOccurs="two"')],
            '"AgreementOffer_Terms_All" is not valid XML Schema',
        ),
        ("betaas", [(b">AgreementResponder<", b">Us<")], 'ServiceProvider "Us" is not valid'),
        ("betaas", [(b"2007/03", b"2005/09")], "root is"),
    ],
)
def test_a_faulty_third_party_template_gets_a_message_that_names_the_fault(
    shared, name, changes, cause
):
    with pytest.raises(InvalidRequest, match=cause):
        check_template(document(shared, name, *changes))


@pytest.mark.parametrize("bound", [b"9", b"many"])
def test_facets_that_cannot_hold_are_named(clock, bound):
    template = etree.tostring(write_template(GPU, clock.now))
    with pytest.raises(InvalidRequest, match='"quantity" is not valid XML Schema'):
        check_template(template.replace(b'value="2"', b'value="%s"' % bound))
