"""Store and restore foreign elements, which the site keeps for the tenant and gives back."""

import hashlib
import json
import re
from collections.abc import Iterator
from itertools import islice

from lxml import etree

from quartermaster.model.agreements.choices import Foreign
from quartermaster.model.delivery.guarantees import Guarantee
from quartermaster.model.errors import InvalidOffer
from quartermaster.wire.documents import parse
from quartermaster.wire.elements import Element, local_name, tag_of
from quartermaster.wire.namespaces import PREFIXES, WSAG, XSI
from quartermaster.wire.terms.guarantee_terms import GUARANTEE_TERM, read_term

_MAX_ELEMENTS = 5_000

_OUR_PREFIXES = {uri: prefix for prefix, uri in PREFIXES.items()}
_PREFIX = re.compile(r"(?<![\w.-])([^\W\d][\w.-]*):(?=[^\W\d]|\*)")
_QNAME = re.compile(r"\s*[\w.-]+:[\w.-]+\s*")
_WRAPPERS = (WSAG("ServiceDescriptionTerm"), WSAG("ServiceReference"))


def keep(element: Element) -> Foreign:
    check_size(element)
    in_context = any(parent.tag == WSAG("Context") for parent in element.iterancestors())
    digest = hashlib.sha256(json.dumps(_canonical(element)).encode()).hexdigest()
    xml = etree.tostring(_PortableCopy(element).copy(element), encoding=str)
    return Foreign("context" if in_context else "terms", xml, digest, _guarantee(element))


def restore(foreign: Foreign) -> Element:
    return parse(foreign.xml.encode())


def check_size(element: Element) -> None:
    if next(islice(element.iter(), _MAX_ELEMENTS, None), None) is not None:
        raise InvalidOffer(
            f"A foreign {local_name(element)} is past the limit of {_MAX_ELEMENTS} elements."
        )


def _guarantee(element: Element) -> Guarantee | None:
    try:
        return read_term(element) if element.tag == GUARANTEE_TERM else None
    except InvalidOffer:
        # The term is kept all the same, and its verdict gives the reason.
        return None


def _canonical(element: Element) -> list[object]:
    def resolved(text: str | None, attribute: str | None = None) -> str:
        text = (text or "").strip()
        if not _holds_names(element, text, attribute):
            return text
        scope = {**PREFIXES, **{prefix or "": uri for prefix, uri in element.nsmap.items()}}
        if ":" not in text and attribute:
            return f"{{{scope.get('', '')}}}{text}"
        return _PREFIX.sub(lambda m: f"{{{scope[m[1]]}}}" if m[1] in scope else m[0], text)

    return [
        tag_of(element),
        sorted((name, resolved(value, name)) for name, value in element.items()),
        resolved(element.text),
        [(_canonical(inner), (inner.tail or "").strip()) for inner in element],
    ]


def _holds_names(element: Element, text: str, attribute: str | None) -> bool:
    """Return whether a value is a QName, or a path that uses the document's prefixes."""
    is_path = element.tag == WSAG("Location") and "declare namespace" not in text
    return attribute == XSI("type") or (is_path and not attribute) or bool(_QNAME.fullmatch(text))


class _PortableCopy:
    """A copy that means the same inside any of our messages.

    Whenever lxml moves an element, it drops each declaration of a namespace that is already in
    scope, whatever its prefix. So the copy declares everything in one place, and a name in one
    of our namespaces, or under one of our prefixes, gets another prefix.
    """

    def __init__(self, root: Element) -> None:
        self._declared: dict[str | None, str] = {}
        self._renamed: dict[tuple[str | None, str], str | None] = {}
        # Stacks that pass a term's child on as it is keep only what the child declares.
        self._holder = root[0] if root.tag in _WRAPPERS and len(root) else root
        self._may_default = all(tag_of(element).startswith("{") for element in root.iter())
        for element in root.iter(etree.Element):
            for prefix, uri in _bindings(element):
                self._bind(prefix, uri)

    def _bind(self, prefix: str | None, uri: str) -> None:
        if (prefix, uri) in self._renamed:
            return
        name = _OUR_PREFIXES.get(uri, prefix)
        if uri not in _OUR_PREFIXES:
            unusable = prefix in PREFIXES or (prefix is None and not self._may_default)
            while unusable or self._declared.get(name, uri) != uri:
                name, unusable = f"{name or 'ns'}{len(self._declared)}", False
        self._declared[name], self._renamed[prefix, uri] = uri, name

    def copy(self, element: Element, parent: Element | None = None) -> Element:
        nsmap = self._declared if element is self._holder else None
        if parent is None:
            copy = etree.Element(element.tag, nsmap=nsmap or {WSAG.prefix: WSAG.uri})
        else:
            copy = etree.SubElement(parent, element.tag, nsmap=nsmap)
            copy.tail = element.tail
        for name, value in element.items():
            copy.set(name, self._with_new_prefixes(element, value, name))
        copy.text = element.text and self._with_new_prefixes(element, element.text, None)
        for inner in element:
            self.copy(inner, copy)
        return copy

    def _with_new_prefixes(self, element: Element, text: str, attribute: str | None) -> str:
        if not _holds_names(element, text, attribute):
            return text
        scope = element.nsmap

        def new_prefix(prefix: str | None) -> str:
            name = self._renamed.get((prefix, scope.get(prefix, "")), prefix)
            return f"{name}:" if name else ""

        if ":" not in text and attribute:
            return new_prefix(None) + text.strip()
        return _PREFIX.sub(lambda match: new_prefix(match[1]), text)


def _bindings(element: Element) -> Iterator[tuple[str | None, str]]:
    """Return the namespace declarations that an element's names and values may use."""
    scope = element.nsmap
    values = " ".join([element.text or "", *(e.tail or "" for e in element), *element.values()])
    used = {None, element.prefix, *_PREFIX.findall(values)}
    uris = {etree.QName(name).namespace for name in element.attrib}
    return (
        (prefix, uri) for prefix, uri in scope.items() if uri and (prefix in used or uri in uris)
    )
