"""Allotments as Slurm reservations: one occurrence each, never Slurm's own recurrences."""

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime, timedelta
from itertools import chain

from quartermaster.enforcement.backend import ActualState, BackendError
from quartermaster.enforcement.cluster_health import ClusterHealth
from quartermaster.enforcement.slurm.access import (
    CLOSED,
    IDENTITY_RULE,
    PLAIN_NAME,
    Access,
    listed_users,
    only,
    parse_identity,
)
from quartermaster.enforcement.slurm.bursts import Bursts
from quartermaster.enforcement.slurm.cluster import ClusterState, seconds, whole
from quartermaster.enforcement.slurm.commands import Controller, Refused, Reservation, slurm_time
from quartermaster.enforcement.slurm.cores import Cores
from quartermaster.enforcement.slurm.demand import reading
from quartermaster.enforcement.slurm.gpus import Gpus
from quartermaster.enforcement.slurm.health import health_of
from quartermaster.enforcement.slurm.lookups import (
    doubt_members,
    enforces_associations,
    is_about_users,
    known_members,
)
from quartermaster.enforcement.slurm.nodes import Nodes
from quartermaster.enforcement.slurm.occupancy import occupancy
from quartermaster.enforcement.slurm.renaming import rename
from quartermaster.enforcement.slurm.series import Series
from quartermaster.enforcement.slurm.sizing import Sizer, Spec
from quartermaster.enforcement.slurm.time_limits import fit_waiting_jobs
from quartermaster.model.delivery.bursts import Headroom, Reading
from quartermaster.model.delivery.enforcement import Allotment, SlurmSetup
from quartermaster.model.delivery.names import series_of
from quartermaster.model.delivery.occupancy import Occupancy
from quartermaster.model.delivery.tracking import TrackedAllotment
from quartermaster.model.errors import InvalidSite
from quartermaster.model.pools import Pool

_SIZERS: dict[str, type[Sizer]] = {"node": Nodes, "core": Cores, "gpu": Gpus}
# Slurm has no open end. Such a reservation gets this long, and more when half is gone.
_OPEN_END_SECONDS = 365 * 86400


class Slurm:
    def __init__(self, pool: Pool, setup: SlurmSetup) -> None:
        sizing = _SIZERS.get(pool.units.strip().lower().removesuffix("s"))
        if sizing is None:
            raise InvalidSite(
                f'Pool "{pool.name}": Slurm cannot reserve "{pool.units}", nor memory in any '
                'units. Set units to "nodes", "cores" or "gpus".'
            )
        if sizing is not Gpus and (setup.gpu_type or setup.cores_per_gpu):
            raise InvalidSite(
                f'Pool "{pool.name}" counts {pool.units}, so gpu_type and cores_per_gpu do not '
                'apply. Remove them, or set units to "gpus".'
            )
        for tenant, identity in setup.identities.items():
            if parse_identity(identity) is None:
                raise InvalidSite(
                    f'Pool "{pool.name}": identities.{tenant} is {identity!r}. {IDENTITY_RULE}'
                )
        for key, name in (("partition", setup.partition), ("gpu_type", setup.gpu_type)):
            if name is not None and not PLAIN_NAME.fullmatch(name):
                raise InvalidSite(
                    f'Pool "{pool.name}": {key} is {name!r}. Give one name, of letters, digits '
                    "and . _ @ -."
                )
        self._pool, self._setup = pool, setup
        self._controller = Controller(setup.conf)
        self._sizer = (
            Gpus(self._controller, setup.partition, setup.gpu_type, setup.cores_per_gpu)
            if sizing is Gpus
            else sizing(self._controller, setup.partition)
        )
        self._lending_delay = int(setup.preemption_notice.total_seconds())
        self._cluster: ClusterState | None = None
        self._series, self._is_magnetic = Series(), setup.magnetic
        # The name is the only mark that a reservation can bear.
        self._own_name = re.compile(rf"(qm-[0-9a-f]+)(-\d+|-burst)?\.{re.escape(pool.name)}")

    def expect(self, rows: list[TrackedAllotment]) -> None:
        self._series = Series(rows)

    def keep_names(self, now: datetime) -> None:
        errors = []
        for row, old, new in self._renamings(seconds(now)):
            try:
                self._rename(row, old, new, now)
            except BackendError as error:
                errors.append(f"{old} cannot be renamed to {new}: {error}")
        for found in self._named(self._last_read(seconds(now))).values():
            for each in found:
                if ("MAGNETIC" in each.flags) != self._is_magnetic and each.end > seconds(now):
                    try:
                        self._controller.set_magnetic(each.name, self._is_magnetic)
                    except BackendError as error:
                        errors.append(f"MAGNETIC cannot be changed on {each.name}: {error}")
        if errors:
            raise BackendError(errors[0])

    def _renamings(self, now: int) -> Iterator[tuple[TrackedAllotment, str, str]]:
        # Twice, since a name that one occurrence gives up is then free for another.
        tried = set()
        for _ in range(2):
            for row, old, new in list(self._series.renamings(self._named(self._last_read(now)))):
                if row.name not in tried:
                    tried.add(row.name)
                    yield row, old, new

    def _rename(self, row: TrackedAllotment, old: str, new: str, now: datetime) -> None:
        cluster = self._last_read(seconds(now))
        found = self._named(cluster).get(old, [])
        jobs = cluster.jobs_in(*found)
        # A running job cannot change its reservation.
        if any(job.nodes for job in jobs) or rename(cluster, self._sizer, found, old, new):
            return
        if jobs:
            raise BackendError("Slurm has no room for a copy, and jobs wait in it.")
        for each in found:
            self._controller.delete(each.name)
        self.provide(row.allotment(self._pool, row.held), now)

    def report(self, known: list[Allotment], now: datetime) -> dict[str, ActualState]:
        cluster = self._read(seconds(now))
        allotments = {each.name: each for each in known}
        # All at once, so that each project's own look-up finds the answers kept.
        known_members(self._controller, set[str]().union(*filter(None, map(self._listed, known))))
        own = self._own(cluster)
        known_idle = self._known_of(
            set[str]().union(*(_idle_users(cluster, r) for r in own.values()))
        )
        # One that owns nothing needs a reservation only once it has a share of the headroom.
        states = {each.name: ActualState(0) for each in known if _only_bursts(each)}
        for name, reservations in own.items():
            amount: float = sum(self._sizer.ready(cluster, each) for each in reservations)
            intact = True
            if allotment := allotments.get(name):
                intact = all(
                    self._has_access(r, allotment) and not _corrections(r, allotment, cluster.now)
                    for r in reservations
                )
                if (users := _idle_users(cluster, reservations)) and not users & known_idle:
                    intact = False
                size = whole(allotment.amount)
                # More than that is part of its burst, which `keep_headroom` holds to its limit.
                is_burst = size < min(amount, whole(allotment.limit)) and (
                    isinstance(self._sizer, Nodes) or cluster.jobs_in(*reservations)
                )
                if amount == size or is_burst:
                    amount = allotment.amount
            states[name] = ActualState(amount, intact)
        return states

    def health(self, now: datetime) -> ClusterHealth:
        return health_of(self._last_read(seconds(now)), self._sizer, self._pool.capacity)

    def demand(self, running: list[Allotment], now: datetime) -> dict[str, Reading]:
        cluster = self._last_read(seconds(now))
        own = self._own(cluster)
        return {
            each.name: reading(cluster, self._sizer, each, own[each.name])
            if each.name in own
            else Reading(0)
            for each in running
        }

    def keep_headroom(
        self, allotments: list[Allotment], headroom: list[Headroom], now: datetime
    ) -> None:
        cluster = self._last_read(seconds(now))
        own, bursts = self._own(cluster), Bursts(cluster, self._sizer, self._lending_delay)
        for each in allotments:
            self._sizer.cancel_left_behind(cluster, own.get(each.name, []))
            # One with a wrong identity has that as its own problem, from `provide`.
            if self._access(each):
                spec = self._spec(each, cluster.now)
                if spec.start < spec.end:
                    bursts.add(spec, own.get(each.name, []))
        fit_waiting_jobs(self._controller, cluster, chain(*own.values()))
        bursts.keep(headroom)

    def provide(self, allotment: Allotment, now: datetime) -> None:
        try:
            self._provide(allotment, now)
        except BackendError as error:
            if is_about_users(error):
                doubt_members(self._controller, self._listed(allotment) or ())
            raise

    def _provide(self, allotment: Allotment, now: datetime) -> None:
        spec = self._spec(allotment, seconds(now))
        if not spec.limit or spec.end <= spec.start:
            self.withdraw(allotment.name, now)
            return
        if spec.access.accounts and not enforces_associations(self._controller):
            raise BackendError(
                f"Any job could claim {allotment.identity!r}, since Slurm does not enforce "
                "associations. Set AccountingStorageEnforce=associations, or name a group or users."
            )
        self._cluster = None
        given, refusal = self._fill(spec, allotment)
        if (given < spec.size or refusal) and (removed := self._remove_later_ones(spec)):
            try:
                given, refusal = self._fill(spec, allotment)
            finally:
                for each in removed:
                    size = self._sizer.size(each)
                    self._sizer.create_apart(spec, each.name, each, each.access, size)
        if refusal:
            raise refusal
        if (users := _idle_users(*spec.read_back())) and not self._known_of(users):
            raise BackendError(f"Slurm no longer knows {', '.join(sorted(users))}.")
        if spec.size and not given:
            raise BackendError(
                f"Slurm has no {self._pool.units} for {spec.name(1)}. Look for nodes that are "
                "down, drained, or held by other jobs or reservations."
            )

    def withdraw(self, name: str, now: datetime) -> bool:
        cluster = self._read(seconds(now))
        closed = [self._close(cluster, each) for each in self._own(cluster).get(name, [])]
        return all(closed)

    def clean_up(self, allotment: Allotment, now: datetime) -> bool:
        """Whether its jobs have left. Slurm drops an ended reservation, so they have no name."""
        if allotment.end is None or now < allotment.end:
            return True
        end, access = seconds(allotment.end), parse_identity(allotment.identity) or Access()
        users = self._listed(allotment) or access.users
        return not any(
            job.is_ending and job.start < end
            for job in self._controller.jobs()
            # Of an account or a group, any job that was stopped since may be its own.
            if (job.user in users if users else job.end >= end) and not job.reservations
        )

    def occupancy(self, now: datetime, lead_time: timedelta) -> Occupancy | None:
        cluster = self._read(seconds(now))
        own = {each for found in self._own(cluster).values() for each in found}
        own.update(cluster.named("qm-"))
        return occupancy(cluster, self._sizer, own, int(lead_time.total_seconds()))

    def _read(self, now: int) -> ClusterState:
        self._cluster = ClusterState(self._controller, self._pool.name, now)
        return self._cluster

    def _last_read(self, now: int) -> ClusterState:
        return self._cluster if self._cluster and self._cluster.is_current(now) else self._read(now)

    def _own(self, cluster: ClusterState) -> dict[str, list[Reservation]]:
        """Return this pool's reservations, by allotment."""
        return self._series.by_allotment(self._named(cluster))

    def _named(self, cluster: ClusterState) -> dict[str, list[Reservation]]:
        """Return this pool's reservations, by the allotment or series that they are named for."""
        found = defaultdict(list)
        for reservation in cluster.reservations:
            if match := self._own_name.fullmatch(reservation.name):
                found[match[1]].append(reservation)
        return found

    def _known_of(self, users: set[str]) -> frozenset[str]:
        """Return the users that Slurm knows, or all of them if it does not say."""
        try:
            return known_members(self._controller, users)
        except BackendError:
            return frozenset(users)

    def _listed(self, allotment: Allotment) -> frozenset[str] | None:
        """Return its users, if it is for a project's members or for a list in `identities`."""
        identity = self._setup.access_of(allotment.tenant, allotment.members, allotment.identity)
        return listed_users(identity) if parse_identity(allotment.identity) else None

    def _access(self, allotment: Allotment) -> Access | None:
        """Return whose its reservations should be. None if its identity is not valid."""
        if (listed := self._listed(allotment)) is None:
            return parse_identity(allotment.identity)
        return only(known_members(self._controller, listed))

    def _has_access(self, reservation: Reservation, allotment: Allotment) -> bool:
        found, wanted = reservation.access, self._access(allotment)
        if not (listed := self._listed(allotment)) or found == wanted:
            return found == wanted
        # A member stays although Slurm has ceased to know it, as while a directory is down.
        known = known_members(self._controller, listed)
        return found == only(found.users) and known <= found.users <= listed

    def _change_access(self, spec: Spec, reservation: Reservation, allotment: Allotment) -> None:
        """Give it its users. Those who have left a list lose their jobs in it."""
        listed = self._listed(allotment)
        leavers = frozenset[str]() if listed is None else reservation.access.users - listed

        def cancel_their_jobs() -> None:
            jobs = spec.read_back()[0].jobs_in(reservation) if leavers else []
            self._controller.cancel(job for job in jobs if job.user in leavers)

        # First, or 24.11 refuses the change; and again, for what was submitted meanwhile.
        cancel_their_jobs()
        self._controller.set_access(reservation, spec.access)
        cancel_their_jobs()

    def _spec(self, allotment: Allotment, now: int) -> Spec:
        if (access := self._access(allotment)) is None:
            raise BackendError(
                f"{allotment.identity!r} is not the name of one Slurm user. Give the tenant one "
                "under identities."
            )

        def name(number: int) -> str:
            base = allotment.name
            if series_of(base):
                base = self._series.name_for(base, self._named(self._last_read(now)))
            return f"{base}{f'-{number}' if number > 1 else ''}.{self._pool.name}"

        def read_back() -> tuple[ClusterState, list[Reservation]]:
            cluster = self._last_read(now)
            return cluster, self._own(cluster).get(allotment.name, [])

        start, end = _times(allotment, now)
        size, limit = whole(allotment.amount), whole(max(allotment.amount, allotment.limit))
        return Spec(name, read_back, access, start, end, size, limit)

    def _fill(self, spec: Spec, allotment: Allotment) -> tuple[int, Refused | None]:
        """Correct and resize the reservations. Returns the usable size, and any refusal."""
        cluster, found = spec.read_back()
        refusal = None
        for each in found:
            if each.end <= cluster.now or each.start <= cluster.now < spec.start:
                # Slurm cannot revive a reservation, nor put off one that has begun.
                self._sizer.remove(cluster, each)
                continue
            try:
                if not self._has_access(each, allotment):
                    self._change_access(spec, each, allotment)
            except Refused as error:
                refusal = error
            try:
                if corrections := _corrections(each, allotment, cluster.now):
                    self._sizer.correct(spec, each, corrections)
            except Refused as error:
                refusal = error
        self._sizer.resize(spec)
        # Slurm reports success also when it gives fewer than were asked for.
        cluster, found = spec.read_back()
        return sum(self._sizer.usable(cluster, each) for each in found), refusal

    def _remove_later_ones(self, spec: Spec) -> list[Reservation]:
        """Delete the later reservations that are in the way, and return them to be made again.

        Slurm picks nodes as requests come, which can leave none free for the whole of a new one.
        Picked in order of start, they always fit.
        """
        cluster, found = spec.read_back()
        own = {each for reservations in self._own(cluster).values() for each in reservations}
        rivals = {r for r in cluster.reservations if r.start < spec.end and spec.start < r.end}
        rivals -= {*found, *cluster.headroom}
        later = {r for r in rivals & own if r.start > spec.start and not cluster.jobs_in(r)}
        later = {each for each in later if not self._sizer.is_share(each)}
        freed = {node for each in later for node in cluster.working_nodes(each)}
        if isinstance(self._sizer, Nodes):
            freed = freed.difference(*(each.nodes for each in rivals - later))
        removed = []
        for each in sorted(later if freed else (), key=lambda each: (each.start, each.name)):
            with suppress(Refused):
                self._controller.delete(each.name)
                removed.append(each)
        return removed

    def _close(self, cluster: ClusterState, reservation: Reservation) -> bool:
        try:
            if cluster.jobs_in(reservation):
                self._controller.cancel(cluster.jobs_in(reservation))
                # Or a tenant who keeps submitting could hold on to it. It fails once it has ended,
                # and on 24.11 while it has a job that was not cancelled.
                with suppress(BackendError):
                    self._controller.set_access(reservation, CLOSED)
                return False
            self._controller.delete(reservation.name)
        except Refused:
            return False
        return True


def _idle_users(cluster: ClusterState, reservations: list[Reservation]) -> set[str]:
    """Return the users of an allotment that has begun and runs no job. They may have left Slurm."""
    if any(job.nodes for job in cluster.jobs_in(*reservations)):
        return set()
    begun = (each for each in reservations if each.start <= cluster.now and each.access != CLOSED)
    return {user for each in begun for user in each.access.users}


def _only_bursts(allotment: Allotment) -> bool:
    return not allotment.amount and allotment.limit > 0


def _times(allotment: Allotment, now: int) -> tuple[int, int]:
    """Return the start and end to ask for. Slurm refuses a start that is long past."""
    start = max(seconds(allotment.start), now)
    return start, seconds(allotment.end) if allotment.end else start + _OPEN_END_SECONDS


def _corrections(reservation: Reservation, allotment: Allotment, now: int) -> dict[str, str]:
    """Return the scontrol fields of its times that differ from the allotment."""
    start, end = _times(allotment, now)
    fields = {}
    if max(reservation.start, now) != start:
        fields["StartTime"] = slurm_time(start)
    leeway = 0 if allotment.end else _OPEN_END_SECONDS // 2
    if "StartTime" in fields or abs(reservation.end - end) > leeway:
        fields["EndTime"] = slurm_time(end)
    return fields
