from dataclasses import replace
from pathlib import Path

import pytest

from quartermaster.model.agreements.agreement import Offer
from quartermaster.services.agreements.booking import create_agreement
from quartermaster.services.capacity.pools import apply_pools
from tests.support import POOLS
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


def test_approving_what_maintenance_has_cut_warns_and_a_pool_has_its_windows(
    run, data, site, clock
):
    apply_pools(site, [replace(POOLS[0], approval=True)], clock.now)
    offer = Offer((once(2, FAR + 9, FAR + 17),), "late", name="Late job")
    create_agreement(site, ALICE, offer, clock.now, may_wait=True)
    run(f"maintenance plan compute --start {START} --duration 2h --amount 1 --displace")
    warning = 'Warning: The pool "compute" has maintenance. Part "main" keeps only 1 from'
    assert warning in run("approve late")
    assert run("audit --subject compute --json")[-1]["action"] == "maintenance.plan"
    assert [each["action"] for each in run("audit --subject 'Late job' --json")] == [
        "agreement.create",
        "agreement.degraded",
        "agreement.approve",
    ]
