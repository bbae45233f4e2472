"""qm:quantity."""

from lxml import etree

from quartermaster.model.quantities import (
    Constant,
    LogNormal,
    Normal,
    Pmf,
    Poisson,
    Quantity,
    Range,
    Uniform,
)
from quartermaster.wire.elements import Element, add, read_number, spell
from quartermaster.wire.namespaces import QM, XSI

# Each xsi:type's class, and the fields that are its child elements, in order.
_TYPES: dict[str, tuple[type[Quantity], tuple[str, ...]]] = {
    "ConstantQuantityType": (Constant, ("value",)),
    "RangeQuantityType": (Range, ("min", "max")),
    "ProbabilityMassFunctionQuantityType": (Pmf, ()),
    "NormalQuantityType": (Normal, ("mean", "stddev")),
    "LogNormalQuantityType": (LogNormal, ("mean", "stddev")),
    "UniformQuantityType": (Uniform, ("min", "max")),
    "PoissonQuantityType": (Poisson, ("mean",)),
}
QUANTITY_TYPES = tuple(_TYPES)
_NAMES = {kind: (name, fields) for name, (kind, fields) in _TYPES.items()}
_TUPLE = QM("tuple")
_XSI_TYPE = XSI("type")


def add_quantity(parent: Element, quantity: Quantity) -> None:
    name, fields = _NAMES[type(quantity)]
    element = add(parent, QM("quantity"))
    element.set(_XSI_TYPE, f"{QM.prefix}:{name}")
    if quantity.units is not None:
        element.set("units", quantity.units)
    for field in fields:
        add(element, QM(field), getattr(quantity, field))
    if isinstance(quantity, Pmf):
        for value, prob in quantity.points:
            etree.SubElement(element, _TUPLE, value=spell(value), prob=spell(prob))


def read_quantity(element: Element) -> Quantity:
    kind, _ = _TYPES[element.get(_XSI_TYPE, "").strip().rpartition(":")[2]]
    units = element.get("units")
    if issubclass(kind, Pmf):
        points = [
            (read_number(t.get("value", "")), read_number(t.get("prob", ""))) for t in element
        ]
        return Pmf(tuple(points), units=units)
    return kind(*[read_number(field.text or "") for field in element], units=units)
