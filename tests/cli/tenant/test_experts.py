"""`advise` with experts from another package, and `script`."""

import shlex
import subprocess
import sys
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from decimal import Decimal

import pytest

from quartermaster.cli.views.batch_script import batch_script
from quartermaster.client import Client
from quartermaster.experts import advise, offer_for
from quartermaster.model.agreements.agreement import Offer
from quartermaster.model.agreements.parts import Interval
from quartermaster.model.agreements.quantities import Constant, Pmf
from quartermaster.model.billing.prices import Tariff
from quartermaster.model.errors import QuartermasterError
from quartermaster.model.pools import Dimension, Pool
from quartermaster.services.agreements.booking import create_agreement
from quartermaster.services.capacity.pools import apply_pools, read_settings
from quartermaster.services.delivery.schedules import Schedule
from quartermaster.services.delivery.status import deliveries
from tests.support import PASSWORD, POOLS
from tests.support.parts import ALICE, DAY, HOUR, MINUTE, MONDAY, daily, once
from tests.support.settings import apply_settings

PLUG_IN = '''
from datetime import timedelta
from quartermaster.client import Constant, InvalidRequest
from quartermaster.experts import Shape

def render(request):
    """Renders [bold]frames."""
    if "frames" not in request:
        raise InvalidRequest("Give frames=NUMBER.")
    for nodes in 1, 2, 4, 8:
        yield Shape(Constant(nodes), timedelta(hours=int(request["frames"]) / nodes), note="[red]")

def crashes(request): return 1 / 0
def wrong(request): return [(4, 3600)]
def timeless(request): return [Shape(Constant(4), 3600)]
def endless(request):
    while True:
        yield from render({"frames": 1})
'''
WINDOW = "--start 2040-01-02T00:00Z --by 2040-01-02T10:00Z"
JOB = f"advise render frames=16 {WINDOW}"


@pytest.fixture
def plug_in(tmp_path, monkeypatch):
    (folder := tmp_path / "packages" / "studio-1.0.dist-info").mkdir(parents=True)
    (folder.parent / "studio.py").write_text(PLUG_IN)
    (folder / "METADATA").write_text("Metadata-Version: 2.1\nName: studio\nVersion: 1.0\n")
    points = [f"{n} = studio:{n}" for n in ("render", "crashes", "wrong", "timeless", "endless")]
    lines = ["[quartermaster.experts]", *points, "lost = studio_gone:lost"]
    (folder / "entry_points.txt").write_text("\n".join(lines))
    monkeypatch.syspath_prepend(folder.parent)
    yield
    sys.modules.pop("studio", None)


@pytest.fixture
def busy(site, clock):
    """Only 4 nodes are free until 9, and 1 until 4."""
    tariff = Tariff(currency="EUR", rates={"compute": Decimal("0.5")})
    apply_settings(site, replace(read_settings(site), tariff=tariff))
    start = datetime(2040, 1, 2, tzinfo=UTC)
    for nodes, hours in (6, 9), (3, 4):
        part = replace(once(nodes), start=start, end=start + hours * HOUR)
        create_agreement(site, ALICE, Offer((part,)), clock.now)


def test_experts_are_listed_though_one_is_broken(run, plug_in):
    listed = run("advise")
    assert "render\n    Renders [bold]frames." in listed
    assert "scaling\n    Fits a scaling curve" in listed
    assert 'The expert "lost" is broken' in listed


def test_without_a_server_the_shapes_that_end_in_time_are_listed(run, plug_in):
    rows = [row.split() for row in run(f"{JOB} --pool compute --spare 5m").splitlines()[2:]]
    assert rows == [
        ["1", "2", "8h", "5m", "[red]"],
        ["2", "4", "4h", "5m", "[red]"],
        ["3", "8", "2h", "5m", "[red]"],
    ]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("lost", "ModuleNotFoundError: No module named 'studio_gone'). Update or uninstall"),
        (
            "crashes",
            "ZeroDivisionError: division by zero). Update or uninstall its package, studio",
        ),
        ("wrong", "(4, 3600), which is no Shape"),
        ("timeless", "needs a duration that is a timedelta"),
        ("endless", "more than 1,000 shapes"),
        ("render", "Error: Give frames=NUMBER."),
        ("rendr", 'Did you mean "render"?'),
        ("render frames 16", "'frames' is not KEY=VALUE"),
        ("render frames=1 frames=2", "has two values"),
        ("render frames=16 --book", "Give the --pool"),
        ("render frames=16 --pool compute --pick 4", "Pick from 1 to 3"),
    ],
)
def test_a_broken_expert_or_a_bad_request_is_one_clear_error(run, plug_in, line, message):
    assert message in run(f"advise {line} {WINDOW}", status=2)


def test_a_server_says_when_each_shape_can_start_and_at_what_price(run, plug_in, alice, busy):
    slow, fitting, large = run(f"{JOB} --pool compute --json")
    assert (fitting["start"], fitting["end"]) == ("2040-01-02T04:00:00Z", "2040-01-02T08:00:00Z")
    assert (fitting["price"]["amount"], fitting["refusal"]) == ("8.00", None)
    assert (slow["start"], large["start"]) == (None, None)
    assert "compute" in large["refusal"]
    assert "8.00 EUR" in run(f"{JOB} --pool compute")
    assert 'Did you mean "compute"' in run(f"{JOB} --pool compte", status=2)
    assert len(run("list --json")) == 2


def test_the_first_shape_that_fits_is_booked_or_the_one_that_is_picked(run, plug_in, alice, busy):
    assert "Refused" in run(f"{JOB} --pool compute --pick 1", status=1)
    [part] = run(f"{JOB} --pool compute --book --json")["parts"]
    assert (part["start"], part["intervals"][0]["quantity"]["value"]) == ("2040-01-02T04:00:00Z", 4)


def test_python_books_advice_in_two_calls(plug_in, server):
    window = {"start": MONDAY, "by": MONDAY + 5 * HOUR}
    shapes = advise("render", {"frames": 16}, **window)
    with Client(server, "alice", PASSWORD) as client:
        [part] = client.reserve(offer_for(shapes, "compute", **window)).read().parts
    assert (part.start, part.end, part.intervals[0].quantity.value) == (
        MONDAY,
        MONDAY + 4 * HOUR,
        4,
    )


def test_a_script_runs_its_command_word_for_word(run, alice, tmp_path):
    run("reserve --pool compute --quantity 4 --start 2040-01-02T09:00Z --duration 26h --id job")
    words = ["$(touch x)", "it's", "a\n#SBATCH --nodes=9\r\n", "", "größe *", "--part"]
    text = run(f"script job --spare 10m -- printf '%s|' {shlex.join(words)}")
    assert [line for line in text.splitlines() if line.startswith("#SBATCH")] == [
        "#SBATCH --job-name=job",
        "#SBATCH --nodes=4",
        f"#SBATCH --begin=uts{datetime(2040, 1, 2, 9, tzinfo=UTC).timestamp():.0f}",
        "#SBATCH --time=1-01:50:00",
    ]
    assert "not enforced by Slurm" in text
    assert subprocess.check_output(["bash", "-c", text]).decode() == "|".join([*words, ""])
    assert subprocess.check_output(["bash", "-c", run("script job"), "-", "echo", "a"]) == b"a\n"
    assert "Give --part with one of: main" in run("script job --part mian", status=2)
    run("cancel job")
    assert "is cancelled" in run("script job", status=1)


@pytest.fixture
def written(site, clock):
    def written(part, now, pool=POOLS[0], at_peak=False, **delivered):
        apply_pools(site, [pool], clock.now)
        agreement = create_agreement(site, ALICE, Offer((part,)), clock.now)
        slurm = {"enforced": True, "allotment": "qm-1.compute"} | delivered
        delivery = replace(deliveries(site, agreement, now)[0], **slurm)
        text, warnings = batch_script(
            Schedule(agreement, agreement.parts[0], pool), delivery, [], now, at_peak=at_peak
        )
        options = (line[10:].split("=") for line in text.splitlines() if line.startswith("#SB"))
        return {key: value for key, value in options if key != "job-name"}, warnings

    return written


def test_a_script_has_what_is_left_of_the_present_occurrence(written):
    options, warnings = written(daily(3), MONDAY + DAY + 15 * HOUR + timedelta(seconds=30))
    assert options == {
        "reservation": "qm-1.compute",
        "nodes": "3",
        "time": "0-01:59:00",
    }
    assert not warnings


def test_between_occurrences_a_script_is_for_the_next(written):
    options, _ = written(daily(3), MONDAY + 18 * HOUR)
    assert "begin" not in options
    assert options["time"] == "0-07:59:00"


def test_the_limit_ends_where_the_part_gets_smaller(written):
    levels = tuple(Interval(h * HOUR, Constant(n)) for h, n in ((0, 2), (1, 4), (3, 1)))
    options, _ = written(once(0, intervals=levels), MONDAY + 9 * HOUR)
    assert (options["nodes"], options["time"]) == ("2", "0-02:59:00")


def test_cores_are_tasks_with_memory_for_each_and_no_end_is_no_limit(written):
    pool = Pool("compute", 64, "cores", dimensions={"memory": Dimension(256, "GiB")})
    part = once(8, end=None, each={"memory": Constant(1.5)})
    options, _ = written(part, MONDAY + DAY, pool)
    assert options == {
        "reservation": "qm-1.compute",
        "ntasks": "8",
        "mem-per-cpu": "1536M",
    }


def test_gpus_are_counted_for_the_whole_job(written):
    pool = Pool("compute", 8, "gpus", dimensions={"memory": Dimension(256, "GiB")})
    options, _ = written(once(6, each={"memory": Constant(2)}), MONDAY, pool)
    assert (options["gpus"], options["mem-per-gpu"]) == ("6", "2048M")


def test_a_script_takes_the_floor_and_what_was_acquired(written):
    part = once(Pmf(((1, 0.5), (6, 0.5))))
    options, warnings = written(part, MONDAY + 10 * HOUR, acquired=2, problem="2 of 3 are there.")
    assert (options["nodes"], warnings) == ("3", ["2 of 3 are there."])


@pytest.mark.parametrize("floor", [0, 1])
def test_a_script_can_burst_to_the_peak(written, floor):
    part = once(Pmf(((floor, 0.5), (6, 0.5))))
    options, [warning] = written(part, MONDAY + 10 * HOUR, at_peak=True)
    assert (options["nodes"], options["reservation"]) == ("6", "qm-1.compute")
    assert "This job bursts" in warning


def test_another_back_ends_allotment_is_no_reservation(written):
    options, [warning] = written(once(1), MONDAY, allotment="qm-1")
    assert "reservation" not in options
    assert "not enforced by Slurm" in warning


@pytest.mark.parametrize(
    ("part", "now", "more", "message"),
    [
        (once(1), MONDAY + 17 * HOUR - MINUTE / 2, {}, "Less than a minute"),
        (once(1), MONDAY + DAY, {}, "no time left"),
        (once(Pmf(((0, 0.5), (2, 0.5)))), MONDAY, {}, "Give --peak"),
        (once(1, pool="storage"), MONDAY, {"pool": POOLS[1]}, "needs nodes or cores"),
    ],
)
def test_no_script_is_written_that_could_not_run_as_booked(written, part, now, more, message):
    with pytest.raises(QuartermasterError, match=message):
        written(part, now, **more)
