"""Allotments as Slurm reservations: one occurrence each, never Slurm's own recurrences."""

import math
import re
from collections import defaultdict
from contextlib import suppress
from datetime import datetime

from quartermaster.enforcement.backend import BackendError, Standing
from quartermaster.enforcement.slurm.commands import Controller, Refused, Reservation, spell_time
from quartermaster.enforcement.slurm.sizing import Cores, Nodes, Order, Sizing, Survey
from quartermaster.model.delivery.enforcement import Allotment, SlurmSetup
from quartermaster.model.errors import InvalidSite
from quartermaster.model.pools import Pool

_SIZINGS: dict[str, type[Sizing]] = {"node": Nodes, "core": Cores}
# Slurm reads a comma as a list, and a leading minus as "everyone but".
_PLAIN_NAME = re.compile(r"\w[\w.@-]*", re.ASCII)
# Slurm has no open end. Such a reservation gets this long, and more when half is gone.
_OPEN_END_SECONDS = 365 * 86400


class Slurm:
    def __init__(self, pool: Pool, setup: SlurmSetup) -> None:
        sizing = _SIZINGS.get(pool.units.strip().lower().removesuffix("s"))
        if sizing is None:
            raise InvalidSite(
                f'Pool "{pool.name}": Slurm cannot reserve "{pool.units}", nor memory in any '
                'units. Set units to "nodes" or "cores".'
            )
        names = {f"identities.{tenant}": user for tenant, user in setup.identities.items()}
        for key, name in (names | {"partition": setup.partition}).items():
            if name is not None and not _PLAIN_NAME.fullmatch(name):
                raise InvalidSite(
                    f'Pool "{pool.name}": {key} is {name!r}. Give one name, of letters, digits '
                    "and . _ @ -."
                )
        self._pool = pool
        self._controller = Controller(setup.conf)
        self._sizing = sizing(self._controller, setup.partition)
        # The name is the only mark that a reservation can bear.
        self._own_name = re.compile(rf"(qm-[0-9a-f]+)(-\d+)?\.{re.escape(pool.name)}")

    def report(self, known: list[Allotment], now: datetime) -> dict[str, Standing]:
        survey = Survey(self._controller, _seconds(now))
        allotments = {each.name: each for each in known}
        standings = {}
        for name, reservations in self._own(survey).items():
            amount: float = sum(self._sizing.ready(survey, each) for each in reservations)
            intact = True
            if allotment := allotments.get(name):
                intact = not any(_corrections(r, allotment, survey.now) for r in reservations)
                if amount == _whole(allotment.amount):
                    amount = allotment.amount
            standings[name] = Standing(amount, intact)
        return standings

    def provide(self, allotment: Allotment, now: datetime) -> None:
        order = self._order(allotment, _seconds(now))
        if not order.size or order.end <= order.start:
            self.withdraw(allotment.name, now)
            return
        given, refusal = self._fill(order, allotment)
        if (given < order.size or refusal) and (lifted := self._lift_later_ones(order)):
            try:
                given, refusal = self._fill(order, allotment)
            finally:
                for each in lifted:
                    self._sizing.create(each.name, each, each.users, self._sizing.size(each))
        if refusal:
            raise refusal
        if not given:
            raise BackendError(
                f"Slurm has no {self._pool.units} for {order.name(1)}. Look for nodes that are "
                "down, drained, or held by other jobs or reservations."
            )

    def withdraw(self, name: str, now: datetime) -> bool:
        survey = Survey(self._controller, _seconds(now))
        closed = [self._close(survey, each) for each in self._own(survey).get(name, [])]
        return all(closed)

    def clean_up(self, allotment: Allotment, now: datetime) -> bool:
        """Slurm drops a reservation that has ended, and its jobs then complete under no name."""
        if allotment.end is None or now < allotment.end:
            return True
        return not any(
            job.is_ending and job.start < _seconds(allotment.end)
            for job in self._controller.jobs()
            if job.user == allotment.identity and not job.reservations
        )

    def _own(self, survey: Survey) -> dict[str, list[Reservation]]:
        """This pool's reservations, by allotment."""
        found = defaultdict(list)
        for reservation in survey.reservations:
            if match := self._own_name.fullmatch(reservation.name):
                found[match[1]].append(reservation)
        return found

    def _order(self, allotment: Allotment, now: int) -> Order:
        if not _PLAIN_NAME.fullmatch(allotment.identity):
            raise BackendError(
                f"{allotment.identity!r} is not the name of one Slurm user. Give the tenant one "
                "under identities."
            )

        def name(number: int) -> str:
            return f"{allotment.name}{f'-{number}' if number > 1 else ''}.{self._pool.name}"

        def look() -> tuple[Survey, list[Reservation]]:
            survey = Survey(self._controller, now)
            return survey, self._own(survey).get(allotment.name, [])

        return Order(
            name, look, allotment.identity, *_times(allotment, now), _whole(allotment.amount)
        )

    def _fill(self, order: Order, allotment: Allotment) -> tuple[int, Refused | None]:
        """Returns how much can be used, and why its times could not be set."""
        survey, found = order.look()
        refusal = None
        for each in found:
            if each.end <= survey.now or each.start <= survey.now < order.start:
                # Slurm cannot revive a reservation, nor put off one that has begun.
                self._sizing.remove(survey, each)
            elif corrections := _corrections(each, allotment, survey.now):
                try:
                    self._controller.update(each.name, **corrections)
                except Refused as error:
                    refusal = error
        self._sizing.resize(order)
        # Slurm reports success also when it gives fewer than were asked for.
        survey, found = order.look()
        return sum(self._sizing.usable(survey, each) for each in found), refusal

    def _lift_later_ones(self, order: Order) -> list[Reservation]:
        """Slurm picks nodes as orders come, which can leave none free for the whole of a new one.

        Picked in order of start they always fit, so those that start later are made again.
        """
        survey, found = order.look()
        own = {each for reservations in self._own(survey).values() for each in reservations}
        rivals = {r for r in survey.reservations if r.start < order.end and order.start < r.end}
        rivals -= set(found)
        later = {r for r in rivals & own if r.start > order.start and not survey.jobs_in(r)}
        freed = {node for each in later for node in survey.working_nodes(each)}
        if isinstance(self._sizing, Nodes):
            freed = freed.difference(*(each.nodes for each in rivals - later))
        lifted = []
        for each in sorted(later if freed else (), key=lambda each: (each.start, each.name)):
            with suppress(Refused):
                self._controller.delete(each.name)
                lifted.append(each)
        return lifted

    def _close(self, survey: Survey, reservation: Reservation) -> bool:
        try:
            if survey.jobs_in(reservation):
                # Or a tenant who keeps submitting could hold on to it. It fails once it has ended.
                with suppress(BackendError):
                    self._controller.update(reservation.name, Users="root")
                self._controller.cancel(survey.jobs_in(reservation))
                return False
            self._controller.delete(reservation.name)
        except Refused:
            return False
        return True


def _seconds(time: datetime) -> int:
    """Starts and ends are rounded the same way, so that neighbours never overlap."""
    return math.floor(time.timestamp())


def _whole(amount: float) -> int:
    return math.ceil(round(amount, 6))


def _times(allotment: Allotment, now: int) -> tuple[int, int]:
    """Slurm refuses a start that is long past."""
    start = max(_seconds(allotment.start), now)
    return start, _seconds(allotment.end) if allotment.end else start + _OPEN_END_SECONDS


def _corrections(reservation: Reservation, allotment: Allotment, now: int) -> dict[str, str]:
    """The fields that are not as the allotment says, but for the size."""
    start, end = _times(allotment, now)
    fields = {}
    if reservation.users != allotment.identity:
        fields["Users"] = allotment.identity
    if max(reservation.start, now) != start:
        fields["StartTime"] = spell_time(start)
    leeway = 0 if allotment.end else _OPEN_END_SECONDS // 2
    if "StartTime" in fields or abs(reservation.end - end) > leeway:
        fields["EndTime"] = spell_time(end)
    return fields
