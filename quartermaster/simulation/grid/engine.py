"""One run of a grid on SimPy: a broker places each consumer's jobs at the sites."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from operator import itemgetter
from random import Random
from typing import cast

from simpy import Environment
from simpy.events import Event, ProcessGenerator

from quartermaster.broker.selection.selectors import order
from quartermaster.model.errors import LimitReached
from quartermaster.model.peers import PeerRecord, Selector
from quartermaster.model.time.instants import NEVER, SECOND
from quartermaster.simulation.grid.sites import GridSite
from quartermaster.simulation.grid.workloads import GridJob

# Re-plans times sites, in one run. Some minutes of work.
MOST_REFUSALS = 20_000_000


@dataclass
class Outcome:
    # Each job that was booked, with its site and its start.
    booked: list[tuple[GridJob, str, int]] = field(default_factory=list)
    # Those that were still at the broker when the run ended.
    waiting: list[GridJob] = field(default_factory=list)
    # Those that no site would take, even if it were idle.
    impossible: list[GridJob] = field(default_factory=list)
    replans: int = 0


def run_grid(
    sites: Mapping[str, GridSite],
    jobs: Iterable[GridJob],
    selector: Selector,
    random: Random,
    replan: int,
    until: int = NEVER,
) -> Outcome:
    """Run the jobs, retrying after `replan` one that all sites refuse. This changes the sites."""
    queues = defaultdict(list)
    for job in sorted(jobs):
        queues[job.consumer].append(job)
    broker = _Broker(sites, selector, random, replan, until)
    for queue in queues.values():
        broker.clock.process(broker.serve(queue))
    broker.clock.run()
    return broker.outcome


@dataclass
class _Broker:
    sites: Mapping[str, GridSite]
    selector: Selector
    random: Random
    replan: int
    until: int

    def __post_init__(self) -> None:
        self.clock, self.outcome = Environment(), Outcome()
        self._records = {name: PeerRecord(load=0) for name in self.sites}
        self._busy = dict.fromkeys(self.sites, 0)
        self._turn = 0

    def serve(self, queue: Iterable[GridJob]) -> ProcessGenerator:
        """Place one consumer's jobs in order. One that is refused holds up those behind it."""
        possible: dict[int, bool] = {}
        for job in queue:
            if job.cpus not in possible:
                possible[job.cpus] = any(site.could_run(job) for site in self.sites.values())
            if not possible[job.cpus]:
                self.outcome.impossible.append(job)
                continue
            yield self.clock.timeout(max(job.submitted - self.clock.now, 0))
            while self.clock.now < self.until:
                if self._place(job):
                    break
                self._count_replan(job)
                yield self.clock.timeout(self.replan)
            else:
                self.outcome.waiting.append(job)

    def _best(self, job: GridJob, asked: int) -> tuple[str, int] | None:
        """Return the site and time of the earliest start offered. The selector breaks ties."""
        later = []
        for name in order(self.selector, self._records, self._turn, self.random):
            site = self.sites[name]
            if (start := site.opening(job, asked)) == asked:
                if site.offers(job, asked, start):
                    return name, start
            elif start != NEVER:
                later.append((name, start))
        # The rules cost most, so they are asked in order and only until a site says yes.
        later.sort(key=itemgetter(1))
        return next(((n, at) for n, at in later if self.sites[n].offers(job, asked, at)), None)

    def _place(self, job: GridJob) -> bool:
        now = int(self.clock.now)
        asked = max(job.due, now)
        best = self._best(job, asked)
        self._turn += 1
        if best is None:
            return False
        name, start = best
        self.sites[name].book(job, asked, start, now)
        self._records[name] = PeerRecord(load=self._records[name].load, last_used=now / SECOND)
        self.outcome.booked.append((job, name, start))
        # Bare events, since a process for each waiting job weighs on a long run's memory.
        for time, cpus in (start, job.cpus), (start + job.length, -job.cpus):
            self.clock.timeout(time - now, (name, cpus)).callbacks.append(self._update_load)
        return True

    def _update_load(self, event: Event) -> None:
        name, cpus = cast(tuple[str, int], event.value)
        self._busy[name] += cpus
        load = self._busy[name] / self.sites[name].cpus
        self._records[name] = PeerRecord(load=load, last_used=self._records[name].last_used)

    def _count_replan(self, job: GridJob) -> None:
        self.outcome.replans += 1
        if self.outcome.replans * len(self.sites) > MOST_REFUSALS:
            raise LimitReached(
                f"The sites refused more than {MOST_REFUSALS:,} times in one run, which is the "
                f'limit; last a job of "{job.consumer}". Lengthen replan, or set until.'
            )
