"""Read and write what brokers use: qmb:Preference, qmb:PartSite and the HTTP route header."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass

from quartermaster.model.errors import InvalidOffer, InvalidRequest, did_you_mean
from quartermaster.model.peers import Preference, Selector
from quartermaster.wire.elements import Element, add, new, text_of
from quartermaster.wire.namespaces import QMB

# Not in qm:, where a site refuses whatever it does not know.
PREFERENCE = QMB("Preference")
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
PART_SITE = QMB("PartSite")
ROUTE_HEADER = "Quartermaster-Route"
_ROUTE = re.compile(r"via=([0-9a-f]{16}(?:,[0-9a-f]{16}){0,63}); depth=(\d{1,3}); ms=(\d{1,9})")


def add_preference(context: Element, preference: Preference) -> None:
    element = add(context, PREFERENCE)
    for name, text in asdict(preference).items():
        if text is None:
            continue
        if _NOT_XML.search(text):
            raise InvalidOffer(f"The {name} {text[:80]!r} holds a control character. Remove it.")
        add(element, QMB(name), text)


def read_preference(context: Element) -> Preference | None:
    found = context.findall(PREFERENCE)
    if len(found) > 1:
        raise InvalidOffer("wsag:Context has a duplicate qmb:Preference. Give it once.")
    if not found:
        return None

    def field(name: str) -> str | None:
        # Some stacks write an empty element for what was never set.
        return found[0].findtext(QMB(name), "").strip() or None

    selector = field("selector")
    return Preference(
        currency=field("currency"),
        selector=None if selector is None else read_selector(selector),
        filter=field("filter"),
        rank=field("rank"),
    )


def read_selector(word: str) -> Selector:
    try:
        return Selector(re.sub("[ _]", "-", word.strip().lower()))
    except ValueError:
        raise InvalidOffer(
            f"The selector {word[:80]!r} is unknown. Use one of {', '.join(Selector)}."
            + did_you_mean(word[:80], list(map(str, Selector)))
        ) from None


def write_sites(sites: Mapping[str, str]) -> list[Element]:
    elements = []
    for part, site in sites.items():
        element = new(PART_SITE)
        add(element, QMB("part"), part)
        add(element, QMB("site"), site)
        elements.append(element)
    return elements


def read_sites(among: Iterable[Element]) -> dict[str, str]:
    return {text_of(e, QMB("part")): text_of(e, QMB("site")) for e in among if e.tag == PART_SITE}


@dataclass(frozen=True)
class Route:
    """The path of a request through brokers."""

    # The ids of the brokers that it has passed, first to last.
    passed: tuple[str, ...]
    # The most brokers that it may pass.
    depth: int
    # What is left of the last broker's time-out.
    seconds: float


def write_route(route: Route) -> str:
    return f"via={','.join(route.passed)}; depth={route.depth}; ms={int(route.seconds * 1000)}"


def read_route(header: str | None) -> Route | None:
    """Parse the route header, or return None for a request straight from a tenant."""
    if header is None:
        return None
    if not (found := _ROUTE.fullmatch(header)):
        raise InvalidRequest(
            f"The header {ROUTE_HEADER} is malformed. Only brokers send it; leave it out."
        )
    return Route(tuple(found[1].split(",")), int(found[2]), int(found[3]) / 1000)
