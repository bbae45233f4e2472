"""The script of an agreement, given to the real sbatch."""

import subprocess
from dataclasses import replace
from datetime import timedelta

from typer.testing import CliRunner

from quartermaster.cli import application
from quartermaster.client import Client
from quartermaster.enforcement.reconciler import reconcile
from quartermaster.model.delivery.enforcement import SlurmSetup
from quartermaster.services.capacity.pools import read_settings
from tests.enforcement.clusters.allotments import now
from tests.support import PASSWORD
from tests.support.parts import HOUR
from tests.support.processes import eventually
from tests.support.settings import apply_settings
from tests.support.slurm import JOB_USER

NAME = """it's "a" \\ #1 $(id) --nodes=4 hetjob"""


def test_sbatch_runs_a_script_in_its_reservation(slurm, site, server, clock):
    clock.now = now()
    setup = SlurmSetup(conf=slurm.environment["SLURM_CONF"], identities={"alice": JOB_USER})
    apply_settings(site, replace(read_settings(site), enforcement={"compute": setup}))
    later = clock.now.replace(microsecond=0) + 2 * HOUR
    with Client(server, "alice", PASSWORD) as alice:
        running = alice.reserve("compute", 2, end=later - HOUR, name=NAME)
        coming = alice.reserve("compute", 3, start=later, duration=timedelta(hours=30))
        reconcile(site, "compute", clock.now)
        names = [booking.deliveries()[0].allotment for booking in (running, coming)]

    def submitted(booking):
        flags = ["--url", server, "--user", "alice", "--password-stdin"]
        line = ["script", booking.key, *flags, "--", "sleep", "600"]
        script = CliRunner().invoke(application(), line, input=PASSWORD).stdout
        # From another time zone than the controller's.
        there = {"env": slurm.environment | {"TZ": "Asia/Tokyo"}, "user": JOB_USER, "cwd": "/"}
        sbatch = ["sbatch", "--parsable", "--output=/dev/null"]
        job = subprocess.check_output(sbatch, input=script, text=True, **there).strip()
        return job, slurm.scontrol("show", "job", job)

    job, shown = submitted(running)
    eventually(lambda: slurm.jobs()[job] == "RUNNING")
    assert f"JobName={NAME}\n" in shown
    assert {f"Reservation={names[0]}", "NumTasks=2", "TimeLimit=00:59:00"} <= set(shown.split())

    _, shown = submitted(coming)
    expected = {f"Reservation={names[1]}", "JobState=PENDING", "TimeLimit=1-05:59:00"}
    assert expected <= set(shown.split())
