"""A tenant's commands for preemption, degradation, acquiring, guarantees and notices."""

from datetime import UTC, datetime, timedelta
from decimal import Decimal
from pathlib import Path

import pytest

from quartermaster.formats.reservation_file.guarantees import GuaranteeSection
from quartermaster.model.delivery.guarantees import Availability, CreditRule, Months, Penalty
from quartermaster.model.errors import InvalidOffer
from quartermaster.model.settings import Settings
from quartermaster.services.capacity import maintenance
from quartermaster.services.delivery.guarantees import judge
from tests.support.samples import allow_calls
from tests.support.settings import apply_settings

NINE, HOUR = datetime(2040, 1, 2, 9, tzinfo=UTC), timedelta(hours=1)
RESERVE = "reserve --id job --pool compute --quantity 8 --start 2040-01-02T09:00Z --duration 8h"
FILE = """preemptible = true
[guarantees]
min_availability = 0.999
max_start_delay = "5m"
penalty = 50
[parts.web]
pool = "compute"
quantity = 8
start = 2040-01-02T09:00:00Z
duration = "8h"
[parts.disks]
pool = "storage"
quantity = 2000
start = 2040-01-02T09:00:00Z
duration = "8h"
"""


@pytest.fixture
def close(site, clock):
    def close(pool, amount):
        maintenance.plan(site, pool, NINE, NINE + HOUR, clock.now, amount=amount, displace=True)

    return close


def words(text):
    return " ".join(text.split())


def test_flags_and_a_file_ask_for_the_same(run, alice):
    Path("job.toml").write_text(FILE)
    filed = run("reserve job.toml --json")
    run(f"cancel {filed['key']}")
    flags = "--preemptible --min-availability 99.9% --max-start-delay 5m --penalty 50"
    typed = run(f"{RESERVE} {flags} --json")
    assert filed["preemptible"] is typed["preemptible"] is True
    assert (len(typed["foreign"]), typed["foreign"]) == (2, filed["foreign"])
    assert "Preemptible yes" in words(run("show job"))


def test_tenant_and_operator_see_a_degradation_and_its_end(run, alice, close):
    run(RESERVE)
    assert "it is not degraded" in run("change job --alternative 1", status=2)
    close("compute", 6)
    for who in ("", " --data site"):
        assert "confirmed (degraded)" in run(f"list{who}")
        shown = words(run(f"show job{who}"))
        assert "2040-01-02 09:00 UTC 2040-01-02 10:00 UTC 4" in shown
        assert "--alternative N" in shown
    assert "Pick from 1 to" in run("change job --alternative 99", status=2)
    assert "by itself" in run("change job --alternative 1 --trend 0", status=2)
    offered = run("show job --json")["degradations"][0]["alternatives"][1]["part"]
    (part,) = run("change job --alternative 2 --json")["parts"]
    assert offered.items() <= part.items()
    assert "degraded" not in run("list")


def test_alternatives_are_numbered_across_parts_and_taken_together(run, alice, close):
    Path("job.toml").write_text(f'id = "job"\n{FILE}')
    run("reserve job.toml")
    close("compute", 6)
    close("storage", 1000)
    first, second = (each["alternatives"] for each in run("show job --json")["degradations"])
    assert f"{len(first) + 1} {second[0]['description']}" in words(run("show job"))
    changed = run(f"change job --alternative 1 --alternative {len(first) + 1} --json")
    assert (changed["version"], changed["degradations"]) == (2, [])


def test_acquire_and_release_take_amounts_with_units(run, alice):
    run("reserve --id job --pool storage --quantity 10:0.9,2000:0.1 --end never")
    assert "Ready 10 1024 2000" in words(run("acquire job '1 TiB'"))
    assert run("release job 24 --json")["acquired"] == 1000
    assert "Ready 10 1000 2000" in words(run("show job"))
    assert "one amount" in run("acquire job 1..2", status=2)
    assert "at most 990" in words(run("acquire job 991", status=2))


def test_show_gives_verdicts_and_reserve_warns_of_a_capped_penalty(run, alice, site, clock, close):
    apply_settings(site, Settings(credits=CreditRule(currency="EUR", max_credit=Decimal(20))))
    booked = run(f"{RESERVE} --min-availability 99% --penalty '50 EUR per 4h'")
    assert "at most 20 EUR" in booked
    close("compute", 6)
    clock.now = NINE + 5 * HOUR
    judge(site, clock.now)
    for who in ("", " --data site"):
        assert ">= 99% Violated 75% 2040-01-02 13:00 UTC 1 20 EUR" in words(run(f"show job{who}"))
        assert Decimal(run(f"show job{who} --json")["verdicts"][0]["credit"]) == 20


def test_subscribe_gives_the_key_that_unsubscribe_takes(run, alice, site, server):
    assert "allow that address" in words(run(f"subscribe {server}/inbox", status=2))
    allow_calls(site, f"{server}/inbox")
    run(RESERVE)
    made = run(f"subscribe {server}/inbox --agreement job --event degraded,moved --for 2d --json")
    assert made["until"] == "2027-01-03T00:00:00Z"
    run(f"unsubscribe {made['key']}")
    assert "no subscription" in run(f"unsubscribe {made['address']}", status=2)
    run(run(f"subscribe {server}/inbox").rpartition("quartermaster ")[2])


@pytest.mark.parametrize(
    ("text", "penalty"),
    [
        ("50", Penalty(50)),
        (" 12.50EUR ", Penalty(Decimal("12.5"), "EUR")),
        ("5 per hour", Penalty(5, None, HOUR)),
        ("5 EUR / 2 days", Penalty(5, "EUR", 48 * HOUR)),
        ("5 EUR per month", Penalty(5, "EUR", Months(1))),
        ("5 per PT2H", Penalty(5, None, 2 * HOUR)),
        ("5 PEN per 3 occurrences", Penalty(5, "PEN", 3)),
    ],
)
def test_a_penalty_is_read_as_people_type_it(text, penalty):
    (read,) = GuaranteeSection(min_availability="99.9 %", penalty=text).guarantees()
    assert (read.objective, read.penalty) == (Availability(0.999), penalty)


@pytest.mark.parametrize(
    ("fields", "cure"),
    [
        ({"min_availability": "99.9"}, "99.9%"),
        ({"min_availability": "99,9%"}, "99.9%"),
        ({"max_start_delay": "5"}, "90m"),
        ({"penalty": "5"}, "needs a guarantee"),
        ({"min_availability": "1", "penalty": "1,000 EUR"}, "thousands"),
        ({"min_availability": "1", "penalty": "5 per"}, "50 EUR per 7d"),
        ({"min_availability": "1", "penalty": "5 per fortnight"}, "90m"),
    ],
)
def test_an_unclear_guarantee_is_refused_with_the_cure(fields, cure):
    with pytest.raises(InvalidOffer, match=cure):
        GuaranteeSection(**fields).guarantees()
