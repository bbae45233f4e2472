"""Usage SLAs in the guarantee terms of a WS-Agreement document."""

from collections.abc import Iterator
from pathlib import Path

from quartermaster.formats.sla_files.gruber import read_limits, read_tuple
from quartermaster.formats.sla_files.statements import Notify, Place, Resource, Statement
from quartermaster.model.errors import InvalidRequest, InvalidSite
from quartermaster.wire.documents import parse
from quartermaster.wire.elements import Element
from quartermaster.wire.namespaces import WSAG
from quartermaster.wire.terms.guarantee_terms import GUARANTEE_TERM

# With one of these, the share would not always hold.
_CONDITIONAL = (
    "wsag:QualifyingCondition[* or normalize-space()]"
    " | ancestor::wsag:ExactlyOne[*[2]] | ancestor::wsag:OneOrMore[*[2]]"
)


def read_sla_terms(document: bytes, path: Path, notify: Notify) -> Iterator[Statement]:
    try:
        root = parse(document)
    except InvalidRequest as error:
        raise InvalidSite(f"{path}: {error}") from None
    for term in root.iter(GUARANTEE_TERM):
        place = Place(path, term.sourceline or 1)
        with place.blamed():
            if not (statement := _read(term, place)):
                notify(f"{place} is passed over: the term is no share of CPU, NET or STORAGE.")
            elif term.xpath(_CONDITIONAL, namespaces={WSAG.prefix: WSAG.uri}):
                raise InvalidSite(
                    "A share cannot have a QualifyingCondition, or be one of several choices. "
                    "Put it under wsag:All, with no condition."
                )
            else:
                yield statement


def _read(term: Element, place: Place) -> Statement | None:
    level = _text(term, "CustomServiceLevel")
    if level.lstrip("[ \"'").upper().startswith(tuple(Resource)) and "(" in level:
        return read_tuple(level, place)
    if (resource := _text(term, "KPIName").upper()) not in tuple(Resource):
        return None
    provider, consumer = _parties(term)
    epoch, burst = read_limits(level)
    return Statement(
        place=place,
        subject=Resource(resource),
        provider=provider,
        consumer=consumer,
        epoch=epoch,
        burst=burst,
    )


def _parties(term: Element) -> tuple[str, str]:
    for ancestor in term.iterancestors():
        if (context := ancestor.find(WSAG("Context"))) is not None:
            roles = ["AgreementResponder", "AgreementInitiator"]
            if _text(context, "ServiceProvider") == "AgreementInitiator":
                roles.reverse()
            provider, consumer = (_text(context, role) for role in roles)
            if consumer:
                return provider, consumer
            break
    raise InvalidSite(
        "The share has no consumer. Name both wsag:AgreementInitiator and "
        "wsag:AgreementResponder in the wsag:Context."
    )


def _text(parent: Element, name: str) -> str:
    found = parent.find(f".//{WSAG(name)}")
    return "" if found is None else " ".join("".join(found.itertext()).split())
