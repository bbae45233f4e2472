"""The tutorial and the guides do what they say, word for word."""

import csv
import json
import os
import random
import re
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta
from pathlib import Path
from unittest.mock import patch

import pytest
import requests

from tests.docs.pages import ROOT
from tests.docs.reader import Reader


@pytest.fixture
def reader(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    others = {name: os.environ[name] for name in os.environ if "QUARTERMASTER_" not in name}
    with patch.dict(os.environ, others, clear=True), ExitStack() as stack:
        yield Reader(stack)


def _write_jobs():
    """Twenty days of three accounts, as the `sacct` command of forecasting.md prints them."""
    chance, lines = random.Random(1), ["JobID|Account|User|Start|End|AllocCPUS|AllocNodes"]
    for hour in range(0, 20 * 24, 2):
        start = datetime(2024, 1, 1, tzinfo=UTC) + timedelta(hours=hour)
        for account in ("physics", "biology", "climate"):
            nodes = chance.choice([1, 2, 2, 3, 8])
            times = f"{start:%FT%T}|{start + timedelta(hours=2):%FT%T}"
            lines.append(f"{len(lines)}|{account}|{account}|{times}|{nodes * 8}|{nodes}")
    Path("jobs.txt").write_text("\n".join(lines))


def test_the_tutorial_and_then_the_tenants_guide_can_be_followed(reader):
    reader.follow(ROOT / "docs/tutorial.md")
    assert "Sign in" in requests.get(reader.url(), timeout=30).text
    reader.follow(ROOT / "docs/tenants.md")

    listed = json.loads(reader.type("quartermaster list --json"))
    assert [each["agreement_id"] for each in listed].count("render") == 1
    (analysis,) = [each for each in listed if each["agreement_id"] == "analysis"]
    assert analysis["termination_time"] == analysis["end"] == "2040-02-07T00:00:00Z"
    assert "23.04 EUR" in reader.output_of("quartermaster quote")
    assert "2040-03-07 12:00 UTC" in reader.output_of("quartermaster show office")
    assert "#SBATCH --nodes=2" in Path("job.sh").read_text()


def test_the_operators_guide_can_be_followed(reader):
    _write_jobs()
    reader.follow(ROOT / "docs/operators.md")

    assert "Promised 99%, kept" in reader.output_of("quartermaster backtest")
    assert "degraded" in reader.output_of("quartermaster maintenance plan")
    assert "degraded" in reader.output_of("quartermaster apply site.toml --displace")
    assert "south" in reader.output_of("quartermaster reserve both.toml")
    assert 'pool_capacity{pool="compute",units="nodes"} 32' in reader.output_of("curl")
    bill = csv.DictReader(Path("february.csv").read_text().splitlines())
    hours = {line["agreement_id"]: float(line["peak_unit_hours"]) for line in bill}
    # The older agreement needs 24 of the 32 nodes that are left.
    assert hours["render"] == 8 * 12
    assert re.search(r"research +agreement.terminate", reader.output_of("quartermaster audit"))
    assert "both" in reader.output_of("quartermaster list --data restored")
