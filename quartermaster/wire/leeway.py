"""A tenant's NegotiationConstraints."""

from quartermaster.model import limits
from quartermaster.model.constraints import Leeway
from quartermaster.model.errors import InvalidOffer
from quartermaster.model.times import parse_time
from quartermaster.wire.constraint_items import leeway_of
from quartermaster.wire.elements import Element, add, child, local_name, read_number
from quartermaster.wire.namespaces import QMB, WSAG, WSAG_NEG


def add_leeway(constraints: Element, leeway: Leeway) -> None:
    element = add(add(constraints, WSAG("Constraint")), QMB("Leeway"))
    for name, value in (
        ("part", leeway.part),
        ("earliestStart", leeway.earliest_start),
        ("latestStart", leeway.latest_start),
        ("earliestEnd", leeway.earliest_end),
        ("latestEnd", leeway.latest_end),
        ("minQuantity", leeway.min_quantity),
    ):
        if value is not None:
            add(element, QMB(name), value)
    if leeway.pools is not None:
        pools = add(element, QMB("pools"))
        for pool in leeway.pools:
            add(pools, QMB("pool"), pool)


def read_leeway(offer: Element) -> tuple[Leeway, ...]:
    constraints = child(offer, WSAG_NEG("NegotiationConstraints"))
    free_form = constraints.findall(f"{WSAG('Constraint')}/*")
    if max(len(constraints), len(free_form)) > limits.DETAILS:
        raise InvalidOffer(f"An offer's limit is {limits.DETAILS} negotiation constraints.")
    if unknown := [each for each in free_form if each.tag != QMB("Leeway")]:
        raise _cannot_honour(local_name(unknown[0]))
    found = list(map(_read_one, free_form))
    for item in constraints.iterfind(WSAG_NEG("Item")):
        # An optional one is a wish, and the tenant can still choose among the answers.
        if item.get(WSAG_NEG("Type")) != "Optional":
            if (leeway := leeway_of(item, offer)) is None:
                raise _cannot_honour(item.get(WSAG("Name"), "Item"))
            found += leeway
    return tuple(found)


def _cannot_honour(name: str) -> InvalidOffer:
    return InvalidOffer(
        f'The site cannot honour the required constraint "{name[:80]}". Use a qmb:Leeway, or an '
        "Item with a plain path to a startTime, an endTime or a value (with min and max facets) "
        "or to a resource (with enumerations)."
    )


def _read_one(element: Element) -> Leeway:
    times = {
        name: parse_time(text.strip(), name)
        for name in ("earliestStart", "latestStart", "earliestEnd", "latestEnd")
        if (text := element.findtext(QMB(name))) is not None
    }
    least = element.findtext(QMB("minQuantity"))
    pools = element.find(QMB("pools"))
    return Leeway(
        part=element.findtext(QMB("part")),
        earliest_start=times.get("earliestStart"),
        latest_start=times.get("latestStart"),
        earliest_end=times.get("earliestEnd"),
        latest_end=times.get("latestEnd"),
        min_quantity=None if least is None else read_number(least),
        pools=None if pools is None else tuple(pool.text or "" for pool in pools),
    )
