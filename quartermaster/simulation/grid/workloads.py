"""The jobs of a simulated grid. Times are whole microseconds from the start of the run."""

from collections.abc import Iterator
from random import Random
from typing import NamedTuple

# In one run.
MOST_JOBS = 2_000_000


class GridJob(NamedTuple):
    submitted: int
    # An organisation, or "organisation/group".
    consumer: str
    length: int
    cpus: int
    # How long after it is submitted it asks to start. Above zero, it is an advance reservation.
    ahead: int = 0

    @property
    def due(self) -> int:
        return self.submitted + self.ahead


def organisation_of(consumer: str) -> str:
    return consumer.partition("/")[0]


def poisson(like: GridJob, count: int, over: int, random: Random) -> Iterator[GridJob]:
    """Yield `count` copies of a job as Poisson arrivals from its time on, spanning about `over`."""
    time = like.submitted
    for _ in range(count):
        time += round(random.expovariate(count) * over)
        yield like._replace(submitted=time)
