from dataclasses import replace
from decimal import Decimal

import pytest

from tests.support.parts import DAY
from tests.support.priced import market
from tests.support.settings import apply_settings

pytestmark = pytest.mark.usefixtures("alice")
JOB = "--pool compute --start 2040-01-02T09:00Z --duration 8h"


def test_a_dry_run_gives_the_balance_that_the_command_then_leaves(run, site, clock):
    settings = market()
    bank = replace(settings.tariff.bank, notice=2 * DAY, cancellation_fee=Decimal("0.5"))
    apply_settings(site, replace(settings, tariff=replace(settings.tariff, bank=bank)))
    clock.now = clock.now.replace(year=2040, month=1, day=1)

    def balance():
        return run("balance --json")["available"]

    for line, words in [
        (f"reserve {JOB} --quantity 4 --id job", "To pay       8.00 EUR"),
        ("change job --quantity 2", "Fee          2.00 EUR"),
        ("change job --move 2040-01-02T09:00Z 2040-01-09", "2040-01-09 09:00 UTC"),
        ("cancel job", "Paid back    4.00 EUR"),
        ("bid compute 2 --start 2040-01-02T09:00Z --duration 8h", "To pay       16.00 EUR"),
    ]:
        before, preview = balance(), run(f"{line} --dry-run --json")
        assert words in run(f"{line} --dry-run")
        assert (balance(), preview["applied"]) == (before, False)
        run(line)
        assert balance() == preview["balance"]
        assert Decimal(before) - Decimal(balance()) == Decimal(preview["total"])


def test_a_dry_run_is_refused_as_the_command_is_and_knows_the_queue(run):
    assert "No money moves." in run(f"reserve {JOB} --quantity 10 --dry-run")
    run(f"reserve {JOB} --quantity 10")
    more = f"reserve {JOB} --quantity 1 --id more"
    assert run(f"{more} --dry-run", status=1) == run(more, status=1)
    assert "run `quote`" in run(f"{more} --dry-run --negotiate", status=2)
    assert "waits in the queue" in run(f"{more} --wait --dry-run")
    run(f"{more} --wait")
    assert run("cancel more") == "Terminated more. It has left the queue.\n"
