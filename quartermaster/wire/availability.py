"""The factory's GetAvailability."""

from datetime import datetime

from quartermaster.model.availability import Vacancy
from quartermaster.wire.elements import Element, add, new, read_number, read_time, text_of
from quartermaster.wire.namespaces import QMB


def write_get_availability(pool: str, start: datetime, end: datetime) -> Element:
    message = new(QMB("GetAvailability"))
    add(message, QMB("pool"), pool)
    add(message, QMB("startTime"), start)
    add(message, QMB("endTime"), end)
    return message


def read_vacancies(reply: Element) -> list[Vacancy]:
    return [
        Vacancy(
            read_time(each, QMB("startTime")),
            read_time(each, QMB("endTime")),
            read_number(text_of(each, QMB("free"))),
        )
        for each in reply.iterfind(QMB("Vacancy"))
    ]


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
