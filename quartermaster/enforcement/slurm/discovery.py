"""The pools that a cluster's partitions could back."""

import math
from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta

from quartermaster.enforcement.inspection import Discovery, pool_name
from quartermaster.enforcement.slurm.backend import Slurm
from quartermaster.enforcement.slurm.gres import gpu_problem
from quartermaster.enforcement.slurm.survey import Partition, Survey, take_survey
from quartermaster.model.delivery.enforcement import SlurmSetup
from quartermaster.model.errors import InvalidRequest, InvalidSite, did_you_mean
from quartermaster.model.pools import Pool
from quartermaster.model.site_rules import MAX_SETUP_TIME


def discover(conf: str | None, names: Sequence[str], unit: str | None) -> Discovery:
    """Return pools for the named partitions, or for all. No two partitions share a node.

    Without a unit, a partition gives GPUs if all its nodes have some, and otherwise nodes.
    """
    survey, found = take_survey(conf), Discovery()
    used: list[Partition] = []
    for partition in _chosen(survey, names):
        try:
            if rival := next((each for each in used if each.nodes & partition.nodes), None):
                raise InvalidSite(f'It shares nodes with "{rival.name}". Name it to choose it.')
            found.pools += _pools(survey, partition, conf, unit, found)
            used.append(partition)
        except InvalidSite as error:
            found.notes.append(f'Left out the partition "{partition.name}". {error}')
    return found


def _chosen(survey: Survey, names: Sequence[str]) -> list[Partition]:
    """Return the partitions in the order in which they get the nodes that they share."""
    known = {each.name: each for each in survey.partitions}
    for name in names:
        if name not in known:
            hint = did_you_mean(name, known) or f" It has: {', '.join(known) or 'none'}."
            raise InvalidRequest(f"Slurm has no partition {name!r}.{hint}")
    return [known[name] for name in dict.fromkeys(names)] or sorted(
        survey.partitions,
        key=lambda p: (
            p.state != "UP",
            not _all_have_gpus(survey, p),
            not p.is_default,
            -len(p.nodes),
        ),
    )


def _all_have_gpus(survey: Survey, partition: Partition) -> bool:
    return bool(partition.nodes) and survey.sizes(partition, "gpu").keys() == partition.nodes


def _pools(
    survey: Survey, partition: Partition, conf: str | None, unit: str | None, found: Discovery
) -> list[tuple[Pool, SlurmSetup]]:
    types = survey.gpu_types(partition)
    problem = gpu_problem(survey.config, types)
    if unit is None:
        unit = "gpu" if _all_have_gpus(survey, partition) and not problem else "node"
        if unit == "node" and survey.sizes(partition, "gpu"):
            why = problem or "Some of its nodes have none. To sell GPUs, use --units gpus."
            found.notes.append(f'"{partition.name}" has GPUs, but is counted in nodes. {why}')
    if unit == "gpu" and problem:
        raise InvalidSite(problem)
    if unit == "core" and survey.config.get("SelectType") == "select/linear":
        raise InvalidSite("With SelectType=select/linear, Slurm reserves only whole nodes.")
    if unit != "node" and (unlisted := survey.unlisted(partition)):
        found.notes.append(
            f'sinfo does not list {len(unlisted)} nodes of "{partition.name}", so their {unit}s '
            "are not counted. For cloud nodes, set PrivateData=cloud in slurm.conf."
        )
    common = _setup(survey, partition, conf)
    taken = {pool.name for pool, _ in found.pools}
    pools: list[tuple[Pool, SlurmSetup]] = []
    for gpu_type in types if unit == "gpu" and types else [None]:
        if not (capacity := sum(survey.sizes(partition, unit, gpu_type).values())):
            raise InvalidSite(f"It has no {unit}s.")
        name = pool_name(f"{partition.name} {gpu_type or ''}", taken)
        taken.add(name)
        pools.append((Pool(name, capacity, f"{unit}s"), replace(common, gpu_type=gpu_type)))
        # It refuses a name that Slurm's commands would misread.
        Slurm(*pools[-1])
    total = sum(survey.sizes(partition, unit).values())
    if untyped := total - sum(pool.capacity for pool, _ in pools):
        found.notes.append(
            f'Left out {untyped:g} GPUs of "{partition.name}", which have no type while others '
            "do. Give them one in gres.conf."
        )
    return pools


def _setup(survey: Survey, partition: Partition, conf: str | None) -> SlurmSetup:
    """Return a set-up whose times suit the cluster's."""
    limits = [each.max_time for each in survey.reaching(partition) if each.max_time]
    return SlurmSetup(
        partition=partition.name,
        conf=conf,
        lead_time=min(max([SlurmSetup.lead_time, *limits]), MAX_SETUP_TIME),
        clean_up_time=timedelta(minutes=1 + math.ceil(survey.kill_wait.total_seconds() / 60)),
    )
