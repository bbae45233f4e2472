"""Checking pools against the Slurm cluster that is to deliver them."""

import shutil
from collections import defaultdict
from collections.abc import Iterator, Sequence

from quartermaster.enforcement.backend import BackendError
from quartermaster.enforcement.inspection import INSPECTION_SECONDS, Finding, unchecked
from quartermaster.enforcement.slurm.commands import Controller
from quartermaster.enforcement.slurm.gres import gpu_problem
from quartermaster.enforcement.slurm.overlaps import Footprint, conflicts, shortages
from quartermaster.enforcement.slurm.survey import Partition, Survey, take_survey, unit_of
from quartermaster.model.delivery.enforcement import SlurmSetup
from quartermaster.model.errors import did_you_mean
from quartermaster.model.pools import Pool
from quartermaster.model.time.text import describe_length

_PROGRAMS = ("scontrol", "sinfo", "squeue", "scancel")


def check(pools: Sequence[tuple[Pool, SlurmSetup]]) -> list[Finding]:
    """Check all of a site's Slurm pools, since two configuration files can name one cluster."""
    findings: list[Finding] = []
    clusters: defaultdict[object, list[Footprint]] = defaultdict(list)
    for conf in dict.fromkeys(setup.conf for _, setup in pools):
        here = [(pool, setup) for pool, setup in pools if setup.conf == conf]
        try:
            _check_programs()
            survey = take_survey(conf)
        except BackendError as error:
            findings += [unchecked(pool.name, error) for pool, _ in here]
            findings += conflicts([_assumed_footprint(*each) for each in here])
            continue
        if not _may_reserve(conf):
            text = (
                "This user may not make reservations. Run the server as SlurmUser, or give its "
                "user the right: sacctmgr modify user NAME set adminlevel=operator"
            )
            findings += [Finding(pool.name, text) for pool, _ in here]
        for pool, setup in here:
            if not (partition := survey.partition(setup.partition)):
                findings.append(_no_partition(pool, setup, survey))
                continue
            unit = unit_of(pool.units)
            sizes = survey.sizes(partition, unit, setup.gpu_type)
            if unit == "core":
                sizes |= dict.fromkeys(survey.unlisted(partition), 0)
            footprint = Footprint(pool, unit, setup.gpu_type, sizes, _place(partition.name))
            clusters[survey.cluster].append(footprint)
            obstacles = _obstacles(footprint, setup, survey, partition)
            findings += (Finding(pool.name, text, bool(pool.capacity)) for text in obstacles)
            findings += (Finding(pool.name, text) for text in _risks(setup, survey, partition))
    for footprints in clusters.values():
        findings += [*conflicts(footprints), *shortages(footprints)]
    return findings


def _check_programs() -> None:
    if missing := [program for program in _PROGRAMS if not shutil.which(program)]:
        raise BackendError(f"PATH lacks {', '.join(missing)}. Each server needs them there.")


def _may_reserve(conf: str | None) -> bool:
    # Slurm checks the right before the nodes, so this gets the answer and makes nothing.
    fields = {"Users": "root", "Nodes": "qm-no-such-node", "StartTime": "now", "Duration": 1}
    try:
        Controller(conf, timeout=INSPECTION_SECONDS).create("qm-rights-check", **fields)
    except BackendError as error:
        return not any(words in str(error) for words in ("Invalid user id", "permission denied"))
    return True


def _place(partition: str | None) -> str:
    return f'the partition "{partition}"' if partition else "the default partition"


def _assumed_footprint(pool: Pool, setup: SlurmSetup) -> Footprint:
    """Without the cluster, all that is known is that a partition shares nodes with itself."""
    place = _place(setup.partition)
    return Footprint(pool, unit_of(pool.units), setup.gpu_type, {place: 0}, place)


def _no_partition(pool: Pool, setup: SlurmSetup, survey: Survey) -> Finding:
    names = [each.name for each in survey.partitions]
    choice = f" Set partition to one of: {', '.join(names)}." if names else " Create one."
    text = f"Slurm has no default partition.{choice}"
    if setup.partition:
        hint = did_you_mean(setup.partition, names) or choice
        text = f'Slurm has no partition "{setup.partition}".{hint}'
    return Finding(pool.name, text, is_fatal=bool(pool.capacity))


def _obstacles(
    footprint: Footprint, setup: SlurmSetup, survey: Survey, partition: Partition
) -> Iterator[str]:
    """Say why no booking could be delivered."""
    if footprint.unit == "core" and survey.config.get("SelectType") == "select/linear":
        yield (
            "With SelectType=select/linear, Slurm reserves only whole nodes. Set units to "
            '"nodes", or SelectType=select/cons_tres in slurm.conf.'
        )
    if footprint.unit != "gpu":
        return
    types = survey.gpu_types(partition)
    if partition.nodes and not footprint.sizes:
        kind = f' of the type "{setup.gpu_type}"' if setup.gpu_type else ""
        cure = f"Set gpu_type to one of: {', '.join(types)}" if types else "Name another partition"
        if not types and survey.sizes(partition, "gpu"):
            cure = "Its GPUs have no type, so remove gpu_type"
        yield f"There are no GPUs{kind} in {footprint.place}. {cure}."
    # A type that the partition lacks needs no accounting.
    needed = [each for each in types if setup.gpu_type in (None, each)]
    if problem := gpu_problem(survey.config, needed):
        yield problem
    if setup.cores_per_gpu:
        sizes = survey.sizes(partition, "gpu")
        most = min((survey.nodes[n].cores // sizes[n] for n in footprint.sizes), default=None)
        if most is not None and setup.cores_per_gpu > most:
            yield (
                f"With cores_per_gpu = {setup.cores_per_gpu}, a node in {footprint.place} has too "
                f"few cores for all its GPUs. Set it to {most} or less, or remove it."
            )


def _risks(setup: SlurmSetup, survey: Survey, partition: Partition) -> Iterator[str]:
    """Say what could make a booking late, or a setting have no effect."""
    if not partition.nodes:
        yield f"There are no nodes in {_place(partition.name)}. Add some, or name another."
    if partition.state != "UP":
        yield (
            f"No job starts in {_place(partition.name)} while it is {partition.state}. "
            "Set its State to UP."
        )
    slow = [
        f'"{each.name}" ({describe_length(each.max_time) if each.max_time else "unlimited"})'
        for each in survey.reaching(partition)
        if each.max_time is None or each.max_time > setup.lead_time
    ]
    if slow:
        yield (
            f"Ordinary jobs can still hold its nodes when a booking starts: lead_time is "
            f"{describe_length(setup.lead_time)}, and MaxTime is longer in {', '.join(slow)}. "
            "Lower MaxTime, or raise lead_time."
        )
    if setup.clean_up_time < survey.kill_wait:
        yield (
            f"A stopped job may take {describe_length(survey.kill_wait)} to leave (KillWait), "
            "and delay the next tenant. Set clean_up_time a minute longer than that."
        )
    if setup.preemption_notice and survey.config.get("PreemptMode") in ("OFF", "GANG"):
        yield (
            "Nothing will be lent, because Slurm does not preempt. Set PreemptType and "
            "PreemptMode in slurm.conf, or remove preemption_notice."
        )
