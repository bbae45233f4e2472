"""Forty tenants, from job records to a real server that meters them, by the page's commands."""

import csv
import json
import os
import re
import stat
import time
from contextlib import ExitStack
from datetime import UTC, datetime
from pathlib import Path
from unittest.mock import patch

import pytest
from werkzeug import Response

from tests.docs import pages
from tests.docs.reader import Reader
from tests.support.processes import eventually, launched
from tests.support.threads import serving
from tests.support.turns import sacct_output

PAGE = pages.ROOT / "docs/onboarding.md"
ACCOUNTS = ["génome lab", *(f"group{n}" for n in range(1, 40))]


def _prometheus(environ, start_response):
    result = [{"metric": {"account": "génome lab"}, "value": [time.time(), "24"]}]
    answer = {"status": "success", "data": {"resultType": "vector", "result": result}}
    return Response(json.dumps(answer), content_type="application/json")(environ, start_response)


class Operator(Reader):
    """Has a Prometheus, and runs the real server with its background tasks."""

    def __init__(self, stack):
        super().__init__(stack)
        self._urls[9090] = stack.enter_context(serving(_prometheus))

    def _serve(self, arguments):
        self._urls[8080] = self._stack.enter_context(launched(*arguments, "--workers", 1)).url
        return ""


@pytest.fixture
def operator(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    jobs = sacct_output(ACCOUNTS, datetime.now(UTC), cores=96, at_once=3)
    Path("accounting").write_text(jobs, encoding="utf-8")
    Path("sacct").write_text("#!/bin/sh\ncat accounting\n")
    Path("sacct").chmod(0o700)
    others = {name: os.environ[name] for name in os.environ if "QUARTERMASTER_" not in name}
    others["PATH"] = f"{tmp_path}:{others['PATH']}"
    with patch.dict(os.environ, others, clear=True), ExitStack() as stack:
        yield Operator(stack)


def test_forty_tenants_are_booked_metered_and_calibrated_in_five_commands(operator):
    commands = [pages.lines_of(block) for kind, block in pages.blocks(PAGE) if kind == "sh"]
    assert sum(map(len, commands)) <= 5

    operator.follow(PAGE)

    def asked(command):
        return json.loads(operator.type(f"quartermaster {command} --json"))

    planned, booked = (
        operator.output_of(f"quartermaster profile jobs.txt --pool compute --book {flag}")
        for flag in ("--dry-run", "--passwords")
    )
    rows = [line for line in booked.splitlines() if "-compute" in line]
    assert len(rows) == 40
    assert all(row in planned for row in rows)
    assert re.search(r"to \d+(\.\d\d?)? of its 512 cores, calibrated for 40 of these 40", booked)
    assert len({each["tenant"] for each in asked("list --data site")}) == 40

    assert stat.S_IMODE(Path("passwords.csv").stat().st_mode) == 0o600
    passwords = dict(list(csv.reader(Path("passwords.csv").read_text().splitlines()))[1:])
    assert len(set(passwords.values())) == 40
    told = booked + operator.type("quartermaster audit --limit 500 --data site")
    assert not any(password in told for password in passwords.values())

    os.environ.update(
        QUARTERMASTER_URL=operator.url(),
        QUARTERMASTER_USER="genome-lab",
        QUARTERMASTER_PASSWORD=passwords["genome-lab"],
    )
    # As declared, they would leave nothing: 40 peaks of 96 cores. Together they never passed 288.
    assert all(50 < each["free"] <= 512 - 288 for each in asked("availability compute"))
    eventually(lambda: asked("show genome-lab-compute")["deliveries"][0]["demand"] == 24)
