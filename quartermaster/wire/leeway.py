"""A tenant's NegotiationConstraints."""

from quartermaster.model.constraints import Leeway
from quartermaster.model.errors import InvalidOffer
from quartermaster.model.times import parse_time
from quartermaster.wire.elements import Element, add, read_number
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


def read_leeway(constraints: Element) -> tuple[Leeway, ...]:
    free_form = constraints.findall(f"{WSAG('Constraint')}/*")
    items = constraints.iterfind(WSAG_NEG("Item"))
    if any(each.tag != QMB("Leeway") for each in free_form) or any(
        item.get(WSAG_NEG("Type")) != "Optional" for item in items
    ):
        raise InvalidOffer(
            "The site cannot honour a required constraint of this offer. Bound the start, the "
            "end, the quantity or the pools with a qmb:Leeway in a wsag:Constraint."
        )
    return tuple(map(_read_one, free_form))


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
