"""One name for all occurrences of a series, and scripts that start whenever they are submitted."""

import re
import subprocess
from dataclasses import replace
from datetime import timedelta

import pytest
from typer.testing import CliRunner

from quartermaster.cli import application
from quartermaster.client import Client
from quartermaster.enforcement import planning
from quartermaster.enforcement.reconciler import reconcile
from quartermaster.model.delivery.enforcement import SlurmSetup
from quartermaster.model.delivery.names import allotment_name
from quartermaster.model.pools import Pool
from quartermaster.services.capacity.pools import apply_pools, read_settings
from quartermaster.services.delivery.status import pool_health
from tests.enforcement.clusters.allotments import now
from tests.support import PASSWORD
from tests.support.parts import DAY, HOUR, MINUTE
from tests.support.processes import eventually
from tests.support.slurm import JOB_USER

SECOND = timedelta(seconds=1)
CLASS = {"recurrence": "DAILY", "intervals": {0 * HOUR: 2, HOUR: 0}}


class Course:
    def __init__(self, slurm, site, server, clock, alice):
        self.slurm, self.site, self.server, self.clock = slurm, site, server, clock
        self.alice = alice

    def enforce(self, capacity=4, units="nodes", **keys):
        self.clock.now = now().replace(microsecond=0)
        conf = self.slurm.environment["SLURM_CONF"]
        setup = SlurmSetup(conf=conf, identities={"alice": JOB_USER}, **keys)
        settings = replace(read_settings(self.site), enforcement={"compute": setup})
        pools = [Pool("compute", capacity, units)]
        apply_pools(self.site, pools, self.clock.now, settings=settings)
        return self.clock.now

    def after_a_pass(self, at=None):
        self.clock.now = at or now()
        reconcile(self.site, "compute", self.clock.now)
        assert pool_health(self.site, self.clock.now)["compute"].problem is None
        return self.slurm.reservations()

    def run(self, *words):
        flags = ["--url", self.server, "--user", "alice", "--password-stdin"]
        done = CliRunner().invoke(application(), [words[0], *flags, *words[1:]], input=PASSWORD)
        assert done.exit_code == 0, done.output
        return done.stdout

    def script(self, key):
        return self.run("script", key, "--", "sleep", "600")

    def submit(self, script):
        there = {"env": self.slurm.environment, "user": JOB_USER, "cwd": "/"}
        sbatch = ["sbatch", "--parsable", "--output=/dev/null"]
        return subprocess.check_output(sbatch, input=script, text=True, **there).strip()

    def field(self, job, name):
        return re.search(rf"\b{name}=(\S+)", self.slurm.scontrol("show", "job", job))[1]


@pytest.fixture
def dialect():
    return "sqlite"


@pytest.fixture
def course(slurm, site, server, clock):
    with Client(server, "alice", PASSWORD) as alice:
        yield Course(slurm, site, server, clock, alice)


def text(time):
    return f"{time:%Y-%m-%dT%H:%M:%S}"


def test_a_class_two_weeks_ahead_has_its_name_and_script_at_booking(course):
    start = course.enforce() + 14 * DAY
    flags = ["--pool", "compute", "--quantity", "2", "--duration", "2h"]
    printed = course.run("reserve", "--id", "class", "--start", start.isoformat(), *flags)
    name = re.search(r"sbatch --reservation=(\S+)", printed)[1]
    script = course.script("class")
    assert name in course.run("show", "class")
    assert not course.after_a_pass()

    assert list(course.after_a_pass(start - HOUR)) == [name]
    assert course.field(course.submit(script), "Reservation") == name


@pytest.mark.parametrize(("capacity", "units"), [(4, "nodes"), (16, "cores")])
def test_one_script_runs_in_each_occurrence_of_a_full_pool(course, capacity, units):
    start = course.enforce(capacity, units)
    levels = {0 * HOUR: capacity, HOUR: 0, 2 * HOUR: capacity}
    booking = course.alice.reserve("compute", start=start, end=start + 3 * HOUR, intervals=levels)
    name, script = booking.deliveries()[0].reservation, course.script(booking.key)
    assert len(course.after_a_pass()) == 2
    first = course.submit(script)
    eventually(lambda: course.slurm.jobs()[first] == "RUNNING")

    eventually(
        lambda: list(course.after_a_pass(start + HOUR)) == [name] and not course.slurm.jobs()
    )
    assert course.slurm.reservations()[name]["StartTime"] == text(start + 2 * HOUR)
    assert course.field(course.submit(script), "Reservation") == name


def test_the_name_passes_to_an_occurrence_that_has_begun(course):
    start = course.enforce()
    levels = {0 * HOUR: 4, 2 * SECOND: 0, 3 * SECOND: 4}
    booking = course.alice.reserve("compute", start=start, end=start + HOUR, intervals=levels)
    course.after_a_pass()
    eventually(lambda: now() > start + 3 * SECOND)
    name = booking.deliveries()[0].reservation
    assert list(course.after_a_pass()) == [name]
    course.slurm.start_job(f"--reservation={name}", "--nodes=4")


@pytest.mark.parametrize(("capacity", "units"), [(4, "nodes"), (16, "cores")])
def test_the_name_is_the_next_occurrences_after_a_skip_a_move_or_a_change(course, capacity, units):
    later = course.enforce(capacity, units, lead_time=4 * DAY) + DAY + HOUR
    start = later.replace(hour=0, minute=0, second=0)
    booking = course.alice.reserve("compute", start=start, end=start + 3 * DAY, **CLASS)
    name = booking.deliveries()[0].reservation

    def named():
        assert booking.deliveries()[0].reservation == name
        found = course.after_a_pass()
        return found[name]["StartTime"], len(found)

    assert named() == (text(start), 3)
    booking.change(skip=[start])
    assert named() == (text(start + DAY), 2)

    job = course.slurm.submit(f"--reservation={name}").stdout.strip()
    booking.change(unskip=[start])
    assert named() == (text(start), 3)
    kept = course.slurm.reservations()[course.field(job, "Reservation")]
    assert kept["StartTime"] == text(start + DAY)

    booking.change(move=(start, start + HOUR))
    assert named() == (text(start + HOUR), 3)


def test_a_reservation_under_its_allotments_name_keeps_that_and_its_job(course, monkeypatch):
    start = course.enforce()
    levels = {0 * HOUR: 2, HOUR: 0, 2 * HOUR: 2}
    booking = course.alice.reserve("compute", start=start, end=start + 3 * HOUR, intervals=levels)
    series = booking.deliveries()[0].reservation
    with monkeypatch.context() as released:
        released.setattr(planning, "name_in_series", allotment_name)
        before = set(course.after_a_pass(start))
    name = booking.deliveries()[0].reservation
    assert name in before - {series}
    job = course.slurm.start_job(f"--reservation={name}", "--time=5")
    assert set(course.after_a_pass()) == before
    assert course.slurm.jobs() == {job: "RUNNING"}


def test_a_magnetic_reservation_takes_jobs_that_name_none(course):
    start = course.enforce(magnetic=True)
    booking = course.alice.reserve("compute", 4, start=start, end=start + HOUR)
    [name] = course.after_a_pass()
    assert name == booking.deliveries()[0].reservation
    assert course.field(course.slurm.start_job("--time=5"), "Reservation") == name
    course.enforce(magnetic=False)
    assert "MAGNETIC" not in course.after_a_pass()[name]["Flags"]


@pytest.mark.parametrize(
    ("capacity", "units", "left"),
    [(4, "nodes", HOUR), (4, "nodes", 10 * MINUTE), (16, "cores", 10 * MINUTE)],
    ids=["early", "mid-window", "mid-window-cores"],
)
def test_the_script_for_the_first_of_two_bookings_back_to_back_runs(course, capacity, units, left):
    start = course.enforce(capacity, units) + 2 * SECOND
    first = course.alice.reserve("compute", capacity, start=start, end=start + HOUR)
    script, end = course.script(first.key), start + left
    if left < HOUR:
        first.change(end=end)
    course.alice.reserve("compute", capacity, start=end, end=end + HOUR)
    course.after_a_pass()
    job = course.submit(script)
    # One that comes early needs no server.
    eventually(
        lambda: (left == HOUR or course.after_a_pass()) and course.slurm.jobs()[job] == "RUNNING"
    )
    assert text(end - 2 * MINUTE) <= course.field(job, "EndTime")
    # Only a waiting job is shortened, and on cores Slurm sometimes starts this one as it is.
    if units == "nodes" or course.field(job, "TimeLimit") != "00:59:00":
        assert course.field(job, "EndTime") <= text(end)


def test_the_name_passes_on_with_a_share_of_the_headroom(course):
    start, burst = course.enforce(), {1: 0.5, 3: 0.5}
    levels = {0 * HOUR: burst, HOUR: 0, 2 * HOUR: burst}
    booking = course.alice.reserve("compute", start=start, end=start + 3 * HOUR, intervals=levels)
    name = booking.deliveries()[0].reservation
    course.after_a_pass()
    found = course.after_a_pass(start + HOUR)[name]
    assert (found["StartTime"], found["NodeCnt"]) == (text(start + 2 * HOUR), "3")
