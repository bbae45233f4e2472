"""Running Slurm's commands and parsing their output. Times are whole seconds since 1970."""

import math
import os
import re
import subprocess
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from itertools import product

from quartermaster.enforcement.backend import BackendError
from quartermaster.enforcement.slurm.access import Access, printed_access
from quartermaster.enforcement.slurm.gres import GpuCounts, gpus_in_gres, gpus_in_tres
from quartermaster.enforcement.slurm.output import (
    new_mark,
    reservation_fields,
    table_rows,
    takes_jobs,
)

# Longer than Slurm's own MessageTimeout, so that its message comes first.
_COMMAND_SECONDS = 30
# Variables that would filter or reshape what the programs do.
_DEFAULTS = ("SCONTROL_", "SQUEUE_", "SINFO_", "SCANCEL_", "SLURM_CLUSTERS")
# The states of a job that has left its nodes.
_ENDED = {"BF", "CA", "CD", "DL", "F", "NF", "OOM", "PR", "RV", "TO"}
# The reasons for which a job waits only for nodes, and not for a hold, a time, a job or a limit.
_ELIGIBLE = re.compile("None|Resources|Priority|Reservation$|ReqNodeNotAvail|Nodes required")


class Refused(BackendError):
    """The nodes are taken, or jobs are in the way."""


_REFUSALS = re.compile("are busy|overlaps with|is in use|not available")


@dataclass(frozen=True)
class Reservation:
    name: str
    start: int
    end: int
    access: Access
    nodes: frozenset[str]
    cores: int
    flags: frozenset[str]
    # In seconds. Above 0, its idle nodes are lent to jobs that accept preemption.
    max_start_delay: int
    # Both are empty in one of whole nodes.
    cores_on: Mapping[str, int] = field(default_factory=dict, hash=False, kw_only=True)
    gpus: GpuCounts = field(default_factory=dict, hash=False, kw_only=True)

    @property
    def is_shared(self) -> bool:
        """Whether it is one of ours that has, or once had, nodes of the headroom."""
        return "OVERLAP" in self.flags and self.name.startswith("qm-")

    @property
    def overrides(self) -> bool:
        """Whether it takes its nodes even from other reservations, as one for maintenance does."""
        return "MAINT" in self.flags or ("OVERLAP" in self.flags and not self.is_shared)

    def overlaps(self, start: int, end: int) -> bool:
        return self.start < end and start < self.end


@dataclass(frozen=True)
class Node:
    cores: int
    # Of each core.
    threads: int
    is_broken: bool
    # With "*" if it is in the default one.
    partitions: frozenset[str]
    gpus: GpuCounts = field(default_factory=dict, hash=False, kw_only=True)


@dataclass(frozen=True)
class SlurmJob:
    number: int
    user: str
    # Also empty once Slurm has dropped its reservation, which it does without waiting for epilogs.
    reservations: frozenset[str]
    # Empty while it waits.
    nodes: frozenset[str]
    cpus: int
    # 0 where Slurm gives none.
    start: int
    end: int
    is_ending: bool
    has_ended: bool
    # Whether it waits, and for nothing but nodes.
    is_eligible: bool
    node_count: int
    is_exclusive: bool
    # Of an array, how many of the waiting tasks may run at once.
    count: int
    # In seconds; 0 where Slurm gives none.
    time_limit: float = 0

    @property
    def is_running(self) -> bool:
        return bool(self.nodes) and not (self.is_ending or self.has_ended)


@dataclass
class Controller:
    conf: str | None
    # How many it has asked for, by which a reader knows that it is out of date.
    changes: int = 0
    timeout: float = _COMMAND_SECONDS

    def reservations(self) -> list[Reservation]:
        mark = new_mark()
        printed = self._run("scontrol", "--oneliner", "show", "reservation", time_mark=mark)
        return [
            Reservation(
                fields["ReservationName"],
                int(fields["StartTime"]),
                int(fields["EndTime"]),
                printed_access(fields),
                expand_hosts(fields["Nodes"]),
                int(fields["CoreCnt"]),
                frozenset(fields["Flags"].split(",")),
                length_of(fields.get("MaxStartDelay", "")),
                cores_on={
                    node: len(_numbers(ids))
                    for node, ids in re.findall(r"(\S+)=([\d,-]+)", fields["CoreIDs"])
                },
                gpus=gpus_in_tres(fields.get("TRES", "")),
            )
            for fields in reservation_fields(printed, mark)
        ]

    def nodes(self) -> dict[str, Node]:
        nodes: dict[str, Node] = {}
        for row in self._table("sinfo", "--Node", "--format=%N|%T|%X|%Y|%Z|%G|%P"):
            name, state, sockets, cores, threads, gres, partition = row
            partitions = {partition.rstrip("*"), *"*" * partition.endswith("*")}
            nodes[name] = Node(
                int(sockets) * int(cores),
                int(threads),
                not takes_jobs(state),
                frozenset(partitions.union(nodes[name].partitions if name in nodes else ())),
                gpus=gpus_in_gres(gres),
            )
        return nodes

    def jobs(self) -> list[SlurmJob]:
        """Return all jobs, oldest first. Slurm lists those that have ended for its MinJobAge."""
        rows = self._table(
            "squeue", "--states=all", "--format=%A|%t|%u|%N|%C|%S|%e|%D|%h|%K|%l|%v|%r"
        )
        jobs = [
            SlurmJob(
                int(number),
                user,
                frozenset(names.split(",")) - {"(null)"},
                expand_hosts(nodes),
                int(cpus),
                _moment(start),
                _moment(end),
                is_ending=state == "CG",
                has_ended=state in _ENDED,
                is_eligible=state == "PD" and bool(_ELIGIBLE.match(why)),
                node_count=_moment(size.partition("-")[0]),
                is_exclusive=mode == "NO",
                count=_task_count(tasks),
                time_limit=math.inf if limit == "UNLIMITED" else length_of(limit),
            )
            for number, state, user, nodes, cpus, start, end, size, mode, tasks, *rest in rows
            for limit, names, why in [rest]
        ]
        return sorted(jobs, key=lambda job: job.number)

    def gpus_of_jobs(self) -> dict[int, int]:
        """Return how many GPUs each job has or asks for. `--format` has no field for that."""
        fields = "--Format=JobID:|,tres-alloc:"
        printed = self._run("squeue", "--all", "--noheader", "--states=all", fields)
        rows = (line.partition("|") for line in printed.splitlines())
        return {int(number): sum(gpus_in_tres(tres).values()) for number, _, tres in rows}

    def show(self, entity: str) -> str:
        """Return what Slurm prints of each, hidden or not, on a line of its own."""
        return self._run("scontrol", "--all", "--oneliner", "show", entity)

    def config(self) -> dict[str, str]:
        printed = self._run("scontrol", "show", "config")
        return dict(re.findall(r"^(\S+) *= (.*)$", printed, re.MULTILINE))

    def associated(self, users: Iterable[str]) -> set[str]:
        """Return, in lower case, those of the users that have an association in this cluster."""
        asked = "assoc_mgr", f"users={','.join(users)}", "flags=assoc"
        printed = self._run("scontrol", "--oneliner", "show", *asked)
        return set(re.findall(r" username=([^\s(]+)\(", printed.lower()))

    def preempts(self) -> bool:
        return self.config().get("PreemptMode") not in ("OFF", "GANG")

    def create(self, name: str, **fields: object) -> None:
        self._change("create", name, fields)

    def update(self, name: str, overlap: object = False, **fields: object) -> None:
        # Or Slurm refuses any change while another's job runs on one of its nodes.
        flags = "IGNORE_JOBS,OVERLAP" if overlap else "IGNORE_JOBS"
        self._change("update", name, fields | {"Flags": flags})

    def set_access(self, reservation: Reservation, access: Access) -> None:
        """Replace whose it is. From 24.11, Slurm refuses if a job in it would lose access."""
        old = reservation.access
        if old.users and access.groups and self.config()["AccountingStorageType"].endswith("dbd"):
            # 24.11 does not go from users to a group in one step.
            self.update(reservation.name, Accounts="root", Users="")
            old = Access(accounts=frozenset({"root"}))
        self.update(reservation.name, **dict.fromkeys(old.fields(), "") | access.fields())

    def set_magnetic(self, name: str, is_magnetic: bool) -> None:
        self._change("update", name, {"Flags": f"IGNORE_JOBS,{'-' * (not is_magnetic)}MAGNETIC"})

    def delete(self, name: str) -> None:
        self._change("delete", name, {})

    def cancel(self, jobs: Iterable[SlurmJob]) -> None:
        if numbers := [str(job.number) for job in jobs if not job.is_ending]:
            self.changes += 1
            self._run("scancel", "--quiet", *numbers)

    def move(self, job: SlurmJob, reservations: str) -> None:
        """Let a job run in any of these. With none, it is held for its user to release."""
        self.changes += 1
        if not reservations:
            self._run("scontrol", "uhold", str(job.number))
        self._run("scontrol", "update", f"JobId={job.number}", f"ReservationName={reservations}")

    def postpone(self, jobs: Iterable[SlurmJob], seconds: int) -> None:
        if numbers := ",".join(str(job.number) for job in jobs):
            self.changes += 1
            self._run("scontrol", "update", f"JobId={numbers}", f"StartTime=now+{seconds}")

    def takes_totals(self) -> bool:
        """Whether CoreCnt is one total, never a list, and need not divide evenly among nodes."""
        return self.config().get("SLURM_VERSION", "") >= "23.11"

    def cores_fields(self, counts: Mapping[str, int]) -> dict[str, object]:
        """Return the fields that ask for so many cores of each node."""
        nodes = [node for node in self.nodes() if node in counts]
        sizes = [sum(counts.values())] if self.takes_totals() else [counts[n] for n in nodes]
        return {"Nodes": ",".join(nodes), "CoreCnt": ",".join(map(str, sizes))}

    def limit_time(self, job: int, minutes: int) -> None:
        self.changes += 1
        self._run("scontrol", "update", f"JobId={job}", f"TimeLimit={minutes}")

    def _change(self, verb: str, name: str, fields: dict[str, object]) -> None:
        self.changes += 1
        words = (f"{key}={value}" for key, value in fields.items() if value is not None)
        self._run("scontrol", verb, f"ReservationName={name}", *words)

    def _table(self, program: str, *flags: str) -> list[list[str]]:
        """Return the rows. The last flag is the format, with "|" between its fields."""
        mark, columns = new_mark(), flags[-1].split("|")
        marked = "".join(column + mark for column in columns)
        printed = self._run(program, "--all", "--noheader", *flags[:-1], marked)
        return table_rows(printed, mark, len(columns))

    def _run(self, program: str, *arguments: str, time_mark: str = "") -> str:
        environment = {k: v for k, v in os.environ.items() if not k.startswith(_DEFAULTS)}
        environment |= {"TZ": "UTC", "SLURM_TIME_FORMAT": f"%s{time_mark}", "SLURM_BITSTR_LEN": "0"}
        if self.conf:
            environment["SLURM_CONF"] = self.conf
        try:
            if self.conf:
                # Slurm would wait a minute for a file that is missing.
                os.close(os.open(self.conf, os.O_RDONLY))
            done = subprocess.run(
                [program, *arguments],
                env=environment,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                encoding="utf-8",
                errors="replace",
                timeout=self.timeout,
            )
        except subprocess.TimeoutExpired:
            raise BackendError(f"{program} gave no answer in {self.timeout:g} s.") from None
        except OSError as error:
            raise BackendError(
                f"Cannot run {program}: {error}. Slurm's commands must be on the server's PATH, "
                "and its configuration readable."
            ) from None
        if done.returncode:
            said = (done.stderr or done.stdout).strip().partition("\n")[0]
            kind = Refused if _REFUSALS.search(said) else BackendError
            raise kind(f"{program} failed: {said}")
        return done.stdout


def _moment(text: str) -> int:
    return int(text) if text.isdigit() else 0


def length_of(text: str) -> int:
    """Read a length like `1-02:03:04` as seconds."""
    numbers = reversed(re.findall(r"\d+", text))
    return sum(int(n) * unit for n, unit in zip(numbers, (1, 60, 3600, 86400), strict=False))


def _task_count(text: str) -> int:
    """Count the tasks of an array like `1,4-10:2%3` that may run at once."""
    tasks, _, most = text.partition("%")
    ranges = re.findall(r"(\d+)(?:-(\d+))?(?::(\d+))?", tasks)
    total = sum(len(range(int(a), int(b or a) + 1, int(step or 1))) for a, b, step in ranges) or 1
    return min(total, _moment(most) or total)


def slurm_time(seconds: int) -> str:
    """Format a time in UTC. Slurm takes no zone, and reads it in that of TZ."""
    return f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%dT%H:%M:%S}"


def expand_hosts(text: str) -> frozenset[str]:
    """Expand a host list like `gpu7,rack[1-2]n[08-10,12]`."""
    hosts: set[str] = set()
    for pattern in re.findall(r"(?:[^,\[]|\[[^\]]*\])+", text.replace("(null)", "")):
        pieces = re.split(r"[\[\]]", pattern)
        choices = [_numbers(piece) if at % 2 else [piece] for at, piece in enumerate(pieces)]
        hosts.update(map("".join, product(*choices)))
    return frozenset(hosts)


def _numbers(ranges: str) -> list[str]:
    bounds = (each.partition("-") for each in ranges.split(","))
    return [
        str(number).zfill(len(low))
        for low, _, high in bounds
        for number in range(int(low), int(high or low) + 1)
    ]
