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
from quartermaster.simulation.grid.workloads import Job

# Re-plans times sites, in one run. Some minutes of work.
MOST_REFUSALS = 20_000_000


@dataclass
class Outcome:
    # Each job that was booked, with its site and its start.
    booked: list[tuple[Job, str, int]] = field(default_factory=list)
    # Those that were still at the broker when the run ended.
    waiting: list[Job] = field(default_factory=list)
    # Those that no site would take, even if it were idle.
    impossible: list[Job] = field(default_factory=list)
    replans: int = 0


def run_grid(
    sites: Mapping[str, GridSite],
    jobs: Iterable[Job],
    selector: Selector,
    random: Random,
    replan: int,
    until: int = NEVER,
) -> Outcome:
    """A job that every site refuses is planned again after `replan`. The sites are used up."""
    queues = defaultdict(list)
    for job in sorted(jobs):
        queues[job.consumer].append(job)
    clock = Environment()
    broker = _Broker(clock, sites, selector, random, replan, until)
    for queue in queues.values():
        clock.process(broker.serve(queue))
    clock.run()
    return broker.outcome


class _Broker:
    def __init__(
        self,
        clock: Environment,
        sites: Mapping[str, GridSite],
        selector: Selector,
        random: Random,
        replan: int,
        until: int,
    ) -> None:
        self._clock, self._sites, self._selector, self._random = clock, sites, selector, random
        self._replan, self._until = replan, until
        self._records = {name: PeerRecord(load=0) for name in sites}
        self._busy = dict.fromkeys(sites, 0)
        self._turn = 0
        self.outcome = Outcome()

    def serve(self, queue: Iterable[Job]) -> ProcessGenerator:
        """One consumer's jobs in order: one that is refused holds up those behind it."""
        possible: dict[int, bool] = {}
        for job in queue:
            if job.cpus not in possible:
                possible[job.cpus] = any(site.could_run(job) for site in self._sites.values())
            if not possible[job.cpus]:
                self.outcome.impossible.append(job)
                continue
            yield self._clock.timeout(max(job.submitted - self._clock.now, 0))
            while self._clock.now < self._until:
                if self._place(job):
                    break
                self._count_replan(job)
                yield self._clock.timeout(self._replan)
            else:
                self.outcome.waiting.append(job)

    def _best(self, job: Job, asked: int) -> tuple[str, int] | None:
        """The site that offers the earliest start, and of several the selector's first."""
        later = []
        for name in order(self._selector, self._records, self._turn, self._random):
            site = self._sites[name]
            if (start := site.opening(job, asked)) == asked:
                if site.offers(job, asked, start):
                    return name, start
            elif start != NEVER:
                later.append((name, start))
        # The rules cost most, so they are asked in order and only until a site says yes.
        later.sort(key=itemgetter(1))
        return next(
            (each for each in later if self._sites[each[0]].offers(job, asked, each[1])), None
        )

    def _place(self, job: Job) -> bool:
        now = int(self._clock.now)
        asked = max(job.due, now)
        best = self._best(job, asked)
        self._turn += 1
        if best is None:
            return False
        name, start = best
        self._sites[name].book(job, asked, start, now)
        self._records[name] = PeerRecord(load=self._records[name].load, last_used=now / SECOND)
        self.outcome.booked.append((job, name, start))
        # Bare events, since a process for each waiting job weighs on a long run's memory.
        for time, cpus in (start, job.cpus), (start + job.length, -job.cpus):
            self._clock.timeout(time - now, (name, cpus)).callbacks.append(self._load)
        return True

    def _load(self, event: Event) -> None:
        name, cpus = cast(tuple[str, int], event.value)
        self._busy[name] += cpus
        load = self._busy[name] / self._sites[name].cpus
        self._records[name] = PeerRecord(load=load, last_used=self._records[name].last_used)

    def _count_replan(self, job: Job) -> None:
        self.outcome.replans += 1
        if self.outcome.replans * len(self._sites) > MOST_REFUSALS:
            raise LimitReached(
                f"The sites refused more than {MOST_REFUSALS:,} times in one run, which is the "
                f'limit; last a job of "{job.consumer}". Lengthen replan, or set until.'
            )
