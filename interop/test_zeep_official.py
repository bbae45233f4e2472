"""zeep with OGF's schemas in place of ours. It cannot read the facets in any wsag:Template."""

import pytest
import zeep
from lxml import etree

from tests.support.official import check_officially
from tests.support.soap import NS, get


def test_zeep_reads_a_template_once_its_facets_are_taken_out(alice, shared):
    standards = shared / "standards"

    class Local(zeep.Transport):
        def load(self, url):
            return (standards / url.rpartition("/")[2]).read_bytes()

    path = standards / "ws-agreement-xsd-types.xsd"
    schema = zeep.xsd.Schema(
        etree.parse(path, etree.XMLParser(remove_comments=True)).getroot(),
        Local(),
        str(path),
        # The schema for schemas declares entities.
        zeep.Settings(forbid_entities=False),
    )
    element = schema.get_element(f"{{{NS['wsag']}}}Template")
    template = alice.send(get("wsag:Template")).all("wsag:Template")[0]
    [constraint] = template.iterfind(".//wsag:ItemConstraint", NS)
    # The standard has two ways to give a facet. zeep fails on each, in the same model group.
    for content in (constraint[0], constraint[0].find("*/*")):
        constraint[:] = [content]
        check_officially(shared, template)
        with pytest.raises(AttributeError, match="has no attribute 'keys'"):
            element.parse(template, schema)
    constraint.clear()
    value = element.parse(template, schema)
    assert (value.TemplateId, value.Context.TemplateName) == ("compute", "compute")
    assert value.CreationConstraints.Item[0].Name == "resource"
