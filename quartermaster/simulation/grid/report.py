"""Measure each run of a usage-SLA scenario, and report the runs as tables, charts and findings."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean, stdev
from typing import NamedTuple

from quartermaster.formats.usage_files.sources import natural_order
from quartermaster.model.sharing import Policy
from quartermaster.model.time.instants import SECOND
from quartermaster.simulation.grid.engine import Outcome
from quartermaster.simulation.grid.workloads import organisation_of
from quartermaster.simulation.reports import Cell, Chart, CheckedClaim, Report, ReportTable


@dataclass(frozen=True)
class Measures:
    """One run's results, with times in seconds. The delay is None if no runnable job fell due."""

    utilisation: float
    delay: float | None
    completed: float
    replans: int
    total_time: float
    speed_up: float
    impossible: int
    # By organisation.
    delays: Mapping[str, float]


def measure(outcome: Outcome, cpus: int, until: int) -> Measures:
    ends = [start + job.length for job, _, start in outcome.booked]
    total = until if outcome.waiting else min(max(ends, default=0), until)
    used = sum(job.cpus * min(job.length, max(total - at, 0)) for job, _, at in outcome.booked)
    # A job that never starts counts with its wait so far, or refusing would look like speed.
    starts = [(job, min(start, total)) for job, _, start in outcome.booked]
    waits = defaultdict(list)
    for job, start in starts + [(job, total) for job in outcome.waiting]:
        if job.due < total:
            waits[organisation_of(job.consumer)].append((start - job.due) / SECOND)
    jobs = len(outcome.booked) + len(outcome.waiting) + len(outcome.impossible)
    speed_up = used / (total or 1)
    return Measures(
        utilisation=speed_up / cpus,
        delay=fmean(wait for each in waits.values() for wait in each) if waits else None,
        completed=sum(end <= total for end in ends) / jobs,
        replans=outcome.replans,
        total_time=total / SECOND,
        speed_up=speed_up,
        impossible=len(outcome.impossible),
        delays={organisation: fmean(each) for organisation, each in waits.items()},
    )


class Case(NamedTuple):
    start: str
    selector: str
    policy: str


# Each case has a run for each seed.
Runs = Mapping[Case, Sequence[Measures]]


def report_of(title: str, runs: Runs, notes: Sequence[str]) -> Report:
    notes = [*notes] + [
        f"Under {policy}, {impossible:,} of the jobs are too wide for every site or share. "
        "They count as not completed, and have no delay."
        for policy, each in _by_policy(runs).items()
        if (impossible := each[0].impossible)
    ]
    tables = [_results(runs), _organisations(runs)]
    if notes:
        tables.append(ReportTable("Notes", ["Note"], [[note] for note in notes]))
    charts = [
        _chart(runs, "Utilisation", "Share of CPU time used", "utilisation"),
        _chart(runs, "Delay", "Mean wait in seconds", "delay"),
    ]
    return Report(title, tables, charts, list(_findings(runs)))


def _results(runs: Runs) -> ReportTable:
    headings = ["Start", "Selector", "Policy", "Util", "Util SD", "Delay s", "Delay SD"]
    rows: list[list[Cell]] = [
        [
            *case,
            _mean((run.utilisation for run in each), 3),
            _deviation((run.utilisation for run in each), 3),
            _mean((run.delay for run in each), 2),
            _deviation((run.delay for run in each), 2),
            _mean((run.completed for run in each), 4),
            _mean((run.replans for run in each), 1),
            _mean((run.total_time for run in each), 0),
            _mean((run.speed_up for run in each), 1),
        ]
        for case, each in runs.items()
    ]
    return ReportTable("Results", [*headings, "Completed", "Re-plans", "Total s", "Speed-up"], rows)


def _organisations(runs: Runs) -> ReportTable:
    policies = _by_policy(runs)
    names = {name for each in runs.values() for run in each for name in run.delays}
    rows: list[list[Cell]] = [
        [name, *(_mean((run.delays.get(name) for run in each), 2) for each in policies.values())]
        for name in sorted(sorted(names), key=natural_order)
    ]
    return ReportTable("Delay by organisation, in seconds", ["Organisation", *policies], rows)


def _by_policy(runs: Runs) -> dict[str, list[Measures]]:
    policies: dict[str, list[Measures]] = {}
    for case, each in runs.items():
        policies.setdefault(case.policy, []).extend(each)
    return policies


def _chart(runs: Runs, name: str, y_label: str, measure: str) -> Chart:
    groups = list(dict.fromkeys(case[:2] for case in runs))
    series: dict[str, list[tuple[float, float]]] = {}
    for case, each in runs.items():
        if (mean := _mean((getattr(run, measure) for run in each), 3)) is not None:
            series.setdefault(case.policy, []).append((groups.index(case[:2]), mean))
    return Chart(name, "Start and selector", y_label, series, "bars", [*map(", ".join, groups)])


def _findings(runs: Runs) -> Iterator[CheckedClaim]:
    """Check the published orderings of policies, where the scenario has those policies."""
    policies = list(_by_policy(runs))
    limits = [policy for policy in policies if policy != Policy.NO_LIMIT]
    if Policy.NO_LIMIT in policies and limits:
        yield _waits_less(runs, "No limit waits least.", Policy.NO_LIMIT, limits)
    if Policy.EXTENSIBLE in policies and Policy.FIXED in policies:
        claim = "Extensible waits less than fixed."
        yield _waits_less(runs, claim, Policy.EXTENSIBLE, [Policy.FIXED])


def _waits_less(runs: Runs, claim: str, policy: str, rivals: Sequence[str]) -> CheckedClaim:
    in_the_mean, in_each_run = [], []
    for case in (case for case in runs if case.policy == policy):
        own, *others = (
            [run.delay or 0 for run in runs[case._replace(policy=each)]]
            for each in (policy, *rivals)
        )
        in_the_mean.append(_compared(fmean(own), map(fmean, others)))
        in_each_run += [_compared(first, rest) for first, *rest in zip(own, *others, strict=True)]
    return CheckedClaim(
        claim,
        set(in_the_mean) == {"less"},
        f"By start and selector, its mean delay is {_tally(in_the_mean)}. "
        f"Seed by seed, it is {_tally(in_each_run)}.",
    )


def _compared(own: float, others: Iterable[float]) -> str:
    least = min(others)
    return "less" if own < least else "equal" if own == least else "more"


def _tally(verdicts: Sequence[str]) -> str:
    words = (word for word in ("less", "equal", "more") if word in verdicts)
    return ", ".join(f"{word} in {verdicts.count(word)}" for word in words) + f" of {len(verdicts)}"


def _mean(figures: Iterable[float | None], digits: int) -> float | None:
    known = [figure for figure in figures if figure is not None]
    return round(fmean(known), digits) if known else None


def _deviation(figures: Iterable[float | None], digits: int) -> float | None:
    known = [figure for figure in figures if figure is not None]
    return round(stdev(known), digits) if len(known) > 1 else None
