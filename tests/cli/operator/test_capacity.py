from pathlib import Path

import pytest

from quartermaster.model.agreements.agreement import Offer
from quartermaster.services.agreements.booking import create_agreement
from tests.support.parts import ALICE, HOUR, MONDAY, once

FAR = 24 * 365 * 20
START = (MONDAY + (FAR + 10) * HOUR).isoformat()


@pytest.fixture
def data(site, clock, tmp_path, monkeypatch):
    create_agreement(site, ALICE, Offer((once(8, FAR + 9, FAR + 17),), "job"), clock.now)
    monkeypatch.setenv("QUARTERMASTER_DATA", str(tmp_path / "site"))


def test_maintenance_is_previewed_planned_and_cancelled(run, data):
    plan = f"maintenance plan compute --start {START} --duration 2h --amount 4 --reason '[b]fans'"
    preview = run(f"{plan} --dry-run")
    assert 'degraded: job of alice, part "main"' in preview
    assert "keeps 6 from" in preview
    assert "offered:" in preview
    assert "--displace" in run(plan, status=2)
    assert run("maintenance list") == "No maintenance is planned.\n"
    key = run(f"{plan} --displace --json")["window"]["key"]
    assert "[b]fans" in run("maintenance list")
    assert "restored: job of alice" in run(f"maintenance cancel {key}")
    assert "no maintenance" in run(f"maintenance cancel {key}", status=2)


@pytest.mark.parametrize(
    ("flags", "message"),
    [("compute", "one of --end"), ("comptue --end never", 'Did you mean "compute"')],
)
def test_a_mistyped_window_gets_a_cure(run, data, flags, message):
    assert message in run(f"maintenance plan {flags}", status=2)


def test_a_refused_shrink_applies_none_of_the_file(run, data):
    Path("site.toml").write_text(
        '[pools.compute]\ncapacity = 5\nunits = "nodes"\n[tenants.bob]\npriority = 2\n'
    )
    assert "job of alice" in run("apply site.toml", status=2)
    preview = run("apply site.toml --displace --dry-run")
    assert "priority 0 -> 2" in preview
    assert "keeps 5 from" in preview
    assert run("apply site.toml --displace").endswith("Applied.\n")
    assert [each["degraded"] for each in run("list --json")] == [True]
