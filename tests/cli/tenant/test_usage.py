from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from quartermaster.formats.reservation_file.reader import read_offer
from quartermaster.model.agreements.agreement import Offer
from quartermaster.model.agreements.quantities import Pmf
from quartermaster.services.agreements.booking import create_agreement
from quartermaster.services.usage.following import follow_usage
from tests.support.parts import ALICE, BOB, DAY, HOUR, once

SITE = """
[pools.compute]
capacity = 10
units = "nodes"
correlation = 0
[tenants.bob]
priority = 10
"""


@pytest.fixture
def start(site, clock):
    """Two agreements that began two days ago by the real clock, which the operator goes by."""
    now = datetime.now(UTC).replace(microsecond=0)
    clock.now = start = now - 2 * DAY
    for id, tenant in (("web", ALICE), ("[bold]batch", BOB)):
        part = replace(once(Pmf(((1, 0.999), (4, 0.001)))), start=start, end=now + 9 * DAY)
        create_agreement(site, tenant, Offer((part,), agreement_id=id), start)
    clock.now = now + timedelta(seconds=1)
    return start


def write(start, amounts, columns="main"):
    rows = (f"{(start + hour * HOUR).isoformat()},{amounts}\n" for hour in range(48))
    Path("usage.csv").write_text(f"time,{columns}\n{''.join(rows)}")


def test_a_tenant_reports_sees_only_its_own_and_corrects(run, alice, start):
    write(start, 9)
    run("usage report '[bold]batch' usage.csv", status=2)
    run("usage report '[bold]batch' usage.csv --data site")
    assert run("usage correct web") == ""
    write(start, "2,3", "a,b")
    assert 'no part "' in run("usage report web usage.csv", status=2)
    assert run("usage report web usage.csv --part main --json") == {"samples": 48}
    (part,) = run("usage show --json")["parts"]
    assert (part["agreement_id"], part["above_peak"], part["over"]) == ("web", 48, True)
    table = run("usage show web")
    assert "48 (100.0%)" in table
    assert "bob" not in table
    Path("web.toml").write_text(run("usage correct web"))
    assert [i.quantity.value for i in read_offer(Path("web.toml")).parts[0].intervals] == [5]
    run("usage correct web --apply")
    assert run("usage show web --json")["parts"][0]["correction"] is None


def test_the_operator_sees_everyone_the_risk_and_the_shares(run, start):
    Path("site.toml").write_text(SITE)
    assert "~ tenant bob: priority 0 -> 10" in run("apply site.toml --data site")
    write(start, 7)
    for id in ("web", "'[bold]batch'"):
        run(f"usage report {id} usage.csv --data site")
    (pool,) = run("usage show --data site --json")["pools"]
    assert (pool["time_above_capacity"], pool["at_risk"]) == (1, True)
    table = run("usage show --data site")
    assert "[bold]batch" in table
    assert "at risk: with corrected profiles it lacks 4 nodes" in table
    shares = run("usage shares compute --data site --json")["shares"]
    assert {share["tenant"]: share["served"] for share in shares} == {"alice": 4, "bob": 6}
    assert "Demand is 14 of 10 nodes." in run("usage shares compute --data site")
    assert "4 of 7 nodes" in run("usage show web --data site")
    assert 'Did you mean "compute"' in run("usage shares comptue --data site", status=2)
    assert "1 to 366 days" in run("usage show --days 0 --data site", status=2)


def test_the_operator_reports_a_pool_and_partial_reports_keep_no_promise(run, start):
    write(start, "1,3", "alice,zoe")
    assert "with no part in the pool at that time: zoe." in run(
        "usage report --pool compute usage.csv --data site"
    )
    table = run("usage show --data site")
    assert "unknown: some parts have no samples" in table
    assert "kept" not in table
    write(start, 1, "bob")
    outcome = run("usage report --pool compute usage.csv --data site --json")
    assert (outcome["parts"], outcome["used_unit_hours"], outcome["unmatched"]) == (1, 48, [])
    assert "kept" in run("usage show --data site")
    assert "or give --pool" in run("usage report usage.csv --data site", status=2)


def test_a_tenant_has_an_agreement_follow_its_usage_and_stops_it(run, alice, start, site, clock):
    assert "no ceiling" in run("change web --follow 2..8", status=2)
    assert "up to 6 nodes, within 50 EUR" in run("change web --follow '6 nodes' --budget '50 EUR'")
    write(start, 9)
    run("usage report web usage.csv")
    Path("web.toml").write_text(run("usage correct web"))
    assert read_offer(Path("web.toml")).parts[0].follow.ceiling.value == 6
    clock.advance(DAY)
    follow_usage(site, clock.now)
    (part,) = run("show web --json")["parts"]
    assert part["intervals"][0]["quantity"]["value"] == 6
    assert "alice/web/main is not followed. Part" in run("usage show web")
    assert "Follows" not in run("change web --follow off")


def test_a_file_can_be_booked_to_follow_its_usage(run, alice):
    Path("web.toml").write_text('[parts.main]\npool = "compute"\nquantity = 2\nend = "never"\n')
    assert "its usage, up to 8" in run("reserve web.toml --follow 8")


def test_a_part_that_is_over_with_no_correction_says_why(run, alice, start):
    Path("usage.csv").write_text(f"time,main\n{(start + 2 * HOUR).isoformat()},9\n")
    run("usage report web usage.csv")
    assert "has no correction. A profile needs a day of samples" in run("usage show web")


def test_a_pool_without_a_correlation_calibrates_from_the_operators_file(run, start):
    Path("site.toml").write_text(SITE.replace("correlation = 0", ""))
    assert "correlation 0 -> none" in run("apply site.toml --data site")
    rows = (f"{(start + hour * HOUR).isoformat()},3,3\n" for hour in range(-14 * 24, 48))
    Path("usage.csv").write_text(f"time,alice,bob\n{''.join(rows)}")
    assert "before their start: 2016" in run("usage report --pool compute usage.csv --data site")
    assert "Calibrated on 16 days of measured demand of 2 parts" in run("pools --data site")
    (pool,) = run("pools --data site --json")
    assert (pool["correlation"], pool["calibration"]["parts"]) == (0.5, 2)
    assert "pool.calibrate" in run("audit --data site")
