"""A real Slurm cluster in a temporary folder, on loopback, with a munged of its own."""

import getpass
import os
import secrets
import shutil
import subprocess
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

from tests.support.daemons import daemon, free_ports, listens
from tests.support.processes import eventually

# Cloud nodes that are powered down can be reserved though no slurmd runs.
_CONFIGURATION = """\
ClusterName=scratch
SlurmctldHost=localhost(127.0.0.1)
SlurmctldPort={ports[0]}
SlurmdPort={ports[1]}
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser={user}
SlurmdUser={user}
AuthInfo=socket={folder}/munge.socket
StateSaveLocation={folder}/state
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd-%n.pid
SlurmdSpoolDir={folder}/spool-%n
SlurmdParameters=config_overrides
MailProg=/bin/true
ProctrackType=proctrack/pgid
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_Core
SlurmdTimeout=0
SuspendProgram=/bin/true
ResumeProgram=/bin/true
SuspendTime=3600
{nodes}
PartitionName=compute Nodes=ALL Default=YES
"""
_CLOUD = "NodeName=node[1-{}] NodeAddr=127.0.0.1 State=CLOUD"
_WORKER = "NodeName=node{} NodeAddr=127.0.0.1 Port={} Sockets=1 CoresPerSocket={} ThreadsPerCore=1"
# Jobs start at once, and not at the scheduler's next round.
_EAGER = "SchedulerParameters=batch_sched_delay=0,sched_interval=1,sched_min_interval=0\n"
# Only root can run jobs as someone else.
JOB_USER = "daemon" if os.geteuid() == 0 else getpass.getuser()


@dataclass(frozen=True)
class RunningSlurm:
    # Points Slurm's commands at this controller, and makes their times UTC.
    environment: dict

    def scontrol(self, *arguments, script=None):
        """What it prints. A script has a command on each line; its failures show only as text."""
        command = ["scontrol", *arguments]
        done = subprocess.run(
            command, input=script, env=self.environment, capture_output=True, text=True
        )
        assert done.returncode == 0, f"{command} failed: {done.stderr[-2000:]}"
        return done.stdout

    def reservations(self):
        """The fields of each reservation, by its name."""
        lines = self.scontrol("--oneliner", "show", "reservation").splitlines()
        rows = (dict(f.split("=", 1) for f in line.split() if "=" in f) for line in lines)
        return {row["ReservationName"]: row for row in rows if row}

    def submit(self, *flags, script="sleep 600"):
        """As JOB_USER. Returns the finished sbatch, which prints the job's number."""
        command = ["sbatch", "--parsable", "--output=/dev/null", f"--wrap={script}", *flags]
        return self._run(command, user=JOB_USER, cwd="/")

    def start_job(self, *flags):
        submitted = self.submit(*flags)
        assert submitted.returncode == 0, submitted.stderr
        number = submitted.stdout.strip()
        eventually(lambda: self.jobs().get(number) == "RUNNING")
        return number

    def jobs(self):
        """The state of each job that has not ended, by its number."""
        printed = self._run(["squeue", "--noheader", "--format=%A %T"], check=True).stdout
        return dict(line.split() for line in printed.splitlines())

    def drain(self, nodes):
        self.scontrol("update", f"NodeName={nodes}", "State=DRAIN", "Reason=test")

    def reset(self):
        # Those that wait go first, or they would start on the nodes that come free.
        self._run(["scancel", "--state=PENDING", f"--user={JOB_USER}"], check=True)
        if numbers := self.jobs():
            self._run(["scancel", *numbers], check=True)
        eventually(lambda: not self.jobs())
        for name in self.reservations():
            self.scontrol("delete", f"ReservationName={name}")
        drained = self._run(["sinfo", "--noheader", "--states=drain", "--format=%N"], check=True)
        if nodes := drained.stdout.strip():
            self.scontrol("update", f"NodeName={nodes}", "State=UNDRAIN")
        eventually(self.is_idle)

    def is_idle(self):
        """A node that is new or was drained takes no jobs until it has answered."""
        states = self._run(["sinfo", "--noheader", "--format=%T"], check=True).stdout
        # The last two linger for some seconds after a reservation or a waiting job has gone.
        return set(states.split()) <= {"idle", "reserved", "planned"}

    def _run(self, command, **options):
        return subprocess.run(
            command, env=self.environment, capture_output=True, text=True, **options
        )


@contextmanager
def running_slurm(nodes, cores=None, settings=""):
    """With `cores`, each node has that many, and a slurmd that runs jobs."""
    # Debian keeps the daemons off an ordinary user's PATH.
    path = os.pathsep.join([*os.get_exec_path(), "/usr/sbin"])
    for program in ("munged", "slurmctld", "scontrol", *(["slurmd"] if cores else [])):
        if not shutil.which(program, path=path):
            pytest.skip(f"Slurm is not installed: {program} is not on PATH or in /usr/sbin")
    # Not pytest's folder: a socket's path must be short, and munged wants it open to all.
    with TemporaryDirectory(prefix="qm-slurm-") as name, ExitStack() as daemons:
        folder = Path(name)
        folder.chmod(0o711)
        ports = free_ports(1 + (nodes if cores else 1))
        _configure(folder, nodes, cores, ports, settings)
        environment = {"PATH": path, "SLURM_CONF": f"{folder}/slurm.conf", "TZ": "UTC"}

        def start(command, address):
            daemons.enter_context(daemon(command, folder, lambda: listens(address), environment))

        files = [f"--{kind}-file={folder}/munge.{kind}" for kind in ("key", "pid", "seed")]
        socket = f"{folder}/munge.socket"
        start(["munged", "--foreground", f"--socket={socket}", *files], socket)
        start(["slurmctld", "-D"], ports[0])
        slurm = RunningSlurm(environment)
        if cores:
            for number in range(1, nodes + 1):
                start(["slurmd", "-D", "-N", f"node{number}"], ports[number])
            eventually(slurm.is_idle)
        yield slurm


def _configure(folder, nodes, cores, ports, settings):
    key = folder / "munge.key"
    key.touch(0o600)
    key.write_bytes(secrets.token_bytes(128))
    workers = (_WORKER.format(n, port, cores) for n, port in enumerate(ports[1:], start=1))
    lines = _EAGER + "\n".join(workers) if cores else _CLOUD.format(nodes)
    text = _CONFIGURATION.format(folder=folder, nodes=lines, user=getpass.getuser(), ports=ports)
    (folder / "slurm.conf").write_text(text + settings)
    # An empty folder, so that slurmd leaves the machine's own cgroups alone.
    (folder / "cgroup").mkdir()
    cgroups = f"CgroupPlugin=cgroup/v1\nCgroupMountpoint={folder}/cgroup\n"
    (folder / "cgroup.conf").write_text(cgroups)
