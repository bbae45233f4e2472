"""The schemas of OGF, OASIS and W3C, with our own terms beside them."""

from functools import cache

import xmlschema

from quartermaster.wire.documents import SCHEMAS
from tests.support.soap import NS


def check_officially(shared, element):
    official_schemas(shared).validate(element, namespaces=element.nsmap)


@cache
def official_schemas(shared):
    standards = shared / "standards"
    schema = xmlschema.XMLSchema10(
        standards / "all.xsd",
        allow="local",
        uri_mapper={f"{NS['wsa']}/ws-addr.xsd": (standards / "ws-addr.xsd").as_uri()},
        build=False,
    )
    for name in ("jsdl.xsd-18.xsd", "ogf-advance-reservation-profile-types.xsd"):
        schema.add_schema(standards / name)
    schema.add_schema(SCHEMAS["reservation.xsd"])
    schema.add_schema(SCHEMAS["bargaining.xsd"])
    schema.build()
    return schema
