"""Read and write the factory's GetReport. Each field of the report is an element of its name."""

from collections.abc import Callable
from dataclasses import is_dataclass
from datetime import datetime
from decimal import Decimal
from functools import cache
from typing import Any, NamedTuple, get_args, get_origin, get_type_hints

from quartermaster.model.delivery.report import Report
from quartermaster.model.errors import InvalidOffer, InvalidRequest
from quartermaster.model.time.text import parse_time
from quartermaster.wire.elements import Element, add, add_optional, new, read_optional_time
from quartermaster.wire.namespaces import QMB

GET_REPORT = QMB("GetReport")
# Where the element is not simply the field in camel case.
_NAMES = {
    "start": "startTime",
    "end": "endTime",
    "agreement": "agreementId",
    "pools": "PoolReport",
    "shortfalls": "Shortfall",
    "gaps": "Gap",
    "tenants": "TenantReport",
    "parts": "PartReport",
    "best_effort_cost": "BestEffortCost",
    "overbooking": "Overbooking",
    "revenue": "Revenue",
}


class _Field(NamedTuple):
    name: str
    tag: str
    kind: Any
    is_repeated: bool


def write_get_report(start: datetime | None, end: datetime | None) -> Element:
    message = new(GET_REPORT)
    add_optional(message, QMB("startTime"), start)
    add_optional(message, QMB("endTime"), end)
    return message


def read_get_report(message: Element) -> tuple[datetime | None, datetime | None]:
    try:
        start, end = (read_optional_time(message, QMB(name)) for name in ("startTime", "endTime"))
    except InvalidOffer as error:
        raise InvalidRequest(str(error)) from None
    return start, end


def write_report(report: Report) -> Element:
    return _write(new(QMB("GetReportResponse")), report)


def read_report(reply: Element) -> Report:
    report: Report = _read(Report, reply)
    return report


@cache
def _fields(record: type) -> list[_Field]:
    found = []
    for name, hint in get_type_hints(record).items():
        first, *rest = name.split("_")
        tag = QMB(_NAMES.get(name, first + "".join(map(str.title, rest))))
        found.append(_Field(name, tag, (*get_args(hint), hint)[0], get_origin(hint) is tuple))
    return found


def _write(element: Element, record: Any) -> Element:
    for name, tag, kind, is_repeated in _fields(record.__class__):
        value = getattr(record, name)
        for each in value if is_repeated else () if value is None else (value,):
            if is_dataclass(kind):
                _write(add(element, tag), each)
            else:
                add(element, tag, f"{each:f}" if kind is Decimal else each)
    return element


def _read(kind: Callable[..., Any], element: Element) -> Any:
    if kind is datetime:
        return parse_time(element.text or "", "A time in the report")
    if kind is bool:
        return element.text == "true"
    if not is_dataclass(kind):
        return kind(element.text or "")
    values = {}
    for name, tag, inner, is_repeated in _fields(kind):
        found = tuple(_read(inner, each) for each in element.iterchildren(tag))
        values[name] = found if is_repeated else next(iter(found), None)
    return kind(**values)
