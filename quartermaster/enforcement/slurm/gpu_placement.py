"""Choosing the nodes for a reservation of GPUs.

Left to itself, Slurm takes GPUs that jobs hold while others are idle, and more cores than asked.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import accumulate

from quartermaster.enforcement.slurm.cluster import UNLENT, ClusterState
from quartermaster.enforcement.slurm.commands import Reservation
from quartermaster.enforcement.slurm.gres import count_gpus


@dataclass(frozen=True)
class Vacancy:
    """A node's GPUs of one type that no reservation has during a span."""

    node: str
    # "" if Slurm knows none.
    gpu_type: str
    cores_per_gpu: int
    unreserved: int
    # Of those, how many no job holds at the start, nor their cores.
    idle: int
    is_headroom: bool


# How many GPUs one reservation takes of each vacancy. All have one type and the same cores.
Placement = Mapping[Vacancy, int]


def gpu_fields(counts: Mapping[str, int], gpu_type: str, cores_each: int) -> dict[str, object]:
    """Return the fields that ask for so many GPUs of each node."""
    is_even = len(set(counts.values())) == 1
    gpus = max(counts.values()) if is_even else sum(counts.values())
    # Both forms, or jobs that ask in the other would ignore it. With no cores named, it takes all.
    typed = f",gres/gpu:{gpu_type}={gpus}" if gpu_type else ""
    tres = f"gres/gpu={gpus}{typed},cpu={gpus * cores_each}"
    return {"Nodes": ",".join(counts), "TRESPerNode" if is_even else "TRES": tres}


def reserved_on(cluster: ClusterState, reservation: Reservation, node: str) -> tuple[int, int]:
    """Return its GPUs and cores on a node. Slurm lists only the cores, which the GPUs follow."""
    about = cluster.nodes[node]
    gpus, cores = count_gpus(about.gpus, None), reservation.cores_on.get(node, about.cores)
    if reservation.gpus:
        share = count_gpus(reservation.gpus, None) * cores / reservation.cores
        return min(max(round(share), 1), gpus), cores
    return gpus if cores == about.cores else 0, cores


def claims_on(cluster: ClusterState, node: str, start: int, end: int) -> list[Reservation]:
    """Return the reservations on a node during a span, but for this pool's headroom and shares."""
    return [
        each
        for each in cluster.reservations_on[node]
        if each.overlaps(start, end) and not each.name.startswith(UNLENT)
        if not (each.is_shared and each.name.partition(".")[2] == cluster.pool)
    ]


def held_on(
    cluster: ClusterState, node: str, claims: Iterable[Reservation], at: int
) -> tuple[int, int]:
    """Return the GPUs and cores that jobs outside these reservations may hold there at a time."""
    names = {each.name for each in claims}
    jobs = [
        job
        for job in cluster.jobs_on[node]
        if names.isdisjoint(job.reservations)
        if at <= cluster.now or (job.is_running and (job.end or math.inf) > at)
    ]
    return (
        round(sum(cluster.gpus_of(job) / len(job.nodes) for job in jobs)),
        round(sum(cluster.cores_of(job) / len(job.nodes) for job in jobs)),
    )


def most_at_once(claims: Iterable[tuple[Reservation, int]]) -> int:
    changes = (step for r, n in claims for step in ((r.start, n), (r.end, -n)))
    return max(accumulate(change for _, change in sorted(changes)), default=0)


def place(vacancies: Iterable[Vacancy], wanted: int, *, only_idle: bool) -> Placement:
    """Choose as many GPUs as one reservation can have, outside the headroom if they suffice."""
    groups = defaultdict(list)
    for each in vacancies:
        if room := each.idle if only_idle else each.unreserved:
            groups[each.gpu_type, each.cores_per_gpu].append((each, room))
    options = [
        _on_fewest_nodes({v: room for v, room in group if anywhere or not v.is_headroom}, wanted)
        for anywhere in (False, True)
        for group in groups.values()
    ]

    def rank(option: Placement) -> tuple[int, bool, int]:
        return -sum(option.values()), any(each.is_headroom for each in option), len(option)

    return min(options, key=rank, default={})


def _on_fewest_nodes(rooms: Mapping[Vacancy, int], wanted: int) -> Placement:
    """Fill the fullest nodes that will do, which leaves whole ones for others and the headroom."""
    tightest = sorted(rooms, key=lambda v: (v.is_headroom, v.unreserved - v.idle > 0, rooms[v]))
    largest = sorted(tightest, key=lambda each: -rooms[each])
    totals = list(accumulate(rooms[each] for each in largest))
    count = next((n for n, total in enumerate(totals, 1) if total >= wanted), 0)
    if not count:
        return rooms
    # The same on each, as a job that spans nodes asks for them.
    even = [each for each in tightest if rooms[each] * count >= wanted]
    if wanted % count == 0 and len(even) >= count:
        return dict.fromkeys(even[:count], wanted // count)
    chosen = {each: rooms[each] for each in largest[: count - 1]}
    rest = wanted - sum(chosen.values())
    return chosen | {next(v for v in tightest if v not in chosen and rooms[v] >= rest): rest}
