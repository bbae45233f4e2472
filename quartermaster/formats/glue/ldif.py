"""Read and write GLUE as LDIF, laid out as in a site's BDII."""

import io
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice

from ldif import LDIFParser, LDIFWriter

from quartermaster.formats.glue.entities import (
    CLASSES,
    ENTRIES,
    Entity,
    check_entry_count,
    field_names,
    ldap_names,
)
from quartermaster.formats.glue.legacy import Entry, upgraded
from quartermaster.model.errors import InvalidRequest

# For each class, the LDAP names of its fields and links.
_NAMES = {
    name: {field: ldap_names(name, field) for field in (*field_names(name), *layout.links)}
    for name, layout in CLASSES.items()
}
_SYNONYMS = {"glue2computingendpoint": "glue2endpoint", "glue2storageendpoint": "glue2endpoint"}
# Lines up to an empty one. An editor may have left spaces on that.
_BLOCK = re.compile(r"^(?:[ \t]*+.+\n)++", re.MULTILINE)
# Such lines are part of a folded value if the line after them continues it.
_SPACES = re.compile(r"^(?: ++\n)++ ?", re.MULTILINE)
# A value that ends in a space. No LDAP tool prints that, so something has padded the lines.
_PADDED = re.compile(r"^\w+:[: ]*+\S.* \n(?! )", re.MULTILINE)


def write_ldif(entities: Sequence[Entity]) -> str:
    """Write entities in `publish`'s order: the domain, then each service before its entities."""
    output = io.BytesIO()
    writer = LDIFWriter(output)
    domain, *others = entities
    top = f"GLUE2DomainID={domain.id},o=glue"
    group = service = f"GLUE2GroupID=resource,{top}"
    writer.unparse(top, _record(domain))
    writer.unparse(group, {"objectClass": ["GLUE2Group"], "GLUE2GroupID": ["resource"]})
    for each in others:
        name = f"{ldap_names(each.glue_class, 'ID')[0]}={each.id}"
        if "DomainID" in each.fields:
            service = f"{name},{group}"
            writer.unparse(service, _record(each))
        else:
            writer.unparse(f"{name},{service}", _record(each))
    return output.getvalue().decode("ascii")


def _record(source: Entity) -> dict[str, Sequence[str]]:
    classes = dict.fromkeys(("Entity", CLASSES[source.glue_class].base, source.glue_class))
    record: dict[str, Sequence[str]] = {"objectClass": [f"GLUE2{name}" for name in classes]}
    for field, names in _NAMES[source.glue_class].items():
        # An endpoint of ours is no ComputingEndpoint, so it cannot have that class's link.
        allowed = names[:1] if source.glue_class == "Endpoint" else names
        record |= dict.fromkeys(allowed, source.fields.get(field, ()))
    return record


def read_ldif(text: str, notes: list[str]) -> list[Entity]:
    """Read entities, converting GLUE 1.3 entries to GLUE 2.0."""
    current: list[Entity] = []
    legacy: list[Entity] = []
    for entry in _entries(text):
        classes = {_SYNONYMS.get(name.lower(), name.lower()) for name in entry["objectclass"]}
        if name := next((name for name in CLASSES if f"glue2{name.lower()}" in classes), None):
            fields = {
                field: [value for each in names for value in entry.get(each.lower(), ())]
                for field, names in _NAMES[name].items()
            }
            current.append(Entity(name, fields))
        else:
            legacy += upgraded(classes, entry)
    if current and legacy:
        notes.append("The file has GLUE 1.3 and 2.0, so it may describe the same machines twice.")
    return current + legacy


class _Parser(LDIFParser):  # type: ignore[misc]
    def _check_dn(self, dn: str | None, attr_value: str) -> None:
        """Skip the library's check, which can take exponential time. No DN is used."""
        if dn is not None:
            raise ValueError("a second dn")


def _entries(text: str) -> Iterator[Entry]:
    text = _SPACES.sub(lambda spaces: spaces[0].replace("\n ", ""), text + "\n")
    blocks = list(islice(_BLOCK.finditer(text), 2 * ENTRIES + 1))
    # ldapsearch puts a block of comments before some entries.
    check_entry_count(max(text.count("\ndn:"), (len(blocks) + 1) // 2))
    for block in blocks:
        if " \n " in block[0] and _PADDED.search(block[0]):
            raise InvalidRequest(
                f"The entry at line {_line_of(block)} has spaces at the ends of its lines, which "
                "would become part of a continued value. Remove them."
            )
        try:
            yield from _read_block(block[0].replace("\n ", ""))
        except ValueError:
            raise InvalidRequest(
                f"The entry at line {_line_of(block)} is not LDIF. An entry follows an empty line "
                'and starts with "dn:"; its lines are "name: value", and only a continued line is '
                "indented."
            ) from None


def _line_of(block: re.Match[str]) -> int:
    return block.string.count("\n", 0, block.start()) + 1


def _read_block(block: str) -> Iterator[Entry]:
    if re.match(r"(#.*\n)*+(search|ref):", block):
        # Without -L, ldapsearch ends with the outcome of the search.
        if failure := re.search(r"^result: ([1-9].*)", block, re.MULTILINE):
            raise InvalidRequest(
                f"The search that wrote it ended with {failure[1][:80]!r}, so entries may be "
                "missing. Search again."
            )
        return
    # LDAP's names have no letter case, but the library knows "dn" only so.
    block = re.sub(r"^(DN|Dn|Version):", lambda name: name[0].lower(), block, flags=re.MULTILINE)
    for _, record in _Parser(io.BytesIO(block.encode()), encoding=None).parse():
        entry: dict[str, list[str]] = defaultdict(list)
        for name, values in record.items():
            if not re.fullmatch(r"[\w;.-]+ *", name):
                raise ValueError(name)
            entry[name.strip().lower()] += [value.decode(errors="replace") for value in values]
        if {*entry["changetype"]} - {"add"}:
            raise InvalidRequest("It holds changes to a directory. Give a dump of the directory.")
        yield entry
