"""Run a usage-SLA scenario for each seed, start, selector and policy."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import accumulate, chain, product
from pathlib import Path
from random import Random

from quartermaster.formats.usage_files.sources import ReadContext
from quartermaster.model.errors import InvalidRequest
from quartermaster.model.peers import Selector
from quartermaster.model.sharing import Policy, Sla
from quartermaster.model.time.instants import MICROSECOND, NEVER
from quartermaster.simulation.grid.capacity import CountedCapacity, LedgerCapacity
from quartermaster.simulation.grid.engine import run_grid
from quartermaster.simulation.grid.inputs import GridInputs, TraceTable
from quartermaster.simulation.grid.report import Case, Measures, measure, report_of
from quartermaster.simulation.grid.rules import by_site, imported_rules, written_rules
from quartermaster.simulation.grid.sites import GridSite
from quartermaster.simulation.grid.traces import read_trace
from quartermaster.simulation.grid.workloads import MOST_JOBS, GridJob, organisation_of, poisson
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


class GridScenario(GridInputs):
    def run(self, seed: int, folder: Path) -> Report:
        reading = ReadContext(None, None, None, lambda share: None)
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
            # All cases of a seed get the same arrivals, so that chance does not set them apart.
            jobs = traced + self._arrivals(start, each_seed)
            for case in (case for case in runs if case.start == start):
                runs[case].append(self._measure(case, slas, jobs, each_seed))
        seeds = f"seeds {seed} to {seed + self.seeds - 1}" if self.seeds > 1 else f"seed {seed}"
        return report_of(f"{self.title} ({seeds})", runs, [*map(_flags_as_keys, reading.notices)])

    def _slas(
        self, traced: Sequence[GridJob], folder: Path, reading: ReadContext
    ) -> dict[str, list[Sla]]:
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

    def _arrivals(self, start: str, seed: int) -> list[GridJob]:
        stagger = self.stagger // MICROSECOND if self.stagger and start == "staggered" else 0
        turns: dict[str, int] = {}
        jobs: list[GridJob] = []
        for nth, each in enumerate(self.workloads):
            turn = turns.setdefault(organisation_of(each.consumer), len(turns))
            length, ahead = each.length // MICROSECOND, each.ahead // MICROSECOND
            like = GridJob(turn * stagger, each.consumer, length, each.cpus, ahead)
            jobs += poisson(like, each.jobs, each.over // MICROSECOND, Random(f"{seed} {nth}"))
        return jobs

    def _measure(
        self, case: Case, slas: Mapping[str, Sequence[Sla]], jobs: Sequence[GridJob], seed: int
    ) -> Measures:
        capacity = LedgerCapacity if self.room == "ledger" else CountedCapacity
        sites = {
            name: GridSite(cpus, [_with_policy(case.policy, s) for s in slas[name]], capacity(cpus))
            for name, cpus in self.sites.items()
        }
        until = self.until // MICROSECOND if self.until else NEVER
        selector, replan = Selector(case.selector), self.replan // MICROSECOND
        outcome = run_grid(sites, jobs, selector, Random(seed), replan, until)
        return measure(outcome, sum(self.sites.values()), until)


def _jobs_in(trace: TraceTable, key: str, folder: Path, shared: ReadContext) -> list[GridJob]:
    reading = replace(shared, time_zone=trace.time_zone, day_first=trace.day_first)
    try:
        jobs = read_trace(folder / trace.file, reading, trace.by_user)
    except InvalidRequest as error:
        raise InvalidRequest(f"{key}.file: {_flags_as_keys(str(error))}") from None
    if trace.consumer is None:
        return jobs
    return [job._replace(consumer=_joined(trace.consumer, job.consumer)) for job in jobs]


def _joined(provider: str, consumer: str) -> str:
    return f"{provider}/{consumer}"


def _with_policy(policy: str, sla: Sla) -> Sla:
    return sla if policy == _OWN_POLICIES else replace(sla, policy=Policy(policy))


def _flags_as_keys(message: str) -> str:
    return re.sub("|".join(_FLAGS), lambda flag: _FLAGS[flag[0]], message)
