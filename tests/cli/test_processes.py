"""The demo and the examples, each run as a user runs it."""

import gzip
import re
import signal
import subprocess
import sys
from itertools import takewhile
from pathlib import Path

import pytest
import requests

from quartermaster.client import Client

EXAMPLES = Path(__file__).parents[2] / "examples"
DEMO = [sys.executable, "-m", "quartermaster", "demo"]


def python(*arguments):
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, check=True, timeout=120).stdout


def test_declaring_the_commands_loads_nothing_heavy():
    loaded = python("-c", "import sys, quartermaster.cli; print(*sys.modules)").split()
    assert not {"zeep", "spyne", "sqlalchemy", "numpy", "lxml"} & set(loaded)


def test_the_demo_overbooks_is_refused_bursts_and_reports():
    output = python(*DEMO[1:], "--once")
    assert re.findall("admitted|refused", output) == ["admitted", "admitted", "refused"]
    assert "0.857" in output
    assert re.search(r"assured of bursts up to 8 nodes for 23 minutes", output)
    assert "Nobody went short in 100% of the measured time" in output
    assert re.search(r"shop +main +8 ", output)


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_the_demo_serves_until_it_is_stopped_and_leaves_nothing(stop, tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    with subprocess.Popen(DEMO, stdout=subprocess.PIPE, text=True) as demo:
        try:
            output = "".join(takewhile(lambda line: "Ctrl-C" not in line, demo.stdout))
            with Client(*re.findall(r"QUARTERMASTER_\w+=(\S+)", output)) as client:
                assert {each.agreement_id for each in client.agreements()} == {"shop", "search"}
            console = re.search(r"console at (\S+)\s+and sign in as demo with", output)[1]
            assert 'type="password"' in requests.get(console, timeout=30).text
        finally:
            demo.send_signal(stop)
    assert demo.returncode == 0
    assert not list(tmp_path.iterdir())


def test_the_example_site_admits_the_example_booking(run, alice):
    assert "+ pool storage" in run(f"apply '{EXAMPLES / 'site.toml'}' --data example")
    assert python(EXAMPLES / "booking.py").startswith("Observed http://")


def test_a_name_that_the_terminal_cannot_show_is_escaped(run, alice, monkeypatch):
    run("reserve --pool compute --quantity 1 --end never --name 10€")
    monkeypatch.setenv("PYTHONIOENCODING", "ascii")
    assert r"10\u20ac" in python("-m", "quartermaster", "list")


def test_more_machines_fit_by_their_pmfs_than_by_their_peaks():
    # Each of 8 machines uses 0.91 cores, and 3.91 in one sample of 20: rounded up, 1 and 4.
    # On 10 cores, 4 machines overflow only if three peak at once (0.0005), but 5 if two do (0.02).
    rows = ["time," + ",".join(f"vm{n}" for n in range(8)) + ",silent"]
    for hour in range(23):
        for minute in range(20):
            cores = "0.91," if minute else "3.91,"
            rows.append(f"2013-07-01T{hour:02}:{minute:02}:00Z,{cores * 8}")
    Path("trace.csv.gz").write_bytes(gzip.compress("\n".join(rows).encode()))
    output = python(EXAMPLES / "bitbrains.py", "trace.csv.gz", "--cores", 10)
    assert "Offering 8 machines" in output
    assert "4 fit when they book hour-of-day PMFs" in output
    assert "2 fit when they book their peaks" in output
