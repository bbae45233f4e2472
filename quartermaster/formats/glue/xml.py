"""Write GLUE 2.0 in the flat XML form of GFD.209, and read that or the earlier nested form."""

from collections import defaultdict
from collections.abc import Sequence

from lxml import etree

from quartermaster.formats.glue.entities import CLASSES, Entity, check_entry_count, field_names
from quartermaster.model.errors import InvalidRequest
from quartermaster.wire.documents import parse
from quartermaster.wire.elements import Element, add, local_name, tag_of
from quartermaster.wire.namespaces import GLUE

DIRECTORY = GLUE("GLUE2")

_TAGS = 2_000_000
# Other names of one class or link.
_SYNONYMS = {
    "ComputingEndpoint": "Endpoint",
    "StorageEndpoint": "Endpoint",
    "ExecutionEnvironmentID": "ResourceID",
    "ComputingShareID": "ShareID",
}
# In the nested form, lying inside one of these is the link to it.
_HOLDERS = {
    "ComputingService": "ServiceID",
    "StorageService": "ServiceID",
    "Service": "ServiceID",
    "ComputingManager": "ManagerID",
}


def write_xml(entities: Sequence[Entity]) -> Element:
    root = etree.Element(DIRECTORY, nsmap={GLUE.prefix: GLUE.uri})
    for each in sorted(entities, key=lambda each: list(CLASSES).index(each.glue_class)):
        layout = CLASSES[each.glue_class]
        element = add(root, GLUE(each.glue_class))
        if layout.base in ("Domain", "Service", "Endpoint", "Share", "Manager", "Resource"):
            element.set("BaseType", layout.base)
        _add_fields(element, each, field_names(each.glue_class))
        # In XML a domain names its services, and in LDAP a service names its domain.
        links = {"Domain": ["ServiceID"], "Service": []}.get(layout.base, list(layout.links))
        _add_fields(add(element, GLUE("Associations")), each, links)
    return root


def _add_fields(parent: Element, source: Entity, names: Sequence[str]) -> None:
    for name in names:
        for value in source.fields.get(name, ()):
            add(parent, GLUE(name), value)


def read_xml(document: bytes) -> list[Entity]:
    if document.count(b"<") > _TAGS:
        raise InvalidRequest(
            f"It has more than {_TAGS:,} tags, which is the limit. Dump one site at a time."
        )
    try:
        root = parse(document)
    except InvalidRequest as error:
        about_file = str(error).replace("The message", "The file")
        raise InvalidRequest(about_file.replace(", which SOAP forbids", "")) from None
    elements = [
        element
        for element in root.iter(*(f"{{*}}{name}" for name in (*CLASSES, *_SYNONYMS)))
        # Drafts of the schema had other namespaces, and wrote links as childless elements.
        if "/glue/" in tag_of(element) and len(element)
    ]
    check_entry_count(len(elements))
    ids = {element: element.findtext("{*}ID", "") for element in elements}
    return [_read_entity(element, ids) for element in elements]


def _read_entity(element: Element, ids: dict[Element, str]) -> Entity:
    fields = defaultdict(list)
    for field in (*element, *element.iterfind("{*}Associations/*")):
        fields[_name(field)].append(field.text or "")
    for holder in element.iterancestors():
        if link := _HOLDERS.get(local_name(holder)):
            fields[link].append(ids.get(holder, ""))
    return Entity(_name(element), fields)


def _name(element: Element) -> str:
    name = local_name(element)
    return _SYNONYMS.get(name, name)
