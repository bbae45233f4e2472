"""Counting what a Slurm reservation can really use, and bringing it to a size."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import count

from quartermaster.enforcement.slurm.commands import (
    Controller,
    Job,
    Refused,
    Reservation,
    spell_time,
)

# Slurm stops the jobs of a reservation within this long of its end.
_STOPPING_SECONDS = 60


class Survey:
    """The cluster at one moment. The controller is asked only for what is looked at."""

    def __init__(self, controller: Controller, now: int) -> None:
        self._controller = controller
        self.now = now
        self.reservations = controller.reservations()

    @cached_property
    def broken(self) -> dict[str, int]:
        return self._controller.broken_nodes()

    @cached_property
    def jobs(self) -> list[Job]:
        return self._controller.jobs()

    @cached_property
    def _overriding(self) -> list[Reservation]:
        return [each for each in self.reservations if each.overrides]

    def jobs_in(self, reservation: Reservation) -> list[Job]:
        return [job for job in self.jobs if reservation.name in job.reservations]

    def strangers_to(self, reservation: Reservation) -> list[Job]:
        """Once it has begun, the jobs on its nodes that are not its own."""
        return [
            job
            for job in (self.jobs if reservation.start <= self.now else ())
            if reservation.name not in job.reservations and job.nodes & reservation.nodes
        ]

    def working_nodes(self, reservation: Reservation) -> frozenset[str]:
        """Now, or at its start. Slurm goes on listing those that are drained or in maintenance."""
        at = max(self.now, reservation.start)
        if at >= reservation.end:
            return frozenset()
        taken = (r.nodes for r in self._overriding if r != reservation and r.start <= at < r.end)
        return reservation.nodes.difference(self.broken, *taken)


@dataclass(frozen=True)
class Order:
    """What the reservations of one allotment should be."""

    # The name of its first reservation for 1, and so on.
    name: Callable[[int], str]
    # Reads back the cluster, and those reservations.
    look: Callable[[], tuple[Survey, list[Reservation]]]
    user: str
    start: int
    end: int
    size: int


@dataclass(frozen=True)
class Sizing(ABC):
    controller: Controller
    partition: str | None

    @abstractmethod
    def size(self, reservation: Reservation) -> int: ...

    @abstractmethod
    def usable(self, survey: Survey, reservation: Reservation) -> int: ...

    @abstractmethod
    def ready(self, survey: Survey, reservation: Reservation) -> int:
        """What is usable, less what earlier jobs are still leaving. That is not worth replacing."""

    @abstractmethod
    def resize(self, order: Order) -> None:
        """As near to the size as Slurm allows."""

    @abstractmethod
    def _asking_for(self, size: int) -> dict[str, object]: ...

    def create(self, name: str, like: Order | Reservation, user: str, size: int) -> bool:
        # An end and not a length, which Slurm would round up to minutes, into the next one.
        times = {"StartTime": spell_time(like.start), "EndTime": spell_time(like.end)}
        try:
            self.controller.create(
                name, Users=user, PartitionName=self.partition, **times, **self._asking_for(size)
            )
        except Refused:
            return False
        return True

    def remove(self, survey: Survey, reservation: Reservation) -> None:
        self.controller.cancel(survey.jobs_in(reservation))
        self.controller.delete(reservation.name)


class Nodes(Sizing):
    """One reservation, changed in place."""

    def size(self, reservation: Reservation) -> int:
        return len(reservation.nodes)

    def usable(self, survey: Survey, reservation: Reservation) -> int:
        return len(self._usable_nodes(survey, reservation))

    def ready(self, survey: Survey, reservation: Reservation) -> int:
        taken = (job.nodes for job in survey.strangers_to(reservation))
        return len(survey.working_nodes(reservation).difference(*taken))

    def resize(self, order: Order) -> None:
        survey, found = order.look()
        if not found:
            self.create(order.name(1), order, order.user, order.size)
            return
        if (missing := order.size - self.usable(survey, found[0])) > 0:
            with suppress(Refused):
                self.controller.update(found[0].name, NodeCnt=self.size(found[0]) + missing)
            survey, found = order.look()
        for reservation in found:
            if self.size(reservation) > order.size:
                self._trim(survey, reservation, order.size)

    def _asking_for(self, size: int) -> dict[str, object]:
        # Else a job without a time limit in the reservation before would keep this from being
        # made. Slurm still takes idle nodes first.
        return {"NodeCnt": size, "Flags": "IGNORE_JOBS"}

    def _usable_nodes(self, survey: Survey, reservation: Reservation) -> frozenset[str]:
        taken = (job.nodes for job in survey.strangers_to(reservation) if not job.is_ending)
        return survey.working_nodes(reservation).difference(*taken)

    def _trim(self, survey: Survey, reservation: Reservation, size: int) -> None:
        """Slurm would leave jobs running on the nodes that go. The oldest that fit are spared."""
        usable = self._usable_nodes(survey, reservation)
        busy: frozenset[str] = frozenset()
        surplus = []
        for job in survey.jobs_in(reservation):
            if len(with_it := busy | (job.nodes & usable)) > size:
                surplus.append(job)
            elif not job.is_ending:
                busy = with_it
        self.controller.cancel(surplus)
        ranked = sorted(reservation.nodes, key=lambda n: (n not in busy, n not in usable, n))
        self.controller.update(reservation.name, Nodes=",".join(ranked[:size]))


class Cores(Sizing):
    """Slurm cannot resize a reservation of cores, so more cores come as one more reservation."""

    def size(self, reservation: Reservation) -> int:
        return reservation.cores

    def usable(self, survey: Survey, reservation: Reservation) -> int:
        """Slurm does not always say which cores lie where, so a lost node counts in full."""
        lost = reservation.nodes - survey.working_nodes(reservation)
        cores = sum(survey.broken.get(node, reservation.cores) for node in lost)
        return max(0, reservation.cores - cores)

    def ready(self, survey: Survey, reservation: Reservation) -> int:
        """Others may share its nodes, so their jobs count only if due to leave by its start."""
        start, left_over = reservation.start, 0
        for job in survey.strangers_to(reservation):
            if job.reservations:
                homes = (each for each in survey.reservations if each.name in job.reservations)
                is_overdue = all(each.end <= start for each in homes)
            else:
                is_overdue = job.is_ending and job.end < start + _STOPPING_SECONDS
            left_over += job.cpus if is_overdue and job.user != reservation.users else 0
        return max(0, self.usable(survey, reservation) - left_over)

    def resize(self, order: Order) -> None:
        survey, found = order.look()
        missing, kept = order.size, set()
        for each in sorted(found, key=lambda r: (not survey.jobs_in(r), len(r.name), r.name)):
            usable = self.usable(survey, each)
            if usable <= missing and (usable == each.cores or survey.jobs_in(each)):
                missing -= usable
                kept.add(each.name)
            else:
                self.remove(survey, each)
        # Slurm gives all or nothing, and some cores are better than none.
        asked = missing
        while asked:
            name = next(name for name in map(order.name, count(1)) if name not in kept)
            if self.create(name, order, order.user, asked):
                kept.add(name)
                missing -= asked
                asked = min(asked, missing)
            else:
                asked //= 2

    def _asking_for(self, size: int) -> dict[str, object]:
        return {"CoreCnt": size}
