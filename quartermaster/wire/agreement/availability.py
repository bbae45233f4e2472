"""Read and write the factory's GetAvailability and its qmb:Entitlement property."""

from datetime import datetime

from quartermaster.model.errors import InvalidRequest
from quartermaster.model.pools import Vacancy
from quartermaster.model.sharing import Entitlement, MostBooked, Policy
from quartermaster.model.time.text import format_duration, parse_duration
from quartermaster.wire.elements import (
    Element,
    add,
    add_optional,
    new,
    read_number,
    read_optional_number,
    read_time,
    text_of,
)
from quartermaster.wire.namespaces import QM, QMB

ENTITLEMENT = QMB("Entitlement")
_PEAK, _UNIT_HOURS = QM("BookedPeak"), QM("BookedUnitHours")


def write_get_availability(pool: str, start: datetime, end: datetime) -> Element:
    message = new(QMB("GetAvailability"))
    add(message, QMB("pool"), pool)
    add(message, QMB("startTime"), start)
    add(message, QMB("endTime"), end)
    return message


def read_get_availability(message: Element) -> tuple[str, datetime, datetime]:
    times = (read_time(message, QMB(name)) for name in ("startTime", "endTime"))
    return text_of(message, QMB("pool")).strip(), next(times), next(times)


def write_vacancies(vacancies: list[Vacancy]) -> Element:
    reply = new(QMB("GetAvailabilityResponse"))
    for vacancy in vacancies:
        element = add(reply, QMB("Vacancy"))
        add(element, QMB("startTime"), vacancy.start)
        add(element, QMB("endTime"), vacancy.end)
        add(element, QMB("free"), vacancy.free)
    return reply


def read_vacancies(reply: Element) -> list[Vacancy]:
    return [
        Vacancy(
            read_time(each, QMB("startTime")),
            read_time(each, QMB("endTime")),
            read_number(text_of(each, QMB("free"))),
        )
        for each in reply.iterfind(QMB("Vacancy"))
    ]


def write_entitlement(entitlement: Entitlement) -> Element:
    element = new(ENTITLEMENT)
    window = None if entitlement.window is None else format_duration(entitlement.window)
    for field in ("rule", "pool", "units", "policy", "peak"):
        add_optional(element, QMB(field), getattr(entitlement, field))
    add_optional(element, QMB("unitHours"), entitlement.unit_hours)
    add_optional(element, QMB("window"), window)
    add(element, QMB("usedNow"), entitlement.used_now)
    add_optional(element, QMB("usedUnitHours"), entitlement.used_unit_hours)
    _add_most(element, _PEAK, entitlement.booked_peak)
    _add_most(element, _UNIT_HOURS, entitlement.booked_unit_hours)
    return element


def _add_most(parent: Element, tag: str, most: MostBooked | None) -> None:
    if most:
        element = add(parent, tag)
        add(element, QM("amount"), most.amount)
        add(element, QM("time"), most.at)


def _read_most(parent: Element, tag: str) -> MostBooked | None:
    if (element := parent.find(tag)) is None:
        return None
    return MostBooked(read_number(text_of(element, QM("amount"))), read_time(element, QM("time")))


def read_entitlement(element: Element) -> Entitlement:
    policy, window = element.findtext(QMB("policy")), element.findtext(QMB("window"))
    if policy not in (None, *Policy):
        raise InvalidRequest(f"An entitlement's policy must be one of {', '.join(Policy)}.")
    return Entitlement(
        rule=text_of(element, QMB("rule")),
        pool=text_of(element, QMB("pool")),
        units=text_of(element, QMB("units")),
        policy=None if policy is None else Policy(policy),
        peak=read_optional_number(element, QMB("peak")),
        unit_hours=read_optional_number(element, QMB("unitHours")),
        window=None if window is None else parse_duration(window, "An entitlement's window"),
        used_now=read_number(text_of(element, QMB("usedNow"))),
        used_unit_hours=read_optional_number(element, QMB("usedUnitHours")),
        booked_peak=_read_most(element, _PEAK),
        booked_unit_hours=_read_most(element, _UNIT_HOURS),
    )
