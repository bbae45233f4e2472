"""A real Slurm controller in a temporary folder, on loopback, with a munged of its own."""

import getpass
import os
import secrets
import shutil
import signal
import socket
import subprocess
import time
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

_START_SECONDS = 60
# Cloud nodes that are powered down can be reserved though no slurmd runs.
_CONFIGURATION = """\
ClusterName=scratch
SlurmctldHost=localhost(127.0.0.1)
SlurmctldPort={controller_port}
SlurmdPort={node_port}
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser={user}
AuthInfo=socket={folder}/munge.socket
StateSaveLocation={folder}/state
SlurmctldPidFile={folder}/slurmctld.pid
MailProg=/bin/true
ProctrackType=proctrack/pgid
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_Core
SlurmdTimeout=0
SuspendProgram=/bin/true
ResumeProgram=/bin/true
SuspendTime=3600
NodeName=node[1-{nodes}] NodeAddr=127.0.0.1 State=CLOUD
PartitionName=compute Nodes=ALL Default=YES
"""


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


@contextmanager
def running_slurm(nodes):
    # Debian keeps the daemons off an ordinary user's PATH.
    path = os.pathsep.join([*os.get_exec_path(), "/usr/sbin"])
    for program in ("munged", "slurmctld", "scontrol"):
        if not shutil.which(program, path=path):
            pytest.skip(f"Slurm is not installed: {program} is not on PATH or in /usr/sbin")
    # Not pytest's folder: a socket's path must be short, and munged wants it open to all.
    with TemporaryDirectory(prefix="qm-slurm-") as name, ExitStack() as daemons:
        folder = Path(name)
        folder.chmod(0o711)
        port = _configure(folder, nodes)
        environment = {"PATH": path, "SLURM_CONF": f"{folder}/slurm.conf", "TZ": "UTC"}
        files = [f"--{kind}-file={folder}/munge.{kind}" for kind in ("key", "pid", "seed")]
        munged = ["munged", "--foreground", f"--socket={folder}/munge.socket", *files]
        for command, family, address in [
            (munged, socket.AF_UNIX, f"{folder}/munge.socket"),
            (["slurmctld", "-D"], socket.AF_INET, ("127.0.0.1", port)),
        ]:
            daemons.enter_context(_daemon(command, environment, folder, family, address))
        yield RunningSlurm(environment)


def _configure(folder, nodes):
    """Returns the controller's port."""
    key = folder / "munge.key"
    key.touch(0o600)
    key.write_bytes(secrets.token_bytes(128))
    with socket.create_server(("127.0.0.1", 0)) as a, socket.create_server(("127.0.0.1", 0)) as b:
        ports = {"controller_port": a.getsockname()[1], "node_port": b.getsockname()[1]}
    text = _CONFIGURATION.format(folder=folder, nodes=nodes, user=getpass.getuser(), **ports)
    (folder / "slurm.conf").write_text(text)
    return ports["controller_port"]


@contextmanager
def _daemon(command, environment, folder, family, address):
    """Entered once the daemon listens at the address."""
    log = folder / f"{command[0]}.log"
    with (
        log.open("wb") as output,
        subprocess.Popen(
            command, env=environment, cwd=folder, stdout=output, stderr=output, process_group=0
        ) as process,
    ):
        try:
            deadline = time.monotonic() + _START_SECONDS
            while not _listens(family, address):
                starting = process.poll() is None and time.monotonic() < deadline
                assert starting, f"{command[0]} did not start:\n{log.read_text()}"
                time.sleep(0.02)
            yield
        finally:
            if process.returncode is None:
                # The group, because slurmctld forks a helper.
                os.killpg(process.pid, signal.SIGKILL)


def _listens(family, address):
    with socket.socket(family) as probe:
        return probe.connect_ex(address) == 0
