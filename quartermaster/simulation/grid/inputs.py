"""The schema of a usage-SLA scenario file."""

import re
from collections.abc import Callable
from contextlib import suppress
from datetime import timedelta
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from quartermaster.formats.parsing.times import parse_length
from quartermaster.formats.sla_files.reader import PolicyName, SlaTable
from quartermaster.formats.toml import Section
from quartermaster.model.errors import QuartermasterError
from quartermaster.model.peers import Selector
from quartermaster.model.site_rules import check_consumer
from quartermaster.model.time.zone_names import check_zone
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


def _positive(length: timedelta) -> timedelta:
    if not length:
        raise ValueError('This must be longer than zero, like "10s".')
    return length


def _word(value: object) -> object:
    return re.sub("[ _]", "-", value.strip().lower()) if isinstance(value, str) else value


def _checked_by(check: Callable[[str], object]) -> AfterValidator:
    def validate(name: str) -> str:
        try:
            check(name)
        except QuartermasterError as error:
            raise ValueError(error) from None
        return name

    return AfterValidator(validate)


# "Least used" and "least_used" are "least-used".
_AS_WORD = BeforeValidator(_word)
Length = Annotated[timedelta, BeforeValidator(_length)]
PositiveLength = Annotated[Length, AfterValidator(_positive)]
Name = Annotated[str, _checked_by(check_consumer)]
FileName = Annotated[str, Field(pattern=r"^[^\x00]+$")]
Cpus = Annotated[int, Field(ge=1, le=100_000_000)]


class WorkloadTable(Section):
    consumer: Name
    jobs: int = Field(ge=1, le=MOST_JOBS)
    length: PositiveLength
    over: Length
    cpus: Cpus = 1
    ahead: Length = timedelta(0)


class TraceTable(Section):
    file: FileName
    consumer: Name | None = None
    by_user: bool = False
    time_zone: Annotated[str, _checked_by(check_zone)] | None = None
    day_first: bool | None = None


class GridInputs(Section):
    kind: Literal["usage-slas"] = "usage-slas"
    title: str = "Usage SLAs"
    seeds: int = Field(default=1, ge=1, le=1000)
    starts: list[Annotated[Literal["together", "staggered"], _AS_WORD]] = Field(
        default=["together"], min_length=1
    )
    stagger: Length | None = None
    selectors: list[Annotated[Selector, Field(strict=False), _AS_WORD]] = Field(
        default=[Selector.LEAST_USED], min_length=1
    )
    policies: list[PolicyName] = Field(default=[])
    room: Annotated[Literal["counting", "ledger"], _AS_WORD] = "counting"
    replan: PositiveLength = timedelta(minutes=1)
    until: PositiveLength | None = None
    sites: dict[Name, Cpus] = Field(min_length=1, max_length=1000)
    slas: list[SlaTable] = Field(default=[])
    sla_files: list[FileName] = Field(default=[])
    workloads: list[WorkloadTable] = Field(default=[])
    traces: list[TraceTable] = Field(default=[])

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not (self.workloads or self.traces):
            raise ValueError("There are no jobs. Add [[workloads]] or [[traces]].")
        if "staggered" in self.starts and self.stagger is None:
            raise ValueError('stagger is missing. Staggered starts need one, like "2m".')
        for nth, workload in enumerate(self.workloads, 1):
            if workload.ahead and self.room != "ledger":
                raise ValueError(f'workloads[{nth}].ahead needs room = "ledger".')
        return self
