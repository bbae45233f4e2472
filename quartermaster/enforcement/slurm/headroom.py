"""A pool's headroom as reservations of whole nodes, one for each step of its schedule."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import count, groupby

from quartermaster.enforcement.slurm.access import CLOSED
from quartermaster.enforcement.slurm.cluster import HEADROOM, ClusterState
from quartermaster.enforcement.slurm.commands import Controller, Reservation, slurm_time

# Later steps are made as these pass.
_MOST_STEPS = 50
# Neighbouring steps are one if they differ by less than this share of the partition.
_RESOLUTION = 1 / 32


@dataclass(frozen=True)
class Step:
    start: int
    end: int
    size: int
    nodes: frozenset[str] = frozenset()


def merged(steps: list[Step], node_count: int) -> list[Step]:
    grain = max(node_count * _RESOLUTION, 1)
    groups = (list(group) for _, group in groupby(steps, lambda s: math.ceil(s.size / grain)))
    joined = (Step(g[0].start, g[-1].end, max(step.size for step in g)) for g in groups)
    return [step for step in joined if step.size]


def choose_nodes(
    cluster: ClusterState,
    steps: list[Step],
    candidates: list[str],
    claims: Mapping[str, list[Reservation]],
    bursting: frozenset[str],
) -> list[Step]:
    """Give each step nodes that nobody claims. A step is split where no set lasts throughout.

    `bursting` are the nodes on which tenants' jobs run beyond their own.
    """
    chosen: list[Step] = []
    waiting, before = list(reversed(steps)), frozenset[str]()
    offered = {node for each in cluster.reservations if each.is_shared for node in each.nodes}
    while waiting and len(chosen) < _MOST_STEPS:
        step = waiting.pop()
        free_until, next_release = {}, step.end
        for node in candidates:
            spans = [each for each in claims.get(node, ()) if each.overlaps(step.start, step.end)]
            if (until := min((each.start for each in spans), default=step.end)) > step.start:
                free_until[node] = until
            else:
                next_release = min(next_release, *(each.end for each in spans))
        ends = sorted(free_until.values(), reverse=True)[: step.size]
        end = min([*ends, step.end if len(ends) == step.size else next_release])
        if end < step.end:
            waiting.append(replace(step, start=end))
        is_now, present = step.start <= cluster.now, cluster.headroom_at(step.start)
        busy = bursting if is_now else frozenset[str]()
        ranks = {
            node: (
                node not in busy,
                node not in bursting and cluster.occupancy(node, step.start)[0] == 2,
                node not in present,
                node not in before,
                node not in offered,
                cluster.occupancy(node, step.start),
            )
            for node, until in free_until.items()
            if until >= end
        }
        size = max(step.size, len(busy & ranks.keys()))
        before = frozenset(sorted(ranks, key=ranks.__getitem__)[:size])
        chosen.append(Step(step.start, end, step.size, before))
    return chosen


def lending(reservation: Reservation | None, delay: int) -> dict[str, object]:
    """Return the field that lends a reservation's idle nodes, if it has to change."""
    is_right = (reservation.max_start_delay if reservation else 0) == delay
    return {} if is_right else {"MaxStartDelay": f"{delay // 60}:{delay % 60:02}"}


def reserve_steps(
    controller: Controller, cluster: ClusterState, steps: list[Step], delay: int
) -> None:
    """Bring the headroom's reservations to these steps, with as few changes as can be."""
    left = [each for each in cluster.headroom if each.end > cluster.now]
    taken = {each.name for each in cluster.headroom}
    names = (name for n in count(1) if (name := f"{HEADROOM}{n}.{cluster.pool}") not in taken)
    others = (each for each in cluster.reservations if each.name not in taken)
    fixed = {time for each in others for time in (each.start, each.end)}
    kept = set()
    for step in (step for step in steps if step.nodes):
        nodes = ",".join(sorted(step.nodes))
        old = min(_alike(cluster, left, step), key=lambda r: r.start, default=None)
        if old is None:
            times = {"StartTime": slurm_time(step.start), "EndTime": slurm_time(step.end)}
            flags = "OVERLAP,IGNORE_JOBS,STATIC_ALLOC"
            fields = times | lending(None, delay)
            controller.create(next(names), Users="root", Nodes=nodes, Flags=flags, **fields)
            continue
        left.remove(old)
        kept.add(old.name)
        fields = lending(old, delay)
        if not _near(cluster.first_moment(old), step.start, cluster.now, fixed):
            fields["StartTime"] = slurm_time(step.start)
        if "StartTime" in fields or not _near(old.end, step.end, cluster.now, fixed):
            fields["EndTime"] = slurm_time(step.end)
        if old.nodes != step.nodes:
            fields["Nodes"] = nodes
        if old.access.users != CLOSED.users:
            fields["Users"] = "root"
        if fields:
            controller.update(old.name, **fields)
    for each in cluster.headroom:
        if each.name not in kept:
            controller.cancel(cluster.jobs_in(each))
            controller.delete(each.name)


def _alike(cluster: ClusterState, found: list[Reservation], step: Step) -> Iterator[Reservation]:
    """Slurm cannot put off a reservation that has begun."""
    for each in found:
        has_begun = each.start <= cluster.now
        if each.overlaps(step.start, step.end) and has_begun == (step.start <= cluster.now):
            yield each


def _near(actual: int, wanted: int, now: int, fixed: set[int]) -> bool:
    """A time that only moves with the clock may lag by a tenth of its distance."""
    return 0 <= wanted - actual <= (0 if wanted in fixed else (wanted - now) // 10)
