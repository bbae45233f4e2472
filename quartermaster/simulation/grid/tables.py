"""The tables of a usage-SLA scenario, and the values in them."""

import re
from contextlib import suppress
from datetime import timedelta
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator, Field

from quartermaster.formats.parsing.times import parse_length
from quartermaster.formats.sla_files.slas import check_consumer
from quartermaster.formats.toml import Section
from quartermaster.model.errors import QuartermasterError
from quartermaster.model.time.zones import check_zone
from quartermaster.simulation.grid.workloads import MOST_JOBS

_LONGEST = timedelta(days=3660)


def _length(value: object) -> timedelta:
    with suppress(QuartermasterError):
        if timedelta(0) <= (length := parse_length(str(value).replace(",", "."), "")) <= _LONGEST:
            return length
    raise ValueError(
        f"{value!r:.80} is not a length of time up to {_LONGEST.days} days. "
        'Write it like "200s", "90m", "8h" or "PT1H30M".'
    )


def _some_time(length: timedelta) -> timedelta:
    if not length:
        raise ValueError('This must be longer than zero, like "10s".')
    return length


def _word(value: object) -> object:
    return re.sub("[ _]", "-", value.strip().lower()) if isinstance(value, str) else value


def _name(name: str) -> str:
    try:
        check_consumer(name)
    except QuartermasterError as error:
        raise ValueError(error) from None
    return name


def _zone(name: str) -> str:
    try:
        check_zone(name)
    except QuartermasterError as error:
        raise ValueError(error) from None
    return name


# "Least used" and "least_used" are "least-used".
AS_WORD = BeforeValidator(_word)
Length = Annotated[timedelta, BeforeValidator(_length)]
SomeTime = Annotated[Length, AfterValidator(_some_time)]
Name = Annotated[str, AfterValidator(_name)]
FileName = Annotated[str, Field(pattern=r"^[^\x00]+$")]
Cpus = Annotated[int, Field(ge=1, le=100_000_000)]


class WorkloadTable(Section):
    consumer: Name
    jobs: int = Field(ge=1, le=MOST_JOBS)
    length: SomeTime
    over: Length
    cpus: Cpus = 1
    ahead: Length = timedelta(0)


class TraceTable(Section):
    file: FileName
    consumer: Name | None = None
    by_user: bool = False
    time_zone: Annotated[str, AfterValidator(_zone)] | None = None
    day_first: bool | None = None
