"""Running Slurm's commands and parsing their output. Times are whole seconds since 1970."""

import os
import re
import subprocess
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import product

from quartermaster.enforcement.backend import BackendError

# Longer than Slurm's own MessageTimeout, so that its message comes first.
_COMMAND_SECONDS = 30
# Variables that would filter or reshape what the programs do.
_DEFAULTS = ("SCONTROL_", "SQUEUE_", "SINFO_", "SCANCEL_", "SLURM_CLUSTERS")
# A star marks a node that does not answer.
_BROKEN = re.compile(r"^(down|drain|fail|future|inval|unk)|\*")


class Refused(BackendError):
    """The nodes are taken, or jobs are in the way."""


_REFUSALS = re.compile("are busy|overlaps with|is in use|not available")


@dataclass(frozen=True)
class Reservation:
    name: str
    start: int
    end: int
    users: str
    nodes: frozenset[str]
    cores: int
    # Whether it takes its nodes even from other reservations, as one for maintenance does.
    overrides: bool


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


@dataclass(frozen=True)
class Controller:
    conf: str | None

    def reservations(self) -> list[Reservation]:
        lines = self._run("scontrol", "--oneliner", "show", "reservation").splitlines()
        return [
            Reservation(
                fields["ReservationName"],
                int(fields["StartTime"]),
                int(fields["EndTime"]),
                fields["Users"],
                expand_hosts(fields["Nodes"]),
                int(fields["CoreCnt"]),
                not {"MAINT", "OVERLAP"}.isdisjoint(fields["Flags"].split(",")),
            )
            for line in lines
            if (fields := dict(re.findall(r"(\w+)=(\S*)", line)))
        ]

    def broken_nodes(self) -> dict[str, int]:
        """Return the number of cores of each node that takes no jobs."""
        rows = self._table("sinfo", "--Node", "--format=%N|%T|%X|%Y")
        return {
            node: int(sockets) * int(cores)
            for node, state, sockets, cores in rows
            if _BROKEN.search(state)
        }

    def jobs(self) -> list[SlurmJob]:
        """Return the jobs that have not ended, oldest first."""
        rows = self._table("squeue", "--format=%A|%t|%u|%N|%C|%S|%e|%v")
        jobs = [
            SlurmJob(
                int(number),
                user,
                frozenset(names.split(",")) - {"(null)"},
                expand_hosts(nodes),
                int(cpus),
                _moment(start),
                _moment(end),
                state == "CG",
            )
            for number, state, user, nodes, cpus, start, end, names in rows
        ]
        return sorted(jobs, key=lambda job: job.number)

    def create(self, name: str, **fields: object) -> None:
        self._change("create", name, fields)

    def update(self, name: str, **fields: object) -> None:
        # Or Slurm refuses any change while another's job runs on one of its nodes.
        self._change("update", name, fields | {"Flags": "IGNORE_JOBS"})

    def delete(self, name: str) -> None:
        self._change("delete", name, {})

    def cancel(self, jobs: Iterable[SlurmJob]) -> None:
        if numbers := [str(job.number) for job in jobs if not job.is_ending]:
            self._run("scancel", "--quiet", *numbers)

    def _change(self, verb: str, name: str, fields: dict[str, object]) -> None:
        words = (f"{key}={value}" for key, value in fields.items() if value is not None)
        self._run("scontrol", verb, f"ReservationName={name}", *words)

    def _table(self, program: str, *flags: str) -> list[list[str]]:
        printed = self._run(program, "--all", "--noheader", *flags)
        return [line.split("|", 7) for line in printed.splitlines()]

    def _run(self, program: str, *arguments: str) -> str:
        environment = {k: v for k, v in os.environ.items() if not k.startswith(_DEFAULTS)}
        environment |= {"TZ": "UTC", "SLURM_TIME_FORMAT": "%s"}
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
                timeout=_COMMAND_SECONDS,
            )
        except subprocess.TimeoutExpired:
            raise BackendError(f"{program} gave no answer in {_COMMAND_SECONDS} s.") from None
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
