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
from tests.support.slurmdbd import running_slurmdbd

# The machine's own Slurm, which is 22.05 on Debian 12. It runs without accounting.
INSTALLED = "installed"
# Others are unpacked by scripts/fetch-slurm, and run with slurmdbd.
VERSIONS = os.environ.get("QUARTERMASTER_TEST_SLURM", f"{INSTALLED} 24.11").split()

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
_ACCOUNTING = """\
PluginDir={plugins}
AccountingStorageType=accounting_storage/slurmdbd
AccountingStorageHost=127.0.0.1
AccountingStoragePort={port}
AccountingStoragePass={folder}/munge.socket
AccountingStorageEnforce=associations
"""
# Only root can run jobs as someone else.
JOB_USER = "daemon" if os.geteuid() == 0 else getpass.getuser()


@dataclass(frozen=True)
class RunningSlurm:
    # Points Slurm's commands at this controller, and makes their times UTC.
    environment: dict
    # Such as "22.05".
    version: str

    @contextmanager
    def in_use(self):
        """For one test: Quartermaster finds this version's commands, and nothing is left behind."""
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("PATH", self.environment["PATH"])
            yield self
        self.reset()

    def sacctmgr(self, *arguments):
        done = self._run(["sacctmgr", "--immediate", *arguments])
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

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

    def submit(self, *flags, script="exec sleep 600", user=JOB_USER):
        """Returns the finished sbatch, which prints the job's number."""
        # Without exec, a cancelled job leaves an orphan, and slurmd may wait seconds for that.
        command = ["sbatch", "--parsable", "--output=/dev/null", f"--wrap={script}", *flags]
        return self._run(command, user=user, cwd="/")

    def start_job(self, *flags, user=JOB_USER):
        submitted = self.submit(*flags, user=user)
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
def running_slurm(nodes, cores=None, settings="", version=INSTALLED, gpus=None):
    """With `cores`, each node has that many, and a slurmd that runs jobs.

    `gpus` gives such nodes GPUs, as in {"node1": "a100:4", "node2": "2"}. They are empty files.
    Where there is accounting, JOB_USER has the accounts physics (its default) and chemistry.
    """
    unpacked = None if version == INSTALLED else _unpacked(version)
    # Debian keeps the daemons off an ordinary user's PATH.
    folders = [*([f"{unpacked}/slurm-bin"] if unpacked else []), *os.get_exec_path(), "/usr/sbin"]
    path = os.pathsep.join(folders)
    needed = ["munged", "slurmctld", "scontrol"]
    for program in needed + ["slurmd"] * bool(cores) + ["mariadbd"] * bool(unpacked):
        if not shutil.which(program, path=path):
            pytest.skip(f"Slurm cannot run: {program} is not on PATH or in /usr/sbin")
    # Not pytest's folder: a socket's path must be short, and munged wants it open to all.
    with TemporaryDirectory(prefix="qm-slurm-") as name, ExitStack() as daemons:
        folder = Path(name)
        folder.chmod(0o711)
        *ports, accounting_port = free_ports(2 + (nodes if cores else 1))
        if unpacked:
            places = {"folder": folder, "port": accounting_port, "plugins": unpacked / "plugins"}
            settings = _ACCOUNTING.format(**places) + _gpu_accounting(gpus) + settings
        _configure(folder, nodes, cores, ports, settings, gpus or {})
        environment = {"PATH": path, "SLURM_CONF": f"{folder}/slurm.conf", "TZ": "UTC"}

        def start(command, address):
            daemons.enter_context(daemon(command, folder, lambda: listens(address), environment))

        files = [f"--{kind}-file={folder}/munge.{kind}" for kind in ("key", "pid", "seed")]
        socket = f"{folder}/munge.socket"
        start(["munged", "--foreground", f"--socket={socket}", *files], socket)
        # It prints, for example, "slurm-wlm 22.05.8".
        printed = subprocess.check_output(["scontrol", "--version"], env=environment, text=True)
        slurm = RunningSlurm(environment, printed.split()[1][:5])
        if unpacked:
            daemons.enter_context(running_slurmdbd(**places, environment=environment))
            _add_accounts(slurm)
        start(["slurmctld", "-D"], ports[0])
        if cores:
            step_daemon = ["-d", f"{unpacked}/slurm-bin/slurmstepd"] if unpacked else []
            for number in range(1, nodes + 1):
                start(["slurmd", "-D", "-N", f"node{number}", *step_daemon], ports[number])
            eventually(slurm.is_idle)
        yield slurm


def _unpacked(version):
    """The folder that scripts/fetch-slurm fills."""
    own = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
    folder = Path("/var/cache" if os.geteuid() == 0 else own, "quartermaster", f"slurm-{version}")
    if not folder.is_dir():
        pytest.skip(f"Slurm {version} is not unpacked: run scripts/fetch-slurm {version}")
    return folder


def _add_accounts(slurm):
    users = ",".join({JOB_USER, "daemon", "bin", "nobody"})
    slurm.sacctmgr("add", "cluster", "scratch")
    slurm.sacctmgr("add", "account", "physics,chemistry")
    slurm.sacctmgr("add", "user", users, "Accounts=physics,chemistry", "DefaultAccount=physics")


def _gpu_accounting(gpus):
    if not gpus:
        return ""
    types = sorted({gres.split(":")[0] for gres in gpus.values() if ":" in gres})
    return f"AccountingStorageTRES=gres/gpu{''.join(f',gres/gpu:{kind}' for kind in types)}\n"


def _configure(folder, nodes, cores, ports, settings, gpus):
    key = folder / "munge.key"
    key.touch(0o600)
    key.write_bytes(secrets.token_bytes(128))
    gres = {node: f" Gres=gpu:{each}" for node, each in gpus.items()}
    workers = (
        _WORKER.format(number, port, cores) + gres.get(f"node{number}", "")
        for number, port in enumerate(ports[1:], start=1)
    )
    lines = _EAGER + "\n".join(workers) if cores else _CLOUD.format(nodes)
    text = _CONFIGURATION.format(folder=folder, nodes=lines, user=getpass.getuser(), ports=ports)
    (folder / "slurm.conf").write_text(text + ("GresTypes=gpu\n" if gpus else "") + settings)
    (folder / "gres.conf").write_text("".join(_gpu_devices(folder, gpus)))
    # slurmd is to leave the machine's own cgroups alone. 22.05 has only an empty folder for that.
    (folder / "cgroup").mkdir()
    plugin = "disabled" if "PluginDir=" in settings else "cgroup/v1"
    cgroups = f"CgroupPlugin={plugin}\nCgroupMountpoint={folder}/cgroup\n"
    (folder / "cgroup.conf").write_text(cgroups)


def _gpu_devices(folder, gpus):
    """Makes a file for each GPU, and gives its line of gres.conf."""
    for node, gres in gpus.items():
        kind, _, count = gres.rpartition(":")
        for number in range(int(count)):
            device = folder / f"{node}-gpu{number}"
            device.touch()
            yield f"NodeName={node} Name=gpu {kind and f'Type={kind}'} File={device}\n"
