"""A scenario of sites, organisations, usage SLAs and jobs."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import timedelta
from itertools import accumulate, chain, product
from pathlib import Path
from random import Random
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from quartermaster.formats.sla_files.reader import PolicyName, SlaTable
from quartermaster.formats.toml import Section
from quartermaster.formats.usage_files.sources import Reading
from quartermaster.model.errors import InvalidRequest
from quartermaster.model.peers import Selector
from quartermaster.model.sharing import Policy, Sla
from quartermaster.model.time.instants import MICROSECOND, NEVER
from quartermaster.simulation.grid.capacity import CountedRoom, LedgerRoom
from quartermaster.simulation.grid.engine import run_grid
from quartermaster.simulation.grid.report import Case, Measures, measure, report_of
from quartermaster.simulation.grid.rules import by_site, imported_rules, written_rules
from quartermaster.simulation.grid.sites import GridSite
from quartermaster.simulation.grid.tables import (
    AS_WORD,
    Cpus,
    FileName,
    Length,
    Name,
    SomeTime,
    TraceTable,
    WorkloadTable,
)
from quartermaster.simulation.grid.traces import read_trace
from quartermaster.simulation.grid.workloads import MOST_JOBS, Job, organisation_of, poisson
from quartermaster.simulation.reports import Report

# Over all seeds and cases. Some tens of minutes by counting.
_MOST_PLACEMENTS = 20_000_000
_OWN_POLICIES = "as-written"
# The readers' messages name the flags of `profile`, which are keys here.
_FLAGS = {
    "--time-zone": "time_zone",
    "--day-first": "day_first = true",
    "--month-first": "day_first = false",
}


class GridScenario(Section):
    kind: Literal["usage-slas"] = "usage-slas"
    title: str = "Usage SLAs"
    seeds: int = Field(default=1, ge=1, le=1000)
    starts: list[Annotated[Literal["together", "staggered"], AS_WORD]] = Field(
        default=["together"], min_length=1
    )
    stagger: Length | None = None
    selectors: list[Annotated[Selector, Field(strict=False), AS_WORD]] = Field(
        default=[Selector.LEAST_USED], min_length=1
    )
    policies: list[PolicyName] = Field(default=[])
    room: Annotated[Literal["counting", "ledger"], AS_WORD] = "counting"
    replan: SomeTime = timedelta(minutes=1)
    until: SomeTime | None = None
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

    def run(self, seed: int, folder: Path) -> Report:
        reading = Reading(None, None, None, lambda share: None)
        traced = [
            job
            for nth, trace in enumerate(self.traces, 1)
            for job in _jobs_in(trace, f"traces[{nth}]", folder, reading)
        ]
        slas = self._slas(traced, folder, reading)
        choices = self.starts, self.selectors, [*map(str, self.policies)] or [_OWN_POLICIES]
        runs: dict[Case, list[Measures]] = {Case(*map(str, c)): [] for c in product(*choices)}
        self._check_size(len(traced) + sum(each.jobs for each in self.workloads), len(runs))
        for each_seed, start in product(range(seed, seed + self.seeds), dict.fromkeys(self.starts)):
            # All cases of a seed meet the same arrivals, so their differences are not luck's.
            jobs = traced + self._arrivals(start, each_seed)
            for case in (case for case in runs if case.start == start):
                runs[case].append(self._measure(case, slas, jobs, each_seed))
        seeds = f"seeds {seed} to {seed + self.seeds - 1}" if self.seeds > 1 else f"seed {seed}"
        return report_of(f"{self.title} ({seeds})", runs, [*map(_with_keys, reading.notices)])

    def _slas(self, traced: Sequence[Job], folder: Path, reading: Reading) -> dict[str, list[Sla]]:
        names = {job.consumer for job in traced} | {each.consumer for each in self.workloads}
        consumers = {above for name in names for above in accumulate(name.split("/"), _joined)}
        paths = [folder / name for name in self.sla_files]
        rules = chain(
            written_rules(self.slas, self.sites, consumers),
            imported_rules(paths, self.sites, consumers, reading.note),
        )
        return by_site(rules, self.sites)

    def _check_size(self, jobs: int, cases: int) -> None:
        if jobs > MOST_JOBS or jobs * cases * self.seeds > _MOST_PLACEMENTS:
            raise InvalidRequest(
                f"workloads and traces have {jobs:,} jobs, for {cases * self.seeds:,} runs. The "
                f"limits are {MOST_JOBS:,} jobs in a run and {_MOST_PLACEMENTS:,} in all. "
                "Use fewer jobs, seeds, starts, selectors or policies."
            )

    def _arrivals(self, start: str, seed: int) -> list[Job]:
        stagger = self.stagger // MICROSECOND if self.stagger and start == "staggered" else 0
        turns: dict[str, int] = {}
        jobs: list[Job] = []
        for nth, each in enumerate(self.workloads):
            turn = turns.setdefault(organisation_of(each.consumer), len(turns))
            length, ahead = each.length // MICROSECOND, each.ahead // MICROSECOND
            like = Job(turn * stagger, each.consumer, length, each.cpus, ahead)
            jobs += poisson(like, each.jobs, each.over // MICROSECOND, Random(f"{seed} {nth}"))
        return jobs

    def _measure(
        self, case: Case, slas: Mapping[str, Sequence[Sla]], jobs: Sequence[Job], seed: int
    ) -> Measures:
        room = LedgerRoom if self.room == "ledger" else CountedRoom
        sites = {
            name: GridSite(cpus, [_under(case.policy, sla) for sla in slas[name]], room(cpus))
            for name, cpus in self.sites.items()
        }
        until = self.until // MICROSECOND if self.until else NEVER
        selector, replan = Selector(case.selector), self.replan // MICROSECOND
        outcome = run_grid(sites, jobs, selector, Random(seed), replan, until)
        return measure(outcome, sum(self.sites.values()), until)


def _jobs_in(trace: TraceTable, key: str, folder: Path, shared: Reading) -> list[Job]:
    reading = replace(shared, time_zone=trace.time_zone, day_first=trace.day_first)
    try:
        jobs = read_trace(folder / trace.file, reading, trace.by_user)
    except InvalidRequest as error:
        raise InvalidRequest(f"{key}.file: {_with_keys(str(error))}") from None
    if trace.consumer is None:
        return jobs
    return [job._replace(consumer=_joined(trace.consumer, job.consumer)) for job in jobs]


def _joined(provider: str, consumer: str) -> str:
    return f"{provider}/{consumer}"


def _under(policy: str, sla: Sla) -> Sla:
    return sla if policy == _OWN_POLICIES else replace(sla, policy=Policy(policy))


def _with_keys(message: str) -> str:
    return re.sub("|".join(_FLAGS), lambda flag: _FLAGS[flag[0]], message)
